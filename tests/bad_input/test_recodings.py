"""A clean survey, written as real exports write it, gives the same segments or a refusal that names the cause."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import bayesseg as bs
from tests.support.questionnaires import FRUIT, RATINGS, TICKS, joined_ticks, questionnaire

pytestmark = pytest.mark.filterwarnings("ignore::bayesseg.SegmentationWarning")
QUICK = {"k": 3, "method": "em", "starts": 8}
PORTUGUESE = ["Nunca", "Raramente", "Às vezes", "Na maioria dos dias", "Sempre"]
POLISH = ["Nigdy", "Raz na rok", "Raz na miesiąc", "Raz na tydzień", "Codziennie"]
AGREEMENT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
BANDS = ["< 500 €", "500 - 999 €", "1.000 - 1.499 €", "1.500 - 1.999 €", "2.000 € und mehr"]


def with_gaps(seed):
    data, _ = questionnaire(500, seed)
    data[RATINGS] = data[RATINGS].mask(np.random.default_rng(seed).random((500, 8)) < 0.1)
    return data


def ratings(recode):
    return lambda data, _: data.assign(**{name: recode(data[name]) for name in RATINGS})


def ticks(ticked, unticked):
    return lambda data, _: data.assign(**{name: data[name].map({1: ticked, 0: unticked}) for name in TICKS})


def worded(points, gap=None):
    return ratings(lambda column: column.map(dict(enumerate(points, 1))).fillna(gap or np.nan))


def declared(points):
    return ratings(
        lambda column: pd.Categorical.from_codes(column.fillna(0).astype(int) - 1, points, ordered=True)
    )


def in_spss(code, label):
    def write(data, folder):
        labels = dict(enumerate(PORTUGUESE, 1)) | {code: label}
        pyreadstat.write_sav(
            data.fillna(code),
            path := folder / "survey.sav",
            variable_value_labels=dict.fromkeys(RATINGS, labels),
            variable_measure=dict.fromkeys(RATINGS, "ordinal"),
        )
        return path

    return write


def with_columns(make):
    return lambda data, _: data.join(make(data, np.random.default_rng(1)))


def paradata(data, rng):
    return pd.DataFrame(
        {
            "submitdate": "2026-01-02 10:00:00",
            "lastpage": rng.choice([2, 5, 14], len(data)),
            "startlanguage": "hr",
            "seed": rng.integers(2**31, size=len(data)),
            **{f"Q{i}_Page Submit": rng.lognormal(2, 1, len(data)).round(3) for i in (1, 2, 3)},
            "StartDate": "2026-01-02",
            "ResponseId": [f"R_{i}x" for i in range(len(data))],
        }
    )


RECODINGS = {
    "words of a known scale": worded(AGREEMENT),
    "and a don't know": worded(AGREEMENT, "Don't know"),
    "and one in another language": worded(AGREEMENT, "Ne sait pas"),
    "declared points that hold 'na'": declared(PORTUGUESE),
    "declared points in Polish": declared(POLISH),
    "bands": worded(BANDS, "Keine Angabe"),
    "numbers with a word": ratings(lambda column: column.astype("Int64").astype(object).fillna("Não sabe")),
    **{
        f"code {code}": ratings(lambda column, code=code: column.fillna(code))
        for code in (6, 0, 8, 99, -1, -77)
    },
    "label after the last point": in_spss(6, "Não sabe"),
    "label beyond a gap": in_spss(8, "Recusou"),
    "label before the first point": in_spss(0, "Bilmiyorum"),
    "ticks with blanks": ticks(1, None),
    "ticks with -1": ticks(1, -1),
    "ticks as 1 and 2": ticks(1, 2),
    "ticks in words": ticks("Oui", "Non"),
    "ticks as their options": lambda data, _: data.assign(
        **{name: data[name].map({1: fruit}) for name, fruit in zip(TICKS, FRUIT, strict=True)}
    ),
    "ticks in one cell": lambda data, _: joined_ticks(data, ", "),
    "codes in one cell": lambda data, _: joined_ticks(data, ",", list("123456")),
    "codes between spaces": lambda data, _: joined_ticks(data, " ", list("123456")),
    "an item named Country": lambda data, _: data.rename(
        columns=dict(
            zip(RATINGS, ["Rock", "Pop", "Country", "Jazz", "Folk", "Soul", "Metal", "Opera"], strict=True)
        )
    ),
    "top boxes beside their items": with_columns(
        lambda data, _: (data[RATINGS] > 3).where(data[RATINGS].notna()).astype(float).add_prefix("T")
    ),
    "a reversed copy": with_columns(lambda data, _: (6 - data[["Q1_1"]]).set_axis(["Q1_9"], axis=1)),
    "dummies of a demographic": with_columns(lambda data, _: pd.get_dummies(data.S2, "S2", dtype=int)),
    "a battery for a few": with_columns(
        lambda data, rng: (
            pd.DataFrame(rng.integers(1, 8, (len(data), 4))).add_prefix("Q3_").where(data.S2 == 2)
        )
    ),
    "timers and seeds": with_columns(paradata),
}


@pytest.fixture(scope="module", params=[0, 1])
def clean(request):
    data = with_gaps(request.param)
    return data, bs.segment(data, **QUICK)


@pytest.mark.parametrize("recoding", RECODINGS)
def test_the_same_segments_or_a_refusal(clean, recoding, tmp_path):
    data, expected = clean
    try:
        fit = bs.segment(RECODINGS[recoding](data, tmp_path), **QUICK)
    except bs.DataError as error:
        assert recoding.startswith(("code ", "label ", "numbers with", "and one")), error
        assert "'Q1_1'" in str(error) and "missing=" in str(error) and "\n" not in str(error)
    else:
        np.testing.assert_allclose(fit.membership, expected.membership, atol=1e-3)
