"""Each kind of choice task against the plain choices it amounts to, and awkward tables."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

import bayesseg as bs
from bayesseg.families.tasks import choice_sets
from bayesseg.families.tasks.information import PairSum, SetSum
from bayesseg.inference import em
from bayesseg.results.segmentation import without_respondents
from tests.families.cases.tasks import answered_with, choices, travel
from tests.support.choice_studies import ATTRIBUTES, consistency_of, long_table, pick, scaled_study
from tests.support.recovery import accuracy

PLAIN = ["brand", "price"]


def fitted(tasks, attributes=PLAIN, k=1, strength=1.0, **options):
    model = bs.LatentClass([bs.Choice(attributes, **options)], prior_strength=strength)
    return model.fit(tasks=tasks, k=k, starts=6)


def worth(fit):
    return fit.params.partworth.to_pandas()


def codes(fit):
    return [notice.code for notice in fit.warnings]


def assert_same(fit, other):
    assert fit.n_parameters == other.n_parameters
    assert fit.log_likelihood == pytest.approx(other.log_likelihood, abs=1e-5)
    np.testing.assert_allclose(fit.membership.sort_index(), other.membership.sort_index(), atol=1e-5)


@pytest.fixture(scope="module")
def table():
    return choices()[1]


def test_counts_are_repeated_choices():
    table = answered_with("counts")()[1]
    picks = table.loc[table.index.repeat(table.chosen), ["id", "task"]].reset_index(names="picked")
    copies = picks.reset_index(names="copy").merge(table.reset_index(names="row"))
    copies = copies.assign(task=copies["copy"], chosen=copies.row == copies.picked)
    table = table[table.id.isin(copies.id)]
    assert_same(fitted(table, k=2, strength=0, answer="counts"), fitted(copies, k=2, strength=0))


def test_a_ranking_is_a_choice_from_what_is_left():
    table = answered_with("ranks")()[1]
    stages = [
        table[~(table.chosen < rank)].assign(chosen=table.chosen == rank, task=table.task + 10 * rank)
        for rank in (1, 2)
    ]
    assert_same(fitted(table, k=2, strength=0, answer="ranks"), fitted(pd.concat(stages), k=2, strength=0))


@pytest.mark.parametrize("whole", [20, 100, 7.3])
def test_shares_may_be_in_any_unit(whole):
    table = answered_with("shares")()[1]
    assert_same(
        fitted(table, k=2, answer="shares"),
        fitted(table.assign(chosen=table.chosen * whole), k=2, answer="shares"),
    )


def test_one_population_of_constant_sums_is_one_segment():
    rng = np.random.default_rng(0)
    points = rng.multinomial(100, rng.dirichlet([6, 3, 2, 1], 400))[:, None]
    table = long_table(chosen=points, brand=np.broadcast_to(list("ABCD"), points.shape))
    best = (
        bs.LatentClass([bs.Choice(["brand"], answer="shares")])
        .search(tasks=table, k=[1, 2, 3], starts=4)
        .best
    )
    assert best.k == 1
    assert best.params.concentration.item() == pytest.approx(12, rel=0.15)
    assert codes(fitted(table, ["brand"], answer="counts")) == ["points_as_counts"]


def test_buy_may_stand_on_the_chosen_row_alone():
    table = answered_with("buy")()[1]
    fit = fitted(table, k=2, buy="buy")
    for elsewhere in (0, np.nan):
        marked = table.assign(buy=table.buy.where((table.chosen == 1) | table.buy.isna(), elsewhere))
        assert_same(fit, fitted(marked, k=2, buy="buy"))
    assert "follow-up of" in fit.warnings[0]
    assert "unused_buy_column" in codes(fitted(table))


def test_a_predictive_check_sees_who_declines_to_buy():
    table = answered_with("buy")()[1]
    # Some always buy and the rest never do, which one segment cannot reproduce.
    table = table.assign(buy=(table.id % 3 > 0).astype(float).where(table.buy.notna()))
    items = fitted(table, buy="buy").predictive_check(replicates=60).items
    none = items[items.variable == "(none)"].set_index("statistic")
    declined = 1 - table.groupby("id").buy.mean()
    assert none.observed["mean"] == pytest.approx(declined.mean())
    assert none.observed["sd"] == pytest.approx(declined.std(ddof=0))
    assert none.p_value["sd"] < 0.05 < none.p_value["mean"]


def test_constants_are_dummies_and_a_blank_adds_nothing():
    table = travel()[1].query("mode != 'stay'")
    dummies = table.assign(
        car=table["mode"] == "car", rail=table["mode"] == "rail", wait=table.wait.fillna(0)
    )
    named = fitted(table, ["price", "wait"], strength=0, constants="mode", partial=["wait"])
    plain = fitted(dummies, ["price", "wait", "car", "rail"], strength=0)
    assert_same(named, plain)
    assert (worth(named)["mode: car"] - worth(named)["mode: bus"]).item() == pytest.approx(
        worth(plain)["car"].item()
    )


def test_several_alternatives_without_attributes_keep_their_constants():
    table = travel()[1]
    table.loc[table["mode"] == "rail", "price"] = np.nan
    names = list(worth(fitted(table, ["price"], constants="mode", partial=True)))
    assert names == ["mode: bus", "mode: car", "mode: rail", "mode: stay", "price"]


def test_numbered_constants_leave_the_none_its_own(table):
    table = table.assign(alt=table.groupby(["id", "task"]).cumcount() + 1)
    assert list(worth(fitted(table, constants="alt")))[:5] == [
        "alt: 1",
        "alt: 2",
        "alt: 3",
        "alt: 4",
        "brand: A",
    ]


@pytest.mark.parametrize("hidden", ["tasks", "rows"])
def test_partial_profiles_do_not_depend_on_offsets(table, hidden):
    blank = table.task % 3 == 1 if hidden == "tasks" else table.index % 5 == 0
    table = table.assign(price=table.price.mask(blank))
    fit = fitted(table, k=2, partial=["price"])
    assert_same(fit, fitted(table.assign(price=table.price + 500), k=2, partial=["price"]))
    assert ("price (blank)" in worth(fit)) == (hidden == "rows")


@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e4)])
def test_units_change_nothing_even_in_an_interaction(table, factor, offset):
    terms = [*PLAIN, ("brand", "price")]
    fit, other = fitted(table, terms, 2), fitted(table.assign(price=table.price * factor + offset), terms, 2)
    assert_same(fit, other)
    np.testing.assert_allclose(worth(other)["price"] * factor, worth(fit)["price"], rtol=1e-4)
    np.testing.assert_allclose(other.importance(), fit.importance(), atol=1e-5)


def test_a_huge_offset_changes_nothing(table):
    assert_same(fitted(table, k=2), fitted(table.assign(price=table.price + 1e9), k=2))


def test_a_binding_sign_matches_a_bounded_optimiser():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 5, 3, 3)) @ np.array([[1, 0.7, 0], [0, 0.7, 0], [0, 0, 1]])
    chosen = pick(x @ [0.5, 1, -1], rng)
    table = long_table(price=x[..., 0], a=x[..., 1], b=x[..., 2], chosen=chosen)
    bounds = [(None, 0), (None, None), (None, 0)]
    best = minimize(
        lambda b: -log_softmax(x @ b, axis=-1)[chosen].sum(), [-1, 0, -1], bounds=bounds, tol=1e-13
    )
    options = {"attributes": ["price", "a", "b"], "signs": {"price": "negative", "b": -1}}
    fit = fitted(table, strength=0, **options)
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-6)
    np.testing.assert_allclose(worth(fit).iloc[0], best.x, atol=1e-5)
    assert (fitted(table, **options).idata.posterior.partworth.sel(attribute="price") < 0).all()
    market = pd.DataFrame({"price": [-1, 1], "a": 0, "b": 0})
    for each in (fit, fitted(table, **options)):
        shares = each.market_shares(market)
        assert 0.5 <= shares.lower.iloc[0, 0] <= shares.upper.iloc[0, 0] < 0.55


def test_levels_keep_a_given_order(table):
    fit = fitted(table, k=2, signs={"brand": ["A", "b", "C"], "price": "negative"})
    assert (np.diff(worth(fit).iloc[:, :3]) > 0).all()
    assert (np.diff(fit.idata.posterior.partworth[..., :3]) > 0).all()
    flat, steep = np.sort(np.ptp(worth(fit).iloc[:, :3].to_numpy(), axis=1))
    assert flat < 0.1 and steep > 2


@pytest.mark.parametrize("form", [PairSum.of, SetSum])
def test_the_information_is_the_covariance_of_what_is_picked(form):
    rng = np.random.default_rng(0)
    offered = np.arange(4)[:, None] < rng.integers(2, 5, 20)
    design = rng.normal(size=(3, 4, 20)) * offered
    probability = softmax(np.where(offered, rng.normal(size=(2, 4, 20)), -np.inf), axis=1)
    picks = rng.exponential(size=(2, 20))
    expected = [
        sum(n[t] * np.cov(design[..., t], aweights=p[:, t], ddof=0) for t in range(20))
        for p, n in zip(probability, picks, strict=True)
    ]
    np.testing.assert_allclose(form(design).at(probability, picks), expected)


def heavy_tailed_choices(width):
    """Three segments, with each person's attributes in proportion to a log-normal length of trip."""
    rng = np.random.default_rng(0)
    shape = people, _, _ = 500, 8, 3
    x = rng.normal(size=(*shape, width)) * rng.lognormal(size=(people, 1, 1, 1))
    tastes = rng.normal(0, 0.7, (3, width))[rng.integers(3, size=people)]
    utility = np.matvec(x, tastes[:, None]) + rng.gumbel(size=shape)
    person, task, _ = np.indices(shape)
    chosen = utility == utility.max(axis=2, keepdims=True)
    frame = pd.DataFrame(x.reshape(-1, width)).add_prefix("x")
    return frame.assign(id=person.ravel(), task=task.ravel(), chosen=chosen.ravel())


