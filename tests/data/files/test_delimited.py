import csv
import json
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from bayesseg.base.errors import DataError
from bayesseg.base.notice import SegmentationWarning
from bayesseg.data.files import delimited, dialect, limits, read, read_chunks

CLEAN = "id,q1,brand,spend\n1,1,Café,12.5\n2,5,None,1200.25\n3,3,N/A,0.5\n4,2,Zed,7.75\n"
EXPECTED = pd.DataFrame(
    {
        "id": [1, 2, 3, 4],
        "q1": [1, 5, 3, 2],
        "brand": ["Café", "None", "N/A", "Zed"],
        "spend": [12.5, 1200.25, 0.5, 7.75],
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAME = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16, big end first": ("\ufeff" + CLEAN.replace(",", "\t")).encode("utf-16-be"),
    "excel's utf-8": "\ufeff" + EUROPEAN.replace("\n", "\r\n"),
    "bars": CLEAN.replace(",", "|"),
    "empty rows and columns": CLEAN.replace("\n", ",,\r\n") + ",,,,,\r\n" * 300,
    "no last line end": CLEAN.rstrip(),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "tabs within cells": CLEAN.replace("Café", "Café\t").replace("None", "\tNone").replace("Zed", "Zed\t"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "separator line": "sep=;\n" + EUROPEAN,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "trailing separator on one row": CLEAN.replace("0.5\n", "0.5,\n"),
    "blank lines": "\n" + CLEAN.replace("\n3", "\n\n  \n3") + ",,,\n\n",
    "spaces": CLEAN.replace(",", ", ").replace("Zed", '"Zed"'),
    "accents in two pieces": CLEAN.replace("é", "e\u0301"),
    "full-width digits": CLEAN.replace("12.5", "\uff11\uff12\uff0e\uff15"),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
}
REPORTED = {
    "windows text": (CLEAN.encode("cp1252"), "Windows-1252"),
    "excel's csv": (EUROPEAN.replace("\n", "\r\n").encode("cp1252"), "Windows-1252"),
    "title": ("Wave 3\n\n" + CLEAN, "Wave 3"),
    "padded details": ("Wave 3,,,\nExported:,2024-01-05,,\n,,,\n" + CLEAN, "Exported"),
    "title and semicolons": ("Wave 3, final\n" + EUROPEAN, "Wave 3"),
    "total": (CLEAN + "Total,11,,1221\n", "Total 11"),
    "mean and total": (CLEAN + "\nMean,2.75,,305.25\nGrand total:,11,,1221\n", "2 rows"),
    "total without a label": (CLEAN + ",11,,1221\n", "11 1221"),
    "total in another language": (CLEAN + "Yhteensä,11,,1221\n", "Yhteensä"),
    "total with words": (CLEAN + "Total,11,All brands,1221\n", "All brands"),
    "total on top": (CLEAN.replace("\n1,", "\nTotal,11,,1221\n1,"), "Total"),
    "subtotal": (CLEAN.replace("\n3,", "\nNorth total,6,,1212.75\n3,"), "North total"),
    "footnote": (CLEAN + "Source: panel,,,\n", "Source"),
    "repeated header": (CLEAN.replace("\n3,", "\nid,q1,brand,spend\n3,"), "repeated headers"),
    "empty row": (CLEAN.replace("\n3,", "\n,,,\n3,"), "1 empty row"),
}


@pytest.mark.parametrize("name", SAME)
def test_everyday_forms_read_as_the_clean_file(saved, name):
    with warnings.catch_warnings(action="error"):
        assert_frame_equal(read(saved(SAME[name])), EXPECTED)
        assert_frame_equal(pd.concat(read_chunks(saved(SAME[name]), rows=3)), EXPECTED)


@pytest.mark.parametrize("name", REPORTED)
def test_what_is_left_out_is_reported(saved, name):
    content, message = REPORTED[name]
    with pytest.warns(SegmentationWarning, match=message):
        assert_frame_equal(read(saved(content)), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("3,3,N/A,0.5", "3,3"), "Line 4 has 2 fields"),
        (CLEAN.replace("N/A", "a, b"), "Line 4 has 5 fields"),
        (CLEAN.replace("0.5", '"0.5'), "Line 4 has a quotation mark"),
        (CLEAN.replace("brand", "q1"), "Line 1 repeats the column name 'q1'"),
        (CLEAN.replace("brand", ""), "Column 3 has values"),
        (CLEAN.partition("\n")[2], "Line 1 looks like answers"),
        (CLEAN.replace("\n1,", "\nNumber,Rating,Brand,EUR\n1,"), r"header=\[1, 2\]"),
        ("id;spend\n1;1.200\n2;950\n", "decimal="),
        ("id\tspend\n1\t1.200\n2\t950\n", "decimal="),
        ("id;Price, EUR\n1;12,5\n2;7,25\n", "separator="),
        ("id,a\tb\n1,c\td\n2,e\tf\n", "separator="),
        ("a\t,b\t,c\t\n1\t,2\t,3\t\n", "separator="),
        ("spend\n12,5\n7,25\n3,5\n", "separator="),
        (b"id,city\n1,\x81\x8d\n", "encoding="),
        ("id,q1", "no rows"),
        ("", "empty"),
        ("id,q1\n", "no rows"),
        (b"PK\x03\x04\x00\x00", "not plain text"),
    ],
)
def test_ambiguous_files_are_refused(saved, content, message):
    with pytest.raises(DataError, match=message):
        read(saved(content))


