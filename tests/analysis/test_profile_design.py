"""Strata and clusters reach a profile's errors, intervals and tests."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesseg as bs
from tests.support.known_segments import ITEMS, fit_in_order
from tests.support.outcomes import clustered_people, people_with_outcomes, with_relatives

DESIGN = {"strata": "stratum", "clusters": "cluster"}


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    people, segment = clustered_people(1000, rng)
    people["number"] = people.number.mask(rng.random(1000) < 0.2)
    return people.assign(weight=rng.lognormal(0, 0.4, 1000)), segment


def linearised(people, column, strata, clusters):
    """A weighted mean, its design-based standard error and degrees of freedom, by a plain loop."""
    answered = people[column].notna()
    total = people.weight[answered].sum()
    mean = (people.weight * people[column])[answered].sum() / total
    people = people.assign(z=(people.weight * (people[column] - mean) / total).fillna(0), everyone=0)
    variance, df = 0.0, 0
    for _, stratum in people.groupby(strata or "everyone"):
        units = [unit.z.sum() for _, unit in stratum.groupby(clusters or "id")]
        variance += len(units) / (len(units) - 1) * sum((z - np.mean(units)) ** 2 for z in units)
        df += len(units) - 1
    return mean, np.sqrt(variance), df


@pytest.mark.parametrize(
    ("strata", "clusters"), [("stratum", "cluster"), (None, "cluster"), ("stratum", None)]
)
def test_one_segment_has_the_textbook_errors(people, strata, clusters):
    frame = people[0]
    model = bs.LatentClass([bs.Categorical(ITEMS)], weights="weight", strata=strata, clusters=clusters)
    table = bs.profile(model.fit(frame, k=1), ["number", "owns", "q0"]).table.groupby("variable").tail(1)
    for row, unit in zip(table.itertuples(), (1, 100, 100), strict=True):
        mean, se, df = linearised(frame, row.variable, strata, clusters)
        assert (row.estimate, row.se) == pytest.approx((unit * mean, unit * se))
        if clusters and row.variable == "number":
            assert row.upper == pytest.approx(mean + stats.t.ppf(0.975, df) * se)


def test_copies_within_a_cluster_add_no_evidence():
    rng = np.random.default_rng(1)
    distinct, segment = people_with_outcomes(1000, rng)
    distinct = with_relatives(distinct, segment, rng)
    rows = distinct.index.repeat(4)
    copies = distinct.loc[rows].assign(id=np.arange(4000), household=rows)
    columns = ["q4", "number", "owns", "both_number", "noise_number", "noise_brand"]
    once = bs.profile(fit_in_order(distinct, segment)[0], columns)
    four_times = bs.profile(fit_in_order(copies, segment[rows], clusters="household")[0], columns)
    assert four_times.tests.method.tolist() == once.tests.method.tolist()
    np.testing.assert_allclose(four_times.table.se, once.table.se, rtol=0.2)
    np.testing.assert_allclose(four_times.tests.statistic[-2:], once.tests.statistic[-2:], rtol=0.15)


def test_clustered_noise_raises_few_alarms(people):
    frame, segment = people
    rng = np.random.default_rng(2)
    shared = rng.normal(size=(40, 3, 200))[frame.cluster, segment]
    noise = 0.5 * shared + rng.normal(size=(1000, 200))
    data = pd.DataFrame(np.hstack([noise[:, :100], noise[:, 100:] > 0.5])).add_prefix("x")
    alarms = {}
    for name, design in {"declared": DESIGN, "ignored": {}}.items():
        fit, _ = fit_in_order(frame, segment, **design)
        alarms[name] = (bs.profile(fit, list(data), data.assign(id=frame.id)).tests.p < 0.05).mean()
    assert alarms["declared"] < 0.1 < alarms["ignored"]


def test_other_people_may_come_without_the_design(people):
    fit, _ = fit_in_order(*people, **DESIGN)
    others = clustered_people(500, np.random.default_rng(3))[0].assign(id=lambda f: f.id + 5000)
    with_design = bs.profile(fit, "noise_number", others)
    with pytest.warns(bs.SegmentationWarning, match="design column 'cluster'"):
        without = bs.profile(fit, "noise_number", others.drop(columns="cluster"))
    assert [notice.code for notice in without.warnings] == ["absent_design"]
    assert without.table.se.mean() < with_design.table.se.mean()
    assert "cluster" not in bs.profile(fit).tests.index
