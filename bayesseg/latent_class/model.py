"""The latent-class model, as users specify and fit it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from bayesseg.base import limits
from bayesseg.base.notice import issue
from bayesseg.base.options import segment_counts, whole_number
from bayesseg.base.threads import threads
from bayesseg.data.partitions import is_partitioned
from bayesseg.latent_class.estimation import fit_problem
from bayesseg.latent_class.fit import LatentClassFit
from bayesseg.latent_class.options import Options
from bayesseg.latent_class.partitioned import partitioned_problem
from bayesseg.latent_class.problem import Problem
from bayesseg.latent_class.search import search_problem
from bayesseg.latent_class.specification import ModelSpecification
from bayesseg.results.search import Search

if TYPE_CHECKING:
    from bayesseg.inference.pymc_model import PriorMakers


@dataclass(frozen=True)
class LatentClass(ModelSpecification, kind="latent_class"):
    """A mixture of segments, within each of which the families of answers are independent.

    ``P(answers) = Σ_s P(s | covariates) Π_f P(answers to family f | s)``

    Parameters
    ----------
    indicators
        What to segment on: families such as `Categorical` and `MaxDiff`, and column names whose family
        is inferred.
    covariates
        Columns that predict membership through a multinomial logit. A tuple is an interaction.
    categorical
        Covariates or attributes whose numbers are only codes.
    id
        The column that names respondents and joins them to their tasks.
    weights
        Survey weights. They are rescaled to average 1, and errors and criteria allow for them.
    frequency
        How many identical respondents each row stands for.
    missing
        Codes that mean no answer: a list for all columns, or a dict of lists by column.
    types
        By column, for covariates and for indicators without a family: the type, in place of the one that
        `column_types` infers, or a rating's points from low to high.
    prior_strength
        1 is a weak prior that keeps estimates off the boundary; 0 is plain maximum likelihood.
    """

    def fit(
        self,
        data: Any = None,
        *,
        k: int,
        tasks: Any = None,
        method: str = "em",
        starts: int | None = None,
        seed: int = 0,
        draws: int | None = None,
        chains: int | None = None,
        priors: "PriorMakers | None" = None,
    ) -> LatentClassFit[Self]:
        """Fit `k` segments.

        Parameters
        ----------
        data
            One row per respondent: a pandas, Polars, Arrow or Dask table, or the path of Parquet data.
        tasks
            A long table of choices or MaxDiff tasks, or a dict of them, joined to `data` on `id`.
        method
            ``"em"`` finds the posterior mode. From there, ``"vi"`` fits a normal approximation to the
            posterior in a moment, and ``"nuts"`` and ``"advi"`` compile the PyMC model and run on it.
        starts
            The number of random starts. By default they are added until the best optimum repeats.
        seed
            The same data and seed give the same fit, whatever the order of rows and columns.
        draws, chains
            Posterior draws (1,000, for each chain), and chains of ``"nuts"`` (4).
        priors
            For ``"nuts"`` and ``"advi"``: ``{name: callable(name, dims)}``, each returning the PyMC variable
            that replaces a parameter's prior, in standardised units.
        """
        k, options = (
            whole_number(k, "k", 1, limits.SEGMENTS),
            Options(method, starts, seed, draws, chains, priors),
        )
        with threads():
            fit = fit_problem(problem_of(self, data, tasks), k, options)
        issue(fit.warnings)
        return fit

    def search(
        self,
        data: Any = None,
        *,
        k: int | Iterable[int] = range(1, 9),
        criterion: str = "auto",
        min_size: float = 0.0,
        tasks: Any = None,
        method: str = "em",
        starts: int | None = None,
        seed: int = 0,
        draws: int | None = None,
        chains: int | None = None,
        priors: "PriorMakers | None" = None,
    ) -> Search[LatentClassFit[Self]]:
        """Fit each `k`, and choose among them. The other options are those of `fit`.

        Parameters
        ----------
        criterion
            ``"bic"``, ``"aic"``, ``"aic3"``, ``"caic"``, ``"sabic"`` or ``"icl"``: the k with the least.
            ``"loo"`` or ``"cv"``: the smallest k that predicts held-out respondents not clearly worse than
            the best does.
        min_size
            A solution with a segment below this share is never chosen.
        """
        counts, options = segment_counts(k), Options(method, starts, seed, draws, chains, priors)
        with threads():
            search = search_problem(problem_of(self, data, tasks), counts, options, criterion, min_size)
        issue(search.warnings)
        return search

    def to_pymc(
        self, data: Any = None, *, k: int, tasks: Any = None, priors: "PriorMakers | None" = None
    ) -> Any:
        """The `pymc.Model` whose mode `fit` finds, with one observed term per fitted respondent."""
        problem = problem_of(self, data, tasks)
        model = problem.to_pymc(problem.mixture(whole_number(k, "k", 1, limits.SEGMENTS)), priors)
        issue(problem.study.notes)
        return model


def problem_of(model: ModelSpecification, data: Any, tasks: Any) -> Problem:
    """The input, checked and encoded once for any number of fits."""
    if is_partitioned(data, tasks):
        return partitioned_problem(model, data, tasks)
    return Problem.read(model, data, tasks)
