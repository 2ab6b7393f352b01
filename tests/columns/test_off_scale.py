"""Codes for no answer that nothing declares, in words that no list holds, and real points that look like them."""

import re

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.columns.rating_scales import learn_scales
from tests.support.batteries import KINDS, battery, remedy, table_of, with_code
from tests.support.reference_folder import FOLDER

FINNISH = ["Ei lainkaan", "Vähän", "Jonkin verran", "Paljon", "Erittäin paljon"]
TURKISH = ["Hiç", "Az", "Orta", "Çok", "Tamamen", "Fazlasıyla"]  # noqa: RUF001
AGREEMENT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


def scales_of(frame, **roles):
    return learn_scales(table_of(frame, **roles), list(frame), {})


def labelled(numbers, labels):
    """As `read` gives an SPSS file with these value labels."""
    labels = dict(sorted(labels.items()))
    frame = numbers.apply(
        lambda column: pd.Categorical(column.map(labels), list(labels.values()), ordered=True)
    )
    frame.attrs["codes"] = {name: {label: code for code, label in labels.items()} for name in frame}
    return frame


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("codes", [[6], [0], [6, 7], [9], [7, 8, 9], [-1], [98, 99]], ids=str)
def test_a_labelled_code_is_off_the_scale_and_a_bare_one_is_refused(rng, codes):
    numbers = battery(rng)
    for code in codes:
        numbers = with_code(rng, numbers, code, 0.06)
    words = dict(zip(codes, ["En osaa sanoa", "Kieltäytyi", "Ei koske minua"], strict=False))
    table = table_of(labelled(numbers, dict(enumerate(FINNISH, 1)) | words))
    for scale in learn_scales(table, list(numbers), {}):
        assert (list(scale.labels), set(scale.off)) == (FINNISH, set(words.values()))
        own = numbers[scale.column]
        np.testing.assert_array_equal(scale.encode(table), np.where(own.isin(codes), -1, own - 1))
    warned = [notice for notice in table.notes if notice.code == "taken_for_no_answer"]
    assert [len(notice.columns) for notice in warned] == [6] * len(codes)
    assert sum(notice.counts[0].number for notice in warned) == numbers.isin(codes).sum().sum()

    with pytest.raises(bs.DataError) as error:
        bs.segment(numbers, k=1, method="em")
    assert "\n" not in str(error.value) and remedy(error.value) == dict.fromkeys(numbers, codes)
    assert {scale.labels for scale in scales_of(numbers, missing=remedy(error.value))} == {(1, 2, 3, 4, 5)}


@pytest.mark.parametrize("points", [4, 7, 10, 11])
def test_a_code_right_after_scales_of_other_lengths(rng, points):
    answers = battery(rng, points=points)
    code = int(answers.max().max()) + 1
    with pytest.raises(bs.DataError) as error:
        bs.segment(with_code(rng, answers, code), k=1, method="em")
    assert remedy(error.value) == {name: [code] for name in answers}


@pytest.mark.parametrize("kind", KINDS)
def test_real_ends_are_kept(rng, kind):
    for points in (5, 6, 7, 10, 11):
        answers = battery(rng, 800, 8, points, kind)
        assert max(len(scale.labels) for scale in scales_of(answers)) == np.ptp(answers.to_numpy()) + 1
    table = table_of(labelled(battery(rng, points=6, kind=kind), dict(enumerate(TURKISH, 1))))
    assert {scale.labels for scale in learn_scales(table, list(table.frame), {})} == {tuple(TURKISH)}
    assert not table.notes


def test_a_real_six_point_battery_and_a_demographic_are_not_blamed_with_their_neighbours(rng):
    coded = with_code(rng, battery(rng), 6)
    real = battery(rng, points=6).set_axis([f"q{i}" for i in range(7, 13)], axis=1)
    data = pd.concat([coded, real], axis=1).assign(schooling=rng.integers(1, 7, 500))
    with pytest.raises(bs.DataError) as error:
        scales_of(data)
    assert set(remedy(error.value)) == set(coded)


def test_ranks_have_no_codes(rng):
    utilities = rng.normal(size=(800, 1)) * [1, 1, 1, -1, -1, -1] + rng.normal(0, 0.5, (800, 6))
    ranks = pd.DataFrame(utilities.argsort().argsort() + 1).add_prefix("rank")
    assert {len(scale.labels) for scale in scales_of(ranks)} == {6}


def test_a_gap_tells_without_a_battery(rng):
    numbers = with_code(rng, battery(rng, items=1), 9)
    (scale,) = scales_of(labelled(numbers, dict(enumerate(FINNISH, 1)) | {9: "En osaa sanoa"}))
    assert scale.off == ("En osaa sanoa",)
    for doubtful in (
        numbers.replace(9, 7),
        labelled(numbers.replace(9, 7), dict(enumerate(FINNISH, 1)) | {7: "X"}),
    ):
        with pytest.raises(bs.DataError, match=re.escape("missing={'q1': [7]}")):
            scales_of(doubtful)


def test_a_real_point_with_a_stray_code_is_kept(rng):
    numbers = battery(rng).replace(5, 7)
    for words in (FINNISH, AGREEMENT):
        scales = scales_of(labelled(numbers, dict(zip([1, 2, 3, 4, 7], words, strict=True))))
        assert {scale.labels for scale in scales} == {tuple(words)}


@pytest.mark.parametrize("points", [AGREEMENT, ["Under 18", "18-34", "35-49", "50-64", "65+"]])
def test_nothing_follows_a_whole_scale(rng, points):
    numbers = with_code(rng, battery(rng, items=1), 6)
    (scale,) = scales_of(labelled(numbers, dict(enumerate([*points, "Cannot judge"], 1))))
    assert (list(scale.labels), scale.off) == (points, ("Cannot judge",))


