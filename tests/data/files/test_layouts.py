"""Files without names or aligned with spaces, thousands, and cells that only look like numbers or gaps."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from bayesseg.base.errors import DataError
from bayesseg.data.files import read, read_chunks, write

ALIGNED = ' id   town        paid\r\n  7   "New  York"  12.5  \r\n\r\n 12 \t Köln      1200.25\r\n'
TABLE = pd.DataFrame({"id": [7, 12], "town": ["New  York", "Köln"], "paid": [12.5, 1200.25]})


@pytest.mark.parametrize("separator", ["space", " "])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_columns_aligned_with_spaces(saved, separator, encoding):
    path = saved(ALIGNED, "a.txt", encoding)
    with pytest.raises(DataError, match="separator='space'"):
        read(path)
    assert_frame_equal(read(path, separator=separator), TABLE)
    assert_frame_equal(pd.concat(read_chunks(path, separator=separator, rows=1)), TABLE)


def test_a_gap_among_spaces_never_shifts_a_row(saved):
    assert read(saved("a b c\n1  3\n4 5 6\n"), separator=" ")["c"].tolist() == [3, 6]
    with pytest.raises(DataError, match="Line 2 has 2 fields"):
        read(saved("a  b  c\n1     3\n4  5  6\n"), separator="space")


def test_decimal_commas_among_spaces_are_no_separators(saved):
    path = saved("1  12,5  3\n2   7,25 4\n")
    with pytest.raises(DataError, match="separator='space'"):
        read(path, header=False)
    assert read(path, header=False, separator="space")["V2"].tolist() == [12.5, 7.25]


@pytest.mark.parametrize("start", ["", "\ufeff", "\n\n", "sep=;\n"])
def test_no_header(saved, start):
    path = saved(start + "7;New  York;12.5\n12;Köln;1200.25\n")
    with pytest.raises(DataError, match="header=False"):
        read(path)
    assert_frame_equal(read(path, header=False), TABLE.set_axis(["V1", "V2", "V3"], axis=1))


def test_a_sheet_without_a_header(tmp_path):
    write(pd.DataFrame({"a": ["b"], "1": [2]}), tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx", header=False).to_dict("list") == {"V1": ["a", "b"], "V2": [1, 2]}
    with pytest.raises(DataError, match="Lines count from 1"):  # to pandas, 0 is the first line
        read(tmp_path / "a.xlsx", header=0)


@pytest.mark.parametrize("separator", ",\t;")
def test_thousands_commas_follow_the_files_decimal_points(saved, separator):
    content = 'income|spend|brands\n"57,884"|12.5|"101,205"\n"120,300"|7.25|310\n'.replace("|", separator)
    frame = read(saved(content))
    assert frame["income"].tolist() == [57884, 120300] and frame["brands"].tolist() == ["101,205", "310"]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx"])
@pytest.mark.parametrize(
    "others", [{"rent": ["950", "1.200"]}, {"rent": ["2.450", "1.200"], "km": ["1,5", "0,75"]}]
)
def test_thousands_points_are_never_taken_for_decimals(tmp_path, name, others):
    write(pd.DataFrame({"id": [1, 2], **others}), tmp_path / name)
    assert read(tmp_path / name, decimal=",")["rent"][1] == 1200
    if name == "a.tsv" and "km" in others:
        assert read(tmp_path / name)["rent"][1] == 1200
    else:
        with pytest.raises(DataError, match="decimal=','"):
            read(tmp_path / name)


def test_a_sheets_own_numbers_neither_need_a_mark_nor_show_one(tmp_path):
    frame = pd.DataFrame({"size": [1.234, 950], "share": [0.5, 0.25], "rent": ["950", "1.200"]})
    write(frame, tmp_path / "a.xlsx")
    with pytest.raises(DataError, match="In 'rent', a value"):
        read(tmp_path / "a.xlsx")
    assert_frame_equal(read(tmp_path / "a.xlsx", decimal=","), frame.assign(rent=[950.0, 1200]))


@pytest.mark.parametrize("name", ["id", "RespondentID", "Kunden-ID", "case no"])
@pytest.mark.parametrize("ids", [["1.10", "1.1"], ["19E1", "190"], ["+1", "1"]])
def test_ids_are_never_rounded_into_one(saved, name, ids):
    frame = read(saved(f"{name},x\n" + "".join(f"{text},{text}\n" for text in ids)))
    assert frame[name].tolist() == ids and frame["x"].nunique() == 1


def test_telephone_numbers_are_text_and_signed_ratings_are_not(saved):
    frame = read(saved("contact,rating\n+447700900123,+2\n+15551234567,-1\n"))
    assert frame.to_dict("list") == {"contact": ["+447700900123", "+15551234567"], "rating": [2, -1]}


@pytest.mark.parametrize(
    ("content", "is_answer"),
    [
        ("x,n\nNA,1\nEMEA,\nAPAC,3\n", True),
        ("x;n\nNA;1\nZA;2\nBW;3\n", True),
        ("x,n\nNA,1\nCA,NA\nNY,3\n", False),  # NA is how this file writes a gap
        ('"x","n"\nNA,1\n"CA",2\n"NY",3\n', False),
        ("x,n\nNA,1\nYES,2\nNO,3\n", False),
        ("x,n\nNA,1\nF,2\nM,3\n", False),
        ("x,n\nNA,1\nAgree,2\nDisagree,3\n", False),
        ("x,n\nNULL,1\nA1,2\nA2,3\n", False),
        ("x\tn\n\\N\t1\nOui\t2\nNon\t3\n", False),
    ],
)
def test_a_gap_or_a_code(saved, content, is_answer):
    assert read(saved(content))["x"].notna().tolist() == [is_answer, True, True]
