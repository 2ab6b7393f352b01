"""Whether bare codes such as 1 to 5 are ratings, judged by how they go with the other answers.

Other answers change smoothly along a rating: in a line or, through response styles, in a U. Along nominal
codes they jump about. So the chi-square of a column with each of its partners is split by orthogonal
polynomials. With ``p_d`` the column's polynomial of degree d, and ``q`` one of a partner's, a component is

    z² = (Σ_i p_d(x_i) q(y_i))² / Σ_i p_d(x_i)² q(y_i)²,

which averages 1 under independence. Its *excess* is z² - 1. An arbitrary order spreads the excess evenly over the
degrees, whereas a rating has nearly all of it in the first two.

A code for no answer also makes the others jump, and so do people who give one answer throughout a battery. Neither
makes a rating nominal.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import batched

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.columns.bare_codes import stem
from bayesseg.columns.off_scale import strays
from bayesseg.columns.point_labels import numbered
from bayesseg.data.end_points import sampled_rows
from bayesseg.data.table import Table

# Bounds on the work. So many respondents show any association that would matter to a segmentation.
_RESPONDENTS = 4000
_PARTNERS = 30
# A survey has hundreds of columns, of which none should be retyped by chance.
_STANDARD_ERRORS = 5
# The rough degrees' excess, as a share of what an arbitrary order would give them, past which codes are
# nominal. Real ratings stay near 0.1 to 0.25. One order may be smooth by luck, but not those of a whole battery.
_ROUGH_COLUMN = 1.0
_ROUGH_BATTERY = 0.4
_FEWEST_IN_BATTERY = 3
# Two questions whose codes agree this far beyond chance (Cohen's kappa) are one question asked twice.
_COPY_KAPPA = 0.5
# So many rows show whether one column is a recode of another, if each pair of answers has several of them.
_ROWS_FOR_RECODE = 300
_ROWS_PER_PAIR = 10
# The share of the excess that must be linear to overrule a name. If the other answers vary in one dimension, five
# codes in an arbitrary order reach it 4% of the time, four codes 11%, and three 30%, which is too often.
_LINEAR_SHARE = 0.8
_FEWEST_FOR_LINE = 4
# If more than this share give one answer throughout, that is what the questions are about, as loyalty to a brand is.
_MOST_STRAIGHT_LINERS = 0.3


def unordered(table: Table, names: Sequence[Name], frequency: Array | None) -> set[Name]:
    """Those of these short scales whose codes go with the others' in no order."""
    names = sorted(names, key=repr)
    if len(names) < 2:
        return set()
    rows = _sample(table, names[:_PARTNERS], frequency)
    answers = np.array([_ratings(table, name, rows) for name in names])
    sizes = [len(table.column(name).tally[0]) for name in names]
    nominal = _rough(names, answers, sizes)
    return nominal and nominal & _rough(names, _without_straight_lines(names, answers), sizes)


def _rough(names: Sequence[Name], answers: Array, sizes: Sequence[int]) -> set[Name]:
    """The columns along whose codes the other answers jump about, alone or with those that have as many codes."""
    bases = [_polynomials(numbers) for numbers in answers]
    owner = np.repeat(np.arange(len(bases[:_PARTNERS])), [len(basis) for basis in bases[:_PARTNERS]])
    excesses = _excesses(bases, bases[:_PARTNERS])
    roughness = {}
    batteries = defaultdict(list)
    for position, (name, excess) in enumerate(zip(names, excesses, strict=True)):
        if len(excess) > 1:
            is_copy = _are_copies(answers[position], answers[:_PARTNERS])
            roughness[name] = _roughness(excess[:, ~is_copy[owner]])
            batteries[sizes[position]].append(name)
    nominal = {name for name in roughness if _is_rough(roughness[name], _ROUGH_COLUMN)}
    for battery in batteries.values():
        together = np.sum([roughness[name] for name in battery], axis=0)
        if len(battery) >= _FEWEST_IN_BATTERY and _is_rough(together, _ROUGH_BATTERY):
            nominal.update(battery)
    return nominal


def follows_battery(table: Table, name: Name, ratings: Sequence[Name], frequency: Array | None) -> bool:
    """Whether those of the `ratings` that share this column's ends rise or fall in a line along its codes."""

    def ends(name: Name) -> tuple[float, float]:
        values, _ = table.column(name).tally
        return values[0], values[-1]

    battery = [rating for rating in sorted(ratings, key=repr) if ends(rating) == ends(name)][:_PARTNERS]
    if len(battery) + 1 < _FEWEST_IN_BATTERY:
        return False
    rows = _sample(table, [name, *battery], frequency)
    basis = _polynomials(_ratings(table, name, rows))
    if len(basis) + 1 < _FEWEST_FOR_LINE:
        return False
    partners = [_polynomials(_ratings(table, rating, rows)) for rating in battery]
    (excess,) = _excesses([basis], partners)
    linear = excess[0]
    return _is_significant(linear.sum(), linear.size) and bool(linear.sum() > _LINEAR_SHARE * excess.sum())


