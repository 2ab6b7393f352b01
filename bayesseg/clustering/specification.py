"""What the specifications of this package share."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

from bayesseg.base import limits
from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.options import listed
from bayesseg.base.record import Saved
from bayesseg.data.roles import Roles, Types


@dataclass(frozen=True)
class Specification(Saved):
    """The options that say who the respondents are and how to read their answers."""

    _: KW_ONLY
    categorical: Any = ()
    id: Name | None = None
    weights: Name | None = None
    frequency: Name | None = None
    missing: Any = ()
    types: Types = field(default=None, hash=False)

    @cached_property
    def roles(self) -> Roles:
        return Roles(self.id, self.weights, self.frequency, self.missing, self.categorical, types=self.types)

    def _freeze(self, option: str, also: Sequence[Name] = ()) -> None:
        """Check the columns in `option`, and hold every list as a tuple that the user cannot change later."""
        if not (names := listed(getattr(self, option))):
            raise DataError(f"{option} is empty. Name the columns to segment on.")
        limits.check(len(names), limits.COLUMNS, "Columns", "Use fewer.")
        self.roles.refuse_misuse([*names, *also])
        frozen = {
            option: names,
            "missing": self.roles.missing,
            "categorical": self.roles.categorical,
            "types": self.roles.types or None,
        }
        for name, value in frozen.items():
            object.__setattr__(self, name, value)
