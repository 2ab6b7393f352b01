"""Remedies in errors and notices, written for whoever will paste them: a Python user or the command line."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

# How the command writes an option, while one is running. It holds for all threads, as the command does.
_spell_option: Callable[[str, object], str] | None = None


def keyword(name: str, value: object = ...) -> str:
    """An option that both interfaces have: ``missing={'q': [99]}`` in Python, ``--missing q=99`` in the command.

    Without a `value` it is only named. Call it when the message is made, and not in a module's constant.
    """
    if _spell_option is not None:
        return _spell_option(name, value)
    return f"{name}=" if value is ... else f"{name}={value!r}"


def bare_keyword(name: str) -> str:
    """An option as a word in a sentence: ``min_size`` in Python, ``--min-size`` in the command."""
    return either(name, keyword(name))


def either(python: str, command: str) -> str:
    """A remedy that the two interfaces word differently."""
    return python if _spell_option is None else command


@contextmanager
def spelled_by(spell_option: Callable[[str, object], str]) -> Iterator[None]:
    """Within the block, remedies are those of the command line."""
    global _spell_option
    _spell_option = spell_option
    try:
        yield
    finally:
        _spell_option = None
