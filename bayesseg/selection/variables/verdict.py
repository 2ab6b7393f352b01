"""What a method concludes about the columns."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.selection.association import Association


class Verdict(NamedTuple):
    role: str
    score: float
    reason: str
    repeats: Name | None = None


@dataclass(frozen=True)
class Findings:
    """`extras` are the members of the result that only this method fills."""

    verdicts: dict[Name, Verdict]
    notes: tuple[str, ...] = ()
    extras: dict[str, Any] = field(default_factory=dict)


def repeating(association: Association, j: int, other: int, score: float) -> Verdict:
    name = association.candidates.names[other]
    return Verdict(
        "redundant", score, f"repeats {name!r} (r = {association.correlation[j, other]:.2f})", name
    )


def by_rank(
    association: Association,
    scores: Array,
    passed: Array,
    reasons: tuple[str, str],
    limit: float,
    most: int | None,
) -> dict[Name, Verdict]:
    """From the best score down, keep up to `most` columns that `passed` and repeat none already kept.

    `reasons` are for those that passed and for the others, and `limit` is the correlation of a repeat.
    """
    kept: list[int] = []
    verdicts, repeats = {}, association.beyond_chance(len(scores)) & (association.correlation >= limit)
    for j in np.argsort(-scores, kind="stable"):
        if not passed[j]:
            verdict = Verdict("masking", scores[j], reasons[1])
        elif repeats[j, kept].any():
            verdict = repeating(association, j, kept[association.correlation[j, kept].argmax()], scores[j])
        elif len(kept) == most:
            verdict = Verdict("masking", scores[j], f"{reasons[0]}, but not among the best {most}")
        else:
            verdict = Verdict("relevant", scores[j], reasons[0])
            kept.append(j)
        verdicts[association.candidates.names[j]] = verdict
    return verdicts
