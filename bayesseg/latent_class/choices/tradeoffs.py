"""Attributes weighed against each other: their importance, and their worth in money."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import issue
from bayesseg.base.wording import some
from bayesseg.data.column import answer_key
from bayesseg.families.contract import Params
from bayesseg.families.tasks.attributes import level_index
from bayesseg.families.tasks.logit import HasLevels
from bayesseg.latent_class.choices.intervals import Intervals
from bayesseg.latent_class.choices.preferences import Preferences, Quantity


class _Levels:
    """The utilities of a part's levels. `places` gives each attribute's, in the order that the user gave."""

    def __init__(self, preferences: Preferences) -> None:
        if not isinstance(part := preferences.part, HasLevels):
            raise DataError("MaxDiff items have no attributes to weigh. Their importance is in scores().")
        self.part, self._preferences = part, preferences
        index = part.level_utilities(part.scale_classes(preferences.mode)[0])[1]
        self.labels = [level for _, level in index]
        self.places: dict[Name, list[int]] = {}
        for place in in_given_order(preferences, index):
            self.places.setdefault(index[place][0], []).append(place)

    def utilities(self, params: Params) -> Array:
        return self.part.level_utilities(self._preferences.part.scale_classes(params)[0])[0]


def in_given_order(preferences: Preferences, index: pd.Index) -> list[int]:
    """The positions of an index of attributes and levels, with the attributes as the user listed them."""
    rank = {name: i for i, name in enumerate(preferences.fit.variable_order)}
    names = index.get_level_values(0) if index.nlevels > 1 else [None] * len(index)
    return sorted(range(len(index)), key=lambda place: rank.get(names[place], len(rank)))


def importance(preferences: Preferences) -> tuple[Quantity, pd.Index]:
    levels = _Levels(preferences)

    def share_of_range(params: Params) -> Array:
        utility = levels.utilities(params)
        ranges = np.stack([np.ptp(utility[..., own], axis=-1) for own in levels.places.values()], axis=-1)
        return ranges / np.maximum(ranges.sum(axis=-1, keepdims=True), 1e-300)

    return share_of_range, pd.Index(list(levels.places), name="attribute")


def willingness_to_pay(
    preferences: Preferences, price: Name, base: Mapping[Name, Any], prob: float
) -> Intervals:
    levels = _Levels(preferences)
    slope = _slope(levels, price)
    gains, index = _gains(levels, price, base)

    def amounts(params: Params) -> Array:
        utility = levels.utilities(params)
        gain, cost = utility @ gains.T, -(utility @ slope)[..., None]
        # Where paying more costs no utility, no price outweighs a gain.
        return np.divide(gain, cost, out=np.copysign(np.inf, gain), where=cost > 0)

    title = f"Willingness to pay, in units of {price!r}"
    result = preferences.intervals(title, amounts, index, prob, _weighted_median, _median)
    segments = result.estimate.columns[:-1]
    if len(
        unbounded := segments[
            (np.isinf(result.lower) | np.isinf(result.upper) | np.isinf(result.estimate)).any().iloc[:-1]
        ]
    ):
        issue(
            [
                f"Segment {some(unbounded)} does not clearly prefer a lower {price!r}, so its willingness to pay "
                f'has no bound. If it must, fit with signs={{{price!r}: "negative"}}.'
            ]
        )
    return result


def _slope(levels: _Levels, price: Name) -> Array:
    """The weights on the levels' utilities that give the least-squares slope on price."""
    if price not in levels.places:
        raise DataError(f"There is no attribute {price!r}. Pass price= as one of {some(levels.places, 20)}.")
    if len(levels.places) == 1:
        raise DataError(f"There is no attribute besides {price!r} to pay for.")
    amounts = [levels.labels[place] for place in levels.places[price]]
    if any(isinstance(amount, str) for amount in amounts):
        raise DataError(
            f"The levels of {price!r} are {some(amounts)}. Replace them by the prices as numbers, and refit."
        )
    weights, centred = np.zeros(len(levels.labels)), amounts - np.mean(amounts)
    weights[levels.places[price]] = centred / (centred @ centred)
    return weights


def _gains(levels: _Levels, price: Name, base: Mapping[Name, Any]) -> tuple[Array, pd.Index]:
    """Rows of weights on the levels' utilities: each level over its attribute's base, or a unit more."""
    nominal = [name for name in levels.places if name != price and not levels.part.is_numeric(name)]
    if unknown := [name for name in base if name not in nominal]:
        raise DataError(f"base= names {some(unknown)}. The attributes with levels are {some(nominal, 20)}.")
    rows, pairs, one = [], [], np.eye(len(levels.labels))
    for name, places in levels.places.items():
        labels = [levels.labels[place] for place in places]
        if name in nominal:
            keys = [answer_key(label) for label in labels]
            if (key := answer_key(base.get(name, labels[0]))) not in keys:
                raise DataError(f"The base of {name!r} must be one of {some(labels, 20)}.")
            for place, label in zip(places, labels, strict=True):
                if place != places[keys.index(key)]:
                    rows.append(one[place] - one[places[keys.index(key)]])
                    pairs.append((name, f"{label} over {labels[keys.index(key)]}"))
        elif name != price:
            rows.append((one[places[-1]] - one[places[0]]) / ((labels[-1] - labels[0]) or 1))
            pairs.append((name, "per unit"))
    return np.array(rows), level_index(pairs)


def _median(values: Array, axis: int) -> Array:
    return np.quantile(values, 0.5, axis=axis, method="inverted_cdf")


def _weighted_median(values: Array, shares: Array) -> Array:
    """Over the segments, on the second axis."""
    order = values.argsort(axis=1)
    below = np.take_along_axis(shares[..., None], order, axis=1).cumsum(axis=1) < 0.5
    middle = np.take_along_axis(order, below.sum(axis=1, keepdims=True), axis=1)
    return np.take_along_axis(values, middle, axis=1)[:, 0]
