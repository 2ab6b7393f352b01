"""Against poLCA, flexmix, mclust, mlogit and others, on public data."""

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from tests.support.reference_cases import likelihood_cases, prepare

CASES = likelihood_cases()
pytestmark = pytest.mark.usefixtures("reference")


def test_all_cases_are_present():
    assert len(CASES) == 40


@pytest.mark.parametrize("name", CASES)
def test_default_starts_reach_the_best_likelihood(name):
    case = CASES[name]
    model, inputs = prepare(case)
    for seed in range(5):
        fit = model.fit(**inputs, k=case["k"], seed=seed)
        assert fit.log_likelihood == pytest.approx(case["log_likelihood"], abs=0.01)
        assert (fit.n_parameters, fit.n_respondents) == (case["n_parameters"], case["n_respondents"])
        assert fit.bic == pytest.approx(case["bic"], abs=0.02)
        np.testing.assert_allclose(fit.sizes, case["class_sizes"], atol=0.005)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "standard_errors" in case])
def test_standard_errors(name):
    case = CASES[name]
    model, inputs = prepare(case)
    summary = model.fit(**inputs, k=case["k"]).summary(errors="classical")
    summary["name"] = summary.level.fillna(summary.variable).fillna(summary.parameter)
    group = "membership" if "membership" in case["standard_errors"] else "coefficients"
    for term, errors in case["standard_errors"][group].items():
        rows, expected = summary[summary.name == term], np.nan_to_num(np.array(errors, float))
        np.testing.assert_allclose(rows.se, expected, rtol=0.1 if group == "membership" else 0.01)
        np.testing.assert_allclose(rows.estimate, case["parameters"][group][term], atol=2e-3)


def test_default_prior_matches_latent_gold(reference):
    data = pd.read_csv(reference / "gss82.csv")
    fit = bs.LatentClass([bs.Categorical(data.columns)]).fit(data, k=3)
    assert fit.log_likelihood == pytest.approx(-2754.643, abs=1e-3)
    assert fit.log_likelihood + fit.solution.mixture.log_prior(fit.solution.mode)[0] == pytest.approx(
        -2759.507, abs=1e-3
    )
