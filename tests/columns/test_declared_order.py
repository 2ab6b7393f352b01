"""A declaration beats a guess: declared points are neither deleted nor reordered for their words."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import bayesseg as bs
from bayesseg.columns.describe import describe
from bayesseg.columns.rating_scales import learn_scales
from bayesseg.data.roles import Roles
from bayesseg.data.study import Study

ACCEPTANCE = ["Would refuse", "Would rather not", "Neutral", "Would accept", "Would welcome"]
SATISFACTION = ["Very dissatisfied", "Dissatisfied", "Satisfied", "Very satisfied"]
DECLARED = [
    ACCEPTANCE,
    ["Never heard of it", "Heard of it, never tried", "Tried once", "Use occasionally", "Use regularly"],
    ["Never heard of it", "Not very familiar", "Somewhat familiar", "Very familiar"],
    ["Never used", "Rarely", "Sometimes", "Often"],
    ["Does not apply at all", "Applies somewhat", "Applies fully"],
    ["Na pewno nie", "Raczej nie", "Raczej tak", "Na pewno tak"],
    ["Never", "Rarely", "Sometimes", "Occasionally", "Often"],
    ["Poor", "Average", "Fair", "Good", "Excellent"],
    ["Disagree", "Don't know", "Agree"],
    ["Valuable", "Very valuable", "Invaluable"],
]


def ordered(labels):
    return pd.DataFrame({"q": pd.Categorical(labels, labels, ordered=True)})


def from_spss(folder, columns, measure="ordinal"):
    """Each column has every code of its labels, in ascending order and over again."""
    rows = max(map(len, columns.values()))
    frame = pd.DataFrame({name: np.resize(sorted(labels), rows) for name, labels in columns.items()})
    measures = measure if isinstance(measure, dict) else dict.fromkeys(columns, measure)
    pyreadstat.write_sav(frame, folder / "s.sav", variable_value_labels=columns, variable_measure=measures)
    return bs.read(folder / "s.sav")


def read(frame, levels=None):
    """The points, each row's position among them, and the codes of the notices."""
    table = Study.assemble(frame, None, Roles()).people
    (scale,) = learn_scales(table, ["q"], {"q": levels} if levels else {})
    return list(scale.labels), scale.encode(table).tolist(), {notice.code for notice in table.notes}


def described(frame):
    return describe(Study.assemble(frame, None, Roles()), ["q"])[0]


@pytest.mark.parametrize("labels", [*DECLARED, *(labels[::-1] for labels in DECLARED)], ids="|".join)
def test_every_declared_point_keeps_its_place(labels, tmp_path):
    every = list(range(len(labels)))
    codes = {"q": dict(enumerate(labels, 1))}
    for frame in (ordered(labels), from_spss(tmp_path, codes), from_spss(tmp_path, codes, "nominal")):
        assert read(frame)[:2] == (labels, every)
        assert read(frame, labels)[:2] == (labels, every)
    assert read(from_spss(tmp_path, codes), [i + 1 for i in every])[1] == every
    assert read(pd.DataFrame({"q": labels}), labels)[1] == every
    assert described(ordered(labels)).labels == tuple(labels)


def test_numbered_labels_declare_their_order():
    labels = [f"{i} - {label}" for i, label in enumerate(ACCEPTANCE, 1)]
    frame = pd.DataFrame({"q": [*labels, "6 - Don't know", "Not applicable here"]})
    assert read(frame)[:2] == (labels, [0, 1, 2, 3, 4, -1, -1])


def test_bare_codes_keep_their_labelled_ends_for_a_single_respondent():
    frame = pd.DataFrame({"q": [1, 2, 3, 4, 5, 9]})
    frame.attrs["codes"] = {"q": {"Would refuse": 1, "Would welcome": 5, "Don't know": 9}}
    scale = described(frame).levels
    alone = [scale.encode(Study.assemble(frame[i : i + 1], None, Roles()).people).item() for i in range(6)]
    assert alone == [0, 1, 2, 3, 4, -1]


@pytest.mark.parametrize(
    "label",
    [
        "Don\u2019t know",
        "I don't know",
        "Don't know / Refused",
        "DK/NA",
        "(VOL) No opinion",
        "N/A - I do not drive",
        "Prefer not to say",
        "Never used / N/A",
        "Have not used this service",
        "Not applicable to my household",
    ],
)
def test_a_no_answer_at_either_end_is_off_the_scale(label):
    assert read(ordered([*SATISFACTION, label]))[:2] == (SATISFACTION, [0, 1, 2, 3, -1])
    assert read(ordered([label, *SATISFACTION]))[:2] == (SATISFACTION, [-1, 0, 1, 2, 3])