@pytest.mark.parametrize(("width", "most"), [(6, 1.1), (12, 2), (30, 2)])
def test_heavy_tailed_attributes_take_about_the_passes_of_exact_newton_steps(width, most, monkeypatch):
    """The six coefficients have every set summed, and the others a sample."""
    tasks = heavy_tailed_choices(width)
    e_step = em.e_step

    def fit_and_passes():
        batches = []

        def counted(*arguments, **options):
            log_likelihood, statistics = e_step(*arguments, **options)
            batches.append(len(log_likelihood))
            return log_likelihood, statistics

        monkeypatch.setattr(em, "e_step", counted)
        return fitted(tasks, list(tasks.columns[:width]), k=3), sum(batches)

    fit, passes = fit_and_passes()
    monkeypatch.setattr(choice_sets, "information_for", lambda design, *_: SetSum(design))
    exact, exact_passes = fit_and_passes()
    assert passes < most * exact_passes
    assert fit.log_likelihood == pytest.approx(exact.log_likelihood, abs=1e-4)


def test_scale_classes_keep_the_careless_from_becoming_a_segment():
    tasks, truth, ideal = scaled_study("choice", False, 0, n=500)
    plain, scaled = (fitted(tasks, ATTRIBUTES, k=3, scales=scales) for scales in (1, 2))
    assert accuracy(truth, scaled.labels.to_numpy()) > accuracy(truth, ideal) - 0.05
    assert accuracy(truth, plain.labels.to_numpy()) < accuracy(truth, ideal) - 0.15
    assert [notice.code for notice in consistency_of(plain)] == ["faint_segment"]
    np.testing.assert_allclose(scaled.params.scale_share, [0.4, 0.6], atol=0.06)
    assert len(scaled.styles()) == 500


