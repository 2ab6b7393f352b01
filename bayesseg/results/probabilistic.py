"""What a result can offer beyond its memberships when they are posterior probabilities of latent segments."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.data.study import Study


@dataclass(frozen=True)
class Perturbed:
    """Probabilities as moves by respondents by segments: at the estimates, after small moves, and their opposites.

    `averaged` says whether the result's own memberships are already averaged over this uncertainty.
    """

    posterior: Array
    prior: Array
    step: float
    averaged: bool

    def errors(self, statistic: Array) -> Array:
        """From a statistic at every move, deviations whose summed squares are its variance (the delta method)."""
        up, down = np.split(statistic[1:], 2)
        return (up - down) / (2 * self.step)

    def averaging_shift(self, statistic: Array) -> Array:
        """What averaging over the uncertainty would still add to a statistic, to second order."""
        if self.averaged:
            return np.zeros_like(statistic[0])
        return (statistic[1:] - statistic[0]).sum(axis=0) / (2 * self.step**2)


class Probabilistic(Protocol):
    """Profiles, bridges and monitoring correct such a result for classification error.

    Of any other result they take the labels for the truth: nothing lies behind them to be in error about.
    """

    @property
    def shares(self) -> Array:
        """The mean prior probabilities of those who were fitted."""

    @property
    def n_respondents(self) -> float:
        """How many were fitted."""

    @property
    def prior_columns(self) -> tuple[Name, ...]:
        """The columns that the prior depends on. The result's other columns are evidence."""

    def prior_membership(self, study: Study) -> Array:
        """Respondents by segments, or one row for all: the probabilities before any answer is seen."""

    def perturbed(self, study: Study, rows: Array) -> Perturbed | None:
        """How the estimates' uncertainty moves the probabilities of these rows; None if it is too costly."""

    def person_fit(self, study: Study) -> tuple[Array, float]:
        """How well each respondent is predicted, and by how much the fitted ones flatter the mean of that.

        Higher is better, and NaN stands for no answers.
        """
