"""Covariates, attributes and predictors as columns of numbers."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any, Self

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.record import Saved
from bayesseg.columns.levels import Levels
from bayesseg.columns.variable import Variable
from bayesseg.data.table import Table


@cache
def contrasts(levels: int) -> Array:
    """An orthonormal basis, levels by levels - 1, of the vectors that sum to zero.

    Independent normal coefficients on it are a zero-sum normal over the levels, with no reference level.
    """
    size = np.arange(1, levels)
    row = np.arange(levels)[:, None]
    return ((row < size) - size * (row == size)) / np.sqrt(size * (size + 1.0))


def parts_of(term: Name) -> tuple[Name, ...]:
    """The columns of a term: a tuple is an interaction."""
    return term if isinstance(term, tuple) else (term,)


def columns_of(terms: Iterable[Name]) -> tuple[Name, ...]:
    return tuple(dict.fromkeys(name for term in terms for name in parts_of(term)))


@dataclass(frozen=True)
class Term(Saved, kind="term"):
    """A column, or a product of columns. Each has its `Levels` if it is nominal and None if numeric."""

    columns: tuple[Name, ...]
    levels: tuple[Levels | None, ...]

    @classmethod
    def of(cls, table: Table, term: Name, variables: Iterable[Variable]) -> Self:
        """A term of respondents' characteristics. Ratings in words have one effect for each answer given."""
        by_name = {variable.name: variable for variable in variables}

        def levels(variable: Variable) -> Levels | None:
            if variable.numeric:
                return None
            return Levels.learn(table, variable.name) if variable.type == "rating" else variable.levels

        return cls(parts_of(term), tuple(levels(by_name[name]) for name in parts_of(term)))

    @classmethod
    def designed(cls, table: Table, term: Name) -> Self:
        """A term of a task's design. The researcher wrote it, so its numbers are amounts unless declared codes."""

        def levels(name: Name) -> Levels | None:
            column = table.column(name)
            dates = column.series.dtype.kind in "mM"
            if table.roles.type_of(name) != "nominal" and (dates or column.holds_numbers()):
                return None
            return Levels.learn(table, name)

        return cls(parts_of(term), tuple(levels(name) for name in parts_of(term)))

    @property
    def name(self) -> Name:
        return self.columns[0] if len(self.columns) == 1 else " x ".join(map(str, self.columns))

    @property
    def is_numeric(self) -> bool:
        return not any(self.levels)

    @property
    def basis(self) -> Array:
        """Cells by coefficients: turns the term's coefficients into one effect per level."""
        return reduce(np.kron, [contrasts(len(lv.labels)) for lv in self.levels if lv], np.ones((1, 1)))

    @property
    def width(self) -> int:
        return int(np.prod([max(len(levels.labels) - 1, 0) for levels in self.levels if levels]))

    @property
    def cells(self) -> list[Any]:
        """The label of each row of `basis`; None for a numeric term."""
        combinations = itertools.product(*(levels.labels for levels in self.levels if levels))
        return [None if not c else c[0] if len(c) == 1 else " x ".join(map(str, c)) for c in combinations]

    def encode(self, table: Table) -> Array:
        """Coefficients by rows, with NaN where a part is blank."""
        return self.product(
            [
                table.column(name).numbers[None]
                if levels is None
                else level_codes(levels, levels.encode(table))
                for name, levels in zip(self.columns, self.levels, strict=True)
            ]
        )

    @staticmethod
    def product(parts: Sequence[Array]) -> Array:
        """Coefficients by rows, from each column's own."""
        ones = np.ones((1, rows := parts[0].shape[1]))
        return reduce(lambda a, b: (a[:, None] * b).reshape(len(a) * len(b), rows), parts, ones)


def level_codes(levels: Levels, positions: Array, blank: float = np.nan) -> Array:
    """Contrasts by rows, from each row's position among the levels or -1 for a `blank`."""
    basis = contrasts(len(levels.labels)).T
    return np.column_stack([basis, np.full(len(basis), blank)]).take(positions, axis=1)


def encode_terms(terms: Sequence[Term], table: Table) -> Array:
    return np.concatenate([np.empty((0, len(table))), *(term.encode(table) for term in terms)])


def coefficient_names(terms: Sequence[Term]) -> tuple[str, ...]:
    return tuple(
        str(term.name) if term.is_numeric else f"{term.name} (contrast {i + 1})"
        for term in terms
        for i in range(term.width)
    )


def effects(terms: Sequence[Term], coefficients: Array) -> tuple[Array, list[Name], list[Any]]:
    """Coefficients on the last axis as one effect per cell, with each cell's variable and level."""
    pieces = np.split(coefficients, np.cumsum([term.width for term in terms])[:-1], axis=-1)
    values = np.concatenate(
        [piece @ term.basis.T for term, piece in zip(terms, pieces, strict=True)], axis=-1
    )
    return (
        values,
        [term.name for term in terms for _ in term.cells],
        [c for term in terms for c in term.cells],
    )


def aliased(terms: Sequence[Term], gram: Array) -> list[Term]:
    """The terms that take part in an exact linear dependence, given their columns' cross-products."""
    scale = np.sqrt(np.maximum(np.diag(gram), 1e-300))
    values, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
    involved = (vectors[:, values < 1e-10] ** 2).sum(axis=1) > 1e-8
    owner = np.repeat(np.arange(len(terms)), [term.width for term in terms])
    return [terms[i] for i in np.unique(owner[involved])]
