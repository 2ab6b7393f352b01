"""Simulated studies whose relevant, masking and redundant variables are known."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import bayesseg as bs
from bayesseg.base.arrays import Array
from bayesseg.families.ordinal import Ordinal

KINDS = {
    "metric": ("metric",),
    "categorical": ("rating", "nominal", "rating", "binary"),
    "mixed": ("metric", "rating", "nominal", "metric", "binary", "rating", "count"),
}
SIZES = {"equal": (0.25, 0.25, 0.25, 0.25), "unequal": (0.6, 0.25, 0.1, 0.05)}
_CUTS = {"binary": [0.0], "nominal": [-0.7, 0.0, 0.7], "rating": [-1.2, -0.4, 0.4, 1.2]}
_FAMILIES: dict[str, Any] = {
    "metric": bs.Gaussian,
    "rating": Ordinal,
    "nominal": bs.Categorical,
    "binary": bs.Categorical,
    "count": bs.Poisson,
}


@dataclass(frozen=True)
class Simulated:
    """Columns are named ``x0``, ... if relevant, ``m0``, ... if masking, and ``r0``, ... if they repeat ``x0``, ..."""

    data: pd.DataFrame
    segment: Array
    kinds: dict[str, str]

    @property
    def relevant(self) -> list[str]:
        return [name for name in self.kinds if name.startswith("x")]

    def families(self, columns: Any = None) -> list[Any]:
        groups: dict[Any, list[str]] = {}
        for name in self.kinds if columns is None else columns:
            groups.setdefault(_FAMILIES[self.kinds[name]], []).append(name)
        return [family(names) for family, names in groups.items()]


def simulate(
    n: int,
    kind: str = "mixed",
    sizes: str = "equal",
    *,
    relevant: int = 8,
    masking: int = 12,
    redundant: int = 6,
    copies: tuple[float, float] = (0.7, 0.9),
    noise_correlation: float = 0.0,
    separation: float = 1.0,
    gaps: float = 0.0,
    seed: Any = 0,
) -> Simulated:
    """Four segments, whose means on each relevant variable have a standard deviation of `separation`.

    Every variable is drawn as normal, with variance 1 within a segment, and then given its kind. A redundant
    one is a relevant one's answer plus noise, correlating within `copies`. Six masking ones share a factor.
    """
    rng, cycle = np.random.default_rng(seed), KINDS[kind]
    segment = rng.choice(4, n, p=SIZES[sizes])
    means = rng.normal(size=(relevant, 4))
    means = separation * (means - means.mean(axis=1, keepdims=True)) / means.std(axis=1, keepdims=True)
    noise = rng.normal(size=(masking, n))
    noise[:6] = np.sqrt(1 - noise_correlation) * noise[:6] + np.sqrt(noise_correlation) * rng.normal(size=n)
    columns, kinds = {}, {}
    for letter, block in (("x", means[:, segment] + rng.normal(size=(relevant, n))), ("m", noise)):
        for j, values in enumerate(block):
            kinds[f"{letter}{j}"] = cycle[j % len(cycle)]
            columns[f"{letter}{j}"] = _answers(values, cycle[j % len(cycle)], rng)
    for j in range(redundant):
        source, r = f"x{j % relevant}", rng.uniform(*copies)
        kinds[f"r{j}"], original = kinds[source], columns[source]
        if kinds[source] in ("nominal", "binary"):
            columns[f"r{j}"] = np.where(rng.random(n) < r, original, rng.permutation(original))
        else:
            copy = r * _standardised(original) + np.sqrt(1 - r**2) * rng.normal(size=n)
            kinds[f"r{j}"] = "metric" if kinds[source] == "count" else kinds[source]
            columns[f"r{j}"] = _answers(copy, kinds[f"r{j}"], rng)
    data = pd.DataFrame(columns)
    return Simulated(data.mask(rng.random(data.shape) < gaps) if gaps else data, segment, kinds)


def _standardised(values: Array) -> Array:
    return (values - values.mean()) / values.std()


def _answers(values: Array, kind: str, rng: np.random.Generator) -> Array:
    if kind == "metric":
        return values
    if kind == "count":
        return rng.poisson(np.exp(1 + 0.5 * _standardised(values)))
    codes = np.digitize(_standardised(values), _CUTS[kind])
    return rng.permutation(4)[codes] if kind == "nominal" else codes + (kind == "rating")


def cloud(
    n: int, kind: str, correlation: float, *, columns: int = 10, factors: int = 1, seed: Any = 0
) -> Simulated:
    """No segments: normal variables that correlate within each of some `factors`, given their kind.

    `kind` is also one kind of answer, or ``"skewed"`` or ``"heavy-tailed"`` for other metric shapes.
    """
    rng, cycle = np.random.default_rng(seed), KINDS.get(kind, (kind if kind in _FAMILIES else "metric",))
    common = rng.normal(size=(factors, n))[np.arange(columns) % factors]
    block = np.sqrt(correlation) * common + np.sqrt(1 - correlation) * rng.normal(size=(columns, n))
    if kind == "skewed":
        block = np.exp(block)
    if kind == "heavy-tailed":
        block = block / np.sqrt(rng.chisquare(4, n if correlation else block.shape) / 4)
    kinds = {f"m{j}": cycle[j % len(cycle)] for j in range(columns)}
    data = pd.DataFrame(
        {name: _answers(own, kinds[name], rng) for name, own in zip(kinds, block, strict=True)}
    )
    return Simulated(data, np.zeros(n, int), kinds)
