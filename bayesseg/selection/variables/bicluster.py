"""Groups of respondents together with the answers that they share.

As in repeated Bimax (Dolnicar et al. 2012), blocks of ticks are found one after another, and each block's
people leave before the next. Here a block is ranked by how unlikely it is by chance, not by its width.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.columns.ticks import is_unticked
from bayesseg.latent_class.problem import Problem
from bayesseg.selection.candidates import Candidates, respondents
from bayesseg.selection.variables.verdict import Findings, Verdict

# Blocks are sought among this many respondents at most, and their members among all.
_RESPONDENTS = 10_000
_BEAM = 100
_WIDEST_CORE = 8
# A member ticked at least this share of the bicluster's variables.
_AGREEMENT = 0.75
# A variable joins a core if its members tick it at least this often, and clearly more than others do.
_MOSTLY = 0.6
_ALPHA = 0.01


@dataclass(frozen=True, eq=False)
class Bicluster:
    """Respondents, by id or index, who ticked at least three quarters of the `variables`.

    `size` is their weighted share, and `shares` how many of them, and of all, ticked each variable.
    """

    variables: list[Name]
    respondents: pd.Index
    size: float
    shares: pd.DataFrame

    def __repr__(self) -> str:
        return f"Bicluster({self.size:.1%} of respondents, {some(self.variables, 12)})"


def by_biclusters(problem: Problem, min_size: float) -> Findings:
    study = problem.study
    people = Candidates.of_rows(problem.fitted, problem)
    ticks, weights = _ticks(people), problem.weights[people.rows]
    counts = np.bincount(respondents(problem, _RESPONDENTS), minlength=len(study))[people.rows].astype(float)
    least, left = max(min_size * counts.sum(), 5), np.ones(people.n, bool)
    found: list[Bicluster] = []
    verdicts = dict.fromkeys(people.names, Verdict("masking", 0.0, "is shared by no group of respondents"))
    while block := _best_block(ticks[:, left & (counts > 0)], counts[left & (counts > 0)], least):
        members = left & (ticks[block].mean(axis=0) >= _AGREEMENT)
        names = [people.names[j] for j in block]
        shares = {
            label: np.average(ticks[block], axis=1, weights=weights * who)
            for label, who in (("members", members), ("all", 1))
        }
        table = pd.DataFrame(shares, pd.Index(names, name="column", tupleize_cols=False))
        size = float(weights @ members / weights.sum())
        found.append(Bicluster(names, study.index[people.rows[members]], size, table))
        for name, lead in zip(names, shares["members"] - shares["all"], strict=True):
            if verdicts[name].role == "masking":
                verdicts[name] = Verdict("relevant", lead, f"is shared by bicluster {len(found)}")
        left &= ~members
    return Findings(verdicts, extras={"biclusters": tuple(found)})


def _ticks(people: Candidates) -> Array:
    """A tick, a yes, or a rating in its top box: the top two from five points up. A gap is no tick."""
    rows, unfit = [], []
    for name, values, labels, ordered in zip(
        people.names, people.values, people.labels, people.ordered, strict=True
    ):
        if labels is None or not ordered:
            unfit.append(name)
        elif len(labels) == 2 and is_unticked(labels[1]):
            rows.append(values == 0)
        else:
            rows.append(values >= len(labels) - (2 if len(labels) >= 5 else 1))
    if unfit:
        raise DataError(
            f'method="bicluster" needs ticks, yes/no answers or ratings, which column {some(unfit, 10)} is not. '
            "Leave it out, or recode it to 1 and 0."
        )
    return np.array(rows, bool).reshape(people.values.shape)


def _best_block(ticks: Array, counts: Array, least: float) -> list[int]:
    """The variables of the most surprising block; none if chance explains them all."""
    if counts.sum() < least or not (core := _core(ticks, counts, least)):
        return []
    inside = ticks[core].all(axis=0)
    rates = ticks @ counts / counts.sum()
    hits, total = ticks @ (counts * inside), counts @ inside
    joins = (hits >= _MOSTLY * total) & (_surprise(hits, total, rates) > np.log(len(ticks) / _ALPHA))
    block = sorted({*core, *np.flatnonzero(joins).tolist()})
    return block if counts @ (ticks[block].mean(axis=0) >= _AGREEMENT) >= least else core


def _core(ticks: Array, counts: Array, least: float) -> list[int]:
    """A beam search for the variables that at least `least` people all ticked, against the most odds."""
    from scipy.special import gammaln

    (count, _), total, table = ticks.shape, counts.sum(), ticks.T * counts[:, None]
    rates = table.sum(axis=0) / total
    sets, best, best_score = np.arange(count)[:, None], [], 0.0
    for width in range(2, min(count, _WIDEST_CORE) + 1):
        hits = ticks[sets].all(axis=1) @ table
        np.put_along_axis(hits, sets, 0, axis=1)
        scores = np.where(hits >= least, _surprise(hits, total, rates[sets].prod(axis=1)[:, None] * rates), 0)
        order = np.argsort(-scores.round(6), axis=None, kind="stable")[: _BEAM * width]
        parent, added = np.unravel_index(order[scores.flat[order] > 0], scores.shape)
        if not len(parent):
            break
        grown = np.sort(np.column_stack([sets[parent], added]), axis=1)
        sets = grown[np.sort(np.unique(grown, axis=0, return_index=True)[1])[:_BEAM]]
        log_sets = gammaln(count + 1) - gammaln(width + 1) - gammaln(count - width + 1)
        if (score := scores.max() - log_sets + np.log(_ALPHA)) > best_score:
            best, best_score = sets[0].tolist(), score
    return best


def _surprise(hits: Array, total: Array | float, chance: Array) -> Array:
    """Chernoff's bound on minus the log probability of so many hits; 0 for fewer than expected."""
    from scipy.special import rel_entr

    share, chance = np.clip(hits / total, 0, 1), np.clip(chance, 0, 1)
    return np.where(
        share > chance + 1e-9, total * (rel_entr(share, chance) + rel_entr(1 - share, 1 - chance)), 0
    )
