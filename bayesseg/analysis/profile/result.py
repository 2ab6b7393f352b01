"""Describing segments by any variables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesseg.analysis.features import Features, study_of
from bayesseg.analysis.members import Members, spaced_rows
from bayesseg.analysis.profile.marks import marks
from bayesseg.analysis.profile.means import Means, bch_calibration, segment_means
from bayesseg.analysis.profile.significance import Tests
from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import issue
from bayesseg.base.options import listed
from bayesseg.base.threads import threads
from bayesseg.base.wording import some
from bayesseg.columns.codebook import describe
from bayesseg.columns.variable import Variable, read_variables
from bayesseg.data.roles import Missing
from bayesseg.results.display import Displayed, Summary
from bayesseg.results.segmentation import Segmentation
from bayesseg.stats.classification_error import bch_matrix

_METHODS = {
    "bch": "corrected for classification error (BCH)",
    "membership": "weighted by membership",
    "labels": "by assigned segment",
}
_MOST_COMPARISONS = 5_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Profile(Displayed):
    """The segments against some variables. Shares of a level are percentages, from 0 to 100.

    Attributes
    ----------
    table
        A row for each ``variable``, ``level`` (None for a mean) and ``segment``, with its ``estimate``, ``se``,
        ``lower``, ``upper``, the ``total`` over everyone, the ``index`` (100 is the total), the weighted
        ``base``, the letters of the segments it is significantly ``above``, whether the estimate was
        ``clipped`` to the possible range, the ``method`` and the ``question``.
    tests
        By variable: whether the segments differ at all. ``in_model`` marks those that made the segments,
        whose tests describe but prove nothing.
    pairs
        The ``difference`` of each ``segment`` from each later ``other``, with its interval and p-values.
    marks
        What sets each segment apart, by ``rank``, with its ``effect`` in standard deviations and a ``phrase``.
    letters
        Each segment's letter.
    """

    table: pd.DataFrame
    tests: pd.DataFrame
    pairs: pd.DataFrame
    marks: pd.DataFrame
    sizes: pd.Series
    letters: pd.Series
    alpha: float
    warnings: tuple[str, ...]

    def wide(self, value: str = "estimate") -> pd.DataFrame:
        """One column of `table` as a cross-table: variables and levels by segments, and then the total."""
        if value not in self.table.columns:
            raise DataError(f"There is no {value!r} in the table. It has {some(self.table.columns, 20)}.")
        rows = self.table.iloc[:: len(self.sizes)]
        levels = pd.Index(["mean" if level is None else level for level in rows.level], dtype=object)
        index = pd.MultiIndex.from_arrays([rows.variable, levels], names=["variable", "level"])
        table = pd.DataFrame(self.table[value].to_numpy().reshape(len(rows), -1), index, self.sizes.index)
        if value == "estimate":
            table.insert(table.shape[1], "total", rows.total.to_numpy(), allow_duplicates=True)
        return table

    def _describe(self) -> Summary:
        lines = [f"Profile of {len(self.sizes)} segments: means and percentages"]
        for method, names in self.tests.groupby("method", sort=False).groups.items():
            lines.append(f"{some(names, 4)}: {_METHODS[str(method)]}")
        return Summary("\n".join(lines), self.wide(), self.warnings)


def profile(
    fit: Segmentation,
    columns: Name | Iterable[Name] | None = None,
    data: Any = None,
    *,
    tasks: Any = None,
    method: str = "auto",
    alpha: float = 0.05,
    missing: Missing = (),
    categorical: Sequence[Name] = (),
) -> Profile:
    """Describe the segments by means and percentages, with errors, tests and what marks each.

    Parameters
    ----------
    columns
        Numbers, ratings and nominal answers, in the model or not. By default, every usable column.
    data, tasks
        Further columns for the fit's respondents, matched by id, or by index if it has none. If they hold
        other people, or the fit was saved without respondents, those people are scored and described.
    method
        ``"auto"`` corrects variables outside a latent-class model for classification error (BCH), and weights
        its own by membership. ``"membership"`` weights all of them so, which shrinks the differences.
    alpha
        The level of the letters and marks; the intervals have probability ``1 - alpha``.
    missing, categorical
        Codes for no answer besides the fit's, and columns whose numbers are only codes.
    """
    if method not in ("auto", "membership"):
        raise DataError(f'method must be "auto" or "membership", not {method!r}.')
    require_level(alpha, "alpha")
    members = Members.of(fit, data, tasks)
    variables, values, notes = read_members(members, columns, missing, categorical)
    features = Features(variables, values)
    limits.check(
        len(features) * fit.k**2, _MOST_COMPARISONS, "Rows times segments squared", "Name fewer columns."
    )
    inside = np.array([variable.name in fit.columns for variable in variables])
    with threads():
        means, methods = _means(members, features, ~inside & (method == "auto"))
    tests = Tests(features, means)
    questions = members.frame.attrs.get("questions", {})
    about = pd.DataFrame(
        {"method": methods, "question": [str(questions.get(each.name) or each.name) for each in variables]},
        pd.Index([each.name for each in variables], name="variable", tupleize_cols=False),
    )
    letters = pd.Series([_letter(s) for s in range(fit.k)], fit.segments, name="letter")
    table, pairs = _tables(tests, about, letters, alpha)
    if len(unknown := table.variable[table.estimate.isna()].unique()):
        notes.append(f"Too few in some segment answered column {some(unknown)}, so it has no estimate there.")
    overall = pd.DataFrame(tests.overall, about.index, ["statistic", "df", "p", "p_adjusted"])
    warnings = tuple(dict.fromkeys([*members.notes, *notes]))
    issue(warnings)
    return Profile(
        table,
        overall.assign(in_model=inside).join(about),
        pairs,
        marks(table, tests, alpha),
        pd.Series(members.shares @ members.joining, fit.segments, name="size"),
        letters,
        alpha,
        warnings,
    )


def require_level(value: Any, name: str) -> None:
    if not (isinstance(value, float) and 0 < value < 1):
        raise DataError(f"{name} must be a number between 0 and 1, not {value!r}.")


def read_members(
    members: Members, columns: Any, missing: Missing = (), categorical: Sequence[Name] = ()
) -> tuple[list[Variable], list[Array], list[str]]:
    """These columns' variables and values, and what the user should know of them."""
    roles, frame = members.study.roles, members.frame
    names = list(dict.fromkeys(listed(columns)))
    if columns is None:
        names = [
            name for name in frame.columns if name not in (*roles.reserved, *frame.attrs.get("metadata", ()))
        ]
    study = study_of(frame, roles, names, missing, categorical)
    study.people.given = members.study.given or None
    try:
        variables = describe(study, names, members.variables, named=columns is not None)
    except DataError as error:
        if all(name in frame.columns for name in names):
            raise
        raise DataError(f"{error}\nColumns that the fit does not hold come through data=.") from None
    if not variables:
        raise DataError(
            "There is no column to describe. Name some, and pass them with data=. " + " ".join(study.notes)
        )
    values = read_variables(variables, study.people)
    for i, variable in enumerate(variables):
        if variable.levels is not None and variable.name in members.absent:
            values[i] = np.where(members.absent[variable.name], -1, values[i])
    return variables, values, study.notes


