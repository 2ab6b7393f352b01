"""Which estimate each variable of a profile gets."""

import numpy as np

from bayesseg.analysis.features import Features
from bayesseg.analysis.members import Members, spaced_rows
from bayesseg.analysis.profile.bch import bch_correction
from bayesseg.analysis.profile.means import SegmentMeans, segment_means
from bayesseg.base.arrays import Array


def estimate_means(members: Members, features: Features, to_correct: Array) -> tuple[SegmentMeans, list[str]]:
    """The means of all features, and each variable's method. `to_correct` marks those to try BCH on."""
    rows = spaced_rows(members.weights)
    perturbed = members.perturbed(rows)
    moves = None if perturbed is None else (rows, perturbed)
    bch = None
    if members.model is not None and to_correct.any():
        bch = bch_correction(members, rows, perturbed)
    is_corrected = to_correct & (bch is not None)
    parts, positions = [], []
    for group, matrix in ((is_corrected, bch), (~is_corrected, None)):
        if group.any():
            parts.append(segment_means(members, features.only(np.flatnonzero(group).tolist()), matrix, moves))
            positions.append(np.flatnonzero(group[features.owner]))
    means = SegmentMeans.stacked(parts, np.concatenate(positions).argsort())
    plain = "labels" if members.model is None else "membership"
    return means, np.where(is_corrected, "bch", plain).tolist()
