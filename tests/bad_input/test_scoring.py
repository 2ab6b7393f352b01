"""New respondents who come in another shape than the fitted ones."""

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.data.ranges import Strayed, usual_range

ITEMS = list("abcdef")


@pytest.fixture
def mixed(survey, fit):
    return fit(survey, *ITEMS, "x", "visits", "region", covariates=["age"])


def test_order_extras_and_dtypes_do_not_matter(survey, mixed, same):
    other = survey[survey.columns[::-1]].assign(extra="anything")
    for data in (
        other,
        other.astype("str"),
        other.convert_dtypes(),
        other.astype(object),
        other.astype("category"),
    ):
        same(mixed, mixed.predict_proba(data), 1e-9)
    for row in (0, 299):
        same(mixed.membership.iloc[[row]], mixed.predict_proba(survey.iloc[[row]]), 1e-9)
    assert mixed.predict_proba(survey[:0]).shape == (0, 2)


def test_a_name_in_another_case_is_found_if_it_is_the_only_match(survey, mixed, same):
    with pytest.warns(bs.SegmentationWarning, match="'REGION' was taken for 'region'"):
        same(mixed, mixed.predict_proba(survey.rename(columns=str.upper)))
    with pytest.raises(bs.DataError, match="'region' is not in"):
        mixed.predict(survey.rename(columns=str.upper).assign(Region="north"))


def test_a_column_that_came_empty_is_pointed_out(survey, mixed):
    with pytest.warns(bs.SegmentationWarning, match="'x' is blank for everyone"):
        mixed.predict(survey.assign(x=np.nan))


def test_an_unseen_level_is_missing(survey, mixed, same):
    few = survey.index < 5
    with pytest.warns(bs.SegmentationWarning, match=r"'region' has 5 answers.*'west'"):
        scored = mixed.predict_proba(survey.assign(region=survey["region"].mask(few, "west")))
    same(scored, mixed.predict_proba(survey.assign(region=survey["region"].mask(few))))


def test_codes_in_place_of_labels_are_refused(survey, mixed):
    coded = survey.assign(region=survey["region"].factorize()[0])
    with pytest.raises(bs.DataError, match="Most of column 'region'"):
        mixed.predict(coded[:20])
    assert len(mixed.predict(coded[:19])) == 19


@pytest.mark.parametrize("column", ["x", "visits", "age"])
def test_a_code_for_no_answer_is_not_scored_as_a_number(survey, mixed, same, tmp_path, column):
    mixed.save(tmp_path / "model.nc", respondents=False)
    gap = mixed.predict_proba(survey[:1].assign(**{column: np.nan}))
    for model in (mixed, bs.load(tmp_path / "model.nc")):
        for code in (999, -99, "999"):
            with pytest.warns(bs.SegmentationWarning, match=f"'{column}' has 1 answer of {code}"):
                same(gap, model.predict_proba(survey[:1].assign(**{column: code})))


def test_an_absent_column_needs_partial(survey, mixed, same):
    with pytest.raises(bs.DataError, match=r"'x'.*partial=True"):
        mixed.predict(survey.drop(columns="x"))
    without = mixed.predict_proba(survey.drop(columns=["x", "a"]), partial=True)
    same(without, mixed.predict_proba(survey.assign(x=np.nan, a=np.nan)))


def test_absent_ticks_are_not_unticked(survey, fit, same):
    ticked = fit(survey[ITEMS].where(survey[ITEMS] == 1))
    without = survey.drop(columns="a")
    same(ticked.predict_proba(without, partial=True), fit(survey).predict_proba(without, partial=True))


def test_absent_tasks_or_answers_need_partial(fit):
    people, tasks = bs.datasets.coffee(120), bs.datasets.coffee_maxdiff(120)
    joint = fit(people, "channel", "cups", bs.MaxDiff(), tasks=tasks)
    for given in ({"data": people}, {"tasks": tasks}):
        with pytest.raises(bs.DataError, match="partial=True"):
            joint.predict(**given)
        assert (joint.predict(**given, partial=True).to_numpy() == joint.labels.to_numpy()).mean() > 0.6


def test_answers_and_tasks_may_come_as_one_pair(fit, same):
    people, tasks = bs.datasets.coffee(120), bs.datasets.coffee_maxdiff(120)
    joint = fit(people, "channel", "cups", bs.MaxDiff(), tasks=tasks)
    same(joint, joint.predict_proba((people, tasks)))
    assert len(joint.predict(joint.simulate(7))) == 7


def test_labels_stay_text(survey, fit, tmp_path):
    names = {1: "=1+1", 2: "<b>$x$ O'Brien"}
    named = fit(survey.assign(note="@SUM(A1)")).rename(names)
    assert "<b>" not in named._repr_html_() and "&lt;b&gt;" in named._repr_html_()
    for suffix in ("csv", "xlsx", "sav"):
        named.write(path := tmp_path / f"out.{suffix}")
        assert list(bs.read(path)["segment"]) == list(named.labels)
    assert not pd.read_csv(tmp_path / "out.csv")[["segment", "note"]].stack().str.match("[=@]").any()


@pytest.mark.parametrize("column", ["x", "age"])
def test_a_change_of_units_is_refused(survey, mixed, tmp_path, column):
    mixed.save(tmp_path / "model.nc", respondents=False)
    centroids = bs.KCentroids(["x", "y", "age"]).fit(survey, k=2)
    for model in (mixed, bs.load(tmp_path / "model.nc"), centroids):
        for factor in (100, 0.01):
            with pytest.raises(bs.DataError, match=f"'{column}' lies far from"):
                model.predict(survey.assign(**{column: survey[column] * factor}))


def test_a_typing_tool_notices_a_change_of_units(survey):
    tool = bs.typing_tool(bs.KCentroids(["x", "y"]).fit(survey, k=2), questions=2)
    for factor in (100, 0.01):
        with pytest.raises(bs.DataError, match="'x' lies far from"):
            tool.predict(survey.assign(x=survey["x"] * factor))


def test_other_codes_for_a_distance_are_refused(survey):
    with pytest.raises(bs.DataError, match="'a' has shifted codes"):
        bs.KCentroids(ITEMS).fit(survey, k=2).predict(survey.assign(a=survey["a"] + 1))


def test_prices_in_other_units_are_refused(fit):
    rng = np.random.default_rng(0)
    tasks = pd.DataFrame({"id": np.arange(600) // 6, "task": np.arange(600) // 2, "chosen": [1, 0] * 300})
    tasks["price"] = rng.choice([1.5, 2.0, 3.5], 600)
    with pytest.raises(bs.DataError, match="'price' lies far from"):
        fit(None, bs.Choice(["price"]), tasks=tasks).predict(tasks=tasks.assign(price=tasks["price"] * 100))


def test_more_of_the_same_people_are_seldom_pointed_out():
    rng = np.random.default_rng(1)
    fitted, new = rng.lognormal(size=(1000, 300)), rng.lognormal(size=(1000, 40))
    alarms = [
        Strayed.of(later, usual_range(first)).verdict("x") for first, later in zip(fitted, new, strict=True)
    ]
    assert sum(map(bool, alarms)) <= 2
