"""Candidate tasks: new combinations of the profiles that the study showed, bred to tell segments apart."""

from functools import cached_property

import numpy as np
import pandas as pd

from bayesseg.base import limits
from bayesseg.base.arrays import Array, distinct_rows, fingerprint
from bayesseg.base.errors import DataError
from bayesseg.columns.levels import Levels
from bayesseg.data.answers import Ragged
from bayesseg.data.column import answer_key
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.scoring.typing.picks import PickModel, Worlds
from bayesseg.scoring.typing.questions import Task
from bayesseg.scoring.typing.scorecard import centred
from bayesseg.stats.sampling import evenly_spaced

MOST_PLACES = 20
_STUDIED_TASKS = 5000
_LINEAGES, _MUTANTS, _GENERATIONS = 64, 20, 12


class Profiles:
    """The distinct rows of a study's tasks. Using only those keeps its prohibitions.

    Attributes
    ----------
    features
        Profiles by coefficients.
    group
        Only profiles of one group can stand in for each other. A None alternative is a group, and so is each
        labelled alternative and each pattern of blanks.
    layouts
        Tasks by places: the groups in the study's tasks of the usual size.
    """

    def __init__(self, model: PickModel, study: Study, answers: Ragged) -> None:
        found = study.tasks(model.source.table)
        assert found is not None
        sizes = answers.shown.sum(axis=1)
        real = np.flatnonzero(sizes > 1)
        real = real[answers.design_key[real].argsort(kind="stable")]
        real = real[evenly_spaced(len(real), _STUDIED_TASKS, include_last=True)]
        shown, rows = answers.shown[real], answers.design["rows"][real]
        frame = found[0].frame[list(model.source.design_columns)].iloc[rows[shown]].reset_index(drop=True)
        table = Table(frame, frame.index, study.roles, [])
        features = model.source.features(table)
        first, profile = distinct_rows(features.T.round(9), len(frame))
        self.frame = frame.iloc[first].reset_index(drop=True)
        self.frame.attrs = {}
        self.features = features[first]
        size = int(np.bincount(sizes[real]).argmax())
        tasks = profile[np.repeat(sizes[real] == size, sizes[real])].reshape(-1, size)
        self.group = _groups([table.column(name).distinct.codes[first] for name in frame], tasks)
        self.layouts = self.group[tasks]

    @cached_property
    def group_sizes(self) -> Array:
        return np.bincount(self.group)

    def resized(self, size: int) -> Array:
        """`layouts` for tasks with another number of rows."""
        fixed = self.group_sizes[self.layouts[0]] == 1
        free = np.unique(self.layouts[self.group_sizes[self.layouts] > 1])
        if len(free) != 1 or not 0 < size - fixed.sum() <= self.group_sizes[free[0]]:
            raise DataError(
                f"Tasks of {size} cannot be made from the study's, which have {self.layouts.shape[1]} rows "
                f"from {len(self.group)} profiles. Leave task_size= out."
            )
        return np.append(np.repeat(free, size - fixed.sum()), self.layouts[0, fixed])[None]

    def draw(self, groups: Array, rng: np.random.Generator) -> Array:
        """A random profile of each of these groups."""
        firsts = self.group_sizes.cumsum() - self.group_sizes
        return self.group.argsort(kind="stable")[firsts[groups] + rng.integers(self.group_sizes[groups])]

    def fill(self, layouts: Array, rng: np.random.Generator) -> Array:
        """Random tasks with no profile twice, where the groups are large enough."""
        tasks = self.draw(layouts, rng)
        for _ in range(200):
            again = np.tril(tasks[:, :, None] == tasks[:, None, :], -1).any(axis=2)
            if not again.any():
                break
            tasks[again] = self.draw(layouts[again], rng)
        return tasks


def _groups(columns: list[Array], tasks: Array) -> Array:
    """From each design column's codes by profile, and the study's tasks as profiles."""
    count = len(columns[0])
    marks = [np.zeros(count, bool)]
    if len(columns) > 1:
        marks += [codes < 0 for codes in columns]
        marks += [codes for codes in columns if not np.ptp(np.sort(codes[tasks], axis=1), axis=0).any()]
    if len(np.unique(tasks)) > tasks.shape[1]:
        always = np.bincount(tasks.ravel(), minlength=count) >= len(tasks)
        marks.append(np.where(always, np.arange(count), -1))
    # Numbered by first profile, because the codes depend on the order of the table's rows.
    return pd.factorize(fingerprint(marks, count))[0]


