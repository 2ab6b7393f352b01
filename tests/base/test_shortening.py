import csv
import itertools

import numpy as np
import pytest

from bayesseg.base.shortening import shortened
from bayesseg.base.wording import some

# Those of a table on the command line, a plot's rows, a tree's nodes, a legend and a heat map's columns.
ROOMS = [(60, 1), (52, 3), (27, 3), (24, 2), (11, 4)]


def questions(reference, study):
    with (reference / "studies" / f"{study}.csv").open(encoding="utf-8", errors="replace") as file:
        stems, items = itertools.islice(csv.reader(file), 2)
    if study != "starwars":
        return list(dict.fromkeys(stems))
    # A stem stands only over the first of its items, which are in the second line.
    stems = itertools.accumulate(stems, lambda before, stem: stem or before)
    return [f"{stem} - {item}" for stem, item in zip(stems, items, strict=True)]


def assert_fit_and_differ(names, width, lines):
    short = shortened(names, width, lines)
    assert len({tuple(text.split()) for text in short}) == len(set(names))
    assert all(len(line) <= width for text in short for line in text.split("\n"))
    assert all(text.count("\n") < lines for text in short)
    return short


@pytest.mark.parametrize(("width", "lines"), ROOMS)
@pytest.mark.parametrize("study", ["food", "starwars", "thanksgiving"])
def test_real_questions_fit_and_differ_without_being_numbered(reference, study, width, lines):
    short = assert_fit_and_differ(questions(reference, study), width, lines)
    assert not any(text.endswith("(2)") for text in short)


@pytest.mark.parametrize(
    ("study", "stem", "separator", "count"),
    [
        ("food", "Please rate", "cuisine of", 40),
        ("starwars", "Please state", " - ", 14),
        ("thanksgiving", "Which of these", " - ", 24),
    ],
)
def test_the_items_of_real_batteries_survive_whole(reference, study, stem, separator, count):
    names = questions(reference, study)
    battery = {
        name: short for name, short in zip(names, shortened(names, 60), strict=True) if name.startswith(stem)
    }
    assert len(battery) >= count
    for name, short in battery.items():
        assert short.endswith(name.rpartition(separator)[2].strip())


def test_the_same_item_under_two_real_stems(reference):
    names = [name for name in questions(reference, "starwars") if "Episode" in name]
    for name, short in zip(names, shortened(names, 60), strict=True):
        assert short.split()[0] == name.split()[0]
        assert short.endswith(name.partition("Episode ")[2])


def test_a_grid_that_differs_in_two_places_in_the_middle():
    cells = list(itertools.product(["Blue Bottle", "Costa", "Tim Hortons"], ["price", "friendly staff"]))
    names = [
        f"Thinking about your most recent visit to {brand} in the last twelve months, how satisfied were you "
        f"with its {aspect} compared with other places where you buy coffee?"
        for brand, aspect in cells
    ]
    for (brand, aspect), short in zip(cells, shortened(names, 45), strict=True):
        assert brand in short
        assert aspect in short


def test_a_message_tells_real_questions_apart(reference):
    names = questions(reference, "food")
    assert len({some([name]) for name in names}) == len(names)
    assert all(country in some(names[3:]) for country in ("Algeria", "Argentina", "Belgium"))
    assert some([" yes", names[3]]).startswith("' yes', 'Please rate")


def test_names_without_spaces():
    names = [f"how_much_do_you_like_{dish}_when_it_is_served_at_home" for dish in ("soup", "stew")]
    assert shortened(names, 24) == ["how_much_do_…soup_…home", "how_much_do_…stew_…home"]
    assert_fit_and_differ(["问" * 70 + letter + "题" * 70 for letter in "甲乙"], 30, 1)


def test_a_name_alone_keeps_its_beginning_and_end():
    (text,) = shortened(["How far do you agree with this " * 20 + "number 17?"], 30, 3)
    assert text.startswith("How far do you agree")
    assert text.endswith("number 17?")


def test_names_that_fit_are_unchanged_and_repeats_stay_alike():
    long = "one two three four five six"
    first, again, *rest = shortened([long, long, "Yes", "", "Yes"], 12)
    assert first == again
    assert rest == ["Yes", "", "Yes"]
    assert shortened([], 12) == []


def test_names_that_read_alike_are_numbered():
    assert shortened(["a b", "a  b", "a b (2)"], 20)[0] == "a b"
    assert_fit_and_differ(["a b", "a  b", "a b (2)", "W" * 80, "W" * 81, "W" * 100], 11, 1)


def test_names_from_a_tiny_vocabulary_always_fit_and_differ():
    rng = np.random.default_rng(0)
    names = [" ".join(rng.choice(["a", "bb", "c" * 25], rng.integers(1, 14))) for _ in range(60)]
    for width, lines in [*ROOMS, (10, 1)]:
        assert_fit_and_differ(names, width, lines)
