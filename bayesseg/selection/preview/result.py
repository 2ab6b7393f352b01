"""`preview` and its result."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import issue
from bayesseg.base.options import segment_counts, whole_number
from bayesseg.base.threads import threads
from bayesseg.base.wording import counted
from bayesseg.families.contract import Family
from bayesseg.results.display import Displayed, Summary
from bayesseg.selection.association import HIGH_CORRELATION, Association
from bayesseg.selection.basis import Basis
from bayesseg.selection.candidates import Candidates
from bayesseg.selection.preview.advice import recommend, rules_of_thumb
from bayesseg.selection.preview.structure import judge
from bayesseg.selection.style_signs import style_caution, style_signs

_RESPONDENTS = 2_000
_FEWEST = 10
_MEANING = {
    "natural": "The data has distinct, well-separated groups.",
    "reproducible": "No groups stand clearly apart, but the same divisions come back from sample to sample.",
    "constructive": "No division comes back reliably. Segments can still be constructed, "
    "and should be judged by their use alone.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Preview(Displayed):
    """The result of `preview`. With tasks and no other columns, the measures are NaN and `structure` is None.

    Attributes
    ----------
    structure
        ``"natural"``, ``"reproducible"`` or ``"constructive"``.
    hopkins, p_value
        The Hopkins statistic, which is near 0.5 for independent columns, and its permutation p-value.
    k, silhouette, stability
        The k-means solution that `structure` rests on, and its mean adjusted Rand across bootstrap samples.
    table
        Those two measures by k, beside a correlated cloud's silhouette and shuffled data's stability.
    sample_size
        The rules of thumb: what each ``wanted``, what was ``found``, and whether it is ``met``.
    correlated
        The pairs of columns that correlate at 0.6 or more.
    response_styles
        Any signs of them, in words.
    method, reason, code
        The recommendation. The code expects ``bs``, ``data`` and any ``tasks``, and leaves a ``fit``.
    """

    structure: str | None
    hopkins: float
    p_value: float
    k: int | None
    silhouette: float
    stability: float
    table: pd.DataFrame
    sample_size: pd.DataFrame
    correlated: pd.DataFrame
    response_styles: tuple[str, ...]
    method: str
    reason: str
    code: str
    warnings: tuple[str, ...]

    @property
    def advice(self) -> str:
        """What to watch for, and the recommended method with its code."""
        points = [f"- {point}" for point in self._points()]
        return "\n".join([*points, f"Recommended: {self.method}, because {self.reason}.", self.code])

    @property
    def headline(self) -> str:
        if self.structure is None:
            return "There are no columns beside the tasks, whose structure only a fit can show."
        return (
            f"Structure: {self.structure}. {_MEANING[self.structure]}\n"
            f"Hopkins {self.hopkins:.2f} (p = {self.p_value:.2f}; 0.5 is no structure). "
            f"At k = {self.k}: silhouette {self.silhouette:.2f}, stability {self.stability:.2f}."
        )

    def _describe(self) -> Summary:
        return Summary(
            f"{self.headline}\n\n{self.advice}\n", self.sample_size if self.k else None, self.warnings
        )

    def _points(self) -> Iterator[str]:
        if self.k is not None:
            by_segments, by_variables, _, variables = self.sample_size.itertuples()
            if short := [rule for rule in (by_segments, by_variables) if not rule.met]:
                wanted = " and ".join(f"{rule.wanted} ({rule.Index.partition(': ')[2]})" for rule in short)
                yield f"The sample of {short[0].found:,} is small: the rules of thumb ask for {wanted}."
            if not variables.met and variables.found > 10:
                yield f"{variables.found} basis variables are many, and the idle ones can hide the segments."
        if len(self.correlated):
            pairs = "; ".join(f"{a!r} and {b!r} ({r:.2f})" for a, b, r in self.correlated.head(3).to_numpy())
            yield (
                f"{counted(len(self.correlated), 'pair')} of columns may count one thing twice, such as {pairs}. "
                "Select among them; do not replace them by factor scores."
            )
        yield from style_caution(self.response_styles)


def preview(
    data: Any = None,
    columns: Sequence[Family | Name] | None = None,
    *,
    target: Family | Name | None = None,
    k: int | Iterable[int] = range(2, 9),
    seed: int = 0,
    **reading: Any,
) -> Preview:
    """Tell whether the data has segments, what stands in their way, and which method to use.

    Parameters
    ----------
    data
        A table or the path of a file, with one row per respondent.
    columns
        The basis variables, as names or families. By default, every column that holds answers.
    target
        An outcome that the segments should differ on. It bears on the recommendation only.
    k
        The numbers of segments to look for.
    seed
        The same data and seed give the same preview, whatever the order of rows and columns.
    **reading
        The options of `segment` that say how to read the data, such as ``id``, ``weights``, ``frequency``,
        ``missing``, ``types`` and ``tasks``.
    """
    result = preview_of(Basis.read(data, columns, target, reading), k, seed)
    issue(result.warnings)
    return result


def preview_of(basis: Basis, k: int | Iterable[int], seed: int) -> Preview:
    if not (counts := [count for count in segment_counts(k) if count > 1]):
        raise DataError("A preview compares segments, so k must reach 2 or more.")
    problem, rng = basis.problem, np.random.default_rng(whole_number(seed, "seed", 0, 2**62))
    candidates, n = Candidates.read(problem, _RESPONDENTS), problem.sample.n
    if n < _FEWEST:
        raise DataError(f"A preview needs at least {_FEWEST} respondents with answers, and there are {n:g}.")
    found, correlated = None, pd.DataFrame(columns=["first", "second", "correlation"])
    if len(candidates):
        with threads():
            association = Association(candidates)
            found, correlated = judge(association, counts, rng), association.pairs(HIGH_CORRELATION)
    metric, natural = not any(candidates.labels), found is not None and found.verdict == "natural"
    return Preview(
        structure=found.verdict if found else None,
        hopkins=found.hopkins if found else math.nan,
        p_value=found.p_value if found else math.nan,
        k=found.k if found else None,
        silhouette=float(found.table.silhouette[found.k]) if found else math.nan,
        stability=float(found.table.stability[found.k]) if found else math.nan,
        table=found.table if found else pd.DataFrame(),
        sample_size=rules_of_thumb(n, len(candidates), found.k if found else counts[0]),
        correlated=correlated,
        response_styles=tuple(style_signs(candidates)),
        warnings=basis.notes,
        **recommend(problem.model, basis.target, n, metric=metric, natural=natural)._asdict(),
    )
