"""The conditional logit of choices among alternatives."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name, fingerprint
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.wording import some
from bayesseg.columns.terms import effects
from bayesseg.data.answers import Ragged
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.families.backend import IMPOSSIBLE, NUMPY, Backend, Tensor
from bayesseg.families.contract import Estimate, Params, Priors, Work
from bayesseg.families.priors import Gamma, Normal, Prior, by_segment, prior_sd
from bayesseg.families.tasks.attributes import NONE, Attributes, level_index
from bayesseg.families.tasks.logit import LogitPart
from bayesseg.families.tasks.newton import Pull, barrier, kept_positive
from bayesseg.families.tasks.picks import Exposure, Picks
from bayesseg.families.tasks.responses import Pick
from bayesseg.families.tasks.rows import Tasks, known_codes
from bayesseg.families.tasks.units import Units


class Sets(NamedTuple):
    """The sets that a block's respondents picked from."""

    design: Array  # coefficients by places by sets
    padding: Array | None  # places by sets: rules out the places that a set lacks
    exposure: Exposure
    sampled: Array | None  # the few sets from which the curvature is estimated; None for all
    sample: Array  # their design

    def probabilities(self, xp: Backend, coefficients: Tensor) -> tuple[Tensor, Tensor]:
        """(..., places, sets), and the log of each set's normaliser."""
        width, places, sets = self.design.shape
        utility = xp.reshape(
            xp.dot(coefficients, self.design.reshape(width, places * sets)), 1, [places, sets]
        )
        return xp.softmax(utility if self.padding is None else utility + self.padding, -2)

    def total(self, counts: Array) -> Array:
        """The summed attributes of (..., places, sets) counts."""
        flat = self.design.reshape(len(self.design), self.design[0].size)
        return NUMPY.dot(counts.reshape(*counts.shape[:-2], flat.shape[1]), flat.T)

    def curvature(self, probability: Array, seen: Array) -> Array:
        """Of a logit with `seen` picks from each set."""
        if self.sampled is not None:
            probability = probability.take(self.sampled, axis=-1)
            seen = seen.sum(axis=-1, keepdims=True) / len(self.sampled)
        root = np.sqrt(seen)[..., None, :]
        weighted = (probability * root)[..., None, :, :] * self.sample
        mean = weighted.sum(axis=-2)
        weighted *= root[..., None, :]
        flat = self.sample.reshape(len(self.sample), self.sample[0].size)
        return NUMPY.dot(weighted.reshape(*seen.shape[:-1], *flat.shape), flat.T) - mean @ mean.mT


class Cells(NamedTuple):
    """Each place that was picked, as a position among places by sets, with who picked it and how often."""

    position: Array
    person: Array
    times: Array


class _Block(NamedTuple):
    sets: Sets
    chosen: Array  # coefficients by respondents: the summed attributes of what each chose


