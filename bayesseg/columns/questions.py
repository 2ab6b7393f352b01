"""The questions behind a table's columns, found from their structure. A question's columns get one type."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

import numpy as np

from bayesseg.base.arrays import Name
from bayesseg.columns.batteries import FEWEST_ITEMS, Batteries
from bayesseg.columns.bookkeeping import describes_people
from bayesseg.columns.excerpt import Excerpt
from bayesseg.columns.number_types import Guess, type_of_numbers
from bayesseg.columns.rating_scales import rating_points
from bayesseg.columns.spread import rankings, single_choices
from bayesseg.columns.stems import stem_of
from bayesseg.columns.variable import CLOSED, QUANTITIES
from bayesseg.data.table import Table
from bayesseg.stats.weighted import weighted_quantile

type Kind = Literal["ratings", "answers", "ticks", "measures", "ranking", "podium", "choice"]

# Without a stem, so many yes-or-no columns in a row are a battery. Fewer are as likely single questions.
_FEWEST_UNNAMED = 5
# If this share of a battery's items are plainly amounts, the others are too, with a shorter tail by chance.
_AMOUNTS = 0.25
# Unnamed neighbours are amounts of one kind only if their upper deciles are within this ratio.
_SAME_MAGNITUDE = 30


@dataclass(frozen=True)
class SurveyQuestion:
    """Columns that were asked together. It is `evident` unless they may only happen to be neighbours."""

    kind: Kind
    columns: tuple[Name, ...]
    evident: bool = True


def find_rankings(
    excerpt: Excerpt, guesses: Mapping[Name, Guess], declared: Collection[Name]
) -> list[SurveyQuestion]:
    """They come first, since ranks would mislead the test of which codes are ratings."""
    types = _answer_types(excerpt.table, guesses)
    types = {name: type for name, type in types.items() if name not in declared or type == "rank"}
    found = rankings(excerpt, types)
    return [
        SurveyQuestion("ranking" if hold_ranks else "podium", tuple(names)) for names, hold_ranks in found
    ]


def _answer_types(table: Table, guesses: Mapping[Name, Guess]) -> dict[Name, str]:
    """Of the columns that hold one answer a cell, in the order of the file."""
    usable = {name: guess.type for name, guess in guesses.items() if guess.rule not in ("faulty", "lists")}
    in_order = dict.fromkeys([*table.frame.columns, *usable])
    return {name: usable[name] for name in in_order if usable.get(name) in (*CLOSED, *QUANTITIES)}


def find_questions(
    excerpt: Excerpt,
    guesses: Mapping[Name, Guess],
    declared: Collection[Name],
    known: Sequence[SurveyQuestion],
) -> list[SurveyQuestion]:
    """The `known` questions and all others. Columns whose type was `declared` are in no single choice."""
    table = excerpt.table
    types = _answer_types(table, guesses)
    questions = list(known)

    def left(*besides: Name) -> dict[Name, str]:
        taken = {*besides, *(name for question in questions for name in question.columns)}
        return {name: type for name, type in types.items() if name not in taken}

    def stands_apart(name: Name, run: Sequence[Name]) -> bool:
        guess = guesses[name]
        if guess.rule == "rough" and sum(guesses[other].rule == "rough" for other in run) * 2 < len(run):
            return True
        return guess.rule != "follows" and describes_people(table, name)

    questions += [
        SurveyQuestion("choice", tuple(names)) for names in single_choices(excerpt, left(*declared))
    ]
    for boxes in table.frame.attrs.get("tick_sets", {}).values():
        free = left()
        if len(present := [name for name in boxes if free.get(name) in ("ticks", "binary")]) > 1:
            questions.append(SurveyQuestion("ticks", tuple(present)))
    for names, is_named in list(Batteries(excerpt, left(), stands_apart)):
        questions.append(_battery(excerpt, names, is_named, types))
    questions += list(_neighbouring_amounts(excerpt, types, left()))
    place = {name: i for i, name in enumerate(types)}
    return sorted(questions, key=lambda question: place[question.columns[0]])


def _battery(
    excerpt: Excerpt, names: Sequence[Name], is_named: bool, types: Mapping[Name, str]
) -> SurveyQuestion:
    votes = Counter(types[name] for name in names)
    kind: Kind = "answers"
    if 2 * sum(votes[type] for type in QUANTITIES) > len(names):
        stem = stem_of(names[0])
        is_firm = stem is not None and stem.kind == "firm"
        return SurveyQuestion(
            "measures", tuple(names), is_named and (is_firm or _are_alike(excerpt, names, types))
        )
    if 2 * votes["rating"] >= len(names) - votes["binary"] > 0:
        kind = "ratings"
    elif 2 * (votes["ticks"] + votes["binary"]) > len(names):
        kind = "ticks"
    has_blanks = 2 * votes["ticks"] > len(names)
    # The same three or more answers in words are no coincidence, whereas the same codes may be.
    is_worded = kind == "answers" and excerpt[names[0]].numbers is None
    is_long = len(names) >= _FEWEST_UNNAMED
    return SurveyQuestion(
        kind, tuple(names), is_named or is_long or is_worded or has_blanks or kind == "ratings"
    )


def _are_alike(excerpt: Excerpt, names: Sequence[Name], types: Mapping[Name, str]) -> bool:
    """Whether numbers are in one unit, as age, height and weight are not: all but a few of their ranges overlap."""
    if sum(types[name] != "metric" for name in names) >= max(2, _AMOUNTS * len(names)):
        return True
    tallies = [excerpt[name].tally for name in names if len(excerpt[name].tally[0])]
    if not tallies:
        return False
    low, high = np.array([weighted_quantile(*tally, np.array([0.05, 0.95])) for tally in tallies]).T
    return bool(np.quantile(low, 0.9) < np.quantile(high, 0.1))


def _neighbouring_amounts(
    excerpt: Excerpt, types: Mapping[Name, str], free: Collection[Name]
) -> Iterator[SurveyQuestion]:
    """Spending by category, under the categories' own names."""

    def is_size(name: Name) -> bool:
        values, _ = excerpt[name].tally
        is_plain = name in free and not describes_people(excerpt.table, name)
        return is_plain and types[name] in ("amount", "metric") and len(values) > 0 and values[0] >= 0

    for are_sizes, run in groupby(types, is_size):
        names = tuple(run)
        if (
            are_sizes
            and len(names) >= FEWEST_ITEMS
            and 2 * sum(types[n] == "amount" for n in names) > len(names)
        ):
            deciles = [np.quantile(excerpt[name].tally[0], 0.9) for name in names]
            if max(deciles) < _SAME_MAGNITUDE * min(deciles):
                yield SurveyQuestion("measures", names, evident=False)


