"""The conditional logit's information matrix, summed over every choice set or estimated from a sample of them.

With N_t picks from set t, and ``m_t = Σ_j p_tj x_tj``, it can be written in two ways::

    Σ_t N_t (Σ_j p_tj x_tj x_tj' - m_t m_t')  =  Σ_t N_t Σ_{j<l} p_tj p_tl (x_tj - x_tl)(x_tj - x_tl)'

A Newton step needs the exact score but only a rough information, which would otherwise cost the most. In a
balanced experiment any few sets will do. Where attributes are built around each respondent's own trip or bill, a
few sets hold much of the information, and segments face different sets. A small sample then makes steps
overshoot, and EM takes several times the passes. No choice made here moves the optimum, which depends on the
score alone.

In `at`, `probability` is p, of shape (..., places, sets), and `picks` is N, of shape (..., sets). The result has
shape (..., coefficients, coefficients). `extent` is how many numbers per segment that works through.
"""

from typing import NamedTuple, Self

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.families.backend import NUMPY
from bayesseg.stats.sampling import priority_sample

# A sample has several sets per coefficient, so that it has full rank. It is doubled until each column shows this
# share of its mean square, since too little information makes a step overshoot.
_FEWEST_SAMPLED = 64
_SAMPLED_PER_COEFFICIENT = 6
_LEAST_VARIATION = 0.6
# Sets are uneven if their leverages' variance exceeds that under normal attributes by this. The excess is near
# or below 0 in balanced experiments, and between 1 and 2 in two studies of travel times and costs.
_UNEVEN_FROM = 0.25
# Uneven sets are all summed if `PairSum` stores at most this many times the design.
_MOST_PAIR_STORAGE = 4
# Otherwise their sample is this many times as large.
_UNEVEN_SAMPLE_FACTOR = 8


class PairSum(NamedTuple):
    """The second form, over every set. It is one matrix product, which is fast for few places and coefficients.

    Attributes
    ----------
    first, second : ndarray of int, shape (pairs,)
        The places j and l.
    products : ndarray, shape (entries, pairs · sets)
        The upper triangle of ``(x_tj - x_tl)(x_tj - x_tl)'``.
    entry : ndarray of int, shape (coefficients, coefficients)
        Where each element of the matrix is in that triangle.
    """

    first: Array
    second: Array
    products: Array
    entry: Array

    @classmethod
    def of(cls, design: Array) -> Self:
        width, places, _ = design.shape
        first, second = np.triu_indices(places, 1)
        difference = (design[:, first] - design[:, second]).reshape(width, -1)
        row, column = np.triu_indices(width)
        entry = np.empty((width, width), int)
        entry[row, column] = entry[column, row] = np.arange(len(row))
        return cls(first, second, difference[row] * difference[column], entry)

    @property
    def extent(self) -> int:
        return self.products.shape[1] // 2

    def at(self, probability: Array, picks: Array) -> Array:
        weight = probability.take(self.first, axis=-2)
        weight *= probability.take(self.second, axis=-2)
        weight *= picks[..., None, :]
        flat = weight.reshape(*picks.shape[:-1], self.products.shape[1])
        return NUMPY.dot(flat, self.products.T)[..., self.entry]


class SetSum(NamedTuple):
    """The first form, over every set or a sample.

    Attributes
    ----------
    design : ndarray, shape (coefficients, places, summed sets)
    sampled : ndarray of int, or None
        The sets that are summed; None for all.
    shares : ndarray shaped like `sampled`, or None
        All the picks are dealt over the sample in these shares, since a small segment may have made none there.
    """

    design: Array
    sampled: Array | None = None
    shares: Array | None = None

    @classmethod
    def of_sample(cls, design: Array, sampled: Array, weights: Array) -> Self:
        return cls(design.take(sampled, axis=-1), sampled, (weights / weights.sum()).astype(design.dtype))

    @property
    def extent(self) -> int:
        return self.design.size // 2

    def at(self, probability: Array, picks: Array) -> Array:
        if self.sampled is not None:
            probability = probability.take(self.sampled, axis=-1)
            picks = picks.sum(axis=-1, keepdims=True) * self.shares
        x = self.design
        flat = x.reshape(len(x), x[0].size)
        root = np.sqrt(picks)[..., None, :]
        weighted = (probability * root)[..., None, :, :] * x  # √N p x
        mean = weighted.sum(axis=-2)  # √N m
        weighted *= root[..., None, :]  # N p x
        return NUMPY.dot(weighted.reshape(*picks.shape[:-1], *flat.shape), flat.T) - mean @ mean.mT


type Information = PairSum | SetSum


def information_for(design: Array, offered: Array, shuffled: Array) -> Information:
    """The cheapest sum that gives good Newton steps on these sets.

    Parameters
    ----------
    design : ndarray, shape (coefficients, places, sets)
        It is 0 where a set lacks a place.
    offered : ndarray of bool, shape (places, sets)
    shuffled : ndarray of int, shape (sets,)
        The sets in a random order, which depends only on their content.
    """
    width, places, sets = design.shape
    count = max(_FEWEST_SAMPLED, _SAMPLED_PER_COEFFICIENT * width)
    if count >= sets:
        return SetSum(design)
    variation = np.einsum("cps,cps->cs", design, design)
    leverage = _leverage(variation - design.sum(axis=1) ** 2 / offered.sum(axis=0))
    # With normal attributes, a leverage is a χ² over its degrees of freedom.
    normal_variance = 2 / (width * max(places - 1, 1))
    if leverage.var() > normal_variance + _UNEVEN_FROM:
        return _for_uneven(design, leverage, shuffled, _UNEVEN_SAMPLE_FACTOR * count)
    while count < sets:
        sampled = shuffled[:count]
        if (variation[:, sampled].mean(axis=1) >= _LEAST_VARIATION * variation.mean(axis=1)).all():
            return SetSum.of_sample(design, sampled, np.ones(count))
        count *= 2
    return SetSum(design)


def _leverage(squares: Array) -> Array:
    """Each set's relative size, with a mean of 1, from sums of squares within sets, of shape (columns, sets)."""
    mean = squares.mean(axis=1)
    varies = mean > 0
    return (squares[varies] / mean[varies, None]).sum(axis=0) / max(int(varies.sum()), 1)


def _for_uneven(design: Array, leverage: Array, shuffled: Array, count: int) -> Information:
    """Every set where that is cheap, and otherwise `count` sets, among which the largest are sure to be."""
    width, places, sets = design.shape
    # That is ``pairs · entries / (places · coefficients)``.
    if (places - 1) * (width + 1) / 4 <= _MOST_PAIR_STORAGE:
        return PairSum.of(design)
    if count >= sets:
        return SetSum(design)
    # Small sets need a chance too: under large coefficients, only they are still close calls.
    rows, factors = priority_sample(leverage[shuffled] + 0.5, count)
    return SetSum.of_sample(design, shuffled[rows], factors)
