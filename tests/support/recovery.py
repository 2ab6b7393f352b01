"""How well a segmentation recovers the true segments."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment


def accuracy(labels: ArrayLike, truth: ArrayLike) -> float:
    """The share classified correctly under the best matching of labels. It is symmetric in its arguments."""
    table = pd.crosstab(np.asarray(labels), np.asarray(truth)).to_numpy()
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / table.sum())
