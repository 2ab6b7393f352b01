"""The remedies in the library's errors and warnings, reworded as options of the command line.

This changes only how a message reads. One that it does not recognise is shown in its Python form.
"""

import ast
import re
import shlex

_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
# The library's keywords that have an option, by default of the same name.
_OPTIONS = (
    "missing levels types categorical id weights frequency tasks columns covariates asked attributes styles "
    "partial invalid_tasks sheet header decimal separator encoding design answers picks best none answer "
    "anchor anchoring convention scales method prior_strength criterion starts target select max_variables "
    "min_size draws chains distance center trim standardize linkage alpha max_depth min_parent min_child exhaustive "
    "include exclude new_tasks profile strata clusters"
)
_RENAMED = {
    "types": "--type",
    "include": "--typing-include",
    "exclude": "--typing-exclude",
    "questions": "--typing-tool",
    "runs": "--stability",
}
# Remedies that are not written as a keyword.
PHRASES = {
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
    "prior_strength must": "--prior-strength must",
    "a prior_strength": "a --prior-strength",
    "criterion must": "--criterion must",
}
# Remedies that the command line does not have.
_PYTHON_ONLY = re.compile(r"; see residuals\(\)|, or model them jointly, as in .*(?=\.$)")
_PYTHON = re.compile(
    rf"(?P<phrase>{'|'.join(map(re.escape, PHRASES))})"
    rf"|\b(?P<option>{_OPTIONS.replace(' ', '|')})="
    rf"(?P<value>\{{(?:{_QUOTED}|[^{{}}])*\}}|\[(?:{_QUOTED}|[^][])*\]|{_QUOTED}|\d+|True|False|\.\.\.)?"
    rf"|(?<!\w)(?:{_QUOTED})"  # the user's own text, which stays as it is
)


def in_options(message: str) -> str:
    """``missing={'q': [99]}`` as ``--missing q=99``, and so on."""
    return _PYTHON.sub(_reworded, _PYTHON_ONLY.sub("", message))


def _reworded(match: re.Match[str]) -> str:
    if match["phrase"]:
        return PHRASES[match["phrase"]]
    if match["option"]:
        return as_option(match["option"], _parsed(match["value"]))
    return match[0]


def _parsed(text: str | None) -> object:
    """A keyword's value, or Ellipsis where the message leaves it to the user."""
    try:
        return ast.literal_eval(text or "...")
    except (ValueError, SyntaxError):
        return ...


def as_option(keyword: str, value: object) -> str:
    option = _RENAMED.get(keyword, "--" + keyword.replace("_", "-"))
    if keyword == "columns" and isinstance(value, dict):
        option = "--task-column"
    if keyword == "select" and isinstance(value, str):
        option = "--select-by"

    if value is False:
        return f"--no-{keyword}"
    if value is True or keyword == "partial":
        return option
    if isinstance(value, dict) and keyword != "tasks":
        assignments = [f"{name}={_joined(values)}" for name, values in value.items()]
        return " ".join(f"{option} {shlex.quote(assignment)}" for assignment in assignments)
    if isinstance(value, str | list | int):
        return f"{option} {shlex.quote(_joined(value))}"
    return option


def _joined(values: object) -> str:
    if isinstance(values, list | tuple):
        return ",".join(map(str, values))
    return "COLUMN" if values is ... else str(values)
