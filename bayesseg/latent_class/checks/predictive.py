"""Posterior predictive checks: does data simulated from the fit look like the real data?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.progress import Progress
from bayesseg.base.wording import some
from bayesseg.data.answers import Answers
from bayesseg.families.contract import Params
from bayesseg.inference.mixture import Mixture, batch_size, select
from bayesseg.inference.patterns import Patterns
from bayesseg.inference.simulation import simulate
from bayesseg.latent_class.checks.bivariate_residuals import IndicatorValues
from bayesseg.latent_class.checks.design_effect import in_subsample
from bayesseg.results.display import Displayed, Summary
from bayesseg.stats.association import sum_by_pair
from bayesseg.stats.sampling import evenly_spaced

# The first bounds the time of a replicate. The second bounds the memory, as each keeps a matrix of features
# by features: one feature for every level of an answer, and one for a number.
_MOST_RESPONDENTS = 10_000
_MOST_FEATURES = 600
_MOMENTS = ("mean", "sd", "skewness")
# The printed summary counts the misfits at this level, and shows this many rows.
_ALPHA = 0.05
_ROWS_SHOWN = 8


@dataclass(frozen=True, repr=False)
class PredictiveCheck(Displayed):
    """The real answers against simulated ones, worst first. A small ``p_value`` marks a misfit.

    Attributes
    ----------
    items : pandas.DataFrame
        Each answer's share, or each number's mean, sd and skewness: ``observed``, and the ``expected`` value
        with its 95% range over the replicates.
    pairs : pandas.DataFrame
        The strength of each pair's association, ``observed`` and ``expected``. ``discrepancy`` is the mean
        squared z-score of the correlations between their answers: about 1 where the model holds.

    References
    ----------
    Gelman, A., Meng, X.-L. and Stern, H. (1996). Posterior predictive assessment of model fitness via
    realized discrepancies. *Statistica Sinica*, 6, 733-807.

    Examples
    --------
    >>> fit = bs.LatentClass(["channel", "brand", "cups"]).fit(bs.datasets.coffee(300), k=2, starts=5)
    >>> check = fit.predictive_check(replicates=20)
    >>> list(check.pairs.columns)
    ['first', 'second', 'observed', 'expected', 'discrepancy', 'p_value']
    """

    items: pd.DataFrame
    pairs: pd.DataFrame

    def _describe(self) -> Summary:
        def misfits(table: pd.DataFrame) -> str:
            return f"{(table.p_value < _ALPHA).sum()} of {len(table)}"

        heading = (
            f"Posterior predictive check: {misfits(self.items)} item statistics and {misfits(self.pairs)} pairs "
            f"misfit at p < {_ALPHA}"
        )
        worst = self.pairs if len(self.pairs) else self.items
        return Summary(heading, worst.head(_ROWS_SHOWN))


def predictive_check(
    mixture: Mixture,
    draws: Params,
    sample: Patterns,
    variables: Sequence[Name],
    rng: np.random.Generator,
    design_effect: float = 1.0,
) -> PredictiveCheck:
    """One replicate per draw, with the covariates, designs, gaps and weights of the real respondents.

    Simulated respondents are independent. So that a replicate varies as much as a clustered sample, it has
    the effective sample size: the respondents over the clusters' `design_effect`.
    """
    size = min(max(round(sample.n), 2), _MOST_RESPONDENTS)
    rows = sample.unweighted().systematic(size)
    people = sample.subset(rows)
    weight = people.weight / people.count
    real = _indicators(mixture, people.answers)
    if unknown := [name for name in variables if name not in real]:
        raise DataError(f"The model has no indicator {some(unknown)}. It has {some(real, 10)}.")
    names = list(variables or real)
    widths = np.array([_feature_count(real[name]) for name in names])
    remedy = "Name some indicators with variables=."
    limits.check(widths.sum(), _MOST_FEATURES, "Answers to check in pairs", remedy)

    effective_size = max(round(size / in_subsample(design_effect, size / sample.n)), 2)
    imitated = evenly_spaced(size, effective_size, include_last=False)
    statistics = [_statistics([real[name] for name in names], weight)]
    with Progress("Simulating", batch_size(draws)) as progress:
        for i in range(batch_size(draws)):
            answers, _ = simulate(mixture, select(draws, [i]), people, imitated, rng, gaps=True)
            simulated = _indicators(mixture, answers)
            statistics.append(_statistics([simulated[name] for name in names], weight[imitated]))
            progress.advance()
    items, correlations = map(np.array, zip(*statistics, strict=True))
    labels = [(name, *label) for name in names for label in _labels(real[name])]
    return PredictiveCheck(_item_table(labels, items), _pair_table(names, widths, correlations))


def _indicators(mixture: Mixture, answers: Sequence[Answers]) -> dict[Name, IndicatorValues]:
    indicators: dict[Name, IndicatorValues] = {}
    for part, given in zip(mixture.parts, answers, strict=True):
        indicators |= part.indicators(given)
    return indicators


def _feature_count(values: IndicatorValues) -> int:
    return len(values.categories) if isinstance(values, pd.Categorical) else 1


def _labels(values: IndicatorValues) -> list[tuple[str, object]]:
    """The statistic and the level of each of an indicator's rows in the table of items."""
    if isinstance(values, pd.Categorical):
        return [("share", level) for level in values.categories]
    return [(moment, None) for moment in _MOMENTS]


