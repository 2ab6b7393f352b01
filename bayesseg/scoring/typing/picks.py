"""What a fit knows of picks among items or alternatives, for tasks that it never showed."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name
from bayesseg.base.record import Saved
from bayesseg.base.remedies import keyword
from bayesseg.data.answers import Ragged
from bayesseg.data.study import Study
from bayesseg.families.contract import Params
from bayesseg.families.tasks.logit import LogitPart
from bayesseg.families.tasks.picks import logit
from bayesseg.latent_class.choices.preferences import Preferences
from bayesseg.latent_class.fit import LatentClassFit, fitted_mixture
from bayesseg.results.segmentation import Segmentation
from bayesseg.scoring.typing.questions import pick_places
from bayesseg.stats.probabilities import softmax_and_logsumexp

# The search for tasks holds a number for every task and every pair of classes.
_MOST_CLASSES = 30
# A tool keeps each task's probabilities under every draw, so their number sets the size of its file.
_DRAWS = 200
# Past this a posterior would take far longer than the tool, so the estimates stand in for it.
_MOST_PARAMETERS = 600
# Rounds of iterative proportional fitting. Its result only steers the design and the simulated answers.
_FITTING_ROUNDS = 8
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class PickModel(Saved, kind="pick_model"):
    """One table's MNL utilities. A typing task asks for the first choice, or the best and the worst, and no more.

    Attributes
    ----------
    coefficients : ndarray, shape (scale classes, classes, coefficients)
    scale_shares : ndarray, shape (scale classes,)
    columns : tuple
        The column of each pick.
    sequential : bool
        Whether the worst is picked from what the best leaves.
    """

    source: LogitPart
    coefficients: Array
    scale_shares: Array
    columns: tuple[Name, ...]
    sequential: bool

    @classmethod
    def of(cls, part: LogitPart, params: Params, answers: Ragged) -> Self:
        made = [picks for picks in part.first_picks(answers).values() if picks.times.any()]
        sequential = False
        if len(made) > 1 and (worst := [picks for picks in part.picks(answers) if picks.sign < 0]):
            best_is_on_offer = worst[0].offered & (made[0].times > 0)
            sequential = not best_is_on_offer.any()
        scaled = _worlds(part, params)
        return cls(part, scaled.coefficients, scaled.shares, part.answer_columns[: len(made)], sequential)

    def without_follow_ups(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The table with a blank column for each further question that the study asked."""
        frame = self.source.all_on_offer(frame)
        for name in self.source.answer_columns[len(self.columns) :]:
            frame[name] = np.nan
        return frame

    def log_likelihood(self, study: Study) -> Array:
        """``ln P(picks | class)`` of shape (classes, respondents), in whichever tasks they saw."""
        answers = self.source.encode(study)
        total = np.zeros((self.coefficients.shape[1], len(study)))
        if not len(answers.answer):
            return total
        for span in self.source.spans(answers):
            group = answers.take(span)
            by_task = self._log_likelihood_by_task(group)
            total[:, span] = [np.bincount(group.person, of_class, len(group)) for of_class in by_task]
        return total

    def points(self, utility: Array) -> Array:
        """One task's ``ln P(answer | class)``, of shape (rows, classes). An item picked twice gets 0.

        Parameters
        ----------
        utility : ndarray, shape (scale classes, classes, places)
        """
        size = utility.shape[-1]
        places = pick_places(size, len(self.columns))
        picked = [place[:, None] == np.arange(1, size + 1) for place in places]
        shown = np.ones(picked[0].shape, bool)
        points = self._log_probability(utility[:, :, None, :], shown, picked).T
        points[(places[1:] == places[0]).any(axis=0)] = 0
        return points

    def chances(self, utility: Array) -> Array:
        """The probability of each answer, of shape (..., rows), from `utility` of shape (..., places).

        Rows that lack a pick have probability 0.
        """
        shown = np.ones(utility.shape[-1], bool)
        complete = logit(utility, shown)
        if len(self.columns) > 1:
            complete = self._best_and_worst(complete, logit(-utility, shown))
        padding = [(0, 0)] * (utility.ndim - 1) + [(1, 0)] * len(self.columns)
        return np.pad(complete, padding).reshape(*utility.shape[:-1], -1)

    def _best_and_worst(self, best: Array, worst: Array) -> Array:
        """``P(best i, worst j) = r_i c_j`` for i ≠ j, of shape (..., places, places).

        Sequentially, c is the MNL of the worst. A full-set model would let someone name one item twice, so
        there iterative proportional fitting finds the r and c that keep both of its margins.
        """
        distinct = 1 - np.eye(best.shape[-1])

        def row_factors(column_factors: Array) -> Array:
            return best / (column_factors @ distinct + _TINY)

        column_factors = worst
        if not self.sequential:
            for _ in range(_FITTING_ROUNDS):
                column_factors = worst / (row_factors(column_factors) @ distinct + _TINY)
        return row_factors(column_factors)[..., None] * column_factors[..., None, :] * distinct

    def _log_likelihood_by_task(self, answers: Ragged) -> Array:
        utility = self.source.place_utilities(answers, self.coefficients[:, :, None, :])
        picked = [picks.times for picks in self.source.first_picks(answers).values()]
        return self._log_probability(utility, answers.shown, picked[: len(self.columns)])

    def _log_probability(self, utility: Array, shown: Array, picked: list[Array]) -> Array:
        """``ln Σ_g share_g P(best | u_g) P(worst | -u_g)``, of shape (classes, tasks).

        Scale classes g are summed out of each task alone, so that tasks add up.

        Parameters
        ----------
        utility : ndarray, shape (scale classes, classes, tasks or 1, places)
        shown : ndarray of bool, shape (tasks, places)
        picked : list of ndarray, shape (tasks, places)
            How often each place was chosen or best and, if that is asked, worst.
        """

        def log_mnl(utility: Array, offered: Array, times: Array) -> Array:
            return (times * np.log(np.maximum(logit(utility, offered), _TINY))).sum(axis=-1)

        total = np.log(self.scale_shares)[:, None, None] + log_mnl(utility, shown, picked[0])
        if len(picked) > 1:
            offered = shown & ~(picked[0] > 0) if self.sequential else shown
            total += log_mnl(-utility, offered, picked[1])
        return softmax_and_logsumexp(total, 0)[1]


