"""What a method concludes about the columns."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.notice import Notice
from bayesseg.selection.association import Association
from bayesseg.selection.variables.duplicates import Duplicate, find_duplicates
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


def redundant(association: Association, duplicate: Duplicate, score: float) -> ColumnVerdict:
    return ColumnVerdict(
        "redundant", score, duplicate.reason, association.candidates.names[duplicate.original]
    )


def verdicts_by_rank(
    association: Association,
    scores: Array,
    passed: Array,
    options: SelectionOptions,
    *,
    why_passed: str,
    why_failed: str,
) -> dict[Name, ColumnVerdict]:
    """From the best score down, keep up to ``max_variables`` columns that `passed` and duplicate no others."""
    ranked = [j for j in np.argsort(-scores, kind="stable").tolist() if passed[j]]
    duplicates = find_duplicates(association, ranked, options.max_correlation)
    kept = [j for j in ranked if j not in duplicates][: options.max_variables]

    verdicts = {}
    for j, name in enumerate(association.candidates.names):
        if j in kept:
            verdicts[name] = ColumnVerdict("relevant", scores[j], why_passed)
        elif j in duplicates:
            verdicts[name] = redundant(association, duplicates[j], scores[j])
        elif passed[j]:
            verdicts[name] = ColumnVerdict(
                "masking", scores[j], f"{why_passed}, but not among the best {len(kept)}"
            )
        else:
            verdicts[name] = ColumnVerdict("masking", scores[j], why_failed)
    return verdicts
