import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import bayesseg as bs
from bayesseg.results.segmentation import respondents_of, without_respondents
from bayesseg.scoring.bridge import building as learning
from bayesseg.scoring.bridge import models as bridge_models
from bayesseg.scoring.bridge.building import bridge
from bayesseg.scoring.bridge.target import BridgeTarget
from bayesseg.stats.probabilities import softmax
from tests.support.customer_base import customer_base, surveyed
from tests.support.known_segments import ITEMS, draw, fit_in_order, survey


class Study:
    def __init__(self, curved=False, n=12_000, users=2500):
        rng = np.random.default_rng(5)
        self.customers, self.segment, keenness = customer_base(n, rng, curved)
        self.fit, self.place, self.rows = surveyed(self.segment, keenness, users, rng)
        self.truth = np.bincount(self.segment) / n


@pytest.fixture(scope="module")
def study():
    return Study()


@pytest.fixture(scope="module")
def linear(study):
    return bridge(study.fit, study.customers, on="id", model="linear")


@pytest.fixture(scope="module")
def curved():
    pytest.importorskip("xgboost")
    study = Study(curved=True)
    return study, bridge(study.fit, study.customers, on="id")


def test_shares_are_right_although_the_users_are_unlike_the_base(study, linear):
    sizes = linear.sizes(study.customers).iloc[study.place]
    assert np.abs(study.fit.shares[study.place] - study.truth).max() > 0.1
    np.testing.assert_allclose(sizes.estimate, study.truth, atol=0.03)
    assert (
        (sizes.lower < study.truth) & (study.truth < sizes.upper) & (sizes.upper - sizes.lower < 0.1)
    ).all()
    assert (linear.warnings[0].code, linear.warnings[0].columns[0]) == ("unlike_customer_base", "spend")
    assert set(linear.importance.index[:2]) == {"age", "spend"}


def test_accuracy_is_that_against_the_true_segments(study, linear):
    right = linear.predict(study.customers).to_numpy() - 1 == study.place[study.segment]
    assert linear.accuracy == pytest.approx(right[study.rows].mean(), abs=0.03)
    assert linear.baseline == pytest.approx(np.bincount(study.segment[study.rows]).max() / 2500, abs=0.03)


def test_boosting_is_kept_where_it_is_better_and_is_calibrated(curved):
    study, found = curved
    assert found.model == "boosting"
    assert found.validation.gain["boosting"] > found.validation.gain["linear"] > 0
    said = found.predict_proba(study.customers).to_numpy()[:, study.place].ravel()
    happened = pd.Series(np.eye(3)[study.segment].ravel() - said).groupby((said * 4).astype(int)).mean()
    assert happened.abs().max() < 0.05


def test_the_objective_is_the_stated_likelihood():
    rng = np.random.default_rng(0)
    likelihood, weights = rng.dirichlet([0.4, 0.6, 0.3], 300), rng.random(300)
    target = BridgeTarget(likelihood.T, False, weights, np.arange(300) % 5)

    def loss(logits):
        shares = np.exp(logits) / np.exp(logits).sum()
        return -sum(w * np.log(own @ shares) for w, own in zip(weights, likelihood, strict=True))

    best = minimize(loss, np.zeros(3)).x
    np.testing.assert_allclose(softmax(target.null_logits), softmax(best[:, None]), atol=1e-3)


def test_a_saved_bridge_scores_alike_and_holds_no_rows(curved, tmp_path):
    study, found = curved
    found.save(tmp_path / "bridge.nc")
    loaded = bs.load(tmp_path / "bridge.nc")
    pd.testing.assert_frame_equal(loaded.predict_proba(study.customers), found.predict_proba(study.customers))
    pd.testing.assert_frame_equal(loaded.sizes(study.customers), found.sizes(study.customers))
    assert repr(loaded) == repr(found)
    from bayesseg.results.storage import read

    assert not any(len(array) % 2500 == 0 for array in read(tmp_path / "bridge.nc")[1].values())


