import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from tests.support.selection_studies import cloud, simulate

NEAR = (0.9, 0.95)


@pytest.fixture(scope="module")
def study():
    return simulate(500, "mixed", masking=8, redundant=3, copies=NEAR, noise_correlation=0.6, gaps=0.05)


@pytest.mark.parametrize(("kind", "noise"), [("metric", 0.35), ("categorical", 0.6), ("mixed", 0.0)])
def test_each_column_gets_its_true_role(kind, noise):
    study = simulate(600, kind, copies=NEAR, noise_correlation=noise, gaps=0.05, seed=3)
    selection = bs.select_variables(study.data, list(study.kinds))
    roles = {"x": "relevant", "m": "masking", "r": "redundant"}
    assert selection.table.role.to_dict() == {name: roles[name[0]] for name in study.kinds}
    assert selection.selected == study.relevant
    assert selection.table.repeats.dropna().to_dict() == {f"r{j}": f"x{j}" for j in range(6)}
    assert ((selection.table.score > 0) == (selection.table.role != "masking")).all()
    assert selection.k == 4
    assert "repeats 'x0'" in repr(selection)


def test_a_loose_copy_stays_unless_the_limit_is_lowered():
    study = simulate(600, "metric", masking=3, redundant=2, copies=(0.62, 0.62))
    assert bs.select_variables(study.data).selected == [*study.relevant, "r0", "r1"]
    assert bs.select_variables(study.data, max_correlation=0.6).selected == study.relevant


def test_just_below_the_limit_only_a_column_with_nothing_of_its_own_goes():
    data = simulate(1000, "metric", masking=0, redundant=1, copies=(0.76, 0.76)).data
    noise = np.random.default_rng(1).normal(size=1000)
    data["own"] = data.x1 + 0.5 * data.x2 + noise
    assert 0.7 < data.own.corr(data.x1) < 0.8
    table = bs.select_variables(data).table
    assert list(table.index[table.role != "relevant"]) == ["r0"]
    assert table.repeats["r0"] == "x0"


@pytest.mark.parametrize("options", [{}, {"method": "forest"}, {"target": "x7", "k": 2}])
def test_recodes_and_totals_give_way_to_their_sources(options):
    data = simulate(600, "metric", masking=0, redundant=0, gaps=0.03).data
    data["rating"] = np.digitize(data.pop("x0").fillna(0), [-1.5, -0.5, 0.5, 1.5]) + 1
    data["top"] = (data.rating >= 4).astype(int)
    data["total"] = data[["x1", "x2", "x3"]].sum(axis=1, min_count=3)
    table = bs.select_variables(data, **options).table
    assert not {"top", "total"} & set(table.index[table.role == "relevant"])
    assert set(table.index[table.role == "redundant"]) <= {"top", "total"}
    if not options:
        assert table.reason["top"] == "is a recode of 'rating'"
        assert table.repeats["total"] in ("x1", "x2", "x3")


@pytest.mark.parametrize("columns", [2, 6])
def test_columns_that_correlate_highly_through_the_segments_are_no_copies(columns):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(6 * rng.integers(2, size=(400, 1)) + rng.normal(size=(400, columns)))
    assert data.corr().min(axis=None) > 0.85
    assert bs.select_variables(data, k=range(1, 5)).selected == list(data)


@pytest.mark.parametrize("shape", ["skewed", "rating", "nominal", "count", "mixed"])
def test_noise_gives_nothing(shape):
    noise = cloud(400, shape, 0, columns=6)
    with pytest.warns(bs.SegmentationWarning, match="Nothing was selected"):
        selection = bs.select_variables(noise.data, noise.families())
    assert (selection.selected, selection.k) == ([], 1)
    with pytest.raises(bs.DataError, match="No variable was selected"):
        _ = selection.model


