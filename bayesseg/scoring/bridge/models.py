"""The two models that a bridge chooses between, each trained in folds against uncertain segments."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.progress import Progress
from bayesseg.base.record import Saved
from bayesseg.scoring.bridge.design import Design
from bayesseg.stats.multinomial_logit import MultinomialLogit, latent_log_likelihood
from bayesseg.stats.optimise import minimise
from bayesseg.stats.probabilities import softmax

FOLDS = 5
INSTALL = 'Install it with pip install "bayesseg[boosting]"'
_PRIOR_SDS = (0.03, 0.1, 0.3, 1.0, 3.0)
_INTERCEPT_PRECISION, _REWEIGHTINGS = 0.01, 3
_MOST_ROUNDS, _PATIENCE = 400, 12
_TREES = {"max_depth": 3, "eta": 0.25, "lambda": 10.0, "min_child_weight": 3.0, "max_bin": 64}


@dataclass(frozen=True)
class Target:
    """What is known of the bridge users' segments.

    `values` is segments by users: the likelihood of their answers or, if `soft`, their posterior itself.
    """

    values: Array
    soft: bool
    weights: Array
    fold: Array

    def judge(self, probability: Array) -> tuple[Array, Array]:
        """Each user's log-likelihood, and their posterior, which less `probability` is its gradient."""
        if self.soft:
            return (self.values * np.log(np.maximum(probability, 1e-300))).sum(axis=-2), self.values
        return latent_log_likelihood(probability, self.values)

    def mean_fit(self, logits: Array) -> float:
        return float(self.judge(softmax(logits))[0] @ self.weights / self.weights.sum())

    @cached_property
    def training(self) -> Array:
        """The users' weights in each fold's training set, and last in the whole."""
        return (self.fold != np.arange(FOLDS + 1)[:, None]) * self.weights

    @cached_property
    def constant(self) -> Array:
        """The logits of the users' own shares, as a column."""
        return _regress(
            self, np.ones((1, len(self.weights))), np.zeros((1, len(self.values), 1)), _INTERCEPT_PRECISION
        )[0]

    def held_out(self, logits: Any) -> Array:
        """From every fold's logits, each user's under the fold that left them out."""
        return np.asarray(logits)[self.fold, :, np.arange(len(self.fold))].T


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(Saved):
    """Calibrated logits are ``sharpness * raw + offset``."""

    offset: Array
    sharpness: float = 1.0

    def raw(self, design: Design, codes: Array) -> Array:
        raise NotImplementedError

    def logits(self, design: Design, codes: Array) -> Array:
        return self.sharpness * self.raw(design, codes) + self.offset


@dataclass(frozen=True, eq=False, kw_only=True)
class Linear(Model, kind="bridge_linear"):
    coefficients: Array

    def raw(self, design: Design, codes: Array) -> Array:
        return self.coefficients @ design.terms(codes)


@dataclass(frozen=True, eq=False, kw_only=True)
class Boosted(Model, kind="bridge_boosted"):
    """`trees` are the bytes of XGBoost's own model format."""

    trees: Array

    @cached_property
    def _booster(self) -> Any:
        if not has_boosting():
            raise DataError(f"This bridge uses gradient boosting, and XGBoost is not installed. {INSTALL}.")
        import xgboost

        return xgboost.Booster(model_file=bytearray(self.trees.tobytes()))

    def raw(self, design: Design, codes: Array) -> Array:
        return _margins(self._booster, design.for_trees(codes))


@dataclass(frozen=True)
class Trained:
    """A model of all users. `replay` gives, for the users' codes, each one's logits under the fold without them."""

    model: Model
    replay: Callable[[Array], Array]
    held_out: Array


def has_boosting() -> bool:
    return importlib.util.find_spec("xgboost") is not None


def train_linear(design: Design, codes: Array, target: Target) -> Trained:
    """A multinomial logit with a ridge penalty: one for all columns, then one each while that validates better."""
    terms = np.vstack([np.ones(codes.shape[1]), design.terms(codes)])
    best, best_fit = np.zeros((FOLDS + 1, len(target.values), len(terms))), -np.inf
    best[..., :1], precision = target.constant, np.empty(0)

    def improves(trial: Array) -> bool:
        nonlocal best, best_fit, precision
        coefficients = _regress(target, terms, best, np.insert(trial, 0, _INTERCEPT_PRECISION, axis=-1))
        if (fit := target.mean_fit(target.held_out(coefficients @ terms))) <= best_fit + 1e-4:
            return False
        best, best_fit, precision = coefficients, fit, trial
        return True

    for sd in _PRIOR_SDS:
        if not improves(np.full((FOLDS + 1, 1, len(terms) - 1), sd**-2)):
            break
    for _ in range(_REWEIGHTINGS):
        if not improves(_precision_by_column(design, terms, best, precision, target)):
            break

    def replay(codes: Array) -> Array:
        return target.held_out(best[:FOLDS, :, 1:] @ design.terms(codes))

    return _calibrated(Linear(coefficients=best[-1, :, 1:], offset=best[-1, :, :1]), replay, codes, target)