def test_the_remedies_work(saved):
    frame = read(saved(CLEAN.replace("\n1,", "\nNumber,Rating,Brand,EUR\n1,")), header=[1, 2])
    assert_frame_equal(frame, EXPECTED)
    assert frame.attrs["questions"]["q1"] == "Rating"
    path = saved("id;spend\n1;1.200\n2;950\n")
    assert [read(path, decimal=mark)["spend"][0] for mark in ".,"] == [1.2, 1200]
    assert read(saved("id,city\n1,Москва\n", encoding="cp1251"), encoding="cp1251")["city"][0] == "Москва"
    assert list(read(saved("1,2\n3,4\n"), header=1)) == ["1", "2"]
    assert list(read(saved("a:b\n3:4\n"), separator=":")) == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "notes"),
    [
        ('id,"a\tnote"\n1,"b\tc"\n2,"d\te"\n', ["b\tc", "d\te"]),
        ("id,note\n1,b\tc,\n2,d\te,\n", ["b\tc", "d\te"]),
        ("id,note\n1,b\tc\n2,d\te\n", ["b\tc", "d\te"]),
        ("id,q1,q2,a\tnote\n1,1,2,b\tc\n2,3,4,d\te\n", ["b\tc", "d\te"]),
        ("id\tnote\n1\ta, b, c\n2\td, e, f\n", ["a, b, c", "d, e, f"]),
        ("id;q1;q2;Price, EUR\n1;1;2;12,5\n2;3;4;7,25\n", [12.5, 7.25]),
        ('id, note\n1, "a, b"\n2, """c"", ""d"""\n', ["a, b", '"c", "d"']),
    ],
)
def test_other_separators_within_cells_are_text(saved, content, notes):
    frame = read(saved(content))
    assert frame["id"].tolist() == [1, 2]
    assert frame.iloc[:, -1].tolist() == notes


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("q\n1\n2\n", [1, 2]),
        ("q\n1;\n2\n3\n", [1, 2, 3]),
        ('q\n"a, b"\n"c;\nd"\n', ["a, b", "c;\nd"]),
        ("q\ngood; cheap\nbad\nso, so\nfine\n", ["good; cheap", "bad", "so, so", "fine"]),
        ("q\n12,5\n7\n8\n", [12.5, 7, 8]),
    ],
)
def test_one_column(saved, content, values):
    assert read(saved(content)).to_dict("list") == {"q": values}


@pytest.mark.parametrize("word", ["é", "😀😀😀", "東京", "€ ½ ©", "Ã©"])
def test_utf8_is_never_taken_for_a_code_page(saved, monkeypatch, word):
    path = saved(f"{word},b\n" + f"{word},1\n" * 20)
    for size in range(30, 42):  # the sample ends at every byte of a character
        monkeypatch.setattr(dialect, "_ENCODING_SAMPLE_BYTES", size)
        assert dialect.find_encoding(path) == "utf_8"
    assert set(read(path)[word]) == {word}


def test_an_accent_beyond_the_sample_is_refused_with_its_remedy(saved, monkeypatch):
    monkeypatch.setattr(dialect, "_ENCODING_SAMPLE_BYTES", 16)
    path = saved(CLEAN, encoding="cp1252")
    with pytest.raises(DataError, match="encoding='cp1252'"):
        read(path)
    assert_frame_equal(read(path, encoding="cp1252"), EXPECTED)


