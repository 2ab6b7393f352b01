"""The order of rating labels in English, such as ``Disagree`` and ``Strongly agree``, from their words."""

import re
from collections.abc import Mapping, Sequence, Set
from functools import lru_cache

# A column's answers by their degree and stem.
type _Graded = Mapping[tuple[str, str], str]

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
# So many answers can be a whole scale. Fewer are more likely the used part of a longer one.
_FEWEST_FOR_SCALE = 4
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
# The rank of each qualifier, from none of a quality to the most. The bare word ranks as "".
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
# The low word of a pair, and its high one.
_OPPOSITES = {
    "poor": "good",
    "bad": "good",
    "worse": "better",
    "difficult": "easy",
    "hard": "easy",
    "low": "high",
    "negative": "positive",
    "oppose": "support",
    "false": "true",
    "less": "more",
    "no": "yes",
}
_NEGATIONS = ("dis", "un", "in", "im", "ir")
# The adjectives that are another one with such a prefix, and yet not its opposite.
_FALSE_NEGATIONS = re.compile(
    r"in(valuable|estimable|famous|flammable|formative|habitable|tense|different)|impassioned|unnerved"
)
_FIVE_DEGREES = ("not at all", "slightly", "moderately", "very", "extremely")


def worded_scale(labels: Sequence[str], battery: Sequence[Sequence[str]] = ()) -> list[str] | None:
    """The labels from low to high, with any point that the wording shows to be unused; None if unknown.

    `battery` holds the scales of the questions asked alongside, longest first.
    They may show a point that this one lacks.
    """
    label_of = {_words(label): label for label in labels}
    if len(label_of) < len(labels):
        return None
    alone = _scale(label_of)
    for wider in battery:
        wider_words = [_words(label) for label in wider]
        if len(wider) > len(alone or ()) and _is_part_of(label_of.keys(), wider_words):
            return [label_of.get(words, label) for words, label in zip(wider_words, wider, strict=True)]
    return alone


def is_negative(label: str) -> bool:
    """Whether a label lies on the low side of a two-sided scale, as ``Very dissatisfied`` and ``Poor`` do."""
    _, stem = _degree_and_stem(_words(label))
    return _is_negative_stem(stem) or stem == "terrible"


def is_utmost(label: str) -> bool:
    """Whether no degree lies beyond this one, as none does beyond ``Always`` and ``Strongly agree``."""
    words = _words(label)
    degree, _ = _degree_and_stem(words)
    return words in ("always", "never") or degree == "strongly" or _DEGREES[degree] > _DEGREES["very"]


def is_balanced(points: Sequence[str]) -> bool:
    """Whether a scale runs from a degree of one word to the same degree of its opposite."""
    (first, low), (last, high) = (_degree_and_stem(_words(point)) for point in (points[0], points[-1]))
    return first == last != "" and (_opposes(low, high) or _opposes(high, low))


def shares_words(labels: Sequence[str], points: Sequence[str]) -> bool:
    """Whether any of the labels has the word that a scale's end grades, as ``Agree up to a point`` has."""
    stems = {_degree_and_stem(_words(point))[1] for point in (points[0], points[-1])}
    return any(stem in _words(label).split() for label in labels for stem in stems)


@lru_cache(1024)
def _words(label: str) -> str:
    """A label in lower case, without its numbers and marks, and in the usual one of its synonyms."""
    expanded = re.sub(r"n['\u2019]t\b", " not", label.casefold())
    words = " ".join(re.findall(r"[a-z]+", expanded))
    return _SYNONYMS.get(words, words)


def _is_part_of(answers: Set[str], scale: Sequence[str]) -> bool:
    """Whether the answers are those of a longer scale, of which some points went unused."""
    if not answers <= set(scale):
        return False
    places = sorted(map(scale.index, answers))
    skipped = places[-1] - places[0] + 1 - len(places)
    # Five points whose wording recurs among seven are a scale of their own.
    return len(places) < _FEWEST_FOR_SCALE or skipped <= 1


def _scale(label_of: Mapping[str, str]) -> list[str] | None:
    """The scale that one column's labels show by themselves. `label_of` has them by their `_words`."""
    if len(label_of) < 2:
        return None
    points = _on_a_ladder(list(label_of)) or _graded(list(label_of))
    if points is None:
        return None
    return [label_of.get(words, words.capitalize()) for words in points]


