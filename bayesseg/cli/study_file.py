"""A study as a TOML file, whose keys are the options of ``bayesseg segment``."""

import difflib
import inspect
import json
import os
import tomllib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, get_args, get_origin, get_type_hints

import bayesseg

HEADING = "# A study saved by bayesseg"
# Where results go is no part of a study, so that rerunning one replaces nothing unless asked to.
_DESTINATIONS = ("out", "save_study", "overwrite")
# Written even at their defaults, which a reader should not have to know.
_ALWAYS_SAVED = ("method", "seed")
_WORDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false", Path: "a file's name"}


@dataclass(frozen=True)
class Settings:
    """The options of a run: those `typed` on the command line, over those `saved` in the file `source`."""

    defaults: Mapping[str, Any]
    saved: Mapping[str, Any]
    typed: Mapping[str, Any]
    source: Path | None = None

    @classmethod
    def of(cls, command: Callable[..., None], typed: Mapping[str, Any]) -> Self:
        parameters = inspect.signature(command).parameters.values()
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        if "file" not in typed or typed["file"].suffix.lower() != ".toml":
            return cls(defaults, {}, typed)
        source = typed["file"].expanduser()
        hints = {name: hint for name, hint in get_type_hints(command).items() if name in defaults}
        others = {key: value for key, value in typed.items() if key != "file"}
        return cls(defaults, _read(source, hints), others, source)

    @property
    def values(self) -> dict[str, Any]:
        return {**self.defaults, **self.saved, **self.typed}

    @property
    def departs_from_source(self) -> bool:
        """Whether a typed option makes this another study than the saved one."""
        saved = {**self.defaults, **self.saved}
        return any(value != saved[key] for key, value in self.typed.items() if key not in _DESTINATIONS)

    def text(self, folder: Path) -> str:
        """The file that repeats this run, for saving in `folder`."""
        lines = [f"{HEADING} {bayesseg.__version__}. To repeat it: bayesseg segment THIS_FILE --out DIR"]
        for key, value in self.values.items():
            is_set = key not in _DESTINATIONS and value != self.defaults[key]
            if is_set or key in _ALWAYS_SAVED:
                # JSON's strings, numbers and lists are TOML's too, but for one control character.
                written = json.dumps(value, ensure_ascii=False, default=lambda path: _seen_from(folder, path))
                lines.append(f"{key.replace('_', '-')} = {written.replace('\x7f', '\\u007f')}")
        return "\n".join(lines) + "\n"


def _seen_from(folder: Path, path: Path) -> str:
    """Relative, so that a project's folder can move. Another drive has no relative path."""
    target = path.expanduser().parent.resolve() / path.name
    with suppress(ValueError):
        target = Path(os.path.relpath(target, folder.expanduser().resolve()))
    return target.as_posix()


def _read(path: Path, hints: Mapping[str, Any]) -> dict[str, Any]:
    """The file's options, converted to the types in the command's `hints`."""
    if not path.is_file():
        raise bayesseg.DataError(f"There is no file {str(path)!r}. Check the name and the folder.")
    try:
        entries = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise bayesseg.DataError(
            f"{path.name} is not TOML in UTF-8 ({error}). Put text in quotes, and write paths with /."
        ) from error
    folder = path.resolve().parent
    values = {}
    for key, value in entries.items():
        name = key.replace("-", "_")
        if name not in hints:
            raise bayesseg.DataError(
                f"{path.name} has the key {key!r}, which is no option. {_advice(name, hints)}"
            )
        kind, is_list = _kind(hints[name])
        try:
            if is_list:
                values[name] = [_value(entry, kind, folder) for entry in _entries(value)]
            else:
                values[name] = _value(value, kind, folder)
        except TypeError:
            message = f"In {path.name}, {key!r} takes {_WORDS[kind]}, not {value!r}."
            raise bayesseg.DataError(message) from None
    return values


def _advice(name: str, options: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, options, 1)
    return f"Did you mean {close[0].replace('_', '-')!r}?" if close else "See bayesseg segment --help."


def _kind(hint: Any) -> tuple[type, bool]:
    """From a hint such as ``list[str] | None``: the type of one value, and whether there may be several."""
    kind = get_args(hint)[0] if get_args(hint) else hint
    if get_origin(kind) is list:
        return get_args(kind)[0], True
    return kind, False


def _entries(value: Any) -> list[Any]:
    """A table such as ``{q1 = [8, 9]}`` stands for ``q1=8,9``."""
    if isinstance(value, dict):
        return [f"{key}={_joined(codes)}" for key, codes in value.items()]
    return value if isinstance(value, list) else [value]


def _value(value: Any, kind: type, folder: Path) -> Any:
    """A TOML value as the command takes it. One of another type raises `TypeError`."""
    if kind is Path and isinstance(value, str):
        return folder / Path(value).expanduser()
    if type(value) is kind or (kind, type(value)) == (float, int):
        return value
    if kind is str:
        return _joined(value)
    raise TypeError


def _joined(value: Any) -> str:
    """Numbers, labels or a list of them, as they would be typed."""
    if isinstance(value, list):
        return ",".join(map(_joined, value))
    if type(value) not in (str, int, float):
        raise TypeError
    if isinstance(value, str):
        return '"' + value.replace('"', '""') + '"'
    return str(value)
