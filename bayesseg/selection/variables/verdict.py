"""What a method concludes about the columns."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.notice import Notice
from bayesseg.selection.association import Association
from bayesseg.selection.variables.options import SelectionOptions
from bayesseg.selection.variables.result import Bicluster, TargetValidation


class ColumnVerdict(NamedTuple):
    """One row of `Selection.table`."""

    role: Literal["relevant", "redundant", "masking"]
    score: float
    reason: str
    repeats: Name | None = None


@dataclass(frozen=True)
class SelectionFindings:
    """A method's verdicts and notes, and whichever of the optional members of `Selection` it fills."""

    verdicts: dict[Name, ColumnVerdict]
    notes: tuple[Notice, ...] = ()
    cutoff: float | None = None
    k: int | None = None
    biclusters: tuple[Bicluster, ...] = ()
    held_out: TargetValidation | None = None


def redundant(association: Association, j: int, original: int, score: float) -> ColumnVerdict:
    """The verdict that column j repeats the `original`."""
    name = association.candidates.names[original]
    reason = f"repeats {name!r} (r = {association.correlation[j, original]:.2f})"
    return ColumnVerdict("redundant", score, reason, name)


def verdicts_by_rank(
    association: Association,
    scores: Array,
    passed: Array,
    options: SelectionOptions,
    *,
    why_passed: str,
    why_failed: str,
) -> dict[Name, ColumnVerdict]:
    """From the best score down, keep up to ``max_variables`` columns that `passed` and repeat none already kept."""
    correlation = association.correlation
    repeats = association.significant(len(scores)) & (correlation >= options.max_correlation)
    kept: list[int] = []
    verdicts = {}
    for j in np.argsort(-scores, kind="stable"):
        if not passed[j]:
            verdict = ColumnVerdict("masking", scores[j], why_failed)
        elif repeats[j, kept].any():
            verdict = redundant(association, j, kept[correlation[j, kept].argmax()], scores[j])
        elif len(kept) == options.max_variables:
            verdict = ColumnVerdict("masking", scores[j], f"{why_passed}, but not among the best {len(kept)}")
        else:
            verdict = ColumnVerdict("relevant", scores[j], why_passed)
            kept.append(j)
        verdicts[association.candidates.names[j]] = verdict
    return verdicts
