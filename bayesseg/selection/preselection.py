"""Narrowing a specified model before it is fitted: its target goes, and so do columns that are not selected."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import SegmentationWarning
from bayesseg.base.wording import some
from bayesseg.selection.basis import basis_columns
from bayesseg.selection.narrowing import kept_families
from bayesseg.selection.specify import Specified


def without_target(found: Specified, target: Name) -> Specified:
    if target not in basis_columns(found.model):
        raise DataError(f"The target {target!r} is constant, empty or ignored. Choose another.")
    return _without(found, {target: "the target"})


def preselected(
    found: Specified, counts: list[int], target: Name | None, **options: Any
) -> tuple[Specified, list[int]]:
    """The model without its masking and redundant columns, and the values of k that are left to try."""
    from bayesseg.selection.variables.select import select_variables

    if not basis_columns(model := found.model):
        return found, counts
    names = ("covariates", "categorical", "id", "weights", "frequency", "missing", "prior_strength")
    reading = {name: getattr(model, name) for name in names}
    with warnings.catch_warnings(action="ignore", category=SegmentationWarning):  # they become notes
        selection = select_variables(
            found.data, model.families, tasks=found.tasks, target=target, k=counts, **reading, **options
        )
    if not kept_families(model, selection.selected):
        notes = selection.warnings
        if not any(note.startswith("Nothing was selected") for note in notes):
            notes = (
                f"Nothing was selected by {selection.method}. Try other columns, or no selection.",
                *notes,
            )
        if counts[0] > 1:
            raise DataError(" ".join(notes))
        return found._replace(notes=(*found.notes, *notes)), [1]
    out = selection.table[selection.table["role"] != "relevant"]
    headline = selection.headline + (f" Left out: {some(out.index, 20)}." if len(out) else "")
    found = _without(found, dict("left out as " + out["role"] + ": " + out["reason"]))
    return found._replace(notes=(*found.notes, headline, *selection.warnings)), counts


def _without(found: Specified, reasons: Mapping[Name, str]) -> Specified:
    names = [name for name in basis_columns(found.model) if name not in reasons]
    if not (families := kept_families(found.model, names)):
        raise DataError(f"There are no columns beside {some(reasons)}. Name some in columns=.")
    inferred = tuple(
        replace(each, family=None, reason=reasons[each.name])
        if each.family and each.name in reasons
        else each
        for each in found.inferred
    )
    return found._replace(model=replace(found.model, indicators=families), inferred=inferred)
