"""The scores that selection compares, each against a direct calculation."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logsumexp
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score

import bayesseg as bs
from bayesseg.latent_class.model import problem_of
from bayesseg.selection.association import Association
from bayesseg.selection.candidates import Candidates
from bayesseg.selection.variables.classes import SubsetModel
from bayesseg.selection.variables.continuum import one_trait
from bayesseg.selection.variables.duplicates import correlation_ratio
from bayesseg.selection.variables.regression import Regressions
from tests.support.selection_studies import cloud, simulate


def read(data, families):
    return Candidates.read(problem_of(bs.LatentClass(families), data, None), 5000)


def test_a_regression_matches_scikit_learn_and_takes_only_useful_regressors():
    rng = np.random.default_rng(0)
    x = rng.integers(1, 6, size=(900, 3))
    y = (
        np.outer(x[:, 0] - 3, [0, 1, -1]) + np.outer(x[:, 1] - 3, [0, 0, 0.7]) + rng.gumbel(size=(900, 3))
    ).argmax(1)
    data = pd.DataFrame(x, columns=list("abc")).assign(y=y)
    candidates = read(data, [bs.Ordinal(list("abc")), bs.Categorical(["y"])])
    found = Regressions(Association(candidates)).best(3, [0, 1, 2])
    fitted = (
        LogisticRegression(tol=1e-9)
        .fit(x[:, :2], y, np.full(900, 1e6))
        .predict_log_proba(x[:, :2])[np.arange(900), y]
    )
    gain = fitted.sum() - np.log(np.bincount(y) / 900)[y].sum()
    assert found.regressors == (0, 1)
    assert found.score == pytest.approx(gain - 4 * np.log(900) / 2, abs=0.05)


def test_one_trait_matches_a_two_parameter_logistic_model_with_gaps():
    data = cloud(400, "binary", 0.5, columns=4).data
    data = data.mask(np.random.default_rng(0).random(data.shape) < 0.1)
    candidates = read(data, [bs.Categorical(list(data))])
    nodes, weights = np.polynomial.hermite_e.hermegauss(31)

    def loss(free):
        p = expit(free[:4, None] + free[4:, None] * nodes)
        each = (data == 1).to_numpy() @ np.log(p) + (data == 0).to_numpy() @ np.log1p(-p)
        return -logsumexp(each, b=weights / weights.sum(), axis=1).sum()

    gain = -minimize(loss, np.ones(8), bounds=[(-3, 3)] * 8).fun - candidates.null_log_likelihoods.sum()
    assert one_trait(Association(candidates), range(4)) == pytest.approx(
        gain - 4 * candidates.bic_penalty, abs=0.5
    )


def test_the_score_of_classes_is_half_the_fall_in_bic_and_a_gain_leaves_its_column_out():
    study = simulate(600, "categorical", masking=0, redundant=0, gaps=0.05)
    candidates = read(study.data, study.families())
    classes = SubsetModel(candidates, frozenset(range(8))).fit(3, None, np.random.default_rng(0))
    one, three = (bs.LatentClass(study.families()).fit(study.data, k=k, starts=10) for k in (1, 3))
    assert classes.score == pytest.approx((one.bic - three.bic) / 2, abs=0.5)

    def log_likelihood(columns):
        joint = np.tile(classes.membership.mean(axis=1), (600, 1))
        for j, table in zip(classes.model.columns, classes.probabilities, strict=True):
            for person, code in enumerate(candidates.codes[j]):
                joint[person] *= table[:, code] if j in columns and code >= 0 else 1
        return np.log(joint.sum(axis=1)).sum()

    expected = log_likelihood(range(8)) - log_likelihood(range(1, 8)) - candidates.null_log_likelihoods[0]
    assert classes.gain(0) == pytest.approx(expected, abs=0.5)


def test_the_correlation_ratio_and_the_saturated_rival_match_their_definitions():
    data = cloud(500, "rating", 0.7, columns=2).data
    data = data.mask(np.random.default_rng(0).random(data.shape) < 0.1)
    association = Association(read(data, [bs.Ordinal(list(data))]))
    both = data.dropna()
    residuals = both.m1 - both.groupby("m0").m1.transform("mean")
    adjusted = 1 - (residuals**2).sum() / (len(both) - 5) / both.m1.var()
    assert correlation_ratio(association, 1, 0) == pytest.approx(np.sqrt(adjusted))
    gain = len(both) * mutual_info_score(both.m0, both.m1)
    assert Regressions(association).saturated(1, 0).score == pytest.approx(gain - 16)
