"""The two models that a bridge chooses between, as they are saved and applied."""

import importlib.util
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.record import Saved
from bayesseg.scoring.bridge.design import BridgeDesign

if TYPE_CHECKING:
    import xgboost

INSTALL = 'Install it with pip install "bayesseg[boosting]"'


@dataclass(frozen=True, eq=False, kw_only=True)
class BridgeModel(Saved, ABC):
    """A model whose calibrated logits are ``sharpness * raw + offset``, with `offset` of shape (classes, 1)."""

    offset: Array
    sharpness: float = 1.0

    @abstractmethod
    def raw(self, design: BridgeDesign, codes: Array) -> Array:
        """The logits before calibration, of shape (classes, people)."""

    def logits(self, design: BridgeDesign, codes: Array) -> Array:
        return self.sharpness * self.raw(design, codes) + self.offset


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearBridgeModel(BridgeModel, kind="bridge_linear"):
    """A multinomial logit (MNL), with `coefficients` of shape (classes, terms)."""

    coefficients: Array

    def raw(self, design: BridgeDesign, codes: Array) -> Array:
        return self.coefficients @ design.terms(codes)


@dataclass(frozen=True, eq=False, kw_only=True)
class BoostedBridgeModel(BridgeModel, kind="bridge_boosted"):
    """Gradient-boosted trees. `trees` are the bytes of XGBoost's own model format."""

    trees: Array

    @cached_property
    def _booster(self) -> "xgboost.Booster":
        if not has_boosting():
            raise DataError(f"This bridge uses gradient boosting, and XGBoost is not installed. {INSTALL}.")
        import xgboost

        return xgboost.Booster(model_file=bytearray(self.trees.tobytes()))

    def raw(self, design: BridgeDesign, codes: Array) -> Array:
        return tree_logits(self._booster, design.for_trees(codes))


def has_boosting() -> bool:
    return importlib.util.find_spec("xgboost") is not None


def tree_logits(booster: "xgboost.Booster", people: Array) -> Array:
    """The trees' sums, of shape (classes, people), for `people` of shape (people, variables)."""
    return np.ascontiguousarray(booster.inplace_predict(people, predict_type="margin").T, float)
