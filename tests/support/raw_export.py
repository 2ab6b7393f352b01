"""A raw export with every kind of layout, an answer apart from a scale, and test rows."""

import numpy as np
import pandas as pd

import bayesseg as bs

PLACES = "Q2. Where do you drink it? Select all that apply."
HAS_APP = "Q4. Do you have a coffee shop's app?"
STAMPS = "Q5. What do you use the app for? - Stamps"
SHOPS = ["shop_north", "shop_south", "shop_west"]
PODIUM = ["Q9 first", "Q9 second", "Q9 third"]
TEST_ROWS = 5


def raw_export(n=260, seed=0):
    export = bs.datasets.coffee_export(n, seed).rename(columns={"Respondent ID": "id"})
    segment = pd.factorize(bs.datasets.coffee(n, seed)["true_segment"], sort=True)[0]
    rng = np.random.default_rng(seed)
    shop = np.where(rng.random(n) < 0.6, segment % 3, rng.integers(3, size=n))
    export[SHOPS] = (shop[:, None] == np.arange(3)).astype(int)
    order = (rng.gumbel(size=(n, 5)) + 2 * np.eye(5)[segment]).argsort()[:, ::-1]
    export[PODIUM] = np.array(["Beans", "Cake", "Music", "Sofas", "Wifi"])[order[:, :3]]
    export = export[export["S1. Do you drink coffee?"] == "Yes"].reset_index(drop=True)
    is_test = export.index < TEST_ROWS
    return export.assign(
        ResponseId="R_" + export["id"].astype(str), DistributionChannel=np.where(is_test, "preview", "email")
    )


def codebook_of(export):
    """Every question is in the basis, and the first statement's 9 is an answer apart."""
    codebook = bs.column_types(export)
    codebook.loc[codebook.index.str.match("Q5|Q9|shop"), "role"] = "basis"
    codebook.loc["id", "role"] = "id"
    codebook.loc[codebook.index[3], ["apart", "missing"]] = ["9", "(none)"]
    return codebook
