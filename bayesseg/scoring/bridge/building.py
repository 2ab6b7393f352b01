"""Carrying a survey's segments onto a customer database."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import special

from bayesseg.analysis.members import Members, spaced_rows
from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import issue
from bayesseg.base.threads import threads
from bayesseg.base.wording import some
from bayesseg.data.roles import Missing
from bayesseg.data.table import as_frame
from bayesseg.results.segmentation import Segmentation
from bayesseg.scoring.bridge.design import Design
from bayesseg.scoring.bridge.models import (
    FOLDS,
    INSTALL,
    Linear,
    Model,
    Target,
    Trained,
    has_boosting,
    train_boosted,
    train_linear,
)
from bayesseg.scoring.bridge.result import Bridge
from bayesseg.scoring.bridge.shares import Adjustment
from bayesseg.scoring.bridge.users import Users
from bayesseg.stats.classification_error import bch_matrix, expected_confusion, ml_shares
from bayesseg.stats.probabilities import normalised, softmax

_TRAINERS = {"linear": train_linear, "boosting": train_boosted}
# In standard deviations: the usual line past which two groups count as unbalanced.
_UNLIKE = 0.25


def bridge(
    fit: Segmentation,
    customers: Any,
    *,
    on: Name | Sequence[Name] | Mapping[Name, Name],
    columns: Iterable[Name] | None = None,
    data: Any = None,
    tasks: Any = None,
    model: str = "auto",
    missing: Missing = (),
    categorical: Sequence[Name] = (),
    seed: int = 0,
) -> Bridge:
    """Learn to assign customers to the survey's segments from the customer table's own columns.

    With ``P`` the model's probabilities, and ``p`` and ``π`` a respondent's posterior and prior membership, it
    maximises ``Σ_i ln Σ_k P(k | x_i) p_ik / π_ik``. Training on ``p`` itself would pull every customer
    towards the survey's shares.

    Parameters
    ----------
    customers
        One row a customer: numbers, labels and dates, with gaps.
    on
        The id that links surveyed customers to their rows, or ``{"its name in the survey": "its name here"}``.
        Where the tables share no people, a list of the variables that both have.
    columns
        The columns to predict from. By default, all but ids and free text.
    data, tasks
        Further survey columns, such as the customer id; or the respondents of a fit saved without them.
    model
        ``"linear"``, ``"boosting"``, or ``"auto"`` for whichever validates better.
    missing, categorical
        The customer table's codes for no value, and its columns whose numbers are only codes.
    """
    if model not in ("auto", *_TRAINERS):
        raise DataError(f'model must be "auto", "linear" or "boosting", not {model!r}.')
    if model == "boosting" and not has_boosting():
        raise DataError(f"Gradient boosting needs XGBoost. {INSTALL}.")
    members = Members.of(fit, data, tasks)
    if fit.k < 2:
        raise DataError("With one segment there is nothing to predict. Fit k = 2 or more.")
    users = Users.find(members, as_frame(customers, "customers"), on, columns, missing, categorical)
    notes = [*members.notes, *users.notes]
    if model == "auto" and not has_boosting():
        model = "linear"
        notes.append(f"XGBoost is not installed, so only the linear model was tried. {INSTALL}.")
    rng = np.random.default_rng(seed)
    weights, squares = members.weights[users.rows], members.squares[users.rows]
    # On the scale of the effective sample, so that penalties mean the same with and without weights.
    weights, squares = weights * (scale := weights.sum() / squares.sum()), squares * scale**2
    design = Design.learn(users.variables, users.values, users.base)
    codes = design.codes(users.values)
    with threads():
        target = _target(fit, members, users, weights, rng.permutation(len(weights)) % FOLDS)
        tried = {
            name: train(design, codes, target)
            for name, train in _TRAINERS.items()
            if name == "linear" or model != "linear"
        }
        truth = _truth(target) @ members.joining
        tables = {name: _confusion(truth, own, members.joining, weights) for name, own in tried.items()}
        gains = {
            name: target.mean_fit(own.held_out) - target.mean_fit(target.constant)
            for name, own in tried.items()
        }
        name = max(gains, key=gains.__getitem__) if model == "auto" else model
        best, table, linear = tried[name], tables[name], cast(Linear, tried["linear"].model)
        terms = design.terms(codes)
        shift, shares = _base_summary(design, users, terms, weights, best.model)
        rows = spaced_rows(weights)
        moves = members.perturbed(users.rows[rows])
        relevance = (np.abs(shift) + 0.1) * (linear.coefficients.std(axis=0) + 0.05)
        adjustment = Adjustment.learn(
            terms, relevance, best.held_out, target, squares, None if moves is None else (rows, moves)
        )
    notes += [
        *members.notes,
        *_unlike(design, shift, weights.sum(), len(users.base[0])),
        *_skill(best, target, squares, table),
    ]
    result = Bridge(
        roles=users.roles,
        names=fit.names,
        joining=members.joining,
        design=design,
        dates=users.dates,
        chosen=best.model,
        linear=linear,
        adjustment=adjustment,
        accuracy=_accuracy(table),
        baseline=float(min(table.sum(axis=1).max(), 1)),
        validation=pd.DataFrame(
            {"accuracy": map(_accuracy, tables.values()), "gain": gains.values()},
            pd.Index(list(tried), name="model"),
        ),
        measures=_by_segment(table),
        contributions=_importance(best, codes, target, rng),
        n_users=len(weights)
        if members.study.frequency is None
        else float(members.study.frequency[users.rows].sum()),
        n_respondents=len(users.base[0]),
        shares=shares @ members.joining,
        warnings=tuple(dict.fromkeys(notes)),
    )
    issue(result.warnings)
    return result


def _target(fit: Segmentation, members: Members, users: Users, weights: Array, fold: Array) -> Target:
    """The likelihood of each user's answers; but their posterior, where the features repeat some answers."""
    known = Target(np.ascontiguousarray(members.posterior[users.rows].T), True, weights, fold)
    if members.model is None:
        return known
    target = replace(known, values=np.ascontiguousarray(members.likelihood[users.rows].T), soft=False)
    answers = set(fit.columns) - set(members.model.prior_columns)
    others = [i for i, variable in enumerate(users.variables) if variable.name not in answers]
    if len(others) in (0, len(users.variables)):
        return target if others else known
    # The likelihood would count a repeated answer twice, so it serves only to weigh in the other features.
    values, base = [users.values[i] for i in others], [users.base[i] for i in others]
    design = Design.learn([users.variables[i] for i in others], values, base)
    first = train_linear(design, design.codes(values), target)
    return replace(known, values=target.judge(softmax(first.held_out))[1])


