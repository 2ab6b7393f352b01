"""What the parts over nominal answers and ratings share: codes, one-hot features and labels."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import Problems
from bayesseg.columns.levels import Levels
from bayesseg.columns.variable import Variable
from bayesseg.data.answers import Grid
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.families.backend import Backend, Tensor
from bayesseg.families.contract import Estimate, LinearPart, Params


class Group(NamedTuple):
    """Items with equally many levels, which share a parameter."""

    name: str
    items: slice
    features: slice
    shape: tuple[int, int]


def grouped(prefix: str, items: Sequence[Levels]) -> list[Group]:
    """`items` ascend in their number of levels."""
    groups, item, feature = [], 0, 0
    for levels, members in itertools.groupby(len(item.labels) for item in items):
        count = len(list(members))
        own, features = slice(item, item + count), slice(feature, feature + count * levels)
        groups.append(Group(f"{prefix}_{levels}", own, features, (count, levels)))
        item, feature = own.stop, features.stop
    return groups


def one_hot(groups: Sequence[Group], codes: Array, dtype: Any) -> Array:
    """Features by respondents, from items by respondents."""
    people = codes.shape[1]
    block = np.empty((groups[-1].features.stop if groups else 0, people), dtype)
    for _, items, features, shape in groups:
        levels = np.arange(shape[1], dtype=codes.dtype)[:, None]
        block[features] = (codes[items, None] == levels).reshape(math.prod(shape), people)
    return block


def by_feature(xp: Backend, groups: Sequence[Group], params: Params) -> list[Tensor]:
    """Each group's parameter, with its items and levels on one axis."""
    return [xp.reshape(params[group.name], 2, [math.prod(group.shape)]) for group in groups]


def by_group(groups: Sequence[Group], values: Array) -> Params:
    """The inverse of `by_feature`, from all features side by side."""
    return {name: values[..., at].reshape(*values.shape[:-1], *shape) for name, _, at, shape in groups}


@dataclass(frozen=True, eq=False)
class CodedPart(LinearPart):
    """`overall` holds the sample's share of each level of each item."""

    ordered: ClassVar[bool] = False

    items: tuple[Levels, ...]
    overall: Array

    @property
    def person_columns(self) -> tuple[Name, ...]:
        return tuple(item.column for item in self.items)

    def variables(self, table: Table) -> list[Variable]:
        return [Variable.closed(item) for item in self.items]

    def encode(self, study: Study) -> Grid:
        rows = []
        with Problems() as problems:
            for item in self.items:
                with problems.gather():
                    rows.append(item.encode(study.people))
        return Grid(np.stack(rows))

    def decode(self, answers: Grid) -> dict[Name, Any]:
        return {
            item.column: item.decode(codes) for item, codes in zip(self.items, answers.values, strict=True)
        }

    def indicators(self, answers: Grid) -> dict[Name, Any]:
        return {
            item.column: pd.Categorical.from_codes(codes, dtype=dtype, validate=False)
            for item, codes, dtype in zip(self.items, answers.values, self._dtypes, strict=True)
        }

    def patterns(self, answers: Grid) -> float:
        return math.prod(float(len(item.labels)) for item in self.items)

    @cached_property
    def _dtypes(self) -> list[pd.CategoricalDtype]:
        # By their text, as (0, 1) and (False, True) are equal.
        distinct = {repr(item.labels): item for item in self.items}
        dtypes = {text: pd.CategoricalDtype(item.labels, self.ordered) for text, item in distinct.items()}
        return [dtypes[repr(item.labels)] for item in self.items]

    def _dims(self, group: Group, item: str, level: str) -> dict[str, Sequence[Any]]:
        levels = group.shape[1]
        return {
            f"{item}_{levels}": [own.column for own in self.items[group.items]],
            f"{level}_{levels}": range(levels),
        }

    def _by_item(self, values: Array) -> dict[Name, Array]:
        ends = itertools.accumulate(len(item.labels) for item in self.items)
        return {
            item.column: values[..., end - len(item.labels) : end]
            for item, end in zip(self.items, ends, strict=True)
        }

    def _shares(self, parameter: str, dim: str, values: Array) -> Estimate:
        """An estimate with a probability for every level of every item."""
        variables = [item.column for item in self.items for _ in item.labels]
        levels = [label for item in self.items for label in item.labels]
        return Estimate(parameter, dim, values, variables, levels, (0, 1))
