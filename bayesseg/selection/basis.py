"""Reading the columns that might be segmented on, and any outcome that is kept apart from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

from bayesseg.base import limits
from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.options import listed
from bayesseg.base.wording import some
from bayesseg.data.study import Study
from bayesseg.families.contract import ColumnFamily, Family
from bayesseg.latent_class.model import LatentClass
from bayesseg.latent_class.problem import Problem
from bayesseg.selection.narrowing import kept_families
from bayesseg.selection.specify import Specified, specify

_MOST_COLUMNS = 1_000


@dataclass(frozen=True)
class Basis:
    """`problem` holds the `columns` and any tasks, and `outcome` holds the `target` alone."""

    problem: Problem
    columns: tuple[Name, ...]
    target: Name | None
    outcome: Problem | None
    notes: tuple[str, ...]

    @classmethod
    def read(
        cls,
        data: Any,
        columns: Sequence[Family | Name] | None,
        target: Family | Name | None,
        options: Mapping[str, Any],
    ) -> Self:
        """`options` are those of `specify`."""
        given = [name for item in listed(columns) for name in _columns_in(item)]
        # Read with the others, so that types= and levels= reach it.
        extra = [] if target is None or isinstance(target, Family) or _name_of(target) in given else [target]
        found = specify(data, None if columns is None else [*listed(columns), *extra], **options)
        return cls.of(found, target, given)

    @classmethod
    def of(cls, found: Specified, target: Family | Name | None = None, order: Sequence[Name] = ()) -> Self:
        """`order` lists columns as the user gave them."""
        model, aim = found.model, None if target is None else _name_of(target)
        study = Study.assemble(
            found.data, found.tasks, model.roles, per_person=[*model.columns, *listed(aim)]
        )
        outcome = None if target is None else _outcome(model, study, target)
        names = dict.fromkeys(name for name in basis_columns(model) if name != aim)
        limits.check(
            len(names), _MOST_COLUMNS, "Columns to compare with each other", "Name fewer in columns=."
        )
        if not (families := kept_families(model, names)):
            raise DataError(f"There are no columns beside the target {aim!r}. Name some in columns=.")
        problem = Problem.learn(replace(model, indicators=families), study)
        idle = [each.name for each in found.inferred if each.type in ("constant", "empty")]
        known = dict.fromkeys([*order, *(each.name for each in found.inferred), *names])
        columns = tuple(name for name in known if name in names or name in idle)
        return cls(problem, columns, aim, outcome, tuple(dict.fromkeys([*found.notes, *study.notes])))


def basis_columns(model: LatentClass) -> list[Name]:
    """The columns of the families that model each column by itself, which can therefore be left out."""
    return [name for each in model.families if isinstance(each, ColumnFamily) for name in each.person_columns]


def _columns_in(item: Family | Name) -> tuple[Name, ...]:
    return item.person_columns if isinstance(item, Family) else (item,)


def _name_of(target: Family | Name) -> Name:
    if len(names := _columns_in(target)) != 1 or not isinstance(names[0], str | Integral):
        raise DataError(f"target takes one column, by name or in a family, not {some(names)}.")
    return names[0]


def _outcome(model: LatentClass, study: Study, target: Family | Name) -> Problem:
    known = [each for each in kept_families(model, [target]) if isinstance(each, ColumnFamily)]
    try:
        own = replace(model, indicators=known or [target], covariates=())
        return Problem.learn(own, replace(study, task_frames={}, persons={}))
    except DataError as error:
        raise DataError(f"The target {_name_of(target)!r} cannot be used. {error}") from None