def _means(members: Members, features: Features, correct: Array) -> tuple[Means, list[str]]:
    """The means of all features, and each variable's method."""
    rows, matrix = spaced_rows(members.weights), None
    perturbed = members.perturbed(rows)
    if members.model is not None and correct.any():
        calibration = None if perturbed is None else bch_calibration(members, rows, perturbed)
        matrix = bch_matrix(members.membership(by_answers=True), members.weights, calibration)
        if matrix is None:
            members.notes.append(
                "The answers cannot tell some of the segments apart, so the differences were not corrected for "
                "classification error and are too small. Fit fewer segments."
            )
    correct = correct & (matrix is not None)
    parts, positions = [], []
    for group, own in ((correct, matrix), (~correct, None)):
        if chosen := np.flatnonzero(group).tolist():
            some_features = Features(
                [features.variables[i] for i in chosen], [features.values[i] for i in chosen]
            )
            parts.append(
                segment_means(members, some_features, own, None if perturbed is None else (rows, perturbed))
            )
            positions.append(np.flatnonzero(group[features.owner]))
    plain = "labels" if members.model is None else "membership"
    return Means.stacked(parts, np.concatenate(positions).argsort()), ["bch" if c else plain for c in correct]


def _tables(
    tests: Tests, about: pd.DataFrame, letters: pd.Series, alpha: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    features, means, segments = tests.features, tests.means, letters.index
    unit, origin = np.where(features.is_level, 100, features.scale)[:, None], features.centre[:, None]

    def long(repeats: int, **columns: Any) -> pd.DataFrame:
        row = np.arange(len(features)).repeat(repeats)
        shape = (len(features), repeats)
        body = {
            name: v if isinstance(v, pd.Index) else np.broadcast_to(v, shape).ravel()
            for name, v in columns.items()
        }
        level = pd.Series(np.array(features.labels, object)[row], dtype=object)
        return pd.DataFrame({"variable": about.index[features.owner[row]], "level": level, **body})

    shown = means.mean.clip(0, 1)
    for span in tests.spans:
        levels = np.arange(span.start, span.stop)[features.is_level[span]]
        shown[levels] /= np.maximum(shown[levels].sum(axis=0), 1e-300)
    estimate, total = origin + unit * shown, origin + unit * means.total[:, None]
    first, second = np.triu_indices(len(segments), 1)
    pairs = tests.pairs(first, second)
    above = np.full(shown.shape, "", object)
    for pair, sign in ((pair, sign) for sign in (-1, 1) for pair in range(len(first))):
        winner, loser = (first[pair], second[pair])[::sign]
        above[(pairs.adjusted[:, pair] < alpha) & (sign * pairs.difference[:, pair] > 0), winner] += (
            letters.iloc[loser]
        )
    lower, upper = tests.interval(alpha)
    table = long(
        len(segments),
        segment=segments[np.tile(np.arange(len(segments)), len(features))],
        estimate=estimate,
        se=unit * tests.se,
        lower=origin + unit * np.minimum(lower, shown),
        upper=origin + unit * np.maximum(upper, shown),
        total=total,
        index=100 * estimate / np.where((origin >= 0) & (total > 0), total, np.nan),
        base=means.base,
        above=above,
        clipped=np.abs(means.mean - 0.5) > 0.5 + 1e-9,
        method=about.method.to_numpy()[features.owner, None],
        question=about.question.to_numpy()[features.owner, None],
    )
    difference, half = shown[:, first] - shown[:, second], pairs.se * special.stdtrit(pairs.df, 1 - alpha / 2)
    return table, long(
        len(first),
        segment=segments[np.tile(first, len(features))],
        other=segments[np.tile(second, len(features))],
        difference=unit * difference,
        se=unit * pairs.se,
        lower=unit * np.minimum(pairs.difference - half, difference).clip(-1, 1),
        upper=unit * np.maximum(pairs.difference + half, difference).clip(-1, 1),
        p=pairs.p,
        p_adjusted=pairs.adjusted,
    )


def _letter(position: int) -> str:
    """A to Z, and then Aa, Ab, ..., so that letters written side by side can be told apart."""
    lap, letter = divmod(position, 26)
    return ascii_uppercase[letter] if not lap else ascii_uppercase[lap - 1] + ascii_uppercase[letter].lower()
