"""The extra header rows and the bookkeeping columns of Qualtrics and SurveyMonkey exports."""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress

from bayesseg.data.files.header import FileHeader, HeadRow, names_of, questions_of

# These are compared with plain names, as SPSS exports spell the same columns differently.
_QUALTRICS_NAME = re.compile(
    "startdate|enddate|status|ipaddress|progress|durationinseconds|finished|recordeddate|responseid"
    "|responseset|recipient(lastname|firstname|email)|external(data)?reference|distributionchannel"
    "|location(latitude|longitude|accuracy)|userlanguage|name|emailaddress"
)
_SURVEYMONKEY_NAME = re.compile(
    r"respondentid|collector(id|nm)|startdate|enddate|date(created|modified)|ipaddress|emailaddress"
    r"|firstname|lastname|custom(data)?\d*"
)
# Qualtrics makes the names of display orders, designs, timers and fraud checks with these affixes.
_QUALTRICS_AFFIX = re.compile(
    r"^DO-[QB]|_DO(_.+)?$|_(MAXDIFF|CBCONJOINT)$|^Q\d.*_(Browser|Version|Operating.System|Resolution)$"
    r"|^Q_(URL|DataPolicy|Recaptcha|RelevantID|BallotBox|Language|TotalDuration|Duplicate|Straightlining)"
    r"|_(First.Click|Last.Click|Page.Submit|Click.Count)$"
)
# A second row is Qualtrics's row of question texts if it has two of these, as one could be chance.
_QUALTRICS_QUESTIONS = {"responseid", "responseset", "startdate", "enddate", "recordeddate"}
_IMPORT_ID = re.compile(r"\{\s*.ImportId")
# SurveyMonkey writes these in the row of options, below a question that has a single column.
_ONE_ANSWER = ("Response", "Open-Ended Response")
_SAWTOOTH_PREFIX = "sys_"


def plain_name(name: str) -> str:
    """Return a column name in lower case, without spaces and punctuation."""
    return re.sub(r"[\W_]", "", name).lower()


def export_metadata(names: Iterable[str]) -> list[str]:
    """Return the bookkeeping columns, if the names show which program exported them."""
    plain = {name: plain_name(name) for name in names if name}
    present = set(plain.values())
    if "responseid" in present and present & {"startdate", "recordeddate", "responseset"}:
        return _qualtrics_metadata(plain)
    if present & {"collectorid", "collectornm"}:
        return [name for name in plain if _SURVEYMONKEY_NAME.fullmatch(plain[name])]
    return [name for name in plain if name.startswith(_SAWTOOTH_PREFIX)]


def _qualtrics_metadata(plain: dict[str, str]) -> list[str]:
    return [name for name in plain if _QUALTRICS_NAME.fullmatch(plain[name]) or _QUALTRICS_AFFIX.search(name)]


def qualtrics_header(rows: list[HeadRow]) -> FileHeader | None:
    """Recognise a row of names, a row of question texts and, except in legacy files, a row of import ids."""
    if len(rows) < 2:
        return None
    import_ids = next((row for row in rows[1:3] if any(map(_IMPORT_ID.match, row.cells))), None)
    if import_ids is None and len(_QUALTRICS_QUESTIONS & set(map(plain_name, rows[1].cells))) < 2:
        return None
    names = names_of(rows[0])
    last_row = 1 if import_ids is None else rows.index(import_ids)
    header = FileHeader(names, rows[: last_row + 1], lists_with_commas=True)
    if rows[1] is not import_ids:
        header.questions = questions_of(names, rows[1])

    plain = {}
    for name in filter(None, names):
        # Legacy files call their own columns V1 to V10, and name them in the second row.
        is_legacy = re.fullmatch(r"V\d+", name)
        plain[name] = plain_name(header.questions.get(name, name) if is_legacy else name)
    header.metadata = _qualtrics_metadata(plain)
    if import_ids is not None:
        header.tick_sets = _qualtrics_tick_sets(header, import_ids)
    return header


def _qualtrics_tick_sets(header: FileHeader, import_ids: HeadRow) -> dict[str, list[str]]:
    """Group the columns whose import ids name the same question, each with a choice of its own."""
    by_question = defaultdict(list)
    for name, cell in zip(header.names, import_ids.cells, strict=False):
        with suppress(ValueError, KeyError, TypeError):  # older files have ids that are not JSON
            import_id = json.loads(cell)
            if "choiceId" in import_id and name not in header.metadata:
                by_question[import_id["ImportId"]].append(name)
    return {ticks[0].rpartition("_")[0] or question: ticks for question, ticks in by_question.items()}


def surveymonkey_header(rows: list[HeadRow]) -> FileHeader | None:
    """Recognise a row of questions, in which blanks continue the last one, over a row of their options."""
    if not _is_surveymonkey(rows):
        return None
    questions, options, *below = rows
    header = FileHeader([], [questions, options])
    tick_positions: list[tuple[str, list[int]]] = []
    uses: Counter[str] = Counter()
    for position in range(max(questions.filled + options.filled) + 1):
        if questions.cell(position):
            tick_positions.append((questions.cell(position), []))
        question, ticks = tick_positions[-1]
        option = options.cell(position)
        text = f"{question} - {option}" if option and option not in _ONE_ANSWER else question
        text = unicodedata.normalize("NFC", text)
        uses[text] += 1
        name = text if uses[text] == 1 else f"{text} ({uses[text]})"  # a question can be asked twice
        header.names.append(name)
        header.questions[name] = text
        # A tick is exported as the option's text or as its number.
        if option and {row.cell(position) for row in below} <= {"", option, str(len(ticks) + 1)}:
            ticks.append(position)
    for question, ticks in tick_positions:
        if len(ticks) > 1 and any(row.cell(position) for row in below for position in ticks):
            header.tick_sets[question] = [header.names[position] for position in ticks]
    header.metadata = [name for name in header.names if _SURVEYMONKEY_NAME.fullmatch(plain_name(name))]
    return header


def _is_surveymonkey(rows: list[HeadRow]) -> bool:
    """Whether the second row has SurveyMonkey's own words, or its ids start only in the third row."""
    if len(rows) < 2 or not rows[0].cell(0):
        return False
    questions, options, *below = rows
    for position, cell in enumerate(options.cells):
        is_marker = cell in _ONE_ANSWER and questions.cell(position)
        if is_marker and all(row.cell(position) != cell for row in below):
            return True
    return (
        plain_name(questions.cell(0)) == "respondentid"
        and "collectorid" in map(plain_name, questions.cells)
        and not options.cell(0)
    )