def test_the_command_line_scores_with_it(curved, tmp_path):
    from bayesseg.cli import main

    study, found = curved
    found.save(tmp_path / "bridge.nc")
    study.customers[:300].to_csv(tmp_path / "base.csv", index=False)
    paths = [str(tmp_path / name) for name in ("bridge.nc", "base.csv", "out.csv")]
    with pytest.raises(SystemExit, match="0"):
        main(["score", *paths[:2], "--out", paths[2], "--chunk-rows", "70"])
    assert pd.read_csv(paths[2]).segment.tolist() == found.predict(study.customers[:300]).tolist()


def test_order_types_and_units_change_nothing(study, linear):
    expected, state = linear.predict_proba(study.customers), np.random.get_state()[1].copy()  # noqa: NPY002
    other = study.customers.sample(frac=1, random_state=1).iloc[:, ::-1]
    other = other.assign(
        id=other.id.astype(str),
        spend=other.spend * 1e9,
        age=other.age + 1e9,
        channel=other.channel.astype(str),
    )
    before = other.copy()
    found = bridge(study.fit, other, on="id", model="linear")
    np.testing.assert_allclose(found.predict_proba(other.sort_index()), expected, atol=0.03)
    shuffled = bridge(study.fit, study.customers[::-1], on="id", model="linear")
    np.testing.assert_allclose(shuffled.predict_proba(study.customers), expected, atol=1e-5)
    np.testing.assert_allclose(linear.predict_proba(study.customers[7:8].astype(object)), expected[7:8])
    pd.testing.assert_frame_equal(other, before)
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_scoring_awkward_customers(study, linear):
    few = study.customers[:50]
    assert linear.predict_proba(few[:0]).shape == (0, 3)
    with pytest.raises(bs.DataError, match="partial=True"):
        linear.predict(few.drop(columns="spend"))
    with pytest.warns(bs.SegmentationWarning, match="absent"):
        partial = linear.predict_proba(few.drop(columns="score_0"), partial=True)
    np.testing.assert_allclose(partial, linear.predict_proba(few), atol=0.1)
    with pytest.warns(bs.SegmentationWarning, match="never saw"):
        linear.predict(few.assign(channel=["Fax", *few.channel[1:]]))
    with pytest.raises(bs.DataError, match="codes for labels"):
        linear.predict(few.assign(channel=few.channel.cat.codes))
    with pytest.raises(bs.DataError, match="infinite"):
        linear.predict(few.assign(age=np.inf))
    with pytest.warns(bs.SegmentationWarning, match="-999"):
        coded = linear.predict_proba(few.assign(visits=few.visits.fillna(-999)))
    np.testing.assert_allclose(coded, linear.predict_proba(few))


def test_dates_flags_and_text_in_a_database(study):
    frame = study.customers
    joined = pd.Timestamp("2020-01-01") + pd.to_timedelta(frame.age * 30, "D")
    base = pd.DataFrame(
        {
            "customer": frame.id,
            "joined": joined,
            "member": np.where(frame.spend > 70, "Y", None),
            "email": "c" + frame.id.astype(str) + "@example.org",
            "town": "town " + (frame.id % 900).astype(str),
        }
    )
    found = bridge(study.fit, base, on={"id": "customer"}, model="linear")
    assert found.columns == ("joined", "member")
    assert (found.importance > 0.1).all()
    assert found.predict(base).index.name == "customer"
    as_text = base.assign(joined=joined.dt.strftime("%Y-%m-%d"))
    np.testing.assert_allclose(found.predict_proba(as_text), found.predict_proba(base))
    with pytest.raises(bs.DataError, match="should hold dates"):
        found.predict(base.assign(joined="1/2/2020"))


def test_partitions_are_scored_lazily_and_alike(study, linear):
    dask = pytest.importorskip("dask.dataframe")
    few = study.customers[:300]
    lazy = linear.predict_proba(dask.from_pandas(few, npartitions=3))
    np.testing.assert_allclose(lazy.compute(), linear.predict_proba(few))


