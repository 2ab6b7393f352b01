"""What a family tells of itself before it sees any data."""

import pytest

import bayesseg as bs


def test_narrowing_keeps_the_options_of_the_columns_that_stay():
    family = bs.Ordinal(list("abcd"), levels={"a": [1, 2, 3], "d": [0, 1, 2]}, styles=2)
    assert family.narrowed({"c", "b", "a", "z"}) == bs.Ordinal(list("abc"), {"a": [1, 2, 3]}, styles=2)
    assert family.narrowed({"b", "d"}) == bs.Ordinal(["b", "d"], {"d": [0, 1, 2]})
    assert family.narrowed({"z"}) is None


def test_narrowing_takes_columns_out_of_joint_sets():
    family = bs.Categorical([("a", "b", "c"), ("d", "e"), "f"], asked="saw")
    assert family.narrowed(list("acd")) == bs.Categorical([("a", "c"), "d"], asked="saw")


@pytest.mark.parametrize(
    ("family", "names"),
    [
        (bs.Gaussian(["x"], "diagonal"), ["columns"]),
        (bs.Ordinal(list("abc"), styles="continuous"), ["columns", "styles"]),
        (bs.Choice(["price"], buy="buys", scales=2), ["attributes", "scales", "buy"]),
        (bs.MaxDiff(), []),
    ],
)
def test_options_are_the_arguments_that_rebuild_a_family(family, names):
    assert list(family.options()) == names
    assert type(family)(**family.options()) == family
