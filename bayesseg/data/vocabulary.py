"""How surveys spell a gap, no answer, yes and no; and how long their rating scales are."""

import re

# The points of 0 to 10, the longest rating scale in common use.
SCALE_POINTS = 11

# A gap in any column, in lower case.
BLANKS = frozenset({"", "#n/a", "#null!"})
# How R, SPSS and pandas write a gap. Among words these may be answers, as NA is for North America.
GAPS_AMONG_NUMBERS = frozenset({".", "NA", "NaN", "nan"})
# No number, in lower case. N/A is a gap where numbers are wanted, and an answer to a nominal question.
NO_NUMBERS = BLANKS | {gap.casefold() for gap in GAPS_AMONG_NUMBERS} | {"n/a", "null"}

# In a file, where the whole column and its quotes can be seen:
# Missing in every column unless it is quoted, as R writes it. Only the parser can tell, and makes it a null.
BARE_MISSING = "NA"
# Missing in every column.
SPREADSHEET_ERRORS = ("#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NV")
# Missing among numbers and booleans, but possible answers among words.
MISSING_AMONG_NUMBERS = (".", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>")

BOOLEANS = {"true": "1", "false": "0"}
NOT_TICKED = "(not ticked)"
YES = frozenset({"1", "yes", "y", "x", "checked", "selected", "ticked"})
NO_PREFIX = "no to "
NO = frozenset(
    {"0", "no", "n", "unchecked", "not selected", "not mentioned", "not quoted", "not ticked", NOT_TICKED}
)

_MARKS = (".", "-", "?")
# "Na" is a word in Portuguese and Polish, and "Null" in German, so these count only where they stand alone.
_SHORT_FORMS = r"(?<!\w )(na|nan|(?-i:null|NULL))(?! \w)"
# A question that stands alone has no battery to show its no-answer, so the commonest other languages are known.
_ELSEWHERE = (
    r"wei(ß|ss) (ich )?nicht|keine angabe|(je )?ne sai[st] pas|no (sabe|s[eé]|contesta)|n[ãa]o (sabe|sei|respondeu)"
    r"|non s[ao]|weet (ik )?niet|nie wiem"
    r"|(je )?pr[eé]f[eèi]\w+ (n[ãa]o|non?|ne pas) (responder|dizer|decir\w*|contestar|r[ié]s?pond\w+)"
)
_CANNOT_ANSWER = (
    r"do ?n.?t know|dk|no (answer|opinion)|unsure|missing|unknown|skipped|n/a"
    r"|not (answered|applicable|asked|stated|sure)|can(no|.)?t (say|choose|tell|rate)"
    rf"|does ?n.?t apply|{_SHORT_FORMS}|{_ELSEWHERE}"
)
_WILL_NOT_ANSWER = r"refus(ed|al)|(refused?|(prefer|rather) not) (to )?(say|answer|respond|disclose|state)"
_NO_EXPERIENCE = r"(never|not|\w+n.t) (used|heard|tried)"
# Searched for within a label, so it also finds real answers such as "Would refuse".
NO_ANSWER = re.compile(rf"(?i)\b({_CANNOT_ANSWER}|refus\w*|(prefer|rather) not|{_NO_EXPERIENCE})\b")
_SUBJECT = r"(i |i.m |i am |i.d |i.ve )?(would |have )?"
_WHOLLY_NO_ANSWER = re.compile(
    rf"(?i){_SUBJECT}({_CANNOT_ANSWER}|{_WILL_NOT_ANSWER})( to me| given| values?| enough( to \w+)?)?"
)
_OPENS_AS_NO_ANSWER = re.compile(rf"(?i){_SUBJECT}({_CANNOT_ANSWER}|{_WILL_NOT_ANSWER}|{_NO_EXPERIENCE})\b")
_BETWEEN_PHRASES = re.compile(r"(?i)(?<!\bn)/|[-\u2013,;:=()\[\]]| or ")
# What stands beside a no-answer without changing its sense, such as instructions to the interviewer.
_ASIDES = ("", "other", "vol", "volunteered", "spontaneous", "do not read")


def is_yes(key: str) -> bool:
    """Whether an answer, as its `answer_key`, means yes or ticked."""
    return key in YES


def is_no(key: str) -> bool:
    """Whether an answer, as its `answer_key`, means no or not ticked. ``NO TO: Tea`` is one such label."""
    return key in NO or key.startswith(NO_PREFIX)


def mentions_no_answer(label: object) -> bool:
    """Whether a label holds words for no answer anywhere. That is enough only where nothing is declared."""
    return isinstance(label, str) and (bool(NO_ANSWER.search(label)) or label.strip() in _MARKS)


def is_no_answer(label: object) -> bool:
    """Whether a label as a whole means no answer, as ``9. Don't know / Refused`` does and ``Would refuse`` not."""
    if not mentions_no_answer(label):
        return False
    phrases = _phrases(str(label))
    if str(label).strip() in _MARKS or _WHOLLY_NO_ANSWER.fullmatch(phrases[0]):
        return True
    return any(map(_WHOLLY_NO_ANSWER.fullmatch, phrases)) and all(map(NO_ANSWER.search, phrases))


def may_be_no_answer(label: object) -> bool:
    """Whether a label opens as a no-answer does, or has one as a part, as ``Unfamiliar (N/A)`` has.

    Such a label, like ``Never used`` or ``Don't know it``, may also be a lowest point.
    """
    if not mentions_no_answer(label):
        return False
    phrases = _phrases(str(label))
    return bool(_OPENS_AS_NO_ANSWER.match(phrases[0])) or any(map(_WHOLLY_NO_ANSWER.fullmatch, phrases))


def _phrases(label: str) -> list[str]:
    """The parts of a label between its slashes, commas and brackets, without numbers. There is at least one."""
    parts = (" ".join(part.strip(" .!+0123456789").split()) for part in _BETWEEN_PHRASES.split(label))
    return [part for part in parts if part.casefold() not in _ASIDES] or [label]
