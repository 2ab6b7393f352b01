"""Stored results of statsmodels 0.15.0 and flexmix 2.3-20, and plain fits with SciPy."""

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import log_softmax, logsumexp

import bayesseg as bs
from tests.families.peer_data import peer_data
from tests.support.simulated import ratings

DATA = peer_data()


def maximum_likelihood(family, k=1, **inputs):
    return bs.LatentClass([family], prior_strength=0).fit(**(inputs or {"data": DATA}), k=k)


def entries(fit, parameter, column="estimate"):
    table = fit.summary(errors="classical").query("parameter == @parameter")
    return table.set_index(["variable", table.level.fillna("")])[column]


def test_linear_regression_with_an_interaction_is_ordinary_least_squares():
    fit = maximum_likelihood(bs.Regression("y", ["x", "group", ("x", "group")]))
    names = [
        ("(intercept)", ""),
        ("group", "a"),
        ("group", "b"),
        ("x", ""),
        ("x x group", "a"),
        ("x x group", "b"),
    ]
    assert fit.log_likelihood == pytest.approx(-1722.114886025, abs=1e-6)
    coefficients = [-1.089075, 0.2899513, 0.036533, 0.2267725, -0.1243441, 0.1062569]
    np.testing.assert_allclose(entries(fit, "coefficient")[names], coefficients, atol=1e-6)
    errors = np.array([0.1522096, 0.2158961, 0.2110426, 0.0287842, 0.0411813, 0.040153])
    np.testing.assert_allclose(
        entries(fit, "coefficient", "se")[names], errors * np.sqrt(894 / 900), atol=1e-6
    )


def test_binary_regression_is_the_logit():
    fit = maximum_likelihood(bs.Regression("buys", ["x", "group"]))
    names = [("(intercept)", ""), ("group", "a"), ("group", "b"), ("x", "")]
    assert fit.log_likelihood == pytest.approx(-608.452828273, abs=1e-6)
    for column, values in (
        ("estimate", [-0.691561, -0.2464988, 0.386062, 0.1360981]),
        ("se", [0.1906577, 0.0964121, 0.0954639, 0.0360955]),
    ):
        np.testing.assert_allclose(entries(fit, "coefficient", column)[names], values, atol=1e-6)


def test_negative_binomial_is_that_of_statsmodels():
    fit = maximum_likelihood(bs.NegativeBinomial(["count"]))
    assert fit.log_likelihood == pytest.approx(-2321.596396312, abs=1e-6)
    assert np.log(fit.params.rate.item()) == pytest.approx(1.4983822, abs=1e-6)
    assert fit.params.dispersion.item() == pytest.approx(0.6552544, abs=1e-6)
    assert entries(fit, "dispersion", "se").item() == pytest.approx(0.0436918, abs=1e-6)


@pytest.mark.parametrize(
    ("outcome", "table", "log_likelihood", "parameters", "share", "slopes", "tolerance"),
    [
        # flexmix corrects its residual variances for degrees of freedom, so it ends just below the maximum.
        ("y", "data", -1347.163573, 11, 0.64110, [0.804515, -0.703606], 1e-2),
        ("y", "tasks", -1104.273014, 11, 0.63331, [0.802774, -0.690365], 1e-2),
        ("buys", "tasks", -542.9472724, 9, 0.68813, [0.647582, -0.971358], 1e-4),
    ],
)
def test_two_regressions_are_those_of_flexmix(
    outcome, table, log_likelihood, parameters, share, slopes, tolerance
):
    fit = maximum_likelihood(bs.Regression(outcome, ["x", "group"]), 2, **{table: DATA})
    assert -1e-6 < fit.log_likelihood - log_likelihood < tolerance
    assert fit.n_parameters == parameters
    assert fit.sizes[1] == pytest.approx(share, abs=tolerance / 10)
    np.testing.assert_allclose(fit.params.coefficient.sel(predictor="x"), slopes, atol=tolerance / 10)


def test_amount_is_a_share_of_zeros_and_a_log_normal():
    fit, positive = maximum_likelihood(bs.Amount(["spend"])), DATA.spend[DATA.spend > 0]
    sd, _, median = stats.lognorm.fit(positive, floc=0)
    found = [fit.params[name].item() for name in ("zero_probability", "log_mean", "log_sd", "mean_amount")]
    buying = len(positive) / len(DATA)
    np.testing.assert_allclose(
        found, [1 - buying, np.log(median), sd, buying * stats.lognorm.mean(sd, 0, median)]
    )


def test_ordinal_reaches_the_maximum_of_a_general_optimiser():
    data = ratings(400, np.random.default_rng(0), items=4, content=1.0).data
    codes = data.to_numpy(int) - 1

    def loss(free):
        intercept, location = np.c_[np.zeros(4), free[:16].reshape(4, 4)], np.outer([1, -1], free[16:20])
        table = log_softmax(intercept + location[..., None] * np.arange(5), axis=-1)
        return -logsumexp(
            table[:, np.arange(4), codes].sum(axis=2).T + log_softmax([0, free[20]]), axis=1
        ).sum()

    starts = np.random.default_rng(0).normal(0, 0.5, (2, 21))
    best = min((optimize.minimize(loss, start) for start in starts), key=lambda found: found.fun)
    fit = maximum_likelihood(bs.Ordinal(list(data)), 2, data=data)
    assert fit.n_parameters == len(best.x)
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-4)
    np.testing.assert_allclose(abs(fit.params.location[0]), abs(best.x[16:20]), atol=1e-3)
