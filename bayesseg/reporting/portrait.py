"""A profile as lines to draw, and the phrases that mark each segment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesseg.analysis.profile.result import Profile, profile, read_members
from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.wording import decimals
from bayesseg.columns.ticks import is_unticked
from bayesseg.columns.variable import Variable
from bayesseg.reporting.lines import Line
from bayesseg.reporting.subject import Subject
from bayesseg.reporting.wording import answer_text
from bayesseg.stats.weighted import mean_and_sd

# The axis of a number leaves out this share of the people at each end, so that outliers do not squash it.
_TAIL = 0.02
# Among very many people, even a difference of fewer standard deviations than this is significant.
_SLIGHT = 0.1


@dataclass(frozen=True)
class Mark:
    """One thing that sets a segment apart."""

    segment: int
    line: Line
    verdict: str


@dataclass(frozen=True, eq=False)
class Portrait:
    """`marks` come by segment, the strongest first."""

    profile: Profile
    lines: list[Line]
    marks: list[Mark]

    @classmethod
    def of(cls, subject: Subject, columns: Any = None) -> Self:
        """By default, of the columns that made the segments."""
        fit = subject.fit
        if columns is None and not (columns := own_columns(subject)):
            raise DataError("These segments rest on no column of the respondents' table. Name some to show.")
        variables, values, _ = read_members(subject.members, columns)
        found = profile(fit, [each.name for each in variables], subject.data, tasks=subject.tasks)
        table = {name: own.to_numpy().reshape(-1, fit.k) for name, own in found.table.items()}
        marked: dict[Name, set[Name]] = {}
        for name, segment in zip(found.marks.variable, found.marks.segment, strict=True):
            marked.setdefault(name, set()).add(segment)
        lines: dict[tuple[Name, Any], Line] = {}
        for variable, own in zip(variables, values, strict=True):
            telling = np.array([name in marked.get(variable.name, ()) for name in fit.names])
            for level, line in list(_lines(subject, variable, own, table, len(lines), telling)):
                lines[variable.name, level] = line
        marks, labels = [], {variable.name: variable.labels for variable in variables}
        for mark in found.marks.itertuples():
            line, segment = lines[mark.variable, mark.level], fit.names.index(mark.segment)
            if abs(line.effect[segment]) > _SLIGHT:
                marks.append(Mark(segment, line, verdict(line, segment, labels[mark.variable])))
        # Of a question that hardly anyone answered, even the list of answers says too much.
        shown = {
            (name, level if np.isfinite(line.total) else None): line
            if np.isfinite(line.total)
            else replace(line, answer=None, scale="", detail=False)
            for (name, level), line in lines.items()
        }
        return cls(found, list(shown.values()), marks)

    @property
    def summary(self) -> list[Line]:
        return [line for line in self.lines if not line.detail]


def own_columns(subject: Subject) -> list[Name]:
    """The columns that made the segments, in the data's order after the target of a tree."""
    target = getattr(getattr(subject.source, "model", None), "target", None)
    names = {*subject.fit.columns, *([] if target is None else [target])}
    return sorted(
        (name for name in subject.members.frame.columns if name in names), key=lambda name: name != target
    )


def _lines(
    subject: Subject, variable: Variable, values: Array, table: dict[Any, Array], first: int, marked: Array
) -> Iterator[tuple[Any, Line]]:
    """The variable's lines, whose figures start at row `first` of the profile's `table`."""
    scores, labels = variable.scores, variable.labels
    weights = subject.members.weights * ~subject.withheld[subject.labels]
    has_mean = variable.levels is None or scores is not None
    for row, level in enumerate([*[None] * has_mean, *labels], first):
        hidden = subject.withheld | (table["base"][row] < subject.fewest - 0.5)
        estimate, lower, upper = (
            np.where(hidden, np.nan, table[name][row]) for name in ("estimate", "lower", "upper")
        )
        total = float(table["total"][row, 0])
        if hidden.all() and table["base"][row].sum() < subject.fewest:
            total = np.nan
        elif subject.withheld.any() and (base := table["base"][row] * ~subject.withheld).any():
            # Or else the withheld figures could be worked out from the rest.
            total = np.average(np.nan_to_num(table["estimate"][row]), weights=base)
        if level is None:
            spread, low, high = _spread(variable, values, weights)
            low, high = np.fmin.reduce([low, *estimate]), np.fmax.reduce([high, *estimate])
        else:
            spread, low, high = np.sqrt(np.maximum(total * (100 - total), 0)), 0, 100
        effect = (estimate - total) / (spread or np.inf)
        yield (
            level,
            Line(
                variable=variable.name,
                question=subject.question(variable.name),
                answer=None if level is None else answer_text(level),
                estimate=estimate,
                lower=lower,
                upper=upper,
                total=total,
                low=low,
                high=high,
                digits=decimals((high - low) if scores is not None else spread) if level is None else 0,
                unit="" if level is None else "%",
                effect=effect,
                marked=marked & (np.abs(effect) > _SLIGHT) & ~((lower < total) & (total < upper)),
                above=[
                    "" if hide else letters for hide, letters in zip(hidden, table["above"][row], strict=True)
                ],
                base=table["base"][row],
                scale="" if scores is None or level is not None else _scale(labels, scores),
                detail=level is not None and (has_mean or _is_the_no(level, labels)),
            ),
        )


def _spread(variable: Variable, values: Array, weights: Array) -> tuple[float, float, float]:
    """The standard deviation, and the ends of the axis."""
    scores = variable.scores
    numbers = values if scores is None else np.append(scores, np.nan)[values]
    if not (seen := ~np.isnan(numbers) & (weights > 0)).any():
        return np.nan, 0, 1
    numbers, weights = numbers[seen], weights[seen]
    _, sd = mean_and_sd(numbers, weights)
    low, high = np.quantile(numbers, [_TAIL, 1 - _TAIL]) if scores is None else (scores.min(), scores.max())
    return float(sd), low, high


def _scale(labels: Sequence[Any], scores: Array) -> str:
    ends = [(answer_text(float(scores[end])), labels[end]) for end in (0, -1)]
    if any(isinstance(label, str) for _, label in ends):
        return " to ".join(f"{score} = {label}" if isinstance(label, str) else score for score, label in ends)
    return f"{ends[0][0]} to {ends[1][0]}"


def _is_the_no(level: Any, labels: Sequence[Any]) -> bool:
    negative = [label for label in labels if is_unticked(label)]
    return len(labels) == 2 and negative == [level]


def verdict(line: Line, segment: int, labels: Sequence[Any] = ()) -> str:
    higher = line.estimate[segment] > line.total
    if line.answer is None:
        end = labels[-1 if higher else 0] if labels else None
        return f"More towards “{end}”" if isinstance(end, str) else "Higher" if higher else "Lower"
    return f"{'More' if higher else 'Less'} often “{line.answer}”"