@dataclass(frozen=True, eq=False)
class ChoicePart(LogitPart, kind="choice_part"):
    attributes: Attributes
    response: Pick
    units: Units

    @property
    def design_columns(self) -> tuple[Name, ...]:
        return tuple(self.attributes.levels)

    @property
    def answer_columns(self) -> tuple[Name, ...]:
        return self.response.columns

    def encode(self, study: Study) -> Ragged:
        width, follow_up = self.attributes.width, self.response.follow_up
        if (found := study.tasks(self.table)) is None:
            return Ragged.empty(len(study), x=np.zeros((0, 1, width)))
        table, person = found
        with Problems() as problems:
            with problems.gather():
                x, unknown = self.attributes.encode(table)
            for name in (self.task, *self.answer_columns):
                with problems.gather():
                    table.key(name)
        tasks = Tasks.group(study, table, person, self.task, fingerprint(x, len(table)))
        answer, faults = self.response.read(tasks)
        if follow_up:
            faults = {
                **faults,
                "a None row, although buy= asks for the None apart": tasks.gather(x[-1]).any(axis=1),
            }
        keep = tasks.valid(faults, self.invalid_tasks)
        keep &= ~tasks.note_left_out(keep & ~answer.any(axis=1), "no choice")
        keep &= ~tasks.note_left_out(
            keep & tasks.gather(unknown).any(axis=1), "a level that the fit never saw"
        )
        answers = tasks.answers(keep, answer)
        design = np.ascontiguousarray(x.T).take(answers.design["rows"], axis=0)
        if follow_up:
            design[:, -1] = np.arange(width) == width - 1
        return answers.with_design(x=design)

    def picks(self, answers: Ragged) -> list[Picks]:
        return self.response.picks(answers.answer, answers.shown)

    def first_picks(self, answers: Ragged) -> dict[str, Picks]:
        return {"choice": Picks(answers.shown, self.response.favourite(answers.answer))}

    def sets(self, answers: Ragged, dtype: Any) -> tuple[Sets, Cells]:
        picks = self.picks(answers)
        offered, count = (np.concatenate([each[field] for each in picks]) for field in (0, 1))
        made = np.flatnonzero(totals := count @ np.ones(count.shape[1]))
        task, offered, count = made % max(len(answers.answer), 1), offered[made], count[made]
        keys, person = fingerprint([answers.design_key[task], *offered.T], len(task)), answers.person[task]
        exposure, stored, position = Exposure.of(keys, person, totals[made], len(answers), dtype)
        offered = offered[stored]
        design = (self.units.standardised(answers.design["x"][task[stored]]) * offered[..., None]).T
        design = np.ascontiguousarray(design, dtype)
        padding = None if offered.all() else np.where(offered.T, 0, IMPOSSIBLE).astype(dtype, order="C")
        sampled = _representative(design, keys[stored].argsort())
        sample = design if sampled is None else design.take(sampled, axis=-1)
        pick, place = np.nonzero(count)
        cells = Cells(place * len(stored) + position[pick], person[pick], count[pick, place].astype(float))
        return Sets(design, padding, exposure, sampled, sample), cells

    def block(self, answers: Ragged, dtype: Any) -> Any:
        sets, cells = self.sets(answers, dtype)
        flat = sets.design.reshape(len(sets.design), sets.design[0].size)
        picked = flat.take(cells.position, axis=1) * cells.times
        chosen = [np.bincount(cells.person, row, len(answers)) for row in picked]
        return _Block(sets, np.array(chosen, dtype))

    def extent(self, block: Any) -> int:
        return self.classes * (block.sets.design[0].size + block.sets.sample.size // 2)

    def own_priors(self, k: int, strength: float) -> dict[str, Prior]:
        priors: dict[str, Prior] = {}
        if self.units.free:
            priors["partworth"] = Normal(by_segment(k, attribute_term=self.units.free), prior_sd(strength))
        if self.units.signed:
            dims = by_segment(k, signed_term=self.units.signed)
            priors["signed_partworth"] = Gamma(dims, strength / 10, strength / 2, start=0.3)
        return priors

    def coefficients(self, xp: Backend, params: Params) -> Tensor:
        return xp.concat([params[name] for name in ("partworth", "signed_partworth") if name in params])

    def by_parameter(self, coefficients: Array) -> Params:
        free = len(self.units.free)
        pieces = {"partworth": coefficients[..., :free], "signed_partworth": coefficients[..., free:]}
        return {name: piece for name, piece in pieces.items() if piece.shape[-1]}

    def chain_rule(self, params: Params, score: Array, priors: Priors) -> Pull:
        if not self.units.signed:
            return Pull(priors["partworth"].gradient(params["partworth"]), priors["partworth"].precision)
        prior = priors["signed_partworth"]
        own = barrier(
            params["signed_partworth"],
            self.by_parameter(score)["signed_partworth"] - prior.exposure,
            prior.events,
        )
        gradients, stiffness = [own.gradient - prior.exposure], [own.stiffness]
        if self.units.free:
            gradients.insert(0, priors["partworth"].gradient(params["partworth"]))
            stiffness.insert(0, np.full_like(params["partworth"], priors["partworth"].precision))
        return Pull(NUMPY.concat(gradients), NUMPY.concat(stiffness))

    def stepped(self, params: Params, step: Array) -> Params:
        return {
            name: params[name] + own if name == "partworth" else kept_positive(params[name], own)
            for name, own in self.by_parameter(step).items()
        }

    def class_density(self, xp: Backend, natural: Params, block: Any, work: Work) -> Tensor:
        work.kept["probability"], normaliser = block.sets.probabilities(xp, natural["utility"])
        return xp.dot(natural["utility"], block.chosen) - block.sets.exposure.by_person(xp, normaliser)

    def derivatives(self, natural: Params, block: Any, membership: Array, work: Work) -> Params:
        probability, seen = work.kept["probability"], block.sets.exposure.by_set(membership)
        score = NUMPY.dot(membership, block.chosen.T) - block.sets.total(probability * seen[..., None, :])
        return {"score": score} | (
            {"curvature": block.sets.curvature(probability, seen)} if work.updating else {}
        )

    def utility_estimates(self, coefficients: Array) -> Estimate:
        values, variables, levels = effects(self.attributes.terms, self.units.partworths(coefficients))
        return Estimate("partworth", "attribute", values, [self.labelled(name) for name in variables], levels)

    def indicators(self, answers: Ragged) -> dict[Name, Any]:
        """The mean of each attribute, or the share of each level, over a respondent's choices."""
        chosen = (self.response.favourite(answers.answer)[:, None] @ answers.design["x"])[:, 0]
        values, variables, levels = effects(self.attributes.terms, answers.mean_by_person(chosen))
        names = [
            self.labelled(v if level is None else f"{v}: {level}")
            for v, level in zip(variables, levels, strict=True)
        ]
        return dict(zip(names, values.T, strict=True))

    def place_utilities(self, answers: Ragged, coefficients: Array) -> Array:
        return np.matvec(self.units.standardised(answers.design["x"]), coefficients)

    def draw(self, params: Params, like: Ragged, utility: Array, rng: np.random.Generator) -> Array:
        return self.response.draw(like.answer, like.shown, utility, rng)

    def written(self, frame: pd.DataFrame, answers: Ragged, task: Array, place: Array) -> pd.DataFrame:
        for name, values in self.response.write(answers.answer, task, place).items():
            frame[name] = values
        return frame

    def features(self, table: Table) -> Array:
        table.mark_design(self.design_columns)
        for name in self.attributes.described:
            if levels := self.attributes.levels[name]:
                known_codes(table, levels)
        x, unknown = self.attributes.encode(table)
        if unknown.any():
            raise DataError(
                f"The study never showed a level of {some(table.rows[unknown])}. Use the tested levels."
            )
        for name, tested in self.attributes.tested.items():
            values = table.column(name).numbers[x.any(axis=0) | (not self.attributes.zeros_are_none)]
            if len(beyond := values[(values < tested[0]) | (values > tested[-1])]):
                table.note(
                    f"{name!r} of {some(np.unique(beyond))} lies outside the tested {tested[0]:g} to {tested[-1]:g}, "
                    "so its utility is extrapolated."
                )
        return self._as_features(x.T)

    def none_features(self) -> Array:
        if not (self.attributes.none or self.attributes.zeros_are_none):
            raise DataError(
                "The study offered no None alternative, so it cannot tell how many would buy nothing."
            )
        return self._as_features(np.eye(self.attributes.width)[-1:] * self.attributes.none)

    def level_utilities(self, coefficients: Array) -> tuple[Array, pd.MultiIndex]:
        pairs = self.attributes.tested_levels
        return coefficients @ self._as_features(self.attributes.profiles(pairs)).T, level_index(pairs)

    def is_numeric(self, attribute: Name) -> bool:
        return attribute in self.attributes.tested

    def scores(self, coefficients: Array, kind: str | None) -> tuple[Array, pd.Index]:
        if kind not in (None, "zero_centred", "utility"):
            raise DataError(f'For choices, kind must be "zero_centred" or "utility", not {kind!r}.')
        utility, index = self.level_utilities(coefficients)
        groups = index.codes[0][:, None] == np.arange(len(index.levels[0]))
        means = utility @ (groups / groups.sum(axis=0))
        centred = utility - means @ groups.T
        ranges = np.mean([np.ptp(utility[..., own], axis=-1) for own in groups.T], axis=0)
        if self.attributes.none or self.attributes.zeros_are_none:
            # Against the product whose levels all score zero.
            average = coefficients @ self._as_features(self.attributes.profiles([(None, None)])).T
            product = average + (means - average).sum(axis=-1, keepdims=True)
            centred = np.concatenate([centred, coefficients @ self.none_features().T - product], axis=-1)
            index = level_index([*index, (NONE.name, "")])
        return centred if kind == "utility" else 100 * centred / np.maximum(ranges, 1e-300)[..., None], index

    def _as_features(self, x: Array) -> Array:
        return x @ self.units.partworths(np.eye(self.attributes.width)).T


def _representative(design: Array, shuffled: Array) -> Array | None:
    """Enough sets, from a random order, to show every attribute's variation; None if that is most of them.

    A Newton step needs the exact score but only a rough curvature, which would otherwise cost the most.
    """
    variation, count = np.einsum("cps,cps->cs", design, design), max(64, 6 * len(design))
    while count < len(shuffled) and (variation[:, shuffled[:count]].mean(1) < 0.6 * variation.mean(1)).any():
        count *= 2
    return shuffled[:count] if count < len(shuffled) else None
