"""Which part-worths a choice design identifies.

A conditional logit sees only differences between the alternatives of a task. So its coefficients are
identified if the covariance of the design matrix within tasks has full rank.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice
from bayesseg.base.wording import some
from bayesseg.columns.terms import Term, aliased
from bayesseg.data.answers import Ragged
from bayesseg.data.table import Table
from bayesseg.families.tasks.attributes import NONE, Attributes, blank_term
from bayesseg.families.tasks.picks import last_place
from bayesseg.stats.sampling import evenly_spaced

# The design matrix is worked through in pieces of this many numbers, so that no copy of it is made.
_CHUNK_CELLS = 100_000
# Rounding error in a least-squares fit that is exact.
_EXACT = 1e-6


@dataclass(frozen=True)
class ChoiceDesign:
    """The design matrix of the fitted tasks.

    Attributes
    ----------
    x : ndarray, shape (tasks, places, coefficients)
    shown : ndarray of bool, shape (tasks, places)
        Includes the None of a dual response.
    weights : ndarray, shape (tasks,)
    rows : ndarray of int, shape (tasks, places)
        The table's row at each place; -1 where there is none, or the task has no weight.
    """

    x: Array
    shown: Array
    weights: Array
    rows: Array

    @classmethod
    def of(cls, answers: Ragged, weights: Array, follow_up: bool) -> Self:
        shown = answers.shown
        if follow_up:
            shown = shown | last_place(answers.answer)
        rows = np.where(weights[:, None] > 0, answers.design["rows"], -1)
        return cls(answers.design["x"], shown, weights, rows)

    def within_covariance(self, centre: Array | None = None) -> Array:
        """The covariance of the columns within tasks, of shape (coefficients, coefficients).

        It is the weighted mean over tasks of ``Σ_j (x_j - mean x)(x_j - mean x)' / J`` for J alternatives,
        which is the logit's information per task where all part-worths are zero.
        """
        width = self.x.shape[-1]
        total = np.zeros((width, width))
        size = 1 + _CHUNK_CELLS // self.x[0].size
        for start in range(0, len(self.x), size):
            chunk = slice(start, start + size)
            share = self.shown[chunk] / self.shown[chunk].sum(axis=1, keepdims=True)
            x = differenced(self.x[chunk], centre)
            x -= share[:, None] @ x
            x *= np.sqrt(share * self.weights[chunk, None])[..., None]
            total += x.reshape(-1, width).T @ x.reshape(-1, width)
        return total / self.weights.sum()


def differenced(x: Array, centre: Array | None) -> Array:
    """The design as differences from each task's first place, which changes no probability.

    Given a `centre`, the last column of `x` marks the None, and the other places are centred first.
    """
    if centre is not None:
        x = x - (1 - x[..., -1:]) * centre
    return x - x[:, :1]


def identified(attributes: Attributes, design: ChoiceDesign, table: Table) -> Attributes:
    """Pare the result of `Attributes.learn` down to the None and blank terms that the design identifies."""
    none_column = design.x[..., -1]
    has_none = bool(none_column[design.shown].any())
    products = (design.rows >= 0) & (none_column == 0)
    zeros = None if has_none else _none_as_zeros(attributes, design, table)
    real_products = products if zeros is None else products & ~zeros.places
    attributes = attributes.with_values(table, design.rows[real_products])
    blanks, partial = _identified_blanks(attributes, design, products, has_none)
    return replace(
        attributes,
        partial=partial,
        blanks=blanks,
        none=has_none,
        zeros_are_none=zeros is not None,
        dummies=() if zeros is None else zeros.dummies,
    )


def refuse_unidentified(positions: Mapping[Term, Array], covariance: Array) -> None:
    """Refuse attributes that are constant or collinear, given their `covariance` within tasks."""
    variance = covariance.diagonal()
    if constant := [term.name for term, columns in positions.items() if not variance[columns].any()]:
        raise DataError(
            f"The attribute {some(constant, 20)} is constant within every task, so choices say nothing about "
            "it. Leave it out; if it describes the respondent, make it a covariate."
        )
    if collinear := [term.name for term in aliased(list(positions), covariance)]:
        raise DataError(
            f"The attributes {some(collinear, 20)} are collinear within tasks, so their "
            "part-worths cannot be told apart. Leave one out, or join them into one attribute."
        )


def _identified_blanks(
    attributes: Attributes, design: ChoiceDesign, products: Array, has_none: bool
) -> tuple[tuple[Name, ...], dict[Name, float]]:
    """The fields ``blanks`` and ``partial`` of the attributes.

    A blank gets a part-worth if it meets a filled-in product in some task, and no other term measures it.
    """
    stand_ins = dict(attributes.partial)
    if not attributes.blanks:
        return (), stand_ins
    positions = attributes.positions()
    covariance = design.within_covariance()
    kept = [*attributes.named, NONE] if has_none else [*attributes.named]
    for name in attributes.blanks:
        term = blank_term(name)
        blank = design.x[..., positions[term][0]] > 0
        is_mixed = (blank & products).any(axis=1) & (~blank & products).any(axis=1)
        if is_mixed.any():
            columns = np.concatenate([positions[other] for other in (*kept, term)])
            if term not in aliased([*kept, term], covariance[np.ix_(columns, columns)]):
                kept.append(term)
        elif name in attributes.means:
            # Hidden from a whole task, a price is not free: against the None it counts as the average.
            stand_ins[name] = attributes.means[name]
    return tuple(name for name in attributes.blanks if blank_term(name) in kept), stand_ins


class _NoneAsZeros(NamedTuple):
    places: Array  # shape (tasks, places): where the None is
    dummies: tuple[Name, ...]  # the columns that stand in for its constant


def _none_as_zeros(attributes: Attributes, design: ChoiceDesign, table: Table) -> _NoneAsZeros | None:
    """Find a None that is written as a row of zeros.

    There must be one in every task, and an attribute such as the price that is zero nowhere else.
    """
    has_nominal = any(attributes.levels.values())
    first_task = design.x[0][design.shown[0]]
    if has_nominal or first_task.any(axis=-1).all():
        return None
    zeros = (np.vecdot(design.x, design.x) == 0) & design.shown
    if (zeros.sum(axis=1) != 1).any():
        return None
    # A few hundred tasks tell a price from a dummy, and whether the dummies add up to a constant.
    sampled = evenly_spaced(len(zeros), 100 + 4 * attributes.width, include_last=True)
    products = design.x[sampled][(design.shown & ~zeros)[sampled]]
    if not len(products):
        return None
    like_a_price = products.all(axis=0) & (np.ptp(products, axis=0) > 0)
    if not like_a_price.any():
        return None
    to_constant = np.linalg.lstsq(products, np.ones(len(products)))[0]
    if np.abs(products @ to_constant - 1).max() <= _EXACT:
        return _NoneAsZeros(zeros, _dummies(attributes, products, to_constant))
    table.note(
        Notice(
            "none_without_constant",
            "Every task has one row of zeros, which was taken as a product that costs and offers nothing. "
            "If it is the None alternative, leave its attributes blank, so that it gets a constant of its own.",
        )
    )
    return _NoneAsZeros(zeros, ())


def _dummies(attributes: Attributes, products: Array, to_constant: Array) -> tuple[Name, ...]:
    """The 0/1 columns of which every product has just one, given that ``products @ to_constant`` is 1."""
    dummies = tuple(
        term.name
        for term, weight, column in zip(attributes.named, to_constant, products.T, strict=False)
        if abs(weight - 1) < _EXACT and np.isin(column, (0, 1)).all()
    )
    used = np.count_nonzero(to_constant.round(6))
    return dummies if len(dummies) == used > 1 else ()
