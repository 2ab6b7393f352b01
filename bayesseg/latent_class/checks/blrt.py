"""The result of a bootstrap likelihood-ratio test (BLRT)."""

from dataclasses import dataclass

from bayesseg.base.arrays import Array
from bayesseg.results.display import Displayed, Summary


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodRatioTest(Displayed):
    """The bootstrap likelihood-ratio test (BLRT) of k segments against k - 1.

    Attributes
    ----------
    k : int
    statistic : float
        ``2 (ln L_k - ln L_(k-1))`` on the real data, divided by the design effect of any clusters.
    simulated : numpy.ndarray, shape (replicates,)
        The same on samples that were simulated from k - 1 segments.

    References
    ----------
    McLachlan, G. J. (1987). On bootstrapping the likelihood ratio test statistic for the number of components
    in a normal mixture. *Applied Statistics*, 36, 318-324.

    Examples
    --------
    >>> fit = bs.LatentClass(["channel", "brand", "cups"]).fit(bs.datasets.coffee(300), k=2, starts=5)
    >>> test = fit.likelihood_ratio_test(replicates=4, starts=2)
    >>> test.p_value  # the least that four replicates can give
    0.2
    """

    k: int
    statistic: float
    simulated: Array

    @property
    def p_value(self) -> float:
        """``(1 + simulated statistics that reach the real one) / (1 + replicates)``. Small favours k."""
        return float(((self.simulated >= self.statistic).sum() + 1) / (len(self.simulated) + 1))

    def _describe(self) -> Summary:
        return Summary(
            f"Bootstrap likelihood-ratio test of {self.k} segments against {self.k - 1}: statistic "
            f"{self.statistic:,.2f}, p = {self.p_value:.3f} from {len(self.simulated)} replicates"
        )
