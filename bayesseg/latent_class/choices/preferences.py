"""One task table's model within a fit: what each segment makes of any profile or item."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice, issue
from bayesseg.base.options import proportion
from bayesseg.base.wording import some
from bayesseg.data.table import Table, as_frame
from bayesseg.families.backend import NUMPY
from bayesseg.families.contract import Params
from bayesseg.families.tasks.logit import LogitPart
from bayesseg.latent_class.choices.intervals import Intervals
from bayesseg.latent_class.fitted import FittedMixture
from bayesseg.stats.probabilities import normalised

OVERALL = "overall"
_DRAWS = 1000

# From a batch of the part's parameters, an array of batch by segments by rows.
type Quantity = Callable[[Params], Array]


def weighted_mean(values: Array, shares: Array) -> Array:
    return np.vecmat(shares, values)


@dataclass(frozen=True, eq=False)
class Preferences:
    """The `Choice` or `MaxDiff` of a fit, as ``fit.preferences()`` gives it.

    Profiles are a table with the attribute columns, or a dict of such rows by name. Items are a list of
    labels, or a table with the item column.
    """

    fit: FittedMixture
    part: LogitPart
    # The segments that results are given for, and a 0/1 table of the fit's by those. They differ after a merge.
    names: tuple[Name, ...]
    joining: Array

    @classmethod
    def all_of(cls, fit: FittedMixture) -> list[Self]:
        parts = [part for part in fit.mixture.parts if isinstance(part, LogitPart)]
        return [cls(fit, part, fit.result.names, np.eye(fit.mixture.k)) for part in parts]

    @classmethod
    def of(cls, fit: FittedMixture, table: str | None, preferring: type = LogitPart) -> Self:
        """Of the named `table`; given None, of the only one, or the only one with the capability preferred."""
        if not (every := cls.all_of(fit)):
            raise DataError(
                "This fit has no Choice or MaxDiff. Describe its segments with params or profile."
            )
        if table is None:
            found = [each for each in every if isinstance(each.part, preferring)] or every
        else:
            found = [each for each in every if each.part.table == table]
        if len(found) != 1:
            raise DataError(
                f"Pass table= as one of the fit's task tables: {some(each.part.table for each in every)}."
            )
        return found[0]

    def merged(self, names: tuple[Name, ...], joining: Array) -> Self:
        """For joined segments, each of which averages its parts as ``overall`` does all segments."""
        return replace(self, names=names, joining=joining)

    def unmerged(self) -> Self:
        return self.merged(self.fit.result.names, np.eye(self.fit.mixture.k))

    @cached_property
    def mode(self) -> Params:
        """The part's parameters, as a batch of one."""
        return self.own(self.fit.mode)

    def utilities(self, profiles: Any) -> pd.DataFrame:
        """Profiles or items by segments, on the scale of ``fit.params``."""
        features, index = self.features(profiles)
        utilities = self.part.scale_classes(self.mode)[0] @ features.T
        return self._labelled(self._pooled(utilities, self.fit.shares[None])[0], index).iloc[:, :-1]

    def probabilities(self, profiles: Any, sets: Any, *, worst: bool = False) -> Array:
        """Segments by sets by places: how likely each place is to be picked, averaged over scale classes.

        Parameters
        ----------
        sets
            Sets by places, of positions in `profiles`.
        worst
            For the pick of the worst in place of the best.
        """
        features = self.features(profiles)[0] * (-1 if worst else 1)
        by_part = self.pick_probabilities(self.mode, features, np.atleast_2d(sets))
        pooled = self._pooled(by_part.reshape(*by_part.shape[:2], -1), self.fit.shares[None])
        return pooled[0, :-1].reshape(-1, *by_part.shape[2:])

    def features(self, profiles: Any) -> tuple[Array, pd.Index]:
        """The user's profiles as rows that the coefficients multiply, and their names."""
        frame, notes = self._as_table(profiles), list[Notice]()
        if absent := [name for name in self.part.design_columns if name not in frame.columns]:
            raise DataError(f"The products have no column {some(absent, 20)}. Give each a value for it.")
        if not len(frame):
            raise DataError("There are no products. Give one row for each.")
        table = Table(frame, frame.index, self.fit.result.roles, notes, "the products", scoring=True)
        features = self.part.features(table)
        issue(notes)
        return features, frame.index

    def pick_probabilities(self, params: Params, features: Array, sets: Array) -> Array:
        """Batch by segments by sets by places."""
        coefficients, share, factor = self.part.scale_classes(params)
        utility = (coefficients @ features.T)[..., sets]
        classes = zip(share.T[..., None, None, None], factor.T[..., None, None, None], strict=True)
        return np.sum([weight * NUMPY.softmax(scale * utility, -1)[0] for weight, scale in classes], axis=0)

    def estimate(
        self,
        quantity: Quantity,
        index: pd.Index,
        overall: Callable = weighted_mean,
        centre: Callable = np.mean,
    ) -> pd.DataFrame:
        """Rows by segments and `overall`: at the mode, or the `centre` of a sampler's draws."""
        params, shares = self._draws() if self.fit.is_sampled else (self.mode, self.fit.shares[None])
        return self._labelled(centre(self._pooled(quantity(params), shares, overall), axis=0), index)

    def intervals(
        self,
        title: str,
        quantity: Quantity,
        index: pd.Index,
        prob: float,
        overall: Callable = weighted_mean,
        centre: Callable = np.mean,
    ) -> Intervals:
        """The `estimate` of a quantity, with central intervals of probability `prob`."""
        proportion(prob, "prob")
        estimate = self.estimate(quantity, index, overall, centre)
        if not self.fit.has_posterior:
            issue(
                [
                    Notice(
                        "no_intervals",
                        "This fit was saved without its respondents or draws, so it has no intervals.",
                    )
                ]
            )
            return Intervals(title, prob, estimate, estimate * np.nan, estimate * np.nan)
        params, shares = self._draws()
        draws = self._pooled(quantity(params), shares, overall)
        lower, upper = self.fit.posterior().interval(draws, estimate.to_numpy().T, prob)
        return Intervals(title, prob, estimate, self._labelled(lower, index), self._labelled(upper, index))

    def _draws(self) -> tuple[Params, Array]:
        return self.own(self.fit.parameter_draws(_DRAWS)), self.fit.share_draws(_DRAWS)

    def own(self, params: Params) -> Params:
        """The part's share of the whole model's parameters."""
        return self.fit.mixture.of_part(self.part, params)

    def _pooled(self, values: Array, shares: Array, overall: Callable = weighted_mean) -> Array:
        """From batch by the fit's segments by rows, to those of `names` and then everyone."""
        groups = [*(np.flatnonzero(is_part) for is_part in self.joining.T), np.arange(len(self.joining))]
        pooled = [
            values[:, parts[0]]
            if len(parts) == 1
            else overall(values[:, parts], normalised(shares[:, parts]))
            for parts in groups
        ]
        return np.stack(pooled, axis=1)

    def _labelled(self, values: Array, index: pd.Index) -> pd.DataFrame:
        columns: list[Name] = [*self.names, f"({OVERALL})" if OVERALL in self.names else OVERALL]
        return pd.DataFrame(values.T, index, pd.Index(columns, name="segment", tupleize_cols=False))

    def _as_table(self, profiles: Any) -> pd.DataFrame:
        columns = self.part.design_columns
        if isinstance(profiles, Mapping):
            by_name = all(isinstance(row, Mapping) for row in profiles.values())
            if not by_name:
                raise DataError(
                    "A dict of products must hold a dict of attributes under each product's name."
                )
            return pd.DataFrame(list(profiles.values()), pd.Index(list(profiles), tupleize_cols=False))
        if isinstance(profiles, Sequence | pd.Index | pd.Series | np.ndarray) and not isinstance(
            profiles, str
        ):
            rows = list(profiles)
            if all(isinstance(row, Mapping) for row in rows):
                return pd.DataFrame(rows, columns=None if rows else columns)
            if len(columns) == 1:
                return pd.DataFrame({columns[0]: rows}, pd.Index(rows, name=columns[0]))
        return as_frame(profiles, "products")
