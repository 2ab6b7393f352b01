import json
import struct

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from bayesseg.data.files import read, read_chunks


@pytest.fixture
def column(tmp_path):
    def make(values, labels, **options):
        path = tmp_path / "survey.sav"
        pyreadstat.write_sav(
            pd.DataFrame({"q": values}), path, variable_value_labels={"q": labels}, **options
        )
        return read(path)

    return make


@pytest.mark.parametrize(
    ("values", "labels", "codes"),
    [
        ([2, 1, 2], {3: "Agree", 1: "Disagree", 2: "Neutral"}, {"Disagree": 1, "Neutral": 2, "Agree": 3}),
        ([1, 2, 5], {1: "Low", 5: "High"}, {"Low": 1, "2": 2, "3": 3, "4": 4, "High": 5}),
        ([1, 2, 9], {1: "Low", 3: "High", 9: "Don't know"}, {"Low": 1, "2": 2, "High": 3, "Don't know": 9}),
        ([1, 2, 5], {1: "A", 2: "B", 5: "C"}, {"A": 1, "B": 2, "C": 5}),
        ([1, 2, 3], {1: "Other", 2: "B", 3: "Other"}, {"Other (1)": 1, "B": 2, "Other (3)": 3}),
    ],
)
def test_labels_are_categories_in_the_order_of_their_codes(column, values, labels, codes):
    frame = column(values, labels)
    assert list(frame["q"].cat.categories) == list(codes)
    assert frame.attrs["codes"]["q"] == codes
    assert [codes[label] for label in frame["q"]] == values


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([0, 35, 100, 62], {0: "Cold", 100: "Warm"}),
        ([0, 1, 2, 3], {0: "None"}),
        ([1, 2.5, 5], {1: "Low", 5: "High"}),
        ([1, 2, 3], {81: "Left over", 82: "from another question"}),
    ],
)
def test_quantities_with_a_few_labels_stay_numbers(column, values, labels):
    assert column(values, labels)["q"].tolist() == values


def test_missing_codes(column):
    frame = column(
        [1, 2, 8, 9, -1], {1: "A", 2: "B", 9: "Refused"}, missing_ranges={"q": [{"lo": 8, "hi": 9}, -1]}
    )
    assert frame["q"].cat.codes.tolist() == [0, 1, -1, -1, -1]
    assert list(frame["q"].cat.categories) == ["A", "B"]
    assert column([34, 71, 99], {99: "Refused"})["q"].tolist() == [34, 71, 99]


def test_labelled_text(column):
    frame = column(["m", "f", "", "x"], {"m": "Male", "f": "Female"}, missing_ranges={"q": ["x"]})
    assert frame["q"].astype("str").fillna("-").tolist() == ["Male", "Female", "-", "-"]


def test_the_declared_weight(tmp_path):
    path = tmp_path / "survey.sav"
    pyreadstat.write_sav(pd.DataFrame({"id": ["a" * 20], "why": ["b" * 600], "q": [1.0], "w": [0.5]}), path)
    assert "weight" not in read(path).attrs
    content = bytearray(path.read_bytes())
    content[76:80] = content[68:72]  # the weight's slot becomes the last of a row
    assert struct.unpack("<i", content[76:80])[0] > 4
    path.write_bytes(content)
    assert read(path).attrs["weight"] == "w"


def test_stata_written_by_pandas(tmp_path):
    path = tmp_path / "survey.dta"
    rating = pd.Categorical(["Low", "High", None], ["Low", "High"])
    written = pd.DataFrame({"id": ["007", "8", ""], "q": rating, "x": [1.5, np.nan, 2], "n": [1, 2, 3]})
    written.to_stata(path, write_index=False, variable_labels={"q": "How much?"}, version=118)
    frame = read(path)
    pd.testing.assert_frame_equal(frame, written.replace("", np.nan))
    assert frame.attrs["questions"] == {"q": "How much?"}


def test_real_spss_files(reference):
    carers = read(reference / "formats" / "efc.sav")
    assert carers.isna().sum().sum() == 547 + 168
    assert list(carers["c83cop2"].cat.categories) == ["Never", "Sometimes", "Often", "Always"]
    assert carers["e17age"].max() < 120
    assert json.loads(json.dumps(carers.attrs)) == carers.attrs
    eggs = read(reference / "formats" / "eggs_responses.sav")
    assert list(eggs.attrs["tick_sets"].values()) == [[f"Q1_{letter}" for letter in "BCDEFGHI"]]


@pytest.mark.parametrize("rows", [1, 4, 5, 12])
@pytest.mark.parametrize("name", ["a.sav", "packed.sav", "a.zsav", "a.dta"])
def test_blocks_are_typed_by_the_whole_file(tmp_path, monkeypatch, name, rows):
    monkeypatch.setattr("bayesseg.data.files.labelled._BLOCK_CELLS", 1)
    late = {
        "quantity": [1.0] * 10 + [57, 99],
        "scale": [1.0, 5] * 5 + [3, 1],
        "gap": [2.0] * 11 + [np.nan],
        "text": [""] * 11 + ["x"],
        "date": pd.to_datetime([None] * 11 + ["2020-02-03"]),
    }
    labels = {"quantity": {1: "One"}, "scale": {1: "Low", 5: "High"}}
    options = {"packed.sav": {"row_compress": True}, "a.zsav": {"compress": True}}.get(name, {})
    write = pyreadstat.write_dta if name.endswith("dta") else pyreadstat.write_sav
    write(pd.DataFrame(late), tmp_path / name, variable_value_labels=labels, **options)
    whole, pieces = read(tmp_path / name), list(read_chunks(tmp_path / name, rows=rows))
    assert list(whole["quantity"]) == late["quantity"] and len(whole["scale"].cat.categories) == 5
    assert all(piece.dtypes.equals(whole.dtypes) and piece.attrs == whole.attrs for piece in pieces)
    pd.testing.assert_frame_equal(pd.concat(pieces), whole)
