"""How the command writes the library's keywords, in the remedies that errors and warnings offer."""

import shlex
from collections.abc import Iterable

_RENAMED = {
    "types": "--type",
    "include": "--typing-include",
    "exclude": "--typing-exclude",
    "questions": "--typing-tool",
    "runs": "--stability",
}


def as_option(keyword: str, value: object) -> str:
    """``missing={'q': [99]}`` as ``--missing q=99``, ready to paste. With an Ellipsis, only the option's name."""
    option = _RENAMED.get(keyword, "--" + keyword.replace("_", "-"))
    if keyword == "columns" and isinstance(value, dict):
        option = "--task-column"
    if keyword == "select" and isinstance(value, str):
        option = "--select-by"

    if value is False:
        return f"--no-{keyword}"
    if isinstance(value, dict) and keyword != "tasks":
        return " ".join(f"{option} {shlex.quote(assignment)}" for assignment in _assignments(value))
    if isinstance(value, list | tuple):
        return f"{option} {shlex.quote(_joined(value))}"
    if isinstance(value, str | int | float) and value is not True:
        return f"{option} {shlex.quote(str(value))}"
    return option


def _assignments(values_by_name: dict[object, object]) -> list[str]:
    """Columns with the same values share one assignment, as in ``q1,q2=99``."""
    names_by_values: dict[str, list[object]] = {}
    for name, values in values_by_name.items():
        written = (
            "COLUMN" if values is ... else _joined(values if isinstance(values, list | tuple) else [values])
        )
        names_by_values.setdefault(written, []).append(name)
    return [f"{_joined(names)}={values}" for values, names in names_by_values.items()]


def _joined(items: Iterable[object]) -> str:
    """As `arguments.items` reads them."""
    texts = map(str, items)
    return ",".join(
        '"' + text.replace('"', '""') + '"' if "," in text or text[:1] == '"' else text for text in texts
    )
