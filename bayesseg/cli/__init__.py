"""The ``bayesseg`` command. A command parses, calls and prints, and imports the library only when it runs."""

import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import bayesseg
from bayesseg.base.remedies import spelled_by
from bayesseg.cli import interruption
from bayesseg.cli.arguments import spread_lists
from bayesseg.cli.check import check
from bayesseg.cli.demo import demo
from bayesseg.cli.help import GroupedHelp
from bayesseg.cli.remedies import as_option
from bayesseg.cli.score import score
from bayesseg.cli.segment import segment

app = typer.Typer(
    add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
)
for command in (demo, check, segment, score):
    app.command(cls=GroupedHelp)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"bayesseg {bayesseg.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Find market segments in surveys, conjoint and MaxDiff.

    \b
    A study, step by step:
      bayesseg check survey.sav
      bayesseg segment survey.sav --columns q1:q20 --out results
      bayesseg score results/model.nc next-wave.sav --out scored.csv
    """


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: with 1 for input that cannot be used, 2 for a mistyped command, 130 on Ctrl-C."""
    arguments = spread_lists(sys.argv[1:] if arguments is None else arguments)
    for stream in (sys.stdout, sys.stderr):
        # A label must not fail on a terminal that lacks its letters.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with interruption.handled(), spelled_by(as_option):
            app(arguments, prog_name="bayesseg")
    except Exception as error:  # naming DataError here would import NumPy for --help
        from bayesseg.cli.printing import say

        if not isinstance(error, OSError | MemoryError | bayesseg.DataError):
            raise
        reason = "Out of memory. Use fewer rows or columns." if isinstance(error, MemoryError) else error
        say(f"Error: {reason}")
        sys.exit(1)
