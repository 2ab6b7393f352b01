"""Utilities rescaled for a report, by segment or by person."""

import pandas as pd

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.families.contract import Params
from bayesseg.latent_class.choices import tradeoffs
from bayesseg.latent_class.choices.intervals import Intervals
from bayesseg.latent_class.choices.preferences import Preferences, Quantity


def scores(
    preferences: Preferences, kind: str | None, by: str, prob: float | None
) -> pd.DataFrame | Intervals:
    """See `LatentClassFit.scores`."""
    part = preferences.part
    index = part.scores(part.scale_classes(preferences.mode)[0], kind)[1]
    order = tradeoffs.in_given_order(preferences, index)

    def rescaled(params: Params) -> Array:
        return part.scores(part.scale_classes(params)[0], kind)[0][..., order]

    return _report(preferences, "Scores", rescaled, index[order], by, prob)


def importance(preferences: Preferences, by: str, prob: float | None) -> pd.DataFrame | Intervals:
    """See `LatentClassFit.importance`."""
    return _report(preferences, "Importance", *tradeoffs.importance(preferences), by, prob)


def _report(
    preferences: Preferences, title: str, quantity: Quantity, index: pd.Index, by: str, prob: float | None
) -> pd.DataFrame | Intervals:
    if by not in ("segment", "person") or (by == "person" and prob is not None):
        raise DataError('by must be "segment" or "person", and intervals are by segment only.')
    if prob is not None:
        return preferences.intervals(title, quantity, index, prob)
    table = preferences.estimate(quantity, index)
    if by == "segment":
        return table
    membership = preferences.fit.result.membership
    return pd.DataFrame(membership.to_numpy() @ table.to_numpy()[:, :-1].T, membership.index, index)
