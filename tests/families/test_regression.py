import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from tests.families.cases.regression import rated_offers
from tests.support import simulated

PEOPLE, ROWS = rated_offers(120, 6)


def fitted(outcome="score", predictors=("price", "brand"), rows=ROWS, data=None, **options):
    return bs.LatentClass([bs.Regression(outcome, predictors)], **options).fit(
        data, tasks=rows, k=2, starts=6
    )


def test_units_and_offsets_change_only_the_estimates():
    plain, moved = fitted(), fitted(rows=ROWS.assign(price=ROWS.price + 1e9, score=ROWS.score * 1e-9))
    np.testing.assert_allclose(moved.membership, plain.membership, atol=1e-6)
    np.testing.assert_allclose(
        moved.params.coefficient[:, 1:], plain.params.coefficient[:, 1:] * 1e-9, rtol=1e-5
    )


def test_the_names_of_levels_do_not_matter():
    terms = ["price", "brand", ("price", "brand")]
    renamed = ROWS.assign(brand=ROWS.brand.map({"A": 7, "B": 1, "C": 3}))
    found = fitted(predictors=terms, rows=renamed, categorical=["brand"])
    np.testing.assert_allclose(found.membership, fitted(predictors=terms).membership, atol=1e-6)


@pytest.mark.parametrize(
    "recode", [lambda x: x.map({"yes": True, "no": False}), lambda x: pd.Categorical(x, ["yes", "no"])]
)
def test_a_binary_outcome_models_yes_in_any_coding(recode):
    found = fitted("buys", rows=ROWS.assign(buys=recode(ROWS.buys))).params.coefficient
    np.testing.assert_allclose(found, fitted("buys").params.coefficient, atol=1e-5)


def test_rows_without_a_predictor_drop_out_and_are_counted():
    fit, lost = fitted(), (ROWS.price.isna() & ROWS.score.notna()).sum()
    assert any(f"{lost} rows without the predictor 'price'" in text for text in fit.warnings)
    assert fit.log_likelihood == pytest.approx(fitted(rows=ROWS.dropna(subset="price")).log_likelihood)


def test_a_constant_predictor_is_set_aside():
    fit = fitted(predictors=["price", "brand", "one"], rows=ROWS.assign(one=1))
    assert any("predictor 'one'" in text for text in fit.warnings)
    assert fit.log_likelihood == pytest.approx(fitted().log_likelihood)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predictors": ["price", "cents"]}, "'cents', 'price' are collinear"),
        ({"predictors": ["prize"]}, "'prize' is not in"),
        ({"predictors": ["price", "score"]}, "leave the outcome"),
        ({"predictors": ["id"]}, "is the id"),
        ({"outcome": "brand", "predictors": ["price"]}, "should hold numbers"),
        ({"data": PEOPLE.assign(score=1)}, "more than one table"),
    ],
)
def test_what_cannot_be_regressed_is_refused(options, message):
    with pytest.raises(bs.DataError, match=message):
        fitted(rows=ROWS.assign(cents=100 * ROWS.price), **options)


def test_perfect_separation_gives_finite_estimates():
    fit = fitted("buys", ["price"], ROWS.assign(buys=ROWS.price > 500))
    assert np.isfinite(fit.summary().se).all()


def test_one_binary_answer_a_person_cannot_identify_segments():
    model, inputs = simulated.regression(400, np.random.default_rng(0), binary=True)
    assert model.search(**inputs, k=[1, 2], starts=3).best.k == 1
    assert not model.fit(**inputs, k=2, starts=3).identified


def test_a_close_fit_keeps_its_small_residual_spread():
    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    data = pd.DataFrame(
        {"x": x, "y": np.where(rng.random(500) < 0.4, 3 * x, -2 * x) + rng.normal(0, 0.05, 500)}
    )
    fit = bs.LatentClass([bs.Regression("y", ["x"])]).fit(data, k=2)
    np.testing.assert_allclose(fit.params.residual_sd, 0.05, rtol=0.15)


def test_many_predictors_or_none_give_least_squares():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 21)))
    for count in (0, 20):
        fit = bs.LatentClass([bs.Regression(20, range(count))], prior_strength=0).fit(data, k=1)
        expected = np.linalg.lstsq(np.c_[np.ones(200), data.iloc[:, :count]], data[20])[0]
        np.testing.assert_allclose(fit.params.coefficient[0], expected, atol=1e-7)


def test_two_regressions_join_choices_and_can_be_scored_in_part():
    rng = np.random.default_rng(0)
    model, inputs = simulated.choice(150, rng)
    data = pd.DataFrame(rng.normal(size=(150, 3)), columns=["x", "y", "z"]).assign(id=range(150))
    families = [*model.indicators, bs.Regression("y", ["x"]), bs.Regression("z", ["x"])]
    fit = bs.LatentClass(families, categorical=model.categorical).fit(data, **inputs, k=2, starts=3)
    assert {"y: x", "z: x"} < set(fit.params.predictor.values)
    repeated = fitted(data=PEOPLE, predictors=["price", "age"])
    np.testing.assert_allclose(repeated.predict_proba(PEOPLE.head(1), partial=True).iloc[0], repeated.sizes)


def test_two_outcomes_of_one_task_table_are_simulated_together():
    families = [bs.Regression("score", ["price"]), bs.Regression("buys", ["brand"])]
    fit = bs.LatentClass(families).fit(tasks=ROWS, k=2, starts=3)
    data, tasks = fit.simulate(300)
    assert (fit.predict(tasks=tasks).to_numpy() == data.segment).mean() > 0.9


def test_an_outcome_copied_down_each_respondents_rows_is_refused():
    with pytest.raises(bs.DataError, match="Move it to the data"):
        fitted(rows=ROWS.assign(score=ROWS.groupby("id").score.transform("mean")))


def test_an_outcome_is_modelled_once():
    regression = bs.Regression("y", ["x"])
    for others, covariates in ((["y"], []), ([], ["y"]), ([bs.Regression("y", ["z"])], [])):
        with pytest.raises(bs.DataError, match="'y' is named twice"):
            bs.LatentClass([regression, *others], covariates=covariates)
    assert bs.LatentClass([bs.Regression("y", ["x"], table=name) for name in "ab"]).families
