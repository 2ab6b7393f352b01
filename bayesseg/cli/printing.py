"""Plain text for the terminal. Nothing here reads markup, so a user's labels print as they are."""

import ast
import re
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from bayesseg.base.notice import SegmentationWarning

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_OPTIONS = (
    "missing levels types categorical id weights frequency tasks columns covariates asked attributes styles "
    "partial invalid_tasks sheet header decimal separator encoding design answers picks best none answer "
    "anchor anchoring convention scales method prior_strength criterion starts target select max_variables "
    "min_size draws chains distance center trim standardize linkage alpha max_depth min_parent min_child exhaustive "
    "include exclude new_tasks profile"
)
_RENAMED = {"types": "--type", "include": "--typing-include", "exclude": "--typing-exclude"}
_PHRASES = {
    "Categorical(columns, asked=...)": "--asked COLUMN",
    "Rename them, or open the file with bayesseg.read_tasks": "Name them with --task-column ROLE=COLUMN",
    "give it a family with types=": "give it one with --type COLUMN=FAMILY",
    "give it a family": "give it a family with --type COLUMN=FAMILY",
    "give it another family": "give it another family with --type COLUMN=FAMILY",
    "use another family": "use another family with --type COLUMN=FAMILY",
    "treat the column as categorical": "pass --type COLUMN=nominal",
    "model the column with Categorical": "pass --type COLUMN=nominal",
    "model it with Gaussian": "pass --type COLUMN=metric",
    "Raise starts": "Raise --starts",
    "min_size ": "--min-size ",
    "Lower max_depth, or raise min_child": "Lower --max-depth, or raise --min-child",
    "use KCentroids with trim=": "use --method kcentroids with --trim",
    "prior_strength must": "--prior-strength must",
    "a prior_strength": "a --prior-strength",
    "criterion must": "--criterion must",
}
_PYTHON_ONLY = re.compile(r"; see residuals\(\)|, or model them jointly, as in .*(?=\.$)")
_PYTHON = re.compile(
    rf"(?P<phrase>{'|'.join(map(re.escape, _PHRASES))})"
    rf"|\b(?P<option>{_OPTIONS.replace(' ', '|')})="
    rf"(?P<value>\{{(?:{_QUOTED}|[^{{}}])*\}}|\[(?:{_QUOTED}|[^][])*\]|{_QUOTED}|\d+|True|False|\.\.\.)?"
    rf"|(?<!\w)(?:{_QUOTED})"  # the user's own text, which stays as it is
)


def show(*blocks: object) -> None:
    """Print results, without the control characters by which a label could take over the terminal."""
    print(
        *(_CONTROL.sub("\N{REPLACEMENT CHARACTER}", str(block)) + "\n" for block in blocks),
        sep="\n",
        flush=True,
    )


def say(message: str) -> None:
    """Print a warning or an error, with its remedies as options of the command line."""
    print(_CONTROL.sub("\N{REPLACEMENT CHARACTER}", in_options(message)), file=sys.stderr)


@contextmanager
def warnings_last() -> Iterator[None]:
    """Hold warnings back until the results are out, where they will be seen."""
    held: list[warnings.WarningMessage] = []
    try:
        with warnings.catch_warnings(record=True) as held:
            warnings.simplefilter("always", SegmentationWarning)
            yield
    finally:
        for message in dict.fromkeys(str(each.message) for each in held):
            say(f"! {message}")


def in_options(message: str) -> str:
    """``missing={'q': [99]}`` as ``--missing q=99``, and so on."""
    return _PYTHON.sub(_as_option, _PYTHON_ONLY.sub("", message))


def _as_option(found: re.Match[str]) -> str:
    if not found["option"]:
        return _PHRASES.get(found["phrase"], found[0])
    name, text = found["option"], found["value"]
    option = _RENAMED.get(name, "--" + name.replace("_", "-"))
    value = ...
    with suppress(ValueError, SyntaxError):
        value = ast.literal_eval(text or "...")
    if isinstance(value, dict) and name != "tasks":
        option = "--task-column" if name == "columns" else option
        return " ".join(f"{option} {shlex.quote(f'{key}={_joined(codes)}')}" for key, codes in value.items())
    if name == "select" and isinstance(value, str):
        option = "--select-by"
    if isinstance(value, str | list | int) and not isinstance(value, bool) and name != "partial":
        return f"{option} {shlex.quote(_joined(value))}"
    return f"--no-{name}" if value is False else option


def _joined(values: object) -> str:
    return (
        ",".join(map(str, values))
        if isinstance(values, list | tuple)
        else "COLUMN"
        if values is ...
        else str(values)
    )
