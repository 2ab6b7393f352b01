"""No writer replaces another kind of file, and a full disk is an error."""

import csv
import errno
import gc
import tempfile
import zipfile
from contextlib import contextmanager

import pandas as pd
import pyarrow.parquet
import pyreadstat
import pytest
import xlsxwriter

import bayesseg as bs
from bayesseg.data.files.own_tables import MARK

PEOPLE = bs.datasets.coffee(120)
TABLE = pd.DataFrame({"id": [1, 2, 3], "größe": [1.5, None, 3], "=why not": ['a "b"\nc', "d,e", None]})
FORMATS = ["csv", "tsv", "xlsx", "sav", "parquet"]


@pytest.fixture(scope="module")
def writers():
    """By the name of its file, each writer with the kind that it makes."""
    model = bs.LatentClass(["channel", "brand", "cups"])
    search = model.search(PEOPLE, k=[2], criterion="bic", starts=2)
    fit = search.best
    tool = bs.typing_tool(fit, questions=2)
    return {
        "fit.nc": ("saved", fit.save),
        "search.nc": ("saved", search.save),
        "tool.nc": ("saved", tool.save),
        "tool.xlsx": ("tool", lambda path, **options: tool.to_excel(path, rows=2, **options)),
        "tool.sql": ("query", lambda path, **options: tool.to_sql(path=path, **options)),
        "report.xlsx": ("report", lambda path, **options: bs.report(fit, path, **options)),
    } | {f"table.{end}": (end, lambda path, **options: bs.write(PEOPLE, path, **options)) for end in FORMATS}


def test_each_writer_replaces_its_own_kind_and_no_other(writers, tmp_path):
    made = {"foreign": b"id,age\n1,30\n"}
    for name, (kind, write) in writers.items():
        (tmp_path / name).touch()  # an empty file holds nothing to lose
        write(tmp_path / name)
        write(tmp_path / name)
        made[kind] = (tmp_path / name).read_bytes()
    for name, (own, write) in writers.items():
        path = tmp_path / name
        for content in (content for kind, content in made.items() if kind != own):
            path.write_bytes(content)
            with pytest.raises(bs.DataError, match=f"{name} exists.*overwrite=True"):
                write(path)
            assert path.read_bytes() == content
        write(path, overwrite=True)
        assert path.read_bytes() != content
    assert {path.name for path in tmp_path.iterdir()} == set(writers)


def test_a_page_that_is_no_report_is_kept(writers, tmp_path):
    (tmp_path / "index.html").write_text("<!DOCTYPE html><p>Made with bayesseg</p>")
    with pytest.raises(bs.DataError, match="not a report"):
        writers["report.xlsx"][1]([tmp_path / "new.xlsx", tmp_path / "index.html"])
    assert not (tmp_path / "new.xlsx").exists()


@pytest.mark.parametrize("name", ["tool.xlsx", "report.xlsx", "table.xlsx"])
def test_a_workbook_that_was_saved_again_holds_somebodys_work(writers, tmp_path, name):
    write = writers[name][1]
    write(tmp_path / name)
    with zipfile.ZipFile(tmp_path / name) as ours, zipfile.ZipFile(tmp_path / "edited.xlsx", "w") as edited:
        for part in ours.namelist():
            edited.writestr(part, ours.read(part).replace(b">12.0000<", b">16.0300<"))
    with pytest.raises(bs.DataError, match="exists"):
        write(tmp_path / "edited.xlsx")


def sheet_called_data(frame, path):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Data").write_row(0, 0, frame.columns)


EXPORTS = {
    "pandas.csv": lambda frame, path: frame.to_csv(path, index=False),
    "excel.csv": lambda frame, path: frame.to_csv(path, encoding="utf-8-sig", lineterminator="\r\n"),
    "all_quoted.csv": lambda frame, path: frame.to_csv(path, encoding="utf-8-sig", quoting=csv.QUOTE_ALL),
    "readr.csv": lambda _, path: path.write_bytes('\ufeff"id","größe"\n1,NA\n'.encode()),
    "data.xlsx": sheet_called_data,
    "readstat.sav": lambda frame, path: pyreadstat.write_sav(frame.iloc[:, :2], path, row_compress=True),
    "pandas.parquet": lambda frame, path: frame.to_parquet(path, index=False),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_another_programs_table_is_kept(tmp_path, name):
    EXPORTS[name](TABLE, path := tmp_path / name)
    before = path.read_bytes()
    for table in (TABLE, TABLE.iloc[:, :2], PEOPLE):
        with pytest.raises(bs.DataError, match="not a table"):
            bs.write(table, path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("suffix", FORMATS)
def test_an_earlier_table_is_replaced_whatever_its_columns(tmp_path, suffix):
    dated = TABLE.assign(day=pd.Timestamp("2024-03-01", tz="Asia/Tokyo"), tiny=-1e-30, yes=True)
    for table in (dated, PEOPLE, TABLE[:0], TABLE):
        bs.write(table, tmp_path / f"table.{suffix}")
    assert list(bs.read(tmp_path / f"table.{suffix}")["id"]) == [1, 2, 3]


def test_a_long_text_table_is_known_by_its_start(tmp_path):
    table = pd.DataFrame({"id": range(3000), "why": 'so, "it"\ngoes ' * 70})
    bs.write(table, tmp_path / "long.csv")
    bs.write(TABLE, tmp_path / "long.csv")


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "sav", "parquet"])
def test_a_doubtful_table_gives_way_only_to_the_same_columns(tmp_path, monkeypatch, suffix):
    texts = pd.DataFrame({"=first name": ["Zoë"], "city": ["Łódź"]})
    with monkeypatch.context() as patch:
        patch.setattr("bayesseg.data.files.writing.MARK", "")
        patch.setattr("bayesseg.data.files.spss_writer.MARK", "")
        bs.write(texts, path := tmp_path / f"unmarked.{suffix}")
    with pytest.raises(bs.DataError, match="exists"):
        bs.write(TABLE, path)
    bs.write(texts, path)
    assert suffix != "parquet" or MARK.encode() in pyarrow.parquet.read_schema(path).metadata


@contextmanager
def room_for(size):
    """No file can grow past this size, as on a disk that fills up."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_full_disk_is_an_error_that_leaves_the_earlier_file(writers, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for name, (_, write) in writers.items():
        write(path := tmp_path / name)
        before = path.read_bytes()
        for size in (100, len(before) // 2, len(before) - 20):
            with pytest.raises(bs.DataError, match=f"{name}: .*disk space") as raised, room_for(size):
                write(path)
            assert isinstance(raised.value, OSError) and raised.value.errno == errno.EFBIG
            assert path.read_bytes() == before
    del raised
    gc.collect()
    assert {path.name for path in tmp_path.iterdir()} == set(writers)
