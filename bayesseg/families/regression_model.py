"""Linear and logistic regressions within each segment."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name, fingerprint
from bayesseg.base.errors import Problems
from bayesseg.base.record import Saved
from bayesseg.base.wording import counted, some
from bayesseg.columns.codebook import numeric_variables
from bayesseg.columns.levels import Levels
from bayesseg.columns.terms import Term, coefficient_names, columns_of, effects
from bayesseg.columns.variable import Variable
from bayesseg.data.answers import Ragged
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.families.backend import NUMPY, Backend, Matrix, Tensor, incidence
from bayesseg.families.contract import Estimate, Params, Part, Priors, Work
from bayesseg.families.metric import SPIKE
from bayesseg.families.priors import Gamma, Normal, Prior, by_segment, newton_step, prior_sd

INTERCEPT = Term(("(intercept)",), (None,))
# Up to this many coefficients, the products of all pairs of them are worth keeping for each row.
_KEPT_PRODUCTS = 16
# The prior's guess at the share of the outcome's variance that a segment leaves unexplained. A low guess
# costs little when it is wrong, whereas a high one would inflate a small residual spread.
_RESIDUAL_SHARE = 0.02


@dataclass(frozen=True)
class Source(Saved, kind="regression_source"):
    """Where the rows are: in the data or, if `repeated`, in a task table that borrows the columns `lent`."""

    repeated: bool
    table: str | None
    lent: tuple[Name, ...]

    def read(self, study: Study) -> tuple[Table, Array] | None:
        """The rows, and the respondent of each."""
        if not self.repeated:
            return study.people, np.arange(len(study))
        if (found := study.tasks(self.table)) is None or not self.lent:
            return found
        table, person = found
        frame = table.frame.copy(deep=False)
        for name in self.lent:
            frame[name] = study.people.column(name).series.array.take(person)
        codes = {name: study.people.codes_of(name) for name in self.lent}
        frame.attrs = {"codes": {**frame.attrs.get("codes", {}), **codes}}
        return replace(table, frame=frame, _columns={}), person


class Outcomes(Ragged):
    """Rows as tasks with one number for an answer. A row without an outcome is not among them."""

    def with_gaps_of(self, other: Self) -> Self:
        return self


class _Block(NamedTuple):
    x: Array  # 1 and the standardised predictors, by rows
    y: Array
    products: Array | None  # pairs of coefficients by rows
    owner: Matrix | None  # rows by respondents; None where each respondent is one row


@dataclass(frozen=True, eq=False)
class RegressionPart(Part):
    """`centre` and `scale` are those of the coefficients' columns, and last of the outcome."""

    source: Source
    outcome: Name
    terms: tuple[Term, ...]
    centre: Array
    scale: Array

    @abstractmethod
    def _read_outcome(self, table: Table) -> Array:
        """With NaN for none."""

    @abstractmethod
    def _write_outcome(self, values: Array) -> Any: ...

    @property
    @abstractmethod
    def _units(self) -> tuple[float, float]:
        """The centre and scale of the linear predictor."""

    @property
    def _columns(self) -> tuple[Name, ...]:
        return (*columns_of(term.columns for term in self.terms), self.outcome)

    @property
    def person_columns(self) -> tuple[Name, ...]:
        return self.source.lent if self.source.repeated else self._columns

    @property
    def task_columns(self) -> tuple[Name, ...]:
        return tuple(name for name in self._columns if name not in self.person_columns)

    def variables(self, table: Table) -> list[Variable]:
        levels = {each.column: each for term in self.terms for each in term.levels if each is not None}
        closed = [Variable.closed(levels[name]) for name in self.person_columns if name in levels]
        others = [name for name in self.person_columns if name not in levels]
        return [*closed, *numeric_variables(table, others, quantities=False)]

    def encode(self, study: Study) -> Outcomes:
        x, y, person = np.zeros((sum(term.width for term in self.terms), 0)), np.zeros(0), np.zeros(0, int)
        rows = person
        if (found := self.source.read(study)) is not None:
            (table, person), pieces = found, []
            with Problems() as problems:
                with problems.gather():
                    y = self._read_outcome(table)
                for term in self.terms:
                    with problems.gather():
                        pieces.append(term.encode(table))
            x, answered = np.concatenate([np.zeros((0, len(y))), *pieces]), ~np.isnan(y)
            rows = np.flatnonzero(answered & ~np.isnan(x).any(axis=0))
            if lost := answered.sum() - len(rows):
                blank = [
                    t.name
                    for t, own in zip(self.terms, pieces, strict=True)
                    if np.isnan(own[0, answered]).any()
                ]
                table.note(
                    f"Left out of the regression of {self.outcome!r}: {counted(lost, 'row')} without the predictor "
                    f"{some(blank)}. The respondents are kept, with their other answers."
                )
        key = fingerprint(x[:, rows], len(rows))
        if self.source.repeated:
            # Each respondent's rows in an order that depends only on their content.
            order = fingerprint([key, y[rows]], len(rows)).argsort()
            order = order[person[rows[order]].argsort(kind="stable")]
            rows, key = rows[order], key[order]
        lengths = np.bincount(person[rows], minlength=len(study))
        return Outcomes(lengths, key, {"x": x.T.take(rows, axis=0), "rows": rows}, y[rows, None])

    def block(self, answers: Outcomes, dtype: Any) -> _Block:
        x, (centre, scale) = self._standardised(answers).astype(dtype), self._units
        y, rows = ((answers.answer[:, 0] - centre) / scale).astype(dtype), len(answers.answer)
        products = (x[:, None] * x).reshape(len(x) ** 2, rows) if len(x) <= _KEPT_PRODUCTS else None
        if (answers.lengths == 1).all():
            return _Block(x, y, products, None)
        return _Block(x, y, products, incidence(np.arange(rows), answers.person, (rows, len(answers)), dtype))

    def extent(self, block: _Block) -> int:
        return block.x.size if block.products is None else 2 * len(block.y)

    def priors(self, k: int, strength: float) -> dict[str, Prior]:
        dims = by_segment(k, predictor_term=coefficient_names([INTERCEPT, *self.terms]))
        return {"coefficient": Normal(dims, prior_sd(strength))}

    def estimates(self, params: Params) -> list[Estimate]:
        centre, scale = self._units
        values = params["coefficient"] * scale / np.r_[1, self.scale[:-1]]
        values[..., 0] += centre - values[..., 1:] @ self.centre[:-1]
        return [
            Estimate(
                "coefficient", "predictor", *effects([INTERCEPT, *self.terms], values), source=self.outcome
            )
        ]

    def decode(self, answers: Outcomes) -> dict[Name, Any]:
        return {} if self.source.repeated else {self.outcome: self._write_outcome(self._means(answers))}

    def decode_tasks(self, answers: Outcomes, study: Study) -> dict[str, tuple[pd.DataFrame, Array]]:
        if not self.source.repeated:
            return {}
        name = self.source.table or next(iter(study.task_frames))
        frame = study.task_frames[name][list(self.task_columns[:-1])].iloc[answers.design["rows"]]
        frame[self.outcome] = self._write_outcome(answers.answer[:, 0])
        return {name: (frame, answers.person)}

    def indicators(self, answers: Outcomes) -> dict[Name, Any]:
        return {self.outcome: self._means(answers)}

    def group_of(self, indicator: Name) -> None:
        """Through its predictors, the outcome may go with any other answer."""

    def _means(self, answers: Outcomes) -> Array:
        return answers.mean_by_person(answers.answer[:, 0])

    def _standardised(self, answers: Outcomes) -> Array:
        x = ((answers.design["x"] - self.centre[:-1]) / self.scale[:-1]).T
        return np.ascontiguousarray(np.concatenate([np.ones((1, x.shape[1])), x]))

    def _predicted(self, params: Params, like: Outcomes, segment: Array) -> Array:
        return np.vecdot(params["coefficient"][segment[like.person]], self._standardised(like).T)


