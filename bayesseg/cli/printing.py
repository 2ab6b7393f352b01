"""Plain text for the terminal. Nothing here reads markup, so a user's labels print as they are."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from bayesseg.base.notice import Notice, SegmentationWarning
from bayesseg.base.ranking import RankedNotices, flagged

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def show(*blocks: object) -> None:
    """Print results, each followed by a blank line."""
    for block in blocks:
        print(_harmless(str(block)), end="\n\n", flush=True)


def say(message: str) -> None:
    """Print a warning or an error."""
    print(_harmless(message), file=sys.stderr)


@contextmanager
def warnings_last() -> Iterator[None]:
    """Hold warnings back until the results are out, where they will be seen."""
    held: list[warnings.WarningMessage] = []
    try:
        with warnings.catch_warnings(record=True) as held:
            warnings.simplefilter("always", SegmentationWarning)
            yield
    finally:
        _say_notices(RankedNotices.of(_notice(warning.message) for warning in held))


def _say_notices(notices: RankedNotices) -> None:
    """The warnings come after the notes, so that they are not scrolled away."""
    for note in notices.notes:
        say(f"Note: {note}")
    if notices.notes and notices.warnings:
        say("")
    for warning in notices.warnings:
        say(f"! {flagged(warning)}")


def _notice(warning: Warning | str) -> Notice:
    if isinstance(warning, SegmentationWarning):
        return warning.notice
    return Notice("library_warning", str(warning))


def _harmless(text: str) -> str:
    """Without the control characters by which a label could take over the terminal."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)
