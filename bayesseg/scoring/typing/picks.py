"""What a fit knows of picks among items or alternatives, for tasks that it never showed."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self, cast

import numpy as np
import pandas as pd

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name
from bayesseg.base.record import Saved
from bayesseg.data.answers import Ragged
from bayesseg.data.study import Study
from bayesseg.families.backend import NUMPY
from bayesseg.families.contract import Params
from bayesseg.families.tasks.logit import LogitPart
from bayesseg.families.tasks.picks import logit
from bayesseg.latent_class.choices.preferences import Preferences
from bayesseg.latent_class.fit import LatentClassFit, fitted_mixture
from bayesseg.results.segmentation import Segmentation
from bayesseg.scoring.typing.questions import pick_places

MOST_CLASSES = 30
_DRAWS = 200
# Past this a posterior would take far longer than the tool, so the estimates stand in for it.
_MOST_PARAMETERS = 600


@dataclass(frozen=True, eq=False)
class PickModel(Saved, kind="pick_model"):
    """One table's utilities. A typing task asks for the first choice, or the best and the worst, and no more.

    Attributes
    ----------
    coefficients
        Scale classes by classes by coefficients.
    columns
        The column of each pick.
    sequential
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
        dislikes = [picks for picks in part.picks(answers) if picks.sign < 0 and len(made) > 1]
        sequential = bool(dislikes) and not (dislikes[0].offered & (made[0].times > 0)).any()
        scaled = _worlds(part, params)
        return cls(part, scaled.coefficients, scaled.shares, part.answer_columns[: len(made)], sequential)

    def without_follow_ups(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The table with a blank column for each further question that the study asked."""
        frame = frame.copy(deep=False)
        for name in self.source.answer_columns[len(self.columns) :]:
            frame[name] = np.nan
        return frame

    def evidence(self, study: Study) -> Array:
        """Classes by respondents: the log probability of their picks, in whichever tasks they saw."""
        answers = cast(Ragged, self.source.encode(study))
        total = np.zeros((self.coefficients.shape[1], len(study)))
        for span in self.source.spans(answers) if len(answers.answer) else ():
            own = answers.take(span)
            total[:, span] = [np.bincount(own.person, row, len(own)) for row in self.by_task(own)]
        return total

    def by_task(self, answers: Ragged) -> Array:
        """Classes by tasks: the log probability of the picks."""
        utility = self.source.place_utilities(answers, self.coefficients[:, :, None, :])
        counts = [picks.times for picks in self.source.first_picks(answers).values()]
        return self._log_chance(utility, answers.shown, counts[: len(self.columns)])

    def points(self, utility: Array) -> Array:
        """Rows by classes, for one task whose `utility` is scale classes by classes by places."""
        size = utility.shape[-1]
        places = pick_places(size, len(self.columns))
        counts = [own[:, None] == np.arange(1, size + 1) for own in places]
        points = self._log_chance(utility[:, :, None, :], np.ones(counts[0].shape, bool), counts).T
        return points * ~(places[1:] == places[0]).any(axis=0)[:, None]

    def chances(self, utility: Array) -> Array:
        """(..., rows) from utilities as (..., places): the probability of each complete answer."""
        size = utility.shape[-1]
        joint = logit(utility, np.ones(size, bool))
        if len(self.columns) > 1:
            best, worst, apart = joint, logit(-utility, np.ones(size, bool)), 1 - np.eye(size)
            # Nobody names one item twice. Proportional fitting keeps a full-set model's two margins.
            columns = worst
            for _ in range(0 if self.sequential else 8):
                columns = worst / (best / (columns @ apart + 1e-300) @ apart + 1e-300)
            joint = (best / (columns @ apart + 1e-300))[..., None] * columns[..., None, :] * apart
        padding = [(0, 0)] * (utility.ndim - 1) + [(1, 0)] * len(self.columns)
        return np.pad(joint, padding).reshape(*utility.shape[:-1], -1)

    def _log_chance(self, utility: Array, shown: Array, counts: list[Array]) -> Array:
        """Classes by tasks. Scale classes are summed out of each task alone, so that tasks add up."""
        total = np.log(self.scale_shares)[:, None, None]
        for sign, count in zip((1, -1), counts, strict=False):
            offered = shown & ~(counts[0] > 0) if sign < 0 and self.sequential else shown
            chance = logit(sign * utility, offered)
            total = total + (count * np.log(np.maximum(chance, 1e-300))).sum(axis=-1)
        return NUMPY.softmax(total.swapaxes(0, 1), -2)[1]


class Worlds(NamedTuple):
    """What the coefficients may really be: one world for each posterior draw and scale class.

    Tasks that were picked for the differences between estimates would look too good on those estimates.
    """

    coefficients: Array  # worlds by classes by coefficients
    shares: Array


class Studied(NamedTuple):
    """A model of picks with what no tool keeps."""

    model: PickModel
    worlds: Worlds
    answers: Ragged


def pick_models(result: Segmentation, study: Study) -> list[Studied]:
    """Each of the result's models of picks. Most methods have none."""
    if not isinstance(result, LatentClassFit) or not (tables := Preferences.all_of(fitted_mixture(result))):
        return []
    limits.check(result.k, MOST_CLASSES, "Segments to design tasks for", "Use fewer, or pass new_tasks=0.")
    solution = result.solution
    draws, found = solution.mode, []
    if solution.posteriors or result.n_parameters <= _MOST_PARAMETERS:
        # A copy, so that the user's fit does not gain a posterior that it would then save.
        solution = replace(solution, posteriors=dict(solution.posteriors))
        copy = replace(result, study=result.study or study, solution=solution)
        draws = fitted_mixture(copy).parameter_draws(_DRAWS)
    for table in tables:
        part, answers = table.part, cast(Ragged, table.part.encode(study))
        found.append(
            Studied(PickModel.of(part, table.mode, answers), _worlds(part, table.own(draws)), answers)
        )
    return found


def _worlds(part: LogitPart, params: Params) -> Worlds:
    coefficients, shares, factors = part.scale_classes(params)
    scaled = factors[:, :, None, None] * coefficients[:, None]
    return Worlds(scaled.reshape(-1, *coefficients.shape[1:]), shares.ravel() / shares.sum())
