"""``bayesseg check``."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bayesseg.cli import arguments
from bayesseg.cli.arguments import option

if TYPE_CHECKING:
    from bayesseg.cli.inputs import Inputs


def check(
    file: Annotated[Path, typer.Argument(help="Respondents, or a file of tasks.")],
    columns: Annotated[
        list[str] | None, option("The basis variables. Default: all answers.", "COLUMNS")
    ] = None,
    target: Annotated[str | None, option("An outcome that the segments should differ on.", "COLUMN")] = None,
    k: Annotated[
        str, option("The numbers of segments to look for. Default: 2-8.", "RANGE", "--k", "-k")
    ] = "2-8",
    id: arguments.Id = None,
    weights: arguments.Weights = None,
    frequency: arguments.Frequency = None,
    type: arguments.Types = None,
    missing: arguments.Missing = None,
    levels: arguments.Levels = None,
    categorical: arguments.Categorical = None,
    asked: arguments.Asked = None,
    tasks: arguments.Tasks = None,
    design: arguments.Design = None,
    seed: Annotated[int, option("The same seed gives the same preview.", "N")] = 0,
    sheet: arguments.Sheet = None,
    header: arguments.Header = None,
    decimal: arguments.Decimal = None,
    separator: arguments.Separator = None,
    encoding: arguments.Encoding = None,
    task_column: arguments.TaskColumn = None,
    answers: arguments.Answers = None,
    picks: arguments.Picks = None,
    best: arguments.Best = None,
    none: arguments.NoneOffered = None,
) -> None:
    """Show FILE's column types and problems, whether it has segments, and which method to use."""
    from bayesseg.base.notice import issue
    from bayesseg.cli.inputs import Inputs
    from bayesseg.cli.printing import show, warnings_last
    from bayesseg.cli.results import print_types
    from bayesseg.columns.bookkeeping import likely_id
    from bayesseg.columns.variable import type_table
    from bayesseg.selection.basis import Basis
    from bayesseg.selection.preview.result import preview_of
    from bayesseg.selection.specify import specify

    counts, text = arguments.whole_numbers(k, "--k"), (sheet, header, decimal, separator, encoding)
    inputs = Inputs(file, tasks, design, *text, task_column, answers, picks, best, none)
    with warnings_last():
        data, tables = inputs.open(id)
        own = [] if data is None else list(data.columns)
        known = [*own, *(name for table in tables.values() for name in table.columns if name not in own)]
        named = None
        if columns or inputs.file_holds_tasks:
            named = arguments.names([*(columns or ()), *([target] if target else ())], own or known)
        answered = [name for name in own if name not in (id, weights, frequency)]
        found = specify(
            data,
            named,
            tasks=tables or None,
            id=likely_id(data) if id is None and data is not None and not tables else id,
            weights=weights,
            frequency=frequency,
            asked=asked,
            categorical=arguments.names(categorical, known),
            missing=arguments.missing_codes(missing, known, answered),
            levels=arguments.levels(levels, named or own),
            types=arguments.pairs(type, named or own, "--type", "COLUMN=FAMILY"),
        )
        # Before the answers are read, so that a refusal comes with the types that explain it.
        if found.inferred:
            print_types(type_table(found.inferred))
        preview = preview_of(Basis.of(found, target), counts, seed)
        code = "\n".join([*_reading(inputs, found.data is not None, list(tables)), preview.code])
        show(replace(preview, code=code, warnings=()))
        issue(preview.warnings)


def _reading(inputs: "Inputs", has_people: bool, tables: list[str]) -> list[str]:
    """The lines that open the same files in Python."""
    options = "".join(f", {name}={value!r}" for name, value in inputs.options.items() if value is not None)
    lines = [
        "import bayesseg as bs",
        f"data = bs.read({str(inputs.file)!r}{options})" if has_people else "data = None",
    ]
    design = "" if inputs.design is None else f", {str(inputs.design)!r}"
    calls = [f"bs.read_tasks({str(path)!r}{design})" for path in inputs.tasks or inputs.paths[:1]]
    if len(tables) > 1:
        calls = ["{" + ", ".join(f"{name!r}: {call}" for name, call in zip(tables, calls, strict=True)) + "}"]
    return [*lines, f"tasks = {calls[0]}"] if tables else lines