def _truth(target: Target) -> Array:
    """Users by segments: values whose expectation is 1 for the true segment, whatever the features."""
    if target.soft:
        return target.values.T
    membership = normalised(target.values.T * ml_shares(target.values.T, target.weights))
    matrix = bch_matrix(membership, target.weights)
    return membership if matrix is None else membership @ matrix


def _confusion(truth: Array, trained: Trained, joining: Array, weights: Array) -> Array:
    """True segments by assigned ones, as shares of the users."""
    assigned = (joining.T @ softmax(trained.held_out)).argmax(axis=0)
    return expected_confusion(truth, assigned, weights) / weights.sum()


def _accuracy(table: Array) -> float:
    return float(np.trace(table).clip(0, 1))


def _by_segment(table: Array) -> Array:
    true, assigned = (np.where(total > 0, total, np.nan) for total in (table.sum(axis=1), table.sum(axis=0)))
    return np.column_stack([np.nan_to_num(true), np.diag(table) / true, np.diag(table) / assigned]).clip(0, 1)


def _base_summary(
    design: Design, users: Users, terms: Array, weights: Array, model: Model
) -> tuple[Array, Array]:
    """How far each term's mean in the base is from the users', in standard deviations; and the mean membership."""
    n, sums, squares = len(users.base[0]), np.zeros(len(terms)), np.zeros(len(terms))
    shares = np.zeros(len(model.offset))
    for _, codes in design.chunks(users.base):
        own = design.terms(codes)
        sums, squares = sums + own.sum(axis=1), squares + np.vecdot(own, own)
        shares += softmax(model.logits(design, codes)).sum(axis=1)
    mean = terms @ weights / weights.sum()
    variance = squares / n - (sums / n) ** 2 + (terms - mean[:, None]) ** 2 @ weights / weights.sum()
    return (sums / n - mean) / np.sqrt(np.maximum(variance / 2, 1e-12)), shares / n


def _unlike(design: Design, shift: Array, users: float, base: int) -> list[str]:
    by_chance = -special.ndtri(0.005 / len(shift)) * np.sqrt(1 / users + 1 / base)
    worst = np.argsort(-np.abs(shift), kind="stable")
    worst = worst[np.abs(shift[worst]) > max(_UNLIKE, by_chance)]
    if not len(worst):
        return []
    names = dict.fromkeys(design.columns[i] for i in design.owner[worst])
    return [
        f"The people that the bridge learned from are unlike the customer base in column {some(names)}, by up to "
        f"{abs(shift[worst[0]]):.1f} standard deviations. Sizes allow for that, but not for differences that the "
        "columns do not show, and the accuracy in the base may differ."
    ]


def _skill(trained: Trained, target: Target, squares: Array, table: Array) -> list[str]:
    gain = target.judge(softmax(trained.held_out))[0] - target.judge(softmax(target.constant))[0]
    mean = gain @ target.weights / target.weights.sum()
    if gain @ target.weights <= 2 * np.sqrt((gain - mean) ** 2 @ squares) + 1e-6:
        return [
            "The bridge has no skill: the columns say nothing about the segments of held-out people, so every "
            "customer gets about the survey's shares. Check that the ids match, or find more telling columns."
        ]
    if _accuracy(table) < table.sum(axis=1).max() + 0.02:
        return [
            "The bridge has little skill: its labels are hardly better than guessing the largest segment. Rank "
            "customers by their probabilities instead, or find more telling columns."
        ]
    return []


def _importance(trained: Trained, codes: Array, target: Target, rng: np.random.Generator) -> Array:
    whole, losses, order = target.mean_fit(trained.held_out), [], rng.permutation(codes.shape[1])
    shuffled = codes.copy()
    for i, own in enumerate(codes):
        shuffled[i] = own[order]
        losses.append(whole - target.mean_fit(trained.replay(shuffled)))
        shuffled[i] = own
    return normalised(np.maximum(losses, 0))
