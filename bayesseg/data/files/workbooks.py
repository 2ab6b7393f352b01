"""Making a workbook, and knowing one again. Tables, reports and typing tools share this."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

# The parts that describe a workbook are far shorter than this, unless it is somebody else's.
_PART_BYTES = 100_000
# XlsxWriter passes for Excel 2007, and names no author. A program that saves the file again changes either.
_WRITERS_VERSION = "<AppVersion>12.0000</AppVersion>"
_NO_EDITOR = "<cp:lastModifiedBy></cp:lastModifiedBy>"


class _Archive(io.BytesIO):
    """After a failure XlsxWriter abandons its ZipFile, which writes here once more when it is collected."""

    def close(self) -> None:
        pass


@contextmanager
def new_workbook(path: Path, **options: object) -> Iterator[Any]:
    """Yield an XlsxWriter workbook with these options, and write it to `path` if the block succeeds."""
    import xlsxwriter

    archive = _Archive()
    # Its working files hold the data, and it would leave them behind after a failure.
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        book = xlsxwriter.Workbook(archive, {"tmpdir": scratch, **options})
        try:
            yield book
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps
        finally:
            for part in (book, *book.worksheets()):
                if getattr(part, "fh", None) is not None:
                    with suppress(OSError):
                        part.fh.close()
    path.write_bytes(archive.getvalue())


class WorkbookOutline(NamedTuple):
    """What tells one kind of workbook from another."""

    sheets: list[str]
    comments: str
    shares_strings: bool  # false only for one that was written row by row


def unedited_outline(path: Path) -> WorkbookOutline | None:
    """The outline of a workbook as XlsxWriter left it, or None. Once it is saved again, it holds somebody's work."""
    with zipfile.ZipFile(path) as archive:
        program, properties, book = (
            _part(archive, name) for name in ("docProps/app.xml", "docProps/core.xml", "xl/workbook.xml")
        )
        shares_strings = "xl/sharedStrings.xml" in archive.namelist()
    if _WRITERS_VERSION not in program or _NO_EDITOR not in properties:
        return None
    comments = "".join(re.findall(r"<dc:description>([^<]*)", properties))
    return WorkbookOutline(re.findall(r'<sheet name="([^"]*)"', book), comments, shares_strings)


def _part(archive: zipfile.ZipFile, name: str) -> str:
    with archive.open(name) as part:
        return part.read(_PART_BYTES).decode(errors="replace")
