import numpy as np
import pytensor
import pytest
from pymc.initial_point import make_initial_point_fn


def assert_mode_of_pymc_model(fit):
    """At `initvals`, the PyMC model has the fit's log-likelihood, no slope, and as many free values."""
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        model = fit.to_pymc()
        point = make_initial_point_fn(model=model, overrides=fit.initvals, jitter_rvs=set())(0)
        outputs = [model.observedlogp, model.dlogp(jacobian=False)]
        density, gradient = model.compile_fn(outputs, inputs=model.value_vars, mode="FAST_COMPILE")(point)
    assert density == pytest.approx(fit.log_likelihood, abs=1e-6)
    assert np.abs(gradient).max() < 1e-3
    assert sum(value.size for value in point.values()) == fit.n_parameters
