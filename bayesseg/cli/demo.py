"""``bayesseg demo``."""

from pathlib import Path
from typing import Annotated

import typer


def demo(
    out: Annotated[Path | None, typer.Option(help="Write the results to this folder.", metavar="DIR")] = None,
) -> None:
    """Segment a simulated study of coffee drinkers, on its survey and its MaxDiff together."""
    from bayesseg import datasets
    from bayesseg.cli import results
    from bayesseg.cli.printing import show, warnings_last
    from bayesseg.selection.automatic import segment

    if out is not None:
        results.outputs(out)
    people = datasets.coffee()
    basis = list(people.loc[:, "origin_matters":"spend"].columns)
    show(f"A simulated study of {len(people)} coffee drinkers in four segments: a survey and a MaxDiff.")
    with warnings_last():
        fit = segment(people, basis, tasks=datasets.coffee_maxdiff(), k=range(1, 7))
        results.print_fit(fit)
        if out is not None:
            results.write_fit(fit, out)
