"""Answers given in place of a rating. `test_contract.py` checks their density."""

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from tests.scoring.typing.test_exports import in_sqlite, needs_libreoffice, recalculated

ITEMS = list("abcdef")
CHANCE = np.array([[0.7, 0.1, 0.7, 0.1, 0.3, 0.0], [0.1, 0.7, 0.1, 0.7, 0.3, 0.0]])
RNG = np.random.default_rng(0)
SEGMENT = (RNG.random(600) < 0.4).astype(int)
# The ratings themselves are the same in both segments.
RATINGS = pd.DataFrame(1 + RNG.binomial(4, 0.55, (600, 6)), columns=ITEMS)
IS_APART = RNG.random((600, 6)) < CHANCE[SEGMENT]
IS_GAP = RNG.random((600, 6)) < 0.05


def answers(label):
    return RATINGS.astype(object).mask(IS_APART, label).mask(IS_GAP).infer_objects()


def fitted(data, apart, k=2, strength=1.0, **options):
    model = bs.LatentClass([bs.Ordinal(ITEMS, apart=apart, **options)], prior_strength=strength)
    return model.fit(data, k=k, starts=4, method="em")


@pytest.fixture(scope="module")
def fit():
    return fitted(answers("Unfamiliar"), ["Unfamiliar", "Never tried"])


def test_one_segment_is_the_samples_own_shares():
    data = answers("Unfamiliar")
    one = fitted(data, ["Unfamiliar"], k=1, strength=0)
    counts = [data[name].value_counts() for name in ITEMS]
    assert one.log_likelihood == pytest.approx(sum(each @ np.log(each / each.sum()) for each in counts))
    np.testing.assert_allclose(one.params.mean_rating[0], RATINGS.mask(IS_APART | IS_GAP).mean(), atol=1e-6)


def test_segments_that_differ_only_in_what_they_know_are_found(fit):
    np.testing.assert_allclose(fit.params.apart_probability, CHANCE[:, :5], atol=0.08)
    assert (fit.labels - 1 == SEGMENT).mean() > 0.9
    assert fit.warnings == () and fit.residuals().p_value.min() > 0.005
    as_missing = bs.LatentClass([bs.Ordinal(ITEMS)], missing=["Unfamiliar"])
    assert as_missing.search(answers("Unfamiliar"), k=[1, 2], starts=4).best.k == 1


@pytest.mark.parametrize(
    "label, apart",
    [
        (6, [6]),
        (0, 0),
        (-9.0, [-9]),
        ("N/A", "n/a"),
        ("Não conheço", ["não conheço"]),
        ("8 - Kenne ich nicht", [8]),
    ],
)
def test_any_coding_gives_the_same_fit(fit, label, apart):
    np.testing.assert_allclose(fitted(answers(label), apart).membership, fit.membership, atol=1e-8)


def test_a_files_code_and_its_label_are_one_answer(fit):
    data = answers(6)
    data.attrs["codes"] = {name: {"Bad": 1, "Good": 5, "Inconnu": 6} for name in ITEMS}
    by_label = fitted(data, ["Inconnu"])
    for new in (answers(6), answers("Inconnu")):
        np.testing.assert_allclose(by_label.predict_proba(new), fit.membership, atol=1e-8)


def test_other_answers_off_the_scale_stay_missing(fit):
    data = answers("Unfamiliar").astype(object).fillna("Don't know")
    np.testing.assert_allclose(fitted(data, ["Unfamiliar"]).membership, fit.membership, atol=1e-8)


def test_answers_that_a_reader_blanked_are_refused():
    with pytest.raises(bs.DataError, match=r"Nobody answered 'N/A'.*text="):
        fitted(answers(np.nan), ["N/A"])
    fit = fitted(answers("N/A"), ["N/A"])
    with pytest.raises(bs.DataError, match="text=") as error:
        fit.predict(answers(np.nan))
    assert "\n" not in str(error.value)
    with pytest.warns(bs.SegmentationWarning, match="may have stood for it"):
        fit.predict(answers(np.nan).head(3))


@pytest.mark.parametrize(
    "options",
    [{"apart": [None]}, {"apart": [np.nan]}, {"apart": {"z": [9]}}, {"apart": [3], "levels": [1, 2, 3]}],
)
def test_faulty_options_are_refused(options):
    with pytest.raises(bs.DataError, match="apart="):
        bs.Ordinal(ITEMS, **options)


def test_a_profile_shows_the_share(fit):
    table = bs.profile(fit, ["a"]).table.set_index("level")
    assert table.total["Unfamiliar"].iloc[0] == pytest.approx(100 * IS_APART[~IS_GAP[:, 0], 0].mean())


@pytest.mark.parametrize("styles", [1, "continuous"])
def test_selection_sees_the_answers_apart(styles):
    family = bs.Ordinal(ITEMS, apart={name: ["?"] for name in ITEMS}, styles=styles)
    table = bs.select_variables(answers("?"), [family], k=[1, 2]).table
    assert sorted(table.index[table.score > 0]) == list("abcd")


@pytest.fixture(scope="module")
def tool(fit):
    return bs.typing_tool(fit, questions=4, longest=4, folds=2)


@pytest.fixture(scope="module")
def new():
    data = answers("Unfamiliar").head(30)
    return data.assign(a=data.a.replace("Unfamiliar", " never TRIED"))


def test_a_typing_tool_and_its_sql_score_them(fit, tool, new):
    assert sorted(tool.questions) == list("abcd") and tool.accuracy > 0.95
    np.testing.assert_allclose(tool.predict_proba(new), fit.membership.head(30), atol=0.15)
    scored = in_sqlite(tool, new, keep=[])
    np.testing.assert_allclose(scored.filter(like="probability_"), tool.predict_proba(new), atol=1e-10)
    assert not scored.unrecognised.any()


@needs_libreoffice
def test_the_workbook_scores_them(tool, new, tmp_path):
    tool.to_excel(tmp_path / "tool.xlsx", rows=30)
    table = new[list(tool.questions)].to_numpy()
    cells = {(2, row + 1, column + 1): value for (row, column), value in np.ndenumerate(table)}
    batch = pd.DataFrame(recalculated(tmp_path / "tool.xlsx", cells)["Batch"])
    np.testing.assert_allclose(batch.iloc[1:31, 6:8].astype(float), tool.predict_proba(new), atol=1e-10)
