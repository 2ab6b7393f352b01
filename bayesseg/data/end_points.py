"""Whether the last point of a battery's scale is a rating, judged by what those who gave it say elsewhere.

Each item is predicted from the others, on the points that are not in question. Along a real scale the prediction
rises to the very end, so those at the last point score at least as high as those at the upper points before it.
Those who had no answer score about the average. So with ``u`` and ``e`` the mean predictions at the upper points and
at the end, both measured from the average, a real end has ``e ≥ u`` and a code for no answer has ``e ≈ 0``.

The predictions leave out both ends of the other items, since people who favour extremes use both, and people
who skip one question skip several. Their weights come from other respondents, so that noise predicts nothing.
An end that mostly careless or extreme respondents choose also has a low ``e``. It is told from a code by their
other answers, which lie unusually far out.

Where segments are far apart, it is just the ends of the other items that tell them apart, and ``e`` can be low at a
real end. So there is a second prediction that uses every answer. An end is no code if that puts its people high.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesseg.base.arrays import Array, fingerprint
from bayesseg.stats.sampling import systematic_sample

# Bounds on the work. So many respondents and items show any pattern that would matter to a segmentation.
_RESPONDENTS = 5000
PARTNERS = 40
_FOLDS = 5
# In standard errors: how clearly the items must go together, the end fall short of the upper points, and a real
# end exceed the average. `benchmarks/no_answer_codes.py` measures what they let through.
_RELATED = 3.5
_FALLS_SHORT = 2.3
_EXCEEDS = 3.0
# And how clearly the other answers of those at the end must lie far out.
_FAR_OUT = 2.5
# And the second prediction put them above the rest.
_LIES_HIGH = 2.5
# A point is avoided if it gets this share of the answers that were expected, and those were many.
_HARDLY_EVER = 0.1
_MANY_EXPECTED = 30
# And two items' ends avoid each other: far, since there are up to 780 pairs.
_DIVIDED = 4.5
# From so many items, the predictions tell segments from codes by themselves.
_SHORT_BATTERY = 8
# One item is related to the others if it reaches this.
_ITEM_RELATED = 2.0
# As shares of u, how low e must be for a code, and how high for a rating.
_AS_NO_ANSWER = 0.5
_AS_RATING = 1.0
# Several last values that more than this share give are one side of a scale, without which only styles would show.
_MOST_WITH_SEVERAL = 0.35


@dataclass(frozen=True, eq=False)
class EndPoint:
    """What the other answers say about the last values of some items' scale.

    Attributes
    ----------
    total, weight : ndarray of shape (items, respondents)
        Each prediction is a weighted mean of the partners that the respondent answered, ``total / weight``.
    upper : ndarray of shape (items, respondents)
        The square of how far above the item's mean an answer lies; 0 below it and for the values in question.
    at_first, at_end : ndarray of bool, shape (items, respondents)
        Who gave the first of the values in question, and who any of them.
    spread : ndarray of shape (respondents,)
        By how much a respondent's squared deviations from the items' means exceed the usual ones, in sum.
    excess : ndarray of shape (items, respondents)
        Each respondent's part in how much higher the second prediction is at the end than elsewhere.
    is_plainly_real : bool
        Whether the end is used as no code for no answer would be, whatever the predictions say.
    """

    total: Array
    weight: Array
    upper: Array
    at_first: Array
    at_end: Array
    spread: Array
    excess: Array
    is_plainly_real: bool

    @classmethod
    def of(cls, answers: Array, value: float) -> Self:
        """From answers of shape (items, respondents), with NaN for gaps. All from `value` up are in question."""
        own = _centred(answers, answers < value)
        partners = answers[:PARTNERS]
        is_inner = (partners < value) & (partners > np.fmin.reduce(partners, axis=None))
        others = _centred(partners, is_inner)
        total, weight = np.zeros((2, *answers.shape))
        products, squares = own @ others.T, own**2 @ (others**2).T
        for fold in range(_FOLDS):
            x, y = own[:, fold::_FOLDS], others[:, fold::_FOLDS]
            z = (products - x @ y.T) / np.sqrt(np.maximum(squares - x**2 @ (y**2).T, 1e-9))
            np.fill_diagonal(z, 0)
            # Associations within one standard error of nothing would only add noise.
            slopes = z - z.clip(-1, 1)
            total[:, fold::_FOLDS] = slopes @ y
            weight[:, fold::_FOLDS] = np.abs(slopes) @ is_inner[:, fold::_FOLDS]
        spread = _centred(own[:PARTNERS] ** 2, partners < value).sum(axis=0)
        excess = _excess_at_end(answers, value)
        is_real = _replaces_neighbour(answers, value) or _divides_people(partners, value)
        return cls(
            total,
            weight,
            np.maximum(own, 0) ** 2,
            answers == value,
            answers >= value,
            spread,
            excess,
            is_real,
        )

    def breaks_order(self, items: Sequence[int]) -> bool:
        """Whether those who gave these items the values in question, and even the first, are clearly not at the top."""
        are_several = (self.at_end[items] != self.at_first[items]).any()
        if are_several and self.at_end[items].mean(axis=1).max() > _MOST_WITH_SEVERAL:
            return False
        excess = self.excess[items].sum(axis=0)
        if self.is_plainly_real or excess.sum() > _LIES_HIGH * np.linalg.norm(excess):
            return False
        return self._fall_short(items, self.at_end) and self._fall_short(items, self.at_first)

    def keeps_order(self, items: Sequence[int]) -> bool:
        """Whether those who gave the first of them clearly are."""
        upper, end, related, _, exceeds = self._pooled(items, self.at_first)
        return related > _ITEM_RELATED and exceeds > _EXCEEDS and end > _AS_RATING * upper

    def is_related(self, item: int) -> bool:
        """Whether the others predict this item at all."""
        return self._pooled([item], self.at_end)[2] > _ITEM_RELATED

    def _fall_short(self, items: Sequence[int], people: Array) -> bool:
        upper, end, related, short, exceeds = self._pooled(items, people)
        spread = people[items].sum(axis=0) * self.spread
        is_style = spread.sum() > _FAR_OUT * np.linalg.norm(spread) and end > -_AS_NO_ANSWER * upper
        # In a short battery, people whose other answers are unusually alike are a segment, and no cross-section.
        is_style |= len(self.total) < _SHORT_BATTERY and spread.sum() < -_FAR_OUT * np.linalg.norm(spread)
        is_average = end < _AS_NO_ANSWER * upper and exceeds < _EXCEEDS
        return related > _RELATED and short > _FALLS_SHORT and is_average and not is_style

    def _pooled(self, items: Sequence[int], people: Array) -> tuple[float, float, float, float, float]:
        """u, and e of these people; then u, u - e and e in standard errors, with respondents as the units."""
        total, weight = self.total[items], self.weight[items]
        groups = np.array([self.upper[items], people[items]])
        sizes = (groups * weight).sum(axis=-1, keepdims=True)
        # Each item counts as much as the smaller of its two groups allows.
        share = sizes.prod(axis=0) / np.maximum(sizes.sum(axis=0), 1e-9)
        if not share.any():
            return 0, 0, 0, 0, 0
        in_mean = groups / np.maximum(sizes, 1e-9)
        upper_by_item = (in_mean[0] * total).sum(axis=-1, keepdims=True)
        in_upper, in_end = in_mean * share / share.sum()
        upper, end = (in_upper * total).sum(), (in_end * total).sum()
        # Residuals are taken from the value under test, so that a handful of people cannot look certain.
        from_upper = total - upper_by_item * weight
        errors = [in_upper * from_upper, (in_upper - in_end) * from_upper, in_end * total]
        error = np.maximum(np.linalg.norm(np.sum(errors, axis=1), axis=1), 1e-9)
        return upper, end, upper / error[0], (upper - end) / error[1], end / error[2]


def _excess_at_end(answers: Array, value: float) -> Array:
    """The terms of the covariance of being at an item's end with its prediction from all the other answers."""
    is_answered = ~np.isnan(answers)
    own = _centred(answers, answers < value)
    at_end = _centred((answers >= value).astype(float), is_answered)
    # Each partner gives two predictors: its point, and whether it is at the end too.
    predictors = np.concatenate([own[:PARTNERS], at_end[:PARTNERS]])
    z = own @ predictors.T / np.sqrt(np.maximum(own**2 @ (predictors**2).T, 1e-9))
    slopes = (z - z.clip(-1, 1)) / np.maximum(predictors.std(axis=1), 1e-9)
    is_itself = np.arange(len(answers))[:, None] == np.tile(np.arange(len(predictors) // 2), 2)
    return at_end * _centred(np.where(is_itself, 0, slopes) @ predictors, is_answered)


def _divides_people(answers: Array, value: float) -> bool:
    """Whether some two items are at the end for different people. Those who skip one question skip others more."""
    at_end = _centred((answers >= value).astype(float), ~np.isnan(answers))
    variance = (at_end**2).mean(axis=1)
    z = at_end @ at_end.T / np.sqrt(np.maximum(np.outer(variance, variance) * answers.shape[1], 1e-9))
    return bool(z.min() < -_DIVIDED)


def _replaces_neighbour(answers: Array, value: float) -> bool:
    """Whether those who use the end hardly ever use the point before it, and so write the one for the other."""
    is_point = answers < value
    is_neighbour = answers == answers.max(where=is_point, initial=-np.inf)
    uses_end = (answers >= value).any(axis=0)
    usual_share = is_neighbour[:, ~uses_end].sum() / max(is_point[:, ~uses_end].sum(), 1)
    expected = usual_share * is_point[:, uses_end].sum()
    return bool(expected > _MANY_EXPECTED and is_neighbour[:, uses_end].sum() < _HARDLY_EVER * expected)


def sampled_rows(columns: Sequence[Array], frequency: Array | None, most: int = _RESPONDENTS) -> Array:
    """Rows at even steps through an order that depends on their content alone."""
    order = fingerprint(columns, len(columns[0])).argsort()
    counts = np.ones(len(order)) if frequency is None else frequency[order]
    size = int(np.clip(counts.cumsum()[-1], 1, most))
    return order[systematic_sample(counts, size, exact_ties=True)]


def _centred(answers: Array, is_used: Array) -> Array:
    """The used answers less their item's mean, and 0 for the others."""
    used = np.where(is_used, answers, 0)
    mean = used.sum(axis=1, keepdims=True) / np.maximum(is_used.sum(axis=1, keepdims=True), 1)
    return np.where(is_used, used - mean, 0)
