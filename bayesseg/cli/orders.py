"""``--rfm``: a FILE of orders, read as its customers."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.cli import arguments
from bayesseg.customers.summary import rfm


@dataclass(frozen=True)
class OrderOptions:
    """The text of ``--rfm``, ``--until`` and ``--date-format``."""

    columns: str | None
    until: str | None
    date_format: str | None

    def __post_init__(self) -> None:
        if self.columns is None and (self.until or self.date_format):
            raise DataError("--until and --date-format are for a file of orders. Add --rfm DATE,AMOUNT.")

    def keywords(self, id: Name | None) -> dict[str, Any]:
        """Those of `bayesseg.rfm`."""
        names = arguments.items(self.columns or "")
        if len(names) not in (2, 3):
            raise DataError(f"--rfm takes DATE,AMOUNT or DATE,AMOUNT,CATEGORY, not {self.columns!r}.")
        if id is None:
            raise DataError("--rfm needs the column of the customer. Name it with --id COLUMN.")
        roles = dict(zip(("date", "amount", "categories"), names, strict=False))
        given = {"id": id, **roles, "until": self.until, "date_format": self.date_format}
        return {name: value for name, value in given.items() if value is not None}

    def people(self, table: pd.DataFrame, id: Name | None) -> pd.DataFrame:
        """The customers, with their id as a column. Without ``--rfm``, the table as it is."""
        return table if self.columns is None else rfm(table, **self.keywords(id)).reset_index()
