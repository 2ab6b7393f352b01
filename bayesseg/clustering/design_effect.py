"""The factor by which a survey's clusters inflate a chi-square."""

from collections.abc import Iterable
from dataclasses import replace

from bayesseg.base.arrays import Array
from bayesseg.stats.survey_design import SurveyDesign


def mean_design_effect(design: SurveyDesign, score_sets: Iterable[Array]) -> float:
    """The divisor of Rao and Scott's first-order correction, for a statistic that sums squared weighted totals::

        Σ_j Var(total of score j | the clusters) / Σ_j Var(total of score j | independent respondents)

    It is never taken to be below 1. Weights are in both variances, so the statistic must allow for them itself.

    Parameters
    ----------
    design : SurveyDesign
    score_sets : iterable of ndarray, each of shape (scores, rows of the design)
        The scores, a few at a time, on the scale on which the statistic adds them.

    References
    ----------
    Rao, J. N. K. and Scott, A. J. (1981). The analysis of categorical data from complex sample surveys:
    chi-squared tests for goodness of fit and independence in two-way tables. *Journal of the American
    Statistical Association*, 76(374).
    """
    independent = replace(design, stratum=0 * design.stratum, cluster=None, cluster_stratum=None)
    with_clusters = 0.0
    without = 0.0
    for scores in score_sets:
        with_clusters += design.variance([(slice(None), scores)]).sum()
        without += independent.variance([(slice(None), scores)]).sum()
    return max(with_clusters / without, 1.0) if without > 0 else 1.0
