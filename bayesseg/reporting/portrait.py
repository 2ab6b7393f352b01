"""A profile as lines to draw, and the phrases that mark each segment."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from bayesseg.analysis.profile.result import Profile, profile, read_members
from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.wording import decimals
from bayesseg.columns.ticks import is_unticked
from bayesseg.columns.variable import Variable
from bayesseg.reporting.lines import Line, percentage_sd
from bayesseg.reporting.subject import Subject
from bayesseg.reporting.wording import answer_text, battery_items
from bayesseg.results.bases import DESCRIBES_FROM, answered_share
from bayesseg.stats.weighted import mean_and_sd

# The axis of a number leaves out this share of the people at each end, so that outliers do not squash it.
_TAIL = 0.02
# A difference of fewer standard deviations is not marked, though among very many people it is significant.
_SLIGHT_EFFECT = 0.1

_TICKED = "ticked"


@dataclass(frozen=True)
class Mark:
    """One thing that sets a segment apart."""

    segment: int
    line: Line
    verdict: str


@dataclass(frozen=True, eq=False)
class Portrait:
    """A `profile` with a line for each mean and answer. `marks` come by segment, the strongest first."""

    profile: Profile
    lines: list[Line]
    marks: list[Mark]
    omits_rare_answers: bool

    @classmethod
    def of(cls, subject: Subject, columns: Name | Iterable[Name] | None = None) -> Self:
        """By default, of the columns that made the segments."""
        if columns is None:
            columns = subject.model_columns
            if not columns:
                raise DataError(
                    "These segments rest on no column of the respondents' table. Name some to show."
                )
        variables, values, _ = read_members(subject.members, columns)
        names = [variable.name for variable in variables]
        profiled = profile(subject.fit, names, subject.data, tasks=subject.tasks)
        lines = _lines(subject, profiled, variables, values)
        marks = list(_marks(subject, profiled, variables, lines))
        return cls(profiled, _disclosable(lines), marks, any(_omitted(subject, each) for each in variables))

    @property
    def summary(self) -> list[Line]:
        """The lines without the details, such as each point of a rating."""
        return [line for line in self.lines if not line.detail]


def verdict(line: Line, segment: int, labels: Sequence[Any] = ()) -> str:
    """How the segment differs from the total. `labels` are a rating's points, from low to high."""
    higher = line.estimate[segment] > line.total
    if line.answer is not None:
        answer = line.answer if line.is_tick else f"“{line.answer}”"
        return f"{'More' if higher else 'Less'} often {answer}"
    # A 4 out of 5 is less favourable than a 4.5, and not more unfavourable.
    is_high = line.estimate[segment] > (line.low + line.high) / 2
    if labels and isinstance(labels[-1 if is_high else 0], str):
        return f"{'More' if higher == is_high else 'Less'} towards “{labels[-1 if is_high else 0]}”"
    return "Higher" if higher else "Lower"


class _Figures(NamedTuple):
    """Columns of a profile's table for one mean or answer, each of shape (segments,)."""

    estimate: Array
    lower: Array
    upper: Array
    total: Array
    base: Array
    above: Array


# By variable and level. The level of a mean is None.
type _Lines = Mapping[tuple[Name, Any], Line]


def _lines(
    subject: Subject, profiled: Profile, variables: Sequence[Variable], values: Sequence[Array]
) -> _Lines:
    columns = [profiled.table[name].to_numpy().reshape(-1, subject.fit.k) for name in _Figures._fields]
    # In the order of the table: for each variable, any mean and then its levels.
    rows = map(_Figures._make, zip(*columns, strict=True))
    significant = set(zip(profiled.marks.variable, profiled.marks.segment, strict=True))
    items = battery_items(subject.fit.variables)
    lines = {}
    for variable, answers in zip(variables, values, strict=True):
        differs = np.array([(variable.name, segment) in significant for segment in subject.fit.names])
        levels = [None, *variable.labels] if _has_mean(variable) else variable.labels
        answered = answered_share(variable, answers, subject.members.weights, subject.membership)
        differs &= answered >= DESCRIBES_FROM
        omitted = _omitted(subject, variable)
        for level, figures in zip(levels, rows, strict=False):
            line = _line(subject, variable, level, answers, figures, differs)
            above = np.where(answered >= DESCRIBES_FROM, line.above, "").tolist()
            battery, item = items.get(variable.name, ("", ""))
            is_tick = _is_the_tick(level, variable)
            line = replace(
                line, battery=battery, item=item, is_tick=is_tick, answer=_TICKED if is_tick else line.answer
            )
            # A line without a total loses its label later.
            if level not in omitted or np.isnan(line.total):
                lines[variable.name, level] = replace(line, answered=answered, above=above)
    return lines


def _omitted(subject: Subject, variable: Variable) -> tuple[Any, ...]:
    """The answers that get no line, since their very label is one or two people's own."""
    return variable.levels.rare if subject.min_base and variable.levels is not None else ()


