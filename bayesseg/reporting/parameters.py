"""A latent-class model's parameters and preferences as lines to draw."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesseg.data.arrays import Array
from bayesseg.families.tasks.logit import HasLevels, LogitPart
from bayesseg.latent_class.estimates import Estimates
from bayesseg.latent_class.fit import LatentClassFit
from bayesseg.reporting.lines import Line
from bayesseg.reporting.subject import Subject
from bayesseg.reporting.wording import answer_text, decimals, decimals_of, heading_of

PROB = 0.95
# Errors take two passes over the respondents for each parameter: about a minute at this product.
_MOST_WORK, _MOST_PARAMETERS = 5e7, 2500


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
    estimates = Estimates.of(fit.mixture, fit.mode, fit.shares[None], fit.variable_order)
    return estimates.table(fit.names).assign(
        estimate=estimates.flat()[0], se=np.nan, lower=np.nan, upper=np.nan
    )


def parameter_lines(subject: Subject, table: pd.DataFrame, parameters: Collection[str]) -> list[Line]:
    """The rows of `parameter_table` that belong to these `parameters`, on an axis through 0 for each variable."""
    rows, k = table[table.parameter.isin(parameters) & table.segment.notna()], subject.source.k
    hidden = subject.joining @ subject.withheld > 0
    values = np.where(hidden, np.nan, rows[["estimate", "lower", "upper"]].to_numpy().T.reshape(3, -1, k))
    lines, heads = [], rows.iloc[::k]
    variables = heads.variable.factorize()[0]
    for row, own, variable in zip(heads.itertuples(), values.swapaxes(0, 1), variables, strict=True):
        is_share = row.parameter == "probability"
        estimate, lower, upper = own = own * (100 if is_share else 1)
        is_effect = row.parameter in ("slope", "coefficient")
        level = None if is_effect else heading_of(row.parameter)
        ends = np.append(np.nan_to_num(values[:, variables == variable], posinf=0, neginf=0), 0)
        ends = np.append(ends, -ends) if is_effect else ends
        lines.append(
            Line(
                variable=row.variable,
                question=subject.question(row.variable),
                answer=level if pd.isna(row.level) else answer_text(row.level),
                estimate=estimate,
                lower=lower,
                upper=upper,
                total=np.nan if is_effect else estimate @ subject.source.shares,
                low=ends.min(),
                high=100 if is_share else ends.max(),
                digits=0 if is_share else decimals(np.abs(ends).max() / 3),
                unit="%" if is_share else "",
                effect=np.sign(estimate) * 0.6 * is_effect,
                marked=(lower > 0) | (upper < 0) if np.isfinite(lower).any() else np.full(k, not is_effect),
            )
        )
    return lines


@dataclass(frozen=True, eq=False)
class Tastes:
    """What the segments make of the items, or the attributes, of one table of tasks."""

    table: str | None
    scores: list[Line]
    importance: list[Line]


def task_tables(subject: Subject) -> list[LogitPart]:
    parts = () if subject.latent is None else subject.latent.mixture.parts
    return [part for part in parts if isinstance(part, LogitPart)]


def tastes(subject: Subject, table: str | None, kind: str | None = None) -> Tastes:
    fit = subject.require(LatentClassFit, "LatentClass with Choice or MaxDiff")
    part = fit.preferences(table).part
    prob = PROB if subject.source is subject.fit and affords_errors(fit) else None
    scores = _taste_lines(subject, fit.scores(kind, prob=prob, table=part.table), "")
    if not isinstance(part, HasLevels):
        return Tastes(part.table, sorted(scores, key=lambda line: -line.total), [])
    return Tastes(part.table, scores, _taste_lines(subject, fit.importance(prob=prob, table=part.table), "%"))


def _taste_lines(subject: Subject, found: object, unit: str) -> list[Line]:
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
                marked=np.where(np.isnan(lower), np.abs(effect) > 0.25, (lower > total) | (upper < total)),
            )
        )
    return lines
