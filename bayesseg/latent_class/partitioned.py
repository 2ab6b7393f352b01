"""Encoding respondents that lie in partitions, with levels and scaling that all of them share."""

import dataclasses
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.notice import MergedNotices, Notice
from bayesseg.data.partitions import Partitions, Piece, reduced
from bayesseg.data.study import Study
from bayesseg.inference.partitioned import Partitioned
from bayesseg.inference.patterns import Patterns
from bayesseg.latent_class.problem import Problem, encoded
from bayesseg.latent_class.specification import ModelSpecification

# Without a cluster to hold them, encoded partitions beyond this are read again for every pass.
_HELD_BYTES = 2**30


def partitioned_problem(model: ModelSpecification, data: Any, tasks: Any) -> Problem:
    """A problem whose study is the pilot sample, and whose sums go over all the partitions."""
    import dask

    if model.roles.design:
        raise DataError(
            "strata= and clusters= need the respondents in memory. Pass a pandas, Polars or Arrow table."
        )
    source = Partitions.of(data, tasks, model.roles, set(_mentioned(model)))
    if tasks is None:
        source.refuse_repeated_ids()
    people, task_tables = source.pilot()
    pilot = Problem.read(model, people, task_tables or None)
    structure, parts = pilot.sample.structure, pilot.sample.parts
    roles = source.roles
    nobody = replace(pilot.sample.subset(np.arange(0)), answers=())

    def encode(piece: Piece) -> tuple[Patterns, Array, list[Notice]]:
        study = Study.assemble(piece[0], piece[1] or None, roles, per_person=model.columns, scoring=True)
        if not len(study):
            return nobody, np.zeros(4), []
        survey, frequency = (study.given_weights(name) for name in (roles.weights, roles.frequency))
        sample = encoded(structure, parts, study, survey, frequency, rescaled=False)
        size = sum(each.nbytes for each in (sample.covariates, *sample.answers)) + 3 * sample.weight.nbytes
        totals = np.array([sample.count.sum(), sample.weight.sum(), sample.square.sum(), size])
        return replace(sample, pattern=np.empty(0, int)), totals, study.notes

    pieces = source.map(encode)
    if on_cluster := _has_cluster():
        pieces = list(dask.persist(*pieces))
    totals, notes = reduced(
        [each[1:] for each in pieces],
        lambda pieces: (
            sum(piece[0] for piece in pieces),
            list(MergedNotices(m for piece in pieces for m in piece[1])),
        ),
    )
    samples = [each[0] for each in pieces]
    if on_cluster or totals[3] < _HELD_BYTES:
        samples = list(dask.persist(*samples))
    pilot.study.notes[:] = [*MergedNotices(notes).besides(pilot.study.notes, len(pilot.study)), *notes]
    own = {field.name: getattr(pilot.sample, field.name) for field in dataclasses.fields(Patterns)}
    return Problem(
        model, pilot.study, Partitioned(**own, partitions=samples, totals=totals[:3]), pilot.variables, source
    )


def _has_cluster() -> bool:
    try:
        from distributed import get_client

        get_client()
    except (ImportError, ValueError):
        return False
    return True


def _mentioned(value: Any) -> Iterator[Any]:
    """Everything in a specification that could be a column's name."""
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, list | tuple | dict):
        for item in [*value, *(value.values() if isinstance(value, dict) else ())]:
            yield from _mentioned(item)
    elif isinstance(value, str | int):
        yield value
