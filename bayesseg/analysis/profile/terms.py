"""The functions of a model's answers that another column may follow: the candidates for a direct effect."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from bayesseg.analysis.features import Features
from bayesseg.base.arrays import Array, Name

# Gives a few regressors for the people in some rows, of shape (regressors, rows). They enter together.
type DirectTerm = Callable[[slice | Array], Array]

# A curve, or the bands of a recode, are followed by straight pieces between the deciles.
_KNOTS = np.linspace(0, 1, 11)
# Knots that are closer than this share of the range differ only by rounding.
_SAME_KNOT = 1e-6
# With fewer columns, a summary adds little to the columns themselves.
_LEAST_BATTERY = 3
# Smaller probabilities are the same to any estimate, and their logarithms would only be outliers.
_LEAST_PROBABILITY = 1e-12


def column_terms(answers: Features, sample: Array) -> list[DirectTerm]:
    """For each column: its number or score, its levels or a curve, and its gaps. `sample` is rows to learn from."""
    terms: list[DirectTerm] = []
    for position in range(len(answers.variables)):
        column = answers.only([position])
        values, (answered,) = column.at(sample)
        if not answered.all():
            terms.append(partial(_answered, column))
        if column.is_level.any():
            terms.append(partial(_levels, column))
        if not column.is_level[0]:
            number = partial(_number, column, values[0].sum() / max(answered.sum(), 1))
            terms.append(number)
            if not column.is_level.any():
                terms.append(curve_of(number, sample))
    return terms


def battery_terms(answers: Features) -> list[DirectTerm]:
    """For each set of ratings on one scale, or of yes-or-no answers: each person's mean, sd and extremes."""
    batteries: dict[tuple[Name, ...], list[Array]] = {}
    for variable, codes in zip(answers.variables, answers.values, strict=True):
        if variable.ordered or len(variable.labels) == 2:
            batteries.setdefault(variable.labels, []).append(codes)
    terms: list[DirectTerm] = []
    for labels, battery in batteries.items():
        if len(battery) >= _LEAST_BATTERY:
            for summary in (_battery_mean, _battery_sd, _battery_extremes):
                terms.append(partial(summary, battery, len(labels)))
    return terms


def log_odds_term(membership: Array) -> DirectTerm:
    """The segments' log odds, which sum up all the answers, tasks included, with the weights that matter."""

    def log_odds(rows: slice | Array) -> Array:
        logs = np.log(np.maximum(membership[rows].T, _LEAST_PROBABILITY))
        return logs - logs.mean(axis=0)

    return log_odds


def combination_of(terms: Sequence[DirectTerm], coefficients: Array) -> DirectTerm:
    """One regressor: the sum of a constant and the `terms`, with these coefficients."""
    terms = tuple(terms)
    return lambda rows: coefficients[None] @ regressors(terms, rows)


def curve_of(number: DirectTerm, sample: Array) -> DirectTerm:
    """A piecewise linear curve in one regressor, as ramps that rise from 0 to 1 between two knots."""
    knots = np.quantile(number(sample)[0], _KNOTS, method="inverted_cdf")
    knots = knots[np.diff(knots, prepend=-np.inf) > _SAME_KNOT * np.ptp(knots)]
    starts = knots[:-1, None]
    widths = np.diff(knots)[:, None]
    return lambda rows: ((number(rows) - starts) / widths).clip(0, 1)


def regressors(terms: Sequence[DirectTerm], rows: slice | Array) -> Array:
    """A constant and one or more `terms`, of shape (regressors, rows)."""
    values = [term(rows) for term in terms]
    return np.vstack([np.ones(values[0].shape[1]), *values])


def _battery_mean(battery: Sequence[Array], n_levels: int, rows: slice | Array) -> Array:
    return _points(battery, n_levels, rows).mean(axis=0).filled(0.5)[None]


def _battery_sd(battery: Sequence[Array], n_levels: int, rows: slice | Array) -> Array:
    return _points(battery, n_levels, rows).std(axis=0).filled(0)[None]


def _battery_extremes(battery: Sequence[Array], n_levels: int, rows: slice | Array) -> Array:
    """For each step of the scale: whether any answer lies above it, and whether any lies below."""
    codes = np.array([column[rows] for column in battery])
    steps = np.arange(1, n_levels)[:, None]
    lowest = np.where(codes < 0, n_levels - 1, codes).min(axis=0)
    return np.vstack([codes.max(axis=0) >= steps, lowest < steps]).astype(float)


def _points(battery: Sequence[Array], n_levels: int, rows: slice | Array) -> np.ma.MaskedArray:
    """The answers on a scale from 0 to 1, of shape (columns, rows), with the gaps masked."""
    codes = np.array([column[rows] for column in battery])
    return np.ma.masked_less(codes / max(n_levels - 1, 1), 0)


def _answered(column: Features, rows: slice | Array) -> Array:
    return column.at(rows)[1]


def _levels(column: Features, rows: slice | Array) -> Array:
    indicators = column.at(rows)[0][column.is_level]
    # The two levels of a yes or no are one test.
    return indicators[1:] if len(indicators) == 2 else indicators


def _number(column: Features, mean: float, rows: slice | Array) -> Array:
    values, answered = column.at(rows)
    return np.where(answered, values[:1], mean)
