"""How far to trust the segments: their separation, the fit's diagnostics and its warnings."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayesseg.reporting import plot
from bayesseg.reporting.colours import ABOVE, tint
from bayesseg.reporting.document import Block, Bullets, Cell, Column, Picture, Row, Section, Table
from bayesseg.reporting.findings import CLEARLY, Findings
from bayesseg.reporting.sections.tables import segment_columns
from bayesseg.reporting.subject import Subject
from bayesseg.reporting.wording import heading_of, number
from bayesseg.stats.classification_error import expected_confusion
from bayesseg.stats.probabilities import normalised

# More outlines than this hide each other.
_MOST_DRAWN = 20
_PAIRS_ON_PAGE, _PAIRS_IN_BOOK = 5, 200
_STATISTICS = (
    ("log_likelihood", 1, "How well the model fits; higher is better"),
    ("n_parameters", 0, "How many figures it estimates"),
    ("bic", 1, "Fit with a penalty for each parameter; lower is better"),
    ("entropy", 2, "From 0 to 1, where everyone's segment is certain"),
    ("silhouette", 2, "Near 1 if the segments lie far apart, and near 0 if they touch"),
    ("calinski_harabasz", 1, "Variance between segments over variance within them"),
    ("reproducibility", 2, "From 0 (chance) to 1: how far two halves of the solutions agree"),
    ("skill", 2, "The share of the outcome's error removed, in cross-validation"),
)


def checks(findings: Findings, personal: bool) -> Section:
    subject, blocks = findings.subject, list[Block]()
    if subject.has_people and 1 < subject.fit.k <= _MOST_DRAWN:
        blocks += _pictures(findings, personal)
        if subject.latent is not None:
            blocks.append(_confusion(subject))
    if rows := list(_statistics(subject)):
        note = "Of the model before merging." * (subject.source is not subject.fit)
        if findings.certainty is not None and findings.certainty.heading == "Clearly placed":
            note += (
                f" A member is clearly placed if the next centre is at least {CLEARLY - 1:.0%} further away."
            )
        columns = [Column("Value"), Column("Meaning")]
        blocks.append(Table("Fit statistics", "Statistic", columns, rows, note.strip(), "Fit"))
    if findings.residuals is not None:
        blocks += _residuals(subject, findings.residuals)
    warnings = [subject.question.explained(message) for message in findings.warnings(personal)]
    blocks.append(
        Bullets("Technical notes", warnings, "Warnings") if warnings else "The analysis raised no warnings."
    )
    return Section("checks", "Checks", blocks)


def _pictures(findings: Findings, personal: bool) -> Iterator[Picture]:
    from bayesseg.reporting.plot.separation_map import draw_separation

    subject = findings.subject
    if subject.withheld.all():
        return
    if subject.counts is not None and np.count_nonzero(subject.counts) > 1 and len(subject.labels) > 2:
        yield Picture(
            "How the segments lie",
            "The answers, flattened to the two directions in which people differ most. The outlines hold half "
            "and 95% of each segment, and a thicker line joins closer neighbours. "
            "Segments that overlap here may still differ in other directions.",
            lambda: draw_separation(subject, points=personal),
        )
    if subject.latent is not None:
        yield Picture(
            "How sure each assignment is",
            "Each segment's members, by the probability that they belong to it.",
            lambda: plot.membership(subject.fit, subject.data, tasks=subject.tasks),
        )


def _confusion(subject: Subject) -> Table:
    shares = normalised(expected_confusion(subject.membership, subject.labels, subject.members.weights))
    rows = [
        Row(title, [Cell(100 * share, 0, "%", fill=tint(ABOVE, share**0.7)) for share in own])
        for title, own, withheld in zip(subject.titles, shares, subject.withheld, strict=True)
        if not withheld
    ]
    note = "Of the people who truly belong to the segment of a row, the share expected to be placed in each column."
    return Table(
        "Which segments get mixed up", "True segment", segment_columns(subject), rows, note, "Confusion"
    )


def _statistics(subject: Subject) -> Iterator[Row]:
    source, latent = subject.source, subject.latent
    for name, digits, meaning in _STATISTICS:
        if name == "silhouette" and source.study is None:
            continue
        if np.isfinite(value := getattr(source, name, np.nan)):
            yield Row(heading_of(name), [Cell(value, digits), Cell(meaning)])
    if latent is not None and latent.k > 1:
        meaning = f"How many of the {number(latent.starts, 0)} random starts reached this solution"
        yield Row("Repeats", [Cell(latent.best_found), Cell(meaning)])
    if latent is not None and latent.method not in ("em", "vi", "advi"):
        worst = latent.diagnostics
        yield Row("R-hat", [Cell(worst.r_hat, 3), Cell("The worst; near 1 when the chains agree")])
        yield Row("Effective draws", [Cell(worst.ess_bulk), Cell("The fewest, over the parameters")])
        yield Row("Divergences", [Cell(worst.divergences), Cell("There should be none")])


def _residuals(subject: Subject, pairs: pd.DataFrame) -> Iterator[Table]:
    def rows(some: pd.DataFrame) -> list[Row]:
        return [
            Row(
                subject.question(pair.first),
                [Cell(subject.question(pair.second)), Cell(pair.residual, 1), Cell(pair.correlation, 2)],
            )
            for pair in some.itertuples()
        ]

    title = "Questions that go together more than the segments explain"
    columns = [Column("and"), Column("Residual"), Column("Correlation")]
    note = "The largest bivariate residuals, which are near 1 if the model holds. The correlation is within segments."
    if len(clear := pairs[pairs.p_value * len(pairs) < 0.05]):
        yield Table(title, "Question", columns, rows(clear.head(_PAIRS_ON_PAGE)), note)
    if len(pairs):
        yield Table(
            title, "Question", columns, rows(pairs.head(_PAIRS_IN_BOOK)), note, "Residuals", on_page=False
        )
