"""Opening the files that a command was given."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bayesseg.base.errors import DataError
from bayesseg.cli import arguments
from bayesseg.data.files import read, read_tasks
from bayesseg.data.files.reading import first_rows
from bayesseg.data.study import ONLY_TABLE
from bayesseg.selection.task_family import holds_tasks


@dataclass(frozen=True)
class Inputs:
    """FILE, the task files, and the options for reading them."""

    file: Path | None
    tasks: Sequence[Path] | None
    design: Path | None
    sheet: str | None
    header: str | None
    decimal: str | None
    separator: str | None
    encoding: str | None
    task_column: Sequence[str] | None
    answers: Sequence[str] | None
    picks: str | None
    best: str | None
    none: bool | None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.file, *(self.tasks or ()), self.design) if path is not None]

    @property
    def options(self) -> dict[str, Any]:
        """Those of `read`, for FILE."""
        header = None if self.header is None else arguments.whole_numbers(self.header, "--header")
        return self._text_options | {"sheet": self.sheet, "header": header}

    @property
    def file_holds_tasks(self) -> bool:
        """Whether FILE is the source of the tasks, so that its other columns only describe the people."""
        if self.file is None:
            return False
        if self.tasks:
            return any(path.resolve() == self.file.resolve() for path in self.tasks)
        return self.design is not None or self.file.suffix.lower() == ".cho"

    def open(self, id: Any) -> tuple[pd.DataFrame | None, dict[str, pd.DataFrame]]:
        """The respondents, if FILE lists them, and the task tables by the names of their files."""
        if not self.file and not self.tasks:
            raise DataError("There is nothing to read. Name a FILE, or give --tasks.")
        data = None
        if self.file is not None:
            data = read(self.file, **self.options)
            if id in data.columns and data[id].dtype.kind == "f":  # 1.10 is not the id 1.1
                with warnings.catch_warnings(action="ignore"):
                    data = read(self.file, text=[id], **self.options)
        paths = list(self.tasks or ())
        if not paths and self.file is not None and data is not None:
            long = holds_tasks(data, id) or (bool(self.task_column) and not self.file_holds_tasks)
            paths = [self.file] if long or self.file_holds_tasks else []
            data = None if long and not self.file_holds_tasks else data
        if len({path.stem for path in paths}) < len(paths):
            raise DataError("Two files of --tasks have the same name, which names their table. Rename one.")
        return data, {
            path.stem if len(paths) > 1 else ONLY_TABLE: self._read_tasks(path, id) for path in paths
        }

    def _read_tasks(self, path: Path, id: Any) -> pd.DataFrame:
        own = self.file is None or path.resolve() == self.file.resolve()
        options = self.options if own else self._text_options
        columns = [] if path.suffix.lower() == ".cho" else list(first_rows(path, **options).columns)
        roles = {"id": id} if id in columns else {}
        roles |= arguments.pairs(self.task_column, (), "--task-column", "ROLE=COLUMN")
        answers = arguments.names(self.answers, columns) or None
        best: Any = None if self.best is None else arguments.value(self.best)
        return read_tasks(
            path,
            self.design,
            columns=roles,
            answers=answers,
            picks=self.picks,
            best=best,
            none=self.none,
            **options,
        )

    @property
    def _text_options(self) -> dict[str, Any]:
        separator = "\t" if self.separator in ("tab", "\\t") else self.separator
        return {"decimal": self.decimal, "separator": separator, "encoding": self.encoding}


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse before any work is done, whatever links or spellings lead to the same file."""
    existing = [path.expanduser() for path in inputs if path.expanduser().exists()]
    for output in outputs:
        if output.expanduser().exists() and any(output.expanduser().samefile(path) for path in existing):
            raise DataError(f"{output} is one of the inputs, and would be overwritten. Choose another --out.")
