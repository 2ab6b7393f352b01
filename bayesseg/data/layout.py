"""Questions that are not one column of a file, and filters that say who was asked. A model keeps them for scoring."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.options import listed
from bayesseg.base.record import Saved
from bayesseg.data.column import Column, answer_key
from bayesseg.data.vocabulary import is_no, is_yes


@dataclass(frozen=True)
class Layout(Saved):
    """How a question lies in the file. From its `sources`, every table gets the columns that are `derived`."""

    def __post_init__(self) -> None:
        for field in fields(self):
            if not isinstance(value := getattr(self, field.name), str | int | float):
                object.__setattr__(self, field.name, listed(value))

    @property
    def sources(self) -> tuple[Name, ...]:
        """The file's columns that it reads."""
        raise NotImplementedError

    @property
    def derived(self) -> tuple[Name, ...]:
        """The columns that it adds, which stand for its `sources`."""
        return ()

    def derive(self, sources: Sequence[Column]) -> list[Any]:
        """The values of each derived column."""
        return []

    @property
    def shaped(self) -> tuple[Name, ...]:
        """The columns whose answers depend on it."""
        return self.derived

    def unread(self, sources: Sequence[Column]) -> Array:
        """The rows with an answer that it cannot place. Many more than in the fit mean that the coding changed."""
        return np.zeros(len(sources[0].series), bool)


@dataclass(frozen=True)
class Filter(Layout, kind="filter"):
    """Who was asked a tick set. Whoever fails the filter and has no tick has gaps, and not unticked boxes.

    Parameters
    ----------
    columns : list of hashable
        The tick boxes.
    by : hashable
        The column that decided who was asked.
    answers : list
        Its answers that led to the question. By default, any answer.
    ticks : list
        What a tick looks like, beside the usual marks such as 1 and ``Yes``. By default, any cell that is
        not blank, 0 or ``No``.
    optional : bool
        Whether new data may lack the column `by`. Everyone was then asked.

    Examples
    --------
    >>> seen = pd.DataFrame({"any": ["Yes", "Yes", "No"] * 20, "a": [1, 0, 0] * 20, "b": [0, 1, 0] * 20})
    >>> model = bs.LatentClass(["a", "b"], layouts=[bs.Filter(["a", "b"], "any", answers=["Yes"])])
    >>> model.fit(seen, k=1).n_respondents
    40
    """

    columns: Sequence[Name]
    by: Name
    _: KW_ONLY
    answers: Sequence[Any] = ()
    ticks: Sequence[Any] = ()
    optional: bool = False

    @property
    def sources(self) -> tuple[Name, ...]:
        return (self.by,)

    @property
    def shaped(self) -> tuple[Name, ...]:
        return tuple(self.columns)

    def unasked(self, by: Column, codes: Mapping[str, float], boxes: Sequence[Column]) -> Array:
        """The rows that were not asked. `codes` are the numbers behind the labels of `by`."""
        fails, has_tick = self.failed_and_ticked(by, codes, boxes)
        return fails & ~has_tick

    def failed_and_ticked(
        self, by: Column, codes: Mapping[str, float], boxes: Sequence[Column]
    ) -> tuple[Array, Array]:
        """The rows that fail the filter, and those that have a tick. Few are both, unless `by` was recoded."""
        wanted = set(map(answer_key, self.answers))
        wanted |= {answer_key(label) for label, code in codes.items() if answer_key(code) in wanted}
        passes = np.array([not wanted or answer_key(value) in wanted for value in by.distinct.values], bool)
        has_tick = np.any([is_ticked(box, self.ticks) for box in boxes], axis=0)
        return ~by.distinct.by_row(passes, False), has_tick


def is_ticked(box: Column, ticks: Sequence[Any]) -> Array:
    """The rows that hold one of the `ticks` or a usual mark; with no `ticks`, anything but a blank or a no."""
    marks = set(map(answer_key, ticks))
    keys = map(answer_key, box.distinct.values)
    is_mark = [is_yes(key) or key in marks if marks else not is_no(key) for key in keys]
    return box.distinct.by_row(np.array(is_mark, bool), False)
