"""Wide files, exports that hold their own design, long tables under other names, and labels."""

import csv

import numpy as np
import pandas as pd
import pytest

from bayesseg.base.errors import DataError
from bayesseg.data.files import read_tasks
from tests.support.task_files import BRANDS, PRICES, columns, conjoint, heard, long_table

CONTENT = ["brand", "price", "chosen"]


def assert_same(tasks, study):
    assert tasks[CONTENT].astype(object).to_dict("list") == long_table(study)[CONTENT].to_dict("list")


def wide(study, pattern, alternatives, picks=None):
    people, tasks, _ = study.brand.shape
    frame = {"ID": np.repeat(np.arange(people) + 1, tasks)}
    for attribute, levels in (("brand", BRANDS[study.brand - 1]), ("price", PRICES[study.price - 1])):
        for at, alternative in enumerate(alternatives):
            frame[pattern.format(attribute, alternative)] = levels[..., at].ravel()
    frame["Choice"] = study.pick.ravel() if picks is None else np.array(picks)[study.pick.ravel() - 1]
    return pd.DataFrame(frame)


@pytest.mark.parametrize(
    ("pattern", "alternatives", "picks"),
    [
        ("{}{}", "123", None),
        ("{}_{}", "12", None),
        ("{}.{}", "ABC", "ABC"),
        ("{}{}", "AB", ["Option A", "Option B"]),
        ("alt{1}_{0}", "123", None),
        ("{}_{}", "012", [0, 1, 2]),
        ("{1}_{0}", ["ZUG", "AUTO"], None),
        ("{}.{}", ["vélo", "bus", "à pied"], ["Vélo", "Bus", "À pied"]),
    ],
)
def test_wide_files(pattern, alternatives, picks):
    study = conjoint(40, alternatives=len(alternatives))
    frame = wide(study, pattern, alternatives, picks and list(picks))
    answers = np.repeat(study.rng.integers(1, 6, (40, len(alternatives))), 6, axis=0)
    tasks = read_tasks(frame.assign(**columns("Q{n}", answers)))
    assert_same(tasks, study)
    assert tasks.attrs["attributes"] == ["brand", "price"]
    assert tasks[["id", "task"]].equals(long_table(study)[["id", "task"]])
    assert tasks["Q1"].tolist() == np.repeat(answers[:, 0], len(alternatives)).tolist()


def test_a_wide_file_with_a_none_or_one_task_a_person():
    study = conjoint(60, tasks=1, alternatives=2)
    study.pick[:5] = 3
    tasks, notices = heard(read_tasks, wide(study, "{}{}", "12").drop(columns="ID"))
    assert tasks["id"].nunique() == 60 and tasks["price"].isna().tolist() == [False, False, True] * 60
    assert tasks.loc[tasks["chosen"] == 1, "alt"].tolist() == study.pick.ravel().tolist()
    assert "none_assumed" in notices


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.assign(Choice=frame["Choice"] - 1), "from 0"),
        (lambda frame: frame.assign(Choice=frame["Choice"].mask(frame.index == 7, 99)), "'99' for id 2"),
        (lambda frame: frame.assign(Choice=frame["Choice"] % 3 + 1), "another order"),
        (lambda frame: frame.rename(columns={"ID": "Teilnehmer"}), "may be 'Teilnehmer'"),
    ],
)
def test_wide_files_in_doubt(change, message):
    with pytest.raises(DataError, match=message):
        read_tasks(change(wide(conjoint(), "{1}_{0}", ["zug", "bus", "auto"])))


@pytest.mark.parametrize("flag", ["av", "verfügbar"])
def test_an_alternative_may_lack_an_attribute_or_be_withheld(flag):
    study = conjoint(40)
    frame = wide(study, "{1}_{0}", ["rail", "bus", "car"]).drop(columns="car_brand")
    frame[f"car_{flag}"] = (frame["Choice"] == 3) | (frame.index % 2 == 0)
    tasks = read_tasks(frame)
    assert (tasks.attrs["partial"], tasks.attrs["available"]) == (["brand"], flag)
    assert tasks[flag].to_numpy(int).reshape(-1, 3).T.tolist() == [
        [1] * 240,
        [1] * 240,
        frame[f"car_{flag}"].tolist(),
    ]


def export(tmp_path, rows, questions=None):
    frame = pd.DataFrame(rows)
    frame.insert(0, "ResponseId", [f"R_{number}x" for number in frame.index])
    frame.insert(0, "StartDate", "2024-01-01")
    with (tmp_path / "export.csv").open("w", newline="", encoding="utf-8") as file:
        texts = [(questions or {}).get(name, name) for name in frame]
        csv.writer(file).writerows([frame.columns, texts, *frame.to_numpy(object)])
    return tmp_path / "export.csv"


