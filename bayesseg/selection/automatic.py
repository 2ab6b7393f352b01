"""`segment`: a segmentation that needs nothing but the data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import issue
from bayesseg.base.options import listed, segment_counts
from bayesseg.base.wording import some
from bayesseg.columns.variable import explained
from bayesseg.data.roles import Missing
from bayesseg.families.contract import Family
from bayesseg.results.search import Search
from bayesseg.results.segmentation import Segmentation
from bayesseg.selection.preselection import preselected, without_target
from bayesseg.selection.specify import Levels, Specified, specify
from bayesseg.selection.task_family import OPTIONS

_LATENT = ("em", "vi", "advi", "nuts")
_OTHERS = ("kcentroids", "hierarchical", "ensemble", "chaid")
_LATENT_OPTIONS = {
    *("covariates", "asked", "styles", "prior_strength", "criterion", "min_size"),
    *("starts", "seed", "draws", "chains", "priors", *OPTIONS),
}


def segment(
    data: Any = None,
    columns: Sequence[Name | Family] | None = None,
    *,
    k: int | Iterable[int] = range(1, 9),
    method: str = "em",
    select: bool | str = False,
    target: Name | None = None,
    max_variables: int | None = None,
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
) -> Any:
    """Infer each column's family, search over `k`, and return the best fit.

    Parameters
    ----------
    data
        A table or the path of a file, with one row per respondent. A long table of tasks is recognised.
    columns
        What to segment on. By default, every column that holds answers and is no covariate: ids, weights,
        dates, free text and export metadata are left out. ``[]`` segments on the tasks alone.
        Families may stand beside the names.
    method
        A latent-class model fitted by ``"em"``, ``"vi"``, ``"advi"`` or ``"nuts"``; or ``"kcentroids"``,
        ``"hierarchical"``, ``"ensemble"`` or ``"chaid"``, which sets its own `k`.
    select
        Whether to run `select_variables` first, and leave out the masking and redundant columns.
        It may name that function's method.
    target, max_variables
        The outcome of a tree or of the selection, which is not segmented on; and as for `select_variables`.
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
        Those of `LatentClass.search`: ``criterion``, ``min_size``, ``starts``, ``seed`` and the samplers'.
        Those of another method's specification, such as ``distance``, ``linkage`` or ``max_depth``.
        Those of `Choice` and `MaxDiff`: ``attributes`` (by default the columns that vary within a task),
        ``answer``, ``partial``, ``signs``, ``convention``, ``anchor``, ``anchoring``, ``scales`` and
        ``invalid_tasks``.

    Returns
    -------
    Segmentation
        By default a `LatentClassFit`. Its ``types`` is the table of `column_types`, and its ``search``
        holds the fits at every k.
    """
    counts = segment_counts(k)
    options = {name: value for name, value in options.items() if value is not None}
    modelling = {"covariates": listed(covariates), "asked": asked is not None, "styles": styles != 1}
    modelling["prior_strength"] = prior_strength != 1
    _refuse_unused(method, [*options, *filter(modelling.get, modelling)])
    _check_purpose(method, select, target, max_variables)
    if target is not None and columns is not None and target not in listed(columns):
        columns = [*listed(columns), target]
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
    if target is not None and target not in [each.name for each in found.inferred]:
        raise DataError(f"There is no column {target!r} to be the target. Check the spelling.")
    if select:
        how = {"method": "bic" if select is True else select, "max_variables": max_variables}
        found, counts = preselected(found, counts, target, seed=options.get("seed", 0), **how)
    whole = found
    if target is not None:
        found = without_target(found, target)
    if method in _LATENT:
        result = found.model.search(found.data, tasks=found.tasks, k=counts, method=method, **options)
    else:
        from bayesseg.selection import other_methods

        result = other_methods.fitted(whole, found, method, target, counts, options)
    issue(note for note in found.notes if note not in result.warnings)
    if not isinstance(result, Search):
        return _explained(result, found)
    fits = {k: _explained(fit, found) for k, fit in result.fits.items()}
    return _noted(result, found, fits=fits).best


def _explained(fit: Segmentation, found: Specified) -> Segmentation:
    """The fit with the reasons for each column's type, and the columns that were left out."""
    family = {variable.name: variable.family for variable in fit.variables}
    typed = [
        replace(each, family=each.family and family.get(each.name, each.family)) for each in found.inferred
    ]
    return _noted(fit, found, variables=explained(fit.variables, typed))


def _noted(result: Any, found: Specified, **changes: Any) -> Any:
    return replace(result, warnings=tuple(dict.fromkeys([*found.notes, *result.warnings])), **changes)


def _refuse_unused(method: str, given: Sequence[str]) -> None:
    """An option that the method would not look at is a mistake about what is being fitted."""
    if method not in (*_LATENT, *_OTHERS):
        raise DataError(f"method must be one of {some([*_LATENT, *_OTHERS], 8)}, not {method!r}.")
    if method in _LATENT and _LATENT_OPTIONS.issuperset(given):
        return
    from bayesseg.selection.other_methods import options_of

    taken = dict.fromkeys(_LATENT, _LATENT_OPTIONS) | {name: options_of(name) for name in _OTHERS}
    for name in given:
        if not (methods := [each for each in taken if name in taken[each]]):
            raise TypeError(f"Unknown option {name!r}.")
        if method not in methods:
            raise DataError(f"{name}= does not apply to method={method!r}. Use one of {some(methods)}.")


def _check_purpose(method: str, select: bool | str, target: Name | None, most: int | None) -> None:
    if method == "chaid" and target is None:
        raise DataError("A CHAID tree splits on one outcome. Name it with target=.")
    if target is not None and not select and method != "chaid":
        raise DataError("target= serves a tree or a selection. Add method='chaid' or select=True.")
    if most is not None and not select:
        raise DataError("max_variables= limits a selection. Add select='forest'.")
