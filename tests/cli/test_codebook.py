"""The manual's raw export from start to finish, and keeping only some rows."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import bayesseg as bs

QUICK = "--k 4 --method em --starts 10"
DRINKS = "S1. Do you drink coffee?"


@pytest.fixture
def export(run):
    bs.write(export := bs.datasets.coffee_export(400), "export.csv")
    return export


def test_the_refusals_remedy_works_when_pasted(run, export):
    error = run(f"segment export.csv {QUICK}", 1).err
    assert error.count("\n") == 1
    words = shlex.split(re.search(r"--missing .*?(?=, or --missing)", error)[0])
    run(f"segment export.csv {QUICK} --no-report --out pasted {shlex.join(words)}")
    assert len(pd.read_csv("pasted/membership.csv")) == 400


def test_the_manuals_steps(run, export):
    run("check export.csv --codebook codebook.xlsx --k 2")
    codebook = bs.read("codebook.xlsx").set_index("column")
    assert codebook.loc["Income", "order"] == "Under $30k | $30k-$50k | $50k-$75k | $75k+"
    codebook.loc[codebook.label == "I stay with one brand", "role"] = "profile"
    Path("codebook.xlsx").unlink()
    bs.write(codebook, "codebook.xlsx")
    edited = Path("codebook.xlsx").read_bytes()
    assert re.search(
        "one brand +rating +Ordinal +profile", run("check export.csv --codebook codebook.xlsx --k 2").out
    )
    assert Path("codebook.xlsx").read_bytes() == edited

    run(f"segment export.csv --codebook codebook.xlsx --where '{DRINKS}=Yes' {QUICK} --out results")
    drinks = export[DRINKS] == "Yes"
    segments = pd.read_csv("results/membership.csv", index_col=0).segment
    assert segments.index.tolist() == export["Respondent ID"][drinks].tolist()
    truth = bs.datasets.coffee(400).true_segment[drinks]
    assert pd.crosstab(segments.to_numpy(), truth).max(axis=1).sum() > 0.8 * len(truth)
    page = Path("results/report.html").read_text("utf-8")
    assert all(label in page for label in ("I stay with one brand", "Stamps", "Under $30k"))

    run("score results/model.nc export.csv --out scored.csv")
    assert pd.read_csv("scored.csv", index_col=0).segment[segments.index].equals(segments)
    run("segment results/study.toml --no-report --out again")
    assert Path("again/membership.csv").read_bytes() == Path("results/membership.csv").read_bytes()


def test_a_codebook_replaces_no_other_file(run, export):
    Path("other.csv").write_text("a,b\n1,2\n")
    assert "no codebook" in run("check export.csv --codebook other.csv", 1).err
    assert "overwritten" in run("check export.csv --codebook export.csv", 1).err
    assert Path("other.csv").read_text() == "a,b\n1,2\n"


@pytest.mark.parametrize(
    ("options", "query"),
    [
        ("--where region=north,South", "region in ('North', 'South')"),
        ("--where region!=North --where 'age >= 40'", "region != 'North' and age >= 40"),
        ("--where origin_matters!=", "origin_matters.notna()"),
    ],
)
def test_where_keeps_rows_with_their_tasks(run, people, options, query):
    tasks = bs.datasets.coffee_maxdiff(150)
    tasks.assign(id=tasks.id.map("{:04}".format)).to_csv("tasks.csv", index=False)
    run(f"segment people.csv --tasks tasks.csv --k 1 --method em --no-report --out out {options}")
    assert pd.read_csv("out/membership.csv", dtype=str).id.tolist() == people.query(query).id.tolist()


@pytest.mark.parametrize(
    ("condition", "message"),
    [("region=Nord", "'Nord'"), ("land=UK", "COLUMN=ANSWERS"), ("age>old", "number"), ("age>200", "Nobody")],
)
def test_a_faulty_condition_is_refused(run, people, condition, message):
    assert message in run(f"segment people.csv --where '{condition}'", 1).err
