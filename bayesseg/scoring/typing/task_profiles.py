"""The items or profiles that the study's tasks showed, from which new tasks are put together."""

from functools import cached_property

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, distinct_rows, fingerprint
from bayesseg.base.errors import DataError
from bayesseg.data.answers import Ragged
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.scoring.typing.picks import PickModel
from bayesseg.stats.sampling import evenly_spaced

# The profiles of this many tasks are far more than a search can try.
_MOST_STUDIED_TASKS = 5000
# Redrawing stops here, since a group may have fewer profiles than a task has places for it.
_MOST_REDRAWS = 200


class TaskProfiles:
    """The distinct rows of a study's tasks. Using only those keeps its prohibitions.

    Attributes
    ----------
    frame : DataFrame
        The profiles, one a row.
    features : ndarray, shape (profiles, coefficients)
    group : ndarray of int, shape (profiles,)
        Only profiles of one group can stand in for each other. A None alternative is a group, and so is each
        labelled alternative and each pattern of blanks.
    layouts : ndarray of int, shape (tasks, places)
        The groups in the study's tasks of the usual size.
    """

    def __init__(self, model: PickModel, study: Study, answers: Ragged) -> None:
        frame, sizes = _shown_rows(model, study, answers)
        table = Table(frame, frame.index, study.roles, [])
        features = model.source.features(table)
        first_rows, profile_of_row = distinct_rows(features.T.round(9), len(frame))
        self.frame = frame.iloc[first_rows].reset_index(drop=True)
        self.frame.attrs = {}
        self.features = features[first_rows]

        usual_size = int(np.bincount(sizes).argmax())
        tasks = profile_of_row[np.repeat(sizes == usual_size, sizes)].reshape(-1, usual_size)
        self.group = _groups([table.column(name).distinct.codes[first_rows] for name in frame], tasks)
        self.layouts = self.group[tasks]

    @cached_property
    def group_sizes(self) -> Array:
        return np.bincount(self.group)

    def is_fixed(self, groups: Array) -> Array:
        """Whether each of these groups has only one profile, as a None alternative does."""
        return self.group_sizes[groups] == 1

    def resized(self, size: int) -> Array:
        """`layouts` for tasks with another number of rows."""
        fixed = self.layouts[0, self.is_fixed(self.layouts[0])]
        varying = np.unique(self.layouts[~self.is_fixed(self.layouts)])
        free_places = size - len(fixed)
        if len(varying) != 1 or not 0 < free_places <= self.group_sizes[varying[0]]:
            raise DataError(
                f"Tasks of {size} cannot be made from the study's, which have {self.layouts.shape[1]} rows "
                f"from {len(self.group)} profiles. Leave task_size= out."
            )
        return np.append(np.repeat(varying, free_places), fixed)[None]

    def draw(self, groups: Array, rng: np.random.Generator) -> Array:
        """A random profile of each of these groups."""
        by_group = self.group.argsort(kind="stable")
        starts = self.group_sizes.cumsum() - self.group_sizes
        return by_group[starts[groups] + rng.integers(self.group_sizes[groups])]

    def fill(self, layouts: Array, rng: np.random.Generator) -> Array:
        """Random tasks of shape (tasks, places), with no profile twice where the groups are large enough."""
        tasks = self.draw(layouts, rng)
        for _ in range(_MOST_REDRAWS):
            repeated = np.tril(tasks[:, :, None] == tasks[:, None, :], -1).any(axis=2)
            if not repeated.any():
                break
            tasks[repeated] = self.draw(layouts[repeated], rng)
        return tasks


def _shown_rows(model: PickModel, study: Study, answers: Ragged) -> tuple[pd.DataFrame, Array]:
    """The design columns of the study's tasks, one task after another, and the size of each task."""
    table_and_persons = study.tasks(model.source.table)
    assert table_and_persons is not None
    table, _ = table_and_persons
    sizes = answers.shown.sum(axis=1)
    tasks = np.flatnonzero(sizes > 1)
    # Ordered by their content, so that the order of the user's rows changes nothing.
    tasks = tasks[answers.design_key[tasks].argsort(kind="stable")]
    tasks = tasks[evenly_spaced(len(tasks), _MOST_STUDIED_TASKS, include_last=True)]
    rows = answers.design["rows"][tasks][answers.shown[tasks]]
    return table.frame[list(model.source.design_columns)].iloc[rows].reset_index(drop=True), sizes[tasks]


def _groups(columns: list[Array], tasks: Array) -> Array:
    """Each profile's group.

    Parameters
    ----------
    columns : list of ndarray, shape (profiles,)
        Each design column's codes, with -1 for a blank.
    tasks : ndarray of int, shape (tasks, places)
        The profiles in the study's tasks.
    """
    count = len(columns[0])
    keys = [np.zeros(count, bool)]
    if len(columns) > 1:
        keys += [codes < 0 for codes in columns]
        keys += [codes for codes in columns if _labels_alternatives(codes[tasks])]
    if len(np.unique(tasks)) > tasks.shape[1]:
        in_every_task = np.bincount(tasks.ravel(), minlength=count) >= len(tasks)
        keys.append(np.where(in_every_task, np.arange(count), -1))
    # Numbered by first profile, because the codes depend on the order of the table's rows.
    return pd.factorize(fingerprint(keys, count))[0]


def _labels_alternatives(codes: Array) -> bool:
    """Whether a column, with `codes` of shape (tasks, places), shows the same levels in every task."""
    return not np.ptp(np.sort(codes, axis=1), axis=0).any()
