"""Sizes past which input is refused before anything is allocated. `docs/limits.md` lists them for users."""

from bayesseg.base.errors import DataError

SEGMENTS = 100
STARTS = 100_000
LEVELS = 500
COLUMNS = 10_000
FULL_COVARIANCE_COLUMNS = 100
COEFFICIENTS = 500
COVARIATE_TERMS = 200
ALTERNATIVES = 500
PARAMETERS_WITH_ERRORS = 10_000


def check(count: int, limit: int, what: str, remedy: str) -> None:
    if count > limit:
        raise DataError(f"{what}: {count:,} is past the limit of {limit:,}. {remedy}")