@pytest.mark.parametrize("shape", ["skewed", "rating", "nominal", "count", "mixed"])
def test_a_continuum_is_kept_apart_from_noise_and_not_called_segments(shape):
    trait = cloud(400, shape, 0.5, columns=6)
    data = trait.data.assign(noise=np.random.default_rng(2).normal(size=400))
    selection = bs.select_variables(data, [*trait.families(), "noise"])
    assert (set(selection.selected), selection.k) == (set(trait.kinds), 1)
    assert "selected_is_continuum" in [note.code for note in selection.warnings]


def test_amounts_and_overdispersed_counts_are_judged_by_their_segments_not_their_shape():
    rng = np.random.default_rng(0)
    means = np.vstack([rng.permuted(np.tile([-1.3, 0, 1.3], (6, 1)), axis=1), np.zeros((4, 3))])
    z = means[:, rng.integers(3, size=800)]
    amounts = np.exp(3 + z[::2] + rng.normal(size=(5, 800))) * (rng.random((5, 800)) < 0.9)
    counts = rng.negative_binomial(3, 3 / (3 + np.exp(1.5 + z[1::2])))
    data = pd.DataFrame(np.vstack([amounts, counts]).T, columns=list("abcdeABCDE"))
    families = [bs.Amount(list("abcde")), bs.NegativeBinomial(list("ABCDE"))]
    assert bs.select_variables(data, families).selected == list("abcABC")


@pytest.mark.parametrize("seed", range(4))
def test_a_nominal_column_and_its_copy_are_no_segments(seed):
    rng = np.random.default_rng(seed)
    answers = rng.integers(4, size=(500, 4))
    answers[:, 1] = np.where(rng.random(500) < 0.85, answers[:, 0], answers[:, 1])
    data = pd.DataFrame(answers).mask(rng.random((500, 4)) < 0.1)
    assert bs.select_variables(data, [bs.Categorical(range(4))]).selected == []


@pytest.mark.parametrize("k", [2, 3])
def test_ticks_that_go_together_only_through_the_segments_are_no_repeats(k):
    rng = np.random.default_rng(0)
    chances = np.where(np.arange(k)[:, None] == np.arange(8) % k, 0.9, 0.1)
    data = pd.DataFrame(rng.random((300, 8)) < chances[rng.integers(k, size=300)])
    assert bs.select_variables(data).selected == list(range(8))


def test_two_unrelated_segmentations_are_both_kept_and_named():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(3 * rng.integers(2, size=(600, 2)).repeat(4, axis=1) + rng.normal(size=(600, 8)))
    with pytest.warns(bs.SegmentationWarning, match="Consider two segmentations"):
        selection = bs.select_variables(data)
    assert (selection.selected, selection.k) == (list(range(8)), 4)


@pytest.mark.parametrize("options", [{}, {"method": "forest"}, {"target": "x0"}])
def test_the_order_of_rows_and_columns_changes_nothing(study, options):
    data = study.data.iloc[:250].assign(w=np.arange(250) % 4)
    before = data.copy()
    first = bs.select_variables(data, weights="w", **options)
    second = bs.select_variables(data.sample(frac=1, random_state=1).iloc[:, ::-1], weights="w", **options)
    pd.testing.assert_frame_equal(first.table.sort_index(), second.table.sort_index())
    assert str(first.held_out) == str(second.held_out)
    pd.testing.assert_frame_equal(data, before)


def test_missing_codes_ids_and_idle_columns(study):
    data = study.data.fillna(-99).assign(who=np.arange(500), same=1)
    selection = bs.select_variables(data, [*study.families(), "same"], id="who", missing=[-99])
    assert sorted(selection.selected) == study.relevant
    assert selection.table.reason["same"] == "is constant or empty"
    assert selection.model.fit(data, k=4, starts=2).labels.index.name == "who"
    with pytest.raises(bs.DataError, match="missing="):
        bs.select_variables(data, study.families())


def test_a_frequency_counts_as_that_many_rows():
    study = simulate(600, "categorical", relevant=5, masking=1, redundant=0, separation=1.5)
    table = study.data.value_counts().reset_index()
    pd.testing.assert_frame_equal(
        bs.select_variables(table, study.families(), frequency="count").table,
        bs.select_variables(study.data, study.families()).table,
    )


