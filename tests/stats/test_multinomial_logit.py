import numpy as np
import pytest
from scipy import optimize, special
from sklearn.linear_model import LogisticRegression

from bayesseg.stats.multinomial_logit import (
    MultinomialLogit,
    RestrictedLogit,
    latent_log_likelihood,
    mnl_score,
    mnl_score_and_information,
)


def cases(seed, n=120):
    """A design of an intercept and three correlated terms, soft targets for three classes, and weights."""
    rng = np.random.default_rng(seed)
    design = np.vstack([np.ones(n), rng.normal(size=(3, n)) + rng.normal(size=n)])
    targets = special.softmax(0.7 * rng.normal(size=(3, 4)) @ design + rng.normal(size=(3, n)), axis=0)
    return design, targets, rng.uniform(0.2, 2, n)


def scikit_learns(design, counts, precision):
    label, case = np.indices(counts.shape).reshape(2, -1)
    model = LogisticRegression(fit_intercept=False, solver="newton-cg", tol=1e-10)
    return model.fit(design.T[case], label, sample_weight=counts.ravel() / precision).coef_


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("hard", [False, True])
def test_both_fits_are_scikit_learns(seed, hard):
    design, targets, weights = cases(seed)
    if hard:
        targets = np.eye(3)[:, targets.argmax(axis=0)]
    model = MultinomialLogit(design, targets, weights, precision=2.0)
    expected = scikit_learns(design, targets * weights, 2.0)
    np.testing.assert_allclose(model.fit(np.zeros((3, 4))), expected, atol=1e-3)
    np.testing.assert_allclose(model.fit_whitened(None, 1e-9), expected, atol=1e-3)
    np.testing.assert_allclose(model.fit_whitened(expected, 1e-3), expected, atol=1e-9)


def test_a_batch_is_its_models_one_by_one():
    design, targets, weights = cases(0)
    training = weights * (np.arange(120) % 3 != np.arange(3)[:, None])
    precision = np.array([1.0, 3, 10])
    found = MultinomialLogit(design, targets, training, precision[:, None, None]).fit(np.zeros((3, 3, 4)))
    for fold in range(3):
        expected = scikit_learns(design, targets * training[fold], precision[fold])
        np.testing.assert_allclose(found[fold], expected, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("latent", [False, True])
def test_the_loss_is_a_plain_loops_and_has_that_gradient(seed, latent):
    design, targets, _ = cases(seed, n=8)
    rng = np.random.default_rng(seed)
    weights, precision, offset = rng.random((2, 8)), rng.random((2, 1, 4)), rng.normal(size=(3, 8))

    def plain(flat):
        coefficients = flat.reshape(2, 3, 4)
        total = (precision * coefficients**2).sum() / 2
        for model, i in np.ndindex(2, 8):
            odds = np.exp(offset[:, i] + coefficients[model] @ design[:, i])
            p = odds / odds.sum()
            total -= weights[model, i] * (np.log(targets[:, i] @ p) if latent else targets[:, i] @ np.log(p))
        return total

    point = rng.normal(size=(2, 3, 4))
    value, gradient = MultinomialLogit(design, targets, weights, precision, offset, latent).loss(point)
    assert value == pytest.approx(plain(point))
    np.testing.assert_allclose(gradient.ravel(), optimize.approx_fprime(point.ravel(), plain), atol=1e-5)


def test_latent_targets_undo_classification_error():
    true = np.array([[0.5, 1.0], [0.0, -0.2], [-0.5, -0.8]])
    errors = np.array([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.25, 0.15, 0.6]])
    assigned, point = np.indices((3, 5)).reshape(2, -1)
    design = np.array([np.ones(15), point - 2.0])
    weights = (special.softmax(true @ design, axis=0) * errors[:, assigned]).sum(axis=0)
    model = MultinomialLogit(design, errors[:, assigned], weights, precision=0.0, latent=True)
    np.testing.assert_allclose(model.fit(np.zeros((3, 2))), true, atol=1e-3)


def test_the_latent_posterior_is_bayes_rule():
    log_likelihood, posterior = latent_log_likelihood(np.array([[0.25], [0.75]]), np.array([[0.6], [0.2]]))
    np.testing.assert_allclose(log_likelihood, [np.log(0.3)])
    np.testing.assert_allclose(posterior, [[0.5], [0.5]])


@pytest.mark.parametrize("batch", [(), (2,), (2, 3)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_score_and_information_are_a_plain_loops(batch, dtype):
    rng = np.random.default_rng(0)
    design, counts = rng.normal(size=(2, 7)).astype(dtype), rng.random((*batch, 3, 7)).astype(dtype)
    probabilities = special.softmax(rng.normal(size=(*batch, 3, 7)), axis=-2).astype(dtype)
    score, information = mnl_score_and_information(probabilities, counts, design)
    assert score.dtype == information.dtype == dtype
    np.testing.assert_array_equal(mnl_score(probabilities, counts, design), score)
    for model in np.ndindex(batch):
        first, second = np.zeros((3, 2)), np.zeros((6, 6))
        for p, y, x in zip(probabilities[model].T, counts[model].T, design.T, strict=True):
            first += np.outer(y - y.sum() * p, x)
            second += y.sum() * np.kron(np.diag(p) - np.outer(p, p), np.outer(x, x))
        np.testing.assert_allclose(score[model], first, atol=1e-5)
        np.testing.assert_allclose(information[model], second, atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_a_score_for_every_class_gives_the_ordinary_logit(seed):
    design, targets, weights = cases(seed)
    counts = 20 * targets * weights
    found = RestrictedLogit(np.eye(3), counts.sum(axis=1), 3).fit(design, counts)
    expected = special.log_softmax(scikit_learns(design, counts, 0.01) @ design, axis=0)
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("slope", [0.0, 0.8, -3.0])
def test_steps_rise_to_the_true_adjacent_category_logit(slope):
    points, x = np.arange(4.0) - 1.5, np.linspace(-2, 2, 9)
    true = special.softmax(np.array([[0], [1], [0.5], [-1]]) + slope * np.outer(points, x), axis=0)
    design, counts = np.array([np.ones(9), x]), 10_000 * true
    logit = RestrictedLogit(points[None], counts.sum(axis=1), 1)
    for _ in range(15):
        before = np.vdot(counts, logit.log_probabilities(design))
        rise = logit.newton_step(design, counts)
        assert rise >= 0
        assert np.vdot(counts, logit.log_probabilities(design)) - before == pytest.approx(rise, abs=1e-6)
    np.testing.assert_allclose(np.exp(logit.log_probabilities(design)), true, atol=1e-4)
