"""Bands in many number formats, each listed here from low to high."""

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.columns.bands import ordered_bands

BANDS = [
    "bis 999 €|1.000 bis 2.499 €|2.500 bis 5.000 €|mehr als 5.000 €",
    "unter 500 Euro|500 bis unter 1.000 Euro|1.000 bis unter 10.000 Euro|10.000 Euro und mehr",
    "Moins de 900 €|De 900 à 1\u202f499 €|De 1\u202f500 à 10\u202f000 €|Plus de 10\u202f000 €",
    "alle 900 €|900\u20131 499 €|1 500\u201310 000 €|yli 10 000 €",
    "Até R$ 1.320,00|De R$ 1.320,01 a R$ 9.600,00|De R$ 9.600,01 a R$ 13.200,00|Acima de R$ 13.200,00",
    "Less than $40k|$40-75k|$75-125k|$125k or more",
    "$0-500|$500-1k|$1k-$250K|$250K-$1.5M|$1.5M+",
    "₹50,000 - ₹99,999|₹1,00,000 - ₹4,99,999|₹5,00,000 - ₹10,00,000|Above ₹10,00,000",
    "300万円未満|300万\uff5e500万円|500万\uff5e1,000万円|1,000万円以上",
    "<18|18-24|25-64|65+",
    "Under 5 years|5 to 14 years|15 to 64 years|65 and over",
    "Never|Less than 1 hour|1-2 hours|3-10 hours|More than 10 hours",
    "0|1|2-4|5-10|11+",
    "0,25 - 0,5 l|0,5 - 1 l|1 - 1,25 l|10 - 20 l",
    "(-inf, 2.5]|(2.5, 10.0]|(10.0, 100.0]|(100.0, inf]",
    "[0,100)|[100,500)|[500,1000)|[1000,Inf)",
    "1. Under 20|2. 20-39|3. 40-59|4. 60+",
]


@pytest.mark.parametrize("bands", BANDS)
def test_bands_are_in_order_everywhere(bands):
    bands = bands.split("|")
    given = np.random.default_rng(0).permutation([*bands, "Prefer not to say"] * 8)
    for column in (given, pd.Categorical(given)):
        data = pd.DataFrame({"q": column})
        top = bs.prepare(data, top_box=["q"])["q"]
        assert set(given[top.fillna(0) == 1]) == set(bands[-2:]) and top.isna().sum() == 8
    spelled = [" ".join(band.split()) for band in bands]
    for indicator, expected in (("q", spelled), (bs.Categorical(["q"]), [*spelled, "Prefer not to say"])):
        summary = bs.LatentClass([indicator]).fit(data, k=1, starts=1).summary(errors="classical")
        assert list(map(str, summary.query("parameter == 'probability'")["level"])) == expected


@pytest.mark.parametrize(
    "labels",
    [
        "1-2 semanas|3-4 meses|5-6 anos",
        "Less than 6 months|1-2 years|3-5 years",
        "6 kuukautta|1-2 vuotta|3-5 vuotta",
        "100-500m|1-2km|3-5km",
        "1-2 times a week|3-4 times a month|5-6 times a year",
        "10-30|20-40|50-60",
        "-10 to -5|-5 to 0|0 to 5",
        "1,2|1,3|2,3|1",
    ],
)
def test_what_has_no_one_order_is_given_none(labels):
    assert ordered_bands(labels.split("|")) is None


def test_the_top_of_bands_is_the_highest_however_a_file_codes_them():
    bands = BANDS[0].split("|")
    for order in (bands[::-1], [*bands[1:], bands[0]]):
        data = pd.DataFrame({"q": pd.Categorical(bands * 10, order, ordered=True)})
        data.attrs["codes"] = {"q": {band: i for i, band in enumerate(order, 1)}}
        assert set(data["q"][bs.prepare(data, top_box=["q"])["q"] == 1]) == set(bands[-2:])


def test_an_unknown_word_beside_bands_is_no_answer_only_if_they_leave_it_no_room():
    closed = pd.DataFrame({"q": ["0-9", "10-19", "20+", "En halua kertoa"] * 10})
    assert bs.prepare(closed, top_box=["q"], boxes=1)["q"].head(4).tolist() == [0, 0, 1, pd.NA]
    with pytest.raises(bs.DataError, match="missing="):
        bs.prepare(closed.replace("0-9", "1-9"), top_box=["q"])
