"""A question that only some were asked shows its base, and describes no segment that mostly skipped it."""

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs


@pytest.fixture(scope="module")
def survey():
    """Of 200 who do not drive, 30 rate cars all the same, and very low."""
    rng = np.random.default_rng(0)
    drives = np.arange(500) >= 200
    frame = pd.DataFrame(
        {name: np.where(rng.random(500) < np.where(drives, 0.97, 0.03), "ja", "nein") for name in "abcd"}
    )
    liking = np.where(drives, rng.integers(3, 6, 500), rng.integers(1, 3, 500))
    frame["liking"] = np.where(drives | (np.arange(500) < 30), liking, np.nan)
    return bs.LatentClass([bs.Categorical(list("abcd")), bs.Ordinal(["liking"])]).fit(frame, k=2, starts=3)


@pytest.mark.parametrize("shared", [False, True])
def test_the_few_who_answered_do_not_describe_a_segment(survey, shared, written, tmp_path):
    survey.save(tmp_path / "model.nc", respondents=False)
    page, sheets = written(bs.load(tmp_path / "model.nc") if shared else survey)
    marks = [row[0] for row in sheets["Marks"]]
    assert "Liking" not in marks[marks.index("Segment 2") :]
    table = sheets["Estimates" if shared else "Profiles"]
    (base,) = [row for row in table if row[0] == "Base: those who answered"]
    assert [cell for cell in base if isinstance(cell, float)] == pytest.approx([300, 30, 330], abs=1.5)
    assert "Base: those who answered" in page
