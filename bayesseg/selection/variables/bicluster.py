"""Groups of respondents together with the answers that they share.

As in repeated Bimax (Dolnicar et al. 2012), blocks of ticks are found one after another, and each block's
people leave before the next. Here a block is ranked by how unlikely it is by chance, not by its width.
`ticks` have shape (columns, respondents), and `counts` say how many people each respondent stands for.
"""

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.remedies import either
from bayesseg.base.wording import some
from bayesseg.columns.ticks import is_unticked
from bayesseg.latent_class.problem import Problem
from bayesseg.selection.candidates import Candidates, sampled_rows
from bayesseg.selection.variables.result import Bicluster
from bayesseg.selection.variables.verdict import ColumnVerdict, SelectionFindings

# Blocks are sought among this many respondents at most, and their members among all.
_MOST_RESPONDENTS = 10_000
_FEWEST_MEMBERS = 5
# The search keeps this many sets of each width, and stops at this width. Both only bound its time.
_BEAM = 100
_WIDEST_CORE = 8
# A member ticked at least this share of the bicluster's variables.
_AGREEMENT = 0.75
# A variable joins a core if its members tick it at least this often, and clearly more than others do.
_MOSTLY = 0.6
# The chance of finding a block among independent ticks, with a Bonferroni correction for all sets.
_ALPHA = 0.01
# From this many points, a rating's top box is its top two.
_POINTS_FOR_TOP_TWO = 5


def by_biclusters(problem: Problem, min_size: float) -> SelectionFindings:
    """Keep the columns that belong to a bicluster of at least `min_size` of the respondents."""
    study = problem.study
    people = Candidates.of_rows(problem.fitted, problem)
    ticks = _ticks(people)
    weights = problem.weights[people.rows]
    times_sampled = np.bincount(sampled_rows(problem, _MOST_RESPONDENTS), minlength=len(study))
    counts = times_sampled[people.rows].astype(float)
    fewest = max(min_size * counts.sum(), _FEWEST_MEMBERS)

    biclusters: list[Bicluster] = []
    verdicts = dict.fromkeys(
        people.names, ColumnVerdict("masking", 0.0, "is shared by no group of respondents")
    )
    unassigned = np.ones(people.n, bool)
    while True:
        searched = unassigned & (counts > 0)
        block = _best_block(ticks[:, searched], counts[searched], fewest)
        if not block:
            return SelectionFindings(verdicts, biclusters=tuple(biclusters))
        members = unassigned & _agree(ticks[block])
        unassigned &= ~members

        names = [people.names[j] for j in block]
        of_members = np.average(ticks[block], axis=1, weights=weights * members)
        of_all = np.average(ticks[block], axis=1, weights=weights)
        index = pd.Index(names, name="column", tupleize_cols=False)
        shares = pd.DataFrame({"members": of_members, "all": of_all}, index)
        size = float(weights @ members / weights.sum())
        biclusters.append(Bicluster(names, study.index[people.rows[members]], size, shares))
        for name, lead in zip(names, of_members - of_all, strict=True):
            if verdicts[name].role == "masking":
                verdicts[name] = ColumnVerdict("relevant", lead, f"is shared by bicluster {len(biclusters)}")


def _ticks(people: Candidates) -> Array:
    """A tick, a yes, or a rating in its top box. A gap is no tick."""
    ticks = np.zeros(people.values.shape, bool)
    unfit = []
    for j, labels in enumerate(people.labels):
        if labels is None or not people.ordered[j]:
            unfit.append(people.names[j])
        elif len(labels) == 2 and is_unticked(labels[1]):
            ticks[j] = people.values[j] == 0
        else:
            top_points = 2 if len(labels) >= _POINTS_FOR_TOP_TWO else 1
            ticks[j] = people.values[j] >= len(labels) - top_points
    if unfit:
        method = either('method="bicluster"', "--select-by bicluster")
        raise DataError(
            f"{method} needs ticks, yes/no answers or ratings, which column {some(unfit, 10)} is not. "
            "Leave it out, or recode it to 1 and 0."
        )
    return ticks


def _agree(ticks: Array) -> Array:
    """Who ticked enough of a block's columns to be a member."""
    return ticks.mean(axis=0) >= _AGREEMENT


def _best_block(ticks: Array, counts: Array, fewest: float) -> list[int]:
    """The columns of the most surprising block: a core, and those that go with it. None if chance explains all."""
    core = _core(ticks, counts, fewest) if counts.sum() >= fewest else []
    if not core:
        return []
    in_core = ticks[core].all(axis=0)
    core_size = counts @ in_core
    hits = ticks @ (counts * in_core)
    rates = ticks @ counts / counts.sum()
    beyond_chance = _surprise(hits, core_size, rates) > np.log(len(ticks) / _ALPHA)
    joining = np.flatnonzero((hits >= _MOSTLY * core_size) & beyond_chance)
    block = sorted({*core, *joining.tolist()})
    return block if counts @ _agree(ticks[block]) >= fewest else core


def _core(ticks: Array, counts: Array, fewest: float) -> list[int]:
    """A beam search for the columns that at least `fewest` people all ticked, against the most odds."""
    from scipy.special import gammaln

    n_columns = len(ticks)
    total = counts.sum()
    counted_ticks = ticks.T * counts[:, None]
    rates = counted_ticks.sum(axis=0) / total
    beam = np.arange(n_columns)[:, None]  # Shape (sets, width).
    best: list[int] = []
    best_score = 0.0
    for width in range(2, min(n_columns, _WIDEST_CORE) + 1):
        # Shape (sets, columns): how many ticked a whole set and one more column.
        hits = ticks[beam].all(axis=1) @ counted_ticks
        np.put_along_axis(hits, beam, 0, axis=1)
        if_independent = rates[beam].prod(axis=1)[:, None] * rates
        scores = np.where(hits >= fewest, _surprise(hits, total, if_independent), 0)

        # A set can be reached from each of its `width` subsets, so this many hold a full beam of distinct ones.
        order = np.argsort(-scores.round(6), axis=None, kind="stable")[: _BEAM * width]
        parent, added = np.unravel_index(order[scores.flat[order] > 0], scores.shape)
        if not len(parent):
            break
        grown = np.sort(np.column_stack([beam[parent], added]), axis=1)
        _, first_of_each = np.unique(grown, axis=0, return_index=True)
        beam = grown[np.sort(first_of_each)[:_BEAM]]

        log_n_sets = gammaln(n_columns + 1) - gammaln(width + 1) - gammaln(n_columns - width + 1)
        score = scores.max() - log_n_sets + np.log(_ALPHA)
        if score > best_score:
            best = beam[0].tolist()
            best_score = score
    return best


def _surprise(hits: Array, total: Array | float, chance: Array) -> Array:
    """Chernoff's bound on ``-ln P(so many hits)``: ``total · KL(hits / total ‖ chance)``; 0 for fewer than expected."""
    from scipy.special import rel_entr

    share = np.clip(hits / total, 0, 1)
    chance = np.clip(chance, 0, 1)
    divergence = rel_entr(share, chance) + rel_entr(1 - share, 1 - chance)
    return np.where(share > chance + 1e-9, total * divergence, 0)
