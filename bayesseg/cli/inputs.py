"""Opening the files that a command was given."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.cli import arguments
from bayesseg.cli.orders import OrderOptions
from bayesseg.columns.bookkeeping import likely_id
from bayesseg.data.files import read, read_tasks
from bayesseg.data.files.reading import first_rows
from bayesseg.data.study import ONLY_TABLE
from bayesseg.selection.task_family import holds_tasks


@dataclass(frozen=True)
class OpenedFiles:
    """The respondents, if FILE lists them, and the task tables by the names of their files."""

    data: pd.DataFrame | None
    tasks: dict[str, pd.DataFrame]

    @property
    def person_columns(self) -> list[str]:
        return [] if self.data is None else list(self.data.columns)

    @property
    def columns(self) -> list[str]:
        """Those of every table."""
        of_tasks = [name for table in self.tasks.values() for name in table.columns]
        return list(dict.fromkeys([*self.person_columns, *of_tasks]))

    def id_or_likely(self, id: Name | None) -> Name | None:
        """The id that was given or, where there are no tasks to join, a column that looks like one."""
        if id is None and self.data is not None and not self.tasks:
            return likely_id(self.data)
        return id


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
    rfm: str | None
    until: str | None
    date_format: str | None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """From all of a command's options, by name."""
        return cls(**{field.name: options[field.name] for field in fields(cls)})

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.file, *(self.tasks or ()), self.design) if path is not None]

    @property
    def options(self) -> dict[str, Any]:
        """Those of `read`, for FILE."""
        header: Any = False if self.header == "none" else None
        if self.header not in (None, "none"):
            header = arguments.whole_numbers(str(self.header), "--header")
        return self._text_options | {"sheet": self.sheet, "header": header}

    @property
    def orders(self) -> OrderOptions:
        return OrderOptions(self.rfm, self.until, self.date_format)

    @property
    def file_holds_tasks(self) -> bool:
        """Whether FILE is the source of the tasks, so that its other columns only describe the people."""
        if self.file is None:
            return False
        if self.tasks:
            return any(path.resolve() == self.file.resolve() for path in self.tasks)
        return self.design is not None or self.file.suffix.lower() == ".cho"

    def open(self, id: Name | None) -> OpenedFiles:
        if not self.file and not self.tasks:
            raise DataError("There is nothing to read. Name a FILE, or give --tasks.")
        if self.file is None:
            return OpenedFiles(None, self._task_tables(self.tasks or (), id))
        data = self.orders.people(self._read_file(self.file, id), id)
        if self.tasks or self.file_holds_tasks:
            return OpenedFiles(data, self._task_tables(self.tasks or [self.file], id))
        if holds_tasks(data, id) or self.task_column:
            # A long table of tasks has no row for each respondent.
            return OpenedFiles(None, self._task_tables([self.file], id))
        return OpenedFiles(data, {})

    def _read_file(self, path: Path, id: Name | None) -> pd.DataFrame:
        data = read(path, **self.options)
        if id in data.columns and data[id].dtype.kind == "f":
            # Again as text, since 1.10 is not the id 1.1. The first reading gave the warnings.
            with warnings.catch_warnings(action="ignore"):
                return read(path, text=[str(id)], **self.options)
        return data

    def _task_tables(self, paths: Sequence[Path], id: Name | None) -> dict[str, pd.DataFrame]:
        if len(paths) == 1:
            return {ONLY_TABLE: self._read_tasks(paths[0], id)}
        if len({path.stem for path in paths}) < len(paths):
            raise DataError("Two files of --tasks have the same name, which names their table. Rename one.")
        return {path.stem: self._read_tasks(path, id) for path in paths}

    def _read_tasks(self, path: Path, id: Name | None) -> pd.DataFrame:
        # The sheet and header are those of FILE, if there is one.
        is_main_file = self.file is None or path.resolve() == self.file.resolve()
        options = self.options if is_main_file else self._text_options
        columns = [] if path.suffix.lower() == ".cho" else list(first_rows(path, **options).columns)
        roles: dict[str, Any] = {"id": id} if id in columns else {}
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
