import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

import bayesseg as bs
from bayesseg.latent_class.model import problem_of
from bayesseg.selection.association import Association
from bayesseg.selection.candidates import LEVELS, Candidates


def read(data, families, most=5000, **options):
    return Candidates.read(problem_of(bs.LatentClass(families, **options), data, None), most)


def test_nominal_pairs_have_pearsons_chi_square_and_ratings_their_correlation():
    rng = np.random.default_rng(0)
    z = rng.normal(size=800) + rng.normal(size=(4, 800))
    data = pd.DataFrame(np.digitize(z, [-1, 0, 0.7, 1.5]).T + 1, columns=list("abcd"))
    found = Association(read(data, [bs.Categorical(["a", "b"]), bs.Ordinal(["c", "d"])]))
    assert found.chi_square[0, 1] == pytest.approx(chi2_contingency(pd.crosstab(data.a, data.b)).statistic)
    assert found.correlation[2, 3] == pytest.approx(data.c.corr(data.d), abs=0.002)


def test_many_levels_are_no_advantage():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.integers(40, size=(300, 6))).map("brand {}".format)
    candidates = read(data, [bs.Categorical(list(data))])
    assert candidates.codes.max() == LEVELS - 1
    assert Association(candidates).correlation.max() < 0.25


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_an_outlier_or_the_units_do_not_squeeze_the_steps(unit):
    values = np.append(np.random.default_rng(2).normal(size=999), 1e4) * unit
    (counts,) = read(pd.DataFrame({"a": values}), [bs.Gaussian(["a"])]).counts
    assert len(counts) == LEVELS
    assert counts.max() < 220


def test_frequencies_repeat_rows_and_zero_weights_leave_them_out():
    data = pd.DataFrame({"a": list("xyzz"), "n": [3, 2, 4, 5], "w": [1, 2, 1, 0]})
    rows = read(data, [bs.Categorical(["a"])], frequency="n", weights="w").rows
    assert np.bincount(rows).tolist() == [3, 2, 4]
