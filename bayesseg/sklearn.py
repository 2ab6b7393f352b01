"""Latent-class models as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, DensityMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from bayesseg.base.arrays import Array
from bayesseg.data.roles import Missing
from bayesseg.data.table import as_frame
from bayesseg.families.gaussian import Gaussian
from bayesseg.inference.e_step import pointwise
from bayesseg.latent_class.fit import fitted_mixture
from bayesseg.latent_class.model import LatentClass
from bayesseg.results.scorer import read_study


class LatentClassMixture(ClassNamePrefixFeaturesOutMixin, DensityMixin, TransformerMixin, BaseEstimator):
    """`bayesseg.LatentClass` for pipelines and grid searches. Segments are numbered from 0 here.

    Parameters
    ----------
    n_components
        The number of segments.
    indicators
        Families or column names, as for `LatentClass`; an array's columns are named 0, 1, ... By default
        every column that is no covariate: Gaussian in an array, and of inferred type in a DataFrame.
    covariates, missing, prior_strength, method
        As for `LatentClass` and its `fit`.
    n_init
        The number of random starts. By default they are added until the best optimum repeats.

    Attributes
    ----------
    result_
        The `LatentClassFit`, for summaries, profiles and reports.
    weights_, labels_
        The segments' sizes, and the likeliest segment of each row that was fitted.
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        indicators: Sequence[Any] | None = None,
        covariates: Sequence[Any] = (),
        missing: Missing = (),
        prior_strength: float = 1.0,
        method: str = "em",
        n_init: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.indicators = indicators
        self.covariates = covariates
        self.missing = missing
        self.prior_strength = prior_strength
        self.method = method
        self.n_init = n_init
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        frame = self._frame(X, fitting=True)
        columns = [name for name in frame.columns if name not in self.covariates]
        indicators = self.indicators or (columns if hasattr(X, "columns") else [Gaussian(columns)])
        model = LatentClass(
            indicators, covariates=self.covariates, missing=self.missing, prior_strength=self.prior_strength
        )
        state = self.random_state
        seed = state if isinstance(state, int) else check_random_state(state).randint(2**31)
        self.result_ = model.fit(
            frame, k=self.n_components, method=self.method, starts=self.n_init, seed=seed
        )
        self.weights_, self.labels_ = self.result_.shares, self.result_.membership.to_numpy().argmax(axis=1)
        self._columns, self._n_features_out = frame.columns, self.n_components
        return self

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        return self.fit(X).labels_

    def predict_proba(self, X: Any) -> Array:
        frame = self._frame(X)
        return self.result_.predict_proba(frame).to_numpy(copy=True)

    def transform(self, X: Any) -> Array:
        """The membership probabilities, as features for a later step."""
        return self.predict_proba(X)

    def predict(self, X: Any) -> Array:
        return self.predict_proba(X).argmax(axis=1)

    def score_samples(self, X: Any) -> Array:
        """Each row's log-likelihood at the mode."""
        frame, fit = self._frame(X), self.result_
        sample = fitted_mixture(fit).problem(read_study(fit, frame, None)).sample
        return pointwise(fit.solution.mixture, fit.solution.mode, sample)[0, sample.pattern]

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-likelihood, by which `GridSearchCV` compares numbers of segments."""
        return float(self.score_samples(X).mean())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _frame(self, X: Any, fitting: bool = False) -> pd.DataFrame:
        if not fitting:
            check_is_fitted(self)
        if hasattr(X, "columns"):
            frame = as_frame(validate_data(self, X, reset=fitting, skip_check_array=True))
        else:
            options = {
                "dtype": np.float64,
                "ensure_all_finite": "allow-nan",
                "ensure_min_samples": 1 + fitting,
            }
            frame = pd.DataFrame(validate_data(self, X, reset=fitting, **options))
        return frame if fitting else frame.set_axis(self._columns, axis=1)
