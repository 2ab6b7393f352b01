import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesseg as bs
from bayesseg.results.segmentation import without_respondents
from bayesseg.scoring.bridge.building import bridge
from bayesseg.scoring.drift import drift
from bayesseg.scoring.migration import migration
from tests.support.customer_base import customer_base, surveyed
from tests.support.known_segments import ITEMS, fit_in_order, survey, wave


@pytest.fixture(scope="module")
def first():
    people, segment = wave(np.random.default_rng(0), 0.8, n=4000)
    return people, segment, *fit_in_order(people, segment)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def test_unchanged_waves_seldom_raise_an_alarm(rng):
    found = [drift(fit_in_order(*wave(rng, 0.6))[0], wave(rng, 0.6)[0]) for _ in range(40)]
    assert sum(each.drifted for each in found) <= 4
    assert stats.kstest([each.table.p["sizes"] for each in found], "uniform").pvalue > 0.01


def test_a_change_of_size_is_only_that(first, rng):
    _, _, fit, place = first
    found = drift(fit, wave(rng, 0.8, [0.25, 0.3, 0.45], 4000)[0])
    assert found.table.drifted.to_dict() == {"sizes": True, "profiles": False, "fit": False}
    np.testing.assert_allclose(found.sizes.after.iloc[place], [0.25, 0.3, 0.45], atol=0.025)
    assert found.psi == pytest.approx(0.25 * np.log(2) + 0.25 * np.log(0.45 / 0.2), abs=0.06)


def test_a_changed_answer_is_named_and_careless_answers_fit_worse(first, rng):
    people, segment = wave(rng, 0.8)
    found = drift(first[2], people.assign(q4=people.q4.mask((segment == 0) & (people.id % 3 == 0), 0)))
    top = found.changes[found.changes.segment.notna()].iloc[0]
    assert found.table.drifted["profiles"]
    assert (top.variable, top.level, top.segment) == ("q4", 1, 1)
    assert top.after < top.before - 15
    people.loc[:199, ITEMS] = rng.integers(2, size=(200, 9), dtype=np.int8)
    assert drift(first[2], people).table.drifted["fit"]


def test_labels_give_pearsons_test(rng):
    before, after = (
        pd.DataFrame(rng.normal(shift, size=(n, 2)), columns=["x", "y"])
        for shift, n in ((0, 500), (0.2, 300))
    )
    fit = bs.KCentroids(["x", "y"]).fit(before, k=3, starts=3)
    counts = [fit.labels.value_counts().sort_index(), fit.predict(after).value_counts().sort_index()]
    assert drift(fit, after).table.statistic["sizes"] == pytest.approx(
        stats.chi2_contingency(counts).statistic
    )
    assert drift(fit, after * 1.5).table.drifted["fit"]
    with pytest.raises(bs.DataError, match="reference="):
        drift(without_respondents(fit), after)


def test_columns_are_read_as_the_fit_read_them(rng):
    def people():
        return pd.DataFrame({"price": rng.integers(39_800, 40_100, 300), "region": rng.integers(1, 5, 300)})

    fit = bs.LatentClass([bs.Poisson(["region"]), bs.Gaussian(["price"])]).fit(people(), k=2, starts=1)
    changes = drift(fit, people()).changes
    assert set(changes.variable) == {"price", "region"}
    assert changes.level.isna().all()


def test_a_tree_is_compared_by_the_rule_for_strangers():
    people, columns = bs.datasets.coffee(1000), ["cups", "spend", "age", "income"]
    fit = bs.Hierarchical(columns).fit(people, k=4)
    found = drift(fit, people.assign(spend=people.spend + 0.01))
    assert found.sizes.change.abs().max() < 0.005


def test_a_fit_without_respondents_a_reference_and_a_merge(first, rng):
    people, _, fit, _ = first
    later, bare = wave(rng, 0.8, [0.4, 0.36, 0.24])[0], without_respondents(fit)
    whole = drift(fit, later)
    np.testing.assert_allclose(drift(bare, later, reference=people).table.p, whole.table.p, rtol=1e-6)
    with pytest.warns(bs.SegmentationWarning, match="Only the sizes"):
        alone = drift(bare, later)
    assert alone.table.statistic["sizes"] == pytest.approx(whole.table.statistic["sizes"], rel=0.15)
    merged = drift(fit.merge([2, 3]).rename({1: "a"}), later)
    assert merged.table.df["sizes"] == 1
    np.testing.assert_allclose(merged.sizes.change.abs(), abs(whole.sizes.change[1]))


