"""The order of rating labels in English, such as ``Disagree`` and ``Strongly agree``, from their words."""

import re
from collections.abc import Sequence
from functools import lru_cache

NO_ANSWER = re.compile(
    r"(?i)\b(do ?n.?t know|do not know|dk|refus\w*|no (answer|opinion)|unsure|missing|unknown|skipped|n/?a|nan|null"
    r"|not (answered|applicable|asked|stated|sure)|(prefer|rather) not|can(no|.)?t (say|choose|tell|rate)"
    r"|does ?n.?t apply|(never|not|\w+n.t) (used|heard|tried)|weiß nicht|keine angabe)\b"
)
# Whole scales, low to high. The first one that holds all of a column's labels is taken.
_LADDERS = [
    text.split(", ")
    for text in (
        "never, sometimes, often, always",
        "never, sometimes, usually, always",
        "never, rarely, sometimes, often, always",
        "never, rarely, sometimes, often, very often",
        "never, almost never, very rarely, rarely, occasionally, sometimes, about half the time, fairly often, "
        "often, very often, usually, almost always, always",
        "never, less often, yearly, monthly, fortnightly, weekly, several times a week, daily, several times a day",
        "poor, fair, good, very good, excellent",
        "very poor, poor, fair, good, very good",
        "very poor, poor, average, good, very good",
        "terrible, very poor, poor, below average, fair, average, above average, good, very good, excellent",
        "none, very low, low, medium, high, very high",
        "not at all, very little, a little, somewhat, a moderate amount, quite a bit, a lot, a great deal",
    )
]
# A longer ladder only lists the wordings in use, of which a scale takes a few.
_LONGEST_STANDARD = 5
_SYNONYMS = {
    "seldom": "rarely",
    "hardly ever": "almost never",
    "frequently": "often",
    "very frequently": "very often",
    "most of the time": "usually",
    "all the time": "always",
    "all of the time": "always",
    "once a year": "yearly",
    "once a month": "monthly",
    "once a week": "weekly",
    "a few times a week": "several times a week",
    "once a day": "daily",
    "every day": "daily",
    "awful": "terrible",
    "very bad": "very poor",
    "bad": "poor",
    "ok": "average",
    "okay": "average",
    "acceptable": "average",
    "moderate": "medium",
}
_DEGREES = {
    word: rank
    for rank, words in enumerate(
        (
            "not at all",
            "not",
            "not very|not so|not too|not really|not that",
            "slightly|a little|a bit|mildly|possibly",
            "somewhat|tend to|partly|partially",
            "fairly|rather",
            "moderately",
            "quite|mostly|probably",
            "",
            "very|strongly|much|highly|a lot",
            "extremely|completely|totally|entirely|fully|definitely|very strongly|a great deal",
        )
    )
    for word in words.split("|")
}
_ANY_DEGREE = "|".join(sorted(filter(None, _DEGREES), key=len, reverse=True))
_GRADED = re.compile(rf"(?:(?P<before>{_ANY_DEGREE})(?: |$))?(?P<stem>.*?)(?: (?P<after>{_ANY_DEGREE}))?")
_INTENT = re.compile(r"(?:would |will )?(definitely|probably|possibly)\b(.*)")
_NEUTRAL = re.compile(
    r"neutral|neither\b.*|undecided|indifferent|mixed|average|(about )?the same|no change|maybe"
    r"|(might|may) or (might|may) not\b.*"
)
_OPPOSITES = {
    **{"poor": "good", "bad": "good", "worse": "better", "difficult": "easy", "hard": "easy", "low": "high"},
    **{"negative": "positive", "oppose": "support", "false": "true", "less": "more", "no": "yes"},
}
_NEGATIONS = ("dis", "un", "in", "im", "ir")
_FIVE_DEGREES = ("not at all", "slightly", "moderately", "very", "extremely")


