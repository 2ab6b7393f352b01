"""A column is read alike by every method, profile, typing tool and bridge."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.columns.point_labels import point_scores
from bayesseg.scoring.typing.questions import ClosedQuestion

N = 240
AGREEMENT = ("Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree")
METALS = ("Tin", "Silver", "Gold")
PRICES = (1.99, 2.49, 3.99, 4.49)
# Each column's type and labels, and whether arithmetic is done on its answers.
EXPECTED = {
    "region": ("nominal", (1, 2, 3, 4, 5), False),
    "stars": ("rating", (1, 2, 3, 4, 5), True),
    "agreement": ("rating", AGREEMENT, False),
    "tier": ("rating", METALS, False),
    "has_car": ("ticks", ("(not ticked)", "x"), False),
    "owns": ("binary", (0, 1), True),
    "visits": ("count", (), True),
    "price": ("discrete", PRICES, True),
    "share": ("metric", (), True),
}
NAMES = list(EXPECTED)
ITEMS = list("abcd")


@cache
def survey():
    rng = np.random.default_rng(0)
    second = rng.random(N) < 0.4
    data = pd.DataFrame(rng.random((N, 4)) < np.where(second, 0.85, 0.2)[:, None], columns=ITEMS).astype(int)
    return data.assign(
        x=rng.normal(4 * second),
        key=np.arange(N),
        region=rng.integers(1, 6, N),
        stars=rng.integers(1, 6, N),
        agreement=rng.choice(AGREEMENT, N),
        tier=pd.Categorical(rng.choice(METALS, N), METALS, ordered=True),
        has_car=np.where(rng.random(N) < 0.4, "x", None),
        owns=rng.integers(2, size=N),
        visits=rng.negative_binomial(2, 0.25, N),
        price=rng.choice(PRICES, N),
        share=[f"{value:.1f}%" for value in rng.normal(50, 9, N)],
        respondent=[f"R_{i:x}" for i in range(N)],
    )


def latent_class(indicators, data=None, **options):
    return bs.LatentClass(indicators, **options).fit(survey() if data is None else data, k=2, starts=2)


METHODS = {
    "indicator": lambda names, **options: latent_class(names, **options),
    "covariate": lambda names, **options: latent_class(ITEMS, covariates=names, **options),
    "predictor": lambda names, **options: latent_class([bs.Regression("x", names), *ITEMS], **options),
    "kcentroids": lambda names, **options: bs.KCentroids(names, **options).fit(survey(), k=2, starts=2),
    "chaid": lambda names, **options: bs.Chaid("a", names, **options).fit(survey()),
}


@cache
def fitted(method):
    return METHODS[method](NAMES)


@cache
def unrelated():
    """A fit that has read none of the columns in question."""
    return bs.KCentroids(["x"], id="key").fit(survey(), k=2, starts=2)


def readings(variables, names=NAMES):
    return {v.name: (v.type, v.labels, v.numeric) for v in variables if v.name in names}


def profiled(fit, names, **options):
    """Each column's levels in a profile, and whether it has a mean."""
    table = bs.profile(fit, names, **options).table
    return {
        name: (tuple(rows["level"].dropna().unique()), rows["level"].isna().any())
        for name, rows in table.groupby("variable")
    }


def bridged(names, **options):
    bridge = bs.bridge(
        unrelated(), survey()[["key", *names]], on="key", columns=names, model="linear", **options
    )
    return bridge.design.variables


def test_column_types():
    types = bs.column_types(survey())["type"]
    assert types[NAMES].to_dict() == {name: type for name, (type, _, _) in EXPECTED.items()}
    assert types["respondent"] == "id"


@pytest.mark.parametrize("method", METHODS)
def test_every_method_reads_them_alike(method):
    assert readings(fitted(method).variables) == EXPECTED


def test_codes_get_an_effect_for_each_level_and_numbers_one():
    def coefficients(name):
        return latent_class(ITEMS, covariates=[name]).n_parameters - latent_class(ITEMS).n_parameters

    assert [coefficients(name) for name in ("region", "stars", "price")] == [4, 1, 1]
    centroids = list(fitted("kcentroids").centroids)
    assert {"region: 1", "region: 5", "stars", "agreement", "tier", "price"} <= set(centroids)


@pytest.mark.parametrize("fit", [unrelated, lambda: fitted("indicator"), lambda: fitted("kcentroids")])
def test_a_profile_reads_them_alike(fit):
    has_mean = ("rating", "count", "metric")
    assert profiled(fit(), NAMES) == {
        name: (labels, type in has_mean) for name, (type, labels, _) in EXPECTED.items()
    }


@pytest.mark.parametrize("fit", [unrelated, lambda: fitted("indicator")])
def test_a_typing_tool_reads_them_alike(fit):
    tool = bs.typing_tool(fit(), questions=len(NAMES), include=NAMES, candidates=NAMES, folds=2)
    questions = {question.name: question for question in tool.card.questions}
    for name, (type, labels, _) in EXPECTED.items():
        if type in ("count", "discrete", "metric"):
            assert not isinstance(questions[name], ClosedQuestion)
        else:
            assert questions[name].labels == labels
            assert type == "binary" or questions[name].ordered == (
                type == "rating"
            )  # two have no order to tell


