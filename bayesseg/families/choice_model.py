"""The conditional logit of choices among alternatives."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayesseg.data.answers import Ragged
from bayesseg.data.arrays import Array, Name, fingerprint
from bayesseg.data.errors import Problems, counted
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.data.tasks import Tasks
from bayesseg.data.terms import Term, coefficient_names, columns_of, effects
from bayesseg.families.backend import IMPOSSIBLE, NUMPY, Backend, Matrix, Tensor, incidence
from bayesseg.families.contract import Estimate, Params, Work
from bayesseg.families.logit import LogitPart, distinct_tasks, gumbel_pick, no_tasks
from bayesseg.families.priors import Normal, Prior, by_segment, spread

NONE = Term(("(none)",), (None,))


class _Block(NamedTuple):
    chosen: Array  # coefficients by respondents: the summed attributes of what each chose
    design: Array  # coefficients by places by distinct tasks
    padding: Array | None  # places by distinct tasks: rules out the places that a short task lacks
    exposure: Matrix  # distinct tasks by respondents
    sample: Array  # the first few tasks of `design`, from which the curvature is estimated


@dataclass(frozen=True, eq=False)
class ChoicePart(LogitPart, kind="choice_part"):
    """With `none`, the last coefficient is the None alternative's constant."""

    parameter = "partworth"

    chosen: Name
    invalid_tasks: str
    terms: tuple[Term, ...]
    none: bool
    centre: Array
    scale: Array

    @property
    def design_columns(self) -> tuple[Name, ...]:
        return columns_of(term.columns for term in self.terms)

    @property
    def _all_terms(self) -> tuple[Term, ...]:
        return (*self.terms, NONE) if self.none else self.terms

    def answer_columns(self, answer: Array) -> dict[Name, Array]:
        return {self.chosen: answer.astype(int)}

    def encode(self, study: Study) -> Ragged:
        if (found := study.tasks(self.table)) is None:
            return no_tasks(len(study), x=np.zeros((0, 1, len(self.scale))), rows=np.zeros((0, 1), int))
        table, person = found
        with Problems() as problems:
            with problems.gather():
                x, unknown = self._attributes(table)
            with problems.gather():
                chosen = table.column(self.chosen).flags()
        tasks = Tasks.group(study, table, person, self.task, fingerprint(x, len(table)))
        answer = tasks.gather(chosen.astype(np.float32))
        picks = answer.sum(axis=1)
        keep = tasks.valid({"more than one choice": picks > 1}, self.invalid_tasks)
        for fault, where in (
            ("no choice", picks == 0),
            ("a level that the fit never saw", tasks.gather(unknown).any(1)),
        ):
            if where.any():
                table.note(f"Left out: {counted(where.sum(), 'task')} with {fault}.")
                keep &= ~where
        return tasks.answers(keep, {"x": np.ascontiguousarray(x.T).take(tasks.rows, axis=0)}, answer)

    def _attributes(self, table: Table) -> tuple[Array, Array]:
        """Coefficients by rows, and which rows show something that the model has no part-worth for."""
        blanks = {}
        for term in self.terms:
            for name, levels in zip(term.columns, term.levels, strict=True):
                column = table.column(name)
                blanks[name] = column.distinct.codes < 0 if levels else np.isnan(column.numbers)
        nothing = np.all(list(blanks.values()), axis=0) & self.none
        with Problems() as problems:
            for name, blank in blanks.items():
                with problems.gather():
                    remedy = "Fill them in. Only a None alternative is blank, and then in every attribute."
                    table.column(name).refuse(blank & ~nothing, "has blank attributes", remedy)
        x = np.concatenate([*(term.encode(table) for term in self.terms), *([nothing[None]] * self.none)])
        gaps = np.isnan(x)
        x[gaps] = 0
        return x, gaps.any(axis=0) & ~nothing

    def _standardised(self, x: Array) -> Array:
        """Attributes relative to each task's first alternative, which changes no probability."""
        if self.none:
            x = x - (1 - x[..., -1:]) * self.centre
        return (x - x[:, :1]) / self.scale

    def block(self, answers: Ragged, dtype: Any) -> _Block:
        x, person, people = answers.design["x"], answers.person, len(answers)
        first, exposure = distinct_tasks(
            answers.design_key, person, people, dtype, answers.answer.sum(axis=1)
        )
        shown = answers.design["rows"][first] >= 0
        design = np.ascontiguousarray((self._standardised(x[first]) * shown[..., None]).T)
        task, place = np.nonzero(answers.answer)
        cell = place * len(first) + answers.design_key[first].searchsorted(answers.design_key[task])
        picks = incidence(cell, person[task], (shown.size, people), float, answers.answer[task, place])
        chosen = NUMPY.dot(design.reshape(len(design), shown.size), picks).astype(dtype)
        padding = None if shown.all() else np.where(shown.T, 0, IMPOSSIBLE).astype(dtype)
        return _Block(chosen, design.astype(dtype), padding, exposure, _representative(design).astype(dtype))

    def extent(self, block: _Block) -> int:
        return block.design[0].size + block.sample.size // 2

    def priors(self, k: int, strength: float) -> dict[str, Prior]:
        dims = by_segment(k, attribute_term=coefficient_names(self._all_terms))
        return {self.parameter: Normal(dims, spread(strength))}

    def log_density(self, xp: Backend, natural: Params, block: _Block, work: Work) -> Tensor:
        partworth, (width, places, tasks) = natural[self.parameter], block.design.shape
        utility = xp.reshape(
            xp.dot(partworth, block.design.reshape(width, places * tasks)), 1, [places, tasks]
        )
        utility = utility if block.padding is None else utility + block.padding
        work.kept["probability"], normaliser = xp.softmax(utility, -2)
        return xp.dot(partworth, block.chosen) - xp.dot(normaliser, block.exposure)

    def statistics(self, natural: Params, block: _Block, membership: Array, work: Work) -> Params:
        probability, lead, width = work.kept["probability"], membership.shape[:2], len(block.design)
        seen = NUMPY.dot(membership, block.exposure.T)
        expected = probability * seen[..., None, :]
        flat = block.design.reshape(width, block.design[0].size)
        score = NUMPY.dot(membership, block.chosen.T) - NUMPY.dot(
            expected.reshape(*lead, flat.shape[1]), flat.T
        )
        if not work.updating:
            return {"score": score}
        if (sampled := block.sample.shape[-1]) < seen.shape[-1]:
            seen = seen.sum(axis=-1, keepdims=True) / sampled
        root = np.sqrt(seen)[..., None, :]
        weighted = (probability[..., :sampled] * root)[..., None, :, :] * block.sample
        mean = weighted.sum(axis=-2)
        weighted *= root[..., None, :]
        flat = block.sample.reshape(width, block.sample[0].size)
        second = NUMPY.dot(weighted.reshape(*lead, *flat.shape), flat.T)
        return {"score": score, "curvature": second - mean @ mean.mT}

    def estimates(self, params: Params) -> list[Estimate]:
        partworth = params[self.parameter] / self.scale
        if self.none:
            partworth[..., -1] += partworth @ self.centre
        values, variables, levels = effects(self._all_terms, partworth)
        return [
            Estimate("partworth", "attribute", values, [self._labelled(name) for name in variables], levels)
        ]

    def indicators(self, answers: Ragged) -> dict[Name, Any]:
        """The mean of each attribute, or the share of each level, over a respondent's choices."""
        chosen = (answers.answer[:, None] @ answers.design["x"])[:, 0]
        values, variables, levels = effects(self._all_terms, answers.mean_by_person(chosen))
        names = [
            self._labelled(v if level is None else f"{v}: {level}")
            for v, level in zip(variables, levels, strict=True)
        ]
        return dict(zip(names, values.T, strict=True))

    def simulate(self, params: Params, like: Ragged, segment: Array, rng: np.random.Generator) -> Ragged:
        partworth = params[self.parameter][segment[like.person]]
        utility = (self._standardised(like.design["x"]) @ partworth[..., None])[..., 0]
        answer = gumbel_pick(utility, like.design["rows"] >= 0, rng).astype(like.answer.dtype)
        return Ragged(like.lengths, like.design_key, like.design, answer)


def _representative(design: Array) -> Array:
    """The first tasks, which are in random order: enough of them to show every attribute's variation.

    A Newton step needs the exact score but only a rough curvature, which would otherwise cost the most.
    """
    variation, count = (design**2).sum(axis=1), max(64, 6 * len(design))
    while count < design.shape[-1] and (variation[:, :count].mean(1) < 0.6 * variation.mean(1)).any():
        count *= 2
    return design[..., :count]