class TaskPool:
    """Thousands of tasks of one pick model.

    Attributes
    ----------
    tasks
        Tasks by places: the profiles shown.
    overlap
        Tasks by pairs of classes: the Bhattacharyya coefficient, which is 1 if a pair answers alike.
    """

    def __init__(
        self,
        model: PickModel,
        worlds: Worlds,
        profiles: Profiles,
        size: int | None,
        pairs: Array,
        rng: np.random.Generator,
    ) -> None:
        self.model, self.profiles, self._worlds, self._pairs = model, profiles, worlds, pairs
        self._utility = np.moveaxis(model.coefficients @ profiles.features.T, -1, 0)
        usual = profiles.layouts.shape[1]
        limits.check(size or usual, MOST_PLACES, "Rows in a new task", "Pass a smaller task_size=.")
        layouts = profiles.layouts if size in (None, usual) else profiles.resized(size or usual)
        # Each lineage cares for its own few pairs of classes.
        concern = (
            rng.gamma(rng.choice([0.1, 0.5, 3], (_LINEAGES, 1)), size=(_LINEAGES, pairs.shape[1])) + 1e-9
        )
        brood = profiles.fill(layouts[rng.integers(len(layouts), size=_LINEAGES * _MUTANTS)], rng)
        tried, lineage = [], np.arange(_LINEAGES)
        for _ in range(_GENERATIONS):
            brood = np.sort(brood, axis=1)
            overlap, valid = self._overlap(brood), np.diff(brood, axis=1).all(axis=1)
            tried.append((brood[valid], overlap[valid]))
            cost = np.matvec((overlap**2 + 9 * ~valid[:, None]).reshape(_LINEAGES, _MUTANTS, -1), concern)
            brood = brood[lineage * _MUTANTS + cost.argmin(axis=1)].repeat(_MUTANTS, axis=0)
            changed = np.flatnonzero(np.arange(len(brood)) % _MUTANTS)
            place = rng.integers(brood.shape[1], size=len(changed))
            brood[changed, place] = profiles.draw(profiles.group[brood[changed, place]], rng)
        tasks, overlap = map(np.concatenate, zip(*tried, strict=True))
        first, _ = distinct_rows(tasks.T, len(tasks))
        self.tasks, self.overlap = tasks[first], overlap[first]
        self._chances: dict[int, Array] = {}
        self._likeness: dict[int, Array] = {}

    def chances(self, task: int) -> Array:
        """Possible answers by classes."""
        if task not in self._chances:
            chances = np.tensordot(self._worlds.shares, self._world_chances(self.tasks[task]), 1).T
            self._chances[task] = chances[chances.any(axis=1)].astype(np.float32)
        return self._chances[task]

    def likeness(self, task: int) -> Array:
        """For every task: 2 if it is this one, 1 if they share over half their profiles, and otherwise 0."""
        if task not in self._likeness:
            own = self.tasks[task]
            own = own[self.profiles.group_sizes[self.profiles.group[own]] > 1]
            alike = 2 * np.isin(self.tasks, own).sum(axis=1) > len(own)
            self._likeness[task] = np.where(np.arange(len(alike)) == task, 2, alike).astype(np.int8)
        return self._likeness[task]

    def question(self, task: int, number: int, model: int) -> tuple[Task, Array]:
        """The task as question `number` of a tool, and its points."""
        profiles, shown = self.profiles, self.tasks[task]
        group = profiles.group[shown]
        shown = shown[np.lexsort((group, profiles.group_sizes[group] == 1))]
        frame, utility = (
            profiles.frame.iloc[shown].reset_index(drop=True),
            np.moveaxis(self._utility[shown], 0, -1),
        )
        labels: list[object] = list(range(1, len(frame) + 1))
        if frame.shape[1] == 1 and frame.notna().all(axis=None):
            names = frame.iloc[:, 0].tolist()
            labels = names if len(set(map(answer_key, names))) == len(names) else labels
        picks = tuple(Levels(f"task_{number}_{column}", tuple(labels)) for column in self.model.columns)
        chances = self._world_chances(shown).mT
        question = Task(number, "", model, picks, frame, chances, self._worlds.shares)
        return question, centred(self.model.points(utility))

    def _world_chances(self, shown: Array) -> Array:
        """Worlds by classes by rows."""
        return self.model.chances(self._worlds.coefficients @ self.profiles.features[shown].T)

    def _overlap(self, tasks: Array) -> Array:
        utility = self._utility[tasks].transpose(2, 0, 3, 1)
        root = np.sqrt(np.tensordot(self.model.scale_shares, self.model.chances(utility), 1))
        return (root @ root.mT)[:, *self._pairs].astype(np.float32)
