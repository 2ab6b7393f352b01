"""Ratings with each person's response style taken out, where the user's model has styles."""

from dataclasses import replace

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.latent_class.estimation import fit_problem
from bayesseg.latent_class.options import Options
from bayesseg.latent_class.problem import Problem
from bayesseg.selection.candidates import Candidates
from bayesseg.stats.multinomial_logit import RestrictedLogit

# The styles come from a fit with segments, or they would absorb what the segments think.
_SEGMENTS = 6
_STARTS = 3


def without_styles(problem: Problem, candidates: Candidates, rng: np.random.Generator) -> Candidates:
    """Styled ratings become numbers: how high each answer is for somebody with that style."""
    mixture = problem.mixture(min(_SEGMENTS, problem.answer_patterns))
    parts = mixture.by_part(mixture.neutral(1))
    styled = {name for part, own, _ in parts if part.nuisance(own) for name in part.person_columns}
    if not (columns := [j for j, name in enumerate(candidates.names) if name in styled]):
        return candidates
    fit = fit_problem(problem, mixture.k, Options(starts=_STARTS, seed=int(rng.integers(2**31))))
    styles = fit.styles().filter(regex="^style_(shift|extremity)").to_numpy()[candidates.rows].T
    design = np.vstack([np.ones(candidates.n), styles])
    values, labels = candidates.values.copy(), list(candidates.labels)
    for j in columns:
        seen = candidates.codes[j] >= 0
        values[j, seen], labels[j] = _residuals(candidates.codes[j, seen], design[:, seen], rng), None
    return replace(candidates, values=values, labels=tuple(labels))


def _residuals(codes: Array, design: Array, rng: np.random.Generator) -> Array:
    """Randomised quantile residuals of a logit that is linear and quadratic in the points."""
    from scipy.special import ndtri

    points = np.linspace(-1, 1, codes.max() + 1)
    answers = 1.0 * (codes == np.arange(len(points))[:, None])
    logit = RestrictedLogit(np.array([points, points**2]), answers.sum(axis=1), len(design) - 1)
    shares = np.exp(logit.fit(design, answers))
    quantiles = ((shares.cumsum(axis=0) - shares * rng.random(len(codes))) * answers).sum(axis=0)
    return ndtri(quantiles.clip(1e-6, 1 - 1e-6))
