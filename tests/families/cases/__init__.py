"""The table that the contract tests run over. Each module here lists its families' `CASES`."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

import bayesseg as bs


@dataclass(frozen=True)
class Case:
    """`inputs()` gives ``(data, tasks)`` with two clear segments and an ``id`` column.

    `log_density(params, person, rows)` is an independent account of one respondent under one segment:
    `params` is ``fit.params`` at that segment, `person` their row of the data and `rows` their task rows.
    """

    name: str
    model: bs.LatentClass
    inputs: Callable
    log_density: Callable


def all_cases():
    modules = [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    return [case for module in modules for case in module.CASES]