def common_types(
    table: Table, excerpt: Excerpt, question: SurveyQuestion, guesses: Mapping[Name, Guess]
) -> dict[Name, Guess]:
    """The type that the question gives to each of its columns, where that is not what the column alone shows."""
    names = question.columns
    if question.kind == "ranking":
        common = dict.fromkeys(names, Guess("rank", "nobody gives two of these items the same rank"))
    elif question.kind == "podium":
        common = dict.fromkeys(names, Guess("nominal", "the items that came in one place of a ranking"))
    elif question.kind == "ratings":
        able = [name for name in names if excerpt[name].numbers is not None or rating_points(table, name)]
        common = dict.fromkeys(able, Guess("rating", "on the scale of its battery"))
    elif question.kind == "answers":
        common = dict.fromkeys(names, Guess("nominal", "unordered, as the rest of its battery is"))
        # Points that the file declares, or a known wording, are stronger evidence than the neighbours.
        common = {name: guess for name, guess in common.items() if guesses[name].rule == "bare_scale"}
    elif question.kind == "measures":
        guess = _of_measures(table, excerpt, names, guesses)
        common = dict.fromkeys(names, guess) if guess else {}
    else:
        common = {}
    return {name: guess for name, guess in common.items() if guess.type != guesses[name].type}


def _of_measures(
    table: Table, excerpt: Excerpt, names: Sequence[Name], guesses: Mapping[Name, Guess]
) -> Guess | None:
    """The type of a battery of numbers, unless they are of kinds that no one family suits."""
    votes = Counter(guesses[name].type for name in names)
    if len(votes) == 1 or any(excerpt[name].numbers is None for name in names):
        return None
    lowest = min(table.column(name).tally[0][0] for name in names if table.column(name).holds_numbers())
    if lowest >= 0 and votes["amount"] >= _AMOUNTS * len(names):
        return Guess("amount", "an amount, as the rest of its battery is")
    if lowest >= 0 and all(excerpt[name].is_whole for name in names):
        numbers = np.concatenate([np.repeat(*excerpt[name].tally) for name in names])
        pooled = type_of_numbers(*np.unique(numbers, return_counts=True), whole=True)
        if pooled.type in (*QUANTITIES, "rating"):
            return pooled._replace(reason=f"{pooled.reason}, in its battery as a whole")
    return None
