"""`segment`: a segmentation that needs nothing but the data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from bayesseg.data.arrays import Name
from bayesseg.data.roles import Missing
from bayesseg.families.contract import Family
from bayesseg.latent_class.fit import LatentClassFit
from bayesseg.segmentation.result import issue
from bayesseg.segmentation.search import segment_counts
from bayesseg.selection.specify import Levels, specify
from bayesseg.selection.task_family import OPTIONS
from bayesseg.selection.variables.select import preselected


def segment(
    data: Any = None,
    columns: Sequence[Name | Family] | None = None,
    *,
    k: int | Iterable[int] = range(1, 9),
    select: bool = False,
    tasks: Any = None,
    types: Mapping[Name, Any] | None = None,
    levels: Levels = None,
    covariates: Sequence[Name] = (),
    categorical: Sequence[Name] = (),
    id: Name | None = None,
    weights: Name | None = None,
    frequency: Name | None = None,
    missing: Missing = (),
    asked: Name | None = None,
    styles: int | str = 1,
    prior_strength: float = 1.0,
    **options: Any,
) -> LatentClassFit:
    """Infer each column's family, search over `k`, and return the best latent-class fit.

    Parameters
    ----------
    data
        A table or the path of a file, with one row per respondent. A long table of tasks is recognised.
    columns
        What to segment on. By default, every column that holds answers and is no covariate: ids, weights,
        dates, free text and export metadata are left out. ``[]`` segments on the tasks alone.
        Families may stand beside the names.
    select
        Whether to run `select_variables` first, and leave out the masking and redundant columns.
    tasks
        A long table of choices or MaxDiff tasks, the path of one, or a dict of them.
    types
        Overrides by column: a family or its name, a type such as ``"nominal"``, or ``"ignore"``.
    levels
        The points of ratings from low to high, by column. One list serves every column whose answers it holds.
    covariates, categorical, id, frequency, missing, prior_strength
        As for `LatentClass`.
    weights
        The column of survey weights. By default, the one that an SPSS file declares.
    asked, styles
        As for `Categorical` (on tick-all-that-apply columns) and for `Ordinal`.
    **options
        Those of `LatentClass.search`: ``criterion``, ``min_size``, ``method``, ``starts`` and ``seed``.
        Those of `Choice` and `MaxDiff`: ``attributes`` (by default the columns that vary within a task),
        ``answer``, ``partial``, ``signs``, ``convention``, ``anchor``, ``anchoring``, ``scales`` and
        ``invalid_tasks``.

    Returns
    -------
    LatentClassFit
        Its ``types`` is the table of `column_types`, and its ``search`` holds the fits at every k.
    """
    counts = segment_counts(k)
    found = specify(
        data,
        columns,
        tasks=tasks,
        types=types,
        levels=levels,
        covariates=covariates,
        categorical=categorical,
        id=id,
        weights=weights,
        frequency=frequency,
        missing=missing,
        asked=asked,
        styles=styles,
        prior_strength=prior_strength,
        **{name: options.pop(name) for name in OPTIONS if name in options},
    )
    if select:
        found, counts = preselected(found, counts, options.get("seed", 0))
    model, data, tasks, inferred, notes = found
    search = model.search(data, tasks=tasks, k=counts, **options)
    issue(notes)
    fits = {
        k: replace(fit, inferred=inferred, warnings=(*notes, *fit.warnings)) for k, fit in search.fits.items()
    }
    return replace(search, fits=fits, warnings=(*notes, *search.warnings)).best
