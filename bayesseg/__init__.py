"""Fast Bayesian market segmentation of surveys, conjoint and MaxDiff."""

from bayesseg.data.errors import DataError, SegmentationWarning

__version__ = "0.1.0"

__all__ = ["DataError", "SegmentationWarning"]