@pytest.fixture(scope="module")
def coded():
    """A fit that takes `tier` for codes and `region` for a number, where their values suggest the reverse."""
    people = bs.datasets.coffee(600)
    people = people.assign(tier=people["origin_matters"].cat.codes.clip(0) + 1, region=people["id"] % 4 + 1)
    families = [bs.Categorical(["channel", "tier"]), bs.Gaussian(["region", "age"])]
    return people, bs.LatentClass(families, id="id").fit(people[:300], k=2, starts=1)


def readings(fit, customers, columns, **options):
    found = bridge(fit, customers, on="id", columns=columns, model="linear", **options)
    return {variable.name: variable.labels for variable in found.variables}


def test_the_fits_own_columns_are_read_as_it_read_them(coded):
    people, fit = coded
    assert readings(fit, people, ["tier", "region"]) == {"tier": (1, 2, 3, 4, 5), "region": ()}
    renamed = people.rename(columns={"tier": "score", "region": "state"})
    assert readings(fit, renamed, ["score", "state"]) == {"score": (), "state": (1, 2, 3, 4)}
    further = people.assign(tier=people["tier"].mask(people["id"] > 550, 6))
    assert readings(fit, further, ["tier"]) == {"tier": (1, 2, 3, 4, 5, 6)}
    with pytest.raises(bs.DataError, match="missing="):
        readings(fit, people.assign(age=people["age"].mask(people["id"] > 550, -999)), ["age"])


def test_a_namesake_that_is_coded_otherwise_is_read_afresh(coded):
    people, fit = coded
    customers = people.assign(age=np.where(people["age"] > 40, "older", "younger"), channel=people["spend"])
    assert readings(fit, customers, ["age", "channel"]) == {"age": ("older", "younger"), "channel": ()}
    assert list(readings(fit, people.assign(age=np.nan, tier=1), ["age", "tier", "spend"])) == ["spend"]


def test_types_overrule_both_the_fit_and_the_values(coded):
    people, fit = coded
    types = {"tier": "metric", "region": "nominal", "brand": ["Supermarket", "Chain", "Independent"]}
    expected = {"tier": (), "region": (1, 2, 3, 4), "brand": ("Supermarket", "Chain", "Independent")}
    assert readings(fit, people, list(types), types=types) == expected
    assert list(readings(fit, people.assign(x=np.nan), ["x", "spend"], types={"x": "metric"})) == ["spend"]
    with pytest.raises(bs.DataError, match="types= names 'tear'"):
        readings(fit, people, ["tier"], types={"tear": "metric"})


def test_idle_columns_cost_the_linear_model_little(study, linear):
    noise = pd.DataFrame(np.random.default_rng(8).normal(size=(len(study.customers), 80)))
    wide = bridge(study.fit, study.customers.join(noise), on="id", model="linear")
    assert wide.validation.gain["linear"] > 0.88 * linear.validation.gain["linear"]


def test_no_skill_is_said(study):
    found = bridge(
        study.fit, study.customers, on="id", columns=["region", "score_0", "score_1"], model="linear"
    )
    assert ("bridge_no_skill", "serious") in [(notice.code, notice.severity) for notice in found.warnings]
    np.testing.assert_allclose(found.sizes(study.customers).estimate, study.fit.shares, atol=0.01)


def test_shared_variables_without_shared_people(study):
    names = ["age", "spend", "visits", "channel"]
    answers = study.customers.iloc[study.rows][["id", *names]]
    strangers = study.customers.drop(study.rows)[names]
    found = bridge(study.fit, strangers, on=names, data=answers, model="linear")
    truth = np.bincount(np.delete(study.segment, study.rows)) / len(strangers)
    np.testing.assert_allclose(found.sizes(strangers).estimate.iloc[study.place], truth, atol=0.035)
    with pytest.raises(bs.DataError, match="coded as the customers"):
        bridge(study.fit, strangers, on=names, data=answers.assign(channel=answers.channel.cat.codes))


