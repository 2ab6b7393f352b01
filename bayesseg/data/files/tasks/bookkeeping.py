"""Columns that differ within a task and yet describe no product: availability, profile numbers, a None dummy."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.data.column import answer_key
from bayesseg.data.exports import plain_name
from bayesseg.data.files.tasks.positions import counted_labels
from bayesseg.data.vocabulary import is_no, is_yes

_AVAILABLE = re.compile(r"(is)?(av|avail|available|availability|offered)")
_NUMBERING = re.compile(
    r"(?i:(.*[\W_])?(id|nr|no|num|number|code|profile|card|concept|option|order|pos|row)"
    r"|(profile|card|concept|option|product|row)(id|nr|no|num|number))|.*[a-z](ID|Id|No|Nr)"
)
# Alternatives that chance would have had picked this often are not just disliked if nobody picked them.
_NEVER_AMONG = 20
# Under its usual name, a column is still availability if slips have picked this share of what chance would.
_MOST_SLIPS = 0.05
# The four cells of two attributes with two levels each.
_FEWEST_PROFILES = 4
# So many products show whether their dummies add up to 1.
_PRODUCTS_PROBED = 2000


@dataclass(frozen=True, eq=False)
class ChoiceRows:
    """A long table of choices.

    Attributes
    ----------
    task : ndarray of int, shape (rows,)
        Each row's task, numbered from 0 over all respondents.
    picked : ndarray of bool, shape (rows,)
    """

    frame: pd.DataFrame
    task: Array
    picked: Array

    @classmethod
    def of(cls, frame: pd.DataFrame, id: Name, task: Name, chosen: Name) -> "ChoiceRows":
        keys = list(dict.fromkeys([id, task]))
        number = frame.groupby(keys, sort=False, observed=True, dropna=False).ngroup().to_numpy()
        flags = flags_of(frame[chosen])
        if flags is None:
            flags = pd.to_numeric(frame[chosen].astype(object), errors="coerce").to_numpy(float)
        return cls(frame, number, flags > 0)

    def where(self, kept: Array | bool) -> "ChoiceRows":
        """Only these rows."""
        kept = np.broadcast_to(kept, self.task.shape)
        return ChoiceRows(self.frame[kept], pd.factorize(self.task[kept])[0], self.picked[kept])

    def varying(self, names: Sequence[Any]) -> list[Any]:
        """The columns that differ between the rows of some task, as attributes do and covariates do not."""
        _, first_rows = np.unique(self.task, return_index=True)
        first = first_rows[self.task]
        return [name for name in names if ((codes := self.frame[name].factorize()[0]) != codes[first]).any()]

    def availability(self, names: Sequence[Any]) -> Any | None:
        """The column that is 0 only where nothing is ever picked, if there is one."""
        chance = self._chance
        found = {}
        for name in names:
            flags = flags_of(self.frame[name])
            if flags is None or np.isnan(flags).any() or (flags == self.picked).all():
                continue
            expected, observed = chance[flags == 0].sum(), self.picked[flags == 0].sum()
            is_named_so = is_named_available(name)
            if (
                observed <= _MOST_SLIPS * expected
                if is_named_so
                else not observed and expected >= _NEVER_AMONG
            ):
                found[name] = is_named_so
        if len(found) > 1 and sum(found.values()) != 1:
            raise DataError(
                f"Nobody picked an alternative with a 0 in {some(found)}, so each may say what was on offer. "
                f"Name that one with {keyword('available')}, or list the {keyword('attributes')}."
            )
        return max(found, key=found.__getitem__, default=None)

    def never_picked(self, names: Sequence[Any]) -> list[Any]:
        """The columns whose 1 nobody picked, which may mark what was sold out as well as what is disliked."""
        flags = {name: flags_of(self.frame[name]) for name in names}
        marked = {name: flag == 1 for name, flag in flags.items() if flag is not None}
        return [
            name
            for name, rows in marked.items()
            if not self.picked[rows].any() and self._chance[rows].sum() >= _NEVER_AMONG
        ]

    @cached_property
    def _chance(self) -> Array:
        """Each row's chance of a random pick, or 0 in a task without any."""
        return ((np.bincount(self.task, self.picked) > 0) / np.bincount(self.task))[self.task]

    def numbering(self, names: Sequence[Any]) -> list[Any]:
        """The columns that only number the rows, the profiles or the positions, or repeat the picks."""
        codes = {name: self.frame[name].factorize(use_na_sentinel=False)[0] for name in names}
        is_named = {name: bool(_NUMBERING.fullmatch(str(name))) for name in names}
        suspects = [name for name in names if _are_serial(self.frame[name], is_named[name])]
        found = []
        for name in suspects:
            count = codes[name].max() + 1
            # A profile's number settles all its attributes, and has more values than any of them.
            others = [codes[other] for other in names if other != name and codes[other].max() + 1 < count]
            is_all = len(others) + sum(codes[other].max() + 1 >= count for other in suspects) == len(names)
            is_enough = count >= _FEWEST_PROFILES and len(others) >= (1 if is_named[name] else 2)
            is_enough &= 2 * count <= len(self.frame)  # values that hardly repeat settle anything
            is_profile = is_all and is_enough and all(_settles(codes[name], other) for other in others)
            is_row = count == len(self.frame) and (is_named[name] or self.frame[name].is_monotonic_increasing)
            is_position = is_named[name] and self._is_position(self.frame[name])
            if is_profile or is_row or is_position:
                found.append(name)
        for name in names:
            flags = flags_of(self.frame[name])
            if flags is not None and self.picked.sum() >= _NEVER_AMONG and (flags == self.picked).all():
                found.append(name)
        return found if len(found) < len(names) else []

    def none_dummy(self, names: Sequence[Any]) -> tuple[Any, dict[Any, Any]] | None:
        """A column that is 1 on a row with no attributes, and the values by which that row is then known.

        There are no such values if the row is blank, or if the products' own dummies measure them against it.
        """
        for name in names:
            flags = flags_of(self.frame[name])
            others = [other for other in names if other != name]
            if flags is None or not others:
                continue
            is_none = flags == 1
            per_task = np.bincount(self.task, is_none)
            if per_task.max() > 1 or per_task.mean() < 0.5:
                continue
            nones, products = self.frame.loc[is_none, others], self.frame.loc[~is_none, others]
            if (nones.nunique(dropna=False) > 1).any():
                continue
            values = nones.iloc[:1].dropna(axis=1).to_dict("records")
            written = values[0] if values else {}
            is_product_too = written and products[list(written)].eq(pd.Series(written)).all(axis=1).any()
            if is_product_too or not all(_is_nothing(value, products[key]) for key, value in written.items()):
                continue
            return name, {} if written and _add_up_to_one(products) else written
        return None

    def _is_position(self, column: pd.Series) -> bool:
        if column.dtype.kind not in "iuf":
            return False
        numbers = column.to_numpy(float, na_value=np.nan)
        in_range = (numbers >= 1) & (numbers <= np.bincount(self.task)[self.task])
        return bool(in_range.all()) and not pd.DataFrame({"t": self.task, "n": numbers}).duplicated().any()


