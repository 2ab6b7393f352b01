"""A trained bridge, which assigns customers to the survey's segments."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from os import PathLike
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice, impersonal, issue
from bayesseg.base.options import proportion
from bayesseg.columns.variable import Variable, read_variables
from bayesseg.data.roles import Roles
from bayesseg.data.study import Study
from bayesseg.data.table import TableLike, TaskTables, as_frame
from bayesseg.results.disclosure import without_extremes, without_rare_answers
from bayesseg.results.display import Summary
from bayesseg.results.scorer import Scorer
from bayesseg.scoring.bridge.dates import with_days
from bayesseg.scoring.bridge.design import BridgeDesign
from bayesseg.scoring.bridge.models import BoostedBridgeModel, BridgeModel, LinearBridgeModel
from bayesseg.scoring.bridge.shares import ShareAdjustment
from bayesseg.stats.probabilities import softmax

# An interval that is wider than this on the logit scale already runs from 0 to 1.
_WIDEST_LOGIT = 30


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Bridge(Scorer, kind="bridge"):
    """A rule from a customer table's columns to a survey's segments. It holds no row of either.

    `bridge` builds one. It scores a table as a segmentation does, with `predict` and `predict_proba`. With
    ``partial=True``, absent columns count as average, and the linear model does the scoring. Counting the
    labels of `predict` overstates the large segments: use `sizes`.

    Attributes
    ----------
    accuracy, baseline : float
        The cross-validated share of the people it learned from who are put in their true segment, and that
        of guessing the largest.
    validation : DataFrame
        For each model tried: its ``accuracy``, and its ``gain`` in log-likelihood per person over knowing nothing.
    n_users : float
        How many people it learned from.
    n_respondents : int
        The number of customers in the table that it was built on.
    shares : ndarray, shape (segments,)
        Their mean probabilities.
    warnings : tuple of Notice
        What to know before using it.

    Examples
    --------
    >>> everyone = bs.datasets.coffee(2000)
    >>> fit = bs.LatentClass(["channel", "brand", "cups"], id="id").fit(everyone[:400], k=2, starts=3)
    >>> bridge = bs.bridge(fit, everyone, on="id", columns=["spend", "age"], model="linear")
    >>> [variable.type for variable in bridge.variables]
    ['amount', 'metric']
    >>> sizes = bridge.sizes(everyone)
    >>> bool(((sizes.lower < sizes.estimate) & (sizes.estimate < sizes.upper)).all())
    True
    """

    roles: Roles
    names: tuple[Name, ...]
    joining: Array
    design: BridgeDesign
    dates: tuple[Name, ...]
    chosen: BridgeModel
    linear: LinearBridgeModel
    adjustment: ShareAdjustment
    accuracy: float
    baseline: float
    validation: pd.DataFrame
    # The values of `by_segment` and `importance`.
    measures: Array
    contributions: Array
    n_users: float
    n_respondents: int
    shares: Array
    warnings: tuple[Notice, ...]

    @property
    def columns(self) -> tuple[Name, ...]:
        """The customer columns that it reads."""
        return self.design.columns

    @property
    def variables(self) -> tuple[Variable, ...]:
        """How it reads each of its `columns`. A date is a number of days."""
        return self.design.variables

    @property
    def model(self) -> str:
        """``"boosting"`` or ``"linear"``."""
        return "boosting" if isinstance(self.chosen, BoostedBridgeModel) else "linear"

    @property
    def by_segment(self) -> pd.DataFrame:
        """Each segment's share of the people it learned from, its ``recall`` and ``precision``, cross-validated."""
        return pd.DataFrame(self.measures, self.segments, ["share of users", "recall", "precision"])

    @property
    def importance(self) -> pd.Series:
        """Permutation importance: each column's share of the held-out fit that shuffling the columns loses."""
        columns = pd.Index(self.columns, name="column", tupleize_cols=False)
        importance = pd.Series(self.contributions, columns, name="importance")
        return importance.sort_values(ascending=False, kind="stable")

    def sizes(self, customers: TableLike, prob: float = 0.95) -> pd.DataFrame:
        """The segments' shares among some customers, corrected for the model's shrinkage.

        Parameters
        ----------
        customers : DataFrame
            One row a customer, with the bridge's `columns`.
        prob : float, default 0.95
            The coverage of the intervals.

        Returns
        -------
        DataFrame
            By segment: ``estimate``, ``lower`` and ``upper``.
        """
        prob = proportion(prob, "prob")
        study = self._read(customers, None)
        if not len(study):
            raise DataError("The customer table has no rows. Check the file, and any filter applied to it.")
        chunks = ((self.design.terms(codes), logits) for _, codes, logits in self._chunks(study))
        shares, se = self.adjustment.shares(chunks, self.joining)
        issue(study.notes)
        lower, upper = _logit_interval(shares, se, prob)
        return pd.DataFrame({"estimate": shares, "lower": lower, "upper": upper}, self.segments)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a netCDF file that `bayesseg.load` opens and ``bayesseg score`` takes.

        Parameters
        ----------
        path : str or path-like
            An existing file is replaced only once the new one is whole.
        overwrite : bool
            Whether to replace a file that is not a saved result.
        """
        from bayesseg.results.storage import write

        write(without_extremes(without_rare_answers(self._without_respondents())), path, overwrite)

    def _read(self, data: TableLike | None, tasks: TaskTables | None, *, partial: bool = False) -> Study:
        if data is None or tasks is not None:
            raise DataError("A bridge scores a table with one row a customer, and no tasks. Pass that table.")
        customers = with_days(as_frame(data), self.dates)
        return Study.assemble(customers, None, self.roles, scoring=True, partial=partial)

    def _score(self, study: Study) -> Array:
        probabilities = np.empty((len(study), self.k))
        for rows, _, logits in self._chunks(study):
            probabilities[rows] = softmax(logits).T @ self.joining
        return probabilities

    def _without_respondents(self) -> Self:
        return replace(self, warnings=impersonal(self.warnings))

    def _describe(self) -> Summary:
        heading = (
            f"Bridge ({self.model}) from {len(self.columns)} columns to {self.k} segments, learned from "
            f"{self.n_users:,.0f} people\ncross-validated accuracy {self.accuracy:.2f}, against "
            f"{self.baseline:.2f} for guessing the largest segment"
        )
        return Summary(heading, self.by_segment, self.warnings)

    def _chunks(self, study: Study) -> Iterator[tuple[slice, Array, Array]]:
        """A few customers at a time: their rows, their codes, and logits of shape (classes, people)."""
        values = read_variables(self.variables, study.people)
        present = np.array([name in study.people for name in self.columns])
        model = self.chosen
        if not present.all():
            # An absent column is not a gap, which may well say something about a customer.
            coefficients = np.where(present[self.design.owner], self.linear.coefficients, 0)
            model = replace(self.linear, coefficients=coefficients)
        for rows, codes in self.design.chunks(values):
            yield rows, codes, model.logits(self.design, codes)


def _logit_interval(shares: Array, se: Array, prob: float) -> tuple[Array, Array]:
    """``expit(logit(p) ± z se / (p (1 - p)))``, and at most ``2 z se`` from p.

    Around a share near 0 or 1 the logit's interval alone is absurdly wide on one side.
    """
    margin = special.ndtri((1 + prob) / 2) * se
    logit_margin = np.minimum(margin / (shares * (1 - shares)), _WIDEST_LOGIT)
    lower = special.expit(special.logit(shares) - logit_margin)
    upper = special.expit(special.logit(shares) + logit_margin)
    return np.maximum(lower, shares - 2 * margin), np.minimum(upper, shares + 2 * margin)
