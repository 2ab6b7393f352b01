"""Standardisation of a choice design: the linear map from fitted coefficients to the user's part-worths.

One prior must suit prices in cents and in thousands, so the model is fitted to a rescaled design matrix.
The same map turns sign and order constraints into coefficients that need only be positive.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.record import Saved
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import some
from bayesseg.columns.terms import Term, coefficient_names, contrasts
from bayesseg.data.column import answer_key
from bayesseg.data.table import Table
from bayesseg.families.tasks.attributes import NONE, Attributes, blank_term
from bayesseg.families.tasks.identification import ChoiceDesign, differenced, refuse_unidentified

# 1 or -1, or an attribute's levels from the least liked to the most.
type Sign = int | tuple[Name, ...]


@dataclass(frozen=True, eq=False)
class Standardisation(Saved, kind="choice_units"):
    """The reparametrisation ``part-worths = basis @ coefficients``, with the design ``(x - centre) @ basis``.

    Attributes
    ----------
    centre : ndarray of shape (coefficients,), or None
        In a design with a None, the mean of each numeric column over the products. The None's coefficient is
        then the worth of nothing against an average product, whatever the attributes' offsets.
    basis : ndarray, shape (coefficients, coefficients)
        Gives each numeric term a standard deviation of 1 within tasks, and applies the signs.
    free, signed : tuple of str
        The names of the unconstrained coefficients, which come first, and of those that must be positive.
    """

    centre: Array | None
    basis: Array
    free: tuple[str, ...]
    signed: tuple[str, ...]

    @classmethod
    def learn(
        cls, attributes: Attributes, design: ChoiceDesign, signs: Mapping[Name, Sign], table: Table
    ) -> Self:
        """Standardise the fitted design, or refuse it if it does not identify the part-worths."""
        positions = attributes.positions()
        centre = _average_product(attributes, design) if attributes.none else None
        covariance = design.within_covariance(centre)
        refuse_unidentified(positions, covariance)
        basis = _unit_variance_basis(attributes, covariance, signs)
        names = np.array(coefficient_names(attributes.terms), object)
        is_signed = np.zeros(len(basis), bool)
        for term in attributes.named:
            if term.name not in signs:
                continue
            columns = positions[term]
            is_signed[columns] = True
            if term.is_numeric:
                basis[:, columns] *= _slope_sign(term, signs[term.name])
            else:
                basis[np.ix_(columns, columns)] = _ordered_steps(term, signs[term.name], table)
                names[columns] = [f"{term.name} (step {i + 1})" for i in range(len(columns))]
        signed_last = is_signed.argsort(kind="stable")
        return cls(centre, basis[:, signed_last], tuple(names[~is_signed]), tuple(names[is_signed]))

    def standardised(self, x: Array) -> Array:
        """The design that the coefficients multiply. Both have shape (tasks, places, coefficients)."""
        rows = differenced(x, self.centre).reshape(-1, len(self.basis))
        return (rows @ self.basis).reshape(x.shape)

    def partworths(self, coefficients: Array) -> Array:
        """The coefficients, of shape (..., coefficients), in the attributes' own units."""
        partworths = coefficients @ self.basis.T
        if self.centre is not None:
            partworths[..., -1] += partworths @ self.centre
        return partworths


def _terms_with_numbers(attributes: Attributes) -> list[Term]:
    """The slopes, and the interactions that have a numeric column."""
    return [term for term in attributes.named if not all(term.levels)]


def _average_product(attributes: Attributes, design: ChoiceDesign) -> Array:
    """The weighted mean of each numeric column over the places other than the None, and 0 for the rest."""
    positions = attributes.positions()
    is_product = design.shown & (design.x[..., -1] == 0)
    weights = is_product * design.weights[:, None]
    totals = np.tensordot(weights, design.x, 2)
    centre = np.zeros(attributes.width)
    for term in _terms_with_numbers(attributes):
        centre[positions[term]] = totals[positions[term]] / max(weights.sum(), 1e-300)
    return centre


def _unit_variance_basis(attributes: Attributes, covariance: Array, signs: Mapping[Name, Sign]) -> Array:
    """Replace each numeric term by its residual on the `_absorbing` terms, scaled to a total variance of 1."""
    positions = attributes.positions()
    basis = np.eye(len(covariance))
    for term in _terms_with_numbers(attributes):
        columns = positions[term]
        absorbing = [i for other in _absorbing(term, attributes, signs) for i in positions[other]]
        if absorbing:
            cross = np.ix_(absorbing, columns)
            basis[cross] = -np.linalg.solve(covariance[np.ix_(absorbing, absorbing)], covariance[cross])
        variance = np.trace(basis[:, columns].T @ covariance @ basis[:, columns])
        basis[:, columns] /= np.sqrt(variance)
    return basis


def _absorbing(term: Term, attributes: Attributes, signs: Mapping[Name, Sign]) -> list[Term]:
    """The terms whose part-worths would change if a constant were added to this term's numbers.

    They are an interaction's lower-order terms and, where a blank counts as 0, whatever may mark the blank.
    Were they not partialled out, prices near 1,000 would need vast constants, which the prior would hold back.
    """
    absorbing = [other for other in attributes.named if set(other.columns) < set(term.columns)]
    numeric_columns = [name for name in term.columns if name in attributes.tested]
    if any(attributes.partial.get(name) == 0 for name in numeric_columns):
        absorbing += [other for other in attributes.named if all(other.levels) and other.name not in signs]
        absorbing += map(blank_term, attributes.blanks)
    if absorbing and attributes.none:
        absorbing.append(NONE)
    return list(dict.fromkeys(absorbing))


def _slope_sign(term: Term, sign: Sign) -> int:
    if isinstance(sign, Sequence):
        raise DataError(
            f'The attribute {term.name!r} is numeric. Give it the sign "negative" or "positive", '
            f"or list it in {keyword('categorical')} to order its values."
        )
    return sign


def _ordered_steps(term: Term, sign: Sign, table: Table) -> Array:
    """The map from the gains between neighbouring levels to the term's contrasts, of shape (contrasts, gains)."""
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
    includes_gain = rank[:, None] > np.arange(len(keys) - 1)
    return contrasts(len(keys)).T @ includes_gain
