"""Signs, before any fit, of response styles: acquiescence, extreme responding and straight-lining."""

from collections.abc import Iterable, Iterator

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.notice import Notice
from bayesseg.base.remedies import either, keyword
from bayesseg.selection.candidates import Candidates

# In fewer ratings, a style looks like an opinion.
_FEWEST_RATINGS = 4
# The mean correlation between two ratings, or their distances from the middle, that is worth a word.
_NOTICEABLE = 0.1
# Opinions correlate either way, but a style makes at least this share of the correlations positive.
_NEARLY_ALL = 0.85
# One answer to fewer ratings than this may well be honest.
_SHORTEST_STRAIGHT_LINE = 8
# The share of straight-liners that is worth a word.
_MANY_STRAIGHT_LINERS = 0.02


def style_signs(candidates: Candidates) -> Iterator[str]:
    """A sentence for each sign in the ratings of three or more points."""
    n_points = np.array([len(labels or ()) for labels in candidates.labels])
    is_rating = candidates.ordered & (n_points > 2)
    n_ratings = np.count_nonzero(is_rating)
    if n_ratings < _FEWEST_RATINGS:
        return
    # Shape (ratings, respondents), from -1 at the bottom of the scale to 1 at its top.
    ratings = 2 * candidates.values[is_rating] / (n_points[is_rating, None] - 1) - 1
    of_level = _pairwise_correlations(ratings)
    of_extremity = _pairwise_correlations(np.abs(ratings))
    # Two standard errors of a mean of independent correlations are added.
    noticeable = _NOTICEABLE + 2 / np.sqrt(candidates.n * len(of_level))

    if of_level.mean() > noticeable and np.mean(of_level > 0) >= _NEARLY_ALL:
        yield (
            f"Some people rate everything higher than others do: the {n_ratings} ratings correlate at "
            f"{of_level.mean():.2f} on average, nearly all positively."
        )
    # Correlated opinions also make people extreme together: by about the square of their correlation.
    if np.mean(of_extremity - of_level**2) > noticeable:
        yield (
            "Some people keep to the ends of the scale and others to its middle: distances from the middle "
            f"correlate at {of_extremity.mean():.2f} on average."
        )
    n_answers = np.count_nonzero(~np.isnan(ratings), axis=0)
    answered_enough = n_answers >= max(_SHORTEST_STRAIGHT_LINE, n_ratings / 2)
    straight_liners = np.mean(answered_enough & (np.fmin.reduce(ratings) == np.fmax.reduce(ratings)))
    if straight_liners >= _MANY_STRAIGHT_LINERS:
        yield f"{straight_liners:.0%} of the respondents gave the same answer to every rating."


def style_notice(signs: Iterable[str]) -> Iterator[Notice]:
    """The signs with their remedy, if there are any."""
    if text := " ".join(signs):
        yield Notice(
            "signs_of_styles",
            f"{text} If that is how they use the scale, and not what they think, selection and fit should "
            f"allow for it: pass {keyword('styles', 'continuous')}{either(', or give it to the Ordinal family', '')}.",
        )


def _pairwise_correlations(values: Array) -> Array:
    """The correlation of every pair of rows, over those who answered both: shape (pairs,)."""
    answered = 1.0 - np.isnan(values)
    centred = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
    squares = centred**2 @ answered.T
    correlations = centred @ centred.T / (np.sqrt(squares * squares.T) + 1e-12)
    return correlations[np.triu_indices(len(values), 1)]
