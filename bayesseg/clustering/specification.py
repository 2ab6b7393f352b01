"""What the specifications of this package share."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

from bayesseg.data import limits
from bayesseg.data.arrays import Name
from bayesseg.data.errors import DataError, some
from bayesseg.data.record import Saved
from bayesseg.data.roles import Roles, listed
from bayesseg.segmentation.search import whole_number


def one_of(value: Any, name: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise DataError(f"{name} must be one of {some(choices, 10)}, not {value!r}.")


def checked_seed(seed: Any) -> int:
    return whole_number(seed, "seed", 0, 2**63 - 1)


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
