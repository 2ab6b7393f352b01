"""A profile's estimates and tests as long tables, in the user's units."""

from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase

import numpy as np
import pandas as pd
from scipy import special

from bayesseg.analysis.profile.means import ROUNDING
from bayesseg.analysis.profile.significance import ProfileTests, SegmentContrasts
from bayesseg.base.arrays import TINY, Array


@dataclass(frozen=True)
class ProfileTables:
    """Lays out the `tests` at level `alpha`. `about` has each variable's ``method`` and ``question``."""

    tests: ProfileTests
    about: pd.DataFrame
    segments: pd.Index
    alpha: float

    @cached_property
    def letters(self) -> pd.Series:
        return pd.Series([_letter(s) for s in range(len(self.segments))], self.segments, name="letter")

    def estimates(self) -> pd.DataFrame:
        """A row for each feature and segment."""
        features = self.tests.features
        means = self.tests.means
        origin = features.centre[:, None]
        estimate = origin + self._unit * self._shown
        total = origin + self._unit * means.total[:, None]
        lower, upper = self.tests.interval(self.alpha)
        return self._long(
            {"segment": np.arange(len(self.segments))},
            estimate=estimate,
            se=self._unit * self.tests.se,
            lower=origin + self._unit * np.minimum(lower, self._shown),
            upper=origin + self._unit * np.maximum(upper, self._shown),
            total=total,
            index=100 * estimate / np.where((origin >= 0) & (total > 0), total, np.nan),
            base=means.base,
            above=self._letters_below(),
            clipped=(means.mean < -ROUNDING) | (means.mean > 1 + ROUNDING),
            method=self.about.method.to_numpy()[features.owner, None],
            question=self.about.question.to_numpy()[features.owner, None],
        )

    def differences(self) -> pd.DataFrame:
        """A row for each feature and pair of segments."""
        first, second = self._pairs
        contrasts = self._contrasts
        shown = self._shown[:, first] - self._shown[:, second]
        half_width = contrasts.se * special.stdtrit(contrasts.df, 1 - self.alpha / 2)
        return self._long(
            {"segment": first, "other": second},
            difference=self._unit * shown,
            se=self._unit * contrasts.se,
            lower=self._unit * np.minimum(contrasts.difference - half_width, shown).clip(-1, 1),
            upper=self._unit * np.maximum(contrasts.difference + half_width, shown).clip(-1, 1),
            p=contrasts.p,
            p_adjusted=contrasts.adjusted,
        )

    @cached_property
    def _unit(self) -> Array:
        """What 1 on the scale of `Features` is for the user, of shape (features, 1)."""
        features = self.tests.features
        return np.where(features.is_level, 100, features.scale)[:, None]

    @cached_property
    def _shown(self) -> Array:
        """The means within their possible range, and with each variable's percentages adding up."""
        features = self.tests.features
        shown = self.tests.means.mean.clip(0, 1)
        for span in features.spans:
            levels = np.arange(span.start, span.stop)[features.is_level[span]]
            shown[levels] /= np.maximum(shown[levels].sum(axis=0), TINY)
        return shown

    @cached_property
    def _pairs(self) -> tuple[Array, Array]:
        return np.triu_indices(len(self.segments), 1)

    @cached_property
    def _contrasts(self) -> SegmentContrasts:
        return self.tests.pairs(*self._pairs)

    def _letters_below(self) -> Array:
        """For each feature and segment, the letters of the segments that are significantly lower, in order."""
        contrasts = self._contrasts
        is_significant = contrasts.adjusted < self.alpha
        letters = self.letters.tolist()
        below = np.full(self._shown.shape, "", object)
        # The pairs are sorted, so a segment meets all earlier ones before any later one.
        for pair, (first, second) in enumerate(zip(*self._pairs, strict=True)):
            difference = np.where(is_significant[:, pair], contrasts.difference[:, pair], 0)
            below[difference > 0, first] += letters[second]
            below[difference < 0, second] += letters[first]
        return below

    def _long(self, segments: dict[str, Array], /, **cells: Array) -> pd.DataFrame:
        """A row for each feature and each position in `segments`, to which shape the `cells` broadcast."""
        features = self.tests.features
        shape = len(features), len(segments["segment"])
        feature = np.arange(len(features)).repeat(shape[1])
        return pd.DataFrame(
            {
                "variable": self.about.index[features.owner[feature]],
                "level": pd.Series(np.array(features.labels, object)[feature], dtype=object),
                **{name: self.segments[np.tile(at, len(features))] for name, at in segments.items()},
                **{name: np.broadcast_to(values, shape).ravel() for name, values in cells.items()},
            }
        )


def _letter(position: int) -> str:
    """A to Z, and then Aa, Ab, ..., so that letters written side by side can be told apart."""
    lap, letter = divmod(position, len(ascii_uppercase))
    if lap == 0:
        return ascii_uppercase[letter]
    return ascii_uppercase[lap - 1] + ascii_uppercase[letter].lower()
