"""MaxDiff: the best and the worst of a few items."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayesseg.data.answers import Ragged
from bayesseg.data.arrays import Array, Name, fingerprint, scramble
from bayesseg.data.column import answer_key
from bayesseg.data.errors import DataError, Problems, counted, some
from bayesseg.data.levels import Levels
from bayesseg.data.study import Study
from bayesseg.data.tasks import Tasks, refuse_unknown_policy
from bayesseg.families.backend import NUMPY, Backend, Matrix, Tensor, incidence
from bayesseg.families.contract import Estimate, Family, Learned, Params, Work
from bayesseg.families.logit import LogitPart, distinct_tasks, gumbel_pick, no_tasks
from bayesseg.families.priors import Normal, Prior, by_segment, spread


@dataclass(frozen=True)
class MaxDiff(Family, kind="maxdiff"):
    """Best and worst picks: ``P(best = j) ∝ exp(u_j)`` and ``P(worst = j) ∝ exp(-u_j)``.

    The table has one row per item shown. Each segment has its own utilities u, which sum to zero.

    Parameters
    ----------
    task, item, best, worst
        The columns that number a respondent's tasks, name the item, and mark the two picks with 1.
    convention
        Under ``"full_set"`` the worst is picked from all the items shown, as in Sawtooth's software.
        Under ``"sequential"`` it is picked from those left after the best.
    table
        Which table to read, when `tasks` is a dict.
    reference
        An item to report at utility 0, in place of centring. It does not change the fit.
    invalid_tasks
        ``"drop"`` leaves out tasks with contradictory picks or a repeated item, which are otherwise refused.
    """

    task: Name = "task"
    item: Name = "item"
    best: Name = "best"
    worst: Name = "worst"
    convention: str = "full_set"
    table: str | None = None
    reference: Any = None
    invalid_tasks: str = "refuse"

    def __post_init__(self) -> None:
        refuse_unknown_policy(self.invalid_tasks)
        if self.convention not in ("full_set", "sequential"):
            raise DataError(f'convention must be "full_set" or "sequential", not {self.convention!r}.')

    @property
    def task_table(self) -> tuple[str | None]:
        return (self.table,)

    def learn(self, study: Study) -> Learned:
        found = study.tasks(self.table)
        assert found is not None
        with Problems() as problems:
            for name in (self.task, self.item, self.best, self.worst):
                with problems.gather():
                    found[0].key(name)
        items = Levels.learn(found[0], self.item, codes=True)
        keys = [answer_key(label) for label in items.labels]
        if self.reference is not None and answer_key(self.reference) not in keys:
            raise DataError(f"The reference {self.reference!r} is not among the items: {some(items.labels)}.")
        reference = None if self.reference is None else keys.index(answer_key(self.reference))
        sequential = self.convention == "sequential"
        part = MaxDiffPart(
            self.table, self.task, items, self.best, self.worst, sequential, reference, self.invalid_tasks
        )
        answers = part.encode(study)
        shown = answers.design["item"]
        _refuse_unlinked(items, shown if study.weights is None else shown[study.weights[answers.person] > 0])
        return part, answers


def _refuse_unlinked(items: Levels, shown: Array) -> None:
    if not len(shown) or len(items.labels) < 2:
        raise DataError("No MaxDiff task has two items and a pick. Mark each best and worst row with 1.")
    linked = np.append(np.arange(len(items.labels)) == shown[0, 0], False)
    while not linked[reached := np.unique(shown[linked[shown].any(axis=1)])][reached >= 0].all():
        linked[reached[reached >= 0]] = True
    if not linked[:-1].all():
        inside, outside = (
            [items.labels[i] for i in np.flatnonzero(linked[:-1] == side)] for side in (True, False)
        )
        raise DataError(
            f"No chain of answered tasks links the items {some(outside)} in column {items.column!r} with "
            f"{some(inside)}, so they cannot share a scale. Give each group its own table and MaxDiff."
        )


class _Picks(NamedTuple):
    """The best picks of a block (sign 1), or its worst (sign -1)."""

    sign: int
    sets: Matrix  # items by the distinct sets picked from
    exposure: Matrix  # sets by respondents
    pairs: Matrix  # sets by the flattened items by items that they hold


class _Block(NamedTuple):
    net: Array  # items by respondents: times best less times worst
    picks: list[_Picks]


@dataclass(frozen=True, eq=False)
class MaxDiffPart(LogitPart, kind="maxdiff_part"):
    """Each item is exponentiated once, and the normalisers of all sets are one product."""

    parameter = "utility"

    items: Levels
    best: Name
    worst: Name
    sequential: bool
    reference: int | None
    invalid_tasks: str

    @property
    def design_columns(self) -> tuple[Name, ...]:
        return (self.items.column,)

    def answer_columns(self, answer: Array) -> dict[Name, Array]:
        return {self.best: (answer > 0).astype(int), self.worst: (answer < 0).astype(int)}

    def encode(self, study: Study) -> Ragged:
        if (found := study.tasks(self.table)) is None:
            return no_tasks(len(study), item=np.zeros((0, 1), int), rows=np.zeros((0, 1), int))
        table, person = found
        column = table.column(self.items.column)
        column.refuse(column.distinct.codes < 0, "is blank", "Name the item on every row.")
        codes = self.items.encode(table)
        tasks = Tasks.group(study, table, person, self.task, fingerprint([codes], len(table)))
        item = tasks.gather(codes, -1)
        best, worst = (tasks.gather(table.column(name).flags()) for name in (self.best, self.worst))
        faults = {
            "more than one best or worst": (best.sum(axis=1) > 1) | (worst.sum(axis=1) > 1),
            "the same item best and worst": (best & worst).any(axis=1),
            "an item shown twice": ((item[:, 1:] == item[:, :-1]) & (item[:, 1:] >= 0)).any(axis=1),
        }
        keep = tasks.valid(faults, self.invalid_tasks)
        # An item that the fit never saw drops out of its task, along with any pick of it.
        answer = (best.astype(np.int8) - worst) * (item >= 0)
        picks = np.abs(answer).sum(axis=1)
        for count, outcome in enumerate(
            ["with no pick, left out", "with only a best or only a worst, used as such"]
        ):
            if total := (keep & (picks == count)).sum():
                table.note(f"MaxDiff has {counted(total, 'task')} {outcome}.")
        return tasks.answers(keep & (picks > 0), {"item": item}, answer)

    def block(self, answers: Ragged, dtype: Any) -> _Block:
        item, answer, person = answers.design["item"].astype(int), answers.answer, answers.person
        size, people = len(self.items.labels), len(answers)
        task, place = np.nonzero(answer)
        net = np.bincount(item[task, place] * people + person[task], answer[task, place], size * people)
        picks = []
        for sign in (1, -1):
            if not (made := (answer == sign).any(axis=1)).any():
                continue
            offered = np.where(self.sequential & (sign < 0) & (answer > 0), -1, item)[made]
            keys = scramble((offered + 1).astype(np.uint64)).sum(axis=1)
            first, exposure = distinct_tasks(keys, person[made], people, dtype)
            offered = offered[first]
            which, place = np.nonzero(offered >= 0)
            sets = incidence(offered[which, place], which, (size, len(first)), dtype)
            which, a, b = np.nonzero((offered[:, :, None] > offered[:, None, :]) & (offered[:, None, :] >= 0))
            pairs = incidence(
                which, offered[which, a] * size + offered[which, b], (len(first), size**2), dtype
            )
            picks.append(_Picks(sign, sets, exposure, pairs))
        return _Block(net.reshape(size, people).astype(dtype), picks)

    def extent(self, block: _Block) -> int:
        return sum(picks.sets.shape[1] for picks in block.picks) + len(block.net) ** 2

    def priors(self, k: int, strength: float) -> dict[str, Prior]:
        return {self.parameter: Normal(by_segment(k, maxdiff_item=self.items.labels), spread(strength), -1)}

    def log_density(self, xp: Backend, natural: Params, block: _Block, work: Work) -> Tensor:
        utility = natural[self.parameter]
        density, work.kept["picks"] = xp.dot(utility, block.net), []
        for picks in block.picks:
            odds = xp.exp(picks.sign * utility)
            normaliser = xp.dot(odds, picks.sets)
            density = density - xp.dot(xp.log(normaliser), picks.exposure)
            work.kept["picks"].append((odds, normaliser))
        return density

    def statistics(self, natural: Params, block: _Block, membership: Array, work: Work) -> Params:
        score, size = NUMPY.dot(membership, block.net.T), len(block.net)
        together = np.zeros((*score.shape, size), score.dtype) if work.updating else None
        for picks, (odds, normaliser) in zip(block.picks, work.kept["picks"], strict=True):
            rate = NUMPY.dot(membership, picks.exposure.T) / normaliser
            score -= picks.sign * odds * NUMPY.dot(rate, picks.sets.T)
            if together is not None:
                shared = NUMPY.dot(rate / normaliser, picks.pairs).reshape(together.shape)
                together += shared * odds[..., None] * odds[..., None, :]
        if together is None:
            return {"score": score}
        # The curvature is the Laplacian of the graph of items that competed.
        curvature = -together - together.mT
        curvature[..., np.arange(size), np.arange(size)] = -curvature.sum(axis=-1)
        return {"score": score, "curvature": curvature}

    def estimates(self, params: Params) -> list[Estimate]:
        utility = params[self.parameter]
        if self.reference is not None:
            utility = utility - utility[..., [self.reference]]
        variables = [self._labelled(self.items.column)] * len(self.items.labels)
        return [Estimate("utility", "item", utility, variables, self.items.labels)]

    def indicators(self, answers: Ragged) -> dict[Name, Any]:
        """How often a respondent picked each item as best less as worst, per task."""
        net = np.zeros((len(answers.answer), len(self.items.labels) + 1))
        np.put_along_axis(net, answers.design["item"].astype(int), answers.answer, axis=1)
        names = [self._labelled(f"{self.items.column}: {label}") for label in self.items.labels]
        return dict(zip(names, answers.mean_by_person(net[:, :-1]).T, strict=True))

    def simulate(self, params: Params, like: Ragged, segment: Array, rng: np.random.Generator) -> Ragged:
        item = like.design["item"]
        utility = params[self.parameter][segment[like.person, None], item]
        # Nobody names one item both best and worst, although the full-set likelihood would allow it.
        best = gumbel_pick(utility, item >= 0, rng)
        worst = gumbel_pick(-utility, (item >= 0) & ~best, rng)
        return Ragged(like.lengths, like.design_key, like.design, best.astype(np.int8) - worst)
