"""Signs, before any fit, that people differ in how they use a rating scale."""

from collections.abc import Iterable, Iterator

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.selection.candidates import Candidates

_FEWEST_RATINGS = 4
# The mean correlation between two ratings, or their distances from the middle, that is worth a word.
_NOTICEABLE = 0.1
_STRAIGHT_LINERS = 0.02


def style_signs(candidates: Candidates) -> Iterator[str]:
    points = np.array([len(labels or ()) for labels in candidates.labels]) * candidates.ordered
    if np.count_nonzero(points > 2) < _FEWEST_RATINGS:
        return
    codes, points = candidates.values[points > 2], points[points > 2]
    places = 2 * codes / (points[:, None] - 1) - 1
    level, extremity = _correlations(places), _correlations(np.abs(places))
    # Opinions correlate either way, and also make people extreme: by about the square of their correlation.
    chance = _NOTICEABLE + 2 / np.sqrt(candidates.n * len(level))
    if level.mean() > chance and np.mean(level > 0) >= 0.85:
        yield (
            f"Some people rate everything higher than others do: the {len(points)} ratings correlate at "
            f"{level.mean():.2f} on average, nearly all positively."
        )
    if np.mean(extremity - level**2) > chance:
        yield (
            "Some people keep to the ends of the scale and others to its middle: distances from the middle "
            f"correlate at {extremity.mean():.2f} on average."
        )
    enough = np.count_nonzero(~np.isnan(places), axis=0) >= max(2 * _FEWEST_RATINGS, len(points) / 2)
    if (straight := np.mean(enough & (np.fmin.reduce(places) == np.fmax.reduce(places)))) >= _STRAIGHT_LINERS:
        yield f"{straight:.0%} of the respondents gave the same answer to every rating."


def style_caution(signs: Iterable[str]) -> Iterator[str]:
    """The signs with their remedy, if there are any."""
    if text := " ".join(signs):
        yield (
            f"{text} If that is how they use the scale, and not what they think, selection and fit should "
            'allow for it: pass styles="continuous", or give it to the Ordinal family.'
        )


def _correlations(values: Array) -> Array:
    """Of every pair of rows, over those who answered both."""
    seen, centred = 1.0 - np.isnan(values), np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
    squares = centred**2 @ seen.T
    return (centred @ centred.T / (np.sqrt(squares * squares.T) + 1e-12))[np.triu_indices(len(values), 1)]
