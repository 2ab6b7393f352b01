"""What marks each segment, in figures and in words."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.analysis.profile.significance import ProfileTests
from bayesseg.base.arrays import Array, Name
from bayesseg.base.wording import decimals
from bayesseg.columns.ticks import is_unticked
from bayesseg.data.vocabulary import NOT_TICKED

_COLUMNS = ["segment", "variable", "question", "level", "estimate", "total", "index"]
# A rating's mean, and what people choose more often, are easier to read. So one point of a rating, and a level
# that is chosen less often, compete with these shares of their effect. They are a matter of taste.
_ONE_POINT = 0.5
_LESS_OFTEN = 0.6


def marks(table: pd.DataFrame, tests: ProfileTests, alpha: float) -> pd.DataFrame:
    """For each segment and variable, the row of `table` that sets it apart most, if any does significantly."""
    features = tests.features
    means = tests.means
    k = means.mean.shape[1]
    sd = np.where(means.sd, means.sd, np.inf)
    effect = (means.mean.clip(0, 1) - means.total[:, None]) / sd[:, None]
    p_adjusted = tests.against_rest().adjusted
    strength = np.where(p_adjusted < alpha, np.abs(effect), 0)

    chosen = []
    for variable, span in zip(features.variables, features.spans, strict=True):
        appeal = strength[span] * _preference(variable.labels, features.is_level[span], effect[span])
        best = span.start + appeal.argmax(axis=0)
        for s in np.flatnonzero(appeal.max(axis=0) > 0):
            chosen.append((s, -strength[best[s], s], best[s]))
    segment, _, feature = np.array(sorted(chosen)).reshape(-1, 3).T.astype(int)

    marked = table.iloc[feature * k + segment][_COLUMNS].reset_index(drop=True)
    first_of_segment = np.searchsorted(segment, segment)
    marked.insert(1, "rank", np.arange(len(marked)) - first_of_segment + 1)
    phrases = [
        _phrase(mark, features.variables[owner].labels)
        for mark, owner in zip(marked.itertuples(), features.owner[feature], strict=True)
    ]
    return marked.assign(
        effect=effect[feature, segment], p_adjusted=p_adjusted[feature, segment], phrase=phrases
    )


def _preference(labels: Sequence[Name], is_level: Array, effect: Array) -> Array:
    """Of a variable's rows, a reader wants a rating's mean, the yes of a yes or no, and what people do choose."""
    if not is_level[0]:
        return np.where(is_level[:, None], _ONE_POINT, 1.0)
    is_no = np.array([is_unticked(label) for label in labels])
    if len(labels) == 2 and is_no.sum() == 1:
        return np.where(is_no[:, None], 0.0, 1.0)
    return np.where(effect > 0, 1.0, _LESS_OFTEN)


def _phrase(mark: Any, labels: Sequence[Name]) -> str:
    """A row of the table in words."""
    is_higher = mark.estimate > mark.total
    if mark.level is not None:
        is_tick = len(labels) == 2 and labels[0] in (0, NOT_TICKED) and mark.level in (1, "x", "X")
        direction = "more often" if is_higher else "less often"
        answer = "" if is_tick else f' "{mark.level}"'
        figures = f"{mark.estimate:.0f}% against {mark.total:.0f}% overall"
        return f"{mark.question}: {direction}{answer} ({figures})"
    direction = "higher" if is_higher else "lower"
    if labels:
        nearer_end = labels[-1] if is_higher else labels[0]
        if isinstance(nearer_end, str):
            direction = f'nearer "{nearer_end}"'
    digits = decimals(abs(mark.estimate - mark.total))
    figures = f"{mark.estimate:,.{digits}f} against {mark.total:,.{digits}f} overall"
    return f"{mark.question}: {direction} ({figures})"
