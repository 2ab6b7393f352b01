"""Whether a segmentation comes back from other starts and other samples."""

from bayesseg.analysis.stability.result import Stability

__all__ = ["Stability"]
