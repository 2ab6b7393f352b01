"""The market simulator: shares of preference among products that the user describes."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.data.table import TableLike
from bayesseg.families.contract import Params
from bayesseg.latent_class.choices.intervals import Intervals
from bayesseg.latent_class.choices.preferences import Preferences

# A table of attributes, its rows as dicts with or without names, or a list of MaxDiff items.
type Products = (
    TableLike | Mapping[Name, Mapping[Name, object]] | Sequence[Mapping[Name, object]] | Sequence[Name]
)


def market_shares(preferences: Preferences, products: Products, none: bool, prob: float) -> Intervals:
    """The logit rule: product j's share of segment s is ``Σ_c π_c · softmax(λ_c x' β_s)_j``.

    The sum is over the scale classes, with shares π and factors λ. `none` adds the option of taking nothing.
    """
    features, index = preferences.features(products)
    names = list(index)
    if none:
        nothing = preferences.part.none_features()
        # A second None would double its odds.
        if not (features == nothing).all(axis=1).any():
            features = np.concatenate([features, nothing])
            names.append("(none)")
    one_set = np.arange(len(names))[None]

    def shares(params: Params) -> Array:
        return preferences.pick_probabilities(params, features, one_set)[:, :, 0]

    index = pd.Index(names, name=index.name or "product", tupleize_cols=False)
    return preferences.intervals("Shares of preference", shares, index, prob)
