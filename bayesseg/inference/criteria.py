"""Information criteria."""

import math
from dataclasses import dataclass

from bayesseg.base.record import Saved


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Criteria(Saved):
    """Fit statistics at the mode, with no prior term. Smaller criteria are better.

    Attributes
    ----------
    unweighted_log_likelihood
        What the criteria use. Survey weights inflate every gain in likelihood, so with them it comes
        from a fit that ignores them. Without them it is `log_likelihood`.
    uncertainty
        The total entropy E of the membership probabilities.
    classification_error
        The expected share of respondents whose likeliest segment is not their own.
    """

    log_likelihood: float
    unweighted_log_likelihood: float
    n_parameters: int
    n_respondents: float
    uncertainty: float
    classification_error: float

    @property
    def aic(self) -> float:
        return self._penalised(2)

    @property
    def aic3(self) -> float:
        return self._penalised(3)

    @property
    def bic(self) -> float:
        return self._penalised(math.log(self.n_respondents))

    @property
    def caic(self) -> float:
        return self._penalised(math.log(self.n_respondents) + 1)

    @property
    def sabic(self) -> float:
        return self._penalised(math.log((self.n_respondents + 2) / 24))

    @property
    def icl(self) -> float:
        return self.bic + 2 * self.uncertainty

    def _penalised(self, per_parameter: float) -> float:
        return -2 * self.unweighted_log_likelihood + self.n_parameters * per_parameter
