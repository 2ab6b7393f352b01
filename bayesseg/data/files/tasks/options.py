"""What the user says about a task file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bayesseg.data.files.tasks.labels import Labels


@dataclass(frozen=True)
class TaskOptions:
    """The options of `read_tasks` that the layouts share. `given` is its ``columns``."""

    given: Mapping[str, str] = field(default_factory=dict)
    answers: Sequence[str] | None = None
    picks: str | None = None
    best: int | str | None = None
    none: bool | None = None
    buy: int | str | None = None
    labels: Labels | None = None
