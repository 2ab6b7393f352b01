"""From questions that are not one column each to `Layout`s, and to the variables that are modelled in their place."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.limits import FEWEST_PEOPLE
from bayesseg.base.notice import Count, Notice
from bayesseg.base.wording import some
from bayesseg.columns.excerpt import Excerpt
from bayesseg.columns.infer import Inferred
from bayesseg.columns.layouts import Dummies, Podium, TickList
from bayesseg.columns.levels import natural_order, plain_label
from bayesseg.columns.stems import common_start
from bayesseg.columns.tick_lists import declared_options
from bayesseg.columns.variable import Variable
from bayesseg.data.column import answer_key
from bayesseg.data.layout import Filter, Layout, is_ticked
from bayesseg.data.study import Study

_NO_OPTION = "(none of these)"
_LAID_OUT_AS = {
    "choice": ("option", "one option of a single choice: nobody ticks two"),
    "podium": ("place", "one place of a ranking: nobody names an item twice"),
}


def with_laid_out_types(inferred: Inferred) -> list[Variable]:
    """The variables, with the type ``list``, ``option`` or ``place`` where they are only part of an answer."""
    types = dict.fromkeys(inferred.lists, ("list", "lists of ticks"))
    for question in inferred.questions:
        if question.kind in _LAID_OUT_AS:
            types |= dict.fromkeys(question.columns, _LAID_OUT_AS[question.kind])
    return [
        replace(variable, type=types[variable.name][0], reason=types[variable.name][1])
        if variable.name in types
        else variable
        for variable in inferred.variables
    ]


def lay_out(study: Study, excerpt: Excerpt, variables: Sequence[Variable]) -> tuple[Study, list[Variable]]:
    """The study with the layouts and filters of these variables; and the variables, with those that they add."""
    groups: dict[tuple[object, ...], list[Variable]] = defaultdict(list)
    for variable in variables:
        if variable.type in ("option", "place"):
            groups[variable.type, variable.question, variable.role].append(variable)
        elif variable.type == "list":
            groups["list", variable.name].append(variable)

    layouts: list[Layout] = list(_filters(excerpt, variables))
    added: dict[Name, list[Variable]] = {}
    for group in groups.values():
        layout, derived = _laid_out(study, excerpt, group)
        if taken := [
            name for name in layout.derived if name in study.frame and name not in study.roles.derived
        ]:
            raise DataError(
                f"The data already has a column {some(taken)}, which {group[0].name!r} needs. Rename it."
            )
        layouts.append(layout)
        added[group[-1].name] = derived
    laid_out = study.with_layouts(layouts)
    for notice in _notices(laid_out, layouts):
        laid_out.people.note(notice)
    return laid_out, [each for variable in variables for each in (variable, *added.get(variable.name, ()))]


def _laid_out(study: Study, excerpt: Excerpt, group: Sequence[Variable]) -> tuple[Layout, list[Variable]]:
    first = group[0]
    names = [variable.name for variable in group]
    question = first.question or first.label or str(first.name)
    shared: dict[str, Any] = {
        "role": first.role,
        "question": question,
        "reason": f"taken from {some(names, 2)}",
    }
    if first.type == "list":
        stated = tuple(map(str, first.order)) or None
        separator, options = declared_options(study.people.column(first.name), options=stated)
        ticks = TickList(first.name, options, separator)
        labelled = zip(ticks.derived, options, strict=True)
        return ticks, [Variable(name, "binary", label=option, **shared) for name, option in labelled]
    if first.type == "place":
        items = _ranked_items(study, names)
        podium = Podium(question, names, items)
        labelled = zip(podium.derived, map(str, items), strict=True)
        return podium, [Variable(name, "rank", label=item, **shared) for name, item in labelled]
    marks = excerpt.ticks(names)
    labels = _option_labels(group)
    has_tick = np.any([is_ticked(excerpt[name].column, marks) for name in names], axis=0)
    if (np.all([excerpt[name].answered for name in names], axis=0) & ~has_tick).any():
        labels.append(_NO_OPTION)
    name = (
        f"{question} (choice)"
        if question in study.frame and question not in study.roles.derived
        else question
    )
    return Dummies(name, names, labels, ticks=marks), [Variable(name, "nominal", label=question, **shared)]


def _ranked_items(study: Study, places: Sequence[Name]) -> list[Any]:
    """The items that were named in any place, without one or two people's write-ins."""
    labels: dict[str, Any] = {}
    counts: Counter[str] = Counter()
    for distinct in (study.people.column(name).distinct for name in places):
        for item, count in zip(distinct.values, distinct.counts(study.frequency), strict=True):
            labels.setdefault(answer_key(item), plain_label(item))
            counts[answer_key(item)] += count
    return sorted((labels[key] for key in counts if counts[key] >= FEWEST_PEOPLE), key=natural_order)


def _option_labels(options: Sequence[Variable]) -> list[str]:
    """Their labels without a shared start such as ``region_``, or their names if those labels repeat."""
    labels = [variable.label or str(variable.name) for variable in options]
    if len(set(labels)) < len(labels):
        labels = [str(variable.name) for variable in options]
    start = common_start(labels).rfind("_") + 1
    return [label[start:] for label in labels]


def _filters(excerpt: Excerpt, variables: Iterable[Variable]) -> Iterator[Filter]:
    """Only tick sets need one: in any other question, whoever was not asked has a gap already."""
    sets: dict[tuple[object, ...], list[Variable]] = defaultdict(list)
    for each in variables:
        is_box = each.type == "ticks" or (each.type == "binary" and each.question)
        if each.filter is not None and is_box:
            sets[each.question, each.filter, each.filter_answers].append(each)
    for first, *others in sets.values():
        names = [first.name, *(variable.name for variable in others)]
        filter = Filter(names, first.filter, answers=first.filter_answers, ticks=excerpt.ticks(names))
        unasked = excerpt.table.unasked_by(filter)
        has_blanks = any(variable.type == "ticks" for variable in (first, *others))
        if has_blanks or any(excerpt[name].answered[unasked].any() for name in names):
            yield filter


def _notices(study: Study, layouts: Sequence[Layout]) -> Iterator[Notice]:
    for kind, what in (
        (TickList, "Split into a tick box for each option"),
        (Dummies, "Joined as one choice"),
    ):
        if names := [name for layout in layouts if isinstance(layout, kind) for name in layout.sources]:
            yield Notice("laid_out", f"{what}: column {some(names)}.", severity="info", columns=names)
    if names := [name for layout in layouts if isinstance(layout, Podium) for name in layout.sources]:
        yield Notice(
            "laid_out", f"Read as the places of a ranking: {some(names)}.", severity="info", columns=names
        )
    alike: dict[tuple[Name, Sequence[Any]], list[Filter]] = defaultdict(list)
    for layout in layouts:
        if isinstance(layout, Filter):
            alike[layout.by, layout.answers].append(layout)
    for (by, answers), filters in alike.items():
        unasked = np.any([study.people.unasked_by(filter)[: study.given] for filter in filters], axis=0)
        answered = f"answer {some(answers)} to" if answers else "answer"
        yield Notice(
            "not_asked",
            f"Taken as not asked the tick set of {some([filter.columns[0] for filter in filters], 2)}: ",
            Count(int(unasked.sum()), "respondent"),
            f" who ticked nothing and did not {answered} {some([by])}.",
            severity="info",
            columns=[name for filter in filters for name in filter.columns],
        )