@pytest.mark.parametrize("encoding", ["utf_8", "utf_16", "utf_32", "cp1252"])
def test_an_accent_among_blocks_of_ascii_shows_the_encoding(saved, monkeypatch, encoding):
    monkeypatch.setattr(dialect, "_BLOCK_BYTES", 16)
    monkeypatch.setattr(dialect, "_ENCODING_SAMPLE_BYTES", 1024)
    for before in range(40, 56):  # the accent stands at every place in a block
        path = saved("a" * before + "é" + "a" * 40, encoding=encoding)
        assert dialect.find_encoding(path) == encoding


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 500)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES_PER_COLUMN", 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("untidy", [0, 0.2, 1])
def test_irregular_rows_far_down_keep_their_places(saved, small_blocks, encoding, untidy):
    rng = np.random.default_rng(0)
    answers = ["fine", "one, two\nthree, four", 'a "b",\r\n\r\nc', "é"]
    notes = ["plain"] * 300 + rng.choice(answers, 300).tolist()
    lines = ["id,note\n"]
    for number, note in enumerate(notes):
        ends = [",\n", ', ,""\n', ",\n\n", ",\n  \n"] if number > 250 and rng.random() < untidy else ["\n"]
        quoted = note.replace('"', '""')
        lines.append(f'{number},"{quoted}"{rng.choice(ends)}')
    path = saved("".join(lines), encoding=encoding)
    expected = pd.DataFrame({"id": range(600), "note": notes})
    assert_frame_equal(read(path), expected)
    assert_frame_equal(pd.concat(read_chunks(path, rows=70)), expected)


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ({395: '395,a,"b'}, "Line 397 has a quotation mark"),
        ({250: '250,a,"b'}, "Line 252 has a quotation mark"),
        ({300: '300,"a,b', 302: '302,"c",d'}, "Line 302 has a quotation mark"),
        ({300: '300,a,"b', 301: '301,a,"b'}, "Line 302 has a quotation mark"),
        ({20: '20,"a\nb",c', 300: "300,a"}, "Line 303 has 2 fields"),
        ({300: "300,a,b,c"}, "Line 302 has 4 fields"),
    ],
)
def test_a_fault_far_down_is_refused_with_its_line(saved, small_blocks, faults, message):
    path = saved("id,x,y\n" + "".join(faults.get(number, f"{number},a,b") + "\n" for number in range(400)))
    with pytest.raises(DataError, match=message):
        read(path)
    with pytest.raises(DataError, match=message):
        list(read_chunks(path))


@pytest.mark.parametrize("cores", [1, 2])
def test_a_line_break_at_the_end_of_a_block_loses_no_row(saved, small_blocks, monkeypatch, cores):
    monkeypatch.setattr(delimited.pa, "cpu_count", lambda: cores)
    for spanning in range(250, 310):  # more rows than a block has
        notes = ["b\n1,2,c" if number == spanning else "b" for number in range(400)]
        path = saved("id,x,y\n" + "".join(f'{number},a,"{note}"\n' for number, note in enumerate(notes)))
        assert read(path)["y"].tolist() == notes


@pytest.mark.parametrize("names", ['"id","x","y"', '\ufeff"ïd","x\r\nx","y"'])
def test_quoted_names_do_not_hide_a_lone_quotation_mark_below(saved, small_blocks, names):
    rows = [f"{number},a,b\n" for number in range(400)]
    assert len(read(saved(f"{names}\n" + "".join(rows)))) == 400
    with pytest.raises(DataError, match="has a quotation mark"):
        read(saved(f"{names}\n" + "".join(rows).replace("395,a,b", '395,a,"b')))


def test_a_late_point_among_decimal_commas_makes_text(saved):
    rows = "".join(f"{number},5;1\n" for number in range(600))
    for late in ("1.5", "1.5,5", "1,5,5"):
        assert read(saved(f"a;b\n{rows}{late};1\n"))["a"].iloc[[0, -1]].tolist() == ["0,5", late]


def test_a_header_of_very_many_lines(tmp_path):
    question = "How\n" * 500 + "much?"
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["id", question], [1, 5], [2, 4]])
    assert read(tmp_path / "a.csv").to_dict("list") == {"id": [1, 2], question: [5, 4]}


