"""The extra header rows and the bookkeeping columns of Qualtrics and SurveyMonkey exports."""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress

from bayesseg.data.files.header import Header, Row, names_of, questions_of

# Names are compared in lower case, without spaces and punctuation, as SPSS exports spell them differently.
_QUALTRICS = re.compile(
    "startdate|enddate|status|ipaddress|progress|durationinseconds|finished|recordeddate|responseid"
    "|responseset|recipient(lastname|firstname|email)|external(data)?reference|distributionchannel"
    "|location(latitude|longitude|accuracy)|userlanguage|name|emailaddress"
)
_QUALTRICS_SUFFIX = re.compile(
    r"^DO-[QB]|_DO(_.+)?$|_(MAXDIFF|CBCONJOINT)$|^Q\d.*_(Browser|Version|Operating.System|Resolution)$"
    r"|^Q_(URL|DataPolicy|Recaptcha|RelevantID|BallotBox|Language|TotalDuration|Duplicate|Straightlining)"
    r"|_(First.Click|Last.Click|Page.Submit|Click.Count)$"
)
_SURVEYMONKEY = re.compile(
    r"respondentid|collector(id|nm)|startdate|enddate|date(created|modified)|ipaddress|emailaddress"
    r"|firstname|lastname|custom(data)?\d*"
)
_ONE_ANSWER = ("Response", "Open-Ended Response")


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def export_metadata(names: Iterable[str]) -> list[str]:
    """The bookkeeping columns, if the names show which program exported them."""
    plain = {name: plain_name(name) for name in names if name}
    present = set(plain.values())
    if "responseid" in present and present & {"startdate", "recordeddate", "responseset"}:
        return _qualtrics_metadata(plain)
    if present & {"collectorid", "collectornm"}:
        return [name for name in plain if _SURVEYMONKEY.fullmatch(plain[name])]
    return [name for name in plain if name.startswith("sys_")]  # Sawtooth's


def _qualtrics_metadata(known_as: dict[str, str]) -> list[str]:
    return [
        name
        for name, said in known_as.items()
        if _QUALTRICS.fullmatch(said) or _QUALTRICS_SUFFIX.search(name)
    ]


def qualtrics_header(rows: list[Row]) -> Header | None:
    """Names, question text and, except in legacy files, a row of import ids."""
    ids = [row for row in rows[1:3] if any(re.match(r"\{\s*.ImportId", cell) for cell in row.cells)]
    said = {plain_name(cell) for row in rows[1:2] for cell in row.cells}
    if not ids and len(said & {"responseid", "responseset", "startdate", "enddate", "recordeddate"}) < 2:
        return None
    names = names_of(rows[0])
    header = Header(names, rows[: rows.index(ids[0]) + 1 if ids else 2], decimal=".")  # "1,3" is two ticks
    if rows[1] not in ids:
        header.questions = questions_of(names, rows[1])
    # Legacy files call their own columns V1 to V10, and name them in the second row.
    header.metadata = _qualtrics_metadata(
        {n: plain_name(header.questions.get(n, n) if re.fullmatch(r"V\d+", n) else n) for n in names if n}
    )
    sets = defaultdict(list)
    for name, cell in zip(names, ids[0].cells if ids else (), strict=False):
        with suppress(ValueError, KeyError, TypeError):
            source = json.loads(cell)
            if "choiceId" in source and name not in header.metadata:
                sets[source["ImportId"]].append(name)
    header.tick_sets = {ticks[0].rpartition("_")[0] or key: ticks for key, ticks in sets.items()}
    return header


def surveymonkey_header(rows: list[Row]) -> Header | None:
    """A row of questions, in which blanks continue the last one, over a row of their options."""
    if len(rows) < 2 or not rows[0].cell(0):
        return None
    top, options, below = rows[0], rows[1], rows[2:]
    marked = any(
        cell in _ONE_ANSWER and top.cell(position) and all(row.cell(position) != cell for row in below)
        for position, cell in enumerate(options.cells)
    )
    if not marked and not (plain_name(top.cell(0)) == "respondentid" and top.filled[1:] and _has_ids(rows)):
        return None
    header = Header([], [top, options])
    groups: list[tuple[str, list[int]]] = []
    used: Counter[str] = Counter()
    for position in range(max(top.filled + options.filled) + 1):
        if top.cell(position):
            groups.append((top.cell(position), []))
        question, members = groups[-1]
        option = options.cell(position)
        text = f"{question} - {option}" if option and option not in _ONE_ANSWER else question
        text = unicodedata.normalize("NFC", text)
        used[text] += 1
        header.names.append(text if used[text] == 1 else f"{text} ({used[text]})")  # a question asked twice
        header.questions[header.names[-1]] = text
        if option and {row.cell(position) for row in below} <= {"", option, str(len(members) + 1)}:
            members.append(position)
    for question, members in groups:
        if len(members) > 1 and any(row.cell(position) for row in below for position in members):
            header.tick_sets[question] = [header.names[position] for position in members]
    header.metadata = [name for name in header.names if _SURVEYMONKEY.fullmatch(plain_name(name))]
    return header


def _has_ids(rows: list[Row]) -> bool:
    """Whether the ids start only in the third row, below a row of options."""
    return not rows[1].cell(0) and "collectorid" in map(plain_name, rows[0].cells)
