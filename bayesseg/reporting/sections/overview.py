"""The segments in plain words: how large each is, what marks it, and how sure that is."""

from collections.abc import Iterator, Sequence

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.wording import counted, listing
from bayesseg.clustering.chaid.fit import ChaidFit
from bayesseg.reporting.document import Block, Bullets, Card, Cards, Cell, Column, Row, Section, Table
from bayesseg.reporting.findings import Findings
from bayesseg.reporting.lines import Line
from bayesseg.reporting.parameters import Tastes, effect_lines
from bayesseg.reporting.portrait import Mark, own_columns, verdict
from bayesseg.reporting.rules import leaf_rules
from bayesseg.reporting.subject import Subject
from bayesseg.reporting.wording import percent

_OWN_MARKS, _FURTHER_MARKS, _TASTES = 4, 3, 3
_CLEAR, _FAIR = 0.85, 0.7
_SMALL_BASE = 50
# A correlation within segments from which two questions largely say the same.
_OVERLAP = 0.4
# The warnings that change how the segments should be read, by a phrase in each, and what they mean to a client.
_GRAVE = {
    "shuffled": "The answers show no natural groups. These segments are slices of one population.",
    "differ mainly in rating level": (
        "The segments differ mainly in how high they rate everything, which may be a habit and not an opinion."
    ),
    "found only once": "This solution turned up only once, so a better one may exist.",
    "did not converge": "The estimation did not settle, so the figures may be unreliable.",
    "more than these answers can identify": "The data is too thin for this many segments.",
    "have not mixed well": "The estimation did not settle, so the figures may be unreliable.",
}


def overview(findings: Findings) -> Section:
    subject = findings.subject
    rules = leaf_rules(subject) if isinstance(subject.source, ChaidFit) else [[]] * subject.fit.k
    cards = [_card(findings, s, rules[s]) for s in range(subject.fit.k)]
    blocks: list[Block] = [" ".join(_lead(findings)), Cards(cards), _sizes(findings), _marks(cards)]
    if caveats := list(_caveats(findings)):
        # A doubt about the whole result is read before the segments, and lesser ones after them.
        place = 1 if caveats[0] in _GRAVE.values() else len(blocks)
        blocks.insert(place, Bullets("Bear in mind", caveats, "Caveats", is_caution=True))
    return Section("segments", "The segments", blocks)


def _lead(findings: Findings) -> Iterator[str]:
    subject, shares = findings.subject, findings.subject.shares
    who = (
        "The respondents" if subject.counts is None else f"The {counted(subject.counts.sum(), 'respondent')}"
    )
    if len(shares) == 1:
        yield f"{who} are treated as one group."
        return
    yield (
        f"{who} fall into {len(shares)} segments. The largest holds {percent(shares.max())} of them, "
        f"and the smallest {percent(shares.min())}."
    )
    if subject.latent is not None and findings.certainty is not None:
        right = np.average(subject.membership.max(axis=1), weights=subject.members.weights)
        clarity = "clear" if right >= _CLEAR else "fairly clear" if right >= _FAIR else "often uncertain"
        yield f"Membership is {clarity}: the model expects to place {percent(right)} of people correctly."
    if subject.fit.roles.weights is not None and not subject.is_rescored:
        yield "Shares and averages are weighted, and counts of respondents are not."


def _card(findings: Findings, s: int, rules: Sequence[str]) -> Card:
    subject, certainty = findings.subject, findings.certainty
    size = [] if subject.counts is None else [counted(subject.counts[s], "respondent")]
    lower, upper = findings.size_bounds[s]
    if upper > lower:
        size.append(f"likely share {percent(lower)} to {percent(upper)}")
    groups = [] if subject.withheld[s] else [group for group in _groups(findings, s) if group[1]]
    remarks = list(rules)
    if subject.withheld[s]:
        remarks = [f"With fewer than {subject.fewest} respondents, it is too small to describe."]
    elif not groups and findings.portrait is not None and subject.fit.k > 1:
        remarks.append("It is close to the average on every question.")
    sure = ""
    if certainty is not None and np.isfinite(certainty.values[s]) and not subject.withheld[s]:
        sure = certainty.sentence.format(percent(certainty.values[s]))
    return Card(
        subject.titles[s], subject.colours[s], subject.shares[s], " · ".join(size), remarks, groups, sure
    )


def _groups(findings: Findings, s: int) -> Iterator[tuple[str, list[Mark]]]:
    subject = findings.subject
    marks, basis = [], set()
    if findings.portrait is not None:
        marks = [mark for mark in findings.portrait.marks if mark.segment == s]
        basis = set(own_columns(subject)) - set(
            () if subject.latent is None else subject.latent.solution.mixture.structure.person_columns
        )
        if isinstance(tree := subject.source, ChaidFit):
            marks.sort(key=lambda mark: mark.line.variable != tree.model.target)
    elif findings.estimates and subject.source is subject.fit:
        marks = _estimated_marks(findings.estimates, s)
        basis = {mark.line.variable for mark in marks}
    yield "What sets it apart", [mark for mark in marks if mark.line.variable in basis][:_OWN_MARKS]
    if findings.parameters is not None and subject.source is subject.fit:
        effects = effect_lines(subject, findings.parameters, "coefficient")
        found = [line for line in effects if line.marked[s] and line.variable != "(intercept)"]
        yield (
            "What drives its outcome",
            [Mark(s, line, "Raises it" if line.estimate[s] > 0 else "Lowers it") for line in found][:_TASTES],
        )
    for own in findings.tastes:
        ranked = sorted(own.importance or own.scores, key=lambda line: -line.estimate[s])[:_TASTES]
        heading = "What it values most" + ("" if len(findings.tastes) == 1 else f": {own.table}")
        yield (
            heading,
            [Mark(s, line, _favourite(line, own, s) if own.importance else "Score") for line in ranked],
        )
    yield "Who is in it", [mark for mark in marks if mark.line.variable not in basis][:_FURTHER_MARKS]