@pytest.mark.parametrize("late", ["0x1F", "NAN", "1-", "007"])
def test_what_only_resembles_a_number_stays_text(saved, late):
    assert read(saved("a,b\n" + "1,1\n" * 600 + f"{late},1\n"))["a"].iloc[-1] == late


def test_notices_keep_the_rows_they_quote_apart(saved):
    content = "Wave 3\n" + CLEAN.replace("\n3,", "\n,,,\n3,") + "Total,11,,1221\n"
    with pytest.warns(SegmentationWarning) as caught:
        read(saved(content, encoding="cp1252"))
    notices = {warning.message.notice.code: warning.message.notice for warning in caught}
    assert {code: notice.personal for code, notice in notices.items()} == {
        "encoding_assumed": "",
        "titles_left_out": "'Wave 3'",
        "summary_rows_left_out": "'Total 11 1221'",
        "empty_rows_left_out": "",
    }
    assert notices["summary_rows_left_out"].counts == ((1, "row"),)
    assert "1221" not in notices["summary_rows_left_out"].impersonal()


def test_an_unclear_mark_follows_the_other_columns(saved):
    assert read(saved("a;b\n1.200;0,5\n950;2\n"))["a"].tolist() == [1200, 950]
    assert read(saved("a;b\n1.200;0.5\n950;2\n"))["a"].tolist() == [1.2, 950]
    assert read(saved('a,b\n"1,3",1\n2,2\n'))["a"].tolist() == ["1,3", "2"]


@pytest.mark.parametrize(
    "content",
    [
        "brand,q1,q2\nShell,1,2\nBP,5,4\nShell,2,2\nTotal,3,1\n",
        "brand,q1,q2\nTotal,1,2\nBP,5,4\nShell,2,2\nTotal,3,1\n",
        "rating,q1,q2\nGood,1,2\nPoor,5,4\nGood,3,2\nAverage,3,1\n",
        "ticked,q1,q2\n,1,2\nTotal,5,4\n,5,2\nTotal,3,1\n",
        "name,q1,q2\nAda,1,2\nBo,5,4\nCy,3,2\nMax,5,4\n",
        "id,q1,q2\n1,0,1\n2,1,0\n3,0,0\n4,1,1\n",
        "id,q1,q2\na,1,2\nb,2,3\nc,3,3\nd,,\n",
        "id,q1,q2\na,Don't know,Refused\nb,2,3\nc,3,3\nd,1,1\n",
        "q1,q2\n1,2\n2,3\n3,3\nNA,NA\n",
    ],
)
def test_respondents_who_resemble_other_rows_are_kept(saved, content):
    assert len(read(saved(content))) == 4


@pytest.mark.parametrize("summary", ["Total,11,9", "Average,2.75,2.25", ",11,9"])
def test_a_summary_is_known_by_its_numbers_where_there_are_no_ids(saved, summary):
    assert len(read(saved(f"brand,q1,q2\nShell,1,2\nBP,5,4\nShell,2,2\nBP,3,1\n{summary}\n"))) == 4


def test_missing_tokens(saved):
    frame = read(saved('n,region,note\n1,"NA",.\nNA,NA,None\n.,EU,#N/A\n ,EU,N/A\n#NULL!,EU,\n'))
    assert frame["n"].isna().tolist() == [False, True, True, True, True]
    assert frame["region"].fillna("-").tolist() == ["NA", "-", "EU", "EU", "EU"]
    assert frame["note"].fillna("-").tolist() == [".", "None", "-", "N/A", "-"]
    assert frame.attrs["missing_tokens"] == {"n": ["#NULL!", ".", "NA"], "region": ["NA"], "note": ["#N/A"]}


def test_ids_stay_as_written(saved):
    frame = read(saved("a,b,c,d\n007,12345678901234567891,1.50,true\n12,3,NA,FALSE\n"), text="c")
    assert frame.to_dict("list") == {
        "a": ["007", "12"],
        "b": ["12345678901234567891", "3"],
        "c": ["1.50", "NA"],
        "d": [True, False],
    }


