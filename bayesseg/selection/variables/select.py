"""`select_variables`: running a method, and labelling what it found."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice, issue
from bayesseg.base.remedies import keyword
from bayesseg.base.threads import threads
from bayesseg.base.wording import counted
from bayesseg.data.table import TableLike
from bayesseg.families.contract import Family
from bayesseg.latent_class.problem import Problem
from bayesseg.selection.association import Association
from bayesseg.selection.basis import Basis
from bayesseg.selection.candidates import Candidates
from bayesseg.selection.narrowing import basis_columns
from bayesseg.selection.style_signs import style_notice, style_signs
from bayesseg.selection.variables.bic import by_bic
from bayesseg.selection.variables.bicluster import by_biclusters
from bayesseg.selection.variables.destyling import without_styles
from bayesseg.selection.variables.duplicates import NEAR_DUPLICATE
from bayesseg.selection.variables.forest import by_forest
from bayesseg.selection.variables.options import SMALLEST_BICLUSTER, SelectionOptions
from bayesseg.selection.variables.result import Selection
from bayesseg.selection.variables.target import by_target
from bayesseg.selection.variables.verdict import ColumnVerdict, SelectionFindings

# This many give a correlation a standard error of 0.014, and more would only take longer.
_MOST_RESPONDENTS = 5_000


def select_variables(
    data: TableLike,
    columns: Sequence[Family | Name] | None = None,
    *,
    method: str = "bic",
    target: Family | Name | None = None,
    k: int | Iterable[int] = range(1, 9),
    max_variables: int | None = None,
    max_correlation: float = NEAR_DUPLICATE,
    min_size: float = SMALLEST_BICLUSTER,
    seed: int = 0,
    **reading: Any,
) -> Selection:
    """Sort columns into relevant, redundant and masking ones.

    Parameters
    ----------
    data : DataFrame, Arrow table or path
        One row per respondent.
    columns : list of hashable or Family, optional
        The candidates, as names or families. By default, the codebook's basis and the single questions that
        are not demographic; with a `target`, every answer.
    method : {"bic", "forest", "bicluster", "correlation"}
        ``"bic"`` selects together with the number of segments. ``"forest"`` ranks columns by how much they
        depend on the others. ``"bicluster"`` finds groups of people with the ticks or top boxes they share.
    target : hashable or Family, optional
        An outcome, such as purchase intent. The columns most related to it are kept, by ``"correlation"``
        (the default) or by ``"forest"``.
    k : int or iterable of int
        The numbers of segments to try.
    max_variables : int, optional
        For ``"forest"`` and with a target: how many columns to keep at most. With a target the default is 20.
    max_correlation : float
        The correlation from which one column is a copy of another. For ``"bic"``, a column that is only
        another plus noise is a copy from 0.1 less. It does not apply to ``"bicluster"``.
    min_size : float
        For ``"bicluster"``: the least share of respondents in one.
    seed : int
        The same data and seed give the same selection, whatever the order of rows and columns.
    **reading
        The options of `segment` that say how to read the data, such as ``id``, ``weights``, ``frequency``,
        ``missing``, ``types`` and ``tasks``.

    Returns
    -------
    Selection
        With the ``selected`` columns, a ``table`` of roles and reasons, and the ``model`` to fit next.

    References
    ----------
    Raftery, A. E. and Dean, N. (2006). Variable selection for model-based clustering. *Journal of the
    American Statistical Association*, 101, 168-178.

    Dolnicar, S., Kaiser, S., Lazarevski, K. and Leisch, F. (2012). Biclustering: overcoming data
    dimensionality problems in market segmentation. *Journal of Travel Research*, 51, 41-49.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> segment = rng.integers(2, size=(400, 1))
    >>> data = pd.DataFrame(3 * segment + rng.normal(size=(400, 4)), columns=list("abcd"))
    >>> data["noise"] = rng.normal(size=400)
    >>> selection = bs.select_variables(data, k=[1, 2, 3])
    >>> selection.selected, selection.table.loc["noise", "role"]
    (['a', 'b', 'c', 'd'], 'masking')
    """
    has_target = target is not None
    options = SelectionOptions.checked(method, has_target, k, seed, max_variables, max_correlation, min_size)
    selection = select(Basis.read(data, columns, target, reading | {"selecting": True}), options)
    issue(selection.warnings)
    return selection


def select(basis: Basis, options: SelectionOptions) -> Selection:
    """`select_variables`, on data that has been read. It raises no warnings, and only lists them."""
    problem = basis.problem
    if not basis_columns(problem.model):
        raise DataError(f"There are no columns to select from. Name them in {keyword('columns')}.")
    with threads():
        if basis.outcome is not None:
            with_target = Candidates.read(problem, _MOST_RESPONDENTS, basis.outcome)
            findings = by_target(problem, with_target, basis.target, options)
        elif options.method == "bicluster":
            findings = by_biclusters(problem, options.min_size)
        else:
            findings = _by_dependence(problem, options)
    return _labelled(basis, options.method, findings)


def _by_dependence(problem: Problem, options: SelectionOptions) -> SelectionFindings:
    """BIC and the forest go by how columns depend on each other, which response styles would distort."""
    rng = np.random.default_rng(options.seed)
    candidates = without_styles(problem, Candidates.read(problem, _MOST_RESPONDENTS), rng)
    if not len(candidates):
        return SelectionFindings({})
    if options.method == "forest":
        findings = by_forest(candidates, options, rng)
    else:
        findings = by_bic(Association(candidates), options, rng)
    return replace(findings, notes=(*findings.notes, *style_notice(style_signs(candidates))))


def _labelled(basis: Basis, method: str, findings: SelectionFindings) -> Selection:
    idle = ColumnVerdict("masking", np.nan, "is constant or empty")
    verdicts = [findings.verdicts.get(name, idle) for name in basis.columns]
    table = pd.DataFrame(verdicts, pd.Index(list(basis.columns), name="column", tupleize_cols=False))
    # As objects, or pandas would turn None into NaN and a column's name 3 into 3.0.
    table["repeats"] = pd.Series([verdict.repeats for verdict in verdicts], table.index, object)
    notes = [*basis.notes, *findings.notes]
    if basis.problem.sample.n > _MOST_RESPONDENTS + 1 and method != "bicluster":
        text = f"The variables were judged on a sample of {counted(_MOST_RESPONDENTS, 'respondent')}."
        notes.append(Notice("selection_sampled", text, severity="info"))
    return Selection(
        method,
        table,
        basis.problem.model,
        tuple(notes),
        cutoff=findings.cutoff,
        k=findings.k,
        biclusters=findings.biclusters,
        held_out=findings.held_out,
    )
