"""The default search scores outliers without fitting them, and keeps real small segments."""

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.reporting.reproduction import code_for

QUICK = {"k": range(1, 5), "method": "em", "starts": 6}


def two_groups(kind, n=200, seed=1):
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=(n, 1))
    noise = rng.normal(size=(n, 3))
    values = {
        "metric": noise + 4 * group,
        "amount": np.exp(3 + 0.5 * noise + 2 * group).round(2),
        "count": rng.poisson(np.where(group, 16, 3), (n, 3)).astype(float),
    }[kind]
    return pd.DataFrame(values, [f"p{i}" for i in range(n)], list("abc")), group[:, 0]


def codes(fit):
    return [notice.code for notice in fit.warnings]


@pytest.mark.parametrize(
    ("kind", "wild"),
    [
        ("metric", [[10, -5, 12]]),
        ("metric", [[3e12, 0, 1], [0, -4e3, 2], [-25, 30, 0]]),
        ("amount", [[4e6, 20, 7e5]]),
        ("count", [[2, 4000, 1], [310, 3, 250]]),
    ],
)
def test_the_real_groups_are_found_as_if_the_outliers_were_absent(kind, wild):
    data, group = two_groups(kind)
    m = len(wild)
    data.iloc[:m] = wild
    fit = bs.segment(data, types=dict.fromkeys("abc", kind), **QUICK)
    assert fit.k == 2
    assert abs(np.corrcoef(fit.labels[m:], group[m:])[0, 1]) > 0.97
    assert fit.log_likelihood == pytest.approx(fit.model.fit(data[m:], k=2, starts=6).log_likelihood, abs=0.1)
    np.testing.assert_allclose(fit.membership.sum(axis=1), np.ones(200))
    (notice,) = [notice for notice in fit.warnings if notice.code == "outliers_not_fitted"]
    assert notice.personal == "respondent " + ", ".join(f"'p{i}'" for i in range(m)) + "."
    assert "p0" not in notice.impersonal()


def test_it_lasts_through_the_bootstrap_files_profiles_and_the_code(tmp_path):
    data, _ = two_groups("metric")
    data.iloc[0] = [9e4, -4, 11]
    data["w"] = np.random.default_rng(0).uniform(0.5, 2, 200)
    fit = bs.segment(data, weights="w", k=range(1, 5), starts=6, draws=100)
    fit.save(tmp_path / "fit.nc")
    loaded = bs.load(tmp_path / "fit.nc")
    mean = np.average(data["a"][1:], weights=data["w"][1:])
    assert bs.profile(loaded, "a").table["total"][0] == pytest.approx(mean)
    assert loaded.predict(data).equals(fit.labels)
    again = {"data": data}
    exec(code_for(fit, fit, fit.search), again)
    assert again["fit"].labels.equals(fit.labels)


def test_a_fixed_k_or_a_named_criterion_fits_everyone():
    data, _ = two_groups("metric")
    data.iloc[0] = [10, -5, 12]
    for fit in (bs.segment(data, **QUICK | {"k": 3}), bs.segment(data, criterion="aic3", **QUICK)):
        assert fit.n_respondents == 200
        assert "tiny_segment" in codes(fit)


def test_a_small_segment_stays_also_as_one_row_with_a_frequency():
    data, _ = two_groups("metric", 1000)
    data.iloc[:20] = np.random.default_rng(2).normal([10, -5, 12], 1, (20, 3))
    data.iloc[-1] = [-300, 40, 5000]
    fit = bs.segment(data, **QUICK)
    assert (fit.k, fit.n_respondents) == (3, 999)
    assert (fit.labels[:20] == 3).all()
    counted = data[:200].assign(n=[40] + [1] * 199).drop(data.index[1:20])
    assert bs.segment(counted, frequency="n", **QUICK).n_respondents == 220


def test_customers_with_a_long_tail_are_all_fitted():
    rng = np.random.default_rng(0)
    spend = 20 * (1 + rng.pareto(1.3, (400, 2))) * rng.choice([1, 12], (400, 1))
    assert bs.segment(pd.DataFrame(spend.round(2), columns=["food", "drink"]), **QUICK).n_respondents == 400
