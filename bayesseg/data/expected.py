"""What a model remembers of each fitted column, so that a later wave is read in the same way.

`expecting.py` learns it, `census.py` counts a wave, `readings.py` settles how the wave is written, and `changes.py`
refuses a column that no longer means the same.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.record import Saved
from bayesseg.data.column import Column, answer_key, digest

# The label of a gap in a column where skipping means something.
SKIPPED = "No answer"
# Prices may rise by this factor, however close together they lay.
INFLATION = 1.25
# Surveys mark their kinds of no answer with these, below a quantity that is never negative.
_NEGATIVE_CODES = np.arange(-9, 0)


@dataclass(frozen=True)
class Spread(Saved, kind="spread"):
    """Where a column's numbers lay. Every limit is rounded, so none is anybody's answer.

    Attributes
    ----------
    count : int
        How many numbers there were.
    mean, sd : float
        Of the numbers, once they are cut off at the `usual` range.
    usual, sizes : tuple of float
        The range of all but the extremes; and the same for the sizes of those that are not 0.
    possible : tuple of float
        Beyond these, a number is wild.
    log_mean, log_sd : float
        Of the logarithms of the sizes. A change of units moves the one and leaves the other.
    whole, negative : bool
        Whether all the numbers were whole, and whether any was negative.
    """

    count: int
    mean: float
    sd: float
    usual: tuple[float, float]
    sizes: tuple[float, float]
    possible: tuple[float, float]
    log_mean: float
    log_sd: float
    whole: bool
    negative: bool

    @property
    def widened(self) -> tuple[float, float]:
        """The `usual` range, with room for a rise or a fall in prices."""
        low, high = self.usual
        return min(low * INFLATION, low / INFLATION), max(high * INFLATION, high / INFLATION)

    def are_wild(self, numbers: Array) -> Array:
        """Which numbers cannot be answers on the fitted scale."""
        wild = (numbers < self.possible[0]) | (numbers > self.possible[1])
        if not self.negative and (below := numbers < 0).any():
            wild[below] |= np.isin(numbers[below], _NEGATIVE_CODES)
        return wild

    def standardised(self, numbers: Array) -> Array:
        """In standard deviations from the fitted mean, with 0 for a gap."""
        return np.nan_to_num((numbers.clip(*self.usual) - self.mean) / self.sd, copy=False)


@dataclass(frozen=True)
class Box(Saved, kind="box"):
    """A column of yes and no: how it wrote each, and their shares of the rows. `no` is None where that was a blank."""

    yes: Any
    no: Any
    yes_share: float
    no_share: float

    @property
    def gap_share(self) -> float:
        return max(1 - self.yes_share - self.no_share, 0)


@dataclass(frozen=True)
class Expected(Saved, kind="expected"):
    """One fitted column.

    Attributes
    ----------
    codes : dict
        The file's number for each value label. A label that only one or two people gave is held as its `digest`.
    stored_as : {"numbers", "labels", "percentages", "text"}
    nominal : bool
        Whether its numbers are only names.
    spread : Spread or None
    shares : dict
        For a short list of whole numbers or codes, the share of the answers that each had.
    partners : dict
        The few columns that it correlates with most, and how much.
    correlation : float
        With the sum of those, each weighted by its own.
    box : Box or None
    unread : float
        For the first column that a layout reads, the share of the answers that it could not place.
    designed : bool
        Whether it is a task's column, in which a wild number cannot be left out.
    """

    codes: Mapping[str, float] = field(default_factory=dict)
    stored_as: str = "text"
    nominal: bool = False
    spread: Spread | None = None
    shares: Mapping[int, float] = field(default_factory=dict)
    partners: Mapping[Name, float] = field(default_factory=dict)
    correlation: float = 0.0
    box: Box | None = None
    unread: float = 0.0
    designed: bool = False


@dataclass(frozen=True)
class Translation:
    """How one column of a wave becomes what the fit saw.

    Attributes
    ----------
    answers : dict
        What to put for each answer, by its `answer_key`. None is a gap.
    blank : object
        What to put in a blank cell.
    factor : float
        What to multiply numbers by.
    closed : bool
        Whether those are all the answers, held by their `digest`, and any other is a gap. Otherwise it stays.
    """

    answers: Mapping[str, Any] = field(default_factory=dict)
    blank: Any = None
    factor: float = 1.0
    closed: bool = False

    def applied(self, column: Column, codes: Mapping[str, float], given: int | None) -> pd.Series:
        """The column's cells, whose labels have these `codes`. Only the first `given` rows are anyone's."""
        series = column.series
        if self.factor != 1:
            # Rounded, since 0.07 times 100 is not quite 7.
            return pd.Series((column.numbers * self.factor).round(12), series.index, name=series.name)
        values = column.distinct.values
        new = [self._answer(column.name, value, codes.get(value, value)) for value in values]
        if new == values and self.blank is None:
            return series
        positions, distinct = pd.factorize(pd.Series([*new, self.blank], dtype=object))
        rows = positions.take(column.distinct.codes)
        rows[len(rows) if given is None else given :] = -1
        if any(isinstance(value, str) for value in distinct):
            cells: Any = pd.Categorical.from_codes(rows, distinct)
        else:
            cells = np.append(distinct.to_numpy(float), np.nan).take(rows)
        return pd.Series(cells, series.index, name=series.name)

    def _answer(self, name: Name, value: Any, code: Any) -> Any:
        if not self.closed:
            return self.answers.get(answer_key(value), value)
        return self.answers.get(digest(name, value), self.answers.get(digest(name, code)))
