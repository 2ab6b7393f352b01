"""Whether a fit's PyMC model is the model that EM fitted."""

import numpy as np
import pytensor
import pytest
from pymc.initial_point import make_initial_point_fn

from bayesseg.inference.log_posterior import LogPosterior
from bayesseg.latent_class.fit import fitted_mixture


def assert_mode_of_pymc_model(fit):
    """The PyMC model has its mode at `initvals`, and the engine's density there and at a random point."""
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        model = fit.to_pymc()
        mode = make_initial_point_fn(model=model, overrides=fit.initvals, jitter_rvs=set())(0)
        outputs = [model.observedlogp, model.varlogp_nojac, model.dlogp(jacobian=False)]
        outputs += model.replace_rvs_by_values(model.free_RVs)
        evaluate = model.compile_fn(outputs, inputs=model.value_vars, mode="FAST_COMPILE")
    assert sum(value.size for value in mode.values()) == fit.n_parameters

    log_likelihood, log_prior_at_mode, gradient, *_ = evaluate(mode)
    assert log_likelihood == pytest.approx(fit.log_likelihood, abs=1e-6)
    assert np.abs(gradient).max() < 1e-3

    # PyMC's free coordinates are not the engine's, so the point is handed over as parameter values.
    rng = np.random.default_rng(0)
    point = {name: rng.normal(value, 0.3) for name, value in mode.items()}
    log_likelihood, log_prior, _, *values = evaluate(point)
    params = fit.solution.mode | {
        rv.name: value[None] for rv, value in zip(model.free_RVs, values, strict=True)
    }
    expected_likelihood, expected_prior = engine_log_densities(fit, params)
    assert log_likelihood == pytest.approx(expected_likelihood, abs=1e-6)
    # The engine's priors lack their normalising constants, so only differences compare.
    expected_change = expected_prior - engine_log_densities(fit, fit.solution.mode)[1]
    assert log_prior - log_prior_at_mode == pytest.approx(expected_change, abs=1e-6)


def engine_log_densities(fit, params):
    """The log-likelihood and the log prior at `params`, a batch of one."""
    density = LogPosterior(fit.solution.mixture, fitted_mixture(fit).problem().sample, jacobian=False)
    free = fit.solution.mixture.unconstrain(params)
    log_posterior, log_prior = density(free)[0].item(), density.prior(free)[0].item()
    return log_posterior - log_prior, log_prior
