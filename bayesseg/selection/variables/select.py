"""`select_variables`: checking the options, running a method, and labelling what it found."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base import limits
from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import issue
from bayesseg.base.options import segment_counts, whole_number
from bayesseg.base.threads import threads
from bayesseg.base.wording import counted, some
from bayesseg.families.contract import Family
from bayesseg.selection.association import HIGH_CORRELATION, Association
from bayesseg.selection.basis import Basis, basis_columns
from bayesseg.selection.candidates import Candidates
from bayesseg.selection.style_signs import style_caution, style_signs
from bayesseg.selection.variables import forest
from bayesseg.selection.variables.bic import by_bic
from bayesseg.selection.variables.bicluster import by_biclusters
from bayesseg.selection.variables.destyling import without_styles
from bayesseg.selection.variables.result import Selection
from bayesseg.selection.variables.target import Predictive
from bayesseg.selection.variables.verdict import Findings, Verdict, by_rank

_RESPONDENTS = 5_000
_FOR_A_TARGET = 20
_SMALLEST_BICLUSTER = 0.05
_METHODS = {False: ("bic", "forest", "bicluster"), True: ("bic", "correlation", "forest")}


def select_variables(
    data: Any,
    columns: Sequence[Family | Name] | None = None,
    *,
    method: str = "bic",
    target: Family | Name | None = None,
    k: int | Iterable[int] = range(1, 9),
    max_variables: int | None = None,
    max_correlation: float = HIGH_CORRELATION,
    min_size: float = _SMALLEST_BICLUSTER,
    seed: int = 0,
    **reading: Any,
) -> Selection:
    """Sort columns into relevant, redundant and masking ones.

    Parameters
    ----------
    data
        A table or the path of a file, with one row per respondent.
    columns
        The candidates, as names or families. By default, every column that holds answers.
    method
        ``"bic"`` selects together with the number of segments. ``"forest"`` ranks columns by how much they
        depend on the others. ``"bicluster"`` finds groups of people with the ticks or top boxes they share.
    target
        An outcome, such as purchase intent. The columns most related to it are kept, by ``"correlation"``
        (the default) or by ``"forest"``.
    k
        The numbers of segments to try.
    max_variables, max_correlation
        For ``"forest"`` and with a target: how many columns to keep at most (with a target, 20), and the
        correlation from which one repeats another.
    min_size
        For ``"bicluster"``: the least share of respondents in one.
    seed
        The same data and seed give the same selection, whatever the order of rows and columns.
    **reading
        The options of `segment` that say how to read the data, such as ``id``, ``weights``, ``frequency``,
        ``missing``, ``types`` and ``tasks``.

    Returns
    -------
    Selection
        With the ``selected`` columns, a ``table`` of roles and reasons, and the ``model`` to fit next.
    """
    if method not in (known := _METHODS[target is not None]):
        when = "With" if target is not None else "Without"
        raise DataError(f"{when} a target, method must be one of {some(known)}, not {method!r}.")
    for name, share in (("max_correlation", max_correlation), ("min_size", min_size)):
        if not isinstance(share, Real) or not 0 < share <= 1:
            raise DataError(f"{name} must be above 0 and at most 1, not {share!r}.")
    if max_variables is not None:
        max_variables = whole_number(max_variables, "max_variables", 1, limits.COLUMNS)
        if target is None and method != "forest":
            raise DataError(
                f"method={method!r} sets the number of variables itself. Leave max_variables out."
            )
    counts, seed = segment_counts(k), whole_number(seed, "seed", 0, 2**62)
    basis = Basis.read(data, columns, target, reading)
    selection = select(basis, counts, seed, method, max_variables, max_correlation, min_size)
    issue(selection.warnings)
    return selection


def select(
    basis: Basis,
    counts: Sequence[int],
    seed: int,
    method: str = "bic",
    most: int | None = None,
    limit: float = HIGH_CORRELATION,
    min_size: float = _SMALLEST_BICLUSTER,
) -> Selection:
    """`select_variables`, on data that has been read and options that have been checked."""
    problem = basis.problem
    if not basis_columns(problem.model):
        raise DataError("There are no columns to select from. Name them in columns=.")
    with threads():
        if basis.outcome is not None:
            method, most = "forest" if method == "forest" else "correlation", most or _FOR_A_TARGET
            predictive = Predictive(basis.target, method == "forest", limit, most, counts, seed)
            findings = predictive.run(problem, Candidates.read(problem, _RESPONDENTS, basis.outcome))
        elif method == "bicluster":
            findings = by_biclusters(problem, min_size)
        else:
            rng = np.random.default_rng(seed)
            candidates = without_styles(problem, Candidates.read(problem, _RESPONDENTS), rng)
            if not len(candidates):
                findings = Findings({})
            elif method == "forest":
                findings = _by_forest(candidates, limit, most, rng)
            else:
                findings = by_bic(Association(candidates), counts, rng)
            findings = replace(findings, notes=(*findings.notes, *style_caution(style_signs(candidates))))
    return _labelled(basis, method, findings)


def _by_forest(candidates: Candidates, limit: float, most: int | None, rng: np.random.Generator) -> Findings:
    scores, cutoff = forest.real_against_shuffled(candidates.filled(rng), rng)
    reasons = "depends on other columns", "depends on other columns no more than noise does"
    verdicts = by_rank(Association(candidates), scores, scores > cutoff, reasons, limit, most)
    return Findings(verdicts, extras={"cutoff": cutoff})


def _labelled(basis: Basis, method: str, findings: Findings) -> Selection:
    problem, names, idle = (
        basis.problem,
        list(basis.columns),
        Verdict("masking", np.nan, "is constant or empty"),
    )
    verdicts = [findings.verdicts.get(name, idle) for name in names]
    table = pd.DataFrame(verdicts, pd.Index(names, name="column", tupleize_cols=False))
    table["repeats"] = pd.Series([verdict.repeats for verdict in verdicts], table.index, object)
    notes = [*basis.notes, *findings.notes]
    if problem.sample.n > _RESPONDENTS + 1 and method != "bicluster":
        notes.append(f"The variables were judged on a sample of {counted(_RESPONDENTS, 'respondent')}.")
    return Selection(method, table, problem.model, tuple(notes), **findings.extras)
