"""Questions whose columns are joined or split before they are modelled."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.columns.tick_lists import lists_others, ticked
from bayesseg.data.column import Column, answer_key
from bayesseg.data.layout import Layout, is_ticked
from bayesseg.data.vocabulary import is_no

# What another export may put between the options. The plain ones are in nobody's own words.
_PLAIN_SEPARATORS = (";", "|", "\n", "\t")
_OTHER_SEPARATORS = (*_PLAIN_SEPARATORS, *",\uff1b\uff0c\u3001\u060c\u061b\u250b/+#~^ ")


@dataclass(frozen=True)
class TickList(Layout, kind="tick_list"):
    """A tick set in one cell, such as ``Tea;Milk``. It gives a 0/1 column ``"column: option"`` for each option.

    Parameters
    ----------
    column : hashable
        The column of lists. A blank cell is a gap in every option.
    options : list of str
        The boxes. Anything else in a cell, such as a write-in, is passed over.
    separator : str
        What stands between two options. A cell that lists none is tried with the other usual marks.

    Examples
    --------
    >>> drinks = pd.DataFrame({"had": ["Tea;Milk", "Tea", "Milk"] * 20})
    >>> layout = bs.TickList("had", ["Tea", "Milk"], ";")
    >>> bs.LatentClass(["had: Tea", "had: Milk"], layouts=[layout]).fit(drinks, k=1).columns
    ('had: Tea', 'had: Milk')
    """

    column: Name
    options: Sequence[str]
    separator: str

    @property
    def sources(self) -> tuple[Name, ...]:
        return (self.column,)

    @property
    def derived(self) -> tuple[Name, ...]:
        return tuple(f"{self.column}: {option}" for option in self.options)

    def derive(self, sources: Sequence[Column]) -> list[Any]:
        return list(self._ticks(sources[0]).T.astype(np.float32))

    def unread(self, sources: Sequence[Column]) -> Array:
        return (sources[0].distinct.codes >= 0) & ~(self._ticks(sources[0]) == 1).any(axis=1)

    def _ticks(self, column: Column) -> Array:
        """Of shape (rows, options), with NaN for gaps. Each cell is read on its own, whatever stands beside it."""
        texts = pd.Series(column.distinct.values, dtype=object)
        ticks = ticked(_as_column(column.name, texts), self.separator, self.options)
        for separator in _OTHER_SEPARATORS:
            unknown = texts[~(ticks == 1).any(axis=1)]
            cells = _as_column(column.name, unknown[[separator in str(text) for text in unknown]])
            if len(cells.series):
                # A write-in may well hold a comma, and an option's name.
                is_read = ~lists_others(cells, separator, self.options) | (separator in _PLAIN_SEPARATORS)
                ticks[cells.rows[is_read]] = ticked(cells, separator, self.options)[is_read]
        # Numbers in place of the options' names say nothing of what was not ticked.
        if not any(str(option).isdecimal() for option in self.options):
            are_codes = np.array([not any(map(str.isalpha, str(text))) for text in texts], bool)
            ticks[are_codes & ~(ticks == 1).any(axis=1)] = np.nan
        return np.vstack([ticks, np.full(len(self.options), np.nan)])[column.distinct.codes]


def _as_column(name: Name, texts: pd.Series) -> Column:
    return Column(name, texts, texts.index)


@dataclass(frozen=True)
class AnyTick(Layout, kind="any_tick"):
    """One 0/1 column `name` for several tick boxes, as `prepare` combines them.

    A blank is an unticked box only in the columns `blank_is_no`, which had no other way to say so.
    In the columns `written_in`, any text is a tick: theirs were someone's own words, which are not kept.
    """

    name: Name
    columns: Sequence[Name]
    ticks: Sequence[Any]
    blank_is_no: Sequence[Name]
    written_in: Sequence[Name] = ()

    @property
    def sources(self) -> tuple[Name, ...]:
        return tuple(self.columns)

    @property
    def derived(self) -> tuple[Name, ...]:
        return (self.name,)

    def derive(self, sources: Sequence[Column]) -> list[Any]:
        ticked = [is_ticked(box, () if box.name in self.written_in else self.ticks) for box in sources]
        has_tick = np.any(ticked, axis=0)
        known = [_is_unticked(box) | (box.blank & (box.name in self.blank_is_no)) for box in sources]
        return [np.where(has_tick | np.any(known, axis=0), has_tick, np.nan)]

    def unread(self, sources: Sequence[Column]) -> Array:
        boxes = [box for box in sources if box.name not in self.written_in]
        return _have_other_marks(boxes, self.ticks) if boxes else np.zeros(len(sources[0].series), bool)


def _is_unticked(box: Column) -> Array:
    return box.distinct.by_row(
        np.array([is_no(answer_key(value)) for value in box.distinct.values], bool), False
    )


def _have_other_marks(boxes: Sequence[Column], ticks: Sequence[Any]) -> Array:
    """The rows with a cell that is neither blank, a tick nor a no."""
    return np.any(
        [(box.distinct.codes >= 0) & ~is_ticked(box, ticks) & ~_is_unticked(box) for box in boxes], axis=0
    )


@dataclass(frozen=True)
class Dummies(Layout, kind="dummies"):
    """One answer spread over a tick box for each option, as dummies are. It gives one nominal column.

    Parameters
    ----------
    name : hashable
        The new column. Someone with several ticks has a gap in it.
    columns : list of hashable
        The boxes.
    labels : list
        The answer that each box stands for. One more label is for rows with no tick, which are otherwise gaps.
    ticks : list
        As for `Filter`.

    Examples
    --------
    >>> dummies = pd.DataFrame({"north": [1, 0, 0] * 20, "south": [0, 1, 1] * 20})
    >>> layout = bs.Dummies("region", ["north", "south"], ["North", "South"])
    >>> bs.LatentClass(["region"], layouts=[layout]).fit(dummies, k=1).variables[0].labels
    ('North', 'South')
    """

    name: Name
    columns: Sequence[Name]
    labels: Sequence[Any]
    _: KW_ONLY
    ticks: Sequence[Any] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(set(self.labels)) - len(self.columns) not in (0, 1):
            raise DataError(
                f"The single choice {self.name!r} needs a different label for each of its columns."
            )

    @property
    def sources(self) -> tuple[Name, ...]:
        return tuple(self.columns)

    @property
    def derived(self) -> tuple[Name, ...]:
        return (self.name,)

    def derive(self, sources: Sequence[Column]) -> list[Any]:
        ticks = np.array([is_ticked(box, self.ticks) for box in sources])
        codes = np.where(ticks.sum(axis=0) == 1, ticks.argmax(axis=0), -1)
        if len(self.labels) > len(sources):
            all_unticked = np.all([box.distinct.codes >= 0 for box in sources], axis=0) & ~ticks.any(axis=0)
            codes[all_unticked] = len(sources)
        return [pd.Categorical.from_codes(codes, list(self.labels))]

    def unread(self, sources: Sequence[Column]) -> Array:
        ticks = np.sum([is_ticked(box, self.ticks) for box in sources], axis=0)
        return (ticks > 1) | ((ticks == 0) & _have_other_marks(sources, self.ticks))


@dataclass(frozen=True)
class Podium(Layout, kind="podium"):
    """A ranking held as who came first, second and so on. It gives each item a column ``"name: item"`` of ranks.

    Parameters
    ----------
    name : hashable
        The question.
    columns : list of hashable
        The first place, the second, and so on. Each holds an item.
    items : list
        Everything that could be ranked.

    Examples
    --------
    >>> podium = pd.DataFrame({"first": ["A", "B", "C"] * 20, "second": ["B", "A", "A"] * 20})
    >>> layout = bs.Podium("rank", ["first", "second"], ["A", "B", "C"])
    >>> layout.derived
    ('rank: A', 'rank: B', 'rank: C')
    """

    name: Name
    columns: Sequence[Name]
    items: Sequence[Any]

    @property
    def sources(self) -> tuple[Name, ...]:
        return tuple(self.columns)

    @property
    def derived(self) -> tuple[Name, ...]:
        return tuple(f"{self.name}: {item}" for item in self.items)

    def derive(self, sources: Sequence[Column]) -> list[Any]:
        position = {answer_key(item): i for i, item in enumerate(self.items)}
        rows = np.arange(len(sources[0].series))
        # The last row takes gaps and unknown items. An item that is named twice keeps its better place.
        ranks = np.full((len(self.items) + 1, len(rows)), np.nan, np.float32)
        for rank, place in reversed(list(enumerate(sources, 1))):
            items = np.array([position.get(answer_key(value), -1) for value in place.distinct.values], int)
            ranks[place.distinct.by_row(items, -1), rows] = rank
        return list(ranks[:-1])

    def unread(self, sources: Sequence[Column]) -> Array:
        known = set(map(answer_key, self.items))
        unread = np.zeros(len(sources[0].series), bool)
        for distinct in (place.distinct for place in sources):
            unread |= distinct.by_row(
                np.array([answer_key(item) not in known for item in distinct.values], bool), False
            )
        return unread