def worded_scale(labels: Sequence[str], battery: Sequence[Sequence[str]] = ()) -> list[str] | None:
    """The labels from low to high, with any point that the wording shows to be unused; None if unknown.

    `battery` holds the scales of the questions asked alongside, longest first.
    They may show a point that this one lacks.
    """
    own, spelled = _scale(labels), {_words(label): label for label in labels}
    if len(spelled) < len(labels):
        return None
    for wider in battery:
        words = [_words(label) for label in wider]
        if len(wider) > len(own or ()) and spelled.keys() <= set(words):
            places = sorted(map(words.index, spelled))
            # Five points whose wording recurs among seven are a scale of their own.
            if len(places) < 4 or places[-1] - places[0] <= len(places):
                return [spelled.get(text, label) for text, label in zip(words, wider, strict=True)]
    return own


@lru_cache(1024)
def _words(label: str) -> str:
    text = " ".join(re.sub(r"[^a-z]+", " ", re.sub(r"n['\u2019]t\b", " not", label.casefold())).split())
    return _SYNONYMS.get(text, text)


def _scale(labels: Sequence[str]) -> list[str] | None:
    spelled = {_words(label): label for label in labels}
    if len(spelled) < max(len(labels), 2):
        return None
    points = _on_a_ladder(list(spelled)) or _graded(list(spelled))
    return points and [spelled.get(words, words.capitalize()) for words in points]


def _on_a_ladder(words: list[str]) -> list[str] | None:
    for ladder in _LADDERS:
        if set(words) <= set(ladder):
            places = sorted(map(ladder.index, words))
            between = ladder[places[0] : places[-1] + 1]
            one_gap = len(ladder) <= _LONGEST_STANDARD and len(between) == len(words) + 1 > 4
            return between if one_gap else [ladder[place] for place in places]
    return None


def _degree_and_stem(words: str) -> tuple[str, str]:
    if intent := _INTENT.fullmatch(words):
        return intent[1], "no" if {"not", "no"} & set(intent[2].split()) else "yes"
    found = _GRADED.fullmatch(words)
    assert found is not None
    if found["before"] == "not" and words.endswith(" at all"):
        return "not at all", found["stem"].removesuffix(" at all")
    return found["before"] or found["after"] or "", found["stem"]


def _graded(words: list[str]) -> list[str] | None:
    """Degrees of one word (``slightly useful``), or of a word and its opposite, around at most one neutral."""
    neutral = [text for text in words if _NEUTRAL.fullmatch(text)]
    graded = {_degree_and_stem(text): text for text in words if text not in neutral}
    stems = sorted({stem for _, stem in graded})
    distinct = len({(_DEGREES[degree], stem) for degree, stem in graded}) + len(neutral) == len(words)
    if len(neutral) > 1 or not distinct or not 1 <= len(stems) <= 2:
        return None
    degrees = sorted({degree for degree, _ in graded}, key=_DEGREES.__getitem__)
    if len(stems) == 1:
        if len(degrees) == 4 and not neutral and set(degrees) < set(_FIVE_DEGREES):
            degrees = list(_FIVE_DEGREES)
        points = [graded.get((degree, stems[0]), f"{degree} {stems[0]}".strip()) for degree in degrees]
        if not neutral:
            return points
        if _DEGREES[degrees[0]] > _DEGREES["not very"] and len(points) < 4:
            # One side of a two-sided scale.
            negative = stems[0].startswith(("dis", "un")) or stems[0] in _OPPOSITES
            return [*points[::-1], *neutral] if negative else [*neutral, *points]
        return (
            None if len(points) % 2 else [*points[: len(points) // 2], *neutral, *points[len(points) // 2 :]]
        )
    low, high = stems if _opposes(*stems) else stems[::-1]
    if not _opposes(low, high) or degrees[0].startswith("not"):
        return None
    sides = [[degree for degree in degrees if (degree, stem) in graded] for stem in (low, high)]
    # The sides mirror each other, unless each has as many degrees in words of its own.
    one_sided = sides[0] == [""] and len(sides[1]) > 2 and not neutral
    if len(sides[0]) != len(sides[1]) and not one_sided:
        sides = [degrees, degrees]
    below, above = (
        [graded.get((degree, stem), f"{degree} {stem}".strip()) for degree in side]
        for stem, side in zip((low, high), sides, strict=True)
    )
    return [*below[::-1], *neutral, *above]


def _opposes(low: str, high: str) -> bool:
    return _OPPOSITES.get(low) == high or low in [prefix + high for prefix in _NEGATIONS]
