"""Training a bridge's models in folds, and calibrating them. `benchmarks/bridge.py` checks the settings."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayesseg.base.arrays import TINY, Array
from bayesseg.base.progress import Progress
from bayesseg.scoring.bridge.design import BridgeDesign
from bayesseg.scoring.bridge.models import BoostedBridgeModel, BridgeModel, LinearBridgeModel, tree_logits
from bayesseg.scoring.bridge.target import FOLDS, INTERCEPT_PRECISION, BridgeTarget
from bayesseg.stats.optimise import minimise
from bayesseg.stats.probabilities import softmax

# A rise in the held-out log-likelihood per user that is too small to count as better.
_LEAST_RISE = 1e-4
# The ridge's prior standard deviations, tried from the firmest until one validates no better.
_PRIOR_SDS = (0.03, 0.1, 0.3, 1.0, 3.0)
# Rounds of MacKay's update, and its bounds: prior standard deviations from about 3 down to 0.01.
_REWEIGHTINGS = 3
_PRECISION_BOUNDS = (0.1, 1e4)
# Boosting stops after this many rounds, or this many without a rise.
_MOST_ROUNDS = 400
_PATIENCE = 12
# Shallow and strongly penalised trees, since the users are few and their segments uncertain.
_TREES = {"max_depth": 3, "eta": 0.25, "lambda": 10.0, "min_child_weight": 3.0, "max_bin": 64}


@dataclass(frozen=True)
class TrainedModel:
    """A model of all the users, with its cross-validation.

    Attributes
    ----------
    held_out : ndarray, shape (classes, users)
        Each user's logits under the fold that left them out.
    predict_held_out : callable
        Gives `held_out` for other codes of the same users, such as shuffled ones.
    """

    model: BridgeModel
    held_out: Array
    predict_held_out: Callable[[Array], Array]


def train_linear(design: BridgeDesign, codes: Array, target: BridgeTarget) -> TrainedModel:
    """An MNL with a ridge penalty: one for all columns, then one for each while that validates better."""
    terms = np.vstack([np.ones(codes.shape[1]), design.terms(codes)])
    path = _RidgePath(terms, target)
    for sd in _PRIOR_SDS:
        if not path.accepts(np.full((FOLDS + 1, 1, len(terms) - 1), sd**-2)):
            break
    for _ in range(_REWEIGHTINGS):
        if not path.accepts(path.precision_by_column(design.owner)):
            break
    intercepts, slopes = np.split(path.coefficients, [1], axis=-1)

    def predict_held_out(codes: Array) -> Array:
        return target.held_out(slopes[:FOLDS] @ design.terms(codes))

    model = LinearBridgeModel(coefficients=slopes[-1], offset=intercepts[-1])
    return _calibrated(model, predict_held_out, codes, target)


class _RidgePath:
    """The best-validating ridge MNL so far, for each fold's training set and last for the whole.

    Attributes
    ----------
    coefficients : ndarray, shape (folds + 1, classes, 1 + terms)
        The intercept comes first.
    """

    def __init__(self, terms: Array, target: BridgeTarget) -> None:
        self.coefficients = np.zeros((FOLDS + 1, target.n_classes, len(terms)))
        self.coefficients[..., :1] = target.null_logits
        self._terms = terms
        self._target = target
        self._precision = np.empty(0)
        self._held_out_fit = -np.inf

    def accepts(self, precision: Array) -> bool:
        """Fit with this `precision`, of shape (folds + 1, 1, terms), and keep the fit if it validates better."""
        target = self._target
        with_intercept = np.insert(precision, 0, INTERCEPT_PRECISION, axis=-1)
        coefficients = target.fit_mnl(self._terms, self.coefficients, with_intercept)
        held_out_fit = target.mean_log_likelihood(target.held_out(coefficients @ self._terms))
        if held_out_fit <= self._held_out_fit + _LEAST_RISE:
            return False
        self.coefficients = coefficients
        self._precision = precision
        self._held_out_fit = held_out_fit
        return True

    def precision_by_column(self, owner: Array) -> Array:
        """MacKay's update, within each fold: a column's effective number of parameters over its ``Σ b²``.

        A column that explains nothing is penalised until it drops out (automatic relevance determination).
        """
        target = self._target
        probability = softmax(self.coefficients @ self._terms)
        if target.soft:
            score_variance = probability * (1 - probability)
        else:
            score_variance = (target.posterior(probability) - probability) ** 2
        free_classes = target.n_classes - 1
        by_user = score_variance.sum(axis=1) / free_classes * target.training_weights
        information = by_user @ (self._terms[1:] ** 2).T  # shape (folds + 1, terms)
        effective = free_classes * information / (information + self._precision[:, 0])
        squares = (self.coefficients[..., 1:] ** 2).sum(axis=1)

        first_terms = np.flatnonzero(np.diff(owner, prepend=-1))
        column_effective = np.add.reduceat(effective, first_terms, axis=1)
        column_squares = np.add.reduceat(squares, first_terms, axis=1)
        precision = (column_effective / np.maximum(column_squares, TINY)).clip(*_PRECISION_BOUNDS)
        return precision[:, None, owner]


def train_boosted(design: BridgeDesign, codes: Array, target: BridgeTarget) -> TrainedModel:
    """Gradient-boosted trees, with the number of rounds that validates best."""
    import xgboost

    is_nominal = (variable.levels is not None and variable.scores is None for variable in design.variables)
    feature_types = ["c" if nominal else "q" for nominal in is_nominal]
    table = xgboost.DMatrix(design.for_trees(codes), feature_types=feature_types, enable_categorical=True)
    options = {**_TREES, "num_class": target.n_classes, "objective": "multi:softmax", "base_score": 0.0}
    boosters = [xgboost.Booster(options, [table]) for _ in range(FOLDS + 1)]

    def boost(fold: int, number: int, logits: Array) -> Array:
        """Add round `number` to a fold's trees, and give everyone's new logits."""
        # Users of the held-out fold have no weight, so one table serves all folds.
        weights = target.training_weights[fold]
        probability = softmax(logits)
        gradient = (probability - target.posterior(probability)) * weights
        hessian = probability * (1 - probability) * weights
        boosters[fold].boost(table, number, grad=gradient.T, hess=hessian.T)
        return target.null_logits + boosters[fold].predict(table, output_margin=True, training=True).T

    start = np.broadcast_to(target.null_logits, target.values.shape)
    rounds = _best_rounds(boost, start, target)
    logits = start
    for number in range(rounds):
        logits = boost(FOLDS, number, logits)
    *of_folds, of_all = (booster[:rounds] for booster in boosters)

    def predict_held_out(codes: Array) -> Array:
        people = design.for_trees(codes)
        logits = np.empty(target.values.shape)
        for fold, booster in enumerate(of_folds):
            logits[:, target.fold == fold] = tree_logits(booster, people[target.fold == fold])
        return logits

    trees = np.frombuffer(bytes(of_all.save_raw("ubj")), np.uint8)
    model = BoostedBridgeModel(trees=trees, offset=target.null_logits)
    return _calibrated(model, predict_held_out, codes, target)


def _best_rounds(boost: Callable[[int, int, Array], Array], start: Array, target: BridgeTarget) -> int:
    """Early stopping: boost all the folds in step, and give the number of rounds that validates best."""
    logits = [start] * FOLDS
    best_rounds = 1
    best_fit = -np.inf
    with Progress("Boosting") as progress:
        for number in range(_MOST_ROUNDS):
            logits = [boost(fold, number, of_fold) for fold, of_fold in enumerate(logits)]
            held_out_fit = target.mean_log_likelihood(target.held_out(logits))
            if held_out_fit > best_fit + _LEAST_RISE:
                best_rounds = number + 1
                best_fit = held_out_fit
            elif number + 1 >= best_rounds + _PATIENCE:
                break
            progress.advance()
    return best_rounds


def _calibrated(
    model: BridgeModel, predict_raw: Callable[[Array], Array], codes: Array, target: BridgeTarget
) -> TrainedModel:
    """Temperature scaling with intercepts: the ``sharpness * raw + offset`` that fits the held-out users best.

    Both have a standard normal prior about the model's own, which are 1 and its intercepts.
    """
    raw = predict_raw(codes)
    total_weight = target.weights.sum()
    start = np.r_[1.0, model.offset[:, 0]]

    def loss(point: Array) -> tuple[float, Array]:
        probability = softmax(point[0] * raw + point[1:, None])
        log_likelihood, posterior = target.log_likelihood_and_posterior(probability)
        residual = (probability - posterior) * target.weights
        value = np.sum((point - start) ** 2) / 2 - log_likelihood @ target.weights
        gradient = np.r_[np.vdot(residual, raw), residual.sum(axis=1)] + point - start
        return value / total_weight, gradient / total_weight

    best = minimise(loss, start)
    sharpness = float(best[0])
    offset = best[1:, None]
    if sharpness <= 0:  # a negative factor would turn the noise of the folds into a rule
        sharpness = 0.0
        offset = target.null_logits
    return TrainedModel(
        model=replace(model, sharpness=sharpness, offset=offset),
        held_out=sharpness * raw + offset,
        predict_held_out=lambda codes: sharpness * predict_raw(codes) + offset,
    )
