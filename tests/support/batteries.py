"""Simulated batteries of ratings, with the habits that make their ends hard to judge."""

import ast
import re

import numpy as np
import pandas as pd

from bayesseg.data.roles import Roles
from bayesseg.data.study import Study

KINDS = ("unrelated", "weak", "plain", "segments", "skewed", "rare ends", "styles", "extremes", "careless")


def battery(rng, people=500, items=6, points=5, kind="plain", stem="q"):
    """Ratings from 1 up, or from 0 to 10. Items correlate at 0.45 before rounding, and some may be reversed."""
    shape = (people, items)
    correlation = {"unrelated": 0, "weak": 0.2}.get(kind, 0.45)
    signs = np.where(rng.random(items) < rng.choice([0, 0.4]), -1, 1)
    common = signs * rng.normal(size=(people, 1))
    if kind == "segments":
        common = rng.normal(size=(3, items))[rng.integers(3, size=people)]
    latent = correlation**0.5 * common + (1 - correlation) ** 0.5 * rng.normal(size=shape)
    if kind == "skewed":
        latent += rng.choice([-1, 1])
    if kind == "styles":
        latent = (latent + rng.normal(0, 0.3, (people, 1))) * rng.lognormal(0, 0.7, (people, 1))
    width = 2.6 if kind == "rare ends" else 1.3
    answers = np.linspace(-width, width, points - 1).searchsorted(latent)
    habit = rng.random((people, 1))
    if kind == "extremes":
        answers = np.where(habit < 0.25, (points - 1) * (latent + rng.normal(size=shape) > 0), answers)
    if kind == "careless":
        answers = np.where(habit < 0.1, rng.integers(points, size=shape), answers)
        answers = np.where(habit > 0.95, rng.integers(points, size=(people, 1)), answers)
    return pd.DataFrame(answers + (points != 11), columns=[f"{stem}{i + 1}" for i in range(items)])


def with_code(rng, answers, code, share=0.08):
    """The answers with a code in place of some, which some respondents give far more often than others."""
    chance = share * rng.lognormal(-0.5, 1, (len(answers), 1))
    return answers.mask(rng.random(answers.shape) < chance, code)


def table_of(frame, **roles):
    return Study.assemble(frame, None, Roles(**roles)).people


def remedy(error):
    """The codes by column that a refusal tells the user to pass."""
    return ast.literal_eval(re.search(r"Pass missing=(\{.*?\})", str(error))[1])