def test_a_bridge_reads_them_alike():
    # Later customers may go beyond today's range, so a bridge keeps no levels for a rating in numbers.
    assert readings(bridged(NAMES)) == EXPECTED | {"stars": ("rating", (), True)}


@pytest.mark.parametrize(
    "read",
    [
        *METHODS.values(),
        lambda names: bs.profile(unrelated(), names),
        lambda names: bs.typing_tool(unrelated(), questions=2, include=names, candidates=names),
        bridged,
    ],
)
def test_an_id_is_refused_everywhere(read):
    with pytest.raises(bs.DataError, match="'respondent' seems to hold ids"):
        read(["respondent", "stars"])


TYPES = {"region": "metric", "stars": "nominal", "agreement": AGREEMENT[::-1], "visits": "amount"}
DECLARED = {
    "region": ("metric", (), True),
    "stars": ("nominal", (1, 2, 3, 4, 5), False),
    "agreement": ("rating", AGREEMENT[::-1], False),
    "visits": ("amount", (), True),
}


@pytest.mark.parametrize("method", METHODS)
def test_types_overrule_the_guess(method):
    fit = METHODS[method](list(TYPES), types=TYPES)
    assert readings(fit.variables) == DECLARED
    assert profiled(fit, ["region", "stars"]) == {"region": ((), True), "stars": ((1, 2, 3, 4, 5), False)}


@pytest.mark.parametrize("method", METHODS)
def test_categorical_overrules_the_guess(method):
    names = ["stars", "price", "tier", "has_car"]
    variables = METHODS[method](names, categorical=names).variables
    assert readings(variables) == {name: ("nominal", EXPECTED[name][1], False) for name in names}
    assert not any(variable.ordered for variable in variables)


def test_declarations_overrule_the_guess_outside_a_fit():
    data, codes = survey(), (1, 2, 3, 4, 5)
    types = bs.column_types(
        data, ["region", "stars", "price"], types={"region": "metric"}, categorical=["stars"]
    )
    assert list(types["type"]) == ["metric", "nominal", "discrete"]
    assert profiled(fitted("indicator"), ["stars"], categorical=["stars"]) == {"stars": (codes, False)}
    assert readings(bridged(["stars"], categorical=["stars"])) == {"stars": ("nominal", codes, False)}
    segmented = bs.segment(data, [*ITEMS, "region"], types={"region": "metric"}, k=2)
    assert readings(segmented.variables) == {"region": ("metric", (), True)}


@pytest.mark.parametrize("respondents", [True, False])
@pytest.mark.parametrize("method", METHODS)
def test_variables_survive_saving(method, respondents, tmp_path):
    fitted(method).save(tmp_path / "fit.nc", respondents=respondents)
    assert bs.load(tmp_path / "fit.nc").variables == fitted(method).variables


@pytest.mark.parametrize("method", [bs.LatentClass, bs.KCentroids])
def test_a_lone_label_is_a_tick_if_declared(method):
    data = survey().replace({"has_car": {"x": "Car"}})
    fit = method(["x", "has_car"], types={"has_car": "ticks"}).fit(data, k=2, starts=2)
    assert readings(fit.variables) == {"has_car": ("ticks", ("(not ticked)", "Car"), False)}


def test_distances_follow_a_declared_order_of_numbers():
    order = [3, 1, 2, 5, 4]
    declared = bs.KCentroids(["stars"], types={"stars": order}).fit(survey(), k=2)
    recoded = bs.KCentroids(["stars"]).fit(survey().assign(stars=survey()["stars"].map(order.index) + 1), k=2)
    assert declared.labels.equals(recoded.labels)


def test_a_labelled_no_answer_is_no_number_in_a_distance():
    stars = survey()["stars"]
    coded = survey().assign(stars=stars.mask(stars.index < 20, 9))
    coded.attrs["codes"] = {"stars": {"Don't know": 9}}
    blank = survey().assign(stars=stars.mask(stars.index < 20))
    first, second = (bs.KCentroids(["x", "stars"]).fit(data, k=2).centroids for data in (coded, blank))
    np.testing.assert_allclose(first, second)


@pytest.mark.parametrize("type", ["metric", "discrete", "rating", [1, 2, 3]])
def test_a_declared_column_that_is_empty_is_set_aside(type):
    fit = bs.KCentroids(["x", "none"], types={"none": type}).fit(survey().assign(none=np.nan), k=2)
    assert fit.centroids.equals(bs.KCentroids(["x"]).fit(survey(), k=2).centroids)


@pytest.mark.parametrize(
    ("points", "scores"),
    [
        (AGREEMENT, [1, 2, 3, 4, 5]),
        ((0, 25, 50), [0, 25, 50]),
        ((1, 2, 5, 10), [1, 2, 5, 10]),
        (("0 = Never", 1, 2, "3 = Always"), [0, 1, 2, 3]),
        ((3, 1, 2), [1, 2, 3]),
    ],
)
def test_the_numbers_of_a_ratings_points(points, scores):
    stars = next(variable for variable in fitted("indicator").variables if variable.name == "stars")
    assert point_scores(points).tolist() == scores
    assert replace(stars, levels=replace(stars.levels, labels=points)).scores.tolist() == scores