def test_a_gap_in_the_codes_sets_a_doubtful_label_apart(tmp_path):
    labels = dict(enumerate(ACCEPTANCE, 1)) | {8: "Product unknown here", 9: "Refused"}
    assert read(from_spss(tmp_path, {"q": labels}))[:2] == (ACCEPTANCE, [0, 1, 2, 3, 4, -1, -1])


def test_the_user_hears_where_a_guess_was_overruled():
    assert read(ordered(ACCEPTANCE))[2] == set()
    assert read(ordered(["Disagree", "Don't know", "Agree"]))[2] == {"declared_point_kept"}
    assert read(ordered(["Poor", "Good", "Fair", "Excellent"]))[2] == {"order_against_wording"}
    assert read(ordered(SATISFACTION[::-1]))[2] == set()


def test_categories_reordered_after_reading_beat_the_files_codes(tmp_path):
    frame = from_spss(tmp_path, {"q": {1: "Tin", 2: "Gold", 3: "Silver"}})
    frame["q"] = frame["q"].cat.reorder_categories(["Tin", "Silver", "Gold"])
    assert read(frame)[0] == ["Tin", "Silver", "Gold"]


def test_numbers_within_labels_do_not_reorder_them():
    labels = ["Worst 10", "Middle 80", "Top 20"]
    assert read(ordered(labels))[0] == labels


@pytest.mark.parametrize("labels", [SATISFACTION, ["Under 18", "18-24", "25-64", "65+"]])
def test_an_alphabetical_order_yields_to_a_known_one(labels, tmp_path):
    alphabetical = sorted([*labels, "Don't know"])
    for frame in (ordered(alphabetical), from_spss(tmp_path, {"q": dict(enumerate(alphabetical, 1))})):
        assert read(frame)[0] == labels


def test_an_alphabetical_order_makes_no_rating():
    frame = ordered(["Bronze", "Gold", "Silver"])
    variable = described(frame)
    assert (variable.type, variable.ordered) == ("nominal", False)
    assert read(frame)[2] == {"alphabetical_order"}


@pytest.mark.parametrize(
    "labels", [["A", "B", "C"], ["Grade A", "Grade B", "Grade C"], ["1st", "2nd", "3rd"]]
)
def test_lettered_and_numbered_points_are_meant_to_sort(labels):
    assert described(ordered(labels)).type == "rating"
    assert read(ordered(labels)) == (labels, [0, 1, 2], set())


@pytest.mark.parametrize("points", [12, 60])
def test_a_long_ordered_categorical_is_a_rating(points):
    labels = [first + second for first in "zyxwvu" for second in "abcdefghij"][:points]
    frame = pd.concat([ordered(labels)] * 5)
    assert bs.column_types(frame)["type"].item() == "rating"
    assert described(frame).labels == tuple(labels)


def test_a_long_list_is_nominal_if_its_file_calls_everything_ordinal(tmp_path):
    jobs = [f"job {chr(122 - i)}x" for i in range(15)]
    columns = {"q": dict(enumerate(jobs, 1)), "sex": {1: "Male", 2: "Female"}, "pet": {1: "Dog", 2: "Cat"}}
    by_default = described(from_spss(tmp_path, columns))
    assert (by_default.type, by_default.ordered) == ("nominal", False)
    looked_over = from_spss(tmp_path, columns, {"q": "ordinal", "sex": "nominal", "pet": "nominal"})
    assert described(looked_over).type == "rating"


def test_segments_that_differ_at_the_low_end_of_a_declared_scale_are_found(tmp_path):
    rng = np.random.default_rng(0)
    segment = rng.integers(2, size=400)
    shares = np.array([[0.45, 0.35, 0.1, 0.06, 0.04], [0.04, 0.06, 0.4, 0.3, 0.2]]).cumsum(axis=1)
    codes = pd.DataFrame(
        1 + (rng.random((400, 6, 1)) > shares[segment, None]).sum(axis=-1), columns=list("abcdef")
    )
    labelled = codes.apply(lambda column: pd.Categorical.from_codes(column - 1, ACCEPTANCE, ordered=True))
    bs.write(labelled, tmp_path / "s.sav")
    fit = bs.segment(tmp_path / "s.sav", k=2)
    bare = bs.LatentClass([bs.Ordinal(list("abcdef"))]).fit(codes, k=2)
    assert fit.log_likelihood == pytest.approx(bare.log_likelihood, abs=1e-3)
    assert abs(np.corrcoef(fit.membership.iloc[:, 0], segment)[0, 1]) > 0.9
