"""Notices in the order in which results, reports and the command show them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from bayesseg.base.notice import Notice


@dataclass(frozen=True)
class RankedNotices:
    """The `warnings`, with the serious ones first, and apart from them the `notes` on how the input was read."""

    warnings: list[Notice]
    notes: list[Notice]

    @classmethod
    def of(cls, notices: Iterable[Notice]) -> Self:
        """Each notice is kept once, and those of one severity stay in their order."""
        distinct = list(dict.fromkeys(notices))
        serious = [notice for notice in distinct if notice.severity == "serious"]
        others = [notice for notice in distinct if notice.severity == "warning"]
        notes = [notice for notice in distinct if notice.severity == "info"]
        return cls(serious + others, notes)


def flagged(notice: Notice) -> str:
    """The notice's text, which says so if it is serious."""
    return f"Serious: {notice}" if notice.severity == "serious" else str(notice)
