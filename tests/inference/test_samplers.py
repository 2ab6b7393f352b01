import numpy as np
import pytensor
import pytest

from bayesseg.inference import samplers
from bayesseg.inference.log_posterior import LogPosterior
from bayesseg.inference.normal import BlockNormal
from bayesseg.latent_class.fit import fitted_mixture
from tests.families.cases import all_cases

CASES = all_cases()


@pytest.mark.parametrize(
    ("case", "k"),
    [*((case, 2) for case in CASES), (CASES[0], 1)],
    ids=lambda value: getattr(value, "name", value),
)
def test_the_samplers_see_the_engines_posterior_in_whitened_coordinates(case, k):
    """Priors and Jacobians included: the PyMC model and the variational fit describe one distribution."""
    data, tasks = case.inputs()
    fit, rng = case.model.fit(data, tasks=tasks, k=k, starts=3), np.random.default_rng(0)
    mean = fit.solution.mixture.unconstrain(fit.solution.mode)[0].clip(-8, 8)
    normal = BlockNormal.of_blocks(mean, [rng.normal(0, 0.1 / len(mean) ** 0.5, (1, len(mean), len(mean)))])
    points = rng.standard_normal((3, len(mean)))
    ours, _ = LogPosterior(fit.solution.mixture, fitted_mixture(fit).problem().sample, jacobian=True)(
        mean + normal.offsets(points)
    )
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        model = fit.to_pymc()
        whitened = samplers.whitened(model, *samplers.frame_of_normal(model, fit.solution.mixture, normal))
        density = whitened.compile_logp(mode="FAST_COMPILE")
    theirs = [density({"whitened": point}) for point in points]
    np.testing.assert_allclose(np.diff(theirs), np.diff(ours), atol=1e-4)
