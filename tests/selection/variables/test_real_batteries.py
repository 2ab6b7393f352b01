"""Real questions overlap and fit no model exactly. Selection keeps them, and still drops what was planted."""

import numpy as np
import pytest

import bayesseg as bs
from tests.support.real_batteries import battery, types_of, with_planted_columns

pytestmark = pytest.mark.usefixtures("reference")


def selection_of(answers, **options):
    return bs.select_variables(answers, list(answers), types=types_of(answers), k=range(1, 5), **options)


@pytest.mark.parametrize("name", ["election", "characters", "civic attitudes"])
def test_questions_that_overlap_are_all_kept(name):
    answers = battery(name)[:800]
    assert np.triu(answers.corr().abs(), 1).max() > 0.6
    assert selection_of(answers).selected == list(answers)


def test_the_forest_calls_no_real_question_redundant():
    assert "redundant" not in set(selection_of(battery("election")[:600], method="forest").table.role)


def test_a_battery_that_measures_one_trait_is_kept_with_a_warning():
    answers = battery("cuisines")
    answers = answers[answers.count().nlargest(12).index]
    selection = selection_of(answers)
    assert selection.selected == list(answers)
    assert {"selected_is_continuum", "selected_may_be_continuum"} & {note.code for note in selection.warnings}


@pytest.mark.parametrize("name", ["election", "characters", "volunteers"])
def test_planted_columns_go(name):
    answers = battery(name)
    table = selection_of(with_planted_columns(answers, np.random.default_rng(0))).table
    assert list(table.index[table.role == "masking"]) == [f"planted noise {number}" for number in range(1, 6)]
    assert (table.role == "relevant").sum() == answers.shape[1]
    # A question and its reversal say the same, so either may stay.
    assert set(table.index[table.role == "relevant"]) - set(answers) <= {"planted reversal"}
