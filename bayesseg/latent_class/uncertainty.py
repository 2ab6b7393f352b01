"""How sure a fit is of its memberships."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, coordinate
from bayesseg.inference.mixture import Mixture, select
from bayesseg.inference.patterns import Patterns
from bayesseg.inference.posterior import Posterior, over_draws
from bayesseg.latent_class.estimates import tails
from bayesseg.stats.classification_error import expected_confusion
from bayesseg.stats.probabilities import normalised

if TYPE_CHECKING:
    import xarray as xr


def membership_bounds(mixture: Mixture, posterior: Posterior, sample: Patterns, prob: float) -> Array:
    """Lower and upper by respondents by segments."""
    draws = select(posterior.draws, posterior.spaced(posterior.averaged))
    # Quantiles at (n + 1) p, which keep their coverage when there are few draws.
    places = np.clip((min(posterior.averaged, len(posterior)) + 1) * np.array(tails(prob)) - 1, 0, None)

    def quantiles(membership: Array, _: Array) -> Array:
        ordered = np.ascontiguousarray(membership.transpose(1, 2, 0))
        ordered.sort()
        below = np.minimum(places.astype(int), len(membership) - 2)
        weight = np.minimum(places - below, 1)
        return (ordered[..., below] * (1 - weight) + ordered[..., below + 1] * weight).transpose(2, 0, 1)

    return over_draws(mixture, draws, sample, quantiles).mT[:, sample.pattern]


def interval_dataset(bounds: Array, respondents: pd.Index, segments: pd.Index) -> "xr.Dataset":
    import xarray as xr

    coords = {"respondent": coordinate(respondents), "segment": coordinate(segments)}
    return xr.Dataset({"lower": (tuple(coords), bounds[0]), "upper": (tuple(coords), bounds[1])}, coords)


def confusion_table(membership: Array, assigned: Array, weights: Array, segments: pd.Index) -> pd.DataFrame:
    """True segments by assigned ones, with rows that sum to 1."""
    shares = normalised(expected_confusion(membership, assigned, weights))
    return pd.DataFrame(shares, segments.rename("true segment"), segments.rename("assigned segment"))


def doubtful_table(membership: pd.DataFrame, bounds: Array, threshold: float) -> pd.DataFrame:
    values, everyone = membership.to_numpy(), np.arange(len(membership))
    ranked = np.argsort(-values, axis=1, kind="stable")
    first, second = ranked[:, 0], ranked[:, min(1, ranked.shape[1] - 1)]
    columns = {
        "segment": membership.columns[first],
        "probability": values[everyone, first],
        "lower": bounds[0, everyone, first],
        "upper": bounds[1, everyone, first],
        "runner_up": membership.columns[second],
        "runner_up_probability": values[everyone, second],
    }
    table = pd.DataFrame(columns, membership.index)
    return table[table.lower.to_numpy() < threshold].sort_values("probability", kind="stable")
