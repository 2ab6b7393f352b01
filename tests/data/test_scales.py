import numpy as np
import pandas as pd
import pytest

from bayesseg import DataError
from bayesseg.columns.rating_scales import learn_scales, rating_points
from bayesseg.data.roles import Roles
from bayesseg.data.study import Study

AGREEMENT = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]
SCALES = [
    "|".join(AGREEMENT),
    "Strongly disagree|Disagree|Agree|Strongly agree",
    "Strongly disagree|Disagree|Somewhat disagree|Neutral|Somewhat agree|Agree|Strongly agree",
    "Disagree strongly|Disagree a little|Undecided|Agree a little|Agree strongly",
    "Very dissatisfied|Somewhat dissatisfied|Neutral|Somewhat satisfied|Very satisfied",
    "Extremely unlikely|Unlikely|Neither likely nor unlikely|Likely|Extremely likely",
    "Not at all likely|Not very likely|Somewhat likely|Very likely",
    "Not important at all|Slightly important|Moderately important|Very important|Extremely important",
    "Not at all important|Not very important|Neutral|Somewhat important|Very important",
    "Unimportant|Slightly important|Moderately important|Important|Very important",
    "Definitely would not buy|Probably wouldn't buy|Might or might not buy|Probably would buy|Definitely would buy",
    "Definitely not|Probably not|Probably|Definitely",
    "Never|Rarely|Sometimes|Often|Always",
    "Never|Seldom|Occasionally|Frequently|Most of the time",
    "Never|Monthly|Weekly|Daily",
    "Poor|Fair|Good|Very good|Excellent",
    "Terrible|Poor|Average|Good|Excellent",
    "Very difficult|Difficult|Neutral|Easy|Very easy",
    "Much worse|Somewhat worse|About the same|Somewhat better|Much better",
    "Low|Medium|High",
    "1 - Strongly disagree|2|3|4|5 - Strongly agree",
    "Strongly disagree (1)|Disagree (2)|Neutral (3)|Agree (4)|Strongly agree (5)",
    "0 = Not at all likely|1|2|3|4|5|6|7|8|9|10 = Extremely likely",
]


def table(columns, codes=None, **roles):
    frame = pd.DataFrame({name: pd.Series(values) for name, values in columns.items()})
    frame.attrs["codes"] = codes or {}
    return Study.assemble(frame, None, Roles(**roles)).people


def points(values, levels=None, **options):
    (scale,) = learn_scales(table({"q": values}, **options), ["q"], {"q": levels} if levels else {})
    return list(scale.labels)


@pytest.mark.parametrize("scale", SCALES)
def test_wordings_are_ordered_whatever_the_order_of_rows(scale):
    labels = scale.split("|")
    given = [*np.random.default_rng(0).permutation(labels * 2).tolist(), "Don't know", "N/A", None]
    for values in (given, pd.Categorical(given), pd.Categorical(given, ordered=True)):
        assert list(map(str, points(values))) == labels
        assert list(map(str, rating_points(table({"q": values}), "q"))) == labels


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([1, 2, 4, 5], [1, 2, 3, 4, 5]),
        (["1", "2.0", "5", "Don't know", "."], [1, 2, 3, 4, 5]),
        ([-2, -1, 1, 2], [-2, -1, 0, 1, 2]),
        ([0, 25, 75, 100], [0, 25, 50, 75, 100]),
        ([1, 1.5, 2.5], [1, 1.5, 2, 2.5]),
        ([AGREEMENT[i] for i in (0, 2, 3, 4)], AGREEMENT),
        ([AGREEMENT[i] for i in (1, 2, 3, 4)], AGREEMENT),
        (["Never", "Rarely", "Often", "Always"], ["Never", "Rarely", "Sometimes", "Often", "Always"]),
        (["65+", "18-24", "Under 18", "25-64"], ["Under 18", "18-24", "25-64", "65+"]),
        (["More than 5 times", "1-2 times", "3-5 times"], ["1-2 times", "3-5 times", "More than 5 times"]),
    ],
)
def test_unused_points_keep_their_place(given, expected):
    assert points(given) == expected


