import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayesseg as bs
from tests.support.surveys import metric_study


@parametrize_with_checks([bs.sklearn.LatentClassMixture(), bs.sklearn.LatentClassMixture(2, n_init=3)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_agrees_with_scikit_learns_own_mixture():
    x = metric_study(600, 4, 2, np.random.default_rng(0))[0].to_numpy()
    ours = bs.sklearn.LatentClassMixture(2, prior_strength=0).fit(x)
    theirs = GaussianMixture(
        2, covariance_type="diag", tol=1e-12, reg_covar=0, max_iter=5000, n_init=3, random_state=0
    )
    assert ours.score_samples(x) == pytest.approx(theirs.fit(x).score_samples(x), abs=1e-3)


def test_a_grid_search_over_a_pipeline_finds_the_segments():
    rng = np.random.default_rng(0)
    x = rng.normal(4 * np.eye(3)[rng.integers(3, size=450)])
    pipeline = make_pipeline(StandardScaler(), bs.sklearn.LatentClassMixture(n_init=5))
    grid = GridSearchCV(pipeline, {"latentclassmixture__n_components": [1, 2, 3, 8]}, cv=3).fit(x)
    assert grid.best_params_ == {"latentclassmixture__n_components": 3}


def test_memberships_of_mixed_answers_feed_a_classifier():
    people = bs.datasets.coffee(500)
    pipeline = make_pipeline(bs.sklearn.LatentClassMixture(4, n_init=8), LogisticRegression())
    assert cross_val_score(pipeline, people.iloc[:, 1:10], people.true_segment, cv=2).mean() > 0.8
