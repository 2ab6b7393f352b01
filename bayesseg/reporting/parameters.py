"""A latent-class model's parameters and preferences as lines to draw."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.wording import decimals
from bayesseg.families.tasks.logit import HasLevels, LogitPart
from bayesseg.latent_class.fit import LatentClassFit, fitted_mixture
from bayesseg.reporting.colours import FULL_SHADE
from bayesseg.reporting.lines import Line
from bayesseg.reporting.subject import Subject
from bayesseg.reporting.wording import answer_text, decimals_of

PROB = 0.95
# Errors take two passes over the respondents for each parameter: some 20 seconds at this product.
_MOST_WORK, _MOST_PARAMETERS = 2e7, 2500
# A variable is shown by the first of these that it has.
_TELLING = ("mean_rating", "mean_amount", "mean", "rate", "probability")
# The difference, in standard deviations, that stands out where there is no interval to go by.
_NOTABLE = 0.25


def affords_errors(fit: LatentClassFit) -> bool:
    """Whether the fit has what intervals need, and they come in reasonable time."""
    if fit.method != "em":
        return True
    if fit.study is None:
        return False
    return fit.n_parameters <= _MOST_PARAMETERS and fit.n_parameters * len(fit.study) <= _MOST_WORK


def parameter_table(fit: LatentClassFit) -> pd.DataFrame:
    """``fit.summary()``, with NaN for errors that it cannot afford."""
    if affords_errors(fit):
        return fit.summary(PROB)
    estimates = fitted_mixture(fit).estimates()
    return estimates.table(fit.names).assign(
        estimate=estimates.flat()[0], se=np.nan, lower=np.nan, upper=np.nan
    )


def effect_lines(subject: Subject, table: pd.DataFrame, parameter: str) -> list[Line]:
    """The slopes or coefficients in `parameter_table`, on an axis around 0 for each variable."""
    lines = []
    for row, (estimate, lower, upper), reach in _by_segment(subject, table[table.parameter == parameter]):
        lines.append(
            Line(
                variable=row.variable,
                question=subject.question(row.variable),
                answer=None if pd.isna(row.level) else answer_text(row.level),
                estimate=estimate,
                lower=lower,
                upper=upper,
                total=np.nan,
                low=-reach,
                high=reach,
                digits=decimals(reach / 3),
                effect=np.sign(estimate) * FULL_SHADE / 2,
                marked=(lower > 0) | (upper < 0),
            )
        )
    return lines


def answer_lines(subject: Subject, table: pd.DataFrame) -> list[Line]:
    """The means and percentages that the model itself gives, for when there are no respondents to profile."""
    first: dict[Name, str] = {}
    for parameter in reversed(_TELLING):
        first |= dict.fromkeys(table.variable[table.parameter == parameter], parameter)
    deviations = table[table.parameter == "sd"].groupby("variable", sort=False).estimate.mean()
    lines, shares = [], subject.source.shares
    for row, values, reach in _by_segment(subject, table[table.variable.map(first) == table.parameter]):
        is_share = row.parameter == "probability"
        estimate, lower, upper = values * (100 if is_share else 1)
        known = shares * np.isfinite(estimate)
        total = np.nan_to_num(estimate) @ known / (known.sum() or np.nan)
        # A rough standard deviation, which only ranks and shades the differences.
        spread = {
            "probability": np.sqrt(abs(total * (100 - total))),
            "mean": deviations.get(row.variable, reach),
            "rate": np.sqrt(abs(total)) + total / 2,
            "mean_rating": reach / 3.5,
        }.get(row.parameter, total)
        effect = (estimate - total) / (spread or np.inf)
        lines.append(
            Line(
                variable=row.variable,
                question=subject.question(row.variable),
                answer=answer_text(row.level) if is_share else None,
                estimate=estimate,
                lower=lower,
                upper=upper,
                total=total,
                low=np.fmin.reduce([0, *estimate]),
                high=100 if is_share else np.fmax.reduce([0, *estimate]),
                digits=0
                if is_share
                else decimals(max(spread, 1) if row.parameter == "mean_rating" else spread),
                unit="%" * is_share,
                effect=effect,
                marked=np.abs(effect) > _NOTABLE,
            )
        )
    return lines


def _by_segment(subject: Subject, rows: pd.DataFrame) -> Iterator[tuple[Any, Array, float]]:
    """Each quantity's first row, its estimates and bounds by segment, and the largest of its variable's."""
    rows, k = rows[rows.segment.notna()], subject.source.k
    values = rows[["estimate", "lower", "upper"]].to_numpy(float).T.reshape(3, -1, k)
    values = np.where(subject.withheld_sources, np.nan, values).swapaxes(0, 1)
    sizes = pd.Series(np.nan_to_num(np.abs(values), posinf=0).max(axis=(1, 2)))
    reach = sizes.groupby(rows.variable.iloc[::k].factorize()[0]).transform("max")
    return zip(rows.iloc[::k].itertuples(), values, reach, strict=True)


@dataclass(frozen=True, eq=False)
class Tastes:
    """What the segments make of the items, or the attributes, of one table of tasks."""

    table: str | None
    scores: list[Line]
    importance: list[Line]
    numeric: Collection[Name] = ()


def task_tables(subject: Subject) -> list[LogitPart]:
    parts = () if subject.latent is None else subject.latent.solution.mixture.parts
    return [part for part in parts if isinstance(part, LogitPart)]


def tastes(subject: Subject, table: str | None, kind: str | None = None) -> Tastes:
    fit = subject.require(LatentClassFit, "LatentClass with Choice or MaxDiff")
    part = fit.preferences(table).part
    prob = PROB if subject.source is subject.fit and affords_errors(fit) else None
    scores = _taste_lines(subject, fit.scores(kind, prob=prob, table=part.table), "")
    if not isinstance(part, HasLevels):
        return Tastes(part.table, sorted(scores, key=lambda line: -line.total), [])
    importance = _taste_lines(subject, fit.importance(prob=prob, table=part.table), "%")
    numeric = [line.variable for line in importance if part.is_numeric(line.variable)]
    return Tastes(part.table, scores, importance, numeric)


def _taste_lines(subject: Subject, found: Any, unit: str) -> list[Line]:
    """From a table of rows by segments and overall, or from the `Intervals` of one. All share an axis."""
    table: pd.DataFrame = getattr(found, "estimate", found)
    bounds = [getattr(found, end, table * np.nan) for end in ("lower", "upper")]
    values = np.array([table, *bounds], float) * (100 if unit else 1)
    totals, pooling = values[0, :, -1], subject.source.shares[:, None] * subject.joining
    values = np.where(subject.withheld, np.nan, values[..., :-1] @ (pooling / pooling.sum(axis=0)))
    ends = np.append(values[np.isfinite(values)], 0)
    spread = np.nan_to_num(values[0] - totals.mean()).std() * 1.5 or np.inf
    lines = []
    for label, total, (estimate, lower, upper) in zip(
        table.index, totals, values.swapaxes(0, 1), strict=True
    ):
        name, level = label if table.index.nlevels > 1 else (label, None)
        effect: Array = (estimate - total) / spread
        lines.append(
            Line(
                variable=name,
                question=subject.question(name) if unit or level is not None else answer_text(name),
                answer=None if level is None else answer_text(level) or None,
                estimate=estimate,
                lower=lower,
                upper=upper,
                total=total,
                low=ends.min(),
                high=ends.max(),
                digits=0 if unit else min(decimals_of(ends), 2),
                unit=unit,
                effect=effect,
                marked=np.where(
                    np.isnan(lower), np.abs(effect) > _NOTABLE, (lower > total) | (upper < total)
                ),
            )
        )
    return lines
