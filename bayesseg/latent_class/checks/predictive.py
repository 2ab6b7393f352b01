"""Posterior predictive checks: does data simulated from the fit look like the real data?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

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
from bayesseg.results.display import Displayed, Summary
from bayesseg.stats.association import sum_by_pair

_RESPONDENTS = 10_000
_FEATURES = 600
_MOMENTS = ("mean", "sd", "skewness")


@dataclass(frozen=True, repr=False)
class PredictiveCheck(Displayed):
    """The real answers against simulated ones, worst first. A small `p_value` marks a misfit.

    Attributes
    ----------
    items
        Each answer's share, or each number's mean, sd and skewness: `observed`, and the `expected` value
        with its 95% range over the replicates.
    pairs
        The strength of each pair's association, `observed` and `expected`. `discrepancy` is the mean
        squared z-score of the correlations between their answers: about 1 where the model holds.
    """

    items: pd.DataFrame
    pairs: pd.DataFrame

    def _describe(self) -> Summary:
        items, pairs = (f"{(t.p_value < 0.05).sum()} of {len(t)}" for t in (self.items, self.pairs))
        heading = f"Posterior predictive check: {items} item statistics and {pairs} pairs misfit at p < 0.05"
        return Summary(heading, self.pairs.head(8) if len(self.pairs) else self.items.head(8))


def predictive_check(
    mixture: Mixture, draws: Params, sample: Patterns, variables: Sequence[Name], rng: np.random.Generator
) -> PredictiveCheck:
    """One replicate per draw, with the covariates, designs, gaps and weights of the real respondents."""
    rows = sample.unweighted().systematic(min(max(round(sample.n), 2), _RESPONDENTS))
    people, weight = sample.subset(rows), sample.weight[rows] / sample.count[rows]
    real = _indicators(mixture, people.answers)
    if unknown := [name for name in variables if name not in real]:
        raise DataError(f"The model has no indicator {some(unknown)}. It has {some(real, 10)}.")
    names = list(variables or real)
    widths = np.array(
        [len(real[name].categories) if isinstance(real[name], pd.Categorical) else 1 for name in names]
    )
    limits.check(
        widths.sum(), _FEATURES, "Answers to check in pairs", "Name some indicators with variables=."
    )
    observed, replicates = _statistics([real[name] for name in names], weight), []
    with Progress("Simulating", batch_size(draws)) as progress:
        for i in range(batch_size(draws)):
            answers, _ = simulate(mixture, select(draws, [i]), people, np.arange(len(rows)), rng, gaps=True)
            simulated = _indicators(mixture, answers)
            replicates.append(_statistics([simulated[name] for name in names], weight))
            progress.advance()
    labels = [(name, *what) for name in names for what in _labels(real[name])]
    items, correlations = (np.array(each) for each in zip(observed, *replicates, strict=True))
    return PredictiveCheck(_item_table(labels, items), _pair_table(names, widths, correlations))


def _indicators(mixture: Mixture, answers: Sequence[Answers]) -> dict[Name, Any]:
    families = zip(mixture.parts, answers, strict=True)
    return {name: values for part, own in families for name, values in part.indicators(own).items()}


def _labels(values: Any) -> list[tuple[str, Any]]:
    if isinstance(values, pd.Categorical):
        return [("share", level) for level in values.categories]
    return [(moment, None) for moment in _MOMENTS]


def _statistics(indicators: list[Any], weight: Array) -> tuple[Array, Array]:
    """The items' statistics, and the correlations between all their answers."""
    statistics, features = [], []
    for values in indicators:
        nominal = isinstance(values, pd.Categorical)
        seen = ~pd.isna(values)
        x = (
            values.codes == np.arange(len(values.categories))[:, None]
            if nominal
            else np.nan_to_num(values)[None]
        )
        share = weight * seen / max(weight @ seen, 1e-300)
        mean = x @ share
        sd = np.sqrt((x - mean[:, None]) ** 2 @ share)
        z = (x - mean[:, None]) / np.maximum(sd[:, None], 1e-100) * seen
        statistics.append(mean if nominal else np.concatenate([mean, sd, z * z * z @ share]))
        features.append((z * np.sqrt(share)).astype(np.float32))
    stacked = np.concatenate(features)
    return np.concatenate(statistics), stacked @ stacked.T


def _item_table(labels: list[tuple[Any, ...]], values: Array) -> pd.DataFrame:
    """`values` holds the observed statistics, then each replicate's."""
    table = pd.DataFrame(labels, columns=["variable", "statistic", "level"], dtype=object)
    lower, upper = np.quantile(values[1:], [0.025, 0.975], axis=0)
    tail = np.minimum((values >= values[0]).mean(axis=0), (values <= values[0]).mean(axis=0))
    table = table.assign(observed=values[0], expected=values[1:].mean(axis=0), lower=lower, upper=upper)
    return table.assign(p_value=np.minimum(2 * tail, 1)).sort_values(
        "p_value", kind="stable", ignore_index=True
    )


def _pair_table(names: list[Name], widths: Array, correlations: Array) -> pd.DataFrame:
    """`correlations` holds the observed matrix, then each replicate's."""
    starts, (first, second) = np.cumsum(widths) - widths, np.triu_indices(len(names), 1)

    def by_pair(cells: Array) -> Array:
        sums = sum_by_pair(cells, starts, starts)
        return sums[first, second] / (widths[first] * widths[second])

    centre, spread = correlations[1:].mean(axis=0), correlations[1:].std(axis=0) + 1e-6
    discrepancy = np.array([by_pair(((each - centre) / spread) ** 2) for each in correlations])
    strength = np.sqrt([by_pair(each**2) for each in correlations])
    columns = {
        "first": [names[i] for i in first],
        "second": [names[i] for i in second],
        "observed": strength[0],
        "expected": strength[1:].mean(axis=0),
        "discrepancy": discrepancy[0],
        "p_value": (discrepancy >= discrepancy[0]).mean(axis=0),
    }
    return pd.DataFrame(columns).sort_values("discrepancy", ascending=False, kind="stable", ignore_index=True)
