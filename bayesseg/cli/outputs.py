"""The files that `demo` and `segment` write. They appear together, or not at all."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesseg.base.atomic import replacing
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice, issue
from bayesseg.base.progress import Progress
from bayesseg.base.wording import some
from bayesseg.cli import interruption
from bayesseg.cli.printing import show
from bayesseg.data.files import write
from bayesseg.results.assignments import assignments
from bayesseg.results.disclosure import DisclosureError
from bayesseg.results.segmentation import Segmentation

if TYPE_CHECKING:
    from bayesseg.scoring.typing.tool import TypingTool

RESULTS = ("membership.csv", "model.nc")
REPORTS = ("report.html", "report.xlsx")
TYPING_TOOL = ("typing-tool.xlsx", "typing-tool.sql", "typing-tool.nc")
STUDY = "study.toml"


def paths_in(folder: Path, names: Iterable[str]) -> list[Path]:
    """The files' paths. What cannot be written is refused here, before the work is done."""
    folder = folder.expanduser()
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise DataError(f"Cannot write into {folder}: {nearest} is a file. Choose another name.")
    if not os.access(nearest, os.W_OK):
        raise DataError(f"Cannot write into {nearest}: it is read-only. Choose another folder.")
    paths = [folder / name for name in names]
    for path in paths:
        if path.is_dir():
            raise DataError(f"Cannot write {path}: it is a folder. Choose another name.")
    return paths


@dataclass
class Outputs:
    """Collects what is to be written, each job with the files that it makes."""

    jobs: list[tuple[Callable[..., Any], list[Path]]] = field(default_factory=list)

    def add(self, job: Callable[..., Any], *paths: Path) -> None:
        self.jobs.append((job, list(paths)))

    def add_fit(self, fit: Segmentation, folder: Path, reporting: Mapping[str, Any] | None) -> None:
        """`reporting` holds the options of `bayesseg.report`, or is None for no reports."""
        membership, model = paths_in(folder, RESULTS)
        self.add(lambda path: write(assignments(fit.membership), path), membership)
        self.add(lambda path: fit.save(path, respondents=False), model)
        if reporting is not None:
            from bayesseg.reporting.writing import report

            self.add(lambda *paths: report(fit, paths, **reporting), *paths_in(folder, REPORTS))

    def add_typing_tool(self, tool: "TypingTool", folder: Path) -> None:
        workbook, query, model = paths_in(folder, TYPING_TOOL)
        self.add(tool.to_excel, workbook)
        self.add(lambda path: tool.to_sql(path=path), query)
        self.add(tool.save, model)

    def write(self, folder: Path | None) -> None:
        """Run the jobs. `folder` is that of the results, if there is one."""
        written = [path for _, paths in self.jobs for path in paths]
        with interruption.unwinding(), ExitStack() as staged, Progress("Writing", len(written)) as progress:
            for job, paths in self.jobs:
                progress.advance(0, f"Writing {paths[0].name}")
                paths[0].parent.mkdir(parents=True, exist_ok=True)
                try:
                    with ExitStack() as files:
                        job(*(files.enter_context(replacing(path)) for path in paths))
                        staged.push(files.pop_all())
                except DisclosureError as error:
                    issue(
                        [
                            Notice(
                                "file_withheld",
                                f"{paths[0].name} was not written. {error}",
                                severity="serious",
                            )
                        ]
                    )
                    written = [path for path in written if path not in paths]
                progress.advance(len(paths))
                interruption.check()
            interruption.finish()
        if folder is not None:
            _warn_of_leftovers(folder, written)
        if written:
            show(f"Wrote {', '.join(map(str, written))}.")


def _warn_of_leftovers(folder: Path, written: list[Path]) -> None:
    optional = [folder.expanduser() / name for name in (*RESULTS, *REPORTS, *TYPING_TOOL)]
    if stale := [str(path) for path in optional if path.exists() and path not in written]:
        text = f"Left from an earlier run, and not about these segments: {some(stale)}."
        issue([Notice("stale_files", text)])


def refuse_foreign_report(folder: Path) -> None:
    """Refuse a folder whose ``report.xlsx`` is a workbook of the user's own."""
    from bayesseg.reporting.writing import check_target

    for path in paths_in(folder, REPORTS):
        check_target(path)


def point_at_report(folder: Path) -> None:
    page = paths_in(folder, REPORTS)[0].resolve()
    show(f"Open the report in a browser: {page}")
