import numpy as np
from scipy.special import logsumexp, softmax

from bayesseg.families import crossed
from bayesseg.families.backend import NUMPY, Sparse, incidence
from bayesseg.families.contract import Work


def test_merging_equal_respondents_changes_neither_density_nor_statistics():
    rng = np.random.default_rng(0)
    joint, which = rng.normal(size=(2, 3, 4, 90)), rng.integers(90, size=400)
    spread, membership, work = (
        incidence(which, np.arange(400), (90, 400), float),
        rng.random((2, 3, 400)),
        Work(),
    )
    assert isinstance(spread, Sparse)
    np.testing.assert_allclose(
        crossed.sum_out(NUMPY, joint, work, spread), logsumexp(joint[..., which], axis=2)
    )
    each = softmax(joint[..., which], axis=2) * membership[:, :, None]
    np.testing.assert_allclose(crossed.by_respondent(membership, work), each)
    np.testing.assert_allclose(crossed.split(membership, work), each @ np.eye(90)[which])


def test_draws_agree_on_the_numbers_of_classes_that_nearly_tie():
    rng = np.random.default_rng(0)
    effects = np.array([[0.2, -0.8], [-0.2, 0.8], [1.0, 0.0]]) + rng.normal(0, 0.05, (200, 3, 2))
    effects = np.array([own[rng.permutation(3)] for own in effects])
    classes = crossed.ordered(
        "style", np.full((200, 3), 1 / 3), shift=effects[..., 0], extremity=effects[..., 1]
    )
    _, shift, extremity = (estimate.values for estimate in crossed.class_estimates(classes))
    assert max(shift.std(axis=0).max(), extremity.std(axis=0).max()) < 0.06
    assert shift[:, 2].mean() > 0.9
