"""The search for the best optimum: its starts, its rivals, and the likelihood's rise with k."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.inference import starts
from bayesseg.inference.e_step import e_step, memberships
from bayesseg.inference.em import Climb, squarem
from bayesseg.inference.nested import no_worse_than
from bayesseg.latent_class.model import problem_of
from bayesseg.stats.agreement import match_labels
from tests.families.cases import all_cases
from tests.support.surveys import nominal_study

MPLUS = {4: -1840.854, 5: -1830.680}


def log_likelihood(mixture, params, sample):
    return e_step(mixture, params, sample)[0][0]


def ascent(problem, counts, count):
    """The log-likelihood and the optimum at each k, when each starts from the one before as in a search."""
    heights, optima, smaller = [], [], None
    for k in counts:
        mixture = problem.mixture(k)
        optimum = starts.best_optimum(
            mixture, problem.sample, count, np.random.default_rng(k), smaller=smaller
        )
        smaller = mixture, optimum.params
        heights.append(log_likelihood(*smaller, problem.sample))
        optima.append(optimum)
    return heights, optima


def nominal_problem(n, items, sizes, concentration=1.0, **options):
    data, _, _ = nominal_study(n, items, 3, sizes, np.random.default_rng(0), concentration)
    return problem_of(bs.LatentClass([bs.Categorical(data.columns)], **options), data, None)


@pytest.mark.parametrize(("k", "strength"), [(4, 0), (5, 0), (5, 1)])
def test_default_starts_reach_mplus_on_pisa(reference, k, strength):
    data = pd.read_csv(reference / "structures" / "pisa.csv")
    model = bs.LatentClass([bs.Gaussian(data.columns, "tied")], prior_strength=strength)
    for seed in range(3):
        assert model.fit(data, k=k, seed=seed).log_likelihood > MPLUS[k] - 0.001


def test_segments_that_differ_on_one_column_are_found_behind_a_wide_basin():
    rng = np.random.default_rng(0)
    segment = rng.integers(4, size=400)
    skewed = rng.gamma(4, size=(400, 5))
    data = pd.DataFrame(skewed).add_prefix("x").assign(y=segment + rng.normal(0, 0.12, 400))
    model = bs.LatentClass([bs.Gaussian(data.columns, "tied")])
    for seed in range(3):
        table = pd.crosstab(model.fit(data, k=4, seed=seed).labels.to_numpy(), segment).to_numpy()
        assert table[match_labels(table)].sum() > 395


def test_default_starts_do_not_depend_on_order_or_on_rows_without_weight():
    people = bs.datasets.coffee(200)
    columns = ["channel", "brand", "cups", "age"]
    fit = bs.LatentClass(columns, id="id", frequency="count").fit(people.assign(count=1), k=4)
    unweighted = people.iloc[:20].assign(id=-people.id[:20], age=people.age[:20] + 1, count=0)
    others = pd.concat([people.assign(count=1), unweighted]).sample(frac=1, random_state=0)
    again = bs.LatentClass(columns[::-1], id="id", frequency="count").fit(others, k=4)
    assert (again.starts, again.best_found) == (fit.starts, fit.best_found)
    np.testing.assert_allclose(again.membership.loc[fit.membership.index], fit.membership, atol=1e-5)


def test_moves_that_return_to_an_optimum_are_not_repeats():
    problem = nominal_problem(500, 10, [1, 1], concentration=0.5)
    optimum = starts.best_optimum(problem.mixture(2), problem.sample, None, np.random.default_rng(0))
    assert (optimum.starts, optimum.repeats) == (75 + 8, 75)


def test_rivals_are_different_segmentations():
    problem = nominal_problem(400, 8, [1, 1])
    mixture, sample = problem.mixture(5), problem.sample
    optimum = starts.best_optimum(mixture, sample, 60, np.random.default_rng(0))
    assert len(optimum.others) == 8
    assert (np.diff(optimum.shortfall, prepend=0) >= 0).all()
    roots = np.vstack([mixture.to_root(optimum.params), optimum.others])
    membership, _ = memberships(mixture, mixture.from_root(roots), sample)
    for i, first in enumerate(membership):
        for second in membership[:i]:
            distances = np.abs(first[:, None] - second) @ sample.weight
            assert distances[match_labels(-distances)].sum() > 0.01 * sample.n


@pytest.mark.parametrize("case", all_cases(), ids=lambda case: case.name)
def test_every_family_starts_from_cuts_and_contains_its_smaller_model(case):
    problem = problem_of(case.model, *case.inputs())
    fewer, mixture, sample = problem.mixture(2), problem.mixture(4), problem.sample
    rng = np.random.default_rng(0)
    ends = squarem(fewer, sample, starts.diverse_starts(fewer, sample, 4, rng), gain=0.01)
    assert np.isfinite(ends.objective).all()
    mode = fewer.from_root(ends.root[[ends.objective.argmax()]])
    # Segments that are all alike stay so, which leaves only the smaller model to build on.
    alike = Climb(mixture.to_root(mixture.neutral(1)), np.array([-np.inf]), np.array([True]))
    end, _ = no_worse_than((fewer, mode), mixture, sample, alike, alike.root[:0], exact=False)
    floor = log_likelihood(fewer, mode, sample)
    assert log_likelihood(mixture, mixture.from_root(end.root), sample) > floor - 0.006


def test_a_prior_that_would_lower_the_likelihood_is_weakened_no_more_than_need_be():
    centres = np.array([[-1, 1], [1, -1]]).repeat(50, axis=0)
    data = pd.DataFrame(np.random.default_rng(0).normal(centres, 0.2), columns=["a", "b"])
    model = bs.LatentClass([bs.Gaussian(["a", "b"], "tied")], prior_strength=10)
    (two, three), optima = ascent(problem_of(model, data, None), [2, 3], 5)
    assert model.fit(data, k=3, starts=5).log_likelihood < two - 0.01
    assert -0.006 < three - two < 0.05
    assert optima[0].strength == 10 > optima[1].strength


def test_one_start_at_each_k_never_lowers_the_likelihood_under_weights_and_covariates():
    model = bs.LatentClass(["channel", "brand", "cups"], covariates=["age", "region"], weights="weight")
    table = model.search(bs.datasets.coffee(250), k=[1, 2, 3, 5], starts=1, criterion="bic").table
    assert table[["log_likelihood", "unweighted_log_likelihood"]].diff().min().min() > -0.006
    assert (table.starts == 1).all()


def test_the_likelihood_of_everyone_rises_when_starts_are_screened(monkeypatch):
    monkeypatch.setattr(starts, "_SCREENING_PATTERNS", 100)
    problem = nominal_problem(13_000, 16, [30, 1], concentration=3)
    assert len(starts.screening_sample(problem.mixture(3), problem.sample)) <= 3000
    heights, _ = ascent(problem, [1, 2, 3], 1)
    assert np.diff(heights).min() > -0.006


def test_the_smaller_model_is_copied_on_every_partition():
    dd = pytest.importorskip("dask.dataframe")
    people = bs.datasets.coffee(600).sort_values("cups", ignore_index=True)
    model = bs.LatentClass([bs.Poisson(["cups"])], covariates=["age"], weights="weight", prior_strength=0)
    problem = problem_of(model, dd.from_pandas(people, npartitions=2), None)
    # The pilot sample is spoiled, so that nothing but the partitions can give the right answer.
    sample = replace(problem.sample, weight=problem.sample.weight * (np.arange(len(problem.sample)) < 30))
    in_memory = problem_of(model, people, None)
    fewer, mixture = problem.mixture(2), problem.mixture(3)
    mode = starts.best_optimum(in_memory.mixture(2), in_memory.sample, 3, np.random.default_rng(0)).params
    alike = Climb(mixture.to_root(mixture.neutral(1)), np.array([-np.inf]), np.array([True]))
    end, _ = no_worse_than((fewer, mode), mixture, sample, alike, alike.root[:0], exact=False)
    floor = log_likelihood(fewer, mode, sample)
    assert log_likelihood(mixture, mixture.from_root(end.root), sample) > floor - 0.006
