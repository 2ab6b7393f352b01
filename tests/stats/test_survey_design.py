import numpy as np
import pytest

from bayesseg.stats.survey_design import SurveyDesign


def respondents(seed, clustered):
    rng = np.random.default_rng(seed)
    n = 120
    stratum = rng.integers(3, size=n)
    cluster = np.unique(stratum * 10 + rng.integers(4, size=n), return_inverse=True)[1]
    given = {
        "row": rng.integers(-1, 25, size=n),
        "weight": rng.choice([0.5, 1.0, 2.0], n),
        "count": rng.integers(1, 3, size=n).astype(float),
        "stratum": stratum,
        "cluster": cluster if clustered else None,
    }
    return given, rng.normal(1, 1, (3, 25))


def by_plain_loop(given, scores):
    total = np.zeros((3, 3))
    for h in range(3):
        units = {}
        for i in np.flatnonzero(given["stratum"] == h):
            score = given["weight"][i] * scores[:, given["row"][i]] * (given["row"][i] >= 0)
            for copy in range(int(given["count"][i])):
                if given["cluster"] is not None:
                    units[given["cluster"][i]] = units.get(given["cluster"][i], 0) + score
                elif given["row"][i] >= 0:
                    units[i, copy] = score
        total += len(units) * np.cov(np.array(list(units.values())).T)
    return total


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_covariance_is_that_of_a_plain_loop_and_of_the_resamples(seed, clustered):
    given, scores = respondents(seed, clustered)
    design = SurveyDesign.of(n_rows=25, **given)
    pieces = [(slice(0, 10), scores[:, :10]), (slice(10, 25), scores[:, 10:])]
    expected = by_plain_loop(given, scores)
    np.testing.assert_allclose(design.covariance(pieces), expected)
    np.testing.assert_allclose(design.variance(pieces), np.diag(expected))
    totals = design.resample(3000, np.random.default_rng(0)) @ scores.T
    np.testing.assert_allclose(totals.mean(axis=0), scores @ design.totals, rtol=0.02)
    np.testing.assert_allclose(totals.var(axis=0), np.diag(expected), rtol=0.12)


@pytest.mark.parametrize("clustered", [False, True])
def test_the_order_of_the_respondents_does_not_change_a_resample(clustered):
    given, _ = respondents(0, clustered)
    order = np.random.default_rng(1).permutation(120)
    shuffled = {name: None if values is None else values[order] for name, values in given.items()}
    first, second = (
        SurveyDesign.of(n_rows=25, **each).resample(3, np.random.default_rng(2)) for each in (given, shuffled)
    )
    np.testing.assert_allclose(first, second)


def test_a_subsample_varies_as_the_whole_does():
    rng = np.random.default_rng(0)
    n = 40_000
    stratum = rng.integers(2, size=n)
    values = rng.normal(3 * stratum)
    design = SurveyDesign.of(np.arange(n), n, rng.choice([0.5, 1.5], n), None, stratum)
    rows, few = design.subsample(3000)
    assert len(rows) == 3000
    totals = few.resample(1500, rng) @ values[rows]
    assert totals.var() == pytest.approx(design.variance([(slice(None), values[None])])[0], rel=0.15)
