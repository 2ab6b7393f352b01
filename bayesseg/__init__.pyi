from .data.errors import DataError as DataError
from .data.errors import SegmentationWarning as SegmentationWarning
from .loading import load as load
from .segmentation.result import Segmentation as Segmentation
from .segmentation.search import Search as Search

__version__: str
