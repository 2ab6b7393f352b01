"""Who was asked each question. A filter shows in another column, some of whose answers always lead to a skip."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.columns.batteries import FEWEST_ITEMS
from bayesseg.columns.excerpt import Excerpt
from bayesseg.columns.levels import plain_label
from bayesseg.columns.questions import SurveyQuestion
from bayesseg.columns.variable import Variable
from bayesseg.data.layout import is_ticked

# A filter is a closed question with a short list of answers.
_MOST_FILTER_ANSWERS = 12
# Routing goes wrong for a few people in most studies.
_SLIPS = 0.01
# Minus the log of the chance that so many people all skip, if skipping has nothing to do with their answer:
# for one answer, and for a whole filter, which is picked from hundreds of columns.
_EVIDENCE_OF_ANSWER = 5
_EVIDENCE_OF_FILTER = 15
# Fewer people than this may give one answer throughout a battery, and be the only ones to give it, by chance.
_FEWEST_UNASKED = 10


class _Route(NamedTuple):
    """The `answers` to the column `by` that lead to a question, and how many of the skips that explains."""

    explained: int
    is_by_answer: bool
    by: Name
    answers: tuple[Any, ...]


def with_filters(
    excerpt: Excerpt,
    variables: Sequence[Variable],
    questions: Sequence[SurveyQuestion],
    deciding: Sequence[Name],
) -> list[Variable]:
    """The variables with the filter of each question that has one among the `deciding` columns."""
    types = {variable.name: variable.type for variable in variables if variable.holds_answers}
    groups = {question.columns: question.kind == "ticks" for question in questions}
    grouped = {name for columns in groups for name in columns}
    groups |= {(name,): type == "ticks" for name, type in types.items() if name not in grouped}
    skips = {columns: _skipped(excerpt, columns, are_ticks) for columns, are_ticks in groups.items()}
    skips = {columns: rows for columns, rows in skips.items() if _FEWEST_UNASKED <= rows.sum() < len(rows)}

    filters: dict[Name, dict[str, Any]] = {}
    for columns, routes in _routes(excerpt, skips, deciding).items():
        # A blank filter explains break-offs, which matter only where they would be read as unticked boxes.
        routes = [route for route in routes if route.is_by_answer or groups[columns]]
        if routes:
            route = max(routes, key=lambda route: route[:2])
            filters |= {name: {"filter": route.by, "filter_answers": route.answers} for name in columns}
    return [replace(variable, **filters.get(variable.name, {})) for variable in variables]


def _skipped(excerpt: Excerpt, columns: Sequence[Name], are_ticks: bool) -> Array:
    """The rows with no answer to the question, or no tick."""
    if are_ticks:
        ticks = excerpt.ticks(columns)
        return ~np.any([is_ticked(excerpt[name].column, ticks) for name in columns], axis=0)
    return ~np.any([excerpt[name].answered for name in columns], axis=0)


def _routes(
    excerpt: Excerpt, skips: Mapping[tuple[Name, ...], Array], deciding: Sequence[Name]
) -> dict[tuple[Name, ...], list[_Route]]:
    """For each question, the columns that could be its filter."""
    routes: dict[tuple[Name, ...], list[_Route]] = {columns: [] for columns in skips}
    if not skips:
        return routes
    place = {name: i for i, name in enumerate(excerpt.table.frame.columns)}
    questions = list(skips)
    skipped = np.array(list(skips.values()), np.float32)
    n_skipped = skipped.sum(axis=1)
    surprise = -np.log(n_skipped / len(excerpt))
    for by in deciding:
        seen = excerpt[by]
        is_short = len(seen.answers) <= _MOST_FILTER_ANSWERS
        answers = seen.answers if is_short else []
        # The first group left the column blank, and each of the others gave one answer.
        groups = (seen.codes == np.arange(-1, len(answers))[:, None]).astype(np.float32)
        sizes = groups.sum(axis=1)
        skipping = skipped @ groups.T
        all_skip = (skipping >= (1 - _SLIPS) * sizes) & (skipping * surprise[:, None] >= _EVIDENCE_OF_ANSWER)
        explained = (skipping * all_skip).sum(axis=1)
        by_answer = all_skip[:, 1:].any(axis=1)
        is_filter = (explained * surprise >= _EVIDENCE_OF_FILTER) & ((2 * explained > n_skipped) | ~by_answer)
        for q in np.flatnonzero(is_filter):
            columns = questions[q]
            comes_first = place[by] < min(place[name] for name in columns)
            # A later column may be a follow-up or a summary, which then matches the skips exactly.
            if by in columns or not (comes_first or (by_answer[q] and explained[q] < n_skipped[q])):
                continue
            leading = [answer for answer, skip in zip(answers, all_skip[q, 1:], strict=True) if not skip]
            if leading or not by_answer[q]:
                leading = sorted(map(plain_label, leading), key=str) if by_answer[q] else []
                routes[columns].append(_Route(int(explained[q]), bool(by_answer[q]), by, tuple(leading)))
    return routes


def codes_for_unasked(
    excerpt: Excerpt, questions: Sequence[SurveyQuestion]
) -> Iterator[tuple[SurveyQuestion, Any]]:
    """Answers, such as 0 beside 1 to 5, that people give to all of a battery's items or to none."""
    for question in questions:
        columns = [excerpt[name] for name in question.columns]
        if question.kind not in ("ratings", "answers") or len(columns) < FEWEST_ITEMS:
            continue
        first = columns[0]
        throughout = {}
        for (key, count), answer in zip(first.counts.items(), first.answers, strict=False):
            if all(seen.counts.get(key) == count for seen in columns):
                rows = [seen.codes == list(seen.counts).index(key) for seen in columns]
                if count >= _FEWEST_UNASKED and np.all(rows, axis=0).sum() == count:
                    throughout[key] = answer
        # The other answers must vary, or else the columns are copies.
        if len(throughout) == 1 and len(first.counts) > 2:
            yield question, plain_label(*throughout.values())
