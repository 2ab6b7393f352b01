"""Choice tables with columns and rows that are no products, with typos, or with picks that mean nothing."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import bayesseg as bs
from bayesseg.selection.task_family import holds_tasks
from tests.support.task_files import columns, conjoint, long_table

QUICK = {"k": 1, "method": "em"}


def fitted(rows, **options):
    return bs.segment(None, tasks=rows, **(QUICK | options))


def assert_same_fit(fit, other):
    assert fit.log_likelihood == pytest.approx(other.log_likelihood)
    pd.testing.assert_frame_equal(fit.importance(), other.importance(), atol=1e-6)


@pytest.fixture(scope="module")
def rows():
    return long_table(conjoint(80))


@pytest.fixture(scope="module")
def offered(rows):
    return (rows["chosen"] == 1) | (np.random.default_rng(0).random(len(rows)) < 0.7)


@pytest.mark.parametrize(
    ("name", "yes", "no"), [("available", 1, 0), ("lieferbar", True, False), ("x", "yes", "no")]
)
def test_what_was_not_on_offer_counts_for_nothing(rows, offered, name, yes, no):
    junk = rows.assign(brand=rows["brand"].where(offered, "-"), price=rows["price"].where(offered, 999))
    assert_same_fit(fitted(junk.assign(**{name: np.where(offered, yes, no)})), fitted(rows[offered]))


def test_a_flag_that_runs_the_other_way(rows, offered):
    with pytest.raises(bs.DataError, match="swap its 0 and 1"):
        fitted(rows.assign(sold_out=~offered))
    assert "never_picked" in [notice.code for notice in fitted(rows.assign(z=~offered)).warnings]


def test_availability_in_saving_scoring_and_typing(rows, offered, tmp_path):
    table = rows.assign(av=offered.astype(int))
    fit = bs.LatentClass([bs.Choice(["brand", "price"], available="av")]).fit(tasks=table, k=2, starts=2)
    fit.save(tmp_path / "fit.nc")
    loaded = bs.load(tmp_path / "fit.nc")
    np.testing.assert_allclose(loaded.predict_proba(tasks=table[offered]), fit.membership, atol=1e-6)
    with pytest.raises(bs.DataError, match="'av' is not in"):
        loaded.predict(tasks=rows)
    with pytest.raises(bs.DataError, match="not on offer: id 1 task 1"):
        loaded.predict(tasks=table.assign(av=table["av"].where(table.index > 2, 0)))
    tool = bs.typing_tool(fit, questions=1)
    assert len(tool.predict(tasks=tool.questions.assign(id=1, chosen=lambda new: new.index == 0))) == 1


def test_numbers_of_profiles_rows_and_positions_are_no_attributes(rows):
    profile = rows.groupby(["brand", "price"]).ngroup() + 1
    for extra in (
        {"Karte": profile},
        {"card": profile * 100 + 7},
        {"perfil": "P" + profile.astype(str), "line": rows.index},
        {"pos": 4 - rows["alt"], "y": rows["chosen"]},
    ):
        fit = fitted(rows.assign(**extra))
        assert fit.model.families[0].attributes == ("brand", "price")
        assert {notice.code: set(notice.columns) for notice in fit.warnings}["not_attributes"] == set(extra)


def test_real_attributes_that_look_like_bookkeeping_stay(rows):
    rng = np.random.default_rng(0)
    real = {"available": rng.integers(2, size=len(rows)), "stars": rng.integers(1, 6, len(rows))}
    table = rows.assign(**real, minutes=rng.permutation(len(rows)))
    assert fitted(table).model.families[0].attributes == ("brand", "price", "available", "stars", "minutes")


@pytest.mark.parametrize("nothing", ["keine", None])
def test_a_none_with_its_own_dummy(rows, nothing):
    is_none = rows["alt"] == 3
    blank = rows.assign(brand=rows["brand"].mask(is_none), price=rows["price"].mask(is_none))
    fit = fitted(
        rows.assign(brand=rows["brand"].mask(is_none, nothing), price=blank["price"].fillna(0), kk=is_none)
    )
    assert_same_fit(fit, fitted(blank))
    np.testing.assert_allclose(fit.params.partworth, fitted(blank).params.partworth, atol=1e-6)


@pytest.mark.parametrize("typo", ["ca. 2", "2.O", 200, 20, 0.2])
def test_one_mistyped_price_is_refused_by_its_cell(rows, typo):
    table = rows.assign(price=rows["price"].mask(rows.index == 17, typo))
    with pytest.raises(bs.DataError, match=rf"'price'.*{typo}.*\(row 17\)"):
        fitted(table)
    remedy = {"categorical": ["price"]} if isinstance(typo, str) else {"missing": {"price": []}}
    assert fitted(table, **remedy).k == 1


def test_a_word_that_is_a_real_level_and_a_long_tail_are_no_typos(rows):
    assert fitted(rows.assign(price=rows["price"].replace(1.5, "Gratis"))).n_parameters == 4
    assert fitted(rows.assign(price=np.random.default_rng(0).lognormal(0, 1.5, len(rows)))).n_parameters == 3


@pytest.mark.parametrize("k", [1, 4])
def test_ratings_taken_for_picks_are_no_better_than_chance(k):
    study = conjoint(100)
    # Each respondent keeps to a point, the highest of which passes for None.
    ratings = np.clip(study.rng.integers(1, 5, (100, 1)) + study.rng.integers(-1, 2, (100, 6)), 1, 4)
    fit = fitted(bs.read_tasks(study.people.assign(**columns("q{n}", ratings)), study.design), k=k, starts=3)
    assert [notice.code for notice in fit.warnings if notice.severity == "serious"] == [
        "picks_unexplained",
        "random_picks",
    ]
    assert "picks_found" in [notice.code for notice in fit.warnings]


def test_choice_rows_are_never_respondents(rows):
    for names in (
        {"id": "hh_id", "task": "obs"},
        {"id": "Befragter", "task": "Runde"},
        {"id": "répondant", "task": "écran", "chosen": "retenu", "alt": "place"},
    ):
        assert holds_tasks(rows.rename(columns=names), None)
        with pytest.raises(bs.DataError, match=f"read_tasks: columns=.*{names['task']}"):
            bs.segment(rows.rename(columns=names))
    once = rows[rows["task"] == 1].drop(columns="task")
    fit = bs.segment(once, **QUICK)
    assert_same_fit(fit, fitted(rows[rows["task"] == 1]))
    fit.simulate(5)


def test_respondents_in_groups_are_no_tasks():
    rng = np.random.default_rng(0)
    couples = pd.DataFrame(
        {"area": np.repeat(range(20), 10), "home": np.repeat(range(100), 2), "female": [0, 1] * 100}
    )
    assert not holds_tasks(couples.assign(q=rng.integers(5, size=200)), None)
    survey = pd.DataFrame(
        {"id": range(200), "choice": rng.integers(1, 3, 200), **columns("q{n}", couples.to_numpy())}
    )
    assert not holds_tasks(survey, None) and not holds_tasks(pd.concat([survey, survey[:3]]), None)


@pytest.fixture
def swissmetro(reference, tmp_path):
    """The wide file with the published model's costs, which are 0 by rail for holders of a season ticket."""
    wide = pd.read_csv(reference / "structures" / "swissmetro.csv")
    wide.loc[wide["GA"] == 1, ["TRAIN_CO", "SM_CO"]] = 0
    wide.to_csv(tmp_path / "swissmetro.csv", index=False)
    cases = json.loads((reference / "structures" / "expected.json").read_text())
    (case,) = (case for case in cases if case["name"] == "swissmetro_two_free_classes")
    return tmp_path / "swissmetro.csv", 2, case["published_log_likelihood"]


