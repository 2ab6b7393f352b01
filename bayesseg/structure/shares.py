"""The plain latent-class structure, in which everyone has the same prior probabilities."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from bayesseg.base.arrays import Array
from bayesseg.data.answers import Grid
from bayesseg.data.study import Study
from bayesseg.families.backend import NUMPY, Backend, Tensor
from bayesseg.families.contract import Estimate, Params, Priors, Work
from bayesseg.families.priors import Dirichlet, Prior, by_segment
from bayesseg.structure.contract import LatentStructure


@dataclass(frozen=True, eq=False)
class Shares(LatentStructure[Grid, Array], kind="shares"):
    """``P(s) = share_s``. Its block is a row of ones, and its statistic each segment's expected count."""

    def encode(self, study: Study) -> Grid:
        return Grid(np.empty((0, len(study)), np.int8))

    def block(self, answers: Grid, dtype: DTypeLike) -> Array:
        return np.ones((1, len(answers)), dtype)

    def priors(self, k: int, strength: float) -> dict[str, Prior]:
        return {"share": Dirichlet(by_segment(k), strength / k)}

    def natural(self, xp: Backend, params: Params) -> Params:
        return {"log_share": xp.log(params["share"])[..., None]}

    def log_prior(self, xp: Backend, natural: Params, block: Array, work: Work) -> Tensor:
        return natural["log_share"]

    def statistics(self, natural: Params, block: Array, membership: Array, work: Work) -> Params:
        return {"counts": NUMPY.dot(membership, block.T)[..., 0]}

    def update(self, params: Params, statistics: Params, priors: Priors) -> Params:
        return {"share": priors["share"].mode(statistics["counts"])}

    def gradient(self, params: Params, statistics: Params) -> Params:
        return {"share": statistics["counts"] / params["share"]}

    def estimates(self, params: Params) -> list[Estimate]:
        return []
