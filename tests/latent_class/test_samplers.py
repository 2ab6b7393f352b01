"""Everything that compiles a PyMC model, on one small study."""

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs

MODEL = bs.LatentClass([bs.Categorical(list("abc")), bs.Gaussian(["x"])])


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    second = rng.random(300) < 0.35
    data = pd.DataFrame({name: rng.random(300) < np.where(second, 0.8, 0.2) for name in "abc"})
    return data.assign(x=rng.normal(100 + 20 * second, 10))


@pytest.fixture(scope="module")
def variational(data):
    return MODEL.fit(data, k=2, method="vi", draws=4000)


@pytest.mark.parametrize("method", ["nuts", "advi"])
def test_samplers_agree_with_the_variational_fit(data, variational, method):
    fit = MODEL.fit(data, k=2, method=method)
    ours, theirs = variational.summary(), fit.summary()
    np.testing.assert_allclose(theirs.se, ours.se, rtol=0.2)
    np.testing.assert_array_less((theirs.estimate - ours.estimate).abs(), 0.3 * ours.se)
    assert fit.loo().elpd == pytest.approx(variational.loo().elpd, abs=1.5)
    assert fit.warnings == ()
    if method == "nuts":
        assert fit.diagnostics.r_hat == theirs.r_hat.max() < 1.02
        assert dict(fit.idata.sample_stats.diverging.sizes) == {"chain": 4, "draw": 1000}


def test_a_replaced_prior_moves_the_posterior_and_may_bring_its_own_variables(data):
    import pymc as pm

    priors = {
        "share": lambda name, dims: pm.Dirichlet(name, np.array([9000.0, 1000.0]), dims=dims),
        "mean": lambda name, dims: pm.Normal(name, 0, pm.HalfNormal("spread", 2), dims=dims),
    }
    fit = MODEL.fit(data, k=2, method="nuts", priors=priors, draws=300, chains=2)
    assert fit.sizes[1] == pytest.approx((9000 + 195) / 10_300, abs=0.005)
    assert fit.idata.posterior.spread.shape == (2, 300)
    with pytest.raises(bs.DataError, match="'probability_2'"):
        MODEL.to_pymc(data, k=2, priors={"shares": priors["share"]})


def test_predictive_sampling_reproduces_the_answers(data, variational):
    import pymc as pm

    model, options = variational.to_pymc(), {"random_seed": 0, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    prior = pm.sample_prior_predictive(20, model=model, **options)
    assert prior.prior_predictive.answers.shape == (1, 20, 300, 4)
    draws = variational.idata.model_posterior.to_dataset().isel(draw=slice(100))
    simulated = pm.sample_posterior_predictive(draws, model=model, progressbar=False, **options)
    means = simulated.posterior_predictive.answers.mean(["chain", "draw", "respondent"])
    np.testing.assert_allclose(means, data.mean(), rtol=0.05)


def test_own_draws_are_relabelled_and_checked(data, variational):
    import xarray as xr

    draws = variational.idata.model_posterior.to_dataset()
    first, second = (
        draws.isel(draw=part).assign_coords(draw=range(2000)) for part in (slice(2000), slice(2000, None))
    )
    switched = second.isel(segment=[1, 0]).assign_coords(segment=[1, 2], chain=[1])
    fit = variational.with_draws(xr.DataTree.from_dict({"posterior": xr.concat([first, switched], "chain")}))
    np.testing.assert_allclose(fit.membership, variational.membership, atol=1e-12)
    assert fit.diagnostics.r_hat < 1.01
    stuck = xr.concat([first, second.assign(mean=second["mean"] + 0.2).assign_coords(chain=[1])], "chain")
    statistics = xr.Dataset({"diverging": stuck.share.isel(segment=0) > 0.7})
    with pytest.warns(bs.SegmentationWarning, match="not mixed"):
        fit = fit.with_draws(xr.DataTree.from_dict({"posterior": stuck, "sample_stats": statistics}))
    assert any("divergence" in message for message in fit.warnings)
    with pytest.raises(bs.DataError, match="lack 'precision'"):
        fit.with_draws(xr.DataTree.from_dict({"posterior": first.drop_vars("precision")}))


@pytest.mark.parametrize("k", [1, 2])
def test_without_a_prior_the_pymc_model_still_has_its_mode_at_the_fit(data, k):
    from tests.families.pymc_checks import assert_mode_of_pymc_model

    wider = data.assign(
        y=data.x / 9 + np.sin(data.index), n=data.index % 4 + 3 * data.a, age=np.cos(data.index) + data.b
    )
    families = [bs.Categorical(["a", "c"]), bs.Gaussian(["x", "y"], "full"), bs.Poisson(["n"])]
    assert_mode_of_pymc_model(bs.LatentClass(families, covariates=["age"], prior_strength=0).fit(wider, k=k))
