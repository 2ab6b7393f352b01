"""New families: the generic M-step, and the defaults and errors of the contract."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit, logsumexp

import bayesseg as bs
from bayesseg import extend
from bayesseg.families.gaussian import DiagonalGaussianPart
from bayesseg.families.ordinal_model import OrdinalPart
from tests.families.cases.survey import survey
from tests.families.new_families import Custom, OutOfSeven, Student
from tests.families.pymc_checks import assert_mode_of_pymc_model


def with_gaps(values, names, rng):
    return pd.DataFrame(values, columns=names).mask(rng.random(values.shape) < 0.05)


@pytest.fixture(scope="module")
def days():
    rng = np.random.default_rng(0)
    chances = np.array([[0.8, 0.2, 0.5, 0.3], [0.3, 0.6, 0.1, 0.3], [0.2, 0.1, 0.7, 0.0]])
    values = rng.binomial(7, chances[rng.choice(3, 400, p=[0.5, 0.3, 0.2])])
    return with_gaps(values, ["coffee", "juice", "tea", "water"], rng)


@pytest.fixture(scope="module")
def binomial(days):
    return bs.LatentClass([Custom(days.columns, "OutOfSeven")]).fit(days, k=2)


@pytest.fixture(scope="module")
def heavy_tails():
    rng = np.random.default_rng(0)
    second = rng.random((250, 1)) < 0.35
    values = np.where(second, [1.5, -1], [-0.8, 0.5]) + np.where(second, 0.3, 0.6) * rng.standard_t(
        3, (250, 2)
    )
    return with_gaps(values, ["x", "y"], rng)


@pytest.fixture(scope="module")
def student(heavy_tails):
    return bs.LatentClass([Custom(["x", "y"], "Student")], prior_strength=0).fit(heavy_tails, k=2)


@pytest.mark.parametrize("strength", [0, 1])
def test_a_linear_family_reaches_the_optimum_of_its_closed_form(days, strength):
    generic, closed = (
        bs.LatentClass([Custom(days.columns, part)], prior_strength=strength).fit(days, k=3)
        for part in ("OutOfSeven", "OutOfSevenInClosedForm")
    )
    assert generic.converged and generic.best_found >= 5
    assert generic.log_likelihood == pytest.approx(closed.log_likelihood, abs=1e-5)
    np.testing.assert_allclose(generic.membership, closed.membership, atol=1e-5)
    columns = ["estimate", "se"]
    np.testing.assert_allclose(generic.summary()[columns], closed.summary()[columns], atol=1e-4)


def test_a_smooth_family_reaches_the_optimum_and_errors_of_a_direct_search(heavy_tails, student):
    def minus_log_likelihood(point):
        centre, log_sharpness = point[:4].reshape(2, 1, 2), point[4:8].reshape(2, 1, 2)
        log_pdf = stats.t.logpdf(heavy_tails, np.exp(point[8:10]), centre, np.exp(-log_sharpness / 2))
        log_shares = np.log(expit([[point[10]], [-point[10]]]))
        return -logsumexp(np.nansum(log_pdf, axis=-1) + log_shares, axis=0).sum()

    truth = np.r_[-0.8, 0.5, 1.5, -1, -2 * np.log([0.6, 0.6, 0.3, 0.3]), np.log([3, 3]), 0.6]
    best = optimize.minimize(minus_log_likelihood, truth)
    assert student.converged and student.best_found >= 5
    assert student.log_likelihood == pytest.approx(-best.fun, abs=1e-6)
    np.testing.assert_allclose(student.params.centre.values.ravel(), best.x[:4], atol=1e-4)
    np.testing.assert_allclose(student.params.df, np.exp(best.x[8:10]), rtol=1e-3)

    steps = 1e-3 * np.eye(len(truth))
    hessian = np.zeros((len(truth), len(truth)))
    for i, j in zip(*np.triu_indices(len(truth)), strict=True):
        corners = [
            a * b * minus_log_likelihood(best.x + a * steps[i] + b * steps[j])
            for a in (1, -1)
            for b in (1, -1)
        ]
        hessian[i, j] = hessian[j, i] = sum(corners) / 4e-6
    errors = (
        student.summary(errors="classical")
        .query("parameter == 'centre'")
        .pivot(index="segment", columns="variable", values="se")
    )
    np.testing.assert_allclose(errors.values.ravel(), np.linalg.inv(hessian).diagonal()[:4] ** 0.5, rtol=1e-3)


def test_a_smooth_family_with_dependent_columns_matches_the_built_in_one(heavy_tails):
    data = heavy_tails.dropna().clip(-3, 3)
    generic, closed = (
        bs.LatentClass([family], prior_strength=0).fit(data, k=2, starts=8)
        for family in (Custom(["x", "y"], "CorrelatedNormal"), bs.Gaussian(["x", "y"], "full"))
    )
    assert generic.converged
    assert generic.log_likelihood == pytest.approx(closed.log_likelihood, abs=1e-6)
    np.testing.assert_allclose(generic.params.centre, closed.params["mean"], atol=1e-5)


@pytest.mark.parametrize(("family", "part"), [(bs.Gaussian, DiagonalGaussianPart), (bs.Ordinal, OrdinalPart)])
def test_the_generic_step_keeps_to_floors_and_zero_sums(family, part, monkeypatch):
    rng = np.random.default_rng(0)
    second = rng.random((300, 1)) < 0.4
    ratings = pd.DataFrame(
        rng.normal(np.where(second, 4, 2), np.where(second, [0.2, 1, 1], 0.8)).round().clip(1, 5)
    )
    model = bs.LatentClass([family(ratings.columns)])
    closed = model.fit(ratings, k=2, starts=8)
    monkeypatch.delattr(part, "update")
    generic = model.fit(ratings, k=2, starts=8)
    assert generic.converged
    assert generic.log_likelihood == pytest.approx(closed.log_likelihood, abs=1e-5)
    if family is bs.Gaussian:
        assert generic.params.sd[1, 0] == pytest.approx(closed.params.sd[1, 0])
        assert any(getattr(notice, "code", None) == "segment_on_heap" for notice in generic.warnings)


@pytest.mark.parametrize("name", ["binomial", "student"])
def test_new_families_are_saved_and_exported(name, request, tmp_path):
    fit = request.getfixturevalue(name)
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(bs.load(tmp_path / "fit.nc").summary(), fit.summary())
    assert_mode_of_pymc_model(fit)


def test_default_estimates_take_their_labels_and_bounds_from_the_priors(binomial, student):
    chance = binomial.summary().query("parameter == 'chance'").set_index(["variable", "level", "segment"])
    assert chance.estimate["juice", "no", 2] == binomial.solution.mode["chance"][0, 1, 1, 1]
    assert (chance.lower > 0).all() and (chance.upper < 1).all()
    assert student.params.df.dims == ("measure",) and student.params.centre.dims == ("segment", "measure")


def headlines(fit):
    parts = fit.solution.mixture.by_part(fit.solution.mode)
    return {
        name: item.parameter
        for part, own, _ in parts
        for item in part.headlines(own)
        for name in item.variables
    }


def test_every_variable_has_a_headline(student, monkeypatch):
    data = survey()[0].assign(spend=lambda data: data.age**2, stars=lambda data: data.index % 5 + 1)
    families = [
        bs.Categorical(["a"]),
        bs.Gaussian(["x"]),
        bs.Poisson(["calls"]),
        bs.NegativeBinomial(["visits"]),
    ]
    fit = bs.LatentClass([*families, bs.Amount(["spend"]), bs.Ordinal(["stars"])]).fit(data, k=1)
    expected = {"a": "probability", "x": "mean", "calls": "rate", "visits": "rate"}
    assert headlines(fit) == expected | {"spend": "mean_amount", "stars": "mean_rating"}
    assert headlines(student) == {"x": "centre", "y": "centre"}

    def unmarked(self, params):
        return [replace(item, headline=False) for item in extend.Part.estimates(self, params)[::-1]]

    monkeypatch.setattr(Student, "estimates", unmarked)
    assert headlines(student) == {"x": "sharpness", "y": "sharpness"}


@pytest.mark.parametrize(
    "check",
    [
        lambda fit: fit.predictive_check(replicates=20),
        lambda fit: fit.likelihood_ratio_test(replicates=1, starts=2),
        lambda fit: fit.simulate(10),
    ],
)
def test_a_family_that_cannot_simulate_says_so(binomial, check):
    with pytest.raises(NotImplementedError, match=r"OutOfSeven cannot simulate.*simulate\(self"):
        check(binomial)


def test_real_answers_do_not_stand_in_for_simulated_ones_that_cannot_be_decoded(binomial, monkeypatch):
    monkeypatch.setattr(OutOfSeven, "simulate", lambda self, params, like, segment, rng: like)
    with pytest.raises(NotImplementedError, match=r"OutOfSeven.*decode\(self"):
        binomial.simulate(10)


def test_mistakes_in_a_new_family_are_named(heavy_tails, days, monkeypatch):
    model = bs.LatentClass([Custom(["x", "y"], "Student")])
    scores, priors = Student.scores, Student.priors
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="scores of 'centre' have the shape"):
        patch.setattr(Student, "scores", lambda *args: {name: v.sum(-1) for name, v in scores(*args).items()})
        model.fit(heavy_tails, k=2)
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="'other' has the axes"):
        patch.setattr(Student, "priors", lambda *args: priors(*args) | {"other": extend.Normal({}, 1.0)})
        model.fit(heavy_tails, k=2)
    with monkeypatch.context() as patch, pytest.raises(NotImplementedError, match="subclass SmoothPart"):
        patch.setattr(OutOfSeven, "gradient", lambda self, params, sums: {"chance": self.counts(sums)})
        bs.LatentClass([Custom(days.columns, "OutOfSeven")]).fit(days, k=2)
