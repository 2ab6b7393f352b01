import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.cli.printing import in_options

QUICK = "--k 2 --starts 4"


def test_demo(run):
    shown = run("demo --out demo").out
    assert "Best by bic: k = 4" in shown and "Single-origin beans" in shown
    assert bs.load("demo/model.nc").k == 4


def test_version_and_help_import_no_library():
    code = "import sys, bayesseg.cli as c\ntry: c.main(sys.argv[1:])\nfinally: print({'numpy'} & set(sys.modules))"
    for line, expected in (("--version", bs.__version__), ("segment --help", "--covariates")):
        shown = subprocess.run(
            [sys.executable, "-c", code, *line.split()], capture_output=True, text=True
        ).stdout
        assert expected in shown and shown.endswith("set()\n")


def test_it_writes_what_the_library_finds(run, people):
    run(
        f"segment people.csv --columns '*_matters' channel,cups --covariates age --weights weight {QUICK} --out a/b"
    )
    fit = bs.segment(
        people, ["origin_matters", "channel", "cups"], covariates=["age"], weights="weight", k=2, starts=4
    )
    written = pd.read_csv("a/b/membership.csv", dtype={"id": "str"})
    assert list(written) == ["id", "segment", "probability_1", "probability_2"]
    assert written["id"].equals(people["id"]) and (written["segment"] == fit.labels).all()
    np.testing.assert_allclose(written.iloc[:, 2:], fit.membership, atol=1e-6)
    assert bs.load("a/b/model.nc").study is None


def test_the_remedy_of_an_error_works_as_printed(run, people):
    people.assign(**{"my age": people["age"].mask(people.index < 3, 999)}).to_csv("coded.csv", index=False)
    line = f"segment coded.csv --columns 'my age' cups {QUICK}"
    declared, trusted = re.findall(r"--missing '.*?'", run(line, 1).err)
    assert "outliers" not in run(f"{line} {declared} --missing -99").err
    assert "outliers" in run(f"{line} {trusted}").err


def test_types_and_levels(run, people):
    metals = ["tin", "bronze, cast", "a=b", "gold", "platinum"]
    people.assign(q=people["origin_matters"].cat.rename_categories(metals)).to_csv("worded.csv", index=False)
    line = f"segment worded.csv --columns q cups {QUICK}"
    assert "--levels" in run(f"{line} --type q=rating", 1).err
    shown = run(f"""{line} --type cups=poisson --levels 'q=tin,"bronze, cast",a=b,gold,platinum'""").out
    assert re.search(r"q +rating +Ordinal", shown) and re.search(r"cups +count +Poisson", shown)


def test_tasks_alone_or_with_people(run, people):
    tasks = bs.datasets.coffee_maxdiff(150)
    tasks.to_csv("tasks.csv", index=False)
    for line in ("tasks.csv", "--tasks tasks.csv", "people.csv --tasks tasks.csv"):
        assert "150 respondents" in run(f"segment {line} {QUICK}").out
    tasks.assign(best=tasks["best"].mask(tasks.index < 4, 1)).rename(columns={"item": "what"}).to_csv(
        "odd.csv", index=False
    )
    assert "--task-column item=COLUMN" in run("segment odd.csv", 1).err
    assert "--invalid-tasks drop" in run("segment odd.csv --task-column item=what", 1).err
    assert "Dropped" in run(f"segment odd.csv --task-column item=what --invalid-tasks drop {QUICK}").err


@pytest.mark.parametrize(
    "line",
    [
        "",
        "absent.csv",
        ".",
        "people.csv --k 0",
        "people.csv --k 5-2",
        "people.csv --k many",
        "people.csv --columns cusp",
        "people.csv --type cups",
        "people.csv --type cups=cubic",
        "people.csv --id region",
        "people.csv --weights region",
        "people.csv --criterion best",
        "people.csv --method guess",
        "people.csv --styles many",
        "people.csv --seed -1",
        "people.csv --encoding klingon",
        "people.csv --header 0",
        "people.csv --tasks people.csv",
        "people.csv --design people.csv",
        "people.csv --out people.csv/results",
    ],
)
def test_bad_input_gets_one_message(run, people, line):
    done = run(f"segment {line}", 1)
    assert done.err.count("Error: ") == 1 and not done.out and not re.search(r"\b[a-z_]+=[ .,]", done.err)


def test_an_input_is_never_overwritten(run, people):
    before = Path("people.csv").rename("membership.csv").read_bytes()
    Path("link").symlink_to(".")
    assert "overwritten" in run("segment membership.csv --out link", 1).err
    assert Path("membership.csv").read_bytes() == before


def test_labels_are_printed_as_text(run, people):
    labels = {"Cafe": "[bold]x[/]", "At home": "\x1b[2Jy"}
    people.replace({"channel": labels}).to_csv("odd.csv", index=False)
    shown = run(f"segment odd.csv --columns channel cups {QUICK}").out
    assert "[bold]x[/]" in shown and "\x1b" not in shown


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


@pytest.mark.parametrize(
    ("files", "people"),
    [
        ("efc.sav", 908),
        ("sawtooth_training.cho", 600),
        ("eggs_responses.sav --design {}/eggs_design.csv", 380),
    ],
)
def test_real_files_are_segmented_and_scored_alike(run, reference, files, people):
    files = f"{{}}/{files}".replace("{}", str(reference / "formats"))
    run(f"segment {files} --k 2 --starts 2 --out .")
    run(f"score model.nc {files} --out scored.csv")
    fitted, scored = pd.read_csv("membership.csv"), pd.read_csv("scored.csv")
    assert len(fitted) == people and fitted["segment"].value_counts().min() > 0.2 * people
    pd.testing.assert_frame_equal(fitted, scored)
