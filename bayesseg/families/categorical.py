"""Binary and nominal answers."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.data.answers import Grid
from bayesseg.data.arrays import Array, Name
from bayesseg.data.column import answer_key
from bayesseg.data.errors import DataError, Problems, counted, some
from bayesseg.data.levels import Levels, not_an_answer
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.families.backend import NUMPY, Backend, Tensor
from bayesseg.families.contract import (
    ColumnFamily,
    Estimate,
    Learned,
    LinearPart,
    Params,
    Priors,
    canonical,
    draw_from,
)
from bayesseg.families.priors import Dirichlet, Prior, by_segment


@dataclass(frozen=True)
class Categorical(ColumnFamily, kind="categorical"):
    """Binary and nominal answers: each segment has its own probability of every answer.

    Parameters
    ----------
    columns
        Answers in any coding: text, numbers, booleans or categoricals. Columns that hold one value when
        ticked and a blank otherwise are read as "tick all that apply".
    asked
        A 0/1 column that says who was asked these questions. The others' answers are missing, so that
        their blanks are not taken for unticked boxes.
    """

    asked: Name | None = None

    def learn(self, study: Study) -> Learned:
        table, found = study.people, []
        with Problems() as problems:
            for name in canonical(self.columns):
                with problems.gather():
                    if what := not_an_answer(table.column(name)):
                        raise DataError(
                            f"Column {name!r} seems to hold {what} ({some(table.column(name).distinct.values, 3)})"
                            ", not answers to a closed question. Leave it out, or give it another family."
                        )
                    found.append(Levels.learn(table, name))
        items = _with_ticks(table, found, self.asked)
        if idle := [item.column for item in items if len(item.labels) < 2]:
            table.note(f"Set aside as constant or empty: column {some(idle, 20)}.")
        items = sorted((item for item in items if len(item.labels) > 1), key=lambda item: len(item.labels))
        if not items:
            return None
        part = CategoricalPart(tuple(items), np.empty(0), self.asked)
        answers = part.encode(study)
        counts = [
            np.bincount(codes + 1, table.weights, len(item.labels) + 1)[1:]
            for codes, item in zip(answers.values, items, strict=True)
        ]
        return replace(part, overall=np.concatenate([c / max(c.sum(), 1e-300) for c in counts])), answers


def _with_ticks(table: Table, items: list[Levels], asked: Name | None) -> list[Levels]:
    """Columns of one value and blanks as ticks. A lone one could as well be a constant with gaps."""
    blank = {
        item.column: (table.column(item.column).distinct.codes < 0) & table.has_rows(item.column)
        for item in items
        if len(item.labels) == 1 and answer_key(item.labels[0]) not in ("0", "no")
    }
    ticks = [item for item in items if item.column in blank and blank[item.column].any()]
    if not ticks or (len(ticks) == 1 and asked is None and answer_key(ticks[0].labels[0]) not in ("1", "x")):
        return items
    message = f"A blank means not ticked in column {some([item.column for item in ticks])}."
    if asked is None and (none := np.all([blank[item.column] for item in ticks], axis=0).sum()):
        message += (
            f" {counted(none, 'respondent')} ticked nothing. If some were not asked, name a column that says "
            "who was, with Categorical(columns, asked=...)."
        )
    table.note(message)
    return [item.as_ticks() if item in ticks else item for item in items]


@dataclass(frozen=True, eq=False)
class CategoricalPart(LinearPart, kind="categorical_part"):
    """`items` ascend in their number of levels. `overall` holds the sample's share of each answer."""

    items: tuple[Levels, ...]
    overall: Array
    asked: Name | None

    @cached_property
    def _groups(self) -> list[tuple[str, slice, slice, tuple[int, int]]]:
        """Items with equally many levels share a parameter: its name, items, features and shape."""
        groups, item, feature = [], 0, 0
        for levels, members in itertools.groupby(len(item.labels) for item in self.items):
            count = len(list(members))
            items, features = slice(item, item + count), slice(feature, feature + count * levels)
            groups.append((f"probability_{levels}", items, features, (count, levels)))
            item, feature = items.stop, features.stop
        return groups

    @property
    def person_columns(self) -> tuple[Name, ...]:
        return (*(item.column for item in self.items), *(() if self.asked is None else (self.asked,)))

    def encode(self, study: Study) -> Grid:
        rows = []
        with Problems() as problems:
            for item in self.items:
                with problems.gather():
                    rows.append(item.encode(study.people))
        codes = np.stack(rows)
        if self.asked is not None:
            codes[:, ~study.people.column(self.asked).flags()] = -1
        return Grid(codes)

    def block(self, answers: Grid, dtype: Any) -> Array:
        block = np.empty((self._groups[-1][2].stop, len(answers)), dtype)
        for _, items, features, shape in self._groups:
            levels = np.arange(shape[1], dtype=answers.values.dtype)[:, None]
            block[features] = (answers.values[items, None] == levels).reshape(math.prod(shape), len(answers))
        return block

    def priors(self, k: int, strength: float) -> dict[str, Prior]:
        priors: dict[str, Prior] = {}
        for name, items, features, (count, levels) in self._groups:
            dims = {
                f"question_{levels}": [item.column for item in self.items[items]],
                f"level_{levels}": range(levels),
            }
            pseudo_counts = strength / k * self.overall[features].reshape(count, levels)
            priors[name] = Dirichlet(by_segment(k, **dims), pseudo_counts)
        return priors

    def coefficients(self, xp: Backend, params: Params) -> Tensor:
        return xp.log(self._probabilities(xp, params))

    def update(self, params: Params, statistics: Params, priors: Priors) -> Params:
        return {name: priors[name].mode(counts) for name, counts in self._counts(statistics).items()}

    def gradient(self, params: Params, statistics: Params) -> Params:
        return {name: counts / params[name] for name, counts in self._counts(statistics).items()}

    def estimates(self, params: Params) -> list[Estimate]:
        variables = [item.column for item in self.items for _ in item.labels]
        levels = [label for item in self.items for label in item.labels]
        return [
            Estimate("probability", "answer", self._probabilities(NUMPY, params), variables, levels, (0, 1))
        ]

    def simulate(self, params: Params, like: Grid, segment: Array, rng: np.random.Generator) -> Grid:
        tables = [table for name, *_ in self._groups for table in params[name].swapaxes(0, 1)]
        return Grid(np.array([draw_from(table[segment], rng) for table in tables], like.values.dtype))

    def decode(self, answers: Grid) -> dict[Name, Any]:
        columns: dict[Name, Any] = {} if self.asked is None else {self.asked: np.ones(len(answers), int)}
        for item, codes in zip(self.items, answers.values, strict=True):
            columns[item.column] = item.decode(codes)
        return columns

    def indicators(self, answers: Grid) -> dict[Name, Any]:
        pairs = zip(self.items, answers.values, strict=True)
        return {item.column: pd.Categorical.from_codes(codes, item.labels) for item, codes in pairs}

    def patterns(self, answers: Grid) -> float:
        return math.prod(float(len(item.labels)) for item in self.items)

    def _probabilities(self, xp: Backend, params: Params) -> Tensor:
        return xp.concat(
            [xp.reshape(params[name], 2, [math.prod(shape)]) for name, *_, shape in self._groups]
        )

    def _counts(self, statistics: Params) -> Params:
        sums = statistics["sums"]
        return {name: sums[..., at].reshape(*sums.shape[:-1], *shape) for name, _, at, shape in self._groups}
