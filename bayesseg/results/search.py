"""Fits at several numbers of segments, and the choice among them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any, ClassVar, Protocol, Self

import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.base.notice import Notice, impersonal
from bayesseg.base.record import Saved
from bayesseg.base.wording import some
from bayesseg.data.study import Study
from bayesseg.results.display import Displayed, Summary


class _Searched(Protocol):
    """What a search needs of its fits. They are `Segmentation`s, each of which knows its search."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def study(self) -> Study | None: ...

    @property
    def columns(self) -> tuple[Name, ...]: ...

    @property
    def task_columns(self) -> tuple[Name, ...]: ...

    def _to_save(self, respondents: bool) -> Self: ...

    def _completed(self, method: str) -> Self: ...


@dataclass(frozen=True, eq=False, repr=False)
class Search[Fit: _Searched](Saved, Displayed, kind="search"):
    """The result of a search over k. ``search[k]`` is the fit with k segments.

    Attributes
    ----------
    table
        One row per k, with columns named as the fits' members are.
    best_k, criterion
        The choice, and the column it went by.
    reason
        Why this k, in one sentence.
    method
        How ``search[k]`` is fitted. Those in `fits` may still lack a costly last step, such as the bootstrap.
    shortlist
        The values of k that are worth a look, in ascending order.
    """

    fits: Mapping[int, Fit]
    table: pd.DataFrame
    criterion: str
    best_k: int
    shortlist: list[int]
    warnings: tuple[Notice, ...]
    reason: str = ""
    method: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "shortlist", list(self.shortlist))

    @property
    def best(self) -> Fit:
        """The chosen fit."""
        return self[self.best_k]

    def __getitem__(self, k: int) -> Fit:
        if k not in self.fits:
            held = (
                f"It has {some(self.fits, 20)}" if self.fits else "A saved fit keeps only its search's table"
            )
            raise KeyError(f"The search has no fit with k={k!r}. {held}.")
        if k not in self._linked:
            # Each fit knows its search, so that its report can say why this k. A copy of the search, since a
            # cycle would keep large data alive.
            self._linked[k] = replace(self.fits[k]._completed(self.method), search=replace(self))
        return self._linked[k]

    @cached_property
    def _linked(self) -> dict[int, Fit]:
        return {}

    def __iter__(self) -> Iterator[int]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    def save(self, path: str | PathLike[str], respondents: bool = True) -> None:
        """Write the table and every fit to one file. See `Segmentation.save`."""
        from bayesseg.results.storage import write

        write(self._to_save(respondents), path)

    def _to_save(self, respondents: bool) -> Self:
        """A copy with only what `save` writes. Fits of the same respondents share one copy of them."""
        fits = {}
        studies: dict[Any, Any] = {}
        for k, fit in self.fits.items():
            # Without respondents, a step that was left for later could not be taken.
            saved = (fit if respondents else fit._completed(self.method))._to_save(respondents)
            key = id(fit.study), fit.columns, fit.task_columns
            fits[k] = replace(saved, study=studies.setdefault(key, saved.study))
        warnings = self.warnings if respondents else impersonal(self.warnings)
        return replace(self, fits=fits, warnings=warnings)

    def _describe(self) -> Summary:
        heading = f"Best by {self.criterion}: k = {self.best_k}. Shortlist: {some(self.shortlist, 20)}."
        heading = f"{heading}\n{self.reason}".strip()
        return Summary(heading, self.table, self.warnings)