@dataclass(frozen=True, eq=False)
class LinearRegression(RegressionPart, kind="linear_regression_part"):
    """`floor` is the least residual variance, in standardised units."""

    assumes_shape = True

    floor: float

    @property
    def _units(self) -> tuple[float, float]:
        return self.centre[-1], self.scale[-1]

    def _read_outcome(self, table: Table) -> Array:
        return table.column(self.outcome).numbers

    def _write_outcome(self, values: Array) -> Array:
        return values

    def priors(self, k: int, strength: float) -> dict[str, Prior]:
        count = strength / k / 2
        precision = Gamma(by_segment(k), count, count * _RESIDUAL_SHARE, np.array(1 / self.floor))
        return {**super().priors(k, strength), "residual_precision": precision}

    def log_density(self, xp: Backend, natural: Params, block: _Block, work: Work) -> Tensor:
        precision = natural["residual_precision"][..., None]
        work.kept["residual"] = residual = block.y - xp.dot(natural["coefficient"], block.x)
        constant = xp.log(precision) - math.log(2 * math.pi) - 2 * math.log(self.scale[-1])
        return _by_person(xp, constant / 2 - precision / 2 * (residual * residual), block)

    def statistics(self, natural: Params, block: _Block, membership: Array, work: Work) -> Params:
        weight, residual = _by_row(membership, block), work.kept["residual"]
        weighted = weight * residual
        sums = {
            "rows": weight.sum(axis=-1),
            "cross": NUMPY.dot(weighted, block.x.T),
            "squares": np.vecdot(weighted, residual),
        }
        return {**sums, "gram": _gram(weight, block)} if work.updating else sums

    def update(self, params: Params, statistics: Params, priors: Priors) -> Params:
        coefficient, cross, gram = params["coefficient"], statistics["cross"], statistics["gram"]
        ridge = priors["coefficient"].precision / params["residual_precision"][..., None]
        step = newton_step(cross - ridge * coefficient, gram, ridge)
        squares = statistics["squares"] + np.vecdot(step, (gram @ step[..., None])[..., 0] - 2 * cross)
        precision = priors["residual_precision"].mode(statistics["rows"] / 2, squares / 2)
        return {"coefficient": coefficient + step, "residual_precision": precision}

    def gradient(self, params: Params, statistics: Params) -> Params:
        precision = params["residual_precision"]
        return {
            "coefficient": precision[..., None] * statistics["cross"],
            "residual_precision": (statistics["rows"] / precision - statistics["squares"]) / 2,
        }

    def estimates(self, params: Params) -> list[Estimate]:
        sd = self.scale[-1] / np.sqrt(params["residual_precision"][..., None])
        return [
            *super().estimates(params),
            Estimate("residual_sd", "outcome", sd, [self.outcome], bounds=(0, np.inf)),
        ]

    def simulate(self, params: Params, like: Outcomes, segment: Array, rng: np.random.Generator) -> Outcomes:
        sd = params["residual_precision"][segment[like.person]] ** -0.5
        values = rng.normal(self._predicted(params, like, segment), sd)
        return replace(like, answer=(values * self.scale[-1] + self.centre[-1])[:, None])

    def shuffled(
        self, params: Params, shares: Array, answers: Outcomes, rng: np.random.Generator
    ) -> Outcomes:
        """One regression for everyone, with its residuals dealt out to the rows anew."""
        # Under skewed errors, least squares misses the slopes by more than the segments do.
        pooled = np.average(params["coefficient"][0], 0, shares * params["residual_precision"][0])
        residuals = answers.answer - self.scale[-1] * (pooled @ self._standardised(answers))[:, None]
        return replace(answers, answer=answers.answer - residuals + rng.permutation(residuals))

    def collapsed(self, params: Params, priors: Priors) -> Array:
        return (params["residual_precision"] * self.floor > 0.999).any(axis=1) & (self.floor < SPIKE)

    def notices(self, params: Params, priors: Priors) -> list[str]:
        if not self.collapsed(params, priors).any():
            return []
        return [
            f"A segment fits {self.outcome!r} exactly, so it has shrunk onto a few rows or onto one repeated value. "
            "Use fewer segments, or a prior_strength above 0."
        ]