def test_weights_gaps_and_absent_columns(first, rng):
    people, segment, fit, _ = first
    later, now = wave(rng, 0.8, [1 / 3] * 3, 3000)
    weighted = fit_in_order(people.assign(w=rng.lognormal(0, 0.3, 4000)), segment, weights="w")[0]
    assert not drift(weighted, later.assign(w=np.array([5e5, 3e5, 2e5])[now])).drifted
    with pytest.warns(bs.SegmentationWarning, match="not weighted"):
        assert drift(weighted, later).drifted
    later = wave(rng, 0.8)[0]
    with pytest.raises(bs.DataError, match="partial=True"):
        drift(fit, later.drop(columns="q0"))
    found = drift(fit, later.drop(columns="q0"), partial=True)
    assert not found.drifted and np.isnan(found.table.p["fit"])
    assert not drift(fit, later[:1]).drifted
    with pytest.raises(bs.DataError, match="no rows"):
        drift(fit, later[:0])


def test_a_model_of_tasks_alone(rng):
    fit = bs.LatentClass([bs.MaxDiff()]).fit(tasks=bs.datasets.coffee_maxdiff(400), k=4, starts=3)
    later = fit.simulate(400)[1]
    assert not drift(fit, tasks=later).drifted
    swapped = later.item.replace({"Low price": "Good cakes", "Good cakes": "Low price"})
    assert drift(fit, tasks=later.assign(item=swapped)).table.drifted["fit"]


def test_a_customer_base(rng):
    customers, segment, keenness = customer_base(8000, rng)
    found = bridge(surveyed(segment, keenness, 1000, rng)[0], customers, on="id", model="linear")
    later = customer_base(8000, rng)[0]
    assert not drift(found, later, reference=customers).drifted
    assert drift(found, later.assign(spend=later.spend * 1.3)).drifted
    assert (
        drift(found, later.assign(score_0=later.score_0 + 0.2), reference=customers).changes.variable[0]
        == "score_0"
    )


@pytest.mark.parametrize("moving", [0, 0.2])
def test_migration_tells_error_from_change(first, rng, moving):
    _, segment, fit, _ = first
    later = np.where(rng.random(4000) < moving, (segment + 1) % 3, segment)
    after = fit.predict_proba(survey(later, rng, 0.8))
    found = migration(fit, after[::-1].rename(index=str))
    np.testing.assert_array_equal(found.table, pd.crosstab(fit.labels, after.idxmax(axis=1)))
    assert found.truly_moved == pytest.approx(moving, abs=0.025)
    unchanged = (fit.labels != fit.predict(survey(segment, rng, 0.8))).mean()
    assert found.expected_moved == pytest.approx(unchanged, abs=0.02)
    np.testing.assert_allclose(migration(fit.membership, after[[3, 1, 2]]).corrected, found.corrected, atol=2)


def test_migration_of_awkward_scorings(first):
    fit = first[2]
    before = fit.membership
    with pytest.warns(bs.SegmentationWarning, match="share their errors"):
        assert migration(before, before).moved == 0
    with pytest.warns(bs.SegmentationWarning, match="numbered differently"):
        migration(before, before.rename(columns={1: 2, 2: 1}))
    labels = migration(fit.labels, fit.labels[100:].replace(3, 1))
    assert [notice.code for notice in labels.warnings[:2]] == ["in_one_scoring_only", "labels_only"]
    assert labels.warnings[0].counts == ((100, "respondent"),)
    assert labels.truly_moved == pytest.approx(labels.moved, abs=1e-3)
    assert labels.expected_moved < 1e-6
    for after, message in (
        (before.rename(columns={1: "a"}), "different segments"),
        (before.set_axis(before.index + 10**6), "No id"),
        (before.set_axis(before.index // 2), "repeats"),
        (before * 2, "sum to 1"),
    ):
        with pytest.raises(bs.DataError, match=message):
            migration(before, after)


def test_migration_between_other_people_is_doubted(first):
    before = first[2].membership
    with pytest.warns(bs.SegmentationWarning, match="all but unrelated"):
        migration(before, before.sample(frac=1, random_state=0).set_axis(before.index))
