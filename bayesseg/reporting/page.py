"""A report as one web page, with no script and nothing to fetch."""

import base64
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import bayesseg
from bayesseg.reporting.colours import text_on
from bayesseg.reporting.document import Document, Picture, Table
from bayesseg.reporting.wording import percent

# The columns that fit across a printed page.
_MOST_COLUMNS = 13
# The letters that fit across the narrowest column. Longer headings are turned on their side.
_LONGEST_WORD = 8


def write(document: Document, path: Path) -> None:
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesseg.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "kind": lambda block: type(block).__name__,
        "percent": percent,
        "text_on": text_on,
        "image": _image,
        "pieces": _pieces,
        "longest_figure": _longest_figure,
        "has_long_words": _has_long_words,
        "along": lambda place: f"{100 * place:.1f}%",
    }
    sections = [
        replace(section, blocks=blocks)
        for section in document.sections
        if (blocks := [block for block in section.blocks if getattr(block, "on_page", True)])
    ]
    page = templates.get_template("report.html").render(
        document=replace(document, sections=sections), version=bayesseg.__version__
    )
    path.write_text(page, encoding="utf-8", errors="replace", newline="\n")


def _image(picture: Picture) -> dict[str, str | int]:
    figure = picture.draw()
    source = base64.b64encode(figure.as_svg().encode(errors="replace")).decode()
    return {"source": f"data:image/svg+xml;base64,{source}", "width": round(104 * figure.get_figwidth())}


def _longest_figure(table: Table) -> int:
    return max((len(cell.text) for row in table.rows for cell in row.cells), default=0)


def _has_long_words(table: Table) -> bool:
    return any(len(word) > _LONGEST_WORD for column in table.columns for word in column.title.split())


def _pieces(table: Table) -> Iterator[Table]:
    """The table, cut into several if it has too many columns for a page."""
    size = -(-len(table.columns) // -(-len(table.columns) // _MOST_COLUMNS))
    for start in range(0, len(table.columns), size):
        own = slice(start, start + size)
        yield replace(
            table, columns=table.columns[own], rows=[replace(row, cells=row.cells[own]) for row in table.rows]
        )
