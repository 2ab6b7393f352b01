"""What the names of a question's columns share, and short labels without it."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from bayesseg.base.arrays import Name

# Exports write "question - item", "question: item" or "question [item]".
_WORDED = re.compile(r"(.*?\S)(?:\s+[-\u2013]\s+|:\s+|\s?\[)\S.*", re.DOTALL)
_UP_TO_MARK = re.compile(r".*\s[-\u2013]\s")
_NUMBERED = re.compile(r"(\S*?)(?:\d+|(?<=\d)_?[A-Za-z])")
_PREFIXED = re.compile(r"([^\s_.]+)[_.]\S.*")
_QUESTION_NUMBER = re.compile(r"^[A-Za-z]{0,3}\d+\w{0,3}[.:)]\s+(?=\S)")
# Instructions are set in brackets, or in capitals at either end.
_BRACKETED = re.compile(r"\s*[\[{<][^\]}>]*[\]}>]|\s*\([A-Z]{2,} [A-Z\d .,:;-]+\)")
_SHOUTED = re.compile(
    r"^(?:[A-Z]{2,}[\s,-]+)+[A-Z\d]+[.:]\s+(?=.*[a-z])|(?<=[.?:])\s+[A-Z]{2,} [A-Z\d .,:;-]+$"
)
_EDGES = " \t-\u2013:.,;_"
# Fewer words than this at the start of several statements are a turn of phrase, such as "I like", and no stem.
_STEM_WORDS = 3


class Stem(NamedTuple):
    """The part of a name that the other columns of its question would share.

    A ``"firm"`` stem names a question, as ``Q5`` does in ``Q5_2``. A ``"serial"`` one, such as ``Q`` in ``Q5``,
    may number the whole questionnaire, and a ``"word"``, such as ``price`` in ``price_low``, may be chance.
    """

    text: str
    kind: Literal["firm", "serial", "word"]


def stem_of(name: Name) -> Stem | None:
    text = str(name).strip()
    if match := _WORDED.fullmatch(text):
        return Stem(match[1], "firm")
    if match := _NUMBERED.fullmatch(text):
        return Stem(match[1].rstrip("_."), "firm" if re.search(r"\d", match[1]) else "serial")
    if match := _PREFIXED.fullmatch(text):
        return Stem(match[1], "firm" if re.search(r"\d", match[1]) else "word")
    return None


def question_number(name: Name) -> Stem | None:
    """``Q7`` in ``Q7a1``, where both the item and a part of it follow the number."""
    match = re.fullmatch(r"([A-Za-z]+\d+)\D\S*", str(name))
    return Stem(match[1], "firm") if match else None


def question_name(names: Sequence[Name], texts: Sequence[str]) -> str:
    """What to call the question that these columns hold. `texts` are their wordings, or their names again."""
    stem, _ = split_texts(texts)
    if stem:
        return stem
    for shared in (set(map(stem_of, names)), set(map(question_number, names))):
        if len(shared) == 1 and (only := shared.pop()) and only.kind != "serial":
            return only.text.strip(_EDGES)
    return range_of(names)


def range_of(names: Sequence[Name]) -> str:
    """What a question is called for want of any stem."""
    return f"{names[0]} to {names[-1]}"


def common_start(texts: Sequence[str]) -> str:
    """The characters with which all the texts begin."""
    first, last = min(texts), max(texts)
    return first[: next((i for i, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), len(first))]


def split_texts(texts: Sequence[str]) -> tuple[str, list[str]]:
    """The wording that a question's columns share, and each one's label without it."""
    texts = [" ".join(text.split()) for text in texts]
    start = _shared(texts)
    if marked := _UP_TO_MARK.match(start):
        start = marked[0]
    end = _shared(text[len(start) :][::-1] for text in texts)[::-1]
    if not _is_stem(start):
        start = ""
    if not _is_stem(end[::-1]):
        end = ""
    items = [text[len(start) : len(text) - len(end)].strip(_EDGES) for text in texts]
    if start.endswith("[") or all(item.startswith("[") for item in items):
        items = [item.strip("[]") for item in items]
    if not all(items) or not (start or end):
        return "", [short_label(text) for text in texts]
    marked = _WORDED.fullmatch(f"{start}x")
    return short_label((marked[1] if marked else start or end).strip(_EDGES + "[]")), items


def short_label(text: str) -> str:
    """A question without its number, and without the instructions to the respondent or the interviewer."""
    bare = _QUESTION_NUMBER.sub("", " ".join(text.split()))
    bare = _SHOUTED.sub("", _BRACKETED.sub("", bare)).strip()
    if asked := re.match(r"(.{8,}?[?\uff1f\u061f])[\"']?(?:\s|$)", bare):
        bare = asked[0].strip()
    return bare or text


def _shared(texts: Iterable[str]) -> str:
    """The whole words with which nine in ten of the texts begin, so that one typo does not hide a stem."""
    ordered = sorted(texts)
    spare = len(ordered) // 10
    window = len(ordered) - spare
    common = max((common_start([ordered[i], ordered[i + window - 1]]) for i in range(spare + 1)), key=len)
    whole_words = re.match(r".*[\s\[\uff1a]", common)
    return whole_words[0] if whole_words else ""


def _is_stem(text: str) -> bool:
    """Whether shared words are many, or are set off from the item by a mark."""
    return len(text.split()) >= _STEM_WORDS or text.strip().endswith(("-", ":", "?", "[", "\u2013", "\uff1a"))