def _ratings(table: Table, name: Name, rows: Array) -> Array:
    """The column's numbers in these rows, without any that look like codes for no answer."""
    numbers = table.column(name).numbers[rows]
    codes = [parsed.number for answer in strays(table, name).doubted if (parsed := numbered(answer))]
    values, _ = table.column(name).tally
    # Codes in an arbitrary order are out of place at both ends.
    if values[0] in codes and values[-1] in codes and values[0] > 0:
        return numbers
    return np.where(np.isin(numbers, codes), np.nan, numbers)


def _without_straight_lines(names: Sequence[Name], answers: Array) -> Array:
    """The answers, blank for those who give one answer throughout a battery, but for as many as chance would give."""
    batteries: dict[tuple[str | None, float], list[int]] = defaultdict(list)
    for position, (name, last) in enumerate(zip(names, np.fmax.reduce(answers, axis=1), strict=True)):
        batteries[None, last].append(position)
        batteries[stem(name), last].append(position)
    kept = answers.copy()
    for positions in batteries.values():
        battery = answers[positions]
        answered = ~np.isnan(battery)
        first = np.fmin.reduce(battery)
        is_straight = (first == np.fmax.reduce(battery)) & (answered.sum(axis=0) >= _FEWEST_IN_BATTERY)
        if is_straight.mean() > _MOST_STRAIGHT_LINERS:
            continue
        for value in np.unique(first[is_straight]):
            shares = (battery == value).sum(axis=1) / np.maximum(answered.sum(axis=1), 1)
            by_chance = round(len(first) * shares.prod())
            kept[np.ix_(positions, np.flatnonzero(is_straight & (first == value))[by_chance:])] = np.nan
    return kept


def _are_copies(numbers: Array, partners: Array) -> Array:
    """Which partners mostly repeat these very codes, as the column itself does.

    Equal codes go together in every degree, whatever their order, so they would make any column look rough.
    """
    answered_both = np.maximum((~np.isnan(numbers) & ~np.isnan(partners)).sum(axis=1), 1)
    agreement = (numbers == partners).sum(axis=1) / answered_both
    _, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    by_chance = (counts**2).sum() / counts.sum() ** 2
    is_recode = _are_recodes(numbers[:_ROWS_FOR_RECODE], partners[:, :_ROWS_FOR_RECODE])
    return (agreement > by_chance + _COPY_KAPPA * (1 - by_chance)) | is_recode


def _are_recodes(numbers: Array, partners: Array) -> Array:
    """Where one of the two determines the other, as with a reversed or a collapsed scale."""

    def different(values: Array) -> Array:
        return 1 + (np.diff(np.sort(values, axis=1), axis=1) > 0).sum(axis=1)

    # Each has NaN where either has a gap. No two pairs of short-scale codes have the same irrational mix.
    ours, theirs = numbers + 0 * partners, partners + 0 * numbers
    pairs = different(ours + np.pi * theirs)
    is_enough = np.count_nonzero(~np.isnan(ours), axis=1) > _ROWS_PER_PAIR * pairs
    return is_enough & (pairs == np.maximum(different(ours), different(theirs)))


def _excesses(bases: Sequence[Array], partners: Sequence[Array]) -> Iterator[Array]:
    """z² - 1 for each basis, of shape (its degrees, all the partners' degrees); 0 where nobody answered both."""
    q = np.concatenate(partners)
    q_squared = q**2
    for batch in batched(bases, _PARTNERS):
        p = np.concatenate(batch)
        variance = p**2 @ q_squared.T
        z_squared = (p @ q.T) ** 2 / np.maximum(variance, 1e-12)
        ends = np.cumsum([len(basis) for basis in batch])
        yield from np.split(np.where(variance > 0, z_squared - 1, 0), ends[:-1])


def _roughness(excess: Array) -> Array:
    """The rough degrees' excess, their degrees of freedom, and their excess under an arbitrary order.

    Rough are the degrees from the third up or, with only three codes, the second.
    """
    rough = excess[min(2, len(excess) - 1) :]
    return np.array([rough.sum(), rough.size, excess.sum() * len(rough) / len(excess)])


def _is_rough(roughness: Array, share: float) -> bool:
    excess, freedom, if_arbitrary = roughness
    return _is_significant(excess, freedom) and bool(excess > share * if_arbitrary)


def _is_significant(excess: float, freedom: float) -> bool:
    """A chi-square has a variance of twice its degrees of freedom."""
    return bool(excess > _STANDARD_ERRORS * np.sqrt(2 * freedom))


def _sample(table: Table, names: Sequence[Name], frequency: Array | None) -> Array:
    return sampled_rows([table.column(name).numbers for name in names], frequency, _RESPONDENTS)


def _polynomials(numbers: Array) -> Array:
    """Degrees from 1 up, of shape (degrees, respondents): orthonormal over those who answered, 0 for the others."""
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if len(values) < 2:
        return np.zeros((0, len(numbers)))
    root = np.sqrt(counts)[:, None]
    powers = np.vander(np.linspace(-1, 1, len(values)), increasing=True)
    at_values = np.linalg.qr(powers * root)[0] / root * np.sqrt(counts.sum())
    # NaN sorts past the last value, where it finds a column of zeros.
    with_gap = np.column_stack([at_values.T[1:], np.zeros(len(values) - 1)])
    return with_gap.take(values.searchsorted(numbers), axis=1)