def test_the_model_keeps_the_options_of_the_families_that_remain():
    study = simulate(500, "categorical", redundant=0, separation=1.5)
    ratings = [name for name, kind in study.kinds.items() if kind == "rating"]
    others = [("x1", "m1"), ("x3", "x5"), "x7", "m3"]
    families = [bs.Ordinal(ratings, levels=dict.fromkeys(ratings, range(1, 8))), bs.Categorical(others)]
    ordinal, categorical = bs.select_variables(study.data, families).model.families
    assert ordinal.levels == dict.fromkeys(["x0", "x2", "x4", "x6"], (1, 2, 3, 4, 5, 6, 7))
    assert categorical.columns == ("x1", ("x3", "x5"), "x7")


def test_response_styles_are_flagged_and_then_allowed_for():
    rng = np.random.default_rng(0)
    opinions = np.c_[rng.normal(size=(4, 8)), np.zeros((4, 12))][rng.integers(4, size=800)]
    answers = rng.normal(0, 0.7, (800, 1)) + rng.lognormal(0, 0.3, (800, 1)) * rng.normal(opinions)
    data = pd.DataFrame(np.digitize(answers, [-1.6, -0.5, 0.5, 1.6]) + 1)
    assert any(note.code == "signs_of_styles" for note in bs.select_variables(data).warnings)
    selection = bs.select_variables(data, styles="continuous")
    assert selection.selected == list(range(8))
    assert selection.model.families[0].styles == "continuous"


def test_the_forest_passes_over_noise_with_any_number_of_levels():
    study = simulate(500, "mixed", masking=0, redundant=0, separation=1.3)
    rng = np.random.default_rng(0)
    noise = {"two": rng.integers(2, size=500), "many": rng.integers(30, size=500), "fine": rng.random(500)}
    data = study.data.assign(**noise, twin=study.data.x0 + rng.normal(0, 0.2, 500))
    families = [*study.families(), bs.Categorical(["two", "many"]), "fine", "twin"]
    selection = bs.select_variables(data, families, method="forest", max_correlation=0.9)
    assert selection.table.index[selection.table.role == "masking"].tolist() == list(noise)
    assert {selection.table.repeats["twin"], selection.table.repeats["x0"]} in ({"x0", None}, {"twin", None})
    assert (selection.table.score[selection.selected] > selection.cutoff).all()
    assert bs.select_variables(cloud(300, "mixed", 0).data, method="forest").selected == []


def planted_ticks(n=900):
    rng = np.random.default_rng(0)
    group, chance = rng.integers(3, size=n), np.full((3, 12), 0.15)
    chance[0, :4] = chance[1, 3:8] = 0.9
    return pd.DataFrame(rng.random((n, 12)) < chance[group], columns=list("abcdefghijkl")), group


@pytest.mark.parametrize(
    "coding",
    [
        lambda ticks: ticks.astype(int),
        lambda ticks: ticks.map({True: "Ticked", False: None}),
        lambda ticks: ticks.map({True: "Yes", False: "No"}).astype(pd.CategoricalDtype(["Yes", "No"])),
        lambda ticks: np.where(ticks, 4 + ticks.index % 2, 1 + ticks.index % 3),
    ],
)
def test_planted_biclusters_are_found_in_any_coding(coding):
    ticks, group = planted_ticks()
    data = ticks.apply(coding)
    rated = data.a.nunique() == 5
    selection = bs.select_variables(data, [bs.Ordinal(list(data))] if rated else None, method="bicluster")
    assert selection.selected == list("abcdefgh")
    assert [each.variables for each in selection.biclusters] == [list("defgh"), list("abcd")]
    for each, true in zip(selection.biclusters, (1, 0), strict=True):
        assert np.mean(group[each.respondents] == true) > 0.95
        assert each.size == pytest.approx(len(each.respondents) / 900)
        assert each.shares.members.tolist() == pytest.approx(
            ticks.loc[each.respondents, each.variables].mean().tolist()
        )