def is_named_available(name: Name) -> bool:
    """Whether a column has one of the usual names for what was on offer."""
    return bool(_AVAILABLE.fullmatch(plain_name(str(name))))


def flags_of(column: pd.Series) -> Array | None:
    """A column of any spelling of yes and no as 1, 0 and NaN; None for any other column."""
    if column.iloc[:100].nunique() > 4:  # spares the work on most columns
        return None
    rows, values = column.factorize()
    keys = [answer_key(value) for value in values[:5].tolist()]
    if len(values) > 4 or not all(is_yes(key) or is_no(key) for key in keys):
        return None
    return np.array([*map(is_yes, keys), np.nan], dtype=float)[rows]


def _are_serial(column: pd.Series, is_named: bool) -> bool:
    """Whether the values are whole numbers with few gaps, or labels such as ``P12``. A name excuses any gaps."""
    values = pd.Series(column.dropna().unique()).astype(object)
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(float)
    if np.isnan(numbers).any():
        return is_named or len(counted_labels(map(str, values))) == len(values) > _FEWEST_PROFILES
    if not len(numbers) or not np.isfinite(numbers).all() or (numbers % 1 != 0).any():
        return False
    return is_named or bool(numbers.min() <= 1 and np.ptp(numbers) < 2 * len(numbers))


def _settles(codes: Array, other: Array) -> bool:
    """Whether rows that agree in `codes` agree in `other`."""
    settled = np.zeros(codes.max() + 1, dtype=other.dtype)
    settled[codes] = other
    return bool((settled[codes] == other).all())


def _is_nothing(value: Any, products: pd.Series) -> bool:
    """Whether a value says that there is no such attribute: 0, or a word that no product has."""
    return answer_key(value) == "0" or (isinstance(value, str) and not products.eq(value).any())


def _add_up_to_one(products: pd.DataFrame) -> bool:
    """Whether some of the numeric columns add up to a constant, as one dummy for each brand does."""
    if not all(dtype.kind in "biuf" for dtype in products.dtypes):
        return False
    x = products.iloc[:_PRODUCTS_PROBED].to_numpy(float, na_value=0.0)
    return bool(np.isfinite(x).all() and np.allclose(x @ np.linalg.lstsq(x, np.ones(len(x)))[0], 1))
