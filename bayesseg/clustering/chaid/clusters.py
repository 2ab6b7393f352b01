"""The design effect of each split's test, where respondents come in clusters."""

from collections.abc import Iterator

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.clustering.chaid.cases import ChaidCases
from bayesseg.clustering.design_effect import mean_design_effect
from bayesseg.stats.survey_design import SurveyDesign


def design_effects(cases: ChaidCases, case: Array, counts: Array, predictors: Array) -> list[float]:
    """The mean design effect of the table of each of these `predictors` by the target, in one node.

    Each predictor has its own. One that is the same throughout a cluster has about the target's, and one
    that varies freely within clusters has none.

    Parameters
    ----------
    cases : ChaidCases
    case, counts : ndarray, shape (pieces in the node,)
        Their cases, and their numbers of respondents.
    predictors : ndarray of int
    """
    assert cases.cluster is not None
    weight = None if cases.survey_weights is None else cases.survey_weights[case]
    _, cluster = np.unique(cases.cluster[case], return_inverse=True)
    design = SurveyDesign.of(np.arange(len(case)), len(case), weight, counts, cluster=cluster)
    shares = design.totals / design.totals.sum()
    if cases.metric:
        target = cases.target[case]
        residuals = [target - shares @ target]
    else:
        residuals = list(_standardised_indicators(cases.target[case], shares))
    effects = []
    for predictor in predictors:
        categories = _standardised_indicators(cases.codes[predictor, case], shares)
        effects.append(mean_design_effect(design, _products(categories, residuals)))
    return effects


def _standardised_indicators(codes: Array, shares: Array) -> Array:
    """``([code = c] - p_c) / √p_c`` for each code that occurs, of shape (codes, pieces).

    Pearson's chi-square is n times the sum of the squared means of all products of two columns' indicators.
    """
    by_code = np.bincount(codes, shares)
    present = np.flatnonzero(by_code)
    p = by_code[present, None]
    return ((codes == present[:, None]) - p) / np.sqrt(p)


def _products(categories: Array, residuals: list[Array]) -> Iterator[Array]:
    # The second of two classes is a multiple of the first.
    for residual in residuals[:1] if len(residuals) == 2 else residuals:
        yield categories * residual
