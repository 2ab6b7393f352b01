"""The result of `select_variables`."""

from dataclasses import dataclass, replace

import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.wording import counted
from bayesseg.latent_class.model import LatentClass
from bayesseg.results.display import Displayed, Summary
from bayesseg.selection.narrowing import kept_families
from bayesseg.selection.variables.bicluster import Bicluster
from bayesseg.selection.variables.target import HeldOut


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Displayed):
    """Which columns to segment on, and why.

    Attributes
    ----------
    table
        By column, in the order given: its ``role`` (``"relevant"``, ``"redundant"`` or ``"masking"``), its
        ``score``, the column that it ``repeats``, and the ``reason``.
    cutoff
        The score that a relevant column has to pass, where the method has one.
    k
        The number of segments that ``"bic"`` found; 1 if there are none.
    biclusters
        What ``"bicluster"`` found, the most surprising first.
    held_out
        With a target: how much the segments differ on it.
    full_model
        The model of all the candidates.
    """

    method: str
    table: pd.DataFrame
    full_model: LatentClass
    warnings: tuple[str, ...]
    cutoff: float | None = None
    k: int | None = None
    biclusters: tuple[Bicluster, ...] = ()
    held_out: HeldOut | None = None

    @property
    def selected(self) -> list[Name]:
        """The relevant columns, in the order given."""
        return self.table.index[self.table["role"] == "relevant"].tolist()

    @property
    def model(self) -> LatentClass:
        """The latent-class model of the selected columns, with their families and your options."""
        if not (families := kept_families(self.full_model, self.selected)):
            raise DataError("No variable was selected, so there is no model. See the reasons in the table.")
        return replace(self.full_model, indicators=families)

    @property
    def headline(self) -> str:
        roles = self.table["role"].value_counts()
        return (
            f"Selected {len(self.selected)} of {counted(len(self.table), 'variable')} by {self.method}"
            + f" ({roles.get('redundant', 0)} redundant, {roles.get('masking', 0)} masking)."
        )

    def _describe(self) -> Summary:
        found = f" The selected ones show {self.k} segments." if self.k and self.selected else ""
        lines = [
            self.headline + found,
            *(f"{number}. {each}" for number, each in enumerate(self.biclusters, 1)),
        ]
        lines += [] if self.held_out is None else [str(self.held_out)]
        table = self.table.sort_values(["role", "score"], ascending=False).drop(columns="repeats")
        return Summary("\n".join(lines), table, self.warnings)
