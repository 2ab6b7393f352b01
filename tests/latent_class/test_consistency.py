"""Random and faint segments are pointed out, and weak, mixed or merely less decided ones are not."""

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.latent_class.choices import consistency
from tests.families.cases.tasks import anchored, answered_with
from tests.support.choice_studies import (
    ATTRIBUTES,
    PARTWORTHS,
    consistency_of,
    long_table,
    pick,
    scaled_study,
)
from tests.support.real_choice_studies import STUDIES, answering_at_random, real_study


def fitted(family, tasks, k, **options):
    return bs.LatentClass([family], **options).fit(tasks=tasks, k=k, starts=4)


def codes(fit):
    return [notice.code for notice in consistency_of(fit)]


def conjoint(partworths, alternatives=4, tasks=12, mixing=None):
    """A study of people with these part-worths, one a row. `mixing` correlates the attributes."""
    rng = np.random.default_rng(0)
    x = rng.integers(3, size=(len(partworths), tasks, alternatives, 4)) - 1.0
    x = x if mixing is None else x @ mixing
    chosen = pick(np.einsum("ntjp,np->ntj", x, partworths), rng)
    return long_table(**dict(zip(ATTRIBUTES, np.moveaxis(x, -1, 0), strict=True)), chosen=chosen)


def people(first, second, n=600):
    """Seven in ten have the `first` part-worths."""
    return np.repeat([first, second], [7 * n // 10, 3 * n // 10], axis=0)


DESIGNS = pytest.mark.parametrize(("alternatives", "tasks"), [(2, 6), (2, 30), (4, 3), (4, 12), (12, 6)])


@DESIGNS
def test_a_random_segment_is_named_in_any_design(alternatives, tasks):
    table = conjoint(people(PARTWORTHS[0], np.zeros(4)), alternatives, tasks)
    (notice,) = consistency_of(fitted(bs.Choice(ATTRIBUTES), table, 2))
    assert notice.code == "random_segment" and "segment 2 " in notice


@DESIGNS
def test_a_segment_is_not_random_because_another_is_more_decided(alternatives, tasks):
    table = conjoint(people(2 * PARTWORTHS[0], [-0.4, 0.4, 0.4, -0.4]), alternatives, tasks)
    assert not codes(fitted(bs.Choice(ATTRIBUTES), table, 2))


def test_tastes_that_cancel_out_are_not_random():
    table = conjoint(np.repeat([PARTWORTHS[0], -PARTWORTHS[0]], 200, axis=0))
    fit = fitted(bs.Choice(ATTRIBUTES), table, 1)
    assert np.abs(fit.params.partworth).max() < 0.1
    assert not codes(fit)
    assert codes(fitted(bs.Choice(ATTRIBUTES), answering_at_random(table, 1)[0], 1)) == ["random_picks"]


def test_one_task_a_person_shows_only_a_fit_no_better_than_chance():
    assert codes(fitted(bs.Choice(ATTRIBUTES), conjoint(np.zeros((2000, 4)), tasks=1), 1)) == ["random_picks"]
    half_random = conjoint(np.repeat([PARTWORTHS[0], np.zeros(4)], 1000, axis=0), tasks=1)
    assert not codes(fitted(bs.Choice(ATTRIBUTES), half_random, 2))


def test_a_large_weight_on_nearly_equal_attributes_is_no_shared_taste():
    # Both segments weigh a against b, which hardly differ, so their coefficients alone look proportional.
    mixing = np.array([[1, 1, 0, 0], [0, 0.1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    table = conjoint(people([-20, 20, 1.5, 0], [-7, 7, -0.5, 0.5]), mixing=mixing)
    assert not codes(fitted(bs.Choice(ATTRIBUTES), table, 2))


def test_a_faint_copy_is_named_unless_scale_classes_explain_it():
    table = conjoint(people(1.5 * PARTWORTHS[0], 0.4 * PARTWORTHS[0]))
    (notice,) = consistency_of(fitted(bs.Choice(ATTRIBUTES), table, 2))
    assert notice.code == "faint_segment" and "Segment 2 has the tastes of segment 1 " in notice
    assert not codes(fitted(bs.Choice(ATTRIBUTES, scales=2), table, 1))


@pytest.mark.parametrize(("kind", "family"), [("choice", bs.Choice(ATTRIBUTES)), ("maxdiff", bs.MaxDiff())])
def test_the_less_careful_of_all_segments_are_a_faint_copy(kind, family):
    assert codes(fitted(family, scaled_study(kind, False, 0, n=500)[0], 4)) == ["faint_segment"]


@pytest.mark.parametrize("kind", ["counts", "shares", "ranks", "buy", "direct", "dual"])
def test_every_kind_of_answer_is_judged(kind):
    if kind in ("direct", "dual"):
        family, table = bs.MaxDiff(anchor="matters", anchoring=kind), anchored(kind == "dual")()[1]
    else:
        options = {"buy": "buy"} if kind == "buy" else {"answer": kind}
        family, table = bs.Choice(["brand", "price"], **options), answered_with(kind)(200)[1]
    assert not codes(fitted(family, table, 1)) and not codes(fitted(family, table, 2))
    asked = table.task.isna()
    shuffled = pd.concat([answering_at_random(table[~asked], 1)[0], table[asked]])
    assert codes(fitted(family, shuffled, 1)) == ["random_picks"]


def test_respondents_without_weight_do_not_count():
    table = conjoint(people(PARTWORTHS[0], np.zeros(4)))
    only_random = table.assign(weight=np.where(table.id >= 420, 1 + table.id % 3, 0))
    assert codes(fitted(bs.Choice(ATTRIBUTES), only_random, 1, weights="weight")) == ["random_picks"]


def test_a_large_study_is_judged_on_some_of_its_tasks_in_pieces(monkeypatch):
    monkeypatch.setattr(consistency, "_MOST_TASKS", 3000)
    monkeypatch.setattr(consistency, "_CHUNK_CELLS", 5000)
    family = bs.Choice(ATTRIBUTES)
    assert codes(fitted(family, conjoint(people(PARTWORTHS[0], np.zeros(4))), 2)) == ["random_segment"]
    assert not codes(fitted(family, conjoint(np.repeat([PARTWORTHS[0], -PARTWORTHS[0]], 300, axis=0)), 1))


@pytest.mark.parametrize("k", [3, 6])
@pytest.mark.parametrize("name", [name for name in STUDIES if name != "swissmetro"])
def test_real_studies_raise_no_alarm(reference, name, k):
    assert not codes(fitted(*real_study(name), k))


@pytest.mark.parametrize("name", ["swiss_route", "camera", "maxdiff_issues"])
def test_random_respondents_among_real_ones_are_found(reference, name):
    family, tasks = real_study(name)
    tasks, careless = answering_at_random(tasks, 0.3, seed=1)
    fit = fitted(family, tasks, 5)
    (notice,) = consistency_of(fit)
    assert notice.code == "random_segment"
    assert f"segment {fit.membership.loc[careless].sum().idxmax()} " in notice
    assert fit.root_likelihood().like_random.loc[careless].mean() > 0.85
