"""Binary and nominal answers."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name, canonical
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.wording import some
from bayesseg.columns.levels import Levels, not_an_answer
from bayesseg.columns.terms import parts_of
from bayesseg.columns.ticks import learn_ticks
from bayesseg.columns.variable import Variable
from bayesseg.data.answers import Grid
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.families.backend import NUMPY, Backend, Tensor
from bayesseg.families.coded import CodedPart, Group, by_feature, by_group, grouped, one_hot
from bayesseg.families.contract import ColumnFamily, Estimate, Learned, Params, Priors, draw_from
from bayesseg.families.joint import MOST_COMBINATIONS, Joint, combinations
from bayesseg.families.priors import Dirichlet, Prior, by_segment


@dataclass(frozen=True)
class Categorical(ColumnFamily, kind="categorical"):
    """Binary and nominal answers: each segment has its own probability of every answer.

    Parameters
    ----------
    columns
        Answers in any coding: text, numbers, booleans or categoricals. Columns that hold one value when
        ticked and a blank otherwise are read as "tick all that apply". A tuple of columns is modelled
        jointly, which lets them depend on each other within a segment.
    asked
        A 0/1 column that says who was asked these questions. The others' answers are missing, so that
        their blanks are not taken for unticked boxes.
    """

    asked: Name | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(
            self, "columns", tuple(tuple(c) if isinstance(c, list) else c for c in self.columns)
        )

    @property
    def person_columns(self) -> tuple[Name, ...]:
        return tuple(name for column in self.columns for name in parts_of(column))

    @property
    def declarations(self) -> dict[Name, str | Sequence[Any]]:
        return dict.fromkeys(self.person_columns, "nominal")

    def learn(self, study: Study) -> Learned:
        table, found = study.people, []
        with Problems() as problems:
            for name in canonical(self.person_columns):
                with problems.gather():
                    if what := not_an_answer(table.column(name)):
                        raise DataError(
                            f"Column {name!r} seems to hold {what} ({some(table.column(name).distinct.values, 3)})"
                            ", not answers to a closed question. Leave it out, or give it another family."
                        )
                    found.append(Levels.learn(table, name))
        lone = [item.column for item in found if len(item.labels) == 1]
        remedy = "name a column that says who was, with Categorical(columns, asked=...)"
        ticks = learn_ticks(table, lone, asked=self.asked is not None, remedy=remedy)
        items = [ticks.get(item.column, item) for item in found]
        if idle := [item.column for item in items if len(item.labels) < 2]:
            table.set_aside(idle)
        usable = {item.column: item for item in items if len(item.labels) > 1}
        if not usable:
            return None
        sets = canonical(
            [tuple(canonical([c for c in parts_of(column) if c in usable])) for column in self.columns]
        )
        joints = [tuple(usable.pop(name) for name in names) for names in sets if len(names) > 1]
        for joint in joints:
            what = f"Ways to answer {some(item.column for item in joint)} together"
            limits.check(combinations(joint), MOST_COMBINATIONS, what, "Join fewer columns.")
        items = [*sorted(usable.values(), key=lambda item: len(item.labels)), *itertools.chain(*joints)]
        part = CategoricalPart(tuple(items), np.empty(0), self.asked, tuple(map(len, joints)))
        answers = part.encode(study)
        counts = [
            np.bincount(codes + 1, table.weights, len(item.labels) + 1)[1:]
            for codes, item in zip(answers.values, items, strict=True)
        ]
        return replace(part, overall=np.concatenate([c / max(c.sum(), 1e-300) for c in counts])), answers


@dataclass(frozen=True, eq=False)
class CategoricalPart(CodedPart, kind="categorical_part"):
    """`items` ascend in their number of levels, but end with those modelled together, in sets of `joint_sizes`."""

    asked: Name | None
    joint_sizes: tuple[int, ...] = ()

    @cached_property
    def _groups(self) -> list[Group]:
        return grouped("probability", self.items[: len(self.items) - sum(self.joint_sizes)])

    @cached_property
    def _joints(self) -> list[Joint]:
        edges = itertools.accumulate(self.joint_sizes, initial=len(self.items) - sum(self.joint_sizes))
        return [
            Joint(f"joint_probability_{number}", self.items[start:end], slice(start, end))
            for number, (start, end) in enumerate(itertools.pairwise(edges), 1)
        ]

    @property
    def person_columns(self) -> tuple[Name, ...]:
        return (*super().person_columns, *(() if self.asked is None else (self.asked,)))

    def variables(self, table: Table) -> list[Variable]:
        return [Variable.closed(item, self.asked) for item in self.items]

    def encode(self, study: Study) -> Grid:
        answers = super().encode(study)
        if self.asked is not None:
            answers.values[:, ~study.people.column(self.asked).flags()] = -1
        return answers

    def block(self, answers: Grid, dtype: Any) -> Array:
        codes = answers.values
        return NUMPY.concat(
            [one_hot(self._groups, codes, dtype), *(j.block(codes, dtype) for j in self._joints)], 0
        )

    def priors(self, k: int, strength: float) -> dict[str, Prior]:
        priors: dict[str, Prior] = {}
        for group, shares in zip(self._groups, by_group(self._groups, self.overall).values(), strict=True):
            dims = by_segment(k, **self._dims(group, "question", "level"))
            priors[group.name] = Dirichlet(dims, strength / k * shares)
        for number, joint in enumerate(self._joints, 1):
            shares = reduce(np.kron, list(self._by_item(self.overall).values())[joint.at])
            dims = by_segment(k, **{f"combination_{number}": range(len(shares))})
            priors[joint.name] = Dirichlet(dims, strength / k * shares)
        return priors

    def coefficients(self, xp: Backend, params: Params) -> Tensor:
        together = [joint.probabilities(xp, params[joint.name]) for joint in self._joints]
        return xp.log(xp.concat([*by_feature(xp, self._groups, params), *together]))

    def update(self, params: Params, statistics: Params, priors: Priors) -> Params:
        return {name: priors[name].mode(counts) for name, counts in self._counts(params, statistics).items()}

    def gradient(self, params: Params, statistics: Params) -> Params:
        return {name: counts / params[name] for name, counts in self._counts(params, statistics).items()}

    def estimates(self, params: Params) -> list[Estimate]:
        estimates = [self._shares("probability", "answer", self._probabilities(params))]
        for joint in self._joints:
            variables = [joint.variable] * len(joint.cells)
            estimates.append(
                Estimate(
                    "joint_probability", "combination", params[joint.name], variables, joint.cells, (0, 1)
                )
            )
        return estimates

    def answer_probabilities(self, params: Params) -> dict[Name, Array]:
        return self._by_item(self._probabilities(params))

    def group_of(self, indicator: Name) -> Name:
        for joint in self._joints:
            if any(item.column == indicator for item in joint.items):
                return joint.items[0].column
        return indicator

    def simulate(self, params: Params, like: Grid, segment: Array, rng: np.random.Generator) -> Grid:
        tables = [table for group in self._groups for table in params[group.name].swapaxes(0, 1)]
        rows = [draw_from(table[segment], rng) for table in tables]
        for joint in self._joints:
            rows.extend(np.unravel_index(draw_from(params[joint.name][segment], rng), joint.shape))
        return Grid(np.array(rows, like.values.dtype))

    def decode(self, answers: Grid) -> dict[Name, Any]:
        asked: dict[Name, Any] = {} if self.asked is None else {self.asked: np.ones(len(answers), int)}
        return asked | super().decode(answers)

    def _probabilities(self, params: Params) -> Array:
        margins = [margin for joint in self._joints for margin in joint.margins(params[joint.name])]
        return NUMPY.concat([*by_feature(NUMPY, self._groups, params), *margins])

    def _counts(self, params: Params, statistics: Params) -> Params:
        sums = statistics["sums"]
        counts, end = by_group(self._groups, sums), self._groups[-1].features.stop if self._groups else 0
        for joint in self._joints:
            counts[joint.name] = joint.counts(
                params[joint.name], sums[..., end : (end := end + joint.fits.shape[1])]
            )
        return counts
