"""Figures of segments. Each function returns a `matplotlib.figure.Figure`, and none touches pyplot.

The names are listed in ``__init__.pyi``. matplotlib is imported when one of them is first used.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
