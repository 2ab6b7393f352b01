"""Utilities rescaled for a report, by segment or by person."""

import pandas as pd

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.options import one_of
from bayesseg.families.contract import Params
from bayesseg.latent_class.choices import tradeoffs
from bayesseg.latent_class.choices.intervals import Intervals
from bayesseg.latent_class.choices.preferences import Preferences, Quantity
from bayesseg.results.segmentation import held_membership, respondents_of


def scores(
    preferences: Preferences, kind: str | None, by: str, prob: float | None
) -> pd.DataFrame | Intervals:
    """The utilities of the items or levels, on the scale that `kind` names. See `LatentClassFit.scores`."""
    part = preferences.part
    _, index = part.scores(part.scale_classes(preferences.mode)[0], kind)
    order = tradeoffs.in_given_order(preferences, index)

    def rescaled(params: Params) -> Array:
        coefficients, _, _ = part.scale_classes(params)
        values, _ = part.scores(coefficients, kind)
        return values[..., order]

    return _report(preferences, "Scores", rescaled, index[order], by, prob)


def importance(preferences: Preferences, by: str, prob: float | None) -> pd.DataFrame | Intervals:
    """The relative importance of the attributes. See `LatentClassFit.importance`."""
    share_of_range, index = tradeoffs.importance(preferences)
    return _report(preferences, "Importance", share_of_range, index, by, prob)


def _report(
    preferences: Preferences, title: str, quantity: Quantity, index: pd.Index, by: str, prob: float | None
) -> pd.DataFrame | Intervals:
    """The `quantity` by segment, with intervals if there is a `prob`, or averaged by each person's membership."""
    one_of(by, "by", ("segment", "person"))
    if by == "person" and prob is not None:
        raise DataError('Intervals are by segment only. Leave out prob=, or by="person".')
    if prob is not None:
        return preferences.intervals(title, quantity, index, prob)
    if by == "segment":
        return preferences.estimate(quantity, index)
    # A person is nearer to one part of a merged segment than to the other.
    table, result = preferences.unmerged().estimate(quantity, index), preferences.fit.result
    by_segment = table.to_numpy()[:, :-1]  # the last column is the overall one
    return pd.DataFrame(held_membership(result) @ by_segment.T, respondents_of(result).index, index)
