import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import bayesseg as bs
from tests.data.test_scales import AGREEMENT
from tests.families.cases import ratings as cases
from tests.support.recovery import accuracy
from tests.support.simulated import ratings

DATA = ratings(300, np.random.default_rng(0), items=6, content=0.9).data


def fitted(data, k=2, starts=6, **options):
    return bs.LatentClass([bs.Ordinal(list(data), **options)]).fit(data, k=k, starts=starts)


@pytest.mark.parametrize("styles", [1, "continuous"])
@pytest.mark.parametrize(
    "recode",
    [
        lambda x: x - 3,
        lambda x: 25.0 * x,
        lambda x: 6 - x,
        lambda x: x.astype(str),
        lambda x: x.astype("Int64"),
        lambda x: x.map(dict(enumerate(AGREEMENT, 1))),
        lambda x: x.map(dict(enumerate(AGREEMENT, 1))).str.upper().astype("category"),
    ],
)
def test_the_coding_of_a_scale_does_not_matter(recode, styles):
    data = DATA.assign(r1=DATA.r1.replace(3, 4))
    plain, recoded = fitted(data, styles=styles), fitted(data.apply(recode), styles=styles)
    assert recoded.n_parameters == plain.n_parameters
    np.testing.assert_allclose(recoded.membership, plain.membership, atol=1e-6)


def test_dont_know_is_a_gap_in_the_fit_and_in_scoring():
    worded, gone = DATA.map(lambda x: AGREEMENT[x - 1]), np.random.default_rng(0).random(DATA.shape) < 0.1
    fit = fitted(worded.mask(gone, "Don't know"))
    np.testing.assert_allclose(fit.membership, fitted(DATA.mask(gone)).membership, atol=1e-6)
    np.testing.assert_allclose(fit.predict_proba(worded.mask(gone, "N/A")), fit.membership, atol=1e-9)


def test_a_point_that_nobody_used_is_scored_between_its_neighbours():
    fit = fitted(DATA.assign(r1=DATA.r1.replace(3, 4)))
    new = pd.DataFrame({**dict.fromkeys(DATA, 3), "r1": [2, 3, 4]})
    odds = np.log(fit.predict_proba(new)).diff(axis=1)[2].to_numpy()
    assert odds[1] == pytest.approx((odds[0] + odds[2]) / 2)
    assert abs(odds[2] - odds[0]) > 0.1


@pytest.mark.parametrize("styles", [1, 2, "continuous"])
def test_straight_liners_silent_people_and_idle_columns_are_harmless(styles):
    data = DATA.astype(float).assign(same=3, empty=np.nan)
    data.iloc[:30, :6], data.iloc[30] = 5, np.nan
    for strength in (0, 1):
        model = bs.LatentClass([bs.Ordinal(list(data), styles=styles)], prior_strength=strength)
        fit = model.fit(data, k=2, starts=4)
        assert np.isfinite(fit.log_likelihood)
        np.testing.assert_allclose(fit.membership.iloc[30], fit.sizes, atol=1e-9)
        assert any("'empty', 'same'" in text for text in fit.warnings)


@pytest.mark.parametrize(
    "options",
    [
        *({"styles": styles} for styles in (0, 2.5, True, "yes", 500)),
        *({"levels": levels} for levels in (5, "abc", [1], [1, 1.0, 2], {1, 2, 3}, {"other": [1, 2]})),
    ],
)
def test_senseless_options_are_refused(options):
    with pytest.raises(bs.DataError, match=r"style|levels"):
        bs.Ordinal(["a", "b", "c"], **options)


def test_styles_need_a_battery():
    with pytest.raises(bs.DataError, match="at least 3 ratings"):
        fitted(DATA[["r1", "r2"]], styles=2)


@pytest.mark.parametrize("truth", ["classes", "continuous", "linked"])
def test_styles_take_scale_use_out_of_the_segments(truth):
    study = ratings(1000, np.random.default_rng(2), truth)
    plain, styled = fitted(study.data, 3), fitted(study.data, 3, styles="continuous")
    best = accuracy(study.best_guess, study.segment)
    assert accuracy(plain.labels, study.segment) < best - 0.2
    assert accuracy(styled.labels, study.segment) > best - 0.05
    assert styled.bic < min(fitted(study.data, k, 3, styles="continuous").bic for k in (2, 4))
    assert np.corrcoef(styled.styles().style_shift, study.style[:, 0])[0, 1] > 0.85
    assert any('styles="continuous"' in text for text in plain.warnings)
    assert not any("rating level" in text for text in styled.warnings)


def test_the_grid_is_close_to_the_integral_over_styles():
    data = cases.ratings()[0]
    fit = fitted(data[list(cases.POINTS)], 1, styles="continuous")
    params, axis = fit.params.sel(segment=1), np.linspace(-5, 5, 41)
    nodes = np.stack(np.meshgrid(axis, axis)).reshape(2, -1)
    masses, effects = stats.norm.pdf(nodes).prod(axis=0) / 16, cases.style_effects(params, *nodes)
    exact = sum(logsumexp(cases.ordinal(params, row, None, *effects), b=masses) for _, row in data.iterrows())
    assert fit.log_likelihood == pytest.approx(exact, abs=0.01 * len(data))


def test_each_respondents_style_class_follows_from_bayes_rule():
    data = cases.ratings()[0][list(cases.POINTS)]
    data.index = data.index[::-1]
    fit = fitted(data, styles=2)
    params, styles = fit.params, fit.styles()
    assert params.style_shift.values[0] < params.style_shift.values[1]
    for label, row in data.head(10).iterrows():
        effects = params.style_shift.values, params.style_extremity.values
        given = np.exp([cases.ordinal(params.sel(segment=s), row, None, *effects) for s in (1, 2)])
        posterior = params.share.values @ given * params.style_share.values
        posterior /= posterior.sum()
        expected = [posterior.argmax() + 1, *posterior, *(posterior @ effect for effect in effects)]
        np.testing.assert_allclose(styles.loc[label], expected, atol=1e-9)
    pd.testing.assert_frame_equal(fit.styles(data.iloc[[5, 2]]), styles.iloc[[5, 2]])
    assert fit.styles(data.iloc[:0]).empty


def test_two_batteries_have_styles_of_their_own():
    data = ratings(300, np.random.default_rng(1), "continuous").data
    families = [bs.Ordinal(data.columns[at], styles="continuous") for at in (slice(6), slice(6, 12))]
    fit = bs.LatentClass(families).fit(data, k=2, starts=2)
    assert fit.styles().shape == (300, 4)
    assert len(set(fit.params.style_sd.effect.values)) == 4


def test_a_model_without_styles_says_how_to_get_them():
    with pytest.raises(bs.DataError, match="styles="):
        fitted(DATA).styles()
