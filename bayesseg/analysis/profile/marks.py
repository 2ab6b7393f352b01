"""What marks each segment, in figures and in words."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.analysis.profile.significance import Tests
from bayesseg.base.arrays import Array
from bayesseg.columns.levels import NOT_TICKED
from bayesseg.columns.ticks import is_unticked

_COLUMNS = ["segment", "variable", "question", "level", "estimate", "total", "index"]


def marks(table: pd.DataFrame, tests: Tests, alpha: float) -> pd.DataFrame:
    """For each segment and variable, the row of `table` that sets it apart most, if any does significantly."""
    features, means, k = tests.features, tests.means, tests.means.mean.shape[1]
    effect = (means.mean.clip(0, 1) - means.total[:, None]) / np.where(means.spread, means.spread, np.inf)[
        :, None
    ]
    adjusted = tests.against_rest().adjusted
    strength = np.where(adjusted < alpha, np.abs(effect), 0)
    chosen = []
    for variable, span in zip(features.variables, tests.spans, strict=True):
        telling = strength[span] * _preference(variable.labels, features.is_level[span], effect[span])
        rows = span.start + telling.argmax(axis=0)
        chosen += [(s, -strength[rows[s], s], rows[s]) for s in np.flatnonzero(telling.max(axis=0) > 0)]
    segment, _, row = np.array(sorted(chosen)).reshape(-1, 3).T.astype(int)
    found = table.iloc[row * k + segment][_COLUMNS].reset_index(drop=True)
    found.insert(1, "rank", np.arange(len(found)) - np.searchsorted(segment, segment) + 1)
    labels = [features.variables[i].labels for i in features.owner[row]]
    phrases = [_phrase(mark, own) for mark, own in zip(found.itertuples(), labels, strict=True)]
    return found.assign(effect=effect[row, segment], p_adjusted=adjusted[row, segment], phrase=phrases)


def _preference(labels: Sequence[Any], is_level: Array, effect: Array) -> Array:
    """Of a variable's rows, a reader wants a rating's mean, the yes of a yes or no, and what people do choose."""
    if not is_level[0]:
        return np.where(is_level[:, None], 0.5, 1.0)
    negative = np.array([is_unticked(label) for label in labels])
    if len(labels) == 2 and negative.sum() == 1:
        return 1.0 * ~negative[:, None]
    return np.where(effect > 0, 1.0, 0.6)


def _phrase(mark: Any, labels: Sequence[Any]) -> str:
    higher, subject = mark.estimate > mark.total, mark.question
    if mark.level is not None:
        figures = f"{mark.estimate:.0f}% against {mark.total:.0f}% overall"
        answer = (
            ""
            if len(labels) == 2 and labels[0] in (0, NOT_TICKED) and mark.level in (1, "x", "X")
            else f' "{mark.level}"'
        )
        return f"{subject}: {'more' if higher else 'less'} often{answer} ({figures})"
    digits = int(np.clip(1 - math.floor(math.log10(max(abs(mark.estimate - mark.total), 1e-300))), 0, 15))
    figures = f"{mark.estimate:,.{digits}f} against {mark.total:,.{digits}f} overall"
    end = labels[-1 if higher else 0] if labels else None
    direction = f'nearer "{end}"' if isinstance(end, str) else "higher" if higher else "lower"
    return f"{subject}: {direction} ({figures})"
