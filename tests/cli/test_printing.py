import ast
import shlex
import warnings
from pathlib import Path

import pandas as pd
import pytest
import typer.main

import bayesseg as bs
from bayesseg.base.notice import Notice, issue
from bayesseg.base.remedies import keyword, spelled_by
from bayesseg.cli import app, arguments
from bayesseg.cli.printing import warnings_last
from bayesseg.cli.remedies import as_option
from bayesseg.cli.results import print_table


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("missing", {"q": [8, 9], "r": [8, 9], "s": []}, "--missing q,r=8,9 --missing s="),
        ("id", ..., "--id"),
        ("header", [1, 2], "--header 1,2"),
        ("none", False, "--no-none"),
        ("decimal", ",", "--decimal ,"),
        ("partial", True, "--partial"),
    ],
)
def test_remedies_are_worded_as_options(name, value, expected):
    with spelled_by(as_option):
        assert keyword(name, value) == expected


def test_a_remedy_with_awkward_names_and_labels_reads_back():
    codes = {"Good, or not?": ["No, sorry", 9], 'It\'s "x"=y': ["No, sorry", 9], "$HOME; ls": [-1]}
    words = shlex.split(as_option("missing", codes))
    assert arguments.assignments(words[1::2], list(codes)) == (codes, [])


def test_every_keyword_in_a_remedy_is_an_option_of_the_command():
    commands = typer.main.get_command(app).commands.values()
    options = {flag for command in commands for parameter in command.params for flag in parameter.opts}
    named = set()
    for path in Path(bs.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("keyword", "bare_keyword"):
                named |= {first.value for first in node.args[:1] if isinstance(first, ast.Constant)}
    assert len(named) > 30 and {as_option(name, ...) for name in named} - options == set()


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