class PosteriorWorlds(NamedTuple):
    """What the coefficients may really be: one *world* for each posterior draw and scale class.

    Tasks that were picked for the differences between estimates would look too good on those estimates.
    """

    coefficients: Array  # shape (worlds, classes, coefficients)
    shares: Array  # shape (worlds,)


class StudiedPicks(NamedTuple):
    """A model of picks, with what designing tasks needs and no tool keeps."""

    model: PickModel
    worlds: PosteriorWorlds
    answers: Ragged


def pick_models(result: Segmentation, study: Study) -> list[StudiedPicks]:
    """Each of the result's models of picks. Most methods have none."""
    if not isinstance(result, LatentClassFit):
        return []
    tables = Preferences.all_of(fitted_mixture(result))
    if not tables:
        return []
    limits.check(
        result.k,
        _MOST_CLASSES,
        "Segments to design tasks for",
        f"Use fewer, or pass {keyword('new_tasks', 0)}.",
    )
    draws = _parameter_draws(result, study)
    studied = []
    for table in tables:
        answers = table.part.encode(study)
        model = PickModel.of(table.part, table.mode, answers)
        studied.append(StudiedPicks(model, _worlds(table.part, table.own(draws)), answers))
    return studied


def _parameter_draws(fit: LatentClassFit, study: Study) -> Params:
    solution = fit.solution
    if not solution.posteriors and fit.n_parameters > _MOST_PARAMETERS:
        return solution.mode
    # A copy, so that the user's fit does not gain a posterior that it would then save.
    solution = replace(solution, posteriors=dict(solution.posteriors))
    copy = replace(fit, study=fit.study or study, solution=solution)
    return fitted_mixture(copy).parameter_draws(_DRAWS)


def _worlds(part: LogitPart, params: Params) -> PosteriorWorlds:
    coefficients, shares, factors = part.scale_classes(params)
    scaled = factors[:, :, None, None] * coefficients[:, None]
    return PosteriorWorlds(scaled.reshape(-1, *coefficients.shape[1:]), shares.ravel() / shares.sum())
