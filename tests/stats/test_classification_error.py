import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import confusion_matrix

from bayesseg.stats.classification_error import bch_matrix, expected_confusion, ml_joint_shares, ml_shares


def population(seed):
    """Every answer from 0 to 8 in each of three binomial segments, weighted by its exact probability."""
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.full(3, 10))
    likelihoods = stats.binom.pmf(
        np.arange(9)[:, None], 8, rng.uniform([0.15, 0.45, 0.75], [0.25, 0.55, 0.85])
    )
    weights = likelihoods @ shares
    return shares, likelihoods, likelihoods * shares / weights[:, None], weights


@pytest.mark.parametrize("seed", range(5))
def test_expected_confusion_is_that_of_the_true_segments(seed):
    shares, likelihoods, membership, weights = population(seed)
    assigned = membership.argmax(axis=1)
    answer, true = np.indices((9, 3)).reshape(2, -1)
    expected = confusion_matrix(true, assigned[answer], sample_weight=(likelihoods * shares).ravel())
    np.testing.assert_allclose(expected_confusion(membership, assigned, weights), expected)


def test_a_segment_that_nobody_is_assigned_to_keeps_its_column():
    table = expected_confusion(np.array([[0.75, 0.25]]), np.array([0]), np.array([4.0]))
    assert table.tolist() == [[3, 0], [1, 0]]


@pytest.mark.parametrize("seed", range(5))
def test_bch_weights_average_one_in_the_true_segment_and_zero_in_the_others(seed):
    _, likelihoods, membership, weights = population(seed)
    bch_weights = membership @ bch_matrix(membership, weights)
    np.testing.assert_allclose(likelihoods.T @ bch_weights, np.eye(3), atol=1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_a_calibration_makes_up_for_memberships_that_are_too_sure(seed):
    _, likelihoods, membership, weights = population(seed)
    calibration = 0.9 * np.eye(3) + 0.1 * np.random.default_rng(seed).dirichlet(np.ones(3), 3)
    too_sure = membership @ np.linalg.inv(calibration)
    bch_weights = too_sure @ bch_matrix(too_sure, weights, calibration)
    np.testing.assert_allclose(likelihoods.T @ bch_weights, np.eye(3), atol=1e-10)


def test_twin_segments_have_no_bch_weights():
    assert bch_matrix(np.array([[0.4, 0.4, 0.2], [0.1, 0.1, 0.8], [0.3, 0.3, 0.4]]), np.ones(3)) is None


@pytest.mark.parametrize("seed", range(5))
def test_maximum_likelihood_finds_the_true_shares(seed):
    shares, likelihoods, _, weights = population(seed)
    np.testing.assert_allclose(ml_shares(likelihoods, weights), shares, atol=1e-4)
    joint = np.array([[0.3, 0.1], [0.0, 0.25], [0.15, 0.2]])
    before, after = np.indices((9, 9)).reshape(2, -1)
    weights = (likelihoods @ joint @ likelihoods[:, :2].T).ravel()
    found = ml_joint_shares(likelihoods[before], likelihoods[after, :2], weights)
    np.testing.assert_allclose(found, joint, atol=1e-4)
