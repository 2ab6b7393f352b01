"""What the specifications of this package share."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

from bayesseg.base import limits
from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.options import listed
from bayesseg.base.record import Saved
from bayesseg.data.roles import Roles


@dataclass(frozen=True)
class Specification(Saved):
    """The options that say who the respondents are and how to read their answers."""

    _: KW_ONLY
    categorical: Any = ()
    id: Name | None = None
    weights: Name | None = None
    frequency: Name | None = None
    missing: Any = ()

    @cached_property
    def roles(self) -> Roles:
        return Roles(self.id, self.weights, self.frequency, self.missing, self.categorical)

    def _freeze(self, field: str, also: Sequence[Name] = ()) -> None:
        """Check the columns in `field`, and hold every list as a tuple that the user cannot change later."""
        if not (names := listed(getattr(self, field))):
            raise DataError(f"{field} is empty. Name the columns to segment on.")
        limits.check(len(names), limits.COLUMNS, "Columns", "Use fewer.")
        self.roles.refuse_misuse([*names, *also])
        frozen = {field: names, "missing": self.roles.missing, "categorical": self.roles.categorical}
        for name, value in frozen.items():
            object.__setattr__(self, name, value)
