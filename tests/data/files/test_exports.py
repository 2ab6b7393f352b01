import pandas as pd
import pytest

from bayesseg.base.notice import SegmentationWarning
from bayesseg.data import exports, read
from bayesseg.data.exports import export_metadata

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


@pytest.mark.parametrize("header", [None, 1, 2, [1, 2], [2, 4], [1, 2, 4]])
def test_a_repeated_qualtrics_tag_under_any_header(saved, header):
    frame = read(saved(QUALTRICS.replace(",Q3,", ",Q1,").replace("Start Date", "Startdatum")), header=header)
    assert frame.iloc[:, [3, 6]].to_numpy().tolist() == [[4, "1,3"], [2, "2"]]
    assert frame.attrs["metadata"] == list(frame.columns[[0, 1, 2, 7]])


@pytest.mark.parametrize(
    ("question", "other"),
    [("Which do you drink? - ", "Other"), ("Getränke: ", "Sonstiges"), ("飲み物 - 複数可/", "その他")],
)
def test_one_row_of_questions_with_write_ins_under_repeated_names(saved, question, other):
    names = ["id", *(question + option for option in ("Tea", "Mate", "Tea - iced", other, other))]
    with pytest.warns(SegmentationWarning, match="numbered"):
        frame = read(saved(",".join(names) + f"\n1,Tea,,,{other},Kvass\n2,,,Tea - iced,,\n"))
    assert list(frame) == [*names[:5], f"{names[4]} (2)"]
    assert list(frame.attrs["questions"].values()) == names
    assert list(frame.attrs["tick_sets"].values()) == [names[1:5]]


def test_a_real_export_with_repeated_names(reference):
    frame = read(reference / "studies" / "thanksgiving.csv")
    assert frame.shape == (1058, 65)
    assert [len(ticks) for ticks in frame.attrs["tick_sets"].values()] == [14, 12, 11]


def test_legacy_timers_in_another_language_beside_a_battery(saved):
    names = "V1,V2," + ",".join(f"Q{question}_{part}" for question in (1, 2) for part in (1, 2, 3, 4))
    texts = "ResponseID,ResponseSet," + ",".join("abcdefgh")
    frame = read(saved(f"{names}\n{texts}\nR_1,x,1,2,3,4,1.204,5.871,7.113,3\nR_2,x,2,2,5,1,0,0,2.456,0\n"))
    assert frame.attrs["metadata"] == ["V1", "V2", "Q2_1", "Q2_2", "Q2_3", "Q2_4"]
    assert frame["Q2_1"].tolist() == [1.204, 0]


@pytest.mark.parametrize(
    "own",
    [
        "id,submitdate,lastpage,startlanguage,seed,interviewtime,groupTime12,tasteTime",
        "Response ID,Date submitted,Last page,Start language,Seed",
        "id. Antwort ID,submitdate. Datum Abgeschickt,lastpage. Letzte Seite,seed. Startwert",
        "CASE,QUESTNNR,MODE,STARTED,TIME001,TIME_SUM,FINISHED,LASTPAGE,MISSREL",
        "lfdn,tester,dispcode,lastpage,duration,rts6469580",
        "record,uuid,status,markers,qtime",
        "start,end,_id,_uuid,_submission_time,_index",
    ],
)
def test_other_programs_own_columns(own):
    assert export_metadata([*own.split(","), "taste", "freeTime", "region"]) == own.split(",")
    assert export_metadata(["id", "status", "mode", "quality", "seed", "duration", "start", "TIME1"]) == []


def test_limesurvey_in_any_language_and_sosci_with_its_texts(saved):
    rows = "1,2026-01-02 10:00:00,5,fi,1838220941,4\n2,,2,sv,70211,3\n"
    names = ["Vastauksen ID", "Lähetyspäivä", "Viimeinen sivu", "Aloituskieli", "Siemen"]
    assert read(saved(",".join(names) + f",Maku\n{rows}")).attrs["metadata"] == names
    frame = read(saved("CASE;QUESTNNR;A101\nInterview-Nummer;Fragebogen;Geschmack\n1;base;4\n2;base;5\n"))
    assert frame["A101"].tolist() == [4, 5] and frame.attrs["questions"]["A101"] == "Geschmack"


QUALTRICS_IDS = {"ResponseId": "R_1", "StartDate": "2026-01-02"}


@pytest.mark.parametrize(
    "columns",
    [
        QUALTRICS_IDS | {"Status": ["IP Address", "Survey Preview", "Imported Spam", "Offline"]},
        QUALTRICS_IDS | {"Status": [0, 1, 12, 16]},
        QUALTRICS_IDS | {"status": [None, 2.0, 8.0, 4.0]},
        QUALTRICS_IDS | {"Status": pd.Categorical(["IP-Adresse", "Umfragevorschau", "Spam", None])},
        QUALTRICS_IDS
        | {"Status": list("甲乙丙甲"), "DistributionChannel": ["email", "preview", "test", "qr"]},
        {"CASE": 1, "QUESTNNR": "base", "MODE": ["interview", "pretest", "admin", "interview"]},
        {"lfdn": 1, "tester": [0, 1, 2, 0]},
    ],
)
def test_responses_that_the_program_marks_as_tests(columns):
    assert exports.marked_as_tests(pd.DataFrame(columns)).tolist() == [False, True, True, False]


def test_a_status_counts_by_its_codes_and_only_in_an_export(saved):
    frame = pd.DataFrame(QUALTRICS_IDS | {"Status": pd.Categorical(["甲", "乙"])})
    frame.attrs["codes"] = {"Status": {"甲": 0, "乙": 1}}
    legacy = read(saved("V1,V2,V7\nResponseID,ResponseSet,Status\nR_1,x,0\nR_2,x,8\n"))
    assert (
        exports.marked_as_tests(frame).tolist() == exports.marked_as_tests(legacy).tolist() == [False, True]
    )
    assert not exports.marked_as_tests(pd.DataFrame({"id": [1, 2], "Status": [1, 2]})).any()