def _on_a_ladder(answers: list[str]) -> list[str] | None:
    ladder = next((ladder for ladder in _LADDERS if set(answers) <= set(ladder)), None)
    if ladder is None:
        return None
    places = sorted(map(ladder.index, answers))
    between = ladder[places[0] : places[-1] + 1]
    one_unused = len(answers) >= _FEWEST_FOR_SCALE and len(between) == len(answers) + 1
    if one_unused and len(ladder) <= _LONGEST_STANDARD:
        return between
    return [ladder[place] for place in places]


def _degree_and_stem(words: str) -> tuple[str, str]:
    """``"very useful"`` as ``("very", "useful")``. The stem of an intention is yes or no."""
    if intent := _INTENT.fullmatch(words):
        is_negated = {"not", "no"} & set(intent[2].split())
        return intent[1], "no" if is_negated else "yes"
    match = _GRADED.fullmatch(words)
    assert match is not None  # every part of the pattern is optional
    if match["before"] == "not" and words.endswith(" at all"):
        return "not at all", match["stem"].removesuffix(" at all")
    return match["before"] or match["after"] or "", match["stem"]


def _graded(answers: list[str]) -> list[str] | None:
    """Degrees of one word (``slightly useful``), or of a word and its opposite, around at most one neutral."""
    neutral = [words for words in answers if _NEUTRAL.fullmatch(words)]
    graded = {_degree_and_stem(words): words for words in answers if words not in neutral}
    ranked = {(_DEGREES[degree], stem) for degree, stem in graded}
    has_ties = len(ranked) + len(neutral) < len(answers)
    if len(neutral) > 1 or has_ties:
        return None
    stems = sorted({stem for _, stem in graded})
    degrees = sorted({degree for degree, _ in graded}, key=_DEGREES.__getitem__)
    if len(stems) == 1:
        return _degrees_of_one_word(graded, stems[0], degrees, neutral)
    if len(stems) == 2:
        return _degrees_of_opposites(graded, stems, degrees, neutral)
    return None


def _degrees_of_one_word(
    graded: _Graded, stem: str, degrees: list[str], neutral: list[str]
) -> list[str] | None:
    if not neutral:
        lacks_one = len(degrees) == len(_FIVE_DEGREES) - 1 and set(degrees) < set(_FIVE_DEGREES)
        return _spelled(graded, stem, _FIVE_DEGREES if lacks_one else degrees)
    points = _spelled(graded, stem, degrees)
    is_one_side = _DEGREES[degrees[0]] > _DEGREES["not very"] and len(points) < _FEWEST_FOR_SCALE
    if is_one_side:
        return [*points[::-1], *neutral] if _is_negative_stem(stem) else [*neutral, *points]
    if len(points) % 2:
        return None
    middle = len(points) // 2
    return [*points[:middle], *neutral, *points[middle:]]


def _degrees_of_opposites(
    graded: _Graded, stems: list[str], degrees: list[str], neutral: list[str]
) -> list[str] | None:
    low, high = stems if _opposes(*stems) else stems[::-1]
    if not _opposes(low, high) or degrees[0].startswith("not"):
        return None
    below = [degree for degree in degrees if (degree, low) in graded]
    above = [degree for degree in degrees if (degree, high) in graded]
    # As in Unimportant, Slightly important, Important, Very important.
    one_sided = below == [""] and len(above) > 2 and not neutral
    # The sides mirror each other, unless each has as many degrees in words of its own.
    if len(below) != len(above) and not one_sided:
        below = above = degrees
    return [*_spelled(graded, low, below)[::-1], *neutral, *_spelled(graded, high, above)]


def _spelled(graded: _Graded, stem: str, degrees: Sequence[str]) -> list[str]:
    """These degrees of a word as the column spells them, or as it would if anyone had chosen them."""
    return [graded.get((degree, stem), f"{degree} {stem}".strip()) for degree in degrees]


def _is_negative_stem(stem: str) -> bool:
    return stem.startswith(("dis", "un")) or stem in _OPPOSITES


def _opposes(low: str, high: str) -> bool:
    """Whether `low` is the opposite of `high`, by a word of its own or by a prefix."""
    is_prefixed = low in [prefix + high for prefix in _NEGATIONS]
    return _OPPOSITES.get(low) == high or (is_prefixed and not _FALSE_NEGATIONS.fullmatch(low))
