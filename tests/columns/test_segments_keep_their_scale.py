"""Segments that lie far apart must not make a real end of a scale look like a code for no answer."""

from itertools import product

import bayesseg as bs
from tests.support.questionnaires import far_segments


def doubted(items):
    cases = product((3, 4, 6), (1.5, 2.5), items, (300, 2000))
    return [
        (bs.column_types(far_segments(*case, seed)).missing != "").any() for seed, case in enumerate(cases)
    ]


def test_no_point_of_a_long_battery_is_doubted():
    assert not any(doubted(items=(8, 20)))


def test_few_are_in_a_short_one():
    """With four items, a segment that is alone at one end can look just like people who had no answer."""
    assert sum(doubted(items=(4, 4))) <= 2
