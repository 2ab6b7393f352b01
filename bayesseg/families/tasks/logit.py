"""What the parts that model picks among the rows of a task share, scale classes included."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.data.answers import Ragged
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.families import crossed
from bayesseg.families.backend import NUMPY, Backend, Tensor
from bayesseg.families.contract import Estimate, Nuisance, Params, Part, Priors, Work
from bayesseg.families.priors import Prior, shortened
from bayesseg.families.tasks.newton import Coupled, Pull, over_classes, solve
from bayesseg.families.tasks.picks import Picks
from bayesseg.families.tasks.scale_classes import Scales, differ_in_scale, scales_of

_CHUNK_BYTES = 4 * 2**20


@runtime_checkable
class HasLevels(Protocol):
    """A part whose alternatives are made of attributes, which can be weighed against each other."""

    def level_utilities(self, coefficients: Array) -> tuple[Array, pd.MultiIndex]:
        """The utility of each tested level, in a product that is average in all else."""

    def is_numeric(self, attribute: Name) -> bool: ...


@dataclass(frozen=True, eq=False)
class LogitPart(Part):
    """Each segment has a vector of coefficients, which each scale class multiplies by its factor.

    A subclass sees only the products: ``natural["utility"]`` has a row for every segment and class.
    """

    table: str | None
    task: Name
    invalid_tasks: str
    scales: int | str

    def with_invalid_tasks(self, policy: str) -> Self:
        return replace(self, invalid_tasks=policy)

    # What a subclass supplies for fitting.

    @property
    @abstractmethod
    def design_columns(self) -> tuple[Name, ...]:
        """The columns that say what a task showed."""

    @property
    @abstractmethod
    def answer_columns(self) -> tuple[Name, ...]: ...

    @abstractmethod
    def own_priors(self, k: int, strength: float) -> dict[str, Prior]: ...

    @abstractmethod
    def coefficients(self, xp: Backend, params: Params) -> Tensor:
        """(..., segments, coefficients)."""

    @abstractmethod
    def by_parameter(self, coefficients: Array) -> Params:
        """The inverse of `coefficients`."""

    @abstractmethod
    def chain_rule(self, params: Params, score: Array, priors: Priors) -> Pull:
        """The priors' part in a Newton step of the coefficients, given the likelihood's `score`."""

    @abstractmethod
    def stepped(self, params: Params, step: Array) -> Params: ...

    @abstractmethod
    def class_density(self, xp: Backend, natural: Params, block: Any, work: Work) -> Tensor:
        """`log_density` for each row of ``natural["utility"]``."""

    @abstractmethod
    def derivatives(self, natural: Params, block: Any, membership: Array, work: Work) -> Params:
        """The ``score`` and, for an update, the ``curvature`` in each row of ``natural["utility"]``."""

    @abstractmethod
    def utility_estimates(self, coefficients: Array) -> Estimate: ...

    @abstractmethod
    def draw(self, params: Params, like: Ragged, utility: Array, rng: np.random.Generator) -> Array:
        """New answers to the questions that `like` answered, from each task's utilities by place."""

    @abstractmethod
    def written(self, frame: pd.DataFrame, answers: Ragged, task: Array, place: Array) -> pd.DataFrame:
        """`frame`, which has a row for each of these tasks and places, with its answer columns."""

    # What a subclass supplies for scores, simulators and checks.

    @abstractmethod
    def features(self, table: Table) -> Array:
        """Rows by coefficients: new profiles or items, whose utility is this times the coefficients."""

    @abstractmethod
    def none_features(self) -> Array:
        """The one row of `features` for taking nothing; refused if the study never offered that."""

    @abstractmethod
    def place_utilities(self, answers: Ragged, coefficients: Array) -> Array:
        """(..., tasks, places) from `coefficients` as (..., tasks or 1, coefficients)."""

    @abstractmethod
    def picks(self, answers: Ragged) -> list[Picks]:
        """The answers as independent picks from sets."""

    @abstractmethod
    def first_picks(self, answers: Ragged) -> dict[str, Picks]:
        """The picks among a task's own rows that a hit rate is about, by name."""

    @abstractmethod
    def scores(self, coefficients: Array, kind: str | None) -> tuple[Array, pd.Index]:
        """Utilities on a scale for reports, on the last axis, and what each is the score of."""

    @property
    def task_columns(self) -> tuple[Name, ...]:
        return (self.task, *self.design_columns, *self.answer_columns)

    @cached_property
    def scaling(self) -> Scales | None:
        return scales_of(self.scales)

    @property
    def classes(self) -> int:
        return self.scaling.count if self.scaling else 1

    def priors(self, k: int, strength: float) -> dict[str, Prior]:
        return self.own_priors(k, strength) | (self.scaling.priors(strength) if self.scaling else {})

    def natural(self, xp: Backend, params: Params) -> Params:
        coefficients = self.coefficients(xp, params)
        if not self.scaling:
            return {"utility": coefficients}
        share, factor = self.scaling.classes(xp, params)
        product = coefficients[..., None, :] * factor[..., None, :, None]
        return {
            "utility": xp.reshape(product, 3, [product.shape[-3] * self.classes, product.shape[-1]]),
            "log_share": xp.log(share)[..., None, :, None],
        }

    def log_density(self, xp: Backend, natural: Params, block: Any, work: Work) -> Tensor:
        density = self.class_density(xp, natural, block, work)
        if not self.scaling:
            return density
        shape = [density.shape[-2] // self.classes, self.classes, density.shape[-1]]
        return crossed.sum_out(xp, xp.reshape(density, 2, shape) + natural["log_share"], work)

    def statistics(self, natural: Params, block: Any, membership: Array, work: Work) -> Params:
        if not self.scaling:
            return self.derivatives(natural, block, membership, work)
        split = crossed.split(membership, work)
        flat = split.reshape(*natural["utility"].shape[:2], split.shape[-1])
        return {**self.derivatives(natural, block, flat, work), "classes": split.sum(axis=(1, 3))}

    def update(self, params: Params, statistics: Params, priors: Priors) -> Params:
        score, curvature = statistics["score"], statistics["curvature"]
        if not self.scaling:
            pull = self.chain_rule(params, score, priors)
            return self.stepped(params, shortened(solve(curvature, pull.stiffness, score + pull.gradient)))
        factor, score = self.scaling.classes(NUMPY, params)[1], self._by_class(score)
        pull = self.chain_rule(params, over_classes(factor, score), priors)
        coupled = Coupled.of(self.coefficients(NUMPY, params), factor, score, self._by_class(curvature), pull)
        scales = self.scaling.update(params, statistics["classes"], coupled.score, coupled.curvature, priors)
        step = coupled.step(self.scaling.classes(NUMPY, scales)[1] - factor)
        return self.stepped(params, shortened(step)) | scales

    def gradient(self, params: Params, statistics: Params) -> Params:
        if not self.scaling:
            return self.by_parameter(statistics["score"])
        score, factor = self._by_class(statistics["score"]), self.scaling.classes(NUMPY, params)[1]
        of_factors = np.vecdot(score, self.coefficients(NUMPY, params)[:, :, None]).sum(axis=1)
        of_scales = self.scaling.gradient(params, statistics["classes"], of_factors)
        return self.by_parameter(over_classes(factor, score)) | of_scales

    def scale_classes(self, params: Params) -> tuple[Array, Array, Array]:
        """The coefficients at the average scale, and each class's share and factor relative to that."""
        coefficients = self.coefficients(NUMPY, params)
        if not self.scaling:
            ones = np.ones((*coefficients.shape[:-2], 1))
            return coefficients, ones, ones
        share, factor = self.scaling.classes(NUMPY, params)
        average = np.vecdot(share, factor)[..., None]
        return coefficients * average[..., None], share, factor / average

    def nuisance(self, params: Params) -> Nuisance | None:
        return self.scaling.nuisance(*self.scale_classes(params)[1:]) if self.scaling else None

    def estimates(self, params: Params) -> list[Estimate]:
        estimates = [self.utility_estimates(self.scale_classes(params)[0])]
        if self.scaling and (nuisance := self.nuisance(params)):
            estimates += self.scaling.estimates(params, nuisance, str(self.labelled("scale")))
        return estimates

    def notices(self, params: Params, priors: Priors) -> list[str]:
        if self.scaling or not (sign := differ_in_scale(self.coefficients(NUMPY, params)[0])):
            return []
        where = "the tasks" if self.table is None else f"the table {self.table!r}"
        return [
            f"{sign} in {where}. It may be careless respondents rather than a market: "
            'scales=2 or scales="continuous" separates consistency from taste.'
        ]

    def simulate(self, params: Params, like: Ragged, segment: Array, rng: np.random.Generator) -> Ragged:
        coefficients, share, factor = self.scale_classes(params)
        own = coefficients[segment] * factor[crossed.draw_classes(share, len(like), rng), None]
        answer = self.draw(params, like, self.place_utilities(like, own[like.person]), rng)
        return replace(like, answer=answer.astype(like.answer.dtype))

    def decode_tasks(self, answers: Ragged, study: Study) -> dict[str, tuple[pd.DataFrame, Array]]:
        name, rows = self.table or next(iter(study.task_frames)), answers.design["rows"]
        task, place = np.nonzero(rows >= 0)
        order = np.lexsort((rows[task, place], answers.person[task]))
        task, place = task[order], place[order]
        frame = study.task_frames[name][[self.task, *self.design_columns]].iloc[rows[task, place]]
        return {name: (self.written(frame, answers, task, place), answers.person[task])}

    def class_densities(self, params: Params, answers: Ragged) -> Array:
        """Segments by scale classes by respondents: log-likelihoods under a batch of one."""
        natural, pieces = self.natural(NUMPY, params), []
        for span in self.spans(answers):
            pieces.append(self.class_density(NUMPY, natural, self.block(answers.take(span), float), Work()))
        return self._by_class(np.concatenate(pieces, axis=-1))[0]

    def indifferent(self, params: Params) -> Params:
        """The parameters of people who answer at random."""
        return params | self.by_parameter(np.zeros_like(self.coefficients(NUMPY, params)))

    def picks_made(self, answers: Ragged) -> Array:
        """How many picks each respondent's likelihood is a product of."""
        counts = sum(picks.times.sum(axis=1) for picks in self.picks(answers))
        return np.bincount(answers.person, counts, len(answers))

    def labelled(self, variable: Name) -> Name:
        """Tells apart the same attribute or item column in two named tables."""
        return variable if self.table is None else f"{self.table}: {variable}"

    @staticmethod
    def spans(answers: Ragged) -> list[slice]:
        """The respondents in groups small enough to work through at once."""
        size = max(1, len(answers) * _CHUNK_BYTES // max(answers.nbytes, _CHUNK_BYTES))
        return [slice(start, start + size) for start in range(0, max(len(answers), 1), size)]

    def _by_class(self, rows: Array) -> Array:
        return rows.reshape(len(rows), rows.shape[1] // self.classes, self.classes, *rows.shape[2:])
