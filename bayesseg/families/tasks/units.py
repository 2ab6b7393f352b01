"""Which part-worths a design identifies, and the standard units in which they are fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.record import Saved
from bayesseg.base.wording import some
from bayesseg.columns.terms import Term, aliased, coefficient_names, contrasts
from bayesseg.data.answers import Ragged
from bayesseg.data.column import answer_key
from bayesseg.data.table import Table
from bayesseg.families.tasks.attributes import NONE, Attributes, blank_term
from bayesseg.families.tasks.picks import last_place
from bayesseg.stats.sampling import evenly_spaced

type Sign = int | tuple[Any, ...]


@dataclass(frozen=True)
class Design:
    """The fitted tasks: attributes as tasks by places by coefficients, the places shown, and task weights."""

    x: Array
    shown: Array
    weights: Array
    rows: Array  # the table's row at each place; -1 where there is none, or the task has no weight

    @classmethod
    def of(cls, answers: Ragged, weights: Array, follow_up: bool) -> Self:
        shown = answers.shown | (follow_up & last_place(answers.answer))
        return cls(
            answers.design["x"], shown, weights, np.where(weights[:, None] > 0, answers.design["rows"], -1)
        )

    def gram(self, centre: Array | None = None) -> Array:
        """The covariance of the coefficients' columns within tasks."""
        total = np.zeros((self.x.shape[-1],) * 2)
        for start in range(0, len(self.x), size := 1 + 100_000 // self.x[0].size):
            x, shown, weights = (each[start : start + size] for each in (self.x, self.shown, self.weights))
            x, share = _relative(x, centre), shown / shown.sum(axis=1, keepdims=True)
            x -= share[:, None] @ x
            x *= np.sqrt(share * weights[:, None])[..., None]
            total += x.reshape(-1, len(total)).T @ x.reshape(-1, len(total))
        return total / self.weights.sum()


@dataclass(frozen=True, eq=False)
class Units(Saved, kind="choice_units"):
    """The user's part-worths are `basis` times the coefficients, of which the `signed` ones come last.

    With a None, products are measured from `centre`. Its constant is then the worth of nothing against an
    average product, whatever the attributes' offsets.
    """

    centre: Array | None
    basis: Array
    free: tuple[str, ...]
    signed: tuple[str, ...]

    @classmethod
    def learn(cls, attributes: Attributes, design: Design, signs: Mapping[Name, Sign], table: Table) -> Self:
        """Numeric attributes get the unit of their spread within tasks, which must identify them."""
        positions, centre = attributes.positions(), None
        numeric = [term for term in attributes.named if not all(term.levels)]
        if attributes.none:
            products = (design.shown & (design.x[..., -1] == 0)) * design.weights[:, None]
            mean, centre = np.tensordot(products, design.x, 2), np.zeros(attributes.width)
            for term in numeric:
                centre[positions[term]] = mean[positions[term]] / max(products.sum(), 1e-300)
        gram = design.gram(centre)
        _refuse_unidentified(positions, gram)
        basis, is_signed = np.eye(len(gram)), np.zeros(len(gram), bool)
        for term in numeric:
            own, lower = (
                positions[term],
                [i for t in _absorbing(term, attributes, signs) for i in positions[t]],
            )
            if lower:
                basis[np.ix_(lower, own)] = -np.linalg.solve(
                    gram[np.ix_(lower, lower)], gram[np.ix_(lower, own)]
                )
            basis[:, own] /= np.sqrt(np.trace(basis[:, own].T @ gram @ basis[:, own]))
        names = np.array(coefficient_names(attributes.terms), object)
        for term in (term for term in attributes.named if term.name in signs):
            own, sign = positions[term], signs[term.name]
            is_signed[own] = True
            if term.is_numeric:
                basis[:, own] *= _direction(term, sign)
            else:
                basis[np.ix_(own, own)] = _steps(term, sign, table)
                names[own] = [f"{term.name} (step {i + 1})" for i in range(len(own))]
        order = is_signed.argsort(kind="stable")
        return cls(centre, basis[:, order], tuple(names[~is_signed]), tuple(names[is_signed]))

    def standardised(self, x: Array) -> Array:
        """Tasks by places by coefficients, relative to each task's first place, which changes no probability."""
        return (_relative(x, self.centre).reshape(-1, len(self.basis)) @ self.basis).reshape(x.shape)

    def partworths(self, coefficients: Array) -> Array:
        partworth = coefficients @ self.basis.T
        if self.centre is not None:
            partworth[..., -1] += partworth @ self.centre
        return partworth


def identified(attributes: Attributes, design: Design, table: Table) -> Attributes:
    """The attributes with only the None and blank terms that the design has."""
    x, rows, positions = design.x, design.rows, attributes.positions()
    products = (rows >= 0) & (x[..., -1] == 0)
    none = bool(x[..., -1][design.shown].any())
    found = None if none else _none_as_zeros(attributes, design, table)
    zeros, dummies = found or (np.zeros_like(products), ())
    attributes = attributes.with_values(table, rows[products & ~zeros])
    kept, partial = [*attributes.named, *([NONE] * none)], dict(attributes.partial)
    gram = design.gram() if attributes.blanks else np.empty((0, 0))
    for name in attributes.blanks:
        blank = x[..., positions[term := blank_term(name)][0]] > 0
        if ((blank & products).any(axis=1) & (~blank & products).any(axis=1)).any():
            at = np.concatenate([positions[each] for each in (*kept, term)])
            kept += [] if term in aliased([*kept, term], gram[np.ix_(at, at)]) else [term]
        elif name in attributes.means:
            # Hidden from a whole task, a price is not free: against the None it counts as the average.
            partial[name] = attributes.means[name]
    blanks = tuple(name for name in attributes.blanks if blank_term(name) in kept)
    return replace(
        attributes, partial=partial, blanks=blanks, none=none, zeros_are_none=bool(found), dummies=dummies
    )


def _absorbing(term: Term, attributes: Attributes, signs: Mapping[Name, Sign]) -> list[Term]:
    """The terms that take up an offset in this one's numbers. It is measured from what they explain.

    Otherwise prices near 1,000 would need vast constants, which the prior would hold back.
    """
    found = [other for other in attributes.named if set(other.columns) < set(term.columns)]
    if any(attributes.partial.get(name) == 0 for name in term.columns if name in attributes.tested):
        nominal = [other for other in attributes.named if all(other.levels) and other.name not in signs]
        found += [*nominal, *map(blank_term, attributes.blanks)]
    return list(dict.fromkeys([*found, *([NONE] if found and attributes.none else [])]))


def _relative(x: Array, centre: Array | None) -> Array:
    if centre is not None:
        x = x - (1 - x[..., -1:]) * centre
    return x - x[:, :1]


def _none_as_zeros(
    attributes: Attributes, design: Design, table: Table
) -> tuple[Array, tuple[Name, ...]] | None:
    """The places of a None that is written as zeros, and the dummies that stand in for its constant.

    There must be one in every task, and an attribute such as the price that is zero nowhere else.
    """
    if any(attributes.levels.values()) or design.x[0][design.shown[0]].any(axis=-1).all():
        return None
    zeros = (np.vecdot(design.x, design.x) == 0) & design.shown
    if (zeros.sum(axis=1) != 1).any():
        return None
    # A few hundred tasks tell a price from a dummy, and whether the dummies add up to a constant.
    some_tasks = evenly_spaced(len(zeros), 100 + 4 * attributes.width, include_last=True)
    products = design.x[some_tasks][(design.shown & ~zeros)[some_tasks]]
    if not len(products) or not (products.all(axis=0) & (np.ptp(products, axis=0) > 0)).any():
        return None
    solution = np.linalg.lstsq(products, np.ones(len(products)))[0]
    if np.abs(products @ solution - 1).max() > 1e-6:
        table.note(
            "Every task has one row of zeros, which was taken as a product that costs and offers nothing. "
            "If it is the None alternative, leave its attributes blank, so that it gets a constant of its own."
        )
        return zeros, ()
    pairs = zip(attributes.named, solution, products.T, strict=False)
    dummies = tuple(t.name for t, value, x in pairs if abs(value - 1) < 1e-6 and np.isin(x, (0, 1)).all())
    return zeros, dummies if len(dummies) == np.count_nonzero(solution.round(6)) > 1 else ()


def _refuse_unidentified(positions: Mapping[Term, Array], gram: Array) -> None:
    if constant := [term.name for term, own in positions.items() if not gram.diagonal()[own].any()]:
        raise DataError(
            f"The attribute {some(constant, 20)} is constant within every task, so choices say nothing about "
            "it. Leave it out; if it describes the respondent, make it a covariate."
        )
    if collinear := aliased(list(positions), gram):
        raise DataError(
            f"The attributes {some([term.name for term in collinear], 20)} are collinear within tasks, so their "
            "part-worths cannot be told apart. Leave one out, or join them into one attribute."
        )


def _direction(term: Term, sign: Sign) -> int:
    if isinstance(sign, Sequence):
        raise DataError(
            f'The attribute {term.name!r} is numeric. Give it the sign "negative" or "positive", '
            "or list it in categorical= to order its values."
        )
    return sign


def _steps(term: Term, sign: Sign, table: Table) -> Array:
    """The term's contrasts from the gains between neighbouring levels."""
    assert term.levels[0] is not None
    labels = term.levels[0].labels
    keys = [answer_key(label) for label in labels]
    if isinstance(sign, Sequence):
        order = [key for key in map(answer_key, sign) if key in keys]
    elif getattr(table.column(term.name).series.dtype, "ordered", False):
        order = keys[::sign]
    elif not any(isinstance(label, str) for label in labels):
        order = [answer_key(label) for label in sorted(labels)[::sign]]
    else:
        order = []
    if sorted(order) != sorted(keys):
        raise DataError(
            f"signs= must list each level of {term.name!r} once, from the least liked to the most. "
            f"They are {some(labels, 20)}."
        )
    rank = np.array([order.index(key) for key in keys])
    return contrasts(len(keys)).T @ (rank[:, None] > np.arange(len(keys) - 1))
