"""How far clusters inflate the checks' chi-squares: the first-order Rao-Scott correction.

References
----------
Rao, J. N. K. and Scott, A. J. (1981). The analysis of categorical data from complex sample surveys.
*Journal of the American Statistical Association*, 76, 221-230.
"""

from bayesseg.families.contract import Params
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.resampling import effective_parameters
from bayesseg.latent_class.problem import Problem


def cluster_design_effect(problem: Problem, mixture: Mixture, mode: Params) -> float:
    """The mean design effect of the parameters: at least 1, and just 1 without clusters.

    It leaves out the survey weights, which each check allows for by itself.
    """
    design = problem.clustered_design
    if design is None:
        return 1.0
    return effective_parameters(mixture, mode, problem.sample.unweighted(), design) / mixture.n_parameters


def in_subsample(design_effect: float, fraction: float) -> float:
    """``1 + (d - 1) f``: a subsample of respondents has smaller clusters, and so a smaller design effect."""
    return 1 + (design_effect - 1) * min(fraction, 1)
