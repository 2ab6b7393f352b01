"""The people that a profile, a bridge or a drift test is about, whichever method made their segments."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.wording import counted, some
from bayesseg.columns.variable import Variable
from bayesseg.data import ids
from bayesseg.data.column import answer_key
from bayesseg.data.study import Study
from bayesseg.data.table import as_frame
from bayesseg.results.probabilistic import Perturbed, Probabilistic
from bayesseg.results.scorer import read_study, score_study
from bayesseg.results.segmentation import (
    Segmentation,
    latent_model,
    respondents_of,
    unmerged,
    without_respondents,
)
from bayesseg.stats.classification_error import ml_shares
from bayesseg.stats.probabilities import normalised
from bayesseg.stats.sampling import evenly_spaced

_COMPARED_ROWS = 200
# The estimates' uncertainty moves averages smoothly, so this many people show how far.
_PERTURBED_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Members:
    """People with their memberships.

    Attributes
    ----------
    model
        What gave posterior probabilities, or None where labels are taken for the truth.
    posterior, joining
        People by the model's own segments, and those by the result's. Corrections are made before merged
        segments are joined, since their parts may differ.
    study, frame
        The input as it was scored, and the same rows with any further columns.
    fitted
        Whether these are known to be the respondents of the fit.
    absent
        For each joined column, the rows that its table lacked: gaps, even where a blank means not ticked.
    variables
        The fit's, by which its own columns are read.
    """

    model: Probabilistic | None
    posterior: Array
    joining: Array
    study: Study
    frame: pd.DataFrame
    fitted: bool
    notes: list[str] = field(default_factory=list)
    absent: Mapping[Name, Array] = field(default_factory=dict)
    variables: tuple[Variable, ...] = ()

    @classmethod
    def of(cls, fit: Segmentation, data: Any = None, tasks: Any = None) -> Self:
        """The fit's respondents with the columns of `data`; or, if `data` holds other people, those."""
        require_segmentation(fit)
        if data is None and tasks is None and fit.study is None:
            raise DataError("This result was saved without its respondents. Pass their answers with data=.")
        if fit.study is None or tasks is not None:
            return cls.scored(fit, data, tasks)
        frame, notes = fit.study.frame, list[str]()
        absent: dict[Name, Array] = {}
        if data is not None:
            data = as_frame(data)
            position = _positions(fit, data)
            if isinstance(position, str):
                if fit.task_columns or not all(name in data.columns for name in fit.columns):
                    raise DataError(f"{position} For other people, pass all the answers that the model uses.")
                return cls.scored(fit, data, None)
            frame, notes, absent = _joined(fit, data, position)
        return replace(cls._from(fit, fit.study.keeping(), frame, fit.probabilities, notes), absent=absent)

    @classmethod
    def scored(cls, fit: Segmentation, data: Any, tasks: Any, *, partial: bool = False) -> Self:
        """New people, weighted if they have the fit's weight columns."""
        require_segmentation(fit)
        study = read_study(fit, data, tasks, partial=partial)
        if not len(study):
            raise DataError("The data has no rows. Check the file, and any filter applied to it.")
        members = cls._from(fit, study, study.frame, None, study.notes)
        return replace(members, study=with_weights(study, members.notes))

    @classmethod
    def by_rule(cls, fit: Segmentation) -> Self:
        """The fit's respondents as strangers with their answers would be placed, which may not be as fitted."""
        members = cls.of(fit)
        if members.model is not None:
            return members
        return cls._from(without_respondents(fit), members.study, members.frame, None, [])

    @classmethod
    def _from(
        cls, fit: Segmentation, study: Study, frame: pd.DataFrame, known: Array | None, notes: list[str]
    ) -> Self:
        source, joining = unmerged(fit)
        if (model := latent_model(source)) is not None:
            posterior = score_study(source, study) if known is None or source is not fit else known
            return cls(
                model, posterior, joining, study, frame, known is not None, notes, variables=fit.variables
            )
        given = score_study(fit, study) if known is None else known
        labels = np.eye(fit.k).take(given.argmax(axis=1), axis=0)
        unplaced = np.flatnonzero(given[:, 0] == fit.shares[0])
        labels[unplaced[(given[unplaced] == fit.shares).all(axis=1)]] = fit.shares
        return cls(
            None, labels, np.eye(fit.k), study, frame, known is not None, notes, variables=fit.variables
        )

    def __len__(self) -> int:
        return len(self.posterior)

    @cached_property
    def weights(self) -> Array:
        return np.ones(len(self)) if self.study.weights is None else self.study.weights

    @cached_property
    def squares(self) -> Array:
        """What each row adds to the variance of a weighted sum: survey weights squared, frequencies not."""
        return self.weights if self.study.survey_weights is None else self.weights * self.study.survey_weights

    @cached_property
    def prior(self) -> Array:
        """People by segments, or one row for all."""
        if self.model is None:
            return np.maximum(self._mean(self.posterior)[None], 1e-300)
        return np.maximum(self.model.prior_membership(self.study), 1e-300)

    @cached_property
    def likelihood(self) -> Array:
        """The evidence of each person's answers for each segment, free of any prior."""
        return normalised(self.posterior / self.prior)

    @cached_property
    def shares(self) -> Array:
        """The segments' shares among these people."""
        expected = self._mean(self.prior)
        if self.model is None or self.fitted:
            return expected
        if np.abs(self._mean(self.posterior) - expected).max() < 0.2 / np.sqrt(self.weights.sum()):
            return expected
        return ml_shares(self.likelihood, self.weights)

    def membership(self, *, by_answers: bool) -> Array:
        """Memberships at these people's own shares; `by_answers` leaves out what their covariates say."""
        if by_answers and len(self.prior) > 1:
            return self.at_shares(self.shares)
        return self.posterior if (self._tilt == 1).all() else normalised(self.posterior * self._tilt)

    def at_shares(self, shares: Array) -> Array:
        """Memberships from the answers alone, under a prior of these `shares`."""
        return self.posterior if self.model is None else normalised(self.likelihood * shares)

    def perturbed(self, rows: Array) -> Perturbed | None:
        """How the estimates' uncertainty moves these rows' probabilities; None where that cannot matter."""
        if self.model is None or self.posterior[rows].max(axis=1).mean() > 0.998:
            return None
        found = self.model.perturbed(self.study, rows)
        if found is None:
            self.notes.append("The model is so large that the errors leave out its own uncertainty.")
        return found

    def moved_membership(self, moves: Perturbed, weights: Array, *, by_answers: bool) -> Array:
        """`membership` at each of the moves, for rows with these `weights`."""
        if not by_answers:
            return normalised(moves.posterior * self._tilt)
        shares = weights @ moves.prior
        return normalised(
            moves.posterior / np.maximum(moves.prior, 1e-300) * (shares / shares[0] * self.shares)[:, None]
        )

    def _mean(self, values: Array) -> Array:
        return values[0] if len(values) == 1 else self.weights @ values / self.weights.sum()

    @property
    def _tilt(self) -> Array:
        return self.shares / self._mean(self.prior)


