"""The specification of a latent-class model."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

from bayesseg.base import limits
from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import issue
from bayesseg.base.options import listed, segment_counts, whole_number
from bayesseg.base.record import Saved
from bayesseg.base.threads import threads
from bayesseg.columns.terms import columns_of
from bayesseg.data.partitions import is_partitioned
from bayesseg.data.roles import Missing, Roles
from bayesseg.data.study import Study
from bayesseg.families.contract import Family
from bayesseg.latent_class.estimation import fit_problem
from bayesseg.latent_class.fit import LatentClassFit
from bayesseg.latent_class.options import Options
from bayesseg.latent_class.partitioned import partitioned_problem
from bayesseg.latent_class.problem import Problem
from bayesseg.latent_class.search import search_problem
from bayesseg.results.search import Search

if TYPE_CHECKING:
    from bayesseg.inference.pymc_model import PriorMakers


@dataclass(frozen=True)
class LatentClass(Saved, kind="latent_class"):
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
    prior_strength
        1 is a weak prior that keeps estimates off the boundary; 0 is plain maximum likelihood.
    """

    indicators: Sequence[Family | Name]
    _: KW_ONLY
    covariates: Sequence[Name] = ()
    categorical: Sequence[Name] = ()
    id: Name | None = None
    weights: Name | None = None
    frequency: Name | None = None
    missing: Missing = ()
    prior_strength: float = 1.0

    def __post_init__(self) -> None:
        roles = self.roles
        object.__setattr__(self, "missing", roles.missing)
        object.__setattr__(self, "categorical", roles.categorical)
        object.__setattr__(self, "indicators", listed(self.indicators))
        object.__setattr__(self, "covariates", listed(self.covariates))
        if not self.indicators:
            raise DataError("indicators is empty. Name the columns or families to segment on.")
        if odd := [item for item in self.indicators if isinstance(item, list | type)]:
            raise DataError(
                f"indicators holds {odd[0]!r}. List column names, and families such as MaxDiff()."
            )
        if not (isinstance(self.prior_strength, Real) and 0 <= self.prior_strength < math.inf):
            raise DataError(f"prior_strength must be a number from 0 up, not {self.prior_strength!r}.")
        limits.check(len(self.columns), limits.COLUMNS, "Columns in the model", "Choose fewer.")
        tables = [table for family in self.families for table in family.task_table]
        if len(set(tables)) < len(tables):
            raise DataError(
                "Two families read the same task table. Pass tasks as a dict, and give each a table=."
            )
        self.roles.refuse_misuse(
            [*self.columns, *(name for family in self.families for name in family.outcomes)]
        )

    @property
    def roles(self) -> Roles:
        return Roles(self.id, self.weights, self.frequency, self.missing, listed(self.categorical))

    @property
    def families(self) -> list[Family]:
        return [item for item in self.indicators if isinstance(item, Family)]

    @property
    def columns(self) -> tuple[Name, ...]:
        """The indicators and covariates in the respondents' table, in the order given."""
        named = [item.person_columns if isinstance(item, Family) else (item,) for item in self.indicators]
        return (*(name for names in named for name in names), *columns_of(self.covariates))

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
    ) -> LatentClassFit:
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
            fit = fit_problem(self.problem(data, tasks), k, options)
        issue(fit.warnings)
        return fit

    def search(
        self,
        data: Any = None,
        *,
        k: int | Iterable[int] = range(1, 9),
        criterion: str = "bic",
        min_size: float = 0.0,
        tasks: Any = None,
        method: str = "em",
        starts: int | None = None,
        seed: int = 0,
        draws: int | None = None,
        chains: int | None = None,
        priors: "PriorMakers | None" = None,
    ) -> Search[LatentClassFit]:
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
            search = search_problem(self.problem(data, tasks), counts, options, criterion, min_size)
        issue(search.warnings)
        return search

    def to_pymc(
        self, data: Any = None, *, k: int, tasks: Any = None, priors: "PriorMakers | None" = None
    ) -> Any:
        """The `pymc.Model` whose mode `fit` finds, with one observed term per fitted respondent."""
        problem = self.problem(data, tasks)
        model = problem.to_pymc(problem.mixture(whole_number(k, "k", 1, limits.SEGMENTS)), priors)
        issue(problem.study.notes)
        return model

    def problem(self, data: Any, tasks: Any) -> Problem:
        """The input, checked and encoded once for any number of fits."""
        if is_partitioned(data, tasks):
            return partitioned_problem(self, data, tasks)
        return Problem.learn(self, Study.assemble(data, tasks, self.roles, per_person=self.columns))
