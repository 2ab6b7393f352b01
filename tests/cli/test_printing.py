import ast
import warnings
from pathlib import Path

import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.base.notice import Notice, issue
from bayesseg.cli.printing import warnings_last
from bayesseg.cli.remedies import PHRASES, in_options
from bayesseg.cli.results import print_table


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Pass missing={'q': [8, 9]}, or missing={'q': []}.", "Pass --missing q=8,9, or --missing q=."),
        ("The file's column 'id=3' needs id=.", "The file's column 'id=3' needs --id."),
        ("Pass header=[1, 2], or none=False.", "Pass --header 1,2, or --no-none."),
        ("Use decimal='.' or decimal=','.", "Use --decimal . or --decimal ,."),
        ("Pass tasks=..., or partial=True.", "Pass --tasks, or --partial."),
    ],
)
def test_remedies_are_worded_as_options(message, expected):
    assert in_options(message) == expected


def test_each_reworded_phrase_is_one_that_the_library_uses():
    texts = []
    for path in Path(bs.__file__).parent.rglob("*.py"):
        if path.parent.name != "cli":
            nodes = ast.walk(ast.parse(path.read_text("utf-8")))
            texts += [str(node.value) for node in nodes if isinstance(node, ast.Constant)]
    everything = "\n".join(texts)
    # The checks of options put an option's name before "must".
    assert [phrase for phrase in PHRASES if phrase.removesuffix(" must").strip() not in everything] == []


def test_notes_stand_apart_and_serious_warnings_lead_the_rest(capsys):
    with warnings_last():
        issue([Notice("a", "Check this."), Notice("b", "Read so.", severity="info")])
        warnings.warn("From another library.", stacklevel=1)
        issue([Notice("c", "Stop.", severity="serious"), Notice("a", "Check this.")])
        assert not capsys.readouterr().err
    expected = ["Note: Read so.", "", "! Serious: Stop.", "! Check this.", "! From another library."]
    assert capsys.readouterr().err.splitlines() == expected


@pytest.mark.parametrize("with_levels", [False, True])
def test_a_table_cuts_long_names_and_keeps_what_differs(capsys, with_levels):
    stem = "Please think about the last time that you had a meal away from home. "
    names = [f"{stem}{dish}? {stem}" for dish in ("Soup", "Stew")] + [7]
    index = pd.MultiIndex.from_product([names, ["mean", 1]]) if with_levels else names
    print_table(pd.DataFrame({"total": 1.0}, index))
    shown = capsys.readouterr().out
    assert [shown.count(text) for text in ("Soup?", "Stew?", "7")] == [1, 1, 1]
    assert max(map(len, shown.splitlines())) < 80