def _line(
    subject: Subject, variable: Variable, level: Any, answers: Array, figures: _Figures, differs: Array
) -> Line:
    """`differs` says which segments differ significantly from the others on this variable."""
    # A weighted base is judged as it is shown, rounded.
    hidden = subject.withheld | (figures.base < subject.min_base - 0.5)
    estimate, lower, upper = np.where(hidden, np.nan, [figures.estimate, figures.lower, figures.upper])
    total = _total(subject, figures, hidden)
    if level is None:
        sd, low, high = _sd_and_axis(subject, variable, answers)
        low = np.fmin.reduce([low, *estimate])
        high = np.fmax.reduce([high, *estimate])
        digits = decimals(sd if variable.scores is None else high - low)
    else:
        sd = percentage_sd(total)
        low, high = 0, 100
        digits = 0
    effect = (estimate - total) / (sd or np.inf)
    covers_total = (lower < total) & (total < upper)
    return Line(
        variable=variable.name,
        question=subject.question(variable.name),
        answer=None if level is None else answer_text(level),
        estimate=estimate,
        lower=lower,
        upper=upper,
        total=total,
        low=low,
        high=high,
        digits=digits,
        unit="" if level is None else "%",
        effect=effect,
        marked=differs & (np.abs(effect) > _SLIGHT_EFFECT) & ~covers_total,
        above=["" if hide else letters for hide, letters in zip(hidden, figures.above, strict=True)],
        base=figures.base,
        scale=_scale(variable) if level is None else "",
        detail=level is not None and (_has_mean(variable) or _is_the_no(level, variable.labels)),
    )


def _total(subject: Subject, figures: _Figures, hidden: Array) -> float:
    """The figure for everyone but those whose own figure is `hidden`, and could otherwise be worked out from it."""
    if hidden.all() and figures.base.sum() < subject.min_base:
        return np.nan
    # Under half a respondent is only the sum of other people's small probabilities.
    left_out = subject.withheld | (hidden & (figures.base >= 0.5))
    base = np.where(left_out, 0, figures.base)
    if left_out.any() and base.sum() >= subject.min_base - 0.5:
        return np.average(np.nan_to_num(figures.estimate), weights=base)
    return float(figures.total[0])


def _sd_and_axis(subject: Subject, variable: Variable, answers: Array) -> tuple[float, float, float]:
    """The standard deviation of a number or rating, and the ends of its axis."""
    scores = variable.scores
    numbers = answers if scores is None else np.append(scores, np.nan)[answers]
    weights = np.where(subject.withheld[subject.labels], 0, subject.members.weights)
    seen = ~np.isnan(numbers) & (weights > 0)
    if not seen.any():
        return np.nan, 0, 1
    _, sd = mean_and_sd(numbers[seen], weights[seen])
    if scores is not None:
        return float(sd), scores.min(), scores.max()
    low, high = np.quantile(numbers[seen], [_TAIL, 1 - _TAIL])
    return float(sd), low, high


def _marks(
    subject: Subject, profiled: Profile, variables: Sequence[Variable], lines: _Lines
) -> Iterator[Mark]:
    labels = {variable.name: variable.labels for variable in variables}
    marks = profiled.marks
    for name, level, segment_name in zip(marks.variable, marks.level, marks.segment, strict=True):
        line = lines.get((name, level))
        segment = subject.fit.names.index(segment_name)
        if line is not None and line.describes(segment) and abs(line.effect[segment]) > _SLIGHT_EFFECT:
            yield Mark(segment, line, verdict(line, segment, labels[name]))


def _disclosable(lines: _Lines) -> list[Line]:
    """A question that hardly anyone answered gets one bare line, since even its list of answers says too much."""
    shown = {}
    for (name, level), line in lines.items():
        if np.isfinite(line.total):
            shown[name, level] = line
        else:
            shown[name, None] = replace(line, answer=None, scale="", detail=False)
    return list(shown.values())


def _has_mean(variable: Variable) -> bool:
    return variable.levels is None or variable.scores is not None


def _scale(variable: Variable) -> str:
    """A rating's ends, as ``"1 to 5"`` or ``"1 = Never to 5 = Always"``."""
    if variable.scores is None:
        return ""
    ends = []
    for end in (0, -1):
        score = answer_text(float(variable.scores[end]))
        label = variable.labels[end]
        ends.append(f"{score} = {label}" if isinstance(label, str) else score)
    return " to ".join(ends)


def _is_the_no(level: Any, labels: Sequence[Any]) -> bool:
    """Whether this is the "no" of a yes/no question, which the "yes" makes redundant."""
    negative = [label for label in labels if is_unticked(label) or (label == -1 and 1 in labels)]
    return len(labels) == 2 and negative == [level]


def _is_the_tick(level: Any, variable: Variable) -> bool:
    """Whether this is a box's mark, such as 1 or the box's own wording. A "Yes" reads well as it is."""
    is_box = variable.type == "ticks" or (bool(variable.question) and not isinstance(level, str))
    return (
        is_box
        and any(_is_the_no(other, variable.labels) for other in variable.labels if other != level)
        and level is not None
    )
