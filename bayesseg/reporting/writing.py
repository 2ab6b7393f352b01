"""`report`: any result as a web page or a workbook to hand out."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from bayesseg.base.arrays import Name
from bayesseg.base.atomic import replacing
from bayesseg.base.errors import DataError
from bayesseg.base.wording import counted
from bayesseg.reporting.document import Document
from bayesseg.reporting.findings import Findings
from bayesseg.reporting.subject import Subject
from bayesseg.results.search import Search
from bayesseg.results.segmentation import Segmentation

# An average over fewer people comes close to showing their own answers.
FEWEST = 5
_PAGES, _WORKBOOK = (".html", ".htm"), ".xlsx"

type FileName = str | PathLike[str]


def report(
    fit: Segmentation | Search[Any],
    path: FileName | Iterable[FileName],
    *,
    profile: Name | Iterable[Name] | bool | None = None,
    data: Any = None,
    tasks: Any = None,
    title: str = "Segmentation report",
    search: Search[Any] | None = None,
    include: Iterable[Any] = (),
    respondents: bool = False,
) -> None:
    """Write the segments in plain words, with their profiles, checks and settings.

    Parameters
    ----------
    fit
        The result of any method, or a search, which stands for its best fit.
    path
        An ``.html`` file, which needs no network, or an ``.xlsx`` workbook; or several, which share the work.
        An existing report is replaced only once the new one is whole.
    profile
        Columns to describe the segments by, besides those that made them. True takes every usable one.
    data, tasks
        Further columns for the fit's respondents, or other people to score. See `bayesseg.profile`.
    search
        The search that the fit came from, if the fit does not carry it.
    include
        Further results to show: those of `stability`, `typing_tool`, `select_variables`, `drift` or `migration`.
    respondents
        Whether the report may show individuals: points in the map, the people named in warnings, figures
        that rest on fewer than five, and in a workbook everyone's id and membership.
    """
    from bayesseg.reporting import page, workbook

    paths = [Path(each) for each in ([path] if isinstance(path, str | PathLike) else path)]
    for each in paths:
        check_target(each)
    subject = Subject.of(fit, data, tasks, 0 if respondents else FEWEST)
    if search is not None:
        if not isinstance(search, Search) or subject.source.k not in search.table.index:
            raise DataError(
                f"search= must be the search that this fit, with k = {subject.source.k}, came from."
            )
        subject = replace(subject, search=search)
    document = _compose(subject, profile, str(title), include, respondents)
    for each in paths:
        with replacing(each) as temporary:
            (workbook if each.suffix.lower() == _WORKBOOK else page).write(document, temporary)


def check_target(path: Path) -> None:
    """Refuse a name of another format, or of a workbook that is no report."""
    from bayesseg.reporting.workbook import is_report

    if path.suffix.lower() not in (*_PAGES, _WORKBOOK):
        raise DataError(
            f"Cannot write {path}: the name must end in .html or .xlsx. For a PDF, print the page."
        )
    target = path.expanduser()
    if (
        path.suffix.lower() == _WORKBOOK
        and target.is_file()
        and target.stat().st_size
        and not is_report(target)
    ):
        raise DataError(
            f"{path} exists and is not a report; it may be your data. Choose another name, or delete it."
        )


def _compose(subject: Subject, profile: Any, title: str, include: Any, personal: bool) -> Document:
    from bayesseg.reporting.sections import appendix, checks, number, overview, profiles, settings

    further = appendix.further_results(subject, include)
    findings = Findings.of(subject, profile)
    sections = [
        overview.overview(findings),
        number.why_this_number(subject),
        profiles.profiles(findings),
        checks.checks(findings, personal),
        further,
        settings.settings(findings),
        *([appendix.respondent_rows(subject)] if personal and subject.has_people else []),
    ]
    facts = [counted(subject.fit.k, "segment"), settings.method_name(subject)]
    if subject.counts is not None:
        facts.insert(0, counted(subject.counts.sum(), "respondent"))
    return Document(title, " · ".join(facts), sections)
