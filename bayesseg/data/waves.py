"""A later wave as a whole: what a model expects of it, and whether and how it can be read."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

from bayesseg.base.arrays import Name
from bayesseg.base.errors import Problems
from bayesseg.base.notice import Count, Notice
from bayesseg.data.census import Census, ColumnCensus, added, take_census
from bayesseg.data.changes import refuse_changes
from bayesseg.data.expected import Expected, Translation
from bayesseg.data.expecting import expectations
from bayesseg.data.pieces import Findings, WholeFile, pooled, verdicts
from bayesseg.data.prepared import Replacing, TopBox
from bayesseg.data.readings import translations
from bayesseg.data.roles import Roles
from bayesseg.data.table import Table


def expected_of_wave(
    people: Table, tasks: Iterable[Table], names: Sequence[Name], nominal: Collection[Name]
) -> dict[Name, Expected]:
    """Of a model's columns and of those that they are made from, as the fitted tables have them."""
    roles = people.roles
    layouts = roles.layouts_for(names)
    sources = [name for layout in layouts for name in layout.sources]
    own = [
        name for name in dict.fromkeys([*names, *sources]) if name not in roles.derived and name != roles.id
    ]
    expected = expectations(people, [name for name in own if name in people], {*nominal, *sources})
    for table in tasks:
        in_tasks = [name for name in own if name in table and name not in expected]
        table.mark_design(in_tasks)
        # The researcher chooses a design's levels and how often each is shown, so only its units are expected.
        for name, each in expectations(table, in_tasks, nominal).items():
            is_amount = each.spread is not None and not _is_serial(table, name)
            spread = each.spread if is_amount else None
            expected[name] = Expected(each.codes, each.stored_as, spread=spread, designed=True)
    for layout in layouts:
        first = expected.setdefault(layout.sources[0], Expected())
        unread, answers = people.unread_by(layout) or (0, 0)
        share = layout.unread_share if isinstance(layout, Replacing) else unread / max(answers, 1)
        expected[layout.sources[0]] = replace(first, unread=max(first.unread, share))
    return expected


def _is_serial(table: Table, name: Name) -> bool:
    """Whether whole numbers count tasks, items or versions, which a later wave may number on from there."""
    column = table.unchecked(name)
    if not column.holds_numbers():
        return True
    values, _ = column.tally
    return bool(column.is_whole and values[-1] - values[0] < 1.2 * len(values))


def read_wave(people: Table, tasks: Sequence[Table], notes: list[Notice]) -> dict[Name, Translation]:
    """How to read new respondents' columns. Those of a file in pieces are only counted, until all have been."""
    whole = next((table.whole for table in (people, *tasks) if table.whole is not None), None)
    if whole is not None and whole.translations is not None:
        return whole.translations
    census = take_census(people)
    for table in tasks:
        table.mark_design(table.frame.columns)
        census = take_census(table) | census
    found = translations(census, people.roles, [])
    of_ratings = take_census(replace(people, roles=_before_top_boxes(people.roles)))
    census |= {_Rating(name): counts for name, counts in of_ratings.items()}
    census = added(census, _census_of_layouts(replace(people, translations=found)))
    if whole is None:
        return settled(census, people.roles, notes)
    whole.census = census
    return found


@dataclass(frozen=True)
class _Rating:
    """In a census, a column that the fit had as a top box, counted as the rating that it may still be."""

    name: Name


def _before_top_boxes(roles: Roles) -> Roles:
    boxes = (each for each in roles.recodes if isinstance(each, TopBox))
    return replace(roles, expected={box.column: rating for box in boxes for rating in box.rating}, recodes=())


def settled(census: Census, roles: Roles, notes: list[Notice]) -> dict[Name, Translation]:
    """How to read the wave that has this census. One that cannot be read as the fit was is refused."""
    ratings = {key.name: counts for key, counts in census.items() if isinstance(key, _Rating)}
    census = {name: counts for name, counts in census.items() if not isinstance(name, _Rating)}
    found = translations(census, roles, notes)
    raw = {name: counts for name, counts in ratings.items() if name in found and found[name].closed}
    with Problems() as problems:
        for arguments in ((census, roles, found), (raw, _before_top_boxes(roles), {})):
            with problems.gather():
                refuse_changes(*arguments)
    for name, counts in census.items():
        # The fit may have had write-ins too.
        unread = counts.cells["unread"] * (
            counts.cells["unread"] > 2 * roles.expected[name].unread * counts.cells["laid out"]
        )
        if name in found and found[name].closed:
            unread = counts.cells["off the scale"] + counts.cells["boxed"]
        if unread:
            text = " that the fit cannot place. What it does not know of them was passed over."
            notes.append(
                Notice(
                    "unplaced_answers", f"Column {name!r} has ", Count(unread, "answer"), text, columns=[name]
                )
            )
    return found


@dataclass(frozen=True)
class Trial:
    """What some partitions showed when each was scored on its own.

    `findings` are kept by the translation under which a column was read, since the whole may settle on another.
    """

    census: Census
    findings: dict[str, Findings]

    @classmethod
    def of(cls, whole: WholeFile, translations: Mapping[Name, Translation]) -> Self:
        findings: dict[str, Findings] = defaultdict(dict)
        for (kind, name), evidence in whole.in_piece.items():
            findings[_signature(name, translations)][kind, name] = evidence
        return cls(whole.census, dict(findings))

    @classmethod
    def together(cls, trials: Sequence[Self]) -> Self:
        findings: dict[str, Findings] = {}
        for trial in trials:
            findings |= {key: pooled(findings.get(key, {}), each) for key, each in trial.findings.items()}
        return cls(reduce(added, (trial.census for trial in trials)), findings)

    def settled(self, roles: Roles) -> tuple[dict[Name, Translation], list[Notice]]:
        """How to read every partition, and what to tell the user."""
        notes: list[Notice] = []
        found = settled(self.census, roles, notes)
        findings = {
            (kind, name): evidence
            for signature, each in self.findings.items()
            for (kind, name), evidence in each.items()
            if signature == _signature(name, found)
        }
        return found, [*notes, *verdicts(findings)]


def _signature(name: Name, translations: Mapping[Name, Translation]) -> str:
    translation = translations.get(name, Translation())
    return repr((sorted(translation.answers), translation.blank, translation.factor))


def _census_of_layouts(table: Table) -> Census:
    census: Census = {}
    for layout in (*table.roles.recodes, *table.roles.layouts):
        if layout.sources[0] in table.roles.expected and (counts := table.unread_by(layout)):
            cells = census.setdefault(layout.sources[0], ColumnCensus()).cells
            cells.update({"unread": counts[0], "laid out": counts[1]})
    return census
