"""Whether bare codes such as 1 to 5 are ratings, judged by how they go with the other answers.

Other answers change smoothly along a rating: in a line or, through response styles, in a U. Along nominal
codes they jump about. So the chi-square of a column with the others is split by orthogonal polynomials, and
the share of the rough ones is compared with what an arbitrary order would give them.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from bayesseg.base.arrays import Array, Name, fingerprint
from bayesseg.data.table import Table
from bayesseg.stats.sampling import systematic_sample

_RESPONDENTS = 4000
_PARTNERS = 30
_STANDARD_ERRORS = 5


def unordered(table: Table, names: Sequence[Name], frequency: Array | None) -> set[Name]:
    """Those of these short scales whose codes go with the others' in no order."""
    names = sorted(names, key=repr)
    if len(names) < 2:
        return set()
    rows = _sample([table.column(name).numbers for name in names[:_PARTNERS]], frequency)
    bases = [_polynomials(table.column(name).numbers[rows]) for name in names]
    partners = np.concatenate(bases[:_PARTNERS])
    owner = np.repeat(np.arange(len(bases[:_PARTNERS])), [len(basis) for basis in bases[:_PARTNERS]])
    squares = partners**2
    evidence, batteries = {}, defaultdict(list)
    for position, (name, basis) in enumerate(zip(names, bases, strict=True)):
        if len(basis) < 2:
            continue
        variance = (basis**2 @ squares.T)[:, owner != position]
        excess = np.where(variance > 0, (basis @ partners.T)[:, owner != position] ** 2, 0)
        excess = excess / np.maximum(variance, 1e-12) - (variance > 0)
        rough = excess[min(2, len(basis) - 1) :]
        evidence[name] = np.array([rough.sum(), rough.size, excess.sum() * len(rough) / len(basis)])
        batteries[len(basis)].append(name)
    found = {name for name in evidence if _is_rough(evidence[name], 1.0)}
    for battery in batteries.values():
        # One order may be smooth by luck, but not those of a whole battery. Real ratings stay near 0.1 to 0.25.
        if len(battery) > 2 and _is_rough(np.sum([evidence[name] for name in battery], axis=0), 0.4):
            found.update(battery)
    return found


def _is_rough(evidence: Array, share: float) -> bool:
    excess, freedom, if_arbitrary = evidence
    return bool(excess > _STANDARD_ERRORS * np.sqrt(2 * freedom) and excess > share * if_arbitrary)


def _sample(columns: Sequence[Array], frequency: Array | None) -> Array:
    """Rows at even steps through an order that depends on their content alone."""
    order = fingerprint(columns, len(columns[0])).argsort()
    counts = np.ones(len(order)) if frequency is None else frequency[order]
    size = int(min(max(counts.cumsum()[-1], 1), _RESPONDENTS))
    return order[systematic_sample(counts, size, exact_ties=True)]


def _polynomials(numbers: Array) -> Array:
    """Degrees from 1 by respondents: orthonormal over those who answered, and 0 for the others."""
    seen = ~np.isnan(numbers)
    values, position, counts = np.unique(numbers[seen], return_inverse=True, return_counts=True)
    root = np.sqrt(counts)[:, None]
    basis = np.zeros((max(len(values) - 1, 0), len(numbers)))
    if len(basis):
        powers = np.vander(np.linspace(-1, 1, len(values)), increasing=True)
        basis[:, seen] = (np.linalg.qr(powers * root)[0] / root)[position, 1:].T * np.sqrt(counts.sum())
    return basis