def require_segmentation(fit: Any) -> None:
    if not isinstance(fit, Segmentation):
        raise DataError(
            f"Expected a fitted segmentation, not a {type(fit).__name__}. Pass the result of fit, or search.best."
        )


def spaced_rows(weights: Array) -> Array:
    """Evenly spaced rows among those with a weight, few enough to perturb."""
    rows = np.flatnonzero(weights)
    return rows[evenly_spaced(len(rows), _PERTURBED_ROWS, include_last=False)]


def with_weights(study: Study, notes: list[str]) -> Study:
    """A study that was read for scoring, with whichever of the fit's weight columns it has."""
    roles = study.roles
    weights, frequency = (
        name if name in study.frame.columns else None for name in (roles.weights, roles.frequency)
    )
    for name in {roles.weights, roles.frequency} - {weights, frequency, None}:
        notes.append(f"The data lacks the fit's weight column {name!r}, so it is not weighted by it.")
    return replace(study, roles=replace(roles, weights=weights, frequency=frequency), scoring=False)


def _positions(fit: Segmentation, data: pd.DataFrame) -> Array | str:
    """The row in `data` of each of the fit's respondents, or -1; or else why they are not its people."""
    study = respondents_of(fit)
    index, id = study.index, study.roles.id
    shared = [name for name in fit.columns if name in data.columns and name in study.frame.columns]
    if id is not None:
        if id not in [*data.columns, *data.index.names]:
            return f"The data has no id column {id!r} to match it with the fit's respondents. Add it."
        theirs = ids.id_column(data, id, "the data")
        ids.refuse_repeats(theirs)
        position = ids.locate(index, theirs)
    elif data.index.equals(index):
        position = np.arange(len(index))
    elif (
        index.is_unique
        and data.index.is_unique
        and (shared or not data.index.equals(pd.RangeIndex(len(data))))
    ):
        position = data.index.get_indexer(index)
    else:
        return "The fit has no id, and the data's index is not that of its input. Fit with id=, or keep the index."
    found = np.flatnonzero(position >= 0)
    if not len(found):
        return f"None of the fit's respondents ({some(index, 3)}) is in the data. Check the ids."
    rows = found[:: -(-len(found) // _COMPARED_ROWS)]
    if differ := _differing(study.frame.iloc[rows], data.iloc[position[rows]], shared):
        return (
            f"The data has the ids of the fit's respondents but other answers, in column {some(differ)}. "
            "If they are the same people, leave those columns out."
        )
    return position


def _differing(ours: pd.DataFrame, theirs: pd.DataFrame, names: list[Name]) -> list[Name]:
    """The columns whose answers differ, if most do: a second wave often reuses the first one's ids."""
    differ = []
    for name in names:
        pairs = [pair for pair in zip(ours[name], theirs[name], strict=True) if not any(map(pd.isna, pair))]
        if sum(answer_key(one) != answer_key(other) for one, other in pairs) > 0.02 * len(pairs):
            differ.append(name)
    return differ if 2 * len(differ) >= len(names) else []


def _joined(
    fit: Segmentation, data: pd.DataFrame, position: Array
) -> tuple[pd.DataFrame, list[str], dict[Name, Array]]:
    """The respondents' table with the data's columns. The model's own stay as they were fitted."""
    ours, notes = respondents_of(fit).frame, []
    fixed = {*fit.columns, *respondents_of(fit).roles.reserved} & set(ours.columns)
    added = data.loc[:, [name not in fixed for name in data.columns]]
    added = added.reset_index(drop=True).reindex(position).set_axis(ours.index)
    frame = pd.concat([ours.loc[:, ~ours.columns.isin(added.columns)], added], axis=1)
    frame.attrs = ours.attrs | data.attrs
    for key in ("codes", "questions"):
        theirs = {name: note for name, note in data.attrs.get(key, {}).items() if name not in fixed}
        frame.attrs[key] = {**ours.attrs.get(key, {}), **theirs}
    if absent := int((position < 0).sum()):
        notes.append(
            f"Not in the data, so with gaps in its columns: {counted(absent, 'respondent')} of the fit."
        )
    if extra := len(data) - int((position >= 0).sum()):
        notes.append(f"Not among the fit's respondents, and left out: {counted(extra, 'row')} of the data.")
    return frame, notes, dict.fromkeys(added.columns, position < 0)
