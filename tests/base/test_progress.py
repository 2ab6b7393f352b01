import io
import sys

import pytest

from bayesseg.base import progress
from bayesseg.base.progress import Progress


class Stream(io.StringIO):
    def __init__(self, terminal):
        super().__init__()
        self.isatty = lambda: terminal


@pytest.mark.parametrize(
    ("terminal", "patience", "shown"), [(True, 0, True), (True, 60, False), (False, 0, False)]
)
def test_only_long_work_on_a_terminal_shows_its_outermost_bar(monkeypatch, terminal, patience, shown):
    monkeypatch.setattr(sys, "stderr", Stream(terminal))
    monkeypatch.setattr(progress, "_PATIENCE", patience)
    monkeypatch.setenv("TERM", "xterm")
    with Progress("Outer [b]", 2), Progress("Inner") as inner:
        inner.advance()
    assert ("Outer [b]" in sys.stderr.getvalue()) == shown
    assert "Inner" not in sys.stderr.getvalue()
