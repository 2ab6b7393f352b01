"""Latent-class regression: reading it. `regression_model.py` has its likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name, canonical
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.options import listed
from bayesseg.base.wording import some
from bayesseg.columns.codebook import describe
from bayesseg.columns.levels import Levels, not_an_answer
from bayesseg.columns.terms import Term, aliased, columns_of
from bayesseg.columns.ticks import learn_ticks
from bayesseg.data.column import answer_key
from bayesseg.data.measures import rounding_step, usable_measures
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.families.contract import Family, Learned
from bayesseg.families.regression_model import LinearRegression, LogisticRegression, Outcomes, Source
from bayesseg.stats.weighted import mean_and_sd

_LEAST_VARIANCE = 1e-8


@dataclass(frozen=True)
class Regression(Family, kind="regression"):
    """Segments that differ in how an outcome depends on predictors.

    An outcome with two values gets a logistic regression, and any other a linear one with a residual spread
    for each segment. All of a respondent's rows belong to one segment.

    Parameters
    ----------
    outcome
        A column of the data, for one row a person, or of the tasks, for several.
    predictors
        Text and categorical columns get a coefficient per level, numeric ones a slope, and a tuple is an
        interaction. With several rows a person, they may come from the tasks or the data.
    table
        Which table to read, when `tasks` is a dict.
    """

    outcome: Name
    predictors: Sequence[Name]
    table: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "predictors", listed(self.predictors))
        if not isinstance(self.outcome, str | Integral):
            raise DataError(f"outcome takes the name of one column, not {self.outcome!r}.")
        if odd := [term for term in self.predictors if isinstance(term, list)]:
            raise DataError(f"predictors holds the list {odd[0]!r}. Write an interaction as a tuple.")
        if len(set(self.predictors)) < len(self.predictors) or self.outcome in columns_of(self.predictors):
            raise DataError(f"Name each predictor once, and leave the outcome {self.outcome!r} out of them.")

    @property
    def variables(self) -> tuple[Name, ...]:
        return ("(intercept)", *self.predictors, self.outcome)

    @property
    def outcomes(self) -> tuple[Name, ...]:
        return (self.outcome,) if self.table is None else ()

    @property
    def task_table(self) -> tuple[str | None, ...]:
        return () if self.table is None else (self.table,)

    def tables_in(self, study: Study) -> tuple[str | None, ...]:
        if self.table is not None:
            return self.task_table
        holders = [name for name, frame in study.task_frames.items() if self.outcome in frame.columns]
        if len(holders) + (self.outcome in study.frame.columns) > 1:
            raise DataError(
                f"The outcome {self.outcome!r} is in more than one table. Name its task table with table=, "
                "or rename the other column."
            )
        return tuple(holders)

    def learn(self, study: Study) -> Learned:
        names = columns_of(self.predictors)
        study.roles.refuse_misuse([self.outcome, *names])
        source = Source(False, None, ())
        if tables := self.tables_in(study):
            found = study.tasks(tables[0])
            assert found is not None
            lent = tuple(name for name in names if name not in found[0] and name in study.people)
            source = Source(True, tables[0] if len(study.task_frames) > 1 else self.table, lent)
        rows = source.read(study)
        assert rows is not None
        table, terms = rows[0], list[Term]()
        # In a task table a blank may be a row that was never filled in.
        ticks = {} if source.repeated else learn_ticks(table, [self.outcome])
        with Problems() as problems:
            with problems.gather():
                terms = _learn_terms(study, table, canonical(self.predictors), source.repeated)
            with problems.gather():
                levels = ticks.get(self.outcome) or _two_levels(table, self.outcome)
                varies = levels is not None or usable_measures(table, [self.outcome])
        if not varies:
            return None
        what, remedy = "Regression coefficients per segment", "Use fewer predictors or levels."
        limits.check(sum(term.width for term in terms), limits.COVARIATE_TERMS, what, remedy)
        terms = _varying(table, terms)
        unscaled = np.zeros(0), np.zeros(0)
        part = (
            LinearRegression(source, self.outcome, tuple(terms), *unscaled, 0.0)
            if levels is None
            else LogisticRegression(source, self.outcome, tuple(terms), *unscaled, levels)
        )
        answers = part.encode(study)
        _refuse_repeated_outcome(self.outcome, answers)
        weights = np.ones(len(answers.answer)) if study.weights is None else study.weights[answers.person]
        values = np.concatenate([answers.design["x"], answers.answer], axis=1).T
        centre, scale = mean_and_sd(values, weights)
        if not scale[-1] > 1e-13 * abs(centre[-1]):
            raise DataError(
                f"The outcome {self.outcome!r} does not vary in the rows that have every predictor. "
                "Leave out the predictors that are mostly blank."
            )
        _refuse_collinear(
            terms, (values - centre[:, None])[:-1] * (scale > 1e-13 * abs(centre))[:-1, None], weights
        )
        part = replace(part, centre=centre, scale=_scales(terms, scale))
        if isinstance(part, LinearRegression):
            floor = (rounding_step(table.column(self.outcome)) / scale[-1]) ** 2 / (2 * np.pi)
            part = replace(part, floor=max(floor, _LEAST_VARIANCE))
        return part, answers


def _learn_terms(study: Study, table: Table, predictors: Sequence[Name], repeated: bool) -> list[Term]:
    """With several rows a person, the predictors in the task table are a design, and not answers."""
    if not repeated:
        variables = describe(study, columns_of(predictors), keep_constant=True)
        return [Term.of(table, predictor, variables) for predictor in predictors]
    terms = []
    with Problems() as problems:
        for predictor in predictors:
            with problems.gather():
                terms.append(_designed_term(table, predictor))
    return terms


def _designed_term(table: Table, predictor: Name) -> Term:
    term = Term.designed(table, predictor)
    for name, levels in zip(term.columns, term.levels, strict=True):
        if levels is None:
            table.column(name).refuse_sentinels()
        elif what := not_an_answer(table.column(name)):
            raise DataError(
                f"The predictor {name!r} seems to hold {what}. Leave it out, or group its values."
            )
    return term


def _two_levels(table: Table, outcome: Name) -> Levels | None:
    """The levels of a binary outcome, with the one that is modelled last; None for any other."""
    column = table.column(outcome)
    if column.is_numeric and len(column.tally[0]) != 2:
        return None
    used = np.flatnonzero(column.distinct.counts(table.fitted))
    if len({answer_key(column.distinct.values[i]) for i in used}) != 2:
        return None
    levels = Levels.learn(table, outcome)
    first, last = map(answer_key, levels.labels)
    return replace(levels, labels=levels.labels[::-1]) if first == "yes" or last == "no" else levels


def _varying(table: Table, terms: list[Term]) -> list[Term]:
    def varies(term: Term) -> bool:
        return term.width > 0 and (
            not term.is_numeric or any(len(table.column(c).tally[0]) > 1 for c in term.columns)
        )

    if idle := [term.name for term in terms if not varies(term)]:
        table.set_aside(idle, "predictor")
    return [term for term in terms if varies(term)]


def _refuse_repeated_outcome(outcome: Name, answers: Outcomes) -> None:
    again = np.diff(answers.person) == 0
    if again.sum() >= 20 and not np.diff(answers.answer[:, 0])[again].any():
        raise DataError(
            f"The outcome {outcome!r} is the same in all of a respondent's rows, so it would count many times. "
            "Move it to the data, with one row a person."
        )


def _scales(terms: list[Term], sds: Array) -> Array:
    """One scale for all of a term's contrasts, so that the order of its levels cannot matter; 1 if nominal."""
    pieces = np.split(sds, np.cumsum([term.width for term in terms], dtype=int))
    for term, own in zip(terms, pieces, strict=False):
        own[:] = 1 if all(term.levels) else np.sqrt((own**2).sum())
    return np.concatenate(pieces)


def _refuse_collinear(terms: list[Term], centred: Array, weights: Array) -> None:
    if terms and (collinear := aliased(terms, (centred * weights) @ centred.T)):
        raise DataError(
            f"The predictors {some([term.name for term in collinear], 20)} are collinear or constant in the rows "
            "with an outcome, so their coefficients cannot be told apart. Leave one out."
        )
