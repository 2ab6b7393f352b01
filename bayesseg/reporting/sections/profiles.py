"""The segments side by side: answers, preferences and parameters."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from bayesseg.reporting.document import Block, Cell, Column, Row, Section, Table
from bayesseg.reporting.findings import Findings
from bayesseg.reporting.lines import Line
from bayesseg.reporting.parameters import Tastes, effect_lines
from bayesseg.reporting.portrait import Portrait, own_columns
from bayesseg.reporting.sections.tables import line_rows, plain_cell, segment_columns, source_columns
from bayesseg.reporting.subject import Subject
from bayesseg.reporting.wording import decimals_of, heading_of, segment_title

_TOTAL = Column("Total")
_KEY = "Blue is above the total and orange below it; the deeper, the further. Grey rows do not tell the segments apart."
_LETTERS = (
    " Letters name the segments that a figure is significantly above, at 95% and allowing for the many tests."
)
# With more segments than letters, the letters would swamp the figures.
_MOST_LETTERS = 26


def profiles(findings: Findings) -> Section:
    subject, blocks = findings.subject, list[Block]()
    if findings.portrait is not None:
        blocks += _answers(subject, findings.portrait)
    for own in findings.tastes:
        blocks += _tastes(subject, own, f": {own.table}" if len(findings.tastes) > 1 else "")
    if findings.parameters is not None:
        blocks += _parameters(subject, findings.parameters, estimates=findings.estimates)
    elif not subject.has_people and (centres := getattr(subject.source, "centroids", None)) is not None:
        hidden = subject.withheld_sources
        rows = [
            Row(subject.question(name), [Cell(value, 2) for value in np.where(hidden, np.nan, own)])
            for name, own in centres.items()
        ]
        blocks.append(
            Table("The segments' centres", "Question", source_columns(subject), rows, sheet="Centres")
        )
    return Section("profiles", "Profiles", blocks)


def _answers(subject: Subject, portrait: Portrait) -> Iterator[Block]:
    letters = list(portrait.profile.letters) if 1 < subject.fit.k <= _MOST_LETTERS else []
    columns, own = [*segment_columns(subject, letters), _TOTAL], set(own_columns(subject))
    key = _KEY * (subject.fit.k > 1) + _LETTERS * bool(letters)
    if any(np.isnan(line.estimate).any() for line in portrait.lines):
        key += " A dash stands for too few respondents."
    if subject.withheld.any():
        key += " The total leaves out the segments that are too small to describe."
    yield f"Each figure is an average, or the percentage of those who answered. {key}"
    if made := [line for line in portrait.summary if line.variable in own]:
        note = "The segments were built to differ on these, so a test of them describes and does not prove."
        yield Table(
            "The questions that made the segments",
            "Question",
            columns,
            line_rows(made, letters=bool(letters)),
            note,
        )
    if further := [line for line in portrait.summary if line.variable not in own]:
        note = "These played no part in forming the segments."
        if (portrait.profile.tests.method == "bch").any():
            note += " The figures are corrected for people who may be in the wrong segment (the BCH method)."
        yield Table(
            "Other characteristics", "Question", columns, line_rows(further, letters=bool(letters)), note
        )
    rated = {line.variable for line in portrait.lines if line.scale}
    if ratings := [line for line in portrait.lines if line.variable in rated]:
        yield Table(
            "Every point of the ratings",
            "Question",
            columns,
            line_rows(ratings, letters=bool(letters)),
            folded=True,
        )
    rows = line_rows(portrait.lines, letters=bool(letters))
    yield Table("Profiles", "Question", columns, rows, key.strip(), "Profiles", on_page=False)
    yield _bases(subject, portrait)


def _bases(subject: Subject, portrait: Portrait) -> Table:
    bases = {line.variable: line.base for line in portrait.lines if line.base is not None}
    rows = [
        Row(subject.question(name), [Cell(str(name)), *map(Cell, bases[name]), Cell(p, 4)])
        for name, p in portrait.profile.tests.p_adjusted.items()
    ]
    columns = [Column("Column"), *segment_columns(subject), Column("p-value")]
    note = "The weighted number who answered, and the test of any difference, adjusted for the number of questions."
    return Table("Bases and tests", "Question", columns, rows, note, "Bases", on_page=False)


def _tastes(subject: Subject, tastes: Tastes, suffix: str) -> Iterator[Table]:
    columns = [*segment_columns(subject), _TOTAL]

    def table(title: str, corner: str, lines: Sequence[Line], note: str, sheet: str) -> Table:
        note += " Blue is clearly above the total, and orange clearly below."
        return Table(title + suffix, corner, columns, line_rows(lines), note, sheet)

    if tastes.importance:
        note = "Each attribute's share of the difference that the levels tested make to a choice."
        yield table("Importance of the attributes", "Attribute", tastes.importance, note, "Importance")
        note = "Higher is preferred. Compare levels within an attribute, whose range is 100 on average."
        yield table("Utilities of the levels", "Level", tastes.scores, note, "Utilities")
    else:
        note = "An item with twice the score is twice as likely to be picked as the best."
        yield table("Scores of the items", "Item", tastes.scores, note, "Scores")


def _parameters(subject: Subject, table: pd.DataFrame, estimates: Sequence[Line]) -> Iterator[Table]:
    columns = source_columns(subject)
    if estimates:
        note = "Averages and percentages. Blue is above the total and orange below it."
        yield Table(
            "The model's estimates", "Question", [*columns, _TOTAL], line_rows(estimates), note, "Estimates"
        )
    for parameter, title, note in (
        (
            "coefficient",
            "What drives the outcome",
            "The change in the outcome for one unit, or for that answer.",
        ),
        (
            "slope",
            "What predicts membership",
            "The change in the log odds of each segment against the first.",
        ),
    ):
        if lines := effect_lines(subject, table, parameter):
            note += " Shaded effects have a 95% interval that excludes zero." * bool(table.se.notna().any())
            yield Table(title, "Predictor", columns, line_rows(lines, total=False), note)
    yield _every_parameter(subject, table)


def _every_parameter(subject: Subject, table: pd.DataFrame) -> Table:
    source = subject.source
    titles = {name: segment_title(name) for name in source.names}
    hidden = [source.names[s] for s in np.flatnonzero(subject.withheld_sources)]
    table = table[~table.segment.isin(hidden) | (table.parameter == "share")]
    figures = table.iloc[:, 4:].dropna(axis="columns", how="all")
    rows = [
        Row(
            parameter,
            [
                Cell(None if pd.isna(variable) else str(variable)),
                Cell(plain_cell(level).text),
                Cell(titles.get(segment, "All")),
                *(Cell(value, max(decimals_of(values) - 1, 3)) for value in values),
            ],
        )
        for (parameter, variable, level, segment), values in zip(
            table.iloc[:, :4].itertuples(index=False), figures.to_numpy(), strict=True
        )
    ]
    names = [
        "variable",
        "level",
        "segment",
        *("standard_error" if name == "se" else name for name in figures),
    ]
    note = (
        "Intervals are 95%." if "se" in figures else "For standard errors, use the summary() of the full fit."
    )
    note += " The segments are those before merging." * (source is not subject.fit)
    columns = [Column(heading_of(name)) for name in names]
    return Table("The model's parameters", "Parameter", columns, rows, note, "Parameters", on_page=False)
