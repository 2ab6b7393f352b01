"""The rules of thumb for a sample's size, and the method that suits a study."""

from collections.abc import Iterator
from dataclasses import MISSING, fields
from typing import Any, NamedTuple

import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.families.contract import ColumnFamily, Family
from bayesseg.latent_class.model import LatentClass
from bayesseg.selection.basis import basis_columns

FOR_A_TREE = 1000
_FEWEST_VARIABLES, _MOST_VARIABLES = 10, 20
_READING = ("categorical", "id", "weights", "frequency", "missing")


class Recommendation(NamedTuple):
    """The `code` expects the tables as ``data`` and ``tasks``, and leaves the segments in ``fit``."""

    method: str
    reason: str
    code: str


def rules_of_thumb(respondents: float, variables: int, k: int) -> pd.DataFrame:
    n = round(respondents)
    least = {
        f"10 x {variables} variables x {k} segments": 10 * variables * k,
        f"100 x {variables} variables": 100 * variables,
        "for a tree": FOR_A_TREE,
    }
    rows = {f"respondents: {rule}": (f"{needed:,}", n, n >= needed) for rule, needed in least.items()}
    within = _FEWEST_VARIABLES <= variables <= _MOST_VARIABLES
    rows["basis variables"] = (f"{_FEWEST_VARIABLES} to {_MOST_VARIABLES}", variables, within)
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="rule"), ["wanted", "found", "met"])


def recommend(
    model: LatentClass, target: Name | None, respondents: float, *, metric: bool, natural: bool
) -> Recommendation:
    """`metric` says whether all the columns hold numbers, and `natural` whether segments are evident."""
    columns, tables = basis_columns(model), [f for f in model.families if not isinstance(f, ColumnFamily)]
    families, options = f"[{', '.join(map(_call, model.families))}]", "".join(_options(model, _READING))
    modelled = "".join(_options(model, (*_READING, "covariates", "prior_strength")))
    if tables:
        search = "search(data, tasks=tasks)" if any(f.task_table for f in tables) else "search(data)"
        code = f"model = bs.LatentClass({families}{modelled})\nfit = model.{search}.best"
        if columns:
            return Recommendation(
                "joint latent class", "one model can use the tasks and the other answers", code
            )
        return Recommendation("latent-class choice", "segments should come from the choices themselves", code)
    if target is not None and respondents >= FOR_A_TREE:
        code = f"fit = bs.Chaid({target!r}, {columns!r}{options}).fit(data)"
        return Recommendation("CHAID tree", "there is an outcome to split on, and enough respondents", code)
    aim = "" if target is None else f", target={target!r}"
    code = f"selection = bs.select_variables(data, {families}{aim}{modelled})\n"
    # Without evident segments nothing may be selected, and the code should run all the same.
    if metric and target is None:
        chosen = "selection.selected" + ("" if natural else " or list(selection.table.index)")
        code += f"fit = bs.Ensemble({chosen}{options}).search(data).best"
        return Recommendation("variable selection, then an ensemble", "all the variables are metric", code)
    fallback = "" if natural and target is None else " if selection.selected else selection.full_model"
    code += f"model = selection.model{fallback}\nfit = model.search(data).best"
    if target is not None:
        return Recommendation("predictive segmentation", "the sample is too small for a tree", code)
    return Recommendation(
        "variable selection, then latent class", "it models each kind of answer as it is", code
    )


def _call(family: Family) -> str:
    required = [_literal(getattr(family, f.name)) for f in fields(family) if f.default is MISSING]  # type: ignore[arg-type]
    arguments = ", ".join(required) + "".join(_options(family))
    return f"bs.{type(family).__name__}({arguments.removeprefix(', ')})"


def _options(specification: Any, names: tuple[str, ...] | None = None) -> Iterator[str]:
    """The options that are not at their defaults, each after a comma."""
    for option in fields(specification):
        value = getattr(specification, option.name)
        if (
            option.default is not MISSING
            and value != option.default
            and option.name in (names or [option.name])
        ):
            yield f", {option.name}={_literal(value)}"


def _literal(value: Any) -> str:
    return repr(list(value) if isinstance(value, tuple) else value)