@pytest.mark.parametrize("others", [[], ["age"]])
def test_answers_that_made_the_segments_are_not_counted_twice(study, others):
    rng = np.random.default_rng(6)
    everyone = survey(study.segment, rng, 0.8).assign(age=study.customers.age)
    fit, place = fit_in_order(everyone[:4000], study.segment[:4000])
    found = bridge(fit, everyone[4000:], on=[*ITEMS[::2], *others], model="linear")
    said = found.predict_proba(everyone[4000:]).to_numpy()[:, place]
    right = (said.argmax(axis=1) == study.segment[4000:]).mean()
    assert said.max(axis=1).mean() == pytest.approx(right, abs=0.025)
    assert found.accuracy == pytest.approx(right, abs=0.025)


def test_the_surveys_covariates_are_divided_out():
    rng = np.random.default_rng(7)
    x = rng.normal(size=6000)
    odds = np.exp(np.outer(x, [0, 1.0, -1.0]))
    truth = odds / odds.sum(axis=1, keepdims=True)
    segment = draw(truth, rng)
    people = survey(segment, rng).assign(x=x)
    fit, place = fit_in_order(people, segment, covariates=["x"])
    said = bridge(fit, people[["id", "x"]], on="id", model="linear").predict_proba(people).to_numpy()
    assert np.abs(said[:, place] - truth).mean() < 0.02


def test_any_segmentation_can_be_bridged(study, linear):
    merged = bridge(study.fit.rename({1: "Most"}).merge([2, 3]), study.customers, on="id", model="linear")
    np.testing.assert_allclose(
        merged.predict_proba(study.customers)["Most"], linear.predict_proba(study.customers)[1]
    )
    bare = bridge(
        without_respondents(study.fit),
        study.customers,
        on="id",
        data=respondents_of(study.fit).frame,
        model="linear",
    )
    np.testing.assert_allclose(bare.sizes(study.customers), linear.sizes(study.customers), atol=1e-4)
    means = bs.KCentroids(["age", "score_0"], id="id").fit(study.customers[:1500], k=3, starts=2)
    found = bridge(means, study.customers, on="id", model="linear")
    assert found.accuracy == pytest.approx(
        (found.predict(study.customers) == means.predict(study.customers)).mean(), abs=0.02
    )


def test_the_example(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["customer_base.py", "--customers", "8000"])
    found = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "customer_base.py"))
    np.testing.assert_allclose(found["sizes"].estimate, found["truth"], atol=0.05)
    assert "scored 8,000 customers" in capsys.readouterr().out


def test_without_xgboost(study, curved, monkeypatch, tmp_path):
    curved[1].save(tmp_path / "bridge.nc")
    for module in (learning, bridge_models):
        monkeypatch.setattr(module, "has_boosting", lambda: False)
    with pytest.warns(bs.SegmentationWarning, match="XGBoost is not installed"):
        assert bridge(study.fit, study.customers, on="id").model == "linear"
    with pytest.raises(bs.DataError, match="boosting"):
        bs.load(tmp_path / "bridge.nc").predict(study.customers)


@pytest.mark.parametrize(
    ("change", "on", "message"),
    [
        (lambda c: c.assign(id=c.id + 10**6), "id", "No id of the survey"),
        (lambda c: c.assign(id=c.id // 2), "id", "repeats in the customer table"),
        (lambda c: c.rename(columns={"id": "customer"}), "customer", "two names"),
        (lambda c: c[:100], "id", "at least 50"),
        (lambda c: c[:0], "id", "no rows"),
        (lambda c: c[["id"]], "id", "no column to predict from"),
        (lambda c: c.assign(age=c.age.mask(c.id < 50, -999)), "id", "missing="),
        (lambda c: c, ["age"], "The survey has no column 'age'"),
    ],
)
def test_refusals(study, change, on, message):
    with pytest.raises(bs.DataError, match=message):
        bridge(study.fit, change(study.customers), on=on)
