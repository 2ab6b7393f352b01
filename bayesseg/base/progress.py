"""A progress bar for long work, shown only on a terminal or in a notebook."""

import sys
import time
from typing import TYPE_CHECKING, ClassVar, Self

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

# In seconds. A bar for shorter work would only flicker.
_PATIENCE = 1.0


class Progress:
    """Use as a context manager. The bar appears after a second, and only for the outermost work."""

    _outermost: ClassVar["Progress | None"] = None

    def __init__(self, description: str, total: float | None = None, *, slow: bool = False) -> None:
        """Work that is known to be `slow` shows its bar at the first `advance`."""
        self._description = description
        self._total = total
        self._done = 0.0
        self._show_from = time.monotonic() + (0 if slow else _PATIENCE)
        self._bar: Bar | None = None

    def __enter__(self) -> Self:
        Progress._outermost = Progress._outermost or self
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()
        if Progress._outermost is self:
            Progress._outermost = None

    def advance(self, steps: float = 1, description: str | None = None) -> None:
        """Record finished steps. Call it with 0 from a long step, so that the bar can appear."""
        self._done += steps
        self._description = description or self._description
        if Progress._outermost is not None:
            Progress._outermost._show()

    def _show(self) -> None:
        if self._bar is None:
            if not _is_watched() or time.monotonic() < self._show_from:
                return
            self._bar = _started_bar(self._description, self._total)
        self._bar.update(self._bar.task_ids[0], completed=self._done, description=self._description)


def _is_watched() -> bool:
    """Whether the output goes to a notebook or a terminal."""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def _started_bar(description: str, total: float | None) -> "Bar":
    # Imported here, since most runs show no bar.
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
    )
    bar.add_task(description, total=total)
    bar.start()
    return bar
