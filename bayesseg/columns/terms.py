"""Covariates, attributes and predictors as columns of numbers."""

import itertools
import math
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

# On the scale of correlations, what rounding leaves of an eigenvalue or a squared loading that is 0.
_ZERO_EIGENVALUE = 1e-10
_ZERO_LOADING = 1e-8


@cache
def contrasts(levels: int) -> Array:
    """Normalised Helmert contrasts, of shape (levels, levels - 1): an orthonormal basis of zero-sum vectors.

    Independent normal coefficients on it are a zero-sum normal over the levels, with no reference level.
    """
    size = np.arange(1, levels)
    row = np.arange(levels)[:, None]
    # Contrast j sets the first j levels against the next one.
    helmert = np.select([row < size, row == size], [1, -size], 0)
    return helmert / np.sqrt(size * (size + 1.0))


def parts_of(term: Name) -> tuple[Name, ...]:
    """The columns of a term: a tuple is an interaction."""
    return term if isinstance(term, tuple) else (term,)


def columns_of(terms: Iterable[Name]) -> tuple[Name, ...]:
    """The columns that the terms use, each once."""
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
            if table.roles.type_of(name) != "nominal" and (column.is_temporal or column.holds_numbers()):
                return None
            return Levels.learn(table, name)

        return cls(parts_of(term), tuple(levels(name) for name in parts_of(term)))

    @property
    def name(self) -> Name:
        """The column's name, or ``"price x brand"`` for an interaction."""
        return _joined(self.columns)

    @property
    def is_numeric(self) -> bool:
        """Whether none of its columns has levels."""
        return not self._factors

    @property
    def basis(self) -> Array:
        """Of shape (cells, coefficients): it turns the term's coefficients into one effect for each cell."""
        return reduce(np.kron, [contrasts(len(factor.labels)) for factor in self._factors], np.ones((1, 1)))

    @property
    def width(self) -> int:
        """The number of its coefficients."""
        return math.prod(max(len(factor.labels) - 1, 0) for factor in self._factors)

    @property
    def cells(self) -> list[Any]:
        """The label of each row of `basis`: a level, or a combination of levels. None for a numeric term."""
        if self.is_numeric:
            return [None]
        return [_joined(cell) for cell in itertools.product(*(factor.labels for factor in self._factors))]

    @property
    def _factors(self) -> list[Levels]:
        return [levels for levels in self.levels if levels is not None]

    def encode(self, table: Table) -> Array:
        """Its part of the design matrix, of shape (coefficients, rows), with NaN where a column is blank."""

        def encoded(name: Name, levels: Levels | None) -> Array:
            if levels is None:
                return table.column(name).numbers[None].copy()
            return level_codes(levels, levels.encode(table))

        return self.product(list(map(encoded, self.columns, self.levels)))

    @staticmethod
    def product(parts: Sequence[Array]) -> Array:
        """The interaction of columns, each of shape (its coefficients, rows): every product of one row of each."""
        product, *others = parts
        for part in others:
            product = (product[:, None] * part).reshape(len(product) * len(part), part.shape[1])
        return product


def _joined(labels: Sequence[Any]) -> Any:
    return labels[0] if len(labels) == 1 else " x ".join(map(str, labels))


def level_codes(levels: Levels, positions: Array, blank: float = np.nan) -> Array:
    """The contrasts of each row's level, of shape (levels - 1, rows). A position of -1 gives `blank`."""
    basis = contrasts(len(levels.labels)).T
    return np.column_stack([basis, np.full(len(basis), blank)]).take(positions, axis=1)


def encode_terms(terms: Sequence[Term], table: Table) -> Array:
    """The design matrix, of shape (coefficients, rows)."""
    return np.concatenate([np.empty((0, len(table))), *(term.encode(table) for term in terms)])


def coefficient_names(terms: Sequence[Term]) -> tuple[str, ...]:
    """A name for each row of the design matrix."""
    return tuple(
        str(term.name) if term.is_numeric else f"{term.name} (contrast {i + 1})"
        for term in terms
        for i in range(term.width)
    )


def effects(terms: Sequence[Term], coefficients: Array) -> tuple[Array, list[Name], list[Any]]:
    """Shape (..., coefficients) as effects of shape (..., cells), with each cell's variable and level."""
    ends = np.cumsum([term.width for term in terms])
    by_term = np.split(coefficients, ends[:-1], axis=-1)
    values = [piece @ term.basis.T for term, piece in zip(terms, by_term, strict=True)]
    variables = [term.name for term in terms for _ in term.cells]
    levels = [cell for term in terms for cell in term.cells]
    return np.concatenate(values, axis=-1), variables, levels


def aliased(terms: Sequence[Term], gram: Array) -> list[Term]:
    """The terms that take part in an exact linear dependence: those that load on the null space of `gram`.

    `gram` holds the cross-products of the design matrix, and has shape (coefficients, coefficients).
    """
    scale = np.sqrt(np.maximum(np.diag(gram), 1e-300))
    eigenvalues, eigenvectors = np.linalg.eigh(gram / np.outer(scale, scale))
    null_space = eigenvectors[:, eigenvalues < _ZERO_EIGENVALUE]
    involved = (null_space**2).sum(axis=1) > _ZERO_LOADING
    term_of = np.repeat(np.arange(len(terms)), [term.width for term in terms])
    return [terms[i] for i in np.unique(term_of[involved])]
