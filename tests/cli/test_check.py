import re

import pandas as pd

import bayesseg as bs
from tests.support.selection_studies import simulate


def test_check_shows_types_structure_and_code_that_opens_the_file(run):
    bs.datasets.coffee().drop(columns="true_segment").to_csv("people.csv", index=False)
    out = run("check people.csv -k 2-3").out
    assert re.search(r"^id +id ", out, re.MULTILINE)
    assert re.search(r"Structure: reproducible", out)
    names = {}
    exec(re.search(r"import bayesseg.*?(?=\nmodel =)", out, re.DOTALL)[0], names)
    assert names["selection"].selected


def test_check_shows_the_types_before_a_problem_and_takes_its_remedy(run):
    data = simulate(200, "categorical", masking=0, redundant=0).data
    data.loc[:5, "x0"] = 99
    data.to_csv("codes.csv", index=False)
    failed = run("check codes.csv", code=1)
    assert "x7" in failed.out
    assert "--missing" in failed.err
    assert (
        "predictive segmentation" in run("check codes.csv --missing 99 --columns x0 x2 --target x4 -k 2").out
    )


def test_segment_selects_first_when_asked(run):
    simulate(400, "metric", masking=3, redundant=1, separation=1.5).data.to_csv("wide.csv", index=False)
    done = run("segment wide.csv --select -k 4 --out found")
    assert "left out as redundant: repeats 'x0'" in done.out
    assert "Selected 8 of 12 variables" in done.err
    assert len(pd.read_csv("found/membership.csv")) == 400


def test_the_code_keeps_a_surveys_design(run, people):
    people.assign(wave=people.index % 2, street=people.index // 6).to_csv("people.csv", index=False)
    out = run("check people.csv -k 2 --strata wave --clusters street").out
    assert "strata='wave', clusters='street'" in out
