"""A structure that the package does not have, run through the engine on the contract alone."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import softmax

import bayesseg as bs
from bayesseg.data.answers import Grid
from bayesseg.families.backend import IMPOSSIBLE
from bayesseg.families.priors import Dirichlet, by_segment
from bayesseg.inference.e_step import classified, memberships, segment_sizes
from bayesseg.inference.log_posterior import LogPosterior, around, slopes
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.patterns import Patterns
from bayesseg.inference.simulation import simulate
from bayesseg.inference.starts import best_optimum
from bayesseg.latent_class.model import problem_of
from bayesseg.structure.contract import LatentStructure

K = 3
ITEMS = ["a", "b"]
# The smallest segment comes first, so that numbering by size would be wrong.
SHARES = np.array([0.2, 0.3, 0.5])
RATES = np.array([[1.0, 6.0], [5.0, 1.0], [7.0, 8.0]])


@dataclass(frozen=True, eq=False)
class KnownClasses(LatentStructure):
    """Those with a segment in the column ``known`` are in it for certain. The rest, with -1, have shares."""

    @property
    def person_columns(self):
        return ("known",)

    def encode(self, study):
        return Grid(study.frame["known"].to_numpy()[None])

    def block(self, answers, dtype):
        (known,) = answers.values
        ruled_out = (known >= 0) & (known != np.arange(K)[:, None])
        return (known < 0).astype(dtype), (IMPOSSIBLE * ruled_out).astype(dtype)

    def priors(self, k, strength):
        return {"share": Dirichlet(by_segment(k), strength / k)}

    def log_prior(self, xp, natural, block, work):
        unknown, exclusions = block
        return xp.log(natural["share"])[..., None] * unknown + exclusions

    def statistics(self, natural, block, membership, work):
        unknown, _ = block
        return {"counts": membership @ unknown}

    def update(self, params, statistics, priors):
        return {"share": priors["share"].mode(statistics["counts"])}

    def gradient(self, params, statistics):
        return {"share": statistics["counts"] / params["share"]}

    def estimates(self, params):
        return []

    def numbering(self, sizes):
        return np.arange(len(sizes))

    def matching(self, agreement):
        return np.tile(np.arange(K), (len(agreement), 1))


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    segment = rng.choice(K, 200, p=SHARES)
    known = np.where(rng.random(200) < 0.25, segment, -1)
    return pd.DataFrame(rng.poisson(RATES[segment]), columns=ITEMS).assign(known=known)


@pytest.fixture(scope="module")
def engine(people):
    problem = problem_of(bs.LatentClass([bs.Poisson(ITEMS)]), people, None)
    structure, (part,) = KnownClasses(), problem.sample.parts
    sample = Patterns.merged(structure, structure.encode(problem.study), [part], [part.encode(problem.study)])
    return Mixture(structure, (part,), K, 0.0), sample


@pytest.fixture(scope="module")
def mode(engine):
    return best_optimum(*engine, None, np.random.default_rng(0)).params


def shares_and_rates(mixture, mode):
    (part,) = mixture.parts
    (rates,) = part.estimates(mixture.of_part(part, mode))
    return mode["share"][0], rates.values[0]


def joint_by_loop(people, shares, rates):
    """``P(s | known) f(answers | s)``, of shape (respondents, segments)."""
    joint = []
    for *counts, known in people.to_numpy().tolist():
        row = []
        for s in range(K):
            probability = shares[s] if known < 0 else float(s == known)
            for count, rate in zip(counts, rates[s], strict=True):
                probability *= math.exp(-rate) * rate**count / math.factorial(count)
            row.append(probability)
        joint.append(row)
    return np.array(joint)


def test_likelihood_memberships_and_sizes_agree_with_a_plain_loop(people, engine, mode):
    mixture, sample = engine
    assert len(sample) < len(people)
    shares, rates = shares_and_rates(mixture, mode)
    joint = joint_by_loop(people, shares, rates)
    likelihood = joint.sum(axis=1, keepdims=True)
    assert classified(mixture, mode, sample)[0] == pytest.approx(np.log(likelihood).sum(), abs=1e-8)
    (membership,), _ = memberships(mixture, mode, sample)
    np.testing.assert_allclose(membership.T[sample.pattern], joint / likelihood, atol=1e-10)
    priors = [shares if known < 0 else np.eye(K)[known] for known in people.known]
    np.testing.assert_allclose(segment_sizes(mixture, mode, sample)[0], np.mean(priors, axis=0))


def test_every_seed_reaches_the_plain_loops_maximum_with_the_known_numbering(people, engine):
    def unpacked(x):
        return softmax(np.append(x[: K - 1], 0)), np.exp(x[K - 1 :]).reshape(K, -1)

    truth = np.append(np.log(SHARES[:-1] / SHARES[-1]), np.log(RATES))
    direct = minimize(lambda x: -np.log(joint_by_loop(people, *unpacked(x)).sum(axis=1)).sum(), truth)
    mixture, sample = engine
    for seed in range(3):
        found = best_optimum(mixture, sample, None, np.random.default_rng(seed)).params
        assert classified(mixture, found, sample)[0] == pytest.approx(-direct.fun, abs=1e-5)
        for ours, theirs in zip(shares_and_rates(mixture, found), unpacked(direct.x), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-3)


def test_the_gradient_agrees_with_differences(engine, mode):
    mixture, sample = engine
    free = mixture.unconstrain(mode)[0] + 0.1
    density = LogPosterior(mixture, sample, jacobian=False)
    values, _ = density(around(free, slice(None)))
    np.testing.assert_allclose(density(free[None])[1][0], slopes(values), atol=1e-4)


def test_simulated_people_keep_their_known_segment(people, engine, mode):
    mixture, sample = engine
    _, segment = simulate(mixture, mode, sample, sample.pattern, np.random.default_rng(0), gaps=False)
    known = people.known[people.known >= 0]
    np.testing.assert_array_equal(segment[known.index], known)
