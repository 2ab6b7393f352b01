import datetime

import pandas as pd
import pytest
import xlsxwriter

from bayesseg.base.errors import DataError
from bayesseg.base.notice import SegmentationWarning
from bayesseg.data.files import limits, read

TABLE = [["id", "q1", "spend"], ["007", 1, 0.1], ["008", "5", 1.234], ["009", None, 2]]


@pytest.fixture
def workbook(tmp_path):
    def make(corner=(0, 0), **sheets):
        path = tmp_path / "survey.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for line, row in enumerate(rows, corner[0]):
                    sheet.write_row(line, corner[1], row)
        return path

    return make


@pytest.mark.parametrize("corner", [(0, 0), (2, 1)])
def test_a_title_and_a_total_are_left_out(workbook, corner):
    with pytest.warns(SegmentationWarning) as caught:
        frame = read(workbook(corner, Data=[["Wave 3"], [], *TABLE, [], ["Total", 6, 3.334]]))
    assert f"line {corner[0] + 3}" in str(caught[0].message)
    expected = pd.DataFrame({"id": ["007", "008", "009"], "q1": [1, 5, None], "spend": [0.1, 1.234, 2]})
    pd.testing.assert_frame_equal(frame, expected)


def test_dates_and_booleans(workbook):
    frame = read(workbook(Data=[["day", "member"], [datetime.date(2024, 1, 2), True], [None, False]]))
    assert frame["day"][0] == pd.Timestamp("2024-01-02")
    assert frame["member"].tolist() == [True, False]


def test_error_cells_are_missing(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "errors.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["id", 1, 2])
        sheet.write_column(0, 1, ["q", 4])
        sheet.write_formula(2, 1, "=NA()", None, "#N/A")
    frame = read(tmp_path / "errors.xlsx")
    assert frame["q"].fillna(-1).tolist() == [4, -1]
    assert frame.attrs["missing_tokens"] == {"q": ["#N/A"]}


def test_choosing_a_sheet(workbook):
    with pytest.warns(SegmentationWarning, match="left out 'Notes'"):
        assert len(read(workbook(Empty=[], Data=TABLE, Notes=[["Fieldwork in May"]]))) == 3
    assert len(read(workbook(Notes=[["Fieldwork in May"]], Data=TABLE))) == 3
    path = workbook(Notes=[["Fieldwork", "May"]], Data=TABLE)
    with pytest.raises(DataError, match="sheet="):
        read(path)
    with pytest.raises(DataError, match="'Notes', 'Data'"):
        read(path, sheet="data")
    assert len(read(path, sheet="Data")) == len(read(path, sheet=1)) == 3


def test_limits(workbook, monkeypatch):
    with pytest.raises(DataError, match="stray cells"):
        read(workbook(Data=[*TABLE, *[[]] * 10_000, [None] * 16_000 + ["x"]]))
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1000)
    with pytest.raises(DataError, match="unpacked"):
        read(workbook(Data=TABLE))
