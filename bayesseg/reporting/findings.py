"""What a report works out once, for all of its sections."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesseg.analysis.profile.result import read_members
from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.notice import impersonal
from bayesseg.base.options import listed
from bayesseg.clustering.combined import CombinedFit
from bayesseg.clustering.ensemble import EnsembleFit
from bayesseg.clustering.fit import DistanceFit
from bayesseg.reporting.lines import Line
from bayesseg.reporting.parameters import Tastes, answer_lines, parameter_table, task_tables, tastes
from bayesseg.reporting.portrait import Portrait, own_columns
from bayesseg.reporting.subject import Subject

# A member is clearly placed if the next centre is at least this much further away than their own.
CLEARLY = 1.1


@dataclass(frozen=True, eq=False)
class Certainty:
    """By segment: how surely its members belong. `sentence` has a place for a percentage."""

    heading: str
    sentence: str
    values: Array


@dataclass(frozen=True, eq=False)
class Findings:
    subject: Subject
    portrait: Portrait | None
    tastes: list[Tastes]

    @classmethod
    def of(cls, subject: Subject, further: Any) -> Self:
        """`further` names the columns to profile besides the model's own, or is True for all."""
        if not subject.has_people:
            if further is True or (further is not False and listed(further)):
                raise DataError("This result has no respondents to profile. Pass their answers with data=.")
            columns = []
        elif further is True:
            usable = read_members(subject.members, None)[0]
            columns = [*own_columns(subject), *(variable.name for variable in usable)]
        else:
            columns = [*own_columns(subject), *(() if further is False else listed(further))]
        portrait = Portrait.of(subject, columns) if columns else None
        return cls(subject, portrait, [tastes(subject, part.table) for part in task_tables(subject)])

    @cached_property
    def parameters(self) -> pd.DataFrame | None:
        return None if self.subject.latent is None else parameter_table(self.subject.latent)

    @cached_property
    def estimates(self) -> list[Line]:
        """What stands in for a portrait where there are no respondents."""
        if self.portrait is not None or self.parameters is None:
            return []
        return answer_lines(self.subject, self.parameters)

    @cached_property
    def residuals(self) -> pd.DataFrame | None:
        latent = self.subject.latent
        return None if latent is None or latent.study is None else latent.residuals()

    @cached_property
    def size_bounds(self) -> Array:
        """Segments by lower and upper; NaN where there is no interval, as for a merged segment."""
        subject = self.subject
        if self.parameters is None or subject.is_rescored:
            return np.full((subject.fit.k, 2), np.nan)
        own = self.parameters.loc[self.parameters.parameter == "share", ["lower", "upper"]].to_numpy()
        return np.where(subject.joining.sum(axis=0)[:, None] == 1, subject.joining.T @ own, np.nan)

    @cached_property
    def certainty(self) -> Certainty | None:
        subject, source = self.subject, self.subject.source
        if not subject.has_people or subject.fit.k == 1:
            return None
        if subject.latent is not None:
            sentence = "Members belong here with a probability of {} on average."
            return Certainty("Average probability", sentence, subject.average(subject.membership.max(axis=1)))
        if isinstance(source, EnsembleFit | CombinedFit):
            sentence = "The pooled solutions agree {} on its members."
            return Certainty("Agreement", sentence, subject.average(subject.membership.max(axis=1)))
        if isinstance(source, DistanceFit):
            distances = source.distances(subject.data if subject.is_rescored else None).to_numpy()
            is_own = subject.joining.T[subject.labels] > 0
            own, other = (distances.min(axis=1, where=side, initial=np.inf) for side in (is_own, ~is_own))
            sentence = "{} of its members are clearly nearer to it than to any other."
            return Certainty("Clearly placed", sentence, subject.average(1.0 * (other >= CLEARLY * own)))
        return None

    def warnings(self, personal: bool) -> list[str]:
        """Everything that the fit, its search and the profile warned of."""
        subject, search, latent = self.subject, self.subject.search, self.subject.latent
        found = [*subject.fit.warnings]
        if search is not None and search.best_k == subject.source.k:
            found += search.warnings
        if latent is not None and self.tastes:
            found += [
                notice for posterior in latent.solution.posteriors.values() for notice in posterior.warnings
            ]
        if self.portrait is not None:
            found += self.portrait.profile.warnings
        return list(dict.fromkeys(found if personal else impersonal(found)))
