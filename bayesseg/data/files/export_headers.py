"""The headers of survey software's exports: their extra rows, their questions and their tick sets."""

import json
import re
import unicodedata
from collections import defaultdict
from contextlib import suppress

import numpy as np

from bayesseg.data.exports import QUALTRICS, SURVEYMONKEY, own_columns, plain_name, plain_names
from bayesseg.data.files.header import FileHeader, HeadRow, distinct_names, names_of, questions_of
from bayesseg.data.numbers import number_in

# A second row is Qualtrics's row of question texts if it has two of these, as one could be chance.
_QUALTRICS_QUESTIONS = {"responseid", "responseset", "startdate", "enddate", "recordeddate"}
_IMPORT_ID = re.compile(r"""\{\s*.ImportId\W+([^"']*)""")
# SurveyMonkey writes these in the row of options, below a question that has a single column.
_ONE_ANSWER = ("Response", "Open-Ended Response")
# A name is a question's wording if it asks, or has more words than anyone gives a variable.
_WORDED = re.compile(r"[?\uff1f\u061f]|(\S+\s+){4}")
# What stands between a question and its option, where both are in one name.
_BEFORE_OPTION = re.compile(r"(?<=\S)(\s+[-\u2013]\s+|\s*[:/]\s*)$")
# LimeSurvey translates its first five names, but not what they hold: id, date, last page, language and seed.
_LIMESURVEY_START = re.compile(r"\d+\t(\d{4}-\d\d-\d\d [\d:]+)?\t-?\d{0,3}\t[a-z]{2,3}(-\w+)*\t\d{4,10}")
_LIMESURVEY_COLUMNS = 5


def qualtrics_header(rows: list[HeadRow]) -> FileHeader | None:
    """Recognise a row of names, a row of question texts and, except in legacy files, a row of import ids."""
    if len(rows) < 2:
        return None
    import_ids = next((row for row in rows[1:3] if any(map(_IMPORT_ID.match, row.cells))), None)
    if import_ids is None and len(_QUALTRICS_QUESTIONS & set(map(plain_name, rows[1].cells))) < 2:
        return None
    names = distinct_names(names_of(rows[0]))
    last_row = 1 if import_ids is None else rows.index(import_ids)
    header = FileHeader(names, rows[: last_row + 1], lists_with_commas=True)
    if rows[1] is not import_ids:
        header.questions = questions_of(names, rows[1])

    own = {*own_columns(QUALTRICS, plain_names(names, header.questions))}
    own.update(_timers(names, rows[last_row + 1 :]))
    if import_ids is not None:
        # Users rename columns and Qualtrics translates them, but the import ids stay.
        matches = zip(names, map(_IMPORT_ID.match, import_ids.cells), strict=False)
        ids = {name: match[1] for name, match in matches if match}
        own_ids = set(own_columns(QUALTRICS, plain_names(ids.values(), {})))
        own.update(name for name in ids if ids[name] in own_ids)
    header.metadata = [name for name in names if name in own]
    if import_ids is not None:
        header.tick_sets = _qualtrics_tick_sets(header, import_ids)
    return header


def _timers(names: list[str], below: list[HeadRow]) -> list[str]:
    """Find legacy timers in any language: seconds to the first click, the last and the submit, and a count."""
    found = []
    for start, name in enumerate(names):
        group = [f"{name.removesuffix('_1')}_{part}" for part in (1, 2, 3, 4)]
        if names[start : start + len(group)] != group:
            continue
        cells = [[number_in(row.cell(start + part)) for part in range(len(group))] for row in below]
        numbers = np.array(cells).reshape(-1, len(group))
        first, last, submit, clicks = numbers[np.isfinite(numbers).all(axis=1)].T
        # A click can be logged after the page was sent, so most rows are enough.
        in_order = (first <= last) & (last <= submit) & (submit % 1 > 0)
        if 2 * in_order.sum() > len(in_order) and not (clicks % 1).any():
            found += group
    return found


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
    texts = []
    tick_positions: list[tuple[str, list[int]]] = []
    for position in range(max(questions.filled + options.filled) + 1):
        if questions.cell(position):
            tick_positions.append((questions.cell(position), []))
        question, ticks = tick_positions[-1]
        option = options.cell(position)
        text = f"{question} - {option}" if option and option not in _ONE_ANSWER else question
        texts.append(unicodedata.normalize("NFC", text))
        # A tick is exported as the option's text or as its number.
        if option and {row.cell(position) for row in below} <= {"", option, str(len(ticks) + 1)}:
            ticks.append(position)
    names = distinct_names(texts)
    header = FileHeader(names, [questions, options], dict(zip(names, texts, strict=True)))
    for question, ticks in tick_positions:
        if len(ticks) > 1 and any(row.cell(position) for row in below for position in ticks):
            header.tick_sets[question] = [header.names[position] for position in ticks]
    header.metadata = own_columns(SURVEYMONKEY, plain_names(names, {}))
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


def are_questions(names: list[str]) -> bool:
    """Whether most names are the questions themselves, as online forms export them."""
    return 2 * sum(bool(_WORDED.search(name)) for name in names) >= sum(map(bool, names))


def named_tick_sets(names: list[str], below: list[HeadRow]) -> dict[str, list[str]]:
    """Group the columns named ``Question - Option`` that hold nothing but their option.

    Of two columns with one name, the second is the write-in of an option such as Other.
    """
    answers: dict[str, set[str]] = {}
    for position, name in enumerate(names):
        if name not in answers:
            answers[name] = {unicodedata.normalize("NFC", row.cell(position)) for row in below} - {""}
    ticked = (name.removesuffix(*found) for name, found in answers.items() if len(found) == 1)
    stems = dict.fromkeys(stem for stem in ticked if _BEFORE_OPTION.search(stem))
    sets = {
        _BEFORE_OPTION.sub("", stem): [
            name for name in answers if name.startswith(stem) and answers[name] <= {name.removeprefix(stem)}
        ]
        for stem in stems
    }
    return {question: ticks for question, ticks in sets.items() if len(ticks) > 1}


def limesurvey_columns(names: list[str], below: list[HeadRow]) -> list[str]:
    """Return the columns with which a LimeSurvey export opens, whatever language names them."""
    starts = ["\t".join(map(row.cell, range(_LIMESURVEY_COLUMNS))) for row in below]
    is_limesurvey = any(row.cell(1) for row in below) and all(map(_LIMESURVEY_START.fullmatch, starts))
    return names[:_LIMESURVEY_COLUMNS] if is_limesurvey else []