def test_a_label_after_mirrored_ends_is_a_point_only_if_its_battery_says_so(rng):
    labels = dict(enumerate(["Velmi špatné", "Špatné", "Průměrné", "Dobré", "Velmi dobré", "Nevím"], 1))
    alone = labelled(with_code(rng, battery(rng, items=1), 6), labels)
    assert bs.column_types(alone)["type"].item() == "nominal"
    with pytest.raises(bs.DataError, match=re.escape("missing={'q1': [6]}")):
        bs.prepare(alone, top_box=["q1"])
    real = labelled(battery(rng, points=6), labels | {6: "Vynikající"})
    assert {len(scale.labels) for scale in scales_of(real)} == {6}


def test_a_label_that_is_off_one_scale_is_off_another(rng):
    data = labelled(with_code(rng, battery(rng), 6), dict(enumerate([*FINNISH, "EOS"], 1)))
    data["alone"] = pd.Categorical.from_codes(rng.integers(5, size=500), [*TURKISH[:4], "EOS"], ordered=True)
    assert scales_of(data)[-1].labels == tuple(TURKISH[:4])


@pytest.mark.parametrize("points", [AGREEMENT, list("12345")])
def test_a_word_among_text_answers(rng, points):
    numbers = with_code(rng, battery(rng), 6)
    data = numbers.map(lambda number: [*points, "Tidak tahu"][number - 1])
    assert set(bs.column_types(data)["type"]) == {"rating"}
    assert {scale.off for scale in scales_of(data)} == {("Tidak tahu",)}
    real = battery(rng, points=6).map(lambda number: [*points, "Luar biasa"][number - 1])
    with pytest.raises(bs.DataError, match="order of the answers"):
        scales_of(real)


def test_fits_top_boxes_profiles_and_later_waves_agree(rng, tmp_path):
    numbers = with_code(rng, battery(rng), 6)
    clean = numbers.mask(numbers == 6)
    data = labelled(numbers, dict(enumerate([*FINNISH, "EOS"], 1)))
    fit = bs.LatentClass(list(data)[1:]).fit(data, k=2, starts=2)
    expected = bs.LatentClass([bs.Ordinal(list(data)[1:])]).fit(clean, k=2, starts=2)
    assert fit.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-3)
    for top_box in (["q1"], {"q1": FINNISH[3:]}):
        top = bs.prepare(data, top_box=top_box)["q1"].astype(float)
        np.testing.assert_array_equal(top, (clean["q1"] > 3).mask(clean["q1"].isna()).astype(float))
    assert set(bs.profile(fit, ["q1"], data).table["level"]) & {*FINNISH, "EOS"} == set(FINNISH)
    fit.save(tmp_path / "fit.bayesseg")
    unsure = data.astype(str).head(30).assign(q2="EOS")
    scores = bs.load(tmp_path / "fit.bayesseg").predict_proba(unsure)
    np.testing.assert_allclose(scores, expected.predict_proba(clean.head(30).assign(q2=np.nan)), atol=1e-3)


def test_the_users_word_beats_the_structure(rng):
    numbers = with_code(rng, battery(rng), 6)
    assert {len(scale.labels) for scale in scales_of(numbers, missing=dict.fromkeys(numbers, ()))} == {6}
    table = table_of(labelled(numbers, dict(enumerate([*FINNISH, "EOS"], 1))))
    stated = learn_scales(table, ["q1", "q2"], {"q1": [*FINNISH, "EOS"], "q2": FINNISH})
    assert [scale.off for scale in stated] == [(), ("EOS",)]
    assert [scale.encode(table).max() for scale in stated] == [5, 4]


@pytest.mark.parametrize(
    "points",
    [
        ["NIGDY", "RAZ NA ROK", "RAZ NA TYDZIEŃ", "NA CO DZIEŃ"],
        ["Null", "Wenig", "Viel"],
        ["Nunca", "Na rua", "Sempre"],
        ["Very poor", "Poor", "Good", "Very good", "Excellent"],
    ],
)
def test_words_that_only_look_like_no_answer(points):
    table = table_of(pd.DataFrame({"q": pd.Categorical(points * 10, points, ordered=True)}))
    assert learn_scales(table, ["q"], {})[0].labels == tuple(points) and not table.notes


@pytest.mark.parametrize(("items", "answer"), [(3, None), (4, None), (10, None), (10, 5)])
def test_a_few_straight_liners_leave_ratings(rng, items, answer):
    answers = battery(rng, 1500, items, kind="unrelated")
    answers.iloc[:150] = np.tile(
        answer or rng.integers(1, 6, (150, 1)), (1, items) if not answer else (150, items)
    )
    assert set(bs.column_types(answers)["type"]) == {"rating"}


@pytest.mark.skipif(not (FOLDER / "studies").exists(), reason="needs the raw studies")
@pytest.mark.parametrize("code", [6, 0, "Inconnu"])
def test_unfamiliar_characters_in_any_coding(code):
    data = bs.read(FOLDER / "studies" / "starwars.csv").filter(like="favorably")
    assert {scale.off for scale in scales_of(data)} == {("Unfamiliar (N/A)",)}
    if isinstance(code, str):
        assert {scale.off for scale in scales_of(data.astype("str").replace("Unfamiliar (N/A)", code))} == {
            (code,)
        }
        return
    numbers = {label: i for i, label in enumerate(scales_of(data)[0].labels, 1)} | {"Unfamiliar (N/A)": code}
    with pytest.raises(bs.DataError) as error:
        scales_of(data.map(numbers.get))
    assert remedy(error.value) == {name: [code] for name in data}
