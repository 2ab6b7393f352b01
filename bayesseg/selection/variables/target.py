"""Predictive segmentation: the columns most related to an outcome, and how well their segments part it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import SegmentationWarning
from bayesseg.base.wording import counted
from bayesseg.families.contract import ColumnFamily
from bayesseg.families.ordinal_model import point_values
from bayesseg.latent_class.model import problem_of
from bayesseg.latent_class.problem import Problem
from bayesseg.results.display import Displayed, Summary
from bayesseg.selection.association import Association
from bayesseg.selection.candidates import Candidates
from bayesseg.selection.narrowing import kept_families
from bayesseg.selection.variables import forest
from bayesseg.selection.variables.verdict import Findings, Verdict, by_rank

_HELD_OUT = 0.3
_FEWEST = 30


@dataclass(frozen=True, eq=False, repr=False)
class HeldOut(Displayed):
    """How much segments differ on the target, among respondents who shaped neither selection nor fit.

    Attributes
    ----------
    table
        By segment: its ``respondents``, and the target's ``mean`` or the share of each of its levels.
    explained
        The share of the target's variance that lies between segments: eta², or Goodman and Kruskal's tau.
    p_value
        Of that share, by permutation.
    selected
        What was selected from the other respondents.
    """

    target: Name
    table: pd.DataFrame
    explained: float
    p_value: float
    selected: list[Name]

    def __str__(self) -> str:
        return (
            f"Among {counted(self.table['respondents'].sum(), 'held-out respondent')}, "
            f"{counted(len(self.table), 'segment')} explain {self.explained:.1%} of the variance of "
            f"{self.target!r} (p = {self.p_value:.3f})."
        )

    def _describe(self) -> Summary:
        return Summary(str(self), self.table)


@dataclass(frozen=True)
class Predictive:
    """The options of the selection. In all `Candidates` here, the last column is the target."""

    target: Name
    by_forest: bool
    limit: float
    most: int
    counts: Sequence[int]
    seed: int

    def run(self, problem: Problem, both: Candidates) -> Findings:
        rng = np.random.default_rng(self.seed)
        answered = np.flatnonzero(~np.isnan(both.values[-1])) if self.target in both.names else np.empty(0)
        if len(answered) < _FEWEST:
            raise DataError(
                f"The target {self.target!r} needs answers that differ, from at least {_FEWEST} of the "
                "respondents. Choose another."
            )
        verdicts = self._verdicts(both.people(answered), rng)
        test, train = np.split(rng.permutation(answered), [round(_HELD_OUT * len(answered))])
        early = self._verdicts(both.people(np.sort(train)), rng)
        selected = [name for name, verdict in early.items() if verdict.role == "relevant"]
        labels = self._segments(problem, selected, both.rows[train])[both.rows[test]]
        held_out = self._differences(problem, both, test, labels, selected, rng)
        notes: tuple[str, ...] = ()
        if held_out.p_value > 0.05 and any(verdict.role == "relevant" for verdict in verdicts.values()):
            notes = (
                f"On held-out respondents the segments do not differ on {self.target!r}. Try a Chaid tree.",
            )
        return Findings(verdicts, notes, {"held_out": held_out})

    def _verdicts(self, both: Candidates, rng: np.random.Generator) -> dict[Name, Verdict]:
        if self.target not in both.names or not (last := len(both) - 1):
            return {}
        if self.by_forest:
            scores, cutoff = forest.predicting(both.filled(rng)[:last], both.features(last), rng)
            passed = scores > cutoff
        else:
            association = Association(both)
            scores, passed = (
                association.correlation[last, :last],
                association.beyond_chance(last)[last, :last],
            )
        reasons = f"is related to {self.target!r}", f"is no more related to {self.target!r} than noise is"
        return by_rank(Association(both.columns(range(last))), scores, passed, reasons, self.limit, self.most)

    def _segments(self, problem: Problem, selected: list[Name], train: Array) -> Array:
        """Everyone's segment, from a fit to the rows `train` alone."""
        study, counts = problem.study, [k for k in self.counts if k > 1]
        if not selected or not counts:
            return np.ones(len(study), int)
        name = max(map(str, study.frame.columns), key=len) + " in training"
        frame = study.frame.assign(**{name: np.bincount(train, minlength=len(study))})
        families = [each for each in kept_families(problem.model, selected) if isinstance(each, ColumnFamily)]
        model = replace(problem.model, indicators=families, frequency=name)
        try:
            with warnings.catch_warnings(action="ignore", category=SegmentationWarning):
                return model.search(frame, k=counts, starts=20, seed=self.seed).best.labels.to_numpy()
        except DataError:
            # Too few answers to identify classes: each pattern of them is then a segment.
            return problem_of(model, frame, None).sample.pattern + 1

    def _differences(
        self,
        problem: Problem,
        both: Candidates,
        test: Array,
        labels: Array,
        selected: list[Name],
        rng: np.random.Generator,
    ) -> HeldOut:
        values, levels, survey = both.values[-1, test], both.labels[-1], problem.study.survey_weights
        weights = np.ones(len(test)) if survey is None else survey[both.rows[test]]
        if levels is None or (both.ordered[-1] and len(levels) > 2):
            columns, outcome = (
                ["mean"],
                point_values(levels)[values.astype(int), None] if levels else values[:, None],
            )
        else:
            columns, outcome = list(levels), np.eye(len(levels))[values.astype(int)]
        segments, position = np.unique(labels, return_inverse=True)
        members = np.eye(len(segments))[position].T
        centred = outcome - np.average(outcome, axis=0, weights=weights)

        def between(members: Array) -> float:
            return float((((members * weights) @ centred) ** 2).sum(axis=1) @ (1 / (members @ weights)))

        observed = between(members)
        as_large = sum(between(rng.permutation(members, axis=1)) >= observed * (1 - 1e-9) for _ in range(999))
        means = (members * weights) @ outcome / (members @ weights)[:, None]
        table = pd.DataFrame(means, pd.Index(segments, name="segment"), columns)
        table.insert(0, "respondents", np.bincount(position), allow_duplicates=True)
        explained = observed / max(weights @ (centred**2).sum(axis=1), 1e-300)
        return HeldOut(
            self.target, table, explained, (as_large + 1) / 1000 if len(segments) > 1 else 1.0, selected
        )
