"""How to fit, checked before any work is done."""

from dataclasses import dataclass
from typing import Any

from bayesseg.base import limits
from bayesseg.base.errors import DataError
from bayesseg.base.options import whole_number
from bayesseg.base.wording import some
from bayesseg.inference.loo import FEWEST_DRAWS

_METHODS = ("em", "vi", "advi", "nuts")
_TAKEN_BY = {"draws": ("vi", "advi", "nuts"), "chains": ("nuts",), "priors": ("advi", "nuts")}
_MOST_DRAWS = 100_000


@dataclass(frozen=True)
class Options:
    method: str = "em"
    starts: int | None = None
    seed: int = 0
    draws: int | None = None
    chains: int | None = None
    priors: Any = None

    def __post_init__(self) -> None:
        if self.method not in _METHODS:
            raise DataError(f"method must be one of {some(_METHODS)}, not {self.method!r}.")
        for name, methods in _TAKEN_BY.items():
            if getattr(self, name) is not None and self.method not in methods:
                raise DataError(
                    f"{name}= does not apply to method={self.method!r}. Use one of {some(methods)}."
                )
        for name, least, limit in (
            ("starts", 1, limits.STARTS),
            ("draws", FEWEST_DRAWS, _MOST_DRAWS),
            ("chains", 1, 64),
        ):
            if getattr(self, name) is not None:
                whole_number(getattr(self, name), name, least, limit)
        whole_number(self.seed, "seed", 0, 2**128)


def require_prior(strength: float) -> None:
    if not strength:
        raise DataError(
            "With prior_strength=0 there is no proper posterior. Fit with prior_strength=1, the default; "
            "summary() of a maximum-likelihood fit still gives standard errors."
        )
