"""The options of a variable selection, checked before any data is read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from bayesseg.base import limits
from bayesseg.base.errors import DataError
from bayesseg.base.options import checked_seed, one_of, proportion, segment_counts, whole_number
from bayesseg.base.remedies import bare_keyword, either
from bayesseg.selection.variables.duplicates import NEAR_DUPLICATE

# A smaller group is seldom worth serving as a segment.
SMALLEST_BICLUSTER = 0.05
# The top of the usual 10 to 20 basis variables.
_MOST_FOR_A_TARGET = 20


@dataclass(frozen=True)
class SelectionOptions:
    """`select_variables` describes these. `segment_counts` are its values of k."""

    method: str
    segment_counts: Sequence[int]
    seed: int
    max_variables: int | None
    max_correlation: float
    min_size: float

    @classmethod
    def checked(
        cls,
        method: str,
        has_target: bool,
        k: int | Iterable[int],
        seed: int,
        max_variables: int | None,
        max_correlation: float = NEAR_DUPLICATE,
        min_size: float = SMALLEST_BICLUSTER,
    ) -> Self:
        """The user's options, with the defaults that a target brings."""
        if max_variables is not None:
            max_variables = whole_number(max_variables, "max_variables", 1, limits.COLUMNS)
        option = either("method", "--select-by")
        if has_target:
            one_of(method, f"With a target, {option}", ("bic", "correlation", "forest"))
            method = "correlation" if method == "bic" else method
            max_variables = max_variables or _MOST_FOR_A_TARGET
        else:
            one_of(method, f"Without a target, {option}", ("bic", "forest", "bicluster"))
            if max_variables is not None and method != "forest":
                chosen = either(f"method={method!r}", f"{option} {method}")
                raise DataError(
                    f"{chosen} sets the number of variables itself. Leave {bare_keyword('max_variables')} out."
                )
        return cls(
            method,
            segment_counts(k),
            checked_seed(seed),
            max_variables,
            proportion(max_correlation, "max_correlation", one=True),
            proportion(min_size, "min_size", one=True),
        )
