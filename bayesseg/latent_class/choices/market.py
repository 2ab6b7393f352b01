"""Shares of preference among products that the user describes."""

from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array
from bayesseg.families.contract import Params
from bayesseg.latent_class.choices.intervals import Intervals
from bayesseg.latent_class.choices.preferences import Preferences


def market_shares(preferences: Preferences, products: Any, none: bool, prob: float) -> Intervals:
    features, index = preferences.features(products)
    names = list(index)
    if none:
        nothing = preferences.part.none_features()
        # A second None would double its odds.
        if not (features == nothing).all(axis=1).any():
            features, names = np.concatenate([features, nothing]), [*names, "(none)"]
    market = np.arange(len(names))[None]

    def shares(params: Params) -> Array:
        return preferences.pick_probabilities(params, features, market)[:, :, 0]

    index = pd.Index(names, name=index.name or "product", tupleize_cols=False)
    return preferences.intervals("Shares of preference", shares, index, prob)