def _features(values: IndicatorValues) -> Array:
    """Dummies for the levels, or the number itself, as shape (features, respondents). Gaps are 0."""
    if isinstance(values, pd.Categorical):
        return values.codes == np.arange(len(values.categories))[:, None]
    return np.nan_to_num(values)[None]


def _statistics(indicators: list[IndicatorValues], weight: Array) -> tuple[Array, Array]:
    """The items' statistics in the order of their labels, and the correlations between all features."""
    statistics = []
    standardised = []
    for values in indicators:
        seen = ~pd.isna(values)
        features = _features(values)
        share = weight * seen / max(weight @ seen, 1e-300)
        mean = features @ share
        sd = np.sqrt((features - mean[:, None]) ** 2 @ share)
        z = (features - mean[:, None]) / np.maximum(sd[:, None], 1e-100) * seen
        if isinstance(values, pd.Categorical):
            statistics.append(mean)
        else:
            skewness = z * z * z @ share
            statistics += [mean, sd, skewness]
        standardised.append((z * np.sqrt(share)).astype(np.float32))
    stacked = np.concatenate(standardised)
    return np.concatenate(statistics), stacked @ stacked.T


def _item_table(labels: Sequence[tuple[object, ...]], values: Array) -> pd.DataFrame:
    """`values` has the shape (1 + replicates, statistics), with the observed ones first."""
    observed, replicated = values[0], values[1:]
    lower, upper = np.quantile(replicated, [0.025, 0.975], axis=0)
    tail = np.minimum((values >= observed).mean(axis=0), (values <= observed).mean(axis=0))
    table = pd.DataFrame(labels, columns=["variable", "statistic", "level"], dtype=object).assign(
        observed=observed,
        expected=replicated.mean(axis=0),
        lower=lower,
        upper=upper,
        p_value=np.minimum(2 * tail, 1),
    )
    return table.sort_values("p_value", kind="stable", ignore_index=True)


def _pair_table(names: list[Name], widths: Array, correlations: Array) -> pd.DataFrame:
    """`correlations` has the shape (1 + replicates, features, features), with the observed ones first."""
    starts = np.cumsum(widths) - widths
    first, second = np.triu_indices(len(names), 1)

    def mean_by_pair(cells: Array) -> Array:
        return sum_by_pair(cells, starts, starts)[first, second] / (widths[first] * widths[second])

    mean = correlations[1:].mean(axis=0)
    sd = correlations[1:].std(axis=0) + 1e-6
    discrepancy = np.array([mean_by_pair(((matrix - mean) / sd) ** 2) for matrix in correlations])
    strength = np.sqrt([mean_by_pair(matrix**2) for matrix in correlations])
    columns = {
        "first": [names[i] for i in first],
        "second": [names[i] for i in second],
        "observed": strength[0],
        "expected": strength[1:].mean(axis=0),
        "discrepancy": discrepancy[0],
        "p_value": (discrepancy >= discrepancy[0]).mean(axis=0),
    }
    return pd.DataFrame(columns).sort_values("discrepancy", ascending=False, kind="stable", ignore_index=True)