def train_boosted(design: Design, codes: Array, target: Target) -> Trained:
    """Gradient-boosted trees, with the number of rounds that validates best."""
    import xgboost

    kinds = [
        "q" if variable.levels is None or variable.scores is not None else "c"
        for variable in design.variables
    ]
    table = xgboost.DMatrix(design.for_trees(codes), feature_types=kinds, enable_categorical=True)
    options = {**_TREES, "num_class": len(target.values), "objective": "multi:softmax", "base_score": 0.0}
    boosters = [xgboost.Booster(options, [table]) for _ in range(FOLDS + 1)]

    def grow(fold: int, number: int, logits: Array) -> Array:
        # Users of the held-out fold have no weight, so one table serves all folds.
        probability, weights = softmax(logits), target.training[fold]
        gradient = (probability - target.judge(probability)[1]) * weights
        boosters[fold].boost(
            table, number, grad=gradient.T, hess=(probability * (1 - probability) * weights).T
        )
        return target.constant + boosters[fold].predict(table, output_margin=True, training=True).T

    start = np.broadcast_to(target.constant, target.values.shape)
    logits, rounds, best_fit = [start] * FOLDS, 1, -np.inf
    with Progress("Boosting") as progress:
        for number in range(_MOST_ROUNDS):
            logits = [grow(fold, number, own) for fold, own in enumerate(logits)]
            if (fit := target.mean_fit(target.held_out(logits))) > best_fit + 1e-4:
                rounds, best_fit = number + 1, fit
            elif number + 1 >= rounds + _PATIENCE:
                break
            progress.advance()
    for number in range(rounds):
        start = grow(FOLDS, number, start)
    kept = [booster[:rounds] for booster in boosters]

    def replay(codes: Array) -> Array:
        people, logits = design.for_trees(codes), np.empty(target.values.shape)
        for fold in range(FOLDS):
            logits[:, target.fold == fold] = _margins(kept[fold], people[target.fold == fold])
        return logits

    trees = np.frombuffer(bytes(kept[-1].save_raw("ubj")), np.uint8)
    return _calibrated(Boosted(trees=trees, offset=target.constant), replay, codes, target)


def _precision_by_column(
    design: Design, terms: Array, coefficients: Array, precision: Array, target: Target
) -> Array:
    """MacKay's update, within each fold: a column that explains nothing is penalised until it drops out."""
    probability = softmax(coefficients @ terms)
    spread = (
        probability * (1 - probability) if target.soft else (target.judge(probability)[1] - probability) ** 2
    )
    free = len(target.values) - 1
    information = (spread.sum(axis=1) / free * target.training) @ (terms[1:] ** 2).T
    starts = np.flatnonzero(np.diff(design.owner, prepend=-1))
    determined = np.add.reduceat(free * information / (information + precision[:, 0]), starts, axis=1)
    size = np.add.reduceat((coefficients[..., 1:] ** 2).sum(axis=1), starts, axis=1)
    return (determined / np.maximum(size, 1e-300)).clip(0.1, 1e4)[:, None, design.owner]


def _margins(booster: Any, people: Array) -> Array:
    return np.ascontiguousarray(booster.inplace_predict(people, predict_type="margin").T, float)


def _regress(target: Target, terms: Array, start: Array, precision: Array | float) -> Array:
    """Coefficients by segment and term, for as many of the last training sets as `start` has entries."""
    weights = target.training[-len(start) :]
    return MultinomialLogit(terms, target.values, weights, precision, latent=not target.soft).fit(start)


def _calibrated(model: Model, raw: Callable[[Array], Array], codes: Array, target: Target) -> Trained:
    """Rescale and shift the logits so that they fit the held-out users best."""
    held_out, total = raw(codes), target.weights.sum()
    start = np.r_[1.0, model.offset[:, 0]]

    def objective(point: Array) -> tuple[float, Array]:
        probability = softmax(point[0] * held_out + point[1:, None])
        fit, posterior = target.judge(probability)
        residual = (probability - posterior) * target.weights
        gradient = np.r_[np.vdot(residual, held_out), residual.sum(axis=1)] + point - start
        return (np.sum((point - start) ** 2) / 2 - fit @ target.weights) / total, gradient / total

    point = minimise(objective, start)
    # A negative factor would turn the noise of the folds into a rule.
    sharpness, offset = (point[0], point[1:, None]) if point[0] > 0 else (0.0, target.constant)
    model = replace(model, sharpness=float(sharpness), offset=offset)
    return Trained(model, lambda codes: sharpness * raw(codes) + offset, sharpness * held_out + offset)