def test_task_numbers_and_id_types_do_not_matter(table):
    other = table.assign(task=table.groupby(["id", "task"]).ngroup().astype(str), chosen=table.chosen == 1)
    people = pd.DataFrame({"id": table.id.unique().astype(float)})
    again = bs.LatentClass([bs.Choice(PLAIN)]).fit(people, tasks=other.astype({"id": str}), k=2, starts=6)
    assert_same(fitted(table, k=2), again)


def test_long_questionnaires_and_a_level_nobody_chose_stay_finite():
    rng = np.random.default_rng(0)
    brand = rng.random((40, 200, 4)).argsort()[..., :3]
    table = long_table(
        brand=np.array(list("ABCD"))[brand], chosen=pick(np.array([1, 0, -1, -99])[brand], rng)
    )
    for strength in (0, 1):
        fit = fitted(table, ["brand"], k=2, strength=strength)
        assert np.isfinite(fit.params.partworth).all() and np.isfinite(fit.membership).all(axis=None)


def test_invalid_and_skipped_tasks_drop_out_with_a_count(table):
    doubled = table.assign(chosen=table.chosen.mask((table.id == 101) & (table.task == 0), 1))
    with pytest.raises(bs.DataError, match=r'id 101 task 0.*invalid_tasks="drop"'):
        fitted(doubled)
    fit = fitted(doubled, invalid_tasks="drop")
    assert_same(fit, fitted(table.query("id != 101 or task != 0")))
    assert "101" in fit.warnings[0] and "101" not in without_respondents(fit).warnings[0]
    assert "Dropped 1 task" in fit.warnings[0] and "with no choice" in fit.warnings[1]


def test_a_none_of_zeros_without_a_constant_is_pointed_out(table):
    zeros = table[table.task % 2 == 1].assign(a=table.brand == "A", price=table.price.fillna(0))
    assert "none_without_constant" in codes(fitted(zeros, ["a", "price"]))


def test_a_list_of_missing_codes_leaves_the_design_alone(table):
    model = bs.LatentClass([bs.Choice(PLAIN, partial=True)], missing=[table.price[0], "A"])
    fit = model.fit(tasks=table, k=2, starts=6)
    assert_same(fit, fitted(table, k=2))
    np.testing.assert_allclose(fit.predict_proba(tasks=table), fit.membership)
    np.testing.assert_allclose(
        fit.preferences().utilities(table.head(2)), fitted(table, k=2).preferences().utilities(table.head(2))
    )


