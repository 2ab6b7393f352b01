import ast
from dataclasses import replace
from pathlib import Path

import pytest

import bayesseg as bs
from bayesseg.base.notice import Notice
from bayesseg.reporting.sections.caveats import PLAIN_WORDS
from bayesseg.reporting.wording import Questions

NOTE = Notice("a_note", "Read as text.", severity="info")
WARNING = Notice("a_warning", "Check this.", personal="respondent 'person-3'.")
SERIOUS = Notice("a_fault", "Do not use this.", severity="serious")


def sentences(sheet):
    return [cells[0] for cells in sheet[2:]]


def test_each_plain_caveat_has_a_notice_with_its_code():
    codes = set()
    for path in Path(bs.__file__).parent.rglob("*.py"):
        if "Notice(" in (source := path.read_text("utf-8")):
            calls = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call) and node.args]
            codes |= {ast.unparse(call.args[0]) for call in calls if ast.unparse(call.func) == "Notice"}
    assert [code for code in PLAIN_WORDS if repr(code) not in codes] == []


def test_warnings_are_ranked_and_notes_stand_apart(kmeans, written):
    page, sheets = written(replace(kmeans, warnings=(NOTE, WARNING, SERIOUS)))
    assert sentences(sheets["Warnings"]) == ["Serious: Do not use this.", "Check this."]
    assert sentences(sheets["Notes"]) == ["Read as text."]
    assert sentences(sheets["Caveats"])[0] == "Serious: Do not use this."
    assert "raised 2 warnings" in sentences(sheets["Caveats"])[-1]
    order = ["Do not use this.", "<article", "<h3>Warnings", "Check this.", "How the input was read", NOTE]
    assert sorted(order, key=page.index) == order


def test_notes_alone_are_no_warnings(kmeans, written):
    page, sheets = written(replace(kmeans, warnings=(NOTE,)))
    assert "raised no warnings" in page
    assert "Warnings" not in sheets
    assert "warning" not in str(sheets.get("Caveats"))


@pytest.mark.parametrize("code", ["shape_only", "another"])
def test_a_caveat_follows_the_code_and_not_the_wording(kmeans, written, code):
    page, _ = written(replace(kmeans, warnings=(Notice(code, "As if each column had been shuffled."),)))
    assert (PLAIN_WORDS["shape_only"] in page) == (code == "shape_only")


def test_a_notice_gets_the_questions_of_its_columns_only():
    explained = Questions({name: f"how is {name}?" for name in "abcd"} | {"Age": "Age"}).explained
    assert explained(Notice("odd", "Has 'b'.", columns=["a", "e", "Age"])) == "Has 'b'. ('a' is “How is a?”)"
    assert explained(Notice("odd", "Many.", columns="abcd")) == "Many."
