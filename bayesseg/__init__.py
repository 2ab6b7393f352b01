"""Fast Bayesian market segmentation of surveys, conjoint and MaxDiff.

The public names are listed in ``__init__.pyi``. Each is imported when first used, so that a run loads
only the libraries it needs.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