@pytest.mark.parametrize("separator", ",;")
def test_long_columns_of_every_kind_come_back_exactly_and_can_be_edited(tmp_path, separator):
    rng, n = np.random.default_rng(0), 25_000
    full = {
        "digit": rng.integers(0, 10, n),
        "age": rng.integers(0, 120, n),
        "signed": rng.integers(-2, 3, n),
        "balance": rng.integers(-(10**9), 10**9, n),
        "half": rng.integers(0, 9, n) / 2,
        "measure": rng.normal(size=n),
        "label": rng.choice(["Yes", "No, never", "1"], n),
    }
    frame = pd.DataFrame(full)
    frame = frame.join(frame.mask(rng.random(frame.shape) < 0.1).add_suffix(" with gaps"))
    path = tmp_path / "long.csv"
    for gap in ("", "NA", "#NULL!"):
        frame.to_csv(path, index=False, sep=separator, decimal=".,"[separator == ";"], na_rep=gap)
        back = read(path)
        assert_frame_equal(back, frame, check_exact=True)
    back.iloc[0] = back.iloc[1]


def test_row_names_are_metadata(saved):
    frame = read(saved('"","a"\n"1",5\n"2",4\n'))
    assert frame["a"].tolist() == [5, 4]
    assert frame.attrs["metadata"] == [frame.columns[0]]


@pytest.mark.parametrize("untidy", ["", "  \n"])
def test_chunks_take_their_types_from_the_whole_file(saved, untidy):
    n = 70_000
    rows = [f"{i};{i % 5};{i % 7};1.200;padding to fill several blocks\n" for i in range(1, n)]
    total = f";;{sum(i % 7 for i in range(n))};;\n"
    path = saved(
        "id;a;b;c;d\n" + "".join(rows) + untidy + "007;Don't know;;0,5;é\n" + total, encoding="cp1252"
    )
    chunks = list(read_chunks(path, rows=9_000))
    assert max(map(len, chunks)) <= 9_000
    assert chunks[0].iloc[0, :4].tolist() == ["1", "1", 1.0, 1200.0]
    assert_frame_equal(pd.concat(chunks), read(path))
    assert sum(map(len, chunks)) == n


def test_agrees_with_pandas_on_public_data(reference):
    for path in reference.glob("*.csv"):
        assert_frame_equal(read(path), pd.read_csv(path, keep_default_na=False, na_values=["", "NA"]))


def test_notes_are_plain_data_and_copies_are_independent(saved):
    frame = read(saved("a,b\nNA,1\n2,3\n"))
    assert json.loads(json.dumps(frame.attrs)) == frame.attrs == pickle.loads(pickle.dumps(frame)).attrs
    frame.copy().attrs["questions"]["a"] = "Changed"
    assert frame.attrs["questions"] == {}


def test_limits_and_absent_files(saved, monkeypatch):
    with pytest.raises(DataError, match="no file"):
        read("absent.csv")
    with pytest.raises(DataError, match="extension"):
        read(saved(CLEAN, "survey.zip"))
    with pytest.raises(DataError, match="limit of 10,000"):
        read(saved(",".join(f"q{i}" for i in range(10_001))))
    monkeypatch.setattr(limits, "FILE_BYTES", 10)
    with pytest.raises(DataError, match="limit"):
        read(saved(CLEAN))
    assert len(next(read_chunks(saved(CLEAN)))) == 4


def test_a_small_csv_imports_no_other_reader(saved):
    code = "import sys; from bayesseg.data.files import read; read(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, saved(CLEAN)], text=True).split()
    unneeded = {
        "pyreadstat",
        "python_calamine",
        "xlsxwriter",
        "pyarrow.parquet",
        "scipy",
    }
    assert not unneeded & set(loaded)


def test_any_small_grid_gives_a_table_or_a_reason(saved):
    rng = np.random.default_rng(0)
    cells = [
        "",
        " ",
        "1",
        "2",
        "007",
        "1.5",
        '"1,5"',
        "NA",
        "a",
        "Total",
        "Mean",
        '"',
        "Response",
        "inf",
        "true",
        "+1",
    ]
    for _ in range(400):
        grid = rng.choice(cells, (rng.integers(1, 7), rng.integers(1, 5)))
        separator = rng.choice(list(",;\t"))
        names = separator.join("wxyz"[: grid.shape[1]]) + "\n" if rng.random() < 0.7 else ""
        path = saved(names + "\n".join(separator.join(row) for row in grid))
        try:
            assert 0 < len(read(path)) <= len(grid)
        except DataError as error:
            assert "cannot be read as" not in str(error), path.read_text()
