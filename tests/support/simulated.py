"""Simulated answers of every family, written apart from the package's own simulators."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, log_softmax, logsumexp

import bayesseg as bs
from bayesseg.base.arrays import Array
from tests.support.surveys import metric_study, nominal_study

SIZES = np.array([0.45, 0.33, 0.22])
# Shift and extremity of people who agree with everything, who disagree, and who keep to the scale's ends.
_STYLE_CLASSES = np.array([[1.1, -0.3], [-1.1, -0.3], [0.0, 0.7]])
_STYLE_SHARES = np.array([0.35, 0.35, 0.3])
_STYLE_SDS = np.array([1.0, 0.5])

type Study = tuple[bs.LatentClass, dict[str, pd.DataFrame]]


@dataclass(frozen=True)
class Ratings:
    """`best_guess` is each respondent's likeliest segment under the true parameters."""

    data: pd.DataFrame
    segment: Array
    style: Array
    best_guess: Array


def ratings(
    n: int,
    rng: np.random.Generator,
    styles: str | None = None,
    items: int = 12,
    points: int = 5,
    content: float = 0.55,
) -> Ratings:
    """Three segments on an adjacent-category logit.

    `styles` is None, ``"classes"``, ``"continuous"``, or ``"linked"`` for continuous ones that correlate.
    """
    score = np.linspace(-1, 1, points) / np.linspace(-1, 1, points).std()
    shapes = np.stack([score, (score**2 - 1) / (score**2).std()])
    location = rng.normal(0, 1, (len(SIZES), items))
    location -= location.mean(axis=0)
    location *= content / location.std()
    logits = (rng.normal(0.2, 0.3, items) + location)[..., None] * score - 0.35 * score**2
    segment = rng.choice(len(SIZES), n, p=SIZES)
    if styles in ("continuous", "linked"):
        correlation = 0.7 * (styles == "linked")
        root = np.array([[1, correlation], [0, np.sqrt(1 - correlation**2)]]) * _STYLE_SDS
        nodes = np.stack(np.meshgrid(np.linspace(-4, 4, 33), np.linspace(-4, 4, 17)), axis=-1).reshape(-1, 2)
        support, shares = nodes @ root, np.exp(-0.5 * (nodes**2).sum(axis=1))
        style = rng.normal(size=(n, 2)) @ root
    else:
        support, shares = (_STYLE_CLASSES, _STYLE_SHARES) if styles else (np.zeros((1, 2)), np.ones(1))
        style = support[rng.choice(len(shares), n, p=shares)]
    answers = (logits[segment] + (style @ shapes)[:, None] + rng.gumbel(size=(n, items, points))).argmax(
        axis=2
    )
    table = log_softmax(logits[:, None] + (support @ shapes)[:, None], axis=-1).reshape(
        len(SIZES), len(shares), -1
    )
    guesses = [
        (
            logsumexp(table @ np.eye(points)[some].reshape(len(some), -1).T, 1, shares[:, None]).T
            + np.log(SIZES)
        ).argmax(1)
        for some in np.array_split(answers, n // 2000 + 1)
    ]
    return Ratings(_frame(answers + 1, "r"), segment, style, np.concatenate(guesses))


def _frame(values: Array, prefix: str) -> pd.DataFrame:
    return pd.DataFrame(values, columns=[f"{prefix}{j + 1}" for j in range(values.shape[1])])


def _by_segment(n: int, width: int, sd: float, rng: np.random.Generator) -> Array:
    """Each respondent's effects, drawn first so that they are the same at any `n`."""
    return rng.normal(0, sd, (len(SIZES), width))[rng.choice(len(SIZES), n, p=SIZES)]


def _of(family: Callable[..., Any], data: pd.DataFrame, **options: Any) -> Study:
    return bs.LatentClass([family(list(data), **options)]), {"data": data}


def categorical(n: int, rng: np.random.Generator, joint: bool = False) -> Study:
    data = nominal_study(n, 12, 4, SIZES.tolist(), rng)[0]
    columns = [("q1", "q2"), *data.columns[2:]] if joint else list(data)
    return bs.LatentClass([bs.Categorical(columns)]), {"data": data}


def ordinal(n: int, rng: np.random.Generator, styles: int | str = 1) -> Study:
    kind = None if styles == 1 else "continuous" if styles == "continuous" else "classes"
    return _of(bs.Ordinal, ratings(n, rng, kind).data, styles=styles)


def gaussian(n: int, rng: np.random.Generator, covariance: str = "diagonal") -> Study:
    if covariance == "full":
        return _of(bs.Gaussian, metric_study(n, 8, len(SIZES), rng)[0], covariance=covariance)
    return _of(bs.Gaussian, _frame(rng.normal(_by_segment(n, 8, 0.9, rng)), "x"))


def poisson(n: int, rng: np.random.Generator) -> Study:
    return _of(bs.Poisson, _frame(rng.poisson(np.exp(1 + _by_segment(n, 8, 0.6, rng))), "c"))


def negative_binomial(n: int, rng: np.random.Generator) -> Study:
    rate = np.exp(1.5 + _by_segment(n, 8, 0.8, rng))
    return _of(bs.NegativeBinomial, _frame(rng.poisson(rng.gamma(2, rate / 2)), "c"))


def amount(n: int, rng: np.random.Generator) -> Study:
    effect = _by_segment(n, 8, 0.8, rng)
    spend = rng.lognormal(4 + effect, 0.8) * (rng.random(effect.shape) < expit(1 + effect))
    return _of(bs.Amount, _frame(spend.round(2), "a"))


def regression(n: int, rng: np.random.Generator, rows: int = 1, binary: bool = False) -> Study:
    coefficients = _by_segment(n, 5, 1.2, rng).repeat(rows, axis=0)
    table = _frame(x := rng.normal(size=(n * rows, 4)), "x")
    line = coefficients[:, 0] + np.vecdot(coefficients[:, 1:], x)
    model = bs.LatentClass([bs.Regression("y", list(table))])
    table["y"] = (rng.random(len(line)) < expit(line)).astype(int) if binary else rng.normal(line, 0.7)
    return model, {"data": table} if rows == 1 else {"tasks": table.assign(id=np.arange(n).repeat(rows))}


def _tasks(n: int, tasks: int, shown: int) -> pd.DataFrame:
    return pd.DataFrame(
        {"id": np.arange(n).repeat(tasks * shown), "task": np.tile(np.arange(tasks).repeat(shown), n)}
    )


def choice(n: int, rng: np.random.Generator, tasks: int = 8, versions: int = 100) -> Study:
    """Three alternatives with four attributes of three levels."""
    partworths = _by_segment(n, 12, 0.8, rng)
    levels = rng.integers(3, size=(versions, tasks, 3, 4))[rng.integers(versions, size=n)]
    utility = np.take_along_axis(partworths[:, None, None], levels + 3 * np.arange(4), axis=3).sum(axis=3)
    utility += rng.gumbel(size=utility.shape)
    attributes = _frame(levels.reshape(-1, 4).astype(np.int8), "a")
    table = (
        _tasks(n, tasks, 3).join(attributes).assign(chosen=(utility == utility.max(2, keepdims=True)).ravel())
    )
    return bs.LatentClass([bs.Choice(list(attributes))], categorical=list(attributes)), {"tasks": table}


def maxdiff(n: int, rng: np.random.Generator, tasks: int = 8, versions: int = 100) -> Study:
    """Four of sixteen items a task."""
    scores = _by_segment(n, 16, 1.0, rng)
    items = rng.random((versions, tasks, 16)).argsort(axis=2)[rng.integers(versions, size=n), :, :4]
    utility = np.take_along_axis(scores[:, None], items, axis=2)
    best = np.eye(4, dtype=bool)[(utility + rng.gumbel(size=utility.shape)).argmax(axis=2)]
    worst = np.eye(4, dtype=bool)[
        np.where(best, -np.inf, rng.gumbel(size=utility.shape) - utility).argmax(axis=2)
    ]
    table = _tasks(n, tasks, 4).assign(item=items.ravel(), best=best.ravel(), worst=worst.ravel())
    return bs.LatentClass([bs.MaxDiff()]), {"tasks": table}
