"""Methods without a likelihood: k-centroids, hierarchical clustering, ensembles and CHAID."""

from bayesseg.clustering.chaid.model import Chaid
from bayesseg.clustering.ensemble import Ensemble
from bayesseg.clustering.hierarchical import Hierarchical
from bayesseg.clustering.kcentroids import KCentroids

__all__ = ["Chaid", "Ensemble", "Hierarchical", "KCentroids"]
