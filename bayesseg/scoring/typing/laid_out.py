"""A tool's questions that are not one column of the file: an option of a list, or a choice spread over boxes."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from bayesseg.base.arrays import Name
from bayesseg.base.notice import Notice
from bayesseg.base.wording import some
from bayesseg.columns.layouts import Podium
from bayesseg.data.layout import Filter, Layout
from bayesseg.data.roles import Roles


def as_questions(names: Iterable[Name], roles: Roles) -> list[Name]:
    """The names, with those of the file's lists and dummies replaced by the questions that they hold."""
    held = {
        source: layout.derived
        for layout in roles.layouts
        if layout.derived and not isinstance(layout, Podium)
        for source in layout.sources
    }
    return list(dict.fromkeys(question for name in names for question in held.get(name, (name,))))


def with_first_places(names: Collection[Name], roles: Roles) -> list[Name]:
    """The names, with the first place of each `Podium` among them, and no other. It alone can be asked by itself."""
    podiums = [layout for layout in roles.layouts if isinstance(layout, Podium)]
    places = {name for podium in podiums for name in podium.columns}
    firsts = [podium.columns[0] for podium in podiums if any(name in names for name in podium.derived)]
    return [*(name for name in names if name not in places), *firsts]


def layouts_of(questions: Collection[Name], roles: Roles) -> tuple[Layout, ...]:
    """The layouts that a tool of these questions needs. A filter looks only at the boxes that the tool asks."""
    filters = [
        replace(layout, columns=boxes)
        for layout in roles.layouts
        if isinstance(layout, Filter) and (boxes := [name for name in layout.columns if name in questions])
    ]
    read = {*questions, *(filter.by for filter in filters)}
    return (*(layout for layout in roles.layouts if not read.isdisjoint(layout.derived)), *filters)


def sources_of(questions: Iterable[Name], roles: Roles) -> tuple[Name, ...]:
    """The file's columns that these questions are read from. A filter comes before its boxes."""
    sources: list[Name] = []
    for question in questions:
        filter = roles.filters.get(question)
        for name in [question] if filter is None else [filter.by, question]:
            sources += roles.derived[name].sources if name in roles.derived else [name]
    return tuple(dict.fromkeys(sources))


def who_is_asked(filter: Filter) -> str:
    answered = f"answer {some(filter.answers, 10)} to" if filter.answers else "answer"
    return f"those who {answered} {filter.by!r}"


def filter_notices(roles: Roles) -> Iterator[Notice]:
    for filter in dict.fromkeys(roles.filters.values()):
        yield Notice(
            "tool_has_filter",
            f"As in the study, {some(filter.columns)} is only for {who_is_asked(filter)}. Keep that column "
            "beside the answers, or the others count as having ticked nothing.",
            severity="info",
            columns=filter.columns,
        )
