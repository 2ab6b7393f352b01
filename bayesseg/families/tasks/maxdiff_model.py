"""The likelihood of best and worst picks."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name, fingerprint, scramble
from bayesseg.base.errors import DataError
from bayesseg.base.wording import counted
from bayesseg.columns.levels import Levels
from bayesseg.data.answers import Ragged
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.families.backend import NUMPY, Backend, Matrix, Tensor, incidence
from bayesseg.families.contract import Estimate, Params, Priors, Work
from bayesseg.families.priors import Normal, Prior, by_segment, prior_sd
from bayesseg.families.tasks import anchors
from bayesseg.families.tasks.logit import LogitPart
from bayesseg.families.tasks.newton import Pull
from bayesseg.families.tasks.picks import Exposure, Picks, draw_pick, logit
from bayesseg.families.tasks.rows import Tasks, known_codes

_KINDS = ("probability", "zero_centred", "utility")


class _Sets(NamedTuple):
    """The sets of one kind of pick in a block."""

    sign: int
    members: Matrix  # items by sets
    exposure: Exposure


class _Block(NamedTuple):
    net: Array  # items by respondents: times best less times worst
    sets: list[_Sets]


@dataclass(frozen=True, eq=False)
class MaxDiffPart(LogitPart, kind="maxdiff_part"):
    """Each item is exponentiated once, and the normalisers of all sets are one product.

    An anchor is the last item. `shown` is the usual number of items in a task.
    """

    items: Levels
    best: Name
    worst: Name | None
    sequential: bool
    anchor: Name | None
    dual: bool
    reference: int | None
    shown: float

    @property
    def design_columns(self) -> tuple[Name, ...]:
        return (self.items.column,)

    @property
    def answer_columns(self) -> tuple[Name, ...]:
        return tuple(name for name in (self.best, self.worst, self.anchor) if name is not None)

    @property
    def anchored(self) -> bool:
        return self.anchor is not None

    @property
    def labels(self) -> tuple[Any, ...]:
        return (*self.items.labels, *([anchors.ANCHOR] * self.anchored))

    def encode(self, study: Study) -> Ragged:
        if (found := study.tasks(self.table)) is None:
            return Ragged.empty(len(study), item=np.zeros((0, 1), int))
        table, person = found
        table.mark_design(self.design_columns)
        column, direct = table.column(self.items.column), self.anchored and not self.dual
        column.refuse(column.distinct.codes < 0, "is blank", "Name the item on every row.")
        codes = self.items.encode(table)
        # A row outside any task may hold a direct question.
        apart = table.key(self.task).distinct.codes < 0
        apart &= direct and table.column(self.anchor).distinct.codes >= 0
        tasks = Tasks.group(study, table, person, self.task, fingerprint([codes], len(table)), apart)
        keep, answer = self._read(tasks, tasks.gather(codes, -1))
        if direct:
            questions, reply = anchors.direct_tasks(study, table, person, codes, self.anchor)
            tasks, keep = tasks.joined(questions), np.append(keep, np.ones(len(reply), bool))
            answer = np.pad(answer, ((0, len(reply)), (0, 1)))
            answer[len(answer) - len(reply) :, -1] = reply
        answers = tasks.answers(keep, answer)
        item = np.append(codes, -1).astype(np.int16)[answers.design["rows"]]
        answers = answers.with_design(rows=np.where(item >= 0, answers.design["rows"], -1))
        if self.anchored:
            item[:, -1] = len(self.items.labels)
        return answers.with_design(item=item)

    def _read(self, tasks: Tasks, item: Array) -> tuple[Array, Array]:
        """Which tasks to keep, and their answers: 1 on the best, -1 on the worst, and any dual reply last."""
        table = tasks.table
        best = tasks.gather(table.column(self.best).flags())
        worst = np.zeros_like(best) if self.worst is None else tasks.gather(table.column(self.worst).flags())
        faults = {
            "more than one best or worst": (best.sum(axis=1) > 1) | (worst.sum(axis=1) > 1),
            "the same item best and worst": (best & worst).any(axis=1),
            "an item shown twice": ((item[:, 1:] == item[:, :-1]) & (item[:, 1:] >= 0)).any(axis=1),
        }
        if self.dual:
            reply, faults[f"two different answers in {self.anchor!r}"] = anchors.dual_replies(
                tasks, self.anchor
            )
        keep = tasks.valid(faults, self.invalid_tasks)
        # An item that the fit never saw drops out of its task, along with any pick of it.
        answer = (best.astype(np.int8) - worst) * (item >= 0)
        picks = np.abs(answer).sum(axis=1)
        skipped = keep & (picks == 0)
        if self.anchored and not self.dual:
            # A list of direct questions may have a task number of its own.
            skipped &= ~tasks.gather(table.column(self.anchor).distinct.codes >= 0, True).all(axis=1)
        tasks.note_left_out(skipped, "no pick")
        keep &= picks > 0
        if self.worst is not None and (halves := (keep & (picks == 1)).sum()):
            table.note(
                f"MaxDiff has {counted(halves, 'task')} with only a best or only a worst, used as such."
            )
        if not self.dual:
            return keep, answer
        reply *= (picks == 2) & (tasks.shown == (item >= 0)).all(axis=1)
        tasks.note_left_out(keep & (reply == 0), "no reply, or without both picks", "the anchor question of ")
        return keep, np.column_stack([answer, reply])

    def first_picks(self, answers: Ragged) -> dict[str, Picks]:
        shown = answers.shown
        return {
            "best": Picks(shown, shown & (answers.answer > 0)),
            "worst": Picks(shown, answers.answer < 0, -1),
        }

    def picks(self, answers: Ragged) -> list[Picks]:
        best, worst = self.first_picks(answers).values()
        if self.sequential:
            worst = worst._replace(offered=worst.offered & ~best.times)
        return anchors.with_anchor(answers, best, worst, self.sequential) if self.anchored else [best, worst]

    def block(self, answers: Ragged, dtype: Any) -> _Block:
        # The widest factors of a continuous scale would overflow single precision.
        dtype = float if isinstance(self.scales, str) else dtype
        item, person = answers.design["item"].astype(int), answers.person
        size, people = len(self.labels), len(answers)
        net, sets, marks = np.zeros(size * people), [], scramble(np.arange(size + 1, dtype=np.uint64))
        for picks in self.picks(answers):
            task, place = np.nonzero(picks.times)
            if not len(task):
                continue
            net += picks.sign * np.bincount(item[task, place] * people + person[task], minlength=len(net))
            offered = np.where(picks.offered[task], item[task], -1)
            keys = marks[offered + 1].sum(axis=1)
            exposure, stored, _ = Exposure.of(keys, person[task], np.ones(len(task)), people, dtype)
            which, place = np.nonzero((offered := offered[stored]) >= 0)
            members = incidence(offered[which, place], which, (size, len(stored)), dtype)
            sets.append(_Sets(picks.sign, members, exposure))
        return _Block(net.reshape(size, people).astype(dtype), sets)

    def extent(self, block: _Block) -> int:
        return self.classes * sum(sets.members.shape[1] for sets in block.sets)

    def own_priors(self, k: int, strength: float) -> dict[str, Prior]:
        return {"utility": Normal(by_segment(k, maxdiff_item=self.labels), prior_sd(strength), -1)}

    def coefficients(self, xp: Backend, params: Params) -> Tensor:
        return params["utility"]

    def by_parameter(self, coefficients: Array) -> Params:
        return {"utility": coefficients}

    def chain_rule(self, params: Params, score: Array, priors: Priors) -> Pull:
        return Pull(priors["utility"].gradient(params["utility"]), priors["utility"].precision)

    def stepped(self, params: Params, step: Array) -> Params:
        return {"utility": params["utility"] + step - step.mean(axis=-1, keepdims=True)}

    def class_density(self, xp: Backend, natural: Params, block: _Block, work: Work) -> Tensor:
        utility = xp.cast(natural["utility"], block.net.dtype)
        density, work.kept["sets"] = xp.dot(utility, block.net), []
        for sets in block.sets:
            odds = xp.exp(sets.sign * utility)
            normaliser = xp.dot(odds, sets.members)
            density = density - sets.exposure.by_person(xp, xp.log(normaliser))
            work.kept["sets"].append((odds, normaliser))
        return density

    def derivatives(self, natural: Params, block: _Block, membership: Array, work: Work) -> Params:
        """Only the curvature's diagonal: items meet in so many sets that the rest is nearly a constant."""
        score = NUMPY.dot(membership, block.net.T)
        curvature = np.zeros_like(score)
        for sets, (odds, normaliser) in zip(block.sets, work.kept["sets"], strict=True):
            rate = sets.exposure.by_set(membership)
            rate /= normaliser
            expected = odds * NUMPY.dot(rate, sets.members.T)
            score -= sets.sign * expected
            if work.updating:
                rate /= normaliser
                curvature += np.maximum(expected - odds * (odds * NUMPY.dot(rate, sets.members.T)), 0)
        return {"score": score, "curvature": curvature * (len(block.net) / (len(block.net) - 1))}

    def _reported(self, utility: Array) -> Array:
        """The items' utilities, from the anchor or the reference if there is one."""
        zero = -1 if self.anchored else self.reference
        return (utility if zero is None else utility - utility[..., [zero]])[..., : len(self.items.labels)]

    def utility_estimates(self, coefficients: Array) -> Estimate:
        variables = [self.labelled(self.items.column)] * len(self.items.labels)
        return Estimate("utility", "item", self._reported(coefficients), variables, self.items.labels)

    def indicators(self, answers: Ragged) -> dict[Name, Any]:
        """How often a respondent picked each item as best less as worst, per task."""
        size, (task, place) = len(self.items.labels), np.nonzero(answers.answer * answers.shown)
        cell = answers.person[task] * size + answers.design["item"][task, place]
        net = np.bincount(cell, answers.answer[task, place], len(answers) * size).reshape(-1, size)
        names = [self.labelled(f"{self.items.column}: {label}") for label in self.items.labels]
        return dict(zip(names, net.T / np.where(answers.lengths, answers.lengths, np.nan), strict=True))

    def place_utilities(self, answers: Ragged, coefficients: Array) -> Array:
        task = np.arange(coefficients.shape[-2])[:, None]
        return coefficients[..., task, answers.design["item"]]

    def draw(self, params: Params, like: Ragged, utility: Array, rng: np.random.Generator) -> Array:
        asked = [picks.times.any(axis=1, keepdims=True) for picks in self.first_picks(like).values()]
        best, shown = draw_pick(utility, like.shown, rng) & asked[0], like.shown
        dislike = -utility if self.sequential else np.where(asked[0], _coupled(utility, shown), -utility)
        answer = best.astype(np.int8) - (draw_pick(dislike, shown & ~best, rng) & asked[1])
        if self.anchored:
            left = shown & ~best if self.sequential else shown
            answer[:, -1] = anchors.draw_replies(like, utility, left, self.sequential, rng)
        return answer

    def written(self, frame: pd.DataFrame, answers: Ragged, task: Array, place: Array) -> pd.DataFrame:
        frame[self.best] = (answers.answer[task, place] > 0).astype(int)
        if self.worst is not None:
            frame[self.worst] = (answers.answer[task, place] < 0).astype(int)
        reply = answers.answer[task, -1]
        if self.dual:
            frame[self.anchor] = np.array([None, *anchors.REPLIES])[reply]
        elif self.anchored:
            frame[self.anchor] = np.where(reply > 0, reply == anchors.ALL, np.nan)
            frame[self.task] = frame[self.task].mask(reply > 0)
        return frame

    def features(self, table: Table) -> Array:
        table.mark_design(self.design_columns)
        codes = known_codes(table, self.items)
        table.column(self.items.column).refuse(codes < 0, "is blank", "Name the item on every row.")
        return self._reported(np.eye(len(self.labels))).T[codes]

    def none_features(self) -> Array:
        if not self.anchored:
            raise DataError("Only an anchored MaxDiff can tell how many would want none of the items.")
        return np.zeros((1, len(self.labels)))

    def scores(self, coefficients: Array, kind: str | None) -> tuple[Array, pd.Index]:
        if kind not in (None, *_KINDS):
            raise DataError(f'kind must be "probability", "zero_centred" or "utility", not {kind!r}.')
        values = self._reported(coefficients) if self.anchored else coefficients
        if kind == "zero_centred":
            values = 100 * values / np.maximum(np.ptp(coefficients, axis=-1, keepdims=True), 1e-300)
        elif kind != "utility":
            # The chance of being best in a task whose other items all have utility zero.
            chance = 1 / (1 + (self.shown - 1) * np.exp(np.minimum(-values, 600)))
            values = 100 * chance * (self.shown if self.anchored else 1 / chance.sum(axis=-1, keepdims=True))
        return values, pd.Index(self.items.labels, name=self.items.column)


def _coupled(utility: Array, shown: Array) -> Array:
    """Log weights for the worst among what the best leaves, under which it is a pick from the full set.

    Nobody names one item both best and worst. Proportional fitting finds the table of pairs that has an
    empty diagonal and the model's two margins.
    """
    best, worst = logit(utility, shown), logit(-utility, shown)
    columns = worst
    for _ in range(20):
        rows = best / np.maximum(columns.sum(axis=1, keepdims=True) - columns, 1e-12)
        columns = worst / np.maximum(rows.sum(axis=1, keepdims=True) - rows, 1e-12)
    return np.log(columns + 1e-300)
