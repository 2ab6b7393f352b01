"""Rewriting the record of an earlier format as the present format would have written it.

An upgrade works on the JSON alone (`docs/saved-files.md`), before any class is built. So it knows the old
layout, and nothing else in the package needs to.
"""

from collections.abc import Callable
from typing import Any

from bayesseg.results.storage import FORMAT_VERSION

type Fields = dict[str, Any]
# From one saved object's kind and fields to those of the next version. Its fields are upgraded first.
type Upgrade = Callable[[str, Fields], tuple[str, Fields]]


def upgraded(record: Any, version: int) -> Any:
    """`record`, which a file of format `version` held, in the present format."""
    for older in range(version, FORMAT_VERSION):
        for upgrade in UPGRADES[older]:
            record = _applied(upgrade, record)
    return record


def _applied(upgrade: Upgrade, record: Any) -> Any:
    match record:
        case {"kind": kind, "fields": fields}:
            kind, fields = upgrade(kind, {name: _applied(upgrade, value) for name, value in fields.items()})
            return {"kind": kind, "fields": fields}
        case dict():
            return {name: _applied(upgrade, value) for name, value in record.items()}
        case list():
            return [_applied(upgrade, value) for value in record]
    return record


def _warnings_as_notices(kind: str, fields: Fields) -> tuple[str, Fields]:
    """Format 1 held a warning as text, in which whatever was personal followed a fixed mark."""
    if "warnings" not in fields:
        return kind, fields
    notices = []
    for text in fields["warnings"]:
        general, _, personal = text.partition(" Affected: ")
        notices.append({"notice": "saved_as_text", "parts": [general], "personal": personal})
    return kind, fields | {"warnings": notices}


# The steps from each version to the next, in order.
UPGRADES: dict[int, list[Upgrade]] = {
    1: [_warnings_as_notices],
}
