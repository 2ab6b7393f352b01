"""Which columns are the picks and the dual responses, and which way those run."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from bayesseg.base.errors import DataError
from bayesseg.data.files import read_tasks
from tests.support.task_files import chosen, columns, conjoint, heard, long_table


def ratings(study, points=4):
    """A battery with the range of the picks, whose respondents each favour one point."""
    usual = study.rng.integers(1, points + 1, (len(study.pick), 1))
    return np.clip(usual + study.rng.integers(-1, 2, study.pick.shape), 1, points)


def bought(study):
    return np.repeat(study.buy.ravel(), study.brand.shape[2]).astype(int).tolist()


@pytest.mark.parametrize(
    ("rated", "picked"),
    [("Q7{a}", "Q8{a}"), ("choice{n}", "F12_{n}"), ("V{n}", "V1{n}"), ("Note{n}", "{a}_選択")],
)
@pytest.mark.parametrize("versions", [3, 30])
def test_the_picks_are_the_family_that_the_design_explains(rated, picked, versions):
    study = conjoint(versions=versions)
    picks = columns(picked, study.pick)
    people = study.people.assign(**columns(rated, ratings(study)), **picks, age=40)
    tasks, notices = heard(read_tasks, people, study.design)
    assert tasks["chosen"].tolist() == chosen(study)
    assert tasks.attrs["answer_columns"] == (*picks, "version")
    assert repr(next(iter(picks))) in notices["picks_found"]


def test_picks_whose_names_have_nothing_in_common():
    study = conjoint(tasks=3)
    people = study.people.assign(
        sex=1, **dict(zip(["erste", "zweite", "dritte"], study.pick.T, strict=True)), kids=2
    )
    assert read_tasks(people, study.design)["chosen"].tolist() == chosen(study)


@pytest.mark.parametrize("why", ["one version", "both explained", "neither explained"])
def test_rival_families_are_refused_with_a_remedy(why):
    study = conjoint(versions=1 if why == "one version" else 30, strength=why != "neither explained")
    rival = study.utility.argmin(axis=2) + 1 if why == "both explained" else ratings(study, 3)
    picks = columns("Q8{a}", study.pick)
    people = study.people.assign(**columns("Q7{a}", rival), **picks)
    with pytest.raises(DataError, match=r"could be 'Q.a' to 'Q.f' or 'Q.a' to 'Q.f'.*answers=\["):
        read_tasks(people, study.design)
    assert read_tasks(people, study.design, answers=list(picks))["chosen"].tolist() == chosen(study)


@pytest.mark.parametrize(
    "words", [["Option 1", "Option 2", "Option 3"], ["Produkt A", "Produkt B", "Produkt C"]]
)
def test_picks_in_words(words):
    study = conjoint(people=30)
    study.pick[0, 0] = 4
    people = study.people.assign(**columns("c{n}", np.array([*words, "Keins"])[study.pick - 1]))
    with pytest.raises(DataError, match=r"'Keins'.*none=True"):
        read_tasks(people, study.design)
    tasks = read_tasks(people, study.design, none=True)
    assert tasks.loc[tasks["chosen"] == 1, "alt"].tolist() == study.pick.ravel().tolist()


def test_picks_that_count_from_zero_are_refused():
    study = conjoint()
    picks = columns("c{n}", study.pick - 1)
    with pytest.raises(DataError, match="from 0"):
        read_tasks(study.people.assign(**picks), study.design, answers=list(picks))


def labelled(tmp_path, study, labels, yes):
    """An SPSS file in which the dual responses follow all the picks, with `yes` as the code for buying."""
    (no,) = set(labels) - {yes}
    replies = columns("Q7{a}2", np.where(study.buy, yes, no))
    people = study.people.assign(**columns("Q7{a}1", study.pick), **replies)
    pyreadstat.write_sav(people, tmp_path / "r.sav", variable_value_labels=dict.fromkeys(replies, labels))
    return tmp_path / "r.sav"


@pytest.mark.parametrize(
    ("labels", "yes", "people"),
    [
        ({1: "No", 2: "Yes"}, 2, 8),
        ({0: "Sí, lo compraría", 1: "No lo compraría"}, 0, 8),
        ({1: "Würde ich nicht kaufen", 2: "Würde ich kaufen"}, 2, 8),
        ({1: "買わない", 5: "買う"}, 5, 8),
        ({1: "Hapana", 2: "Ndiyo"}, 2, 200),
        ({1: "Take it", 2: "Leave it"}, 1, 200),
    ],
)
def test_labels_or_else_the_data_decide_a_dual_response(tmp_path, labels, yes, people):
    study = conjoint(people)
    tasks, notices = heard(read_tasks, labelled(tmp_path, study, labels, yes), study.design)
    assert tasks["buy"].tolist() == bought(study)
    assert f"{labels[yes]!r} was read as would buy" in notices["dual_response_read"]


@pytest.mark.parametrize(
    ("labels", "people", "fault"),
    [({1: "Hapana", 2: "Ndiyo"}, 8, "neither"), ({1: "Yes", 2: "No"}, 200, "disagree")],
)
def test_a_dual_response_in_doubt_is_refused_until_stated(tmp_path, labels, people, fault):
    study = conjoint(people)
    path = labelled(tmp_path, study, labels, 2)
    with pytest.raises(DataError, match=f"{fault}.*buy='{labels[2]}'"):
        read_tasks(path, study.design)
    for stated in (labels[2], 2):
        assert read_tasks(path, study.design, buy=stated)["buy"].tolist() == bought(study)


@pytest.mark.parametrize(("yes", "no"), [(1, 2), (2, 1), (1, 0), (0, 1), ("oui", "non")])
def test_bare_codes_follow_the_data_in_any_layout(yes, no):
    study = conjoint(200)
    replies = np.where(study.buy, yes, no)
    people = study.people.assign(**columns("c{n}", study.pick), **columns("c{n}_none", replies))
    assert read_tasks(people, study.design)["buy"].tolist() == bought(study)
    rows = long_table(study).assign(buy=np.repeat(replies.ravel(), 3))
    assert read_tasks(rows)["buy"].tolist() == bought(study)
    assert read_tasks(rows.assign(buy=rows["buy"].where(rows["chosen"] == 1)))["buy"].tolist() == bought(
        study
    )


def test_a_stray_dual_response_is_refused():
    study = conjoint()
    replies = 2 - study.buy
    replies[3, 2] = 9
    with pytest.raises(DataError, match="'1', '2', '9', but must be two"):
        read_tasks(
            study.people.assign(**columns("c{n}", study.pick), **columns("c{n}_none", replies)), study.design
        )


def test_a_battery_of_yes_and_no_is_no_dual_response():
    study = conjoint(300)
    # Those who like Lindt say yes more often, whatever the task.
    fan = (np.take_along_axis(study.brand, study.pick[..., None] - 1, 2) == 1).mean(axis=1)
    battery = np.where(study.rng.random(study.pick.shape) < fan, 1, 2)
    people = study.people.assign(**columns("Q8_{n}", study.pick), **columns("Q9_{n}", battery))
    tasks = read_tasks(people, study.design)
    assert "buy" not in tasks and tasks["chosen"].tolist() == chosen(study)


def test_maxdiff_picks_beside_a_battery():
    rng = np.random.default_rng(0)
    sets = np.array([[rng.permutation(8)[:4] + 1 for _ in range(3)] for _ in range(20)])
    design = pd.DataFrame(sets.reshape(-1, 4), columns=[f"Item{n}" for n in (1, 2, 3, 4)])
    design = design.assign(Version=np.repeat(range(1, 21), 3), Set=[1, 2, 3] * 20)
    shown = sets[np.arange(100) % 20]
    liking = shown + rng.gumbel(size=shown.shape)
    picks = np.stack([liking.argmax(axis=2), liking.argmin(axis=2)], axis=2).reshape(100, 6) + 1
    people = pd.DataFrame({"id": range(100), "version": np.arange(100) % 20 + 1})
    people = people.assign(**columns("A{n}", rng.integers(1, 5, (100, 6))), **columns("B{n}", picks))
    names = pd.DataFrame({"Text": list("abcdefgh")})
    tasks = read_tasks(people, design, picks="positions", labels=names)
    best = np.take_along_axis(shown, liking.argmax(axis=2)[..., None], 2).ravel()
    assert tasks.loc[tasks["best"] == 1, "item"].tolist() == [chr(96 + item) for item in best]


@pytest.mark.parametrize(
    ("name", "first", "buyers"), [("fast_food", "Q8a", None), ("chocolate", "Q7a1", 0.83)]
)
def test_the_real_studies_need_no_options(reference, name, first, buyers):
    path = reference / "studies" / name
    tasks = read_tasks(f"{path}.sav", f"{path}_design.xlsx", labels=f"{path}_attributes.xlsx")
    assert tasks.attrs["answers"][0] == first
    assert (round(tasks["buy"].mean(), 2) if "buy" in tasks else None) == buyers
    price = next(name for name in tasks if name.startswith("Price"))
    assert tasks.loc[tasks["chosen"] == 1, price].mean() < tasks[price].mean()


def test_opposite_tastes_are_explained_and_a_lone_battery_is_not():
    study = conjoint()
    sign = np.where(study.rng.random((150, 1, 1)) < 0.5, 1, -1)
    study.pick = (sign * (study.brand - 2) * 2 + study.rng.gumbel(size=study.brand.shape)).argmax(axis=2) + 1
    rated = study.people.assign(**columns("Q7{a}", np.minimum(ratings(study, 5), 3)))
    tasks, notices = heard(read_tasks, rated.assign(**columns("Q8{a}", study.pick)), study.design)
    assert tasks["chosen"].tolist() == chosen(study) and "picks_unexplained" not in notices
    assert heard(read_tasks, rated, study.design)[1]["picks_unexplained"].severity == "serious"
