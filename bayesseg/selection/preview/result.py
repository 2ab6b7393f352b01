"""`preview` and its result."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice, issue
from bayesseg.base.options import checked_seed, segment_counts
from bayesseg.base.threads import threads
from bayesseg.base.wording import counted
from bayesseg.data.table import TableLike
from bayesseg.families.contract import Family
from bayesseg.results.display import Displayed, Summary
from bayesseg.selection.association import Association
from bayesseg.selection.basis import Basis
from bayesseg.selection.candidates import Candidates
from bayesseg.selection.preview.advice import SampleSize, recommend
from bayesseg.selection.preview.structure import judge_structure
from bayesseg.selection.style_signs import style_notice, style_signs

# The preview runs k-means hundreds of times, so it looks at a sample.
_MOST_RESPONDENTS = 2_000
# With fewer, a bootstrap sample holds too few different people to divide.
_FEWEST_RESPONDENTS = 10
# A rule of thumb: from about here, two columns may count one thing twice.
_HIGH_CORRELATION = 0.6
_PAIRS_SHOWN = 3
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
    structure : {"natural", "reproducible", "constructive"} or None
        What kind of segments the data has.
    hopkins, p_value : float
        The Hopkins statistic, which is near 0.5 for independent columns, and its permutation p-value.
    k : int or None
        The number of segments of the k-means solution that `structure` rests on.
    silhouette, stability : float
        That solution's mean silhouette, and its mean adjusted Rand index across bootstrap samples.
    table : pandas.DataFrame
        Those two measures by k, beside a correlated cloud's silhouette and shuffled data's stability.
    sample_size : pandas.DataFrame
        The rules of thumb: what each ``wanted``, what was ``found``, and whether it is ``met``.
    correlated : pandas.DataFrame
        The pairs of columns that correlate at 0.6 or more.
    response_styles : tuple of str
        Any signs of them, in words.
    method, reason, code : str
        The recommendation. The code expects ``bs``, ``data`` and any ``tasks``, and leaves a ``fit``.
    warnings : tuple of Notice
        How the data was read.

    Examples
    --------
    >>> found = bs.preview(bs.datasets.coffee(150), ["origin_matters", "channel", "cups"], k=2)
    >>> found.method
    'variable selection, then latent class'
    >>> found.sample_size["met"].tolist()
    [True, False, False, False]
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
    warnings: tuple[Notice, ...]
    _size_cautions: tuple[str, ...]

    @property
    def advice(self) -> str:
        """What to watch for, and the recommended method with its code."""
        cautions = [f"- {caution}" for caution in self._cautions()]
        return "\n".join([*cautions, f"Recommended: {self.method}, because {self.reason}.", self.code])

    @property
    def headline(self) -> str:
        """The kind of structure, and the measures behind it."""
        if self.structure is None:
            return "There are no columns beside the tasks, whose structure only a fit can show."
        return (
            f"Structure: {self.structure}. {_MEANING[self.structure]}\n"
            f"Hopkins {self.hopkins:.2f} (p = {self.p_value:.2f}; 0.5 is no structure). "
            f"At k = {self.k}: silhouette {self.silhouette:.2f}, stability {self.stability:.2f}."
        )

    def _describe(self) -> Summary:
        table = None if self.k is None else self.sample_size
        return Summary(f"{self.headline}\n\n{self.advice}\n", table, self.warnings)

    def _cautions(self) -> Iterator[str]:
        yield from self._size_cautions
        if len(self.correlated):
            strongest = self.correlated.head(_PAIRS_SHOWN).to_numpy()
            pairs = "; ".join(f"{first!r} and {second!r} ({r:.2f})" for first, second, r in strongest)
            yield (
                f"{counted(len(self.correlated), 'pair')} of columns may count one thing twice, such as {pairs}. "
                "Select among them; do not replace them by factor scores."
            )
        yield from style_notice(self.response_styles)


def preview(
    data: TableLike | None = None,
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
    data : DataFrame, Arrow table or path, optional
        One row per respondent.
    columns : list of hashable or Family, optional
        The basis variables, as names or families. By default, the codebook's.
    target : hashable or Family, optional
        An outcome that the segments should differ on. It bears on the recommendation only.
    k : int or iterable of int
        The numbers of segments to look for.
    seed : int
        The same data and seed give the same preview, whatever the order of rows and columns.
    **reading
        The options of `segment` that say how to read the data, such as ``id``, ``weights``, ``frequency``,
        ``missing``, ``types`` and ``tasks``.

    Returns
    -------
    Preview
        With the kind of ``structure``, the measures behind it, and ``advice`` that ends in code to run.

    References
    ----------
    Dolnicar, S. and Leisch, F. (2010). Evaluation of structure and reproducibility of cluster solutions
    using the bootstrap. *Marketing Letters*, 21, 83-101.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> data = pd.DataFrame(5 * rng.integers(2, size=(150, 1)) + rng.normal(size=(150, 4)))
    >>> found = bs.preview(data, k=[2, 3])
    >>> found.structure, found.k
    ('natural', 2)
    """
    result = preview_of(Basis.read(data, columns, target, reading), k, seed)
    issue(result.warnings)
    return result


def preview_of(basis: Basis, k: int | Iterable[int], seed: int) -> Preview:
    """`preview`, on data that has been read. It raises no warnings, and only lists them."""
    counts = [count for count in segment_counts(k) if count > 1]
    if not counts:
        raise DataError("A preview compares segments, so k must reach 2 or more.")
    rng = np.random.default_rng(checked_seed(seed))
    n = basis.problem.sample.n
    if n < _FEWEST_RESPONDENTS:
        raise DataError(
            f"A preview needs at least {_FEWEST_RESPONDENTS} respondents with answers, and there are {n:g}."
        )
    candidates = Candidates.read(basis.problem, _MOST_RESPONDENTS)
    if not len(candidates):
        return _without_columns(basis, SampleSize(round(n), 0, counts[0]))

    with threads():
        association = Association(candidates)
        verdict = judge_structure(association, counts, rng)
        correlated = association.pairs(_HIGH_CORRELATION)
    size = SampleSize(round(n), len(candidates), verdict.k)
    metric = not any(candidates.labels)
    advice = recommend(basis.problem.model, basis.target, n, metric=metric, natural=verdict.kind == "natural")
    return Preview(
        structure=verdict.kind,
        hopkins=verdict.hopkins,
        p_value=verdict.p_value,
        k=verdict.k,
        silhouette=float(verdict.table.silhouette[verdict.k]),
        stability=float(verdict.table.stability[verdict.k]),
        table=verdict.table,
        sample_size=size.table(),
        correlated=correlated,
        response_styles=tuple(style_signs(candidates)),
        method=advice.method,
        reason=advice.reason,
        code=advice.code,
        warnings=basis.notes,
        _size_cautions=tuple(size.cautions()),
    )


def _without_columns(basis: Basis, size: SampleSize) -> Preview:
    """The preview of tasks alone, in which there is nothing to measure."""
    advice = recommend(basis.problem.model, basis.target, size.respondents, metric=True, natural=False)
    return Preview(
        structure=None,
        hopkins=math.nan,
        p_value=math.nan,
        k=None,
        silhouette=math.nan,
        stability=math.nan,
        table=pd.DataFrame(),
        sample_size=size.table(),
        correlated=pd.DataFrame(columns=["first", "second", "correlation"]),
        response_styles=(),
        method=advice.method,
        reason=advice.reason,
        code=advice.code,
        warnings=basis.notes,
        _size_cautions=(),
    )