def test_codes_taken_as_a_number_are_pointed_out(table):
    coded = table.assign(brand=table.brand.map({"A": 1, "B": 2, "C": 3}))
    assert "attribute_as_number" in codes(fitted(coded))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.assign(price=t.price.mask(t.index == 0)), {}, "'price' has blank.*partial=True"),
        (lambda t: t.assign(price=t.price.mask(t.index == 0, -99)), {}, "missing="),
        (lambda t: t.assign(price=t.price.mask(t.index == 0, np.inf)), {}, "infinite"),
        (
            lambda t: t.assign(cost=2 * t.price),
            {"attributes": ["price", "cost"]},
            "'cost', 'price' are collinear",
        ),
        (lambda t: t.dropna().assign(age=t.id), {"attributes": ["price", "age"]}, "'age' is constant"),
        (
            lambda t: t.assign(shop=t.brand.str.len().map({1: "x"})),
            {"attributes": [*PLAIN, "shop"]},
            "'shop' is const",
        ),
        (lambda t: t.assign(price=np.nan), {"partial": True}, "'price' is constant"),
        (lambda t: t.assign(brand=None), {"partial": True}, "'brand' is constant"),
        (lambda t: t.assign(chosen=3 * t.chosen), {}, 'answer="counts"'),
        (lambda t: t.assign(chosen=0), {}, "No task has a choice"),
        (lambda t: t.assign(chosen=0), {"answer": "ranks"}, "No task has a choice"),
        (lambda t: t.assign(chosen=t.chosen / 2), {"answer": "counts"}, 'answer="shares"'),
        (lambda t: t.assign(chosen=-t.chosen), {"answer": "shares"}, "is negative"),
        (lambda t: t, {"answer": "shares"}, 'answer="pick"'),
        (lambda t: t.assign(chosen=1), {"answer": "ranks"}, "ranks that tie"),
        (lambda t: t.assign(chosen=2 * t.chosen), {"answer": "ranks"}, "do not run"),
        (lambda t: t.assign(buy=t.id % 2), {"buy": "buy"}, "a None row"),
        (lambda t: t.dropna().assign(buy=1), {"buy": "buy"}, "never declines"),
        (lambda t: t.dropna().assign(buy=(1 - t.chosen) * (t.id % 2)), {"buy": "buy"}, "both 0 and 1"),
        (lambda t: t, {"signs": {"brand": "positive"}}, "list each level"),
        (lambda t: t, {"signs": {"brand": ["A", "B"]}}, "list each level"),
        (lambda t: t, {"signs": {"price": [1, 2]}}, "is numeric"),
        (lambda t: t, {"signs": {"price": "down"}}, "must be"),
        (lambda t: t, {"signs": {"brand": {"A", "B", "C"}}}, "a list of its levels"),
        (lambda t: t, {"signs": {"cost": -1}}, "'cost'"),
        (lambda t: t, {"signs": "price"}, "must be a dict"),
        (lambda t: t, {"attributes": [*PLAIN, tuple(PLAIN)], "signs": {"price": -1}}, "overturn"),
        (lambda t: t, {"partial": ["size"]}, "'size'"),
        (lambda t: t, {"answer": "points"}, "answer must be"),
        (lambda t: t, {"scales": 0}, "scales must be"),
        (lambda t: t, {"attributes": ["size", "colour"]}, "(?s)'colour'.*'size'"),
    ],
)
def test_refusals(table, change, options, message):
    with pytest.raises(bs.DataError, match=message):
        fitted(change(table), **options)


@pytest.mark.parametrize("kind", ["counts", "shares", "ranks", "buy"])
@pytest.mark.parametrize("scales", [1, 2])
def test_people_without_answers_get_the_prior(kind, scales):
    table = answered_with(kind)(30)[1]
    fit = fitted(table, k=2, scales=scales, **({"buy": "buy"} if kind == "buy" else {"answer": kind}))
    for inputs in (
        {"tasks": table.head(3).assign(chosen=0)},
        {"data": pd.DataFrame({"id": [1]}), "partial": True},
    ):
        np.testing.assert_allclose(fit.predict_proba(**inputs).iloc[0], fit.sizes)


def test_a_task_with_an_unseen_level_is_left_out_of_scoring(table):
    fit, own = fitted(table, k=2), table[table.id == 100]
    with pytest.warns(bs.SegmentationWarning, match="never saw"):
        found = fit.predict_proba(tasks=own.assign(brand=own.brand.mask(own.index == 0, "Z")))
    pd.testing.assert_frame_equal(found, fit.predict_proba(tasks=own[own.task > 0]))
