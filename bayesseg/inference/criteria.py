"""Information criteria."""

import math

CRITERIA = ("bic", "aic", "aic3", "caic", "sabic", "icl")


def information_criterion(
    name: str, log_likelihood: float, n_parameters: float, n: float, total_entropy: float = 0.0
) -> float:
    """``-2 ln L + c p`` for p parameters and n respondents. Smaller is better.

    The price c of a parameter is 2 for AIC, 3 for AIC3, ``ln n`` for BIC, ``ln n + 1`` for CAIC and
    ``ln((n + 2) / 24)`` for SABIC. ICL is BIC plus twice the `total_entropy` of the memberships.
    """
    if name == "icl":
        return information_criterion("bic", log_likelihood, n_parameters, n) + 2 * total_entropy
    price = {
        "aic": 2,
        "aic3": 3,
        "bic": math.log(n),
        "caic": math.log(n) + 1,
        "sabic": math.log((n + 2) / 24),
    }
    return -2 * log_likelihood + n_parameters * price[name]
