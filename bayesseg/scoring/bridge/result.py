"""A trained bridge, which assigns customers to the survey's segments."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesseg.analysis.profile.result import require_level
from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import impersonal, issue
from bayesseg.columns.variable import read_variables
from bayesseg.data.roles import Roles
from bayesseg.data.study import Study
from bayesseg.data.table import as_frame
from bayesseg.results.display import Summary
from bayesseg.results.scorer import Scorer, likeliest
from bayesseg.scoring.bridge.design import Design, with_days
from bayesseg.scoring.bridge.models import Boosted, Linear, Model
from bayesseg.scoring.bridge.shares import Adjustment
from bayesseg.stats.probabilities import softmax


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Bridge(Scorer, kind="bridge"):
    """A rule from a customer table's columns to a survey's segments. It holds no row of either.

    Attributes
    ----------
    accuracy, baseline
        The cross-validated share of bridge users put in their true segment, and that of guessing the largest.
    validation
        For each model tried: its accuracy, and its `gain` in log-likelihood per user over knowing nothing.
    by_segment
        Each segment's share of the users, its ``recall`` and its ``precision``, cross-validated.
    n_users, n_respondents, shares
        How many people it learned from; and the size and mean probabilities of the base it was built on.
    """

    roles: Roles
    names: tuple[Name, ...]
    joining: Array
    design: Design
    dates: tuple[Name, ...]
    chosen: Model
    linear: Linear
    adjustment: Adjustment
    accuracy: float
    baseline: float
    validation: pd.DataFrame
    measures: Array
    contributions: Array
    n_users: float
    n_respondents: int
    shares: Array
    warnings: tuple[str, ...]

    @property
    def k(self) -> int:
        return len(self.names)

    @property
    def segments(self) -> pd.Index:
        return pd.Index(self.names, name="segment", tupleize_cols=False)

    @property
    def columns(self) -> tuple[Name, ...]:
        """The customer columns that it reads."""
        return self.design.columns

    @property
    def model(self) -> str:
        """``"boosting"`` or ``"linear"``."""
        return "boosting" if isinstance(self.chosen, Boosted) else "linear"

    @property
    def by_segment(self) -> pd.DataFrame:
        return pd.DataFrame(self.measures, self.segments, ["share of users", "recall", "precision"])

    @property
    def importance(self) -> pd.Series:
        """Each column's share of the held-out fit that is lost when columns are shuffled one by one."""
        columns = pd.Index(self.columns, name="column", tupleize_cols=False)
        return pd.Series(self.contributions, columns, name="importance").sort_values(
            ascending=False, kind="stable"
        )

    def predict_proba(self, data: Any = None, *, tasks: Any = None, partial: bool = False) -> pd.DataFrame:
        """Each customer's probability of every segment, indexed by their id if the table has it.

        With `partial`, absent columns count as average, and the linear model does the scoring.
        """
        study = self._read(data, tasks, partial=partial)
        probabilities = self._score(study)
        issue(study.notes)
        return pd.DataFrame(probabilities, study.index, self.segments, copy=False)

    def predict(self, data: Any = None, *, tasks: Any = None, partial: bool = False) -> pd.Series:
        """Each customer's likeliest segment. Counting these overstates the large segments: use `sizes`."""
        return likeliest(self.predict_proba(data, tasks=tasks, partial=partial))

    def sizes(self, customers: Any, prob: float = 0.95) -> pd.DataFrame:
        """The segments' shares among these customers, as ``estimate``, ``lower`` and ``upper``."""
        require_level(prob, "prob")
        study = self._read(customers, None)
        if not len(study):
            raise DataError("The customer table has no rows. Check the file, and any filter applied to it.")
        chunks = ((self.design.terms(codes), logits) for _, codes, logits in self._chunks(study))
        shares, se = self.adjustment.shares(chunks, self.joining)
        issue(study.notes)
        reach = special.ndtri((1 + prob) / 2) * se / (shares * (1 - shares))
        lower, upper = special.expit(special.logit(shares) + np.outer([-1, 1], np.minimum(reach, 30)))
        # Around a share near 0 or 1 the logit's interval is absurdly wide on one side.
        widest = 2 * special.ndtri((1 + prob) / 2) * se
        bounds = {"lower": np.maximum(lower, shares - widest), "upper": np.minimum(upper, shares + widest)}
        return pd.DataFrame({"estimate": shares, **bounds}, self.segments)

    def _read(self, data: Any, tasks: Any = None, *, partial: bool = False) -> Study:
        """Customers as a study to score."""
        if data is None or tasks is not None:
            raise DataError("A bridge scores a table with one row a customer, and no tasks. Pass that table.")
        return Study.assemble(
            with_days(as_frame(data), self.dates), None, self.roles, scoring=True, partial=partial
        )

    def _score(self, study: Study) -> Array:
        """Customers by segments."""
        probabilities = np.empty((len(study), self.k))
        for rows, _, logits in self._chunks(study):
            probabilities[rows] = softmax(logits).T @ self.joining
        return probabilities

    def save(self, path: str | PathLike[str]) -> None:
        """Write a netCDF file that `bayesseg.load` opens and ``bayesseg score`` takes."""
        from bayesseg.results.storage import write

        write(replace(self, warnings=impersonal(self.warnings)), path)

    def _describe(self) -> Summary:
        heading = (
            f"Bridge ({self.model}) from {len(self.columns)} columns to {self.k} segments, learned from "
            f"{self.n_users:,.0f} people\ncross-validated accuracy {self.accuracy:.2f}, against "
            f"{self.baseline:.2f} for guessing the largest segment"
        )
        return Summary(heading, self.by_segment, self.warnings)

    def _chunks(self, study: Study) -> Iterator[tuple[slice, Array, Array]]:
        values = read_variables(self.design.variables, study.people)
        present = np.array([name in study.people for name in self.columns])
        model = self.chosen
        if not present.all():
            # An absent column is not a gap, which may well say something about a customer.
            kept = self.linear.coefficients * present[self.design.owner]
            model = replace(self.linear, coefficients=kept)
        for rows, codes in self.design.chunks(values):
            yield rows, codes, model.logits(self.design, codes)
