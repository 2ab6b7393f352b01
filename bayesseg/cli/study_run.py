"""Carrying out the options of ``bayesseg segment``."""

from dataclasses import fields
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import bayesseg
from bayesseg.base.errors import DataError, Problems
from bayesseg.cli import arguments, outputs, results
from bayesseg.cli.inputs import Inputs, refuse_overwriting
from bayesseg.cli.printing import warnings_last
from bayesseg.cli.study_file import Settings, was_saved
from bayesseg.columns.bookkeeping import likely_id
from bayesseg.results.segmentation import respondents_of
from bayesseg.selection.automatic import segment

_AS_GIVEN = (
    "method target starts seed weights frequency asked max_variables criterion min_size prior_strength draws "
    "chains distance center trim linkage standardize alpha max_depth min_parent min_child answer convention "
    "anchor anchoring scales invalid_tasks"
)


def run(settings: Settings) -> None:
    given = SimpleNamespace(**settings.values)
    inputs = Inputs(*(getattr(given, each.name) for each in fields(Inputs)))
    studies = _check_destinations(given, settings, inputs)
    files = outputs.Outputs()
    # A failure after the fit is reported once everything else has been written.
    with warnings_last(), Problems() as problems:
        data, tables = inputs.open(given.id)
        own = [] if data is None else list(data.columns)
        known = list(dict.fromkeys([*own, *(name for table in tables.values() for name in table.columns)]))
        profile = True if given.profile == ["*"] else arguments.present(given.profile, known, "--profile")
        typing = _typing_options(given, known)
        merged = [] if given.merge is None else arguments.whole_numbers(given.merge, "--merge")
        names = {
            arguments.value(number): name
            for number, name in arguments.pairs(given.name, (), "--name", "NUMBER=NAME").items()
        }
        options = _model_options(given, own, known, inputs.file_holds_tasks)
        id = likely_id(data) if given.id is None and data is not None and not tables else given.id
        fit = found = segment(data, tasks=tables or None, id=id, **options)
        with problems.gather():
            fit = (found.merge(merged) if merged else found).rename(names)
        results.print_fit(fit)

        reporting: dict[str, Any] = {"include": []} | ({"title": given.title} if given.title else {})
        with problems.gather():
            if profile:
                results.print_table(bayesseg.profile(fit, None if profile is True else profile).wide())
                reporting["profile"] = profile
        with problems.gather():
            if given.stability is not None:
                reporting["include"].append(_stability(found, given))
        with problems.gather():
            if given.typing_tool is not None:
                reporting["include"].append(tool := bayesseg.typing_tool(fit, **typing))
                if given.out is not None:
                    files.add_typing_tool(tool, given.out)
        for result in reporting["include"]:
            results.print_result(result)
        if given.out is not None:
            files.add_fit(fit, given.out, reporting if given.report else None)
        for path in studies:
            files.add(partial(_write_text, settings.text(path.parent)), path)
        files.write(given.out)


def _write_text(text: str, path: Path) -> None:
    path.write_text(text, "utf-8", "backslashreplace")


def _check_destinations(given: SimpleNamespace, settings: Settings, inputs: Inputs) -> list[Path]:
    """Refuse to replace anything but earlier results. Returns where the study is to be saved."""
    studies, written = [], []
    if given.out is not None:
        typing = outputs.TYPING_TOOL * (given.typing_tool is not None)
        written = outputs.paths_in(given.out, [*outputs.RESULTS, *outputs.REPORTS * given.report, *typing])
        studies += outputs.paths_in(given.out, [outputs.STUDY])
    if given.save_study is not None:
        if given.save_study.suffix.lower() != ".toml":
            raise DataError(f"--save-study takes a name that ends in .toml, not {str(given.save_study)!r}.")
        studies += outputs.paths_in(given.save_study.parent, [given.save_study.name])
    if (source := settings.source) is not None and not settings.departs_from_source:
        studies = [path for path in studies if not (path.exists() and path.samefile(source))]
    refuse_overwriting([*written, *studies], [*inputs.paths, *([source] if source else [])])
    for path in studies:
        if path.exists() and not was_saved(path):
            raise DataError(f"{path} exists and was not saved by a run. Rename it, or write elsewhere.")
    if given.out is not None and given.report:
        outputs.refuse_foreign_report(given.out)
    return list(dict.fromkeys(studies))


def _model_options(
    given: SimpleNamespace, own: list[str], known: list[str], tasks_only: bool
) -> dict[str, Any]:
    """Those of `bayesseg.segment`, from the columns of the respondents' table and of all tables."""
    if given.method == "chaid" and given.k is not None:
        raise DataError(
            "A tree sets its own number of segments. In place of --k, use --max-depth or --min-child."
        )
    basis = arguments.names(given.columns, own or known) if given.columns or tasks_only else None
    typed = [*basis, *([given.target] if given.target else [])] if basis else own
    answers = [name for name in own if name not in (given.id, given.weights, given.frequency)]
    return {name: getattr(given, name) for name in _AS_GIVEN.split()} | {
        "columns": basis,
        "k": arguments.whole_numbers("1-8" if given.k is None else given.k, "--k"),
        "select": given.select_by or given.select,
        "types": arguments.pairs(given.type, typed, "--type", "COLUMN=FAMILY"),
        "levels": arguments.levels(given.levels, typed),
        "covariates": arguments.names(given.covariates, known),
        "categorical": arguments.names(given.categorical, known),
        "missing": arguments.missing_codes(given.missing, known, answers),
        "styles": int(given.styles) if given.styles.isdecimal() else given.styles,
        "attributes": arguments.names(given.attributes, known) or None,
        "partial": given.partial or None,
        "exhaustive": given.exhaustive or None,
    }


def _typing_options(given: SimpleNamespace, known: list[str]) -> dict[str, Any]:
    if given.typing_tool is None and (
        given.typing_include or given.typing_exclude or given.new_tasks is not None
    ):
        raise DataError("Say how many questions the typing tool may ask, as in --typing-tool 6.")
    return {
        "questions": given.typing_tool,
        "include": arguments.present(given.typing_include, known, "--typing-include"),
        "exclude": arguments.present(given.typing_exclude, known, "--typing-exclude"),
        "new_tasks": given.new_tasks,
        "seed": given.seed,
    }


def _stability(fit: Any, given: SimpleNamespace) -> Any:
    study, counts = (
        respondents_of(fit),
        None if fit.search is None else [k for k in fit.search if k > 1] or [1],
    )
    return bayesseg.stability(
        fit.model,
        study.frame,
        tasks=study.task_frames or None,
        k=counts,
        runs=given.stability,
        seed=given.seed,
    )
