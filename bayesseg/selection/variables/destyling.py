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
# Keeps a residual within 4.8 standard deviations.
_LEAST_QUANTILE = 1e-6


def without_styles(problem: Problem, candidates: Candidates, rng: np.random.Generator) -> Candidates:
    """Styled ratings become numbers: how high each answer is for somebody with that style."""
    mixture = problem.mixture(min(_SEGMENTS, problem.answer_patterns))
    styled_parts = [part for part, params, _ in mixture.by_part(mixture.neutral(1)) if part.nuisance(params)]
    styled_names = {name for part in styled_parts for name in part.person_columns}
    styled = [j for j, name in enumerate(candidates.names) if name in styled_names]
    if not styled:
        return candidates
    fit = fit_problem(problem, mixture.k, Options(starts=_STARTS, seed=int(rng.integers(2**31))))
    styles = fit.styles().filter(regex="^style_(shift|extremity)").to_numpy()[candidates.rows].T
    design = np.vstack([np.ones(candidates.n), styles])
    values = candidates.values.copy()
    labels = list(candidates.labels)
    for j in styled:
        if not candidates.ordered[j]:
            values[j] = _banded_beside_apart(values[j], len(labels[j] or ()) - 1, design, rng)
            continue
        answered = candidates.codes[j] >= 0
        values[j, answered] = _quantile_residuals(candidates.codes[j, answered], design[:, answered], rng)
        labels[j] = None
    return replace(candidates, values=values, labels=tuple(labels))


def _banded_beside_apart(codes: Array, apart: int, design: Array, rng: np.random.Generator) -> Array:
    """A rating with a level `apart` keeps that level. Its residuals are cut into as many bands as it had points."""
    rated = codes < apart
    banded = codes.copy()
    if len(np.unique(codes[rated])) > 1:
        residuals = _quantile_residuals(codes[rated].astype(int), design[:, rated], rng)
        banded[rated] = residuals.argsort().argsort() * apart // len(residuals)
    return banded


def _quantile_residuals(codes: Array, design: Array, rng: np.random.Generator) -> Array:
    """Randomised quantile residuals (Dunn and Smyth 1996): ``Φ⁻¹(F(y) - u · p(y))``, with u uniform.

    p and F come from a logit on `design`, shape (terms, respondents), that is linear and quadratic in the points.
    """
    from scipy.special import ndtri

    points = np.linspace(-1, 1, codes.max() + 1)
    answers = (codes == np.arange(len(points))[:, None]).astype(float)  # Shape (points, respondents).
    logit = RestrictedLogit(np.array([points, points**2]), answers.sum(axis=1), len(design) - 1)
    probabilities = np.exp(logit.fit(design, answers))
    jittered = probabilities.cumsum(axis=0) - probabilities * rng.random(len(codes))
    quantiles = (jittered * answers).sum(axis=0)
    return ndtri(quantiles.clip(_LEAST_QUANTILE, 1 - _LEAST_QUANTILE))
