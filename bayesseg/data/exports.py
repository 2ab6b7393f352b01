"""What survey software adds to an export: columns of its own, and responses that were only tests."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.data.numbers import number_in


class _Program(NamedTuple):
    """A survey program. All three fields are patterns, of which the first two match a `plain_name`.

    Attributes
    ----------
    marks : tuple of str
        An export is this program's if it has a column for each. One name alone could be a questionnaire's own.
    own : str
        The program's columns.
    affix : str
        What it adds to a question's name, for timers and display orders. It is searched for in the name.
    """

    marks: tuple[str, ...]
    own: str
    affix: str = "(?!)"


QUALTRICS = _Program(
    ("responseid", "startdate|recordeddate|responseset|distributionchannel"),
    "startdate|enddate|status|responsetype|ipaddress|progress|duration(inseconds)?|finished|recordeddate"
    "|responseid|recordid|responseset|recipient(lastname|firstname|email)|external(data)?reference"
    "|distributionchannel|location(latitude|longitude|accuracy)|userlanguage|name|emailaddress",
    r"^DO-[QB]|_DO(_.+)?$|_(MAXDIFF|CBCONJOINT)$|^Q(ID)?\d.*_(?i:Browser|Version|Operating.System|OS|Resolution)$"
    r"|^Q_(URL|DataPolicy|Recaptcha|RelevantID|BallotBox|Language|TotalDuration|Duplicate|Straightlining)"
    r"|_(?i:First.Click|Last.Click|Page.Submit|Click.Count)$",
)
SURVEYMONKEY = _Program(
    ("collector(id|nm)",),
    r"respondentid|collector(id|nm)|startdate|enddate|date(created|modified)|ipaddress|emailaddress"
    r"|firstname|lastname|custom(data)?\d*",
)
_SOSCI = _Program(
    ("questnnr", r"case|mode|started|lastpage|time\d+|timesum"),
    r"case|serial|ref|questnnr|mode|language|started|time\d+|time(sum|rsi)|mailsent|lastdata|status|finished"
    r"|qviewer|lastpage|maxpage|missing|missrel|deg(time|miss|rade)",
)
_UNIPARK = _Program(
    ("lfdn|externallfdn", "dispcode|tester"),
    r"(external)?lfdn|tester|dispcode|lastpage|quality|duration|browser|referer|devicetype|quota(assignment)?"
    r"|quotarejectedid|pagehistory|[hv]flip|outputmode|javascript|flash|sessionid|language|cleaned|ats|datetime"
    r"|dateof(lastaccess|firstmail)|rts\d+",
)
_PROGRAMS = (
    QUALTRICS,
    SURVEYMONKEY,
    _SOSCI,
    _UNIPARK,
    _Program(  # LimeSurvey
        ("lastpage|startlanguage", "submitdate|datesubmitted|seed|datestamp"),
        r"id|responseid|submitdate|datesubmitted|lastpage|startlanguage|seed|token|startdate|datestarted"
        r"|datestamp|datelastaction|ipaddr(ess)?|refurl|referrerurl|interviewtime|totaltime"
        r"|(group|question)time.+",
    ),
    _Program(  # Alchemer
        ("timestarted", "datesubmitted"),
        "responseid|timestarted|datesubmitted|status|contactid|legacycomments|language|referer|sessionid"
        "|useragent|extended(referer|useragent)|tags|ipaddress|longitude|latitude",
    ),
    _Program(  # Decipher
        ("record", "uuid", "markers|qtime|vlist"),
        "record|uuid|date|startdate|markers|status|qtime|vlist|list|vos|vbrowser|vmobile(device|os)|vdropout"
        "|vterm|session|source|declang|useragent|dcua|url|ipaddress",
    ),
    _Program(  # KoboToolbox and ODK
        ("submissiontime|submissiondate", "uuid|(meta)?instanceid|key"),
        "start|end|today|deviceid|id|uuid|key|(meta)?instanceid|submission(time|date)|validationstatus|notes"
        "|status|submittedby|submitter(id|name)|(form)?version|tags|index|attachments(present|expected)|edits",
    ),
    _Program(  # Typeform
        ("networkid", "submitdateutc|startdateutc"),
        "|networkid|(start|stage|submit)dateutc|responsetype|tags",
    ),
    _Program(  # QuestionPro
        ("responsestatus", "timetakentocompleteseconds|seqnumber"),
        r"responseid|responsestatus|ipaddress|timestamp\w*|duplicate|timetakentocompleteseconds|seqnumber"
        r"|externalreference|customvariable\d+|respondentemail|emaillist",
    ),
)
_SAWTOOTH_PREFIX = "sys_"
# Legacy Qualtrics files name a timer's columns as they do answers, and tell only in the question text.
_TIMER_OR_BROWSER = re.compile(
    r"-\s*(First Click|Last Click|Page Submit|Click Count)$|^Browser Meta Info\s*-|Meta Info\s*-\s*\w"
)

# Qualtrics's Status is a sum of flags, of which these are preview, test and spam. 4 is imported, 16 offline.
_TEST_FLAGS = 1 | 2 | 8
# Status is translated, but the distribution channel and an SPSS file's codes are not, and are read as well.
_TEST_STATUS = re.compile(
    r"(?i)preview|test|spam|vorschau|vista previa|prueba|no deseado|aperçu|indésirable|anteprima|visualiza|voorbeeld"
)


def plain_name(name: str) -> str:
    """Return a column name in lower case, without spaces and punctuation, as all of a program's formats share it."""
    return re.sub(r"[\W_]", "", name).lower()


