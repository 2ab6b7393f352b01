"""The result of a bootstrap likelihood-ratio test."""

from dataclasses import dataclass

from bayesseg.base.arrays import Array
from bayesseg.results.display import Displayed, Summary


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodRatioTest(Displayed):
    """`statistic` is twice the gain from k - 1 to `k` segments; `simulated` is the same where k - 1 is true."""

    k: int
    statistic: float
    simulated: Array

    @property
    def p_value(self) -> float:
        """Small when k segments fit better than chance would have them."""
        return float(((self.simulated >= self.statistic).sum() + 1) / (len(self.simulated) + 1))

    def _describe(self) -> Summary:
        return Summary(
            f"Bootstrap likelihood-ratio test of {self.k} segments against {self.k - 1}: statistic "
            f"{self.statistic:,.2f}, p = {self.p_value:.3f} from {len(self.simulated)} replicates"
        )
