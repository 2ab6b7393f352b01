from . import datasets as datasets
from .data.errors import DataError as DataError
from .data.errors import SegmentationWarning as SegmentationWarning
from .data.files import read as read
from .data.files import read_chunks as read_chunks
from .data.files import read_tasks as read_tasks
from .data.files import write as write
from .data.preparation import prepare as prepare
from .families.amount import Amount as Amount
from .families.categorical import Categorical as Categorical
from .families.choice import Choice as Choice
from .families.gaussian import Gaussian as Gaussian
from .families.maxdiff import MaxDiff as MaxDiff
from .families.negative_binomial import NegativeBinomial as NegativeBinomial
from .families.ordinal import Ordinal as Ordinal
from .families.poisson import Poisson as Poisson
from .families.regression import Regression as Regression
from .latent_class.fit import LatentClassFit as LatentClassFit
from .latent_class.model import LatentClass as LatentClass
from .loading import load as load
from .segmentation.result import Segmentation as Segmentation
from .segmentation.search import Search as Search
from .selection.automatic import column_types as column_types
from .selection.automatic import segment as segment

__version__: str
