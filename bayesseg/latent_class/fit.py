"""A fitted latent-class model."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesseg.data.arrays import Array, Name
from bayesseg.data.study import Study
from bayesseg.data.threads import threads
from bayesseg.families.contract import Params
from bayesseg.inference.criteria import Criteria
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.sweep import memberships
from bayesseg.latent_class.estimates import Estimates, standard_errors, wald_interval
from bayesseg.latent_class.problem import Problem
from bayesseg.latent_class.simulation import simulate_tables
from bayesseg.segmentation.display import Summary
from bayesseg.segmentation.result import Segmentation, issue
from bayesseg.segmentation.search import whole_number

if TYPE_CHECKING:
    import xarray as xr

    from bayesseg.inference.pymc_model import PriorMakers
    from bayesseg.latent_class.model import LatentClass


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LatentClassFit(Segmentation, Criteria, kind="latent_class_fit"):
    """The segments of a `LatentClass` model, with their parameters and fit statistics.

    Attributes
    ----------
    mode
        The parameters at the mode, in standardised units, as a batch of one.
    starts, best_found
        How many random starts were run, and how many reached this optimum.
    identified
        False where there are more parameters than the answers can identify.
    """

    model: "LatentClass"
    mixture: Mixture
    mode: Params
    starts: int
    best_found: int
    converged: bool
    identified: bool
    seed: int

    @property
    def columns(self) -> tuple[Name, ...]:
        read = (name for part in self.mixture.parts for name in part.person_columns)
        return tuple(dict.fromkeys([*self.model.columns, *read]))

    @property
    def task_columns(self) -> tuple[Name, ...]:
        return tuple(dict.fromkeys(name for part in self.mixture.parts for name in part.task_columns))

    @property
    def entropy(self) -> float:
        """``1 - E / (n ln k)``: 1 when every membership is certain, and NaN at k = 1."""
        return 1 - self.uncertainty / (self.n_respondents * math.log(self.k)) if self.k > 1 else math.nan

    @property
    def smallest_segment(self) -> float:
        return float(self.shares.min())

    @property
    def params(self) -> "xr.Dataset":
        """The parameters in the user's labels and units. `docs/models.md` lists their names."""
        return self._estimates.dataset(self.names, {})

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """Every parameter, with its standard error and a central interval of probability `prob`.

        The errors come from the curvature at the mode, and under survey weights from the sandwich.
        """
        estimate = self._estimates.flat()[0]
        lower, upper = wald_interval(estimate, self._errors, self._estimates.bounds(), prob)
        return self._estimates.table(self.names).assign(
            estimate=estimate, se=self._errors, lower=lower, upper=upper
        )

    def simulate(self, n: int, seed: int = 0) -> tuple[pd.DataFrame, Any]:
        """New respondents as ``(data, tasks)``, with covariates and task designs resampled from the fit's.

        `data` also holds each person's true ``segment``. `tasks` is None for a model without them.
        """
        n, rng = whole_number(n, "n", 1, 10**9), np.random.default_rng(seed)
        return simulate_tables(self.problem(), self.mixture, self.mode, n, self.segments, rng)

    def to_pymc(self, priors: "PriorMakers | None" = None) -> Any:
        """The `pymc.Model` of this fit, with one observed term per fitted respondent."""
        return self.problem().to_pymc(self.mixture, priors)

    @property
    def initvals(self) -> dict[str, Array]:
        """The mode, for ``pm.sample(initvals=...)`` on `to_pymc`."""
        return {
            name: prior.inside(self.mode[name][0]).copy()
            for name, prior in self.mixture.priors.items()
            if prior.size
        }

    def problem(self, study: Study | None = None) -> Problem:
        """The fitted respondents, or those of `study`, encoded with this fit's levels and scaling."""
        return Problem.encode(
            self.model, self.mixture.parts, self.respondents.keeping() if study is None else study
        )

    def score(self, study: Study) -> Array:
        if not len(study):
            return np.empty((0, self.k))
        sample = self.problem(study).sample
        with threads():
            return memberships(self.mixture, self.mode, sample)[0][0].T[sample.pattern]

    def typicality(self) -> Array:
        # Memberships near 1 round to it; the runner-up's keeps its precision.
        return -np.sort(self.membership.to_numpy())[:, -min(2, self.k)]

    def describe(self) -> Summary:
        summary = super().describe()
        heading = (
            f"Latent-class fit: {self.k} segments, {self.n_respondents:,.0f} respondents, "
            f"{self.n_parameters:,} parameters\nlog-likelihood {self.log_likelihood:,.2f}, BIC {self.bic:,.2f}, "
            f"entropy {self.entropy:.2f}; best optimum in {self.best_found} of {self.starts} starts"
        )
        return Summary(heading, summary.table, summary.warnings)

    @property
    def variable_order(self) -> tuple[Name, ...]:
        """Variables as the user listed them."""
        return (*self.model.columns, *(name for family in self.model.families for name in family.variables))

    @cached_property
    def _estimates(self) -> Estimates:
        return Estimates.of(self.mixture, self.mode, self.shares[None], self.variable_order)

    @cached_property
    def _errors(self) -> Array:
        if self.study is None:
            issue(["This fit was saved without its respondents, so it has no standard errors."])
            return np.full(self._estimates.flat().shape[1], np.nan)
        with threads():
            return standard_errors(self.mixture, self.mode, self.problem().sample, self.variable_order)
