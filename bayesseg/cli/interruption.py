"""Ctrl-C.

Compilers and samplers swallow KeyboardInterrupt or print it, and thread pools wait for their jobs. So the
process just ends, except while it has unfinished files to remove.
"""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NoReturn

# By the shells' convention, 128 plus the number of SIGINT.
_STATUS = 130
_SHOW_CURSOR = "\x1b[?25h\n"  # a progress bar hides it


@dataclass
class _InterruptState:
    unwind: bool = False
    finishing: bool = False
    interrupted: bool = False


_state = _InterruptState()


@contextmanager
def handled() -> Iterator[None]:
    """Within this, Ctrl-C ends the process, unless it was started with Ctrl-C ignored."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        yield
        return
    previous = signal.signal(signal.SIGINT, _interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


@contextmanager
def unwinding() -> Iterator[None]:
    """Within this, Ctrl-C is an exception, so that temporary files are removed before the process ends."""
    _state.unwind = True
    try:
        yield
    finally:
        _state.unwind = _state.finishing = False
        if _state.interrupted:
            _exit()


def check() -> None:
    """Call before keeping a file, in case a library swallowed the exception."""
    if _state.interrupted:
        raise KeyboardInterrupt


def finish() -> None:
    """From here to the end of `unwinding` Ctrl-C waits, so that files which belong together are all kept."""
    check()
    _state.finishing = True


def _interrupt(*_: object) -> None:
    if not _state.unwind:
        _exit()
    _state.interrupted = True
    if not _state.finishing:
        sys.unraisablehook = lambda _: None
        raise KeyboardInterrupt


def _exit() -> NoReturn:
    cursor = _SHOW_CURSOR if os.isatty(2) else ""
    os.write(2, f"{cursor}Interrupted.\n".encode())
    os._exit(_STATUS)
