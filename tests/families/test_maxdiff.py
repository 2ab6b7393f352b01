"""Anchors, best-only tasks, sparse designs and awkward tables."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import bayesseg as bs
from tests.families.cases.tasks import anchored, maxdiff
from tests.families.test_choice import assert_same
from tests.support.choice_studies import long_table, pick, sparse_design
from tests.support.recovery import accuracy


def fitted(tasks, k=1, strength=1.0, **options):
    return bs.LatentClass([bs.MaxDiff(**options)], prior_strength=strength).fit(tasks=tasks, k=k, starts=6)


@pytest.fixture(scope="module")
def table():
    return maxdiff()[1]


def test_best_only_is_a_choice_among_items(table):
    choice = bs.LatentClass([bs.Choice(["item"], chosen="best")]).fit(tasks=table, k=2, starts=6)
    fit = fitted(table.drop(columns="worst"), k=2, worst=None)
    assert_same(fit, choice)
    assert not fit.warnings


def test_direct_answers_count_once_wherever_they_stand():
    table = anchored(False)()[1]
    fit, asked = fitted(table, k=2, anchor="matters"), table[table.task.isna()]
    repeated = (
        table.dropna(subset="task").drop(columns="matters").merge(asked[["id", "item", "matters"]], "left")
    )
    for other in (repeated, table.fillna({"task": 99})):
        again = fitted(other, k=2, anchor="matters")
        assert_same(fit, again)
        assert again.warnings == fit.warnings


@pytest.mark.parametrize("convention", ["full_set", "sequential"])
def test_dual_anchor_finds_the_threshold_of_a_random_utility_model(convention):
    rng, utility = np.random.default_rng(0), np.linspace(-0.5, 1.5, 8)
    item = rng.random((400, 8, 8)).argsort()[..., :4]
    felt = utility[item] + rng.logistic(size=item.shape) * 0.7
    above = (felt > 0.7 * rng.logistic(size=(400, 8, 1))).sum(axis=-1, keepdims=True) + 0 * item
    table = long_table(
        item=item,
        best=felt == felt.max(axis=-1, keepdims=True),
        worst=felt == felt.min(axis=-1, keepdims=True),
        reply=np.array(["none", "some", "some", "some", "all"])[above],
    )
    found = fitted(table, anchor="reply", anchoring="dual", convention=convention).params.utility.values[0]
    np.testing.assert_allclose(found, utility, atol=0.25)


def test_an_anchor_links_separate_groups_of_items():
    rng, utility = np.random.default_rng(0), np.array([-2, -1, 0, 0.5, 1, 2])
    item = np.broadcast_to(np.arange(6).reshape(2, 3), (1000, 2, 3))
    matters = utility[item] + rng.logistic(size=item.shape) > 0
    table = long_table(item=item, best=pick(utility[item], rng), matters=matters)
    with pytest.raises(bs.DataError, match="No chain"):
        fitted(table, worst=None)
    np.testing.assert_allclose(
        fitted(table, worst=None, anchor="matters").params.utility[0], utility, atol=0.2
    )


def test_sparse_designs_of_a_hundred_items():
    table, utility, segment = sparse_design(300, k=2)
    fit = fitted(table, k=2, convention="sequential")
    assert fit.converged and accuracy(segment, fit.labels.to_numpy()) > 0.99
    assert np.corrcoef(fit.params.utility, utility)[:2, 2:].max(axis=1).min() > 0.97


def test_a_chain_of_items_reaches_the_same_mode_as_a_full_newton_step():
    rng = np.random.default_rng(0)
    item = rng.integers(28, size=(100, 10, 1)) + np.arange(3)
    table = long_table(item=item, best=pick(0.2 * item, rng))
    choice = bs.LatentClass([bs.Choice(["item"], chosen="best")], categorical=["item"]).fit(tasks=table, k=1)
    fit = fitted(table, worst=None)
    assert fit.converged
    np.testing.assert_allclose(fit.params.utility, choice.params.partworth, atol=1e-4)


def test_simulated_full_set_picks_have_the_models_margins():
    rng, item = np.random.default_rng(0), np.broadcast_to(np.arange(3), (50, 10, 3))
    best = pick(1.0 * item, rng)
    fit = fitted(long_table(item=item, best=best, worst=pick(np.where(best, -np.inf, -item), rng)))
    tasks, utility = fit.simulate(3000)[1], fit.params.utility.values[0]
    assert not (tasks.best & tasks.worst).any()
    margins = tasks.groupby("item")[["best", "worst"]].mean().T
    np.testing.assert_allclose(margins, [softmax(utility), softmax(-utility)], atol=0.01)


def test_a_list_of_missing_codes_leaves_the_items_alone(table):
    fit = bs.LatentClass([bs.MaxDiff()], missing=["u"]).fit(tasks=table, k=2, starts=6)
    assert_same(fit, fitted(table, k=2))
    np.testing.assert_allclose(fit.predict_proba(tasks=table), fit.membership)


def test_half_answered_tasks_are_used_and_counted(table):
    (notice,) = fitted(table).warnings
    halves = (table.groupby(["id", "task"]).worst.sum() == 0).sum()
    assert notice.code == "half_answered_tasks" and notice.counts == ((halves, "task"),)


def test_an_unseen_item_drops_out_of_its_task(table):
    fit, own = fitted(table, k=2), table[table.id == 100]
    row = own.index[(own.best + own.worst) == 0][0]
    found = fit.predict_proba(tasks=own.assign(item=own.item.mask(own.index == row, "new")))
    pd.testing.assert_frame_equal(found, fit.predict_proba(tasks=own.drop(row)))


@pytest.mark.parametrize("dual", [False, True])
def test_scoring_needs_no_anchor_answers(table, dual):
    fit = fitted(anchored(dual)()[1], k=2, scales=2, anchor="matters", anchoring="dual" if dual else "direct")
    blank = fit.predict_proba(tasks=table.assign(matters=None))
    pd.testing.assert_frame_equal(fit.predict_proba(tasks=table, partial=True), blank)
    np.testing.assert_allclose(fit.predict_proba(pd.DataFrame({"id": [1]}), partial=True).iloc[0], fit.sizes)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.assign(worst=t.best), {}, 'same item best and worst.*invalid_tasks="drop"'),
        (lambda t: t.assign(item=t.item.replace("u", "v")), {}, "shown twice"),
        (lambda t: t.assign(best=1 - t.worst), {}, "more than one best"),
        (lambda t: t.assign(best=0, worst=0), {}, "No MaxDiff task"),
        (lambda t: t.drop(columns="worst"), {}, "worst=None"),
        (lambda t: t.assign(task=t.task.mask(t.index == 0)), {}, "'task' is blank"),
        (lambda t: t.assign(a="some"), {"anchor": "a"}, 'anchoring="dual"'),
        (lambda t: t.assign(a=t.best), {"anchor": "a"}, "both 0 and 1 for one item"),
        (lambda t: t.assign(a=1), {"anchor": "a"}, "needs both"),
        (lambda t: t.assign(a=2), {"anchor": "a", "anchoring": "dual"}, "should say whether"),
        (lambda t: t.assign(a=None), {"anchor": "a", "anchoring": "dual"}, "'a' has no reply"),
        (
            lambda t: t.assign(a=np.where(t.best, "all", "none")),
            {"anchor": "a", "anchoring": "dual"},
            "two diff",
        ),
        (lambda t: t, {"anchoring": "dual"}, "anchor="),
        (lambda t: t, {"anchor": "a", "reference": "u"}, "reference="),
    ],
)
def test_refusals(table, change, options, message):
    with pytest.raises(bs.DataError, match=message):
        fitted(change(table), **options)
