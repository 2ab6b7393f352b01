"""``bayesseg check``."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import bayesseg
from bayesseg.cli import arguments
from bayesseg.cli.arguments import option


def check(
    file: Annotated[Path, typer.Argument(help="Respondents, or a file of tasks.")],
    columns: Annotated[
        list[str] | None, option("The basis variables. Default: the batteries and tasks.", "COLUMNS")
    ] = None,
    target: Annotated[str | None, option("An outcome that the segments should differ on.", "COLUMN")] = None,
    k: Annotated[
        str, option("The numbers of segments to look for. Default: 2-8.", "RANGE", "--k", "-k")
    ] = "2-8",
    codebook: Annotated[
        Path | None, option("Write the codebook to edit (.xlsx or .csv). One that exists is checked.", "FILE")
    ] = None,
    where: arguments.Where = None,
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
    labels: arguments.Labels = None,
    available: arguments.Available = None,
    seed: Annotated[int, option("The same seed gives the same preview.", "N")] = 0,
    rfm: arguments.Rfm = None,
    until: arguments.Until = None,
    date_format: arguments.DateFormat = None,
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
    buy: arguments.Buy = None,
) -> None:
    """Show FILE's codebook and problems, whether it has segments, and which method to use."""
    options = dict(locals())
    from bayesseg.base.notice import issue
    from bayesseg.cli.inputs import Inputs, refuse_overwriting
    from bayesseg.cli.printing import show, warnings_last
    from bayesseg.cli.results import print_types
    from bayesseg.cli.rows import kept_rows
    from bayesseg.columns.codebook_table import columns_to_keep_as_text
    from bayesseg.data.files import write
    from bayesseg.selection.basis import Basis
    from bayesseg.selection.preview.result import preview_of
    from bayesseg.selection.specify import column_types, specify

    counts = arguments.whole_numbers(k, "--k")
    inputs = Inputs.of(options)
    refuse_overwriting([codebook] if codebook else [], inputs.paths)
    # Writing it again would lose the user's edits.
    edited = codebook if codebook and codebook.expanduser().exists() else None
    with warnings_last():
        opened = inputs.open(id, columns_to_keep_as_text(edited))
        person_columns = opened.person_columns
        answered = [name for name in person_columns if name not in (id, weights, frequency, strata, clusters)]
        codes = arguments.missing_codes(missing, opened.columns, answered)
        opened = kept_rows(opened, where or (), id, codes)
        named = None
        if columns:
            targets = [target] if target else []
            named = arguments.names([*columns, *targets], person_columns or opened.columns)
        reading: dict[str, Any] = {
            "tasks": opened.tasks or None,
            "id": id if edited else opened.id_or_likely(id),
            "weights": weights,
            "frequency": frequency,
            "categorical": arguments.names(categorical, opened.columns),
            "missing": codes,
            "levels": arguments.levels(levels, named or person_columns),
            "types": arguments.pairs(type, named or person_columns, "--type", "COLUMN=FAMILY"),
            "codebook": edited,
        }
        # Before the answers are read, so that a refusal comes with the types that explain it.
        if opened.data is not None:
            table = column_types(opened.data, named, **reading)
            print_types(table)
            if edited:
                show(f"That is {edited} with its edits. To write it afresh, delete it first.")
            elif codebook:
                write(table, codebook)
                show(f"Wrote {codebook}. Edit it, and pass it to 'bayesseg segment' with --codebook.")
                # It lists the codes that look like no answer, which would otherwise be refused next.
                reading["codebook"] = table
        elif codebook:
            raise bayesseg.DataError(
                "A codebook describes a table of respondents, and this file holds only tasks."
            )
        specified = specify(
            opened.data,
            named,
            strata=strata,
            clusters=clusters,
            asked=asked,
            available=available,
            target=target,
            **reading,
        )
        preview = preview_of(Basis.of(specified, target), counts, seed)
        code = "\n".join([*opened.python_lines, preview.code])
        show(replace(preview, code=code, warnings=()))
        issue(preview.warnings)
