"""What a fit of choices or MaxDiff tasks is used for. `docs/choice.md` has the formulas."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.families.contract import Params
from bayesseg.families.tasks.logit import HasLevels, LogitPart
from bayesseg.latent_class.choices import checks, market, tradeoffs
from bayesseg.latent_class.choices.checks import Holdout
from bayesseg.latent_class.choices.intervals import Intervals
from bayesseg.latent_class.choices.preferences import Preferences, Quantity

if TYPE_CHECKING:
    from bayesseg.latent_class.fit import LatentClassFit


class Decisions:
    """Methods of `LatentClassFit`. Where a model has several task tables, `table` says which is meant."""

    def preferences(self, table: str | None = None) -> Preferences:
        """Each segment's `utilities` and pick `probabilities` for any profiles or items."""
        return self._preferences(table)

    def scores(
        self,
        kind: str | None = None,
        *,
        by: str = "segment",
        prob: float | None = None,
        table: str | None = None,
    ) -> Any:
        """Utilities rescaled for a report: items or attribute levels by segments, and ``overall``.

        Parameters
        ----------
        kind
            ``"probability"``, the default for MaxDiff, is from 0 to 100 and sums to 100; if anchored, the
            anchor scores 100. ``"zero_centred"``, the default for choices, has a range of 100 over the items
            or in the average attribute. ``"utility"`` is centred on the logit scale.
        by
            ``"person"`` gives respondents by items or levels: the segments' scores averaged by membership.
        prob
            If given, the result is `Intervals` of this probability in place of a DataFrame.
        """
        preferences = self._preferences(table)
        part = preferences.part
        index = part.scores(part.scale_classes(preferences.mode)[0], kind)[1]
        order = tradeoffs.in_given_order(preferences, index)

        def scores(params: Params) -> Array:
            return part.scores(part.scale_classes(params)[0], kind)[0][..., order]

        return _report(preferences, "Scores", scores, index[order], by, prob)

    def importance(self, *, by: str = "segment", prob: float | None = None, table: str | None = None) -> Any:
        """Each attribute's range of utility over its tested levels, as a share of all attributes' ranges.

        The options and the result's form are those of `scores`.
        """
        preferences = self._preferences(table, HasLevels)
        return _report(preferences, "Importance", *tradeoffs.importance(preferences), by, prob)

    def willingness_to_pay(
        self,
        price: Name = "price",
        *,
        base: Mapping[Name, Any] | None = None,
        prob: float = 0.9,
        table: str | None = None,
    ) -> Intervals:
        """The rise in `price` that cancels a level's gain over its attribute's base, or a unit's gain.

        ``overall`` is the median respondent's. Where a segment may not mind the price, amounts are infinite.

        Parameters
        ----------
        base
            By attribute, the level to compare with; by default the first.
        """
        return tradeoffs.willingness_to_pay(self._preferences(table, HasLevels), price, base or {}, prob)

    def market_shares(
        self, products: Any, *, none: bool = False, prob: float = 0.9, table: str | None = None
    ) -> Intervals:
        """The share of each segment, and of everyone, that would pick each of these products.

        Parameters
        ----------
        products
            A table with one row per product and the attribute columns, whose index names the products; or
            a dict of such rows by name. For MaxDiff, a list of items.
        none
            Whether people may also take nothing, as the study's None or anchor measured it.
        """
        return market.market_shares(self._preferences(table, HasLevels), products, none, prob)

    def root_likelihood(self, table: str | None = None) -> pd.DataFrame:
        """By respondent: their ``picks``, ``rlh``, its value by ``chance``, and ``like_random``.

        ``rlh`` is the geometric mean of the probabilities of their picks. ``like_random`` marks answers that
        the model explains no better than those of 95% of people who pick at random in the same tasks.
        """
        return checks.root_likelihood(self._preferences(table))

    def holdout(self, tasks: Any, *, table: str | None = None) -> Holdout:
        """The hit rate and log-likelihood on tasks that were left out of the fit.

        Respondents are matched by id, and predicted from the membership that their fitted answers gave them.
        """
        return checks.holdout(self._preferences(table), tasks)

    def task_preferences(self) -> list[Preferences]:
        """The `preferences` of every task table of choices or MaxDiff; none if the fit has no such table."""
        return Preferences.all_of(cast("LatentClassFit", self))

    def _preferences(self, table: str | None, preferring: type = LogitPart) -> Preferences:
        return Preferences.of(cast("LatentClassFit", self), table, preferring)


def _report(
    preferences: Preferences, title: str, quantity: Quantity, index: pd.Index, by: str, prob: float | None
) -> pd.DataFrame | Intervals:
    if by not in ("segment", "person") or (by == "person" and prob is not None):
        raise DataError('by must be "segment" or "person", and intervals are by segment only.')
    if prob is not None:
        return preferences.intervals(title, quantity, index, prob)
    table = preferences.estimate(quantity, index)
    if by == "segment":
        return table
    membership = preferences.fit.membership
    return pd.DataFrame(membership.to_numpy() @ table.to_numpy()[:, :-1].T, membership.index, index)
