import numpy as np
import pytest
from scipy import special

from bayesseg.stats.probabilities import normalised, softmax, softmax_and_logsumexp


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_softmax_and_logsumexp_are_scipys(axis):
    logits = 1000 + 10 * np.random.default_rng(0).normal(size=(3, 4, 5))
    given = logits.copy()
    probabilities, log_normaliser = softmax_and_logsumexp(logits, axis)
    np.testing.assert_allclose(probabilities, special.softmax(given, axis), rtol=1e-12)
    np.testing.assert_allclose(log_normaliser, special.logsumexp(given, axis), rtol=1e-12)
    np.testing.assert_allclose(softmax(logits), special.softmax(given, -2), rtol=1e-12)
    np.testing.assert_array_equal(logits, given)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_ruled_out_class_keeps_a_tiny_normal_probability(dtype):
    probabilities = softmax(np.array([[0], [-np.inf]], dtype))
    assert probabilities.dtype == dtype
    assert probabilities[0, 0] == 1
    assert np.finfo(dtype).smallest_normal < probabilities[1, 0] < 1e-25


def test_normalised_rows_sum_to_one_unless_empty():
    np.testing.assert_array_equal(normalised(np.array([[[1, 3], [0, 0]]])), [[[0.25, 0.75], [0, 0]]])
