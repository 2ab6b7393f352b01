"""``bayesseg check``."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bayesseg.cli import arguments
from bayesseg.cli.arguments import option

if TYPE_CHECKING:
    from bayesseg.cli.inputs import Inputs, OpenedFiles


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
    strata: arguments.Strata = None,
    clusters: arguments.Clusters = None,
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
    options = dict(locals())
    from bayesseg.base.notice import issue
    from bayesseg.cli.inputs import Inputs
    from bayesseg.cli.printing import show, warnings_last
    from bayesseg.cli.results import print_types
    from bayesseg.columns.codebook_table import codebook_table
    from bayesseg.selection.basis import Basis
    from bayesseg.selection.preview.result import preview_of
    from bayesseg.selection.specify import specify

    counts = arguments.whole_numbers(k, "--k")
    inputs = Inputs.of(options)
    with warnings_last():
        opened = inputs.open(id)
        person_columns = opened.person_columns
        named = None
        if columns or inputs.file_holds_tasks:
            targets = [target] if target else []
            named = arguments.names([*(columns or ()), *targets], person_columns or opened.columns)
        answered = [name for name in person_columns if name not in (id, weights, frequency, strata, clusters)]
        specified = specify(
            opened.data,
            named,
            tasks=opened.tasks or None,
            id=opened.id_or_likely(id),
            weights=weights,
            frequency=frequency,
            strata=strata,
            clusters=clusters,
            asked=asked,
            categorical=arguments.names(categorical, opened.columns),
            missing=arguments.missing_codes(missing, opened.columns, answered),
            levels=arguments.levels(levels, named or person_columns),
            types=arguments.pairs(type, named or person_columns, "--type", "COLUMN=FAMILY"),
        )
        # Before the answers are read, so that a refusal comes with the types that explain it.
        if specified.inferred:
            print_types(codebook_table(specified.inferred))
        preview = preview_of(Basis.of(specified, target), counts, seed)
        code = "\n".join([*_reading(inputs, opened, specified.data is not None), preview.code])
        show(replace(preview, code=code, warnings=()))
        issue(preview.warnings)


def _reading(inputs: "Inputs", opened: "OpenedFiles", has_people: bool) -> list[str]:
    """The lines that open the same files in Python."""
    options = "".join(f", {name}={value!r}" for name, value in inputs.options.items() if value is not None)
    data = f"bs.read({str(inputs.file)!r}{options})" if has_people else "None"
    lines = ["import bayesseg as bs", f"data = {data}"]
    design = "" if inputs.design is None else f", {str(inputs.design)!r}"
    calls = [f"bs.read_tasks({str(path)!r}{design})" for path in inputs.tasks or inputs.paths[:1]]
    if len(opened.tasks) == 1:
        lines.append(f"tasks = {calls[0]}")
    elif opened.tasks:
        entries = [f"{name!r}: {call}" for name, call in zip(opened.tasks, calls, strict=True)]
        lines.append("tasks = {" + ", ".join(entries) + "}")
    return lines
