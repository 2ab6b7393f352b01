"""Rows of a choice table that are no products: alternatives not on offer, and a None that is not left blank."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.notice import Notice
from bayesseg.base.record import Saved
from bayesseg.base.remedies import keyword
from bayesseg.data.column import answer_key
from bayesseg.data.table import Table


@dataclass(frozen=True)
class Offers(Saved, kind="offers"):
    """How a table marks such rows. They are given blank attributes, so that nothing is learned from theirs.

    Attributes
    ----------
    available : hashable or None
        The column that is 0 for alternatives that were not on offer.
    none : tuple of pairs
        Attributes, and the value that each has on a None row.
    """

    available: Name | None = None
    none: tuple[tuple[Name, Name], ...] = ()

    @property
    def columns(self) -> tuple[Name, ...]:
        return () if self.available is None else (self.available,)

    def withheld(self, table: Table) -> Array:
        """Which rows were not on offer."""
        if self.available is None:
            return np.zeros(len(table), bool)
        if table.partial and self.available not in table:
            text = f"Column {self.available!r} is absent, so every alternative was taken to be on offer."
            table.note(Notice("absent_column", text, columns=[self.available]))
            return np.zeros(len(table), bool)
        column = table.key(self.available)
        column.refuse(column.blank, "is blank", "Put 1 where the alternative was on offer, and 0 where not.")
        return ~column.flags()

    def blanked(self, table: Table, attributes: Sequence[Name], withheld: Array | None = None) -> Table:
        """The table with the `attributes` blank on its None rows, and on those that are `withheld`."""
        blank = np.zeros(len(table), bool) if withheld is None else withheld
        if self.none:
            blank = blank | np.all([_holds(table, name, value) for name, value in self.none], axis=0)
        if not blank.any():
            return table
        frame = table.frame.copy(deep=False)
        for name in filter(table.__contains__, attributes):
            series = table.key(name).series
            frame[series.name] = (series.astype(float) if series.dtype.kind == "b" else series).mask(blank)
        return replace(table, frame=frame, _columns={})


def availability_notice(name: Name) -> Notice:
    """Say that a column which the user did not name was taken for availability."""
    text = (
        f"Alternatives with a 0 in {name!r} were taken as not on offer. "
        f"If it describes the products, list it in {keyword('attributes')}."
    )
    return Notice("availability_found", text, severity="info", columns=[name])


def _holds(table: Table, name: Name, value: Name) -> Array:
    distinct = table.key(name).distinct
    return distinct.by_row(
        np.array([answer_key(own) == answer_key(value) for own in distinct.values], bool), False
    )