def export_metadata(names: Iterable[str], questions: Mapping[str, str] | None = None) -> list[str]:
    """Return the bookkeeping columns, if the names or their `questions` show which program exported them."""
    questions = questions or {}
    plain = plain_names(names, questions)
    own = {name for program in _programs_of(plain) for name in own_columns(program, plain)}
    own |= {name for name in plain if _TIMER_OR_BROWSER.search(questions.get(name, ""))}
    if "interviewtime" in plain.values():  # LimeSurvey then has Q1Time for each question Q1 or Q1[item]
        codes = {re.split(r"[\[._]", name)[0] for name in plain}
        own |= {name for name in plain if name.endswith("Time") and name.removesuffix("Time") in codes}
    return [name for name in plain if name in own or name.startswith(_SAWTOOTH_PREFIX)]


def plain_names(names: Iterable[str], questions: Mapping[str, str]) -> dict[str, str]:
    """Return what each column is called, as a `plain_name`."""
    plain = {}
    for name in filter(None, names):
        if re.fullmatch(r"V\d+", name):  # legacy Qualtrics files name these in the question text
            plain[name] = plain_name(questions.get(name, name))
        else:  # LimeSurvey can write a code and a text, as in "seed. Seed"
            plain[name] = plain_name(re.sub(r"^([a-z]{2,}|groupTime\d+)\. .*", r"\1", name))
    return plain


def own_columns(program: _Program, plain: Mapping[str, str]) -> list[str]:
    """Return the columns that a program adds, given that the export is its own."""
    return [
        name for name in plain if re.fullmatch(program.own, plain[name]) or re.search(program.affix, name)
    ]


def _programs_of(plain: Mapping[str, str]) -> list[_Program]:
    def has(mark: str) -> bool:
        return any(map(re.compile(mark).fullmatch, plain.values()))

    return [program for program in _PROGRAMS if all(map(has, program.marks))]


def marked_as_tests(frame: pd.DataFrame) -> Array:
    """Whether the survey software marks each row as a preview, a test or spam.

    The frame need not come from `read`. A column counts only beside others that show which program wrote it,
    so a questionnaire's own ``Status`` never does.

    Returns
    -------
    ndarray of bool, shape (rows,)
    """
    names = [name for name in frame.columns if isinstance(name, str)]
    plain = plain_names(names, frame.attrs.get("questions", {}))
    programs = _programs_of(plain)
    is_test = np.zeros(len(frame), bool)
    for name, called in plain.items():
        if QUALTRICS in programs and called in ("status", "responsetype"):
            answers = _coded_answers(frame, name)
            is_test |= answers.isin([text for text in answers.unique() if _is_test_status(text)]).to_numpy()
        elif QUALTRICS in programs and called == "distributionchannel":
            is_test |= _coded_answers(frame, name).isin(["preview", "test"]).to_numpy()
        elif _SOSCI in programs and called == "mode":
            is_test |= _coded_answers(frame, name).isin(["pretest", "admin", "debug"]).to_numpy()
        elif _UNIPARK in programs and called == "tester":
            is_test |= _coded_answers(frame, name).isin(["1", "2", "1.0", "2.0"]).to_numpy()
    return is_test


def _coded_answers(frame: pd.DataFrame, name: Name) -> pd.Series:
    """Return a column as text in lower case, with the file's codes in place of its value labels."""
    codes = {label: str(code) for label, code in frame.attrs.get("codes", {}).get(name, {}).items()}
    return frame[name].astype("str").replace(codes).fillna("").str.strip().str.lower()


def _is_test_status(status: str) -> bool:
    code = number_in(status)
    return bool(int(code) & _TEST_FLAGS if np.isfinite(code) else _TEST_STATUS.search(status))