@dataclass(frozen=True, eq=False)
class LogisticRegression(RegressionPart, kind="logistic_regression_part"):
    """Of the second of the outcome's `levels`."""

    levels: Levels

    @property
    def _units(self) -> tuple[float, float]:
        return 0.0, 1.0

    def _read_outcome(self, table: Table) -> Array:
        codes = self.levels.encode(table)
        return np.where(codes < 0, np.nan, codes.astype(float))

    def _write_outcome(self, values: Array) -> Any:
        return self.levels.decode(np.nan_to_num(values, nan=-1).astype(int))

    def log_density(self, xp: Backend, natural: Params, block: _Block, work: Work) -> Tensor:
        # The log odds against what was answered.
        against = xp.dot(natural["coefficient"], block.x * (1 - 2 * block.y))
        work.kept["surprise"] = surprise = xp.softplus(against)
        return -_by_person(xp, surprise, block)

    def statistics(self, natural: Params, block: _Block, membership: Array, work: Work) -> Params:
        chance = np.exp(-work.kept["surprise"])
        missed = _by_row(membership, block) * (1 - chance)
        sums = {"score": NUMPY.dot(missed, (block.x * (2 * block.y - 1)).T)}
        return {**sums, "curvature": _gram(missed * chance, block)} if work.updating else sums

    def update(self, params: Params, statistics: Params, priors: Priors) -> Params:
        prior = priors["coefficient"]
        return {
            "coefficient": prior.newton(params["coefficient"], statistics["score"], statistics["curvature"])
        }

    def gradient(self, params: Params, statistics: Params) -> Params:
        return {"coefficient": statistics["score"]}

    def simulate(self, params: Params, like: Outcomes, segment: Array, rng: np.random.Generator) -> Outcomes:
        logit = self._predicted(params, like, segment)
        return replace(like, answer=(logit > rng.logistic(size=len(logit))).astype(float)[:, None])

    def patterns(self, answers: Outcomes) -> float:
        """A mixture of single yes-or-no answers is one yes-or-no answer, however the predictors vary."""
        rows, width = answers.lengths.max(initial=0), len(self.centre)
        return 1.0 + rows * width if 1 in (rows, width) else math.inf


def _by_person(xp: Backend, by_row: Tensor, block: _Block) -> Tensor:
    return by_row if block.owner is None else xp.dot(by_row, block.owner)


def _by_row(membership: Array, block: _Block) -> Array:
    return membership if block.owner is None else NUMPY.dot(membership, block.owner.T)


def _gram(weight: Array, block: _Block) -> Array:
    """The predictors' weighted cross-products."""
    if block.products is None:
        return NUMPY.dot(weight[..., None, :] * block.x, block.x.T)
    return NUMPY.dot(weight, block.products.T).reshape(*weight.shape[:-1], len(block.x), len(block.x))
