"""What users are told about a result: notices, and the Python warnings that carry them."""

import warnings
from collections.abc import Hashable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from bayesseg.base.wording import counted

type Severity = Literal["info", "warning", "serious"]

_PACKAGE = str(Path(__file__).parents[1])
# A file with a different fault in every piece must not fill the memory with notices.
_MOST_MERGED = 1000


class Count(NamedTuple):
    """A number of respondents, answers or tasks within a notice, which reads as ``"3 answers"``."""

    number: float
    noun: str

    def __str__(self) -> str:
        return counted(self.number, self.noun)


class Notice(str):
    """Something to know about a result. It is its own text, and carries what a program needs beside it.

    Parameters
    ----------
    code : str
        What kind of notice it is, such as ``"tiny_segment"``. Codes stay the same when the wording changes.
    *parts : str or Count
        The text, in pieces. It names no respondent and quotes nobody's own answer. A `Count` adds up
        when a table is read in pieces.
    severity : {"info", "warning", "serious"}
        ``"info"`` says how the input was read, ``"warning"`` asks for a check, and ``"serious"`` means
        that the result should not be used as it stands.
    columns : iterable of hashable
        The columns that it is about.
    personal : str
        The respondents concerned, and their answers. It is shown after the text, and left out of whatever
        is saved or reported without respondents.

    Examples
    --------
    >>> people = bs.datasets.coffee(200).assign(country="UK")
    >>> fit = bs.LatentClass([bs.Categorical(["channel", "brand", "country"])]).fit(people, k=1)
    >>> notice = fit.warnings[0]
    >>> notice.code, notice.severity, notice.columns
    ('set_aside', 'info', ('country',))
    >>> print(notice)
    Set aside as constant or empty: column 'country'.
    """

    code: str
    parts: tuple[str | Count, ...]
    severity: Severity
    columns: tuple[Hashable, ...]
    personal: str

    def __new__(
        cls,
        code: str,
        *parts: str | Count,
        severity: Severity = "warning",
        columns: Iterable[Hashable] = (),
        personal: str = "",
    ) -> Self:
        text = "".join(map(str, parts))
        notice = super().__new__(cls, f"{text} Affected: {personal}" if personal else text)
        notice.code = code
        notice.parts = parts
        notice.severity = severity
        notice.columns = tuple(columns)
        notice.personal = personal
        return notice

    def __reduce__(self) -> tuple[Any, ...]:
        rebuild = partial(type(self), severity=self.severity, columns=self.columns, personal=self.personal)
        return rebuild, (self.code, *self.parts)

    @property
    def counts(self) -> tuple[Count, ...]:
        """The numbers of respondents, answers or tasks that it states."""
        return tuple(part for part in self.parts if isinstance(part, Count))

    def impersonal(self) -> Self:
        """The same notice without its personal part."""
        return type(self)(self.code, *self.parts, severity=self.severity, columns=self.columns)

    def reworded(self, *parts: str | Count) -> Self:
        """The same notice with another text."""
        return type(self)(
            self.code, *parts, severity=self.severity, columns=self.columns, personal=self.personal
        )


class SegmentationWarning(UserWarning):
    """The Python warning by which a `Notice` is raised.

    Examples
    --------
    >>> import warnings
    >>> people = bs.datasets.coffee(200).assign(country="UK")
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     fit = bs.LatentClass([bs.Categorical(["channel", "brand", "country"])]).fit(people, k=1)
    >>> caught[0].message.notice.code
    'set_aside'
    """

    @property
    def notice(self) -> Notice:
        """The notice, with its code and severity."""
        return self.args[0]


def issue(notices: Iterable[Notice]) -> None:
    """Raise each notice once, as a warning that points at the user's own line."""
    for notice in dict.fromkeys(notices):
        warnings.warn(SegmentationWarning(notice), skip_file_prefixes=(_PACKAGE,))


def impersonal(notices: Iterable[Notice]) -> tuple[Notice, ...]:
    """The notices without the respondents and answers that they name."""
    return tuple(notice.impersonal() for notice in notices)


class MergedNotices:
    """Notices about the pieces of one table, as notices about the whole: their counts are added up."""

    def __init__(self, notices: Iterable[Notice] = ()) -> None:
        self._merged: dict[Hashable, Notice] = {}
        for notice in notices:
            self.add(notice)

    def add(self, notice: Notice) -> None:
        key = _without_numbers(notice)
        if key in self._merged:
            earlier = self._merged[key]
            self._merged[key] = earlier.reworded(*map(_sum, earlier.parts, notice.parts))
        elif len(self._merged) < _MOST_MERGED:
            self._merged[key] = notice

    def __iter__(self) -> Iterator[Notice]:
        return iter(self._merged.values())

    def besides(self, notices: Iterable[Notice], sampled: int) -> Iterator[Notice]:
        """Of `notices` about a sample of the table, those that these do not already give in full."""
        for notice in notices:
            if _without_numbers(notice) in self._merged:
                continue
            if notice.counts:
                yield notice.reworded(*notice.parts, f" (Counted in a sample of {sampled:,}.)")
            else:
                yield notice


def _without_numbers(notice: Notice) -> Hashable:
    return notice.code, tuple(part.noun if isinstance(part, Count) else part for part in notice.parts)


def _sum(first: str | Count, second: str | Count) -> str | Count:
    if isinstance(first, Count) and isinstance(second, Count):
        return Count(first.number + second.number, first.noun)
    return first
