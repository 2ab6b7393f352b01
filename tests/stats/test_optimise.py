import numpy as np
from scipy import optimize

from bayesseg.stats.optimise import minimise


def test_least_squares_in_a_matrix_with_and_without_a_bound():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(30, 4)), rng.normal(size=(30, 2))

    def objective(b):
        residuals = x @ b - y
        return np.vdot(residuals, residuals) / 60, x.T @ residuals / 30

    free, bounded = (minimise(objective, np.ones((4, 2)), lower=lower) for lower in (None, 0))
    assert free.min() < 0
    np.testing.assert_allclose(free, np.linalg.lstsq(x, y)[0], atol=1e-4)
    np.testing.assert_allclose(bounded.T, [optimize.nnls(x, column)[0] for column in y.T], atol=1e-4)


def test_each_rule_stops_the_search_early():
    def rosenbrock(point):
        return optimize.rosen(point), optimize.rosen_der(point)

    start = np.array([-1.2, 1.0])
    np.testing.assert_allclose(minimise(rosenbrock, start), 1, atol=1e-4)
    for rule in ({"max_iterations": 2}, {"ftol": 0.1}, {"gtol": 10}):
        assert optimize.rosen(minimise(rosenbrock, start, **rule)) > 1
