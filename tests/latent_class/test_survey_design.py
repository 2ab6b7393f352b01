import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from tests.support.bootstrap_studies import QUESTIONS, survey
from tests.support.surveys import nominal_study


def households():
    """Four strata of six clusters, whose labels start again in each stratum."""
    rng = np.random.default_rng(14)
    unit = rng.integers(24, size=600)
    lean = rng.normal(size=24)[unit] + unit // 6 / 2
    columns = {
        "stratum": np.array(list("NESW"))[unit // 6],
        "psu": unit % 6,
        "weight": rng.lognormal(0, 0.5, 600).round(3),
        "height": (170 + 3 * lean + rng.normal(0, 6, 600)).round(2),
        "owns": (rng.logistic(lean) > 0.5).astype(int),
        "visits": rng.poisson(np.exp(0.5 + 0.3 * lean)),
    }
    return pd.DataFrame(columns)


# From R's survey package: SE(svymean(~height + owns + visits, svydesign(..., weights = ~weight, nest = TRUE))).
SURVEY_PACKAGE = {
    (): [0.2973953, 0.0225657, 0.08029681],
    ("stratum",): [0.2889112, 0.02201076, 0.07873228],
    ("psu",): [0.3561568, 0.02874935, 0.08445936],
    ("stratum", "psu"): [0.6818057, 0.04517489, 0.1716031],
}


@pytest.mark.parametrize("columns", SURVEY_PACKAGE)
def test_errors_at_one_segment_are_those_of_rs_survey_package(columns):
    design = {
        option: name for option, name in [("strata", "stratum"), ("clusters", "psu")] if name in columns
    }
    families = [bs.Gaussian(["height"]), bs.Categorical(["owns"]), bs.Poisson(["visits"])]
    fit = bs.LatentClass(families, weights="weight", prior_strength=0, **design).fit(households(), k=1)
    for errors, tolerance in (("robust", 1e-4), (None, 0.15)):
        table = fit.summary(errors=errors).query("parameter in ['mean', 'probability', 'rate']")
        ours = table.groupby("variable").se.first()[["height", "owns", "visits"]]
        np.testing.assert_allclose(ours, SURVEY_PACKAGE[columns], rtol=tolerance)


@pytest.fixture(scope="module")
def copied():
    """Two segments among 300 people, each of whom is in the data five times."""
    answers, _, _ = nominal_study(300, 8, 3, [3, 2], np.random.default_rng(0), 1.0)
    return answers, answers.assign(person=range(300)).loc[np.arange(300).repeat(5)].reset_index(drop=True)


@pytest.mark.parametrize("criterion", ["auto", "aic3", "cv"])
def test_copies_of_a_person_add_no_segments(copied, criterion):
    answers, five_times = copied
    family = bs.Categorical(list(answers))
    options = {"k": range(1, 6), "starts": 8}
    assert bs.LatentClass([family]).search(five_times, criterion="aic3", **options).best_k > 2
    assert (
        bs.LatentClass([family], clusters="person").search(five_times, criterion=criterion, **options).best_k
        == 2
    )


@pytest.mark.parametrize("method", ["em", "vi"])
def test_copies_of_a_person_add_no_precision(copied, method):
    answers, five_times = copied
    family = bs.Categorical(list(answers))
    once = bs.LatentClass([family]).fit(answers, k=2, method=method)
    clustered = bs.LatentClass([family], clusters="person").fit(five_times, k=2, method=method)
    assert np.median(clustered.summary().se / once.summary().se) == pytest.approx(1, abs=0.1)


def test_the_likelihood_ratio_test_allows_for_clusters(copied):
    answers, five_times = copied
    fit = bs.LatentClass([bs.Categorical(list(answers))], clusters="person").fit(five_times, k=3, starts=8)
    assert fit.likelihood_ratio_test(9, starts=4).p_value > 0.1
    with pytest.raises(bs.DataError, match="criterion='cv'"):
        fit.loo()


def test_the_design_is_saved_and_new_people_need_none(tmp_path):
    population = survey(0, clustered=True)
    data = population.sample(400, np.random.default_rng(0))["data"]
    fit = population.model.fit(data, k=2, starts=5)
    fit.save(tmp_path / "fit.nc")
    loaded = bs.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.size_interval(), fit.size_interval())
    assert loaded.bic == fit.bic
    np.testing.assert_allclose(loaded.predict_proba(data[QUESTIONS]), fit.membership)
    assert population.model.fit(fit.simulate(400)[0], k=2, starts=2).k == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign(psu=d.psu.mask(d.index == 3)), "'psu' gives some respondents no cluster"),
        (
            lambda d: d.assign(psu=d.psu.mask(d.stratum == "W", 0)),
            "Stratum 'W' of 'stratum' has only one cluster",
        ),
        (lambda d: d.drop(columns="stratum"), "'stratum' is not in the data"),
    ],
)
def test_a_faulty_design_is_refused(change, message):
    with pytest.raises(bs.DataError, match=message):
        bs.LatentClass(["height", "owns"], strata="stratum", clusters="psu").fit(change(households()), k=1)
