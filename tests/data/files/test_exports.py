import pytest

from bayesseg.data.files import read

QUALTRICS = """StartDate,ResponseId,Duration (in seconds),Q1,Q2_1,Q2_2,Q3,Q2_DO
Start Date,Response ID,Duration (in seconds),"How likely,
really?",Which? - Tea,Which? - Coffee,Where?,Which? - Display Order
"{""ImportId"":""startDate""}","{""ImportId"":""_recordId""}","{""ImportId"":""duration""}",\
"{""ImportId"":""QID1""}","{""ImportId"":""QID2"",""choiceId"":""1""}",\
"{""ImportId"":""QID2"",""choiceId"":""2""}","{""ImportId"":""QID3""}","{""ImportId"":""QID2_DO""}"
2024-01-01,R_1,61,4,1,,"1,3",1|2
2024-01-02,R_2,75,2,,1,2,2|1
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_qualtrics(saved, encoding):
    frame = read(saved(QUALTRICS, encoding=encoding))
    assert frame["Q1"].tolist() == [4, 2]
    assert frame["Q3"].tolist() == ["1,3", "2"]
    assert frame.attrs["questions"]["Q1"] == "How likely,\nreally?"
    assert frame.attrs["metadata"] == ["StartDate", "ResponseId", "Duration (in seconds)", "Q2_DO"]
    assert frame.attrs["tick_sets"] == {"Q2": ["Q2_1", "Q2_2"]}


@pytest.mark.parametrize("ids", ["", "{'ImportId': 'responseId'},{'ImportId': 'set'},{'ImportId': 'QID1'}\n"])
def test_legacy_qualtrics(saved, ids):
    frame = read(saved(f"V1,V2,Q1\nResponseID,ResponseSet,How likely?\n{ids}R_1,Default,4\nR_2,Default,2\n"))
    assert frame["Q1"].tolist() == [4, 2]
    assert frame.attrs["metadata"] == ["V1", "V2"]


def test_surveymonkey(saved):
    frame = read(
        saved(
            "Respondent ID,Collector ID,Age?,Drinks?,,,Rate,,Why?\n"
            ",,Response,Tea,Coffee,Other (please specify),Price,Taste,Open-Ended Response\n"
            "11,5,18-24,Tea,,,1,2,\n"
            "12,5,25-34,Tea,Coffee,Milk,4,5,Habit\n"
        )
    )
    assert frame["Rate - Taste"].tolist() == [2, 5]
    assert frame["Age?"].tolist() == ["18-24", "25-34"]
    assert frame.attrs["metadata"] == ["Respondent ID", "Collector ID"]
    assert frame.attrs["tick_sets"] == {"Drinks?": ["Drinks? - Tea", "Drinks? - Coffee"]}


def test_ordinary_columns_are_not_metadata(saved):
    assert read(saved("id,Status,Progress\n1,Married,3\n2,Single,4\n")).attrs["metadata"] == []


def test_a_real_qualtrics_export(reference):
    frame = read(reference / "formats" / "qualtrics_pizza_maxdiff.csv")
    assert frame.shape == (6, 78)
    assert len(frame.attrs["metadata"]) == 12
    assert frame.attrs["questions"]["Q1_3"].endswith("Arugula")