def _estimated_marks(lines: Sequence[Line], s: int) -> list[Mark]:
    """Each variable's most telling line, the strongest first. Of answers, those that the segment does give."""
    telling = [line for line in lines if line.marked[s] and (line.answer is None or line.effect[s] > 0)]
    best: dict[Name, Mark] = {}
    for line in sorted(telling, key=lambda line: -abs(line.effect[s])):
        best.setdefault(line.variable, Mark(s, line, verdict(line, s)))
    return list(best.values())


def _favourite(attribute: Line, tastes: Tastes, s: int) -> str:
    levels = [line for line in tastes.scores if line.variable == attribute.variable]
    best = max(levels, key=lambda line: line.estimate[s])
    ends = {levels[0]: "it low", levels[-1]: "it high"} if attribute.variable in tastes.numeric else {}
    return f"Prefers {ends.get(best, f'“{best.answer}”')}. Importance"


def _caveats(findings: Findings) -> Iterator[str]:
    subject, search = findings.subject, findings.subject.search
    warnings = findings.warnings(personal=False)
    if subject.fit.k > 1:
        yield from dict.fromkeys(
            words for phrase, words in _GRAVE.items() if any(phrase in w for w in warnings)
        )
    if not subject.has_people:
        yield "This report was made from the model without its respondents, so its profiles and checks are partial."
    if subject.is_rescored:
        yield "These respondents were scored with a model that was fitted earlier."
    if (
        search is not None
        and search.table.index[0] < subject.source.k == search.best_k == search.table.index[-1]
    ):
        yield (
            f"{search.best_k} was the most segments tried, and more might fit better still. "
            "Judge the number by how useful the segments are."
        )
    if subject.counts is not None and subject.fit.k > 1:
        yield from _small_bases(subject, subject.counts)
    if findings.residuals is not None and subject.fit.k > 1:
        pairs = findings.residuals
        alike = pairs[(pairs.correlation.abs() > _OVERLAP) & (pairs.p_value * len(pairs) < 0.01)]
        if len(alike):
            first, second = (subject.question(name) for name in alike.iloc[0][["first", "second"]])
            yield (
                f"Some questions overlap, such as “{first}” and “{second}”. "
                "What they share counts more than once in forming the segments."
            )
    if warnings:
        yield f"The analysis raised {counted(len(warnings), 'technical note')}, given in full with the checks."


def _small_bases(subject: Subject, counts: Array) -> Iterator[str]:
    if small := [title for title, count in zip(subject.titles, counts, strict=True) if count < _SMALL_BASE]:
        who = listing(small) if len(small) <= 4 else f"{len(small)} segments"
        has, its = ("has", "its") if len(small) == 1 else ("have", "their")
        yield f"{who} {has} fewer than {_SMALL_BASE} respondents, so {its} figures are rough."


def _sizes(findings: Findings) -> Table:
    subject, certainty = findings.subject, findings.certainty
    columns = {"Share": [Cell(100 * share, 1, "%") for share in subject.shares]}
    if np.isfinite(findings.size_bounds).any():
        for title, ends in zip(("Lower (95%)", "Upper (95%)"), findings.size_bounds.T, strict=True):
            columns[title] = [Cell(100 * end, 1, "%") for end in ends]
    if subject.counts is not None:
        columns["Respondents"] = [Cell(count) for count in subject.counts]
    if certainty is not None:
        values = np.where(subject.withheld, np.nan, certainty.values)
        columns[certainty.heading] = [Cell(100 * value, 0, "%") for value in values]
    rows = [Row(title, cells) for title, *cells in zip(subject.titles, *columns.values(), strict=True)]
    note = " ".join(_lead(findings))
    return Table("Segment sizes", "Segment", list(map(Column, columns)), rows, note, "Sizes", on_page=False)


def _marks(cards: Sequence[Card]) -> Table:
    rows = []
    for card in cards:
        rows += [Row(card.title), *(Row(remark, [Cell(None)] * 3, nested=True) for remark in card.remarks)]
        for mark in (mark for _, marks in card.groups for mark in marks):
            line = mark.line
            figures = [
                Cell(value, line.digits, line.unit) for value in (line.estimate[mark.segment], line.total)
            ]
            rows.append(Row(line.question, [Cell(mark.verdict), *figures], nested=True))
    columns = [Column("Difference"), Column("Segment"), Column("Total")]
    sheet = "Marks" if len(rows) > len(cards) else None
    return Table("What marks each segment", "Question", columns, rows, sheet=sheet, on_page=False)