def test_a_battery_lends_its_points_but_not_to_a_shorter_scale():
    seven = SCALES[2].split("|")
    columns = {
        "all": AGREEMENT,
        "no middle": [AGREEMENT[i] for i in (0, 1, 3, 4)],
        "top": AGREEMENT[3:],
        "seven": seven,
        "five of seven": [seven[i] for i in (0, 1, 3, 5, 6)],
        "a": [1, 2, 3, 4, 5],
        "b": [3, 4, 5],
        "c": [1, 2, 3, 4, 5, 6, 7],
    }
    for names in (["all", "no middle", "top"], ["seven", "five of seven"], ["a", "b", "c"]):
        found = learn_scales(table(columns), names, {})
        assert [len(scale.labels) for scale in found] == [7 if n in ("seven", "c") else 5 for n in names]


def test_value_labels_give_the_order_and_lose_their_no_answer():
    codes = {"Hate it": 1, "Meh": 2, "Fine": 3, "Love it": 4, "Don't know": 9}
    values = pd.Categorical(["Love it", "Hate it", "Don't know", "Fine"], list(codes))
    assert points(values, codes={"q": codes}) == list(codes)[:4]
    assert points([4, 2, 9, 3], codes={"q": codes}) == [1, 2, 3, 4]
    assert rating_points(table({"q": values}, {"q": codes}), "q") is None


def test_no_answer_is_missing_and_never_the_top_score():
    people = table({"q": ["Agree", " AGREE", "Don\u2019t know", "Disagree", "Neutral", "Not applicable"]})
    (scale,) = learn_scales(people, ["q"], {})
    assert scale.encode(people).tolist() == [2, 2, -1, 0, 1, -1]
    assert "off the scale" in people.notes[0]


@pytest.mark.parametrize(
    ("given", "remedy"),
    [
        (["red", "green", "blue"], "levels="),
        (pd.Categorical(["Bronze", "Silver", "Gold"]), "levels="),
        (["Agree", "Disagree", "Banana"], "levels="),
        (["1 year", "2 weeks", "3 days"], "levels="),
        (["Strongly disagree", "2", "3", "4", "Strongly agree"], "levels="),
        *(([1, 2, 3, 4, 5, code], "missing=") for code in (8, 9, 98, 99, -99, 55, np.inf)),
        (["1", "2", "3", "4", "5", "99"], "missing="),
        ([0.137, 0.5, 2.71828], "another family"),
    ],
)
def test_what_has_no_evident_scale_is_refused(given, remedy):
    with pytest.raises(DataError, match=f"'q'.*{remedy}"):
        points(given)
    assert rating_points(table({"q": given}), "q") is None


def test_stated_levels_and_missing_codes_are_obeyed():
    assert points(["b", "a"], ["c", "b", "a"]) == ["c", "b", "a"]
    assert points([1, 2, 3, 99], missing=[99]) == [1, 2, 3]
    with pytest.raises(DataError, match="not among its levels: 6"):
        points([1, 2, 6], [1, 2, 3])


@pytest.mark.parametrize("given", [["1. North", "2. South", "3. East"], [0, 1], [20, 21, 22], ["Yes", "No"]])
def test_other_columns_are_not_taken_for_ratings(given):
    assert rating_points(table({"q": given}), "q") is None


def test_numbers_match_with_or_without_their_words_but_not_with_other_words():
    worded = ["1 - Poor", "2", "3 - Good"]
    for fitted, new, expected in (
        (worded, [3, 2, 1], [2, 1, 0]),
        ([1, 2, 3], worded, [0, 1, 2]),
        (worded, ["1 - Good", "2", "3 - Poor"], [-1, 1, -1]),
    ):
        (scale,) = learn_scales(table({"q": fitted}), ["q"], {})
        assert scale.encode(table({"q": new})).tolist() == expected
    assert points(worded, [1, 2, 3, 4]) == [1, 2, 3, 4]


def test_a_no_answer_is_a_point_only_if_its_words_are_among_the_levels():
    codes = {"Bad": 1, "Good": 2, "Never used": 3}
    people = table({"q": pd.Categorical(list(codes), list(codes))}, {"q": codes})
    for levels, expected in (([1, 2, 3], [0, 1, -1]), (["Never used", "Bad", "Good"], [1, 2, 0])):
        assert learn_scales(people, ["q"], {"q": levels})[0].encode(people).tolist() == expected


@pytest.mark.parametrize("word", ["valuable", "famous", "flammable"])
def test_a_prefix_that_does_not_negate_gives_no_order(word):
    with pytest.raises(DataError, match="order of the answers"):
        points([word, f"very {word}", f"in{word}"])
    assert points(["effective", "very effective", "ineffective"])[1:] == [
        "ineffective",
        "effective",
        "very effective",
    ]