@pytest.mark.parametrize(
    ("level", "name", "pick"),
    [
        ("feature{row}.{task}.{alt}_CBCONJOINT", "feature{row}.DISPLAY_NAME", "C{n}"),
        ("feature{row}.{task}.{alt}_CBCONJOINT", "feature{row}.DISPLAY_NAME", "Frage{n}0"),
        ("F-{task}-{alt}-{row}", "F-{task}-{row}", "Q2.{n}"),
        ("K.{task}.{alt}.{row}", "K.{task}.{row}", "elección{n}"),
    ],
)
def test_exports_with_their_attributes_in_a_random_order(tmp_path, level, name, pick):
    study = conjoint(60, tasks=3, alternatives=2, strength=2)
    levels = {"brand": BRANDS[study.brand - 1], "price": PRICES[study.price - 1]}
    rows = [{} for _ in range(60)]
    for person, own in enumerate(rows):
        for row, attribute in enumerate(study.rng.permutation(list(levels)), 1):
            for task, alt in np.ndindex(3, 2):
                own[name.format(row=row, task=task + 1)] = attribute
                own[level.format(row=row, task=task + 1, alt=alt + 1)] = levels[attribute][person, task, alt]
    design = pd.DataFrame(rows)
    picks = columns(pick, np.char.add("Candidato ", study.pick.astype(str)))
    battery = columns("yes_no{n}", study.rng.integers(1, 3, (60, 3)))
    tasks = read_tasks(export(tmp_path, design.assign(**battery, **picks)))
    assert_same(tasks.astype({"price": float}), study)
    assert set(tasks.attrs["answer_columns"]) == {*design, *picks}


def test_renamed_maxdiff_picks_are_found_by_their_question_texts(tmp_path):
    slots = {"1.1_MAXDIFF": ["Tee"], "1.2_MAXDIFF": ["Milch"], "1.3_MAXDIFF": ["Saft"]}
    picks = {"Q5_9": [""], "Q5_4": ["Gern"], "Q5_7": ["Ungern"]}
    texts = {pick: f"Wähle - [Field-{slot}]" for pick, slot in zip(picks, reversed(slots), strict=True)}
    tasks = read_tasks(export(tmp_path, picks | slots, texts), best="Gern")
    assert tasks[["item", "best", "worst"]].to_numpy().tolist() == [
        ["Tee", 0, 1],
        ["Milch", 1, 0],
        ["Saft", 0, 0],
    ]
    assert set(tasks.attrs["answer_columns"]) == {*picks, *slots}


def test_long_tables_under_other_names():
    study = conjoint(20)
    rows = long_table(study)
    renamed = rows.rename(columns={"id": "individual", "task": "Situation"}).sample(frac=1, random_state=0)
    assert_same(read_tasks(renamed).sort_values(["id", "task", "alt"]), study)
    names = {"id": "Person_Nr_", "task": "Runde", "chosen": "gewählt"}
    with pytest.raises(DataError, match="'task': 'Runde', 'chosen': 'gewählt'"):
        read_tasks(rows.rename(columns=names))
    assert_same(read_tasks(rows.rename(columns=names), columns=names), study)
    once = read_tasks(rows[rows["task"] == 2].drop(columns="task"))
    assert once["task"].eq(1).all() and once["id"].nunique() == 20


LISTS = {"brand": list(BRANDS), "price": ["1,50 €", "2,00 €", "3,50 €"]}
ROWS = [(name, code, label) for name, labels in LISTS.items() for code, label in enumerate(labels, 1)]


@pytest.mark.parametrize(
    "labels",
    [
        LISTS,
        pd.DataFrame(LISTS).rename(columns=str.upper),
        pd.DataFrame({"Stufe": [1, 2, 3], **LISTS, "Notiz": ["", "neu", ""]}),
        pd.DataFrame([[name, *labels] for name, labels in LISTS.items()], columns=["Name", "L1", "L2", "L3"]),
        pd.DataFrame(ROWS[::-1], columns=["Merkmal", "Code", "Text"]),
        pd.DataFrame(ROWS, columns=["Attribute", "Code", "Level"]).drop(columns="Code"),
    ],
)
def test_labels_in_any_layout(tmp_path, labels):
    study = conjoint(10)
    people = study.people.assign(**columns("c{n}", study.pick))
    if isinstance(labels, pd.DataFrame):
        labels.to_csv(tmp_path / "labels.csv", index=False)
        labels = tmp_path / "labels.csv"
    names = {"Version": "Version (0 = Fixed Task)", "brand": "Att 1 - Brand", "price": "Att 2 - Price"}
    tasks = read_tasks(people, study.design.rename(columns=names), labels=labels)
    assert_same(tasks.rename(columns={new: old for old, new in names.items()}), study)


def test_labels_and_codes_that_do_not_match():
    study = conjoint(10)
    people = study.people.assign(**columns("c{n}", study.pick))
    from_zero = study.design.assign(brand=study.design["brand"] - 1)
    for design, labels, message in [
        (study.design, {"brand": ["Lindt", "Milka"]}, "'brand' has 3"),
        (study.design, {"colour": ["red"]}, "name 'colour'"),
        (from_zero, LISTS, "start at 0 or at 1"),
    ]:
        with pytest.raises(DataError, match=message):
            read_tasks(people, design, labels=labels)
    assert_same(
        read_tasks(people, from_zero, labels={"brand": dict(enumerate(BRANDS)), "price": PRICES}), study
    )


def test_labels_name_the_attributes_of_a_cho_file(saved):
    path = saved("7 0 2 1 1\n2 1\n1 2\n2 1\n3 9\n", "study.cho")
    tasks = read_tasks(path, labels={"Marque": ["Illy", "Segafredo"], "Prix": [2, 5]})
    assert tasks["Marque"].tolist()[:2] == ["Illy", "Segafredo"]
    assert tasks["Prix"].tolist()[:2] == [5, 2] and tasks.loc[2, ["Marque", "Prix"]].isna().all()
