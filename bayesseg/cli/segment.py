"""``bayesseg segment``."""

from pathlib import Path
from typing import Annotated

import typer

from bayesseg.cli import arguments
from bayesseg.cli.arguments import option


def segment(
    file: Annotated[
        Path | None,
        typer.Argument(help="Respondents (CSV, Excel, SPSS, Stata, Parquet), or a file of tasks."),
    ] = None,
    out: Annotated[Path | None, option("Write membership.csv and model.nc to this folder.", "DIR")] = None,
    columns: Annotated[
        list[str] | None, option("What to segment on. Default: all answers.", "COLUMNS")
    ] = None,
    covariates: Annotated[list[str] | None, option("What predicts membership.", "COLUMNS")] = None,
    k: Annotated[str, option("The numbers of segments to try. Default: 1-8.", "RANGE", "--k", "-k")] = "1-8",
    select: Annotated[bool, option("First leave out masking and redundant columns.", "", "--select")] = False,
    id: arguments.Id = None,
    weights: arguments.Weights = None,
    frequency: arguments.Frequency = None,
    type: arguments.Types = None,
    missing: arguments.Missing = None,
    levels: arguments.Levels = None,
    categorical: arguments.Categorical = None,
    asked: arguments.Asked = None,
    styles: Annotated[str, option("Response styles of ratings: a number, or 'continuous'.", "STYLES")] = "1",
    tasks: arguments.Tasks = None,
    design: arguments.Design = None,
    attributes: Annotated[list[str] | None, option("Default: what varies within a task.", "COLUMNS")] = None,
    answer: Annotated[str | None, option("What choices hold: pick, counts, shares or ranks.", "KIND")] = None,
    partial: Annotated[bool, option("A blank attribute was not shown.", "", "--partial")] = False,
    convention: Annotated[str | None, option("MaxDiff's worst: full_set or sequential.", "NAME")] = None,
    anchor: Annotated[str | None, option("Says which MaxDiff items matter at all.", "COLUMN")] = None,
    anchoring: Annotated[str | None, option("How --anchor was asked: direct or dual.", "KIND")] = None,
    scales: Annotated[int | None, option("Classes of consistency in the tasks.", "N")] = None,
    invalid_tasks: Annotated[str, option("'drop' leaves out contradictory tasks.", "POLICY")] = "refuse",
    criterion: Annotated[str, option("How to choose k. Default: bic.", "NAME")] = "bic",
    min_size: Annotated[float, option("The least share of a segment, such as 0.05.", "SHARE")] = 0.0,
    method: Annotated[str, option("How to fit. Default: em.", "NAME")] = "em",
    prior_strength: Annotated[float, option("0 is plain maximum likelihood. Default: 1.", "NUMBER")] = 1.0,
    starts: Annotated[int | None, option("Random starts. Default: until the best repeats.", "N")] = None,
    seed: Annotated[int, option("The same seed gives the same segments.", "N")] = 0,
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
    """Find the segments in FILE, and write everyone's membership and the model.

    COLUMNS are separated by commas or spaces, and may be patterns such as 'q1_*'.
    """
    from bayesseg.cli import results
    from bayesseg.cli.inputs import Inputs, refuse_overwriting
    from bayesseg.cli.printing import warnings_last
    from bayesseg.data.bookkeeping import likely_id
    from bayesseg.selection import automatic

    counts = arguments.whole_numbers(k, "--k")
    inputs = Inputs(
        file,
        tasks,
        design,
        sheet,
        header,
        decimal,
        separator,
        encoding,
        task_column,
        answers,
        picks,
        best,
        none,
    )
    refuse_overwriting([] if out is None else results.outputs(out), inputs.paths)
    with warnings_last():
        data, tables = inputs.open(id)
        own = [] if data is None else list(data.columns)
        known = list(dict.fromkeys([*own, *(name for table in tables.values() for name in table.columns)]))
        basis = arguments.names(columns, own or known) if columns or inputs.file_holds_tasks else None
        fit = automatic.segment(
            data,
            basis,
            k=counts,
            select=select,
            tasks=tables or None,
            types=arguments.pairs(type, basis or own, "--type", "COLUMN=FAMILY"),
            levels=arguments.levels(levels, basis or own),
            covariates=arguments.names(covariates, known),
            categorical=arguments.names(categorical, known),
            id=likely_id(data) if id is None and data is not None and not tables else id,
            weights=weights,
            frequency=frequency,
            missing=arguments.missing_codes(
                missing, known, [name for name in own if name not in (id, weights, frequency)]
            ),
            asked=asked,
            styles=int(styles) if styles.isdecimal() else styles,
            attributes=arguments.names(attributes, known) or None,
            answer=answer,
            partial=partial or None,
            convention=convention,
            anchor=anchor,
            anchoring=anchoring,
            scales=scales,
            invalid_tasks=invalid_tasks,
            prior_strength=prior_strength,
            criterion=criterion,
            min_size=min_size,
            method=method,
            starts=starts,
            seed=seed,
        )
        results.print_fit(fit)
        if out is not None:
            results.write_fit(fit, out)
