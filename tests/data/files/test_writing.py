import csv
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from bayesseg.base.errors import DataError
from bayesseg.base.notice import SegmentationWarning
from bayesseg.data.files import limits, read, read_chunks, write, write_chunks

FORMATS = ["csv", "tsv", "xlsx", "sav", "parquet"]
TABLE = pd.DataFrame(
    {
        "id": ["007", "008", "9", "10", "11", "12"],
        "said": ["=1+1", "@home", "'=x", "- none -", 'O\'Brien, "é"\n<b>', "{=A1}"],
        "gap": ["a", None, "None", "N/A", "+44 20", "http://a.example"],
        "change": [-1.5, 0.1, np.nan, 1e-12, 1 / 3, 2.0],
        "count": [-3, 0, 1, 2, 3, 123456789012],
    }
)


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_table_comes_back_as_it_was(tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    before = TABLE.copy()
    write(TABLE.set_index("id"), path)
    assert_frame_equal(read(path), TABLE)
    write_chunks([TABLE[:1], TABLE[1:2], TABLE[2:]], path)
    assert_frame_equal(pd.concat(read_chunks(path, rows=4)), TABLE)
    assert_frame_equal(TABLE, before)


@pytest.mark.parametrize("suffix", FORMATS)
def test_other_types(tmp_path, suffix):
    frame = pd.DataFrame(
        {
            "long": [2**62 + 1, 3],
            "nullable": pd.array([1, None], dtype="Int64"),
            "mixed": [1, "a"],
            "segment": pd.Categorical([2, "Loyal"]),
            "day": pd.to_datetime(["2024-01-02", None]),
            "flag": pd.array([True, None], dtype="boolean"),
            "empty": [None, None],
            1: [np.inf, 0.5],
        }
    )
    write(frame, tmp_path / f"out.{suffix}")
    back = read(tmp_path / f"out.{suffix}")
    assert [str(back[name][0]) for name in ("long", "mixed", "segment")] == [str(2**62 + 1), "1", "2"]
    assert pd.Timestamp(back["day"][0]) == pd.Timestamp("2024-01-02")
    assert back.iloc[1].isna().tolist() == [False, True, False, False, True, True, True, False]


def test_no_text_becomes_a_formula(tmp_path):
    frame = TABLE.assign(**{"=name": pd.Categorical(["=2"] * 6)})
    write(frame, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert {cell for cell in cells if cell.startswith(tuple("=+-@"))} == {"-1.5", "-3"}
    assert read(tmp_path / "out.csv")["=name"][0] == "=2"
    write(frame, tmp_path / "out.xlsx")
    sheet = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet
    assert b"hyperlink" not in sheet


def test_spss_keeps_codes_and_questions(tmp_path):
    frame = pd.DataFrame(
        {"q": pd.Categorical(["No", "Yes", None], ["Yes", "No", "New"]), "P(1) to": 0.5, "Q": 1}
    )
    frame.attrs = {"codes": {"q": {"Yes": 1, "No": 5}}, "questions": {"q": "Do you?"}}
    with pytest.warns(SegmentationWarning, match="P_1_to"):
        write(frame, tmp_path / "out.sav")
    raw, meta = pyreadstat.read_sav(tmp_path / "out.sav")
    assert raw["q"].tolist()[:2] == [5, 1]
    assert meta.variable_value_labels == {"q": {1: "Yes", 5: "No", 6: "New"}}
    assert meta.column_names_to_labels == {"q": "Do you?", "P_1_to": "P(1) to", "Q_2": "Q"}


def test_a_label_cut_for_spss_is_quoted_only_as_personal(tmp_path):
    with pytest.warns(SegmentationWarning) as caught:
        write(pd.DataFrame({"why": pd.Categorical(["My own words " * 20])}), tmp_path / "out.sav")
    notice = caught[0].message.notice
    assert (notice.code, notice.columns) == ("spss_labels_cut", ("why",))
    assert "own words" in notice and "own words" not in notice.impersonal()
    assert read(tmp_path / "out.sav")["why"][0] == ("My own words " * 20)[:120].strip()


@pytest.mark.parametrize("suffix", ["sav", "parquet"])
def test_a_real_labelled_file_survives(reference, tmp_path, suffix):
    frame = read(reference / "formats" / "efc.sav")
    write(frame, tmp_path / f"out.{suffix}")
    back = read(tmp_path / f"out.{suffix}")
    assert_frame_equal(back, frame)
    # The declared missing codes were written as gaps, so an SPSS file declares none.
    assert {"missing_ranges": frame.attrs["missing_ranges"]} | back.attrs == frame.attrs


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_failure_leaves_the_earlier_file(tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    path.write_text("earlier")
    with pytest.raises(DataError, match="differ in their columns"):
        write_chunks([TABLE, TABLE[["id"]]], path, overwrite=True)
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", ["xlsx", "sav", "parquet"])
def test_a_file_cut_short_is_refused(tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    write(TABLE, path)
    content = path.read_bytes()
    for size in (0, 100, len(content) // 2, len(content) - 40):
        path.write_bytes(content[:size])
        with pytest.raises(DataError, match=path.name):
            read(path)


def test_refusals(tmp_path, monkeypatch):
    with pytest.raises(DataError, match="must end in"):
        write(TABLE, tmp_path / "out.doc")
    with pytest.raises(DataError, match="Characters in a cell"):
        write(pd.DataFrame({"a": ["x" * 40_000]}), tmp_path / "out.xlsx")
    monkeypatch.setattr(limits, "EXCEL_ROWS", 5)
    with pytest.raises(DataError, match="Rows in an Excel sheet"):
        write(TABLE, tmp_path / "out.xlsx")