def test_too_many_candidates_are_refused():
    with pytest.raises(bs.DataError, match="past the limit of 1,000"):
        bs.select_variables(pd.DataFrame(np.eye(3, 1001)), [bs.Categorical(range(1001))])


def test_independent_ticks_have_no_biclusters():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.random((500, 20)) < rng.uniform(0.05, 0.8, 20))
        assert bs.select_variables(data, method="bicluster").biclusters == ()


@pytest.mark.parametrize("method", ["correlation", "forest"])
def test_a_target_keeps_its_predictors_and_is_judged_on_held_out_rows(method):
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=600)
    data = pd.DataFrame(rng.normal(size=(600, 8)), columns=list("abcdefgh"))
    data[list("abc")] += 2 * group[:, None] * 0.9
    data = data.assign(twin=data.a + rng.normal(0, 0.8, 600), intent=10 + 2 * group + rng.normal(size=600))
    selection = bs.select_variables(data, target="intent", method=method, k=range(1, 4))
    assert selection.selected == list("abc")
    assert selection.table.repeats["twin"] == "a"
    held_out = selection.held_out
    assert held_out.table.respondents.sum() == 180
    assert sorted(held_out.table["mean"]) == pytest.approx([10.1, 11.9], abs=0.3)
    assert held_out.explained == pytest.approx(0.39, abs=0.12)
    assert held_out.p_value == 0.001


def test_a_target_of_noise_is_not_predicted_and_a_nominal_one_gets_shares(study):
    bought = np.random.default_rng(1).choice(["Aa", "Bb", "Cc", None], 500)
    selection = bs.select_variables(study.data.assign(bought=bought), study.families(), target="bought")
    assert selection.selected == []
    assert selection.held_out.p_value == 1
    assert selection.held_out.table[["Aa", "Bb", "Cc"]].sum(axis=1).tolist() == pytest.approx([1])


def test_segment_can_select_first(study):
    fit = bs.segment(study.data, select=True, k=range(3, 6), starts=5)
    assert sorted(fit.model.columns) == study.relevant
    assert fit.types.reason["r0"].startswith("left out as redundant: repeats 'x0'")
    assert fit.warnings[0].code == "variables_selected"
    assert set(fit.warnings[0].columns) == set(study.kinds) - set(study.relevant)
    assert fit.predict(study.data[study.relevant]).equals(fit.labels)
    noise = cloud(200, "metric", 0).data
    assert bs.segment(noise, select=True).k == 1
    with pytest.raises(bs.DataError, match="Nothing was selected"):
        bs.segment(noise, select=True, k=3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "lasso"}, "method must be one of"),
        ({"method": "correlation"}, "Without a target"),
        ({"method": "bicluster", "target": "x0"}, "With a target"),
        ({"method": "bicluster"}, "needs ticks.*'m0'"),
        ({"target": "x00"}, "Did you mean"),
        ({"target": ["x0", "x1"]}, "one column"),
        ({"target": "same"}, "target 'same' cannot be used"),
        ({"columns": ["x0"], "target": "x0"}, "no columns beside the target"),
        ({"max_variables": 5}, "Leave max_variables out"),
        ({"max_correlation": 60}, "at most 1"),
        ({"k": 0}, "whole number"),
        ({"k": 1}, "k must reach 2"),
    ],
)
def test_refusals(study, options, message):
    with pytest.raises(bs.DataError, match=message):
        bs.select_variables(study.data.assign(same=1), **options)


@pytest.mark.parametrize("options", [{}, {"method": "forest"}])
@pytest.mark.parametrize(("rows", "columns"), [(2, 6), (12, 19), (100, 1)])
def test_tiny_data_selects_little_and_does_not_fail(study, rows, columns, options):
    names = list(study.kinds)[:columns]
    assert (
        len(bs.select_variables(study.data.dropna()[:rows], study.families(names), **options).selected) <= 3
    )