@pytest.fixture
def swiss_route(reference):
    """The wide file, and the maximum of a binary logit on the differences between its two routes."""
    path = reference / "structures" / "swiss_route.csv"
    wide = pd.read_csv(path)
    x = wide[["tt1", "tc1", "hw1", "ch1"]].to_numpy() - wide[["tt2", "tc2", "hw2", "ch2"]].to_numpy()
    x = x / x.std(axis=0) * np.where(wide[["choice"]] == 1, 1, -1)
    return path, 1, -minimize(lambda slopes: np.logaddexp(0, -x @ slopes).sum(), np.zeros(4)).fun


@pytest.mark.parametrize("study", ["swissmetro", "swiss_route"])
def test_real_wide_files_reach_their_likelihoods(study, request, tmp_path):
    from bayesseg.cli import main

    path, k, expected = request.getfixturevalue(study)
    fit = bs.segment(path, k=k, method="em", starts=6, prior_strength=0)
    assert fit.log_likelihood == pytest.approx(expected, abs=0.01)
    with pytest.raises(SystemExit, match="0"):
        options = f"--k {k} --method em --starts 6 --prior-strength 0 --no-report --out".split()
        main(["segment", str(path), *options, str(tmp_path / "out")])
    assert bs.load(tmp_path / "out" / "model.nc").log_likelihood == pytest.approx(expected, abs=0.01)
