"""A fitted latent-class model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import issue
from bayesseg.base.options import listed, whole_number
from bayesseg.base.threads import threads
from bayesseg.base.wording import counted
from bayesseg.data.study import Study
from bayesseg.families.contract import Params
from bayesseg.inference.criteria import Criteria
from bayesseg.inference.e_step import memberships, segment_sizes
from bayesseg.inference.log_posterior import LogPosterior
from bayesseg.inference.loo import leave_one_out
from bayesseg.inference.mixture import Mixture, select
from bayesseg.inference.normal import matrix_power
from bayesseg.inference.posterior import Posterior
from bayesseg.inference.resampling import likelihood_ratios
from bayesseg.latent_class import bayesian
from bayesseg.latent_class.checks.blrt import LikelihoodRatioTest
from bayesseg.latent_class.checks.local_independence import Diagnostics
from bayesseg.latent_class.checks.predictive import PredictiveCheck, predictive_check
from bayesseg.latent_class.decisions import Decisions
from bayesseg.latent_class.estimates import Estimates, standard_errors, tails, wald_interval
from bayesseg.latent_class.evidence import Evidence
from bayesseg.latent_class.options import require_prior
from bayesseg.latent_class.problem import Problem
from bayesseg.latent_class.simulation import simulate_tables
from bayesseg.latent_class.uncertainty import (
    confusion_table,
    doubtful_table,
    interval_dataset,
    membership_bounds,
)
from bayesseg.results.display import Summary
from bayesseg.results.segmentation import Segmentation

if TYPE_CHECKING:
    import xarray as xr

    from bayesseg.inference.pymc_model import PriorMakers
    from bayesseg.latent_class.model import LatentClass


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LatentClassFit(Segmentation, Criteria, Decisions, Diagnostics, Evidence, kind="latent_class_fit"):
    """The segments of a `LatentClass` model, with their parameters and fit statistics.

    Attributes
    ----------
    mode
        The parameters at the mode, in standardised units, as a batch of one.
    starts, best_found
        How many random starts were run, and how many reached this optimum.
    identified
        False where there are more parameters than the answers can identify.
    rival_gap
        How far below this optimum lies the next with other segments; infinite if none is near.
    method, posterior
        How it was fitted, and its draws. An EM fit gets variational ones when first asked for them.
    remote
        For a fit in partitions, their encoded form, over which errors and posteriors are added up.
    """

    model: "LatentClass"
    mixture: Mixture
    mode: Params
    starts: int
    best_found: int
    converged: bool
    identified: bool
    rival_gap: float
    seed: int
    method: str = "em"
    posterior: Posterior | None = None
    remote: Problem | None = None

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
        """The parameters in the user's labels and units: their mode after EM, and otherwise their mean."""
        return self._estimates.dataset(self.names, {})

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """Every parameter, with its standard error and a central interval of probability `prob`.

        After EM these come from the curvature at the mode (the sandwich, under survey weights). Otherwise
        they describe the draws, and Markov chains add their R-hat and effective sample sizes.
        """
        table, estimate = self._estimates.table(self.names), self._estimates.flat()[0]
        if self.method == "em":
            lower, upper = wald_interval(estimate, self._errors, self._estimates.bounds(), prob)
            return table.assign(estimate=estimate, se=self._errors, lower=lower, upper=upper)
        draws = self._drawn.flat()
        lower, upper = np.quantile(draws, tails(prob), axis=0)
        table = table.assign(estimate=estimate, se=draws.std(axis=0, ddof=1), lower=lower, upper=upper)
        if self.method in ("vi", "advi"):
            return table
        return table.join(bayesian.convergence(draws, self._posterior().chains))

    @cached_property
    def idata(self) -> "xr.DataTree":
        """The relabelled draws for ArviZ, named as `params`, with each respondent's log-likelihood."""
        from bayesseg.latent_class.inference_data import data_tree

        problem = None if self.study is None else self.problem()
        fitted = None if problem is None else (problem.sample, problem.units)
        return data_tree(self.mixture, self._posterior(), self._drawn, self.names, fitted)

    @property
    def diagnostics(self) -> pd.Series:
        """The worst R-hat and effective sample sizes, and the divergences; or a variational fit's quality."""
        return bayesian.diagnostics(self._posterior(), self._drawn.flat())

    def loo(self) -> Any:
        """ArviZ's leave-one-out result. Each term leaves out one respondent, with all their tasks."""
        from bayesseg.latent_class.inference_data import loo_result

        posterior, problem = self._posterior(), self.problem()
        with threads():
            terms = leave_one_out(self.mixture, posterior.likelihood_draws, problem.sample, problem.units)
        result = loo_result(terms, problem.units, len(posterior))
        if bad := (terms[2] > result.good_k).sum():
            issue(
                [
                    f"LOO is unreliable for {counted(bad, 'respondent')}, whose Pareto k is above {result.good_k:.2f}."
                ]
            )
        return result

    def membership_interval(
        self, prob: float = 0.9, *, data: Any = None, tasks: Any = None, partial: bool = False
    ) -> "xr.Dataset":
        """``lower`` and ``upper`` bounds on every membership probability, of the fitted or of new respondents."""
        study = self.read(data, tasks, partial=partial)
        bounds = self._membership_bounds(study, prob)
        issue(study.notes if study.scoring else ())
        return interval_dataset(bounds, study.index, self.segments)

    def size_interval(self, prob: float = 0.9) -> pd.DataFrame:
        """Each segment's size as ``estimate``, ``lower`` and ``upper``."""
        lower, upper = np.quantile(self._posterior().shares, tails(prob), axis=0)
        return pd.DataFrame({"estimate": self.shares, "lower": lower, "upper": upper}, self.segments)

    def confusion(self) -> pd.DataFrame:
        """The expected share of each true segment (rows) that `labels` puts in each segment (columns).

        It allows for the uncertainty of the parameters, unless there is no prior.
        """
        problem, membership = self.problem(), self.membership.to_numpy()
        assigned = membership.argmax(axis=1)
        if self.method == "em" and self.mixture.strength:
            with threads():
                membership = (
                    self._posterior().membership(self.mixture, problem.sample).T[problem.sample.pattern]
                )
        return confusion_table(membership, assigned, problem.weights, self.segments)

    def doubtful(self, prob: float = 0.9, threshold: float = 0.5) -> pd.DataFrame:
        """The respondents whose interval for their likeliest segment reaches below `threshold`, least sure first."""
        return doubtful_table(
            self.membership, self._membership_bounds(self.read(None, None), prob), threshold
        )

    def predictive_check(self, variables: Sequence[Name] = (), replicates: int = 200) -> PredictiveCheck:
        """Compare the answers, by item and by pair of items, with answers simulated from the posterior."""
        draws = self.parameter_draws(whole_number(replicates, "replicates", 20, 10_000))
        with threads():
            return predictive_check(
                self.mixture, draws, self.problem().sample, listed(variables), self._rng(2)
            )

    def likelihood_ratio_test(self, replicates: int = 99, starts: int = 20) -> LikelihoodRatioTest:
        """The bootstrap test of k segments against k - 1. Like the criteria, it ignores survey weights."""
        if self.k < 2:
            raise DataError("There is no smaller model to test one segment against. Fit k = 2 or more.")
        counts = (
            whole_number(replicates, "replicates", 1, 10**5),
            whole_number(starts, "starts", 1, limits.STARTS),
        )
        with threads():
            return LikelihoodRatioTest(
                self.k, *likelihood_ratios(self.mixture, self.problem().sample, *counts, self._rng(3))
            )

    def with_draws(self, idata: Any) -> "LatentClassFit":
        """A fit made from the user's own draws of `to_pymc`, relabelled and checked."""
        with threads():
            fit = bayesian.from_draws(self, self.problem(), idata, "draws")
        issue(message for message in fit.warnings if message not in self.warnings)
        return fit

    def parameter_draws(self, n: int = 1000) -> Params:
        """At most `n` posterior draws, in the form of `mode`. With no prior, they are from the asymptotic normal."""
        if self.mixture.strength:
            return select(self._posterior().draws, self._posterior().spaced(n))
        free = self.mixture.unconstrain(self.mode)[0]
        with threads():
            covariance = LogPosterior(self.mixture, self.problem().sample, jacobian=False).covariance(free)
        noise = self._rng(4).standard_normal((n, len(free)))
        return self.mixture.constrain(free + noise @ matrix_power(covariance, 0.5, 0, 100))

    def share_draws(self, n: int = 1000) -> Array:
        """The segment sizes that go with `parameter_draws`."""
        if self.mixture.strength:
            return self._posterior().shares[self._posterior().spaced(n)]
        return segment_sizes(self.mixture, self.parameter_draws(n), self.problem().sample)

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
            if self.method == "em":
                return memberships(self.mixture, self.mode, sample)[0][0].T[sample.pattern]
            return self._posterior().membership(self.mixture, sample).T[sample.pattern]

    def without_respondents(self) -> Self:
        return replace(super().without_respondents(), remote=None)

    def typicality(self) -> Array:
        # Memberships near 1 round to it; the runner-up's keeps its precision.
        return -np.sort(self.membership.to_numpy())[:, -min(2, self.k)]

    def describe(self) -> Summary:
        summary = super().describe()
        heading = (
            f"Latent-class fit ({self.method}): {self.k} segments, {self.n_respondents:,.0f} respondents, "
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
        if self.method == "em":
            return Estimates.of(self.mixture, self.mode, self.shares[None], self.variable_order)
        return self._drawn.mean()

    @property
    def _drawn(self) -> Estimates:
        posterior = self._posterior()
        return Estimates.of(self.mixture, posterior.draws, posterior.shares, self.variable_order)

    def _posterior(self) -> Posterior:
        if self.posterior is not None:
            return self.posterior
        require_prior(self.mixture.strength)
        with threads():
            posterior = bayesian.variational(self, self.remote or self.problem())
        # A field rather than a cache, so that renamed and saved copies keep it.
        object.__setattr__(self, "posterior", posterior)
        issue(posterior.warnings)
        return posterior

    def _membership_bounds(self, study: Study, prob: float) -> Array:
        posterior = self._posterior()
        if not len(study):
            return np.empty((2, 0, self.k))
        with threads():
            return membership_bounds(self.mixture, posterior, self.problem(study).sample, prob)

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.k, purpose])

    @cached_property
    def _errors(self) -> Array:
        if self.study is None and self.remote is None:
            issue(["This fit was saved without its respondents, so it has no standard errors."])
            return np.full(self._estimates.flat().shape[1], np.nan)
        with threads():
            return standard_errors(
                self.mixture, self.mode, (self.remote or self.problem()).sample, self.variable_order
            )
