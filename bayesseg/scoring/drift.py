"""Whether a segmentation still describes a new wave, or a customer base that was scored again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesseg.analysis.features import Features
from bayesseg.analysis.members import Members, require_segmentation
from bayesseg.analysis.profile.result import read_members, require_level
from bayesseg.analysis.profile.significance import holm
from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.notice import issue
from bayesseg.base.threads import threads
from bayesseg.columns.variable import Variable, read_variables
from bayesseg.results.display import Displayed, Summary
from bayesseg.results.scorer import read_study, score_study
from bayesseg.results.segmentation import Segmentation, without_respondents
from bayesseg.scoring.bridge.result import Bridge
from bayesseg.scoring.two_sample import Changes, Sizes, Within, effective_respondents, share_mixing, size_test

# How the chance of a false alarm is divided. Sizes are what most often move, and what is reported onwards.
_SHARE_OF_ALPHA = {"sizes": 0.75, "profiles": 0.15, "fit": 0.1}
# Centres fit their own people better than new ones by 2 k / n of the distance; choosing the groups adds as much.
_OPTIMISM = 4
_NO_TEST = (np.nan, np.nan, np.nan)
_CHANGES = ["variable", "level", "segment", "before", "after", "se", "p_adjusted"]


@dataclass(frozen=True, eq=False, repr=False)
class Drift(Displayed):
    """Tests of a new wave against an earlier one.

    Attributes
    ----------
    table
        For ``sizes``, ``profiles`` and ``fit``: the ``statistic``, ``df``, ``p``, ``p_adjusted`` over the three,
        and whether it ``drifted``. NaN where the test could not be made.
    sizes
        By segment: the share ``before`` and ``after``, and the ``change`` with its ``se``.
    changes
        Every mean and percentage of the model's columns, within each segment and (``segment`` None) over all
        at fixed shares, the surest change first.
    """

    table: pd.DataFrame
    sizes: pd.DataFrame
    changes: pd.DataFrame
    warnings: tuple[str, ...]

    @property
    def drifted(self) -> bool:
        """Whether any test is significant."""
        return bool(self.table.drifted.any())

    @property
    def psi(self) -> float:
        """The population stability index of the shares. Unlike the tests, it ignores the number of people."""
        before, after = self.sizes[["before", "after"]].to_numpy().clip(1e-4).T
        return float((after - before) @ np.log(after / before))

    def _describe(self) -> Summary:
        found = ", ".join(self.table.index[self.table.drifted])
        moves = "; ".join(
            f"{name}: {row.before:.1%} to {row.after:.1%}" for name, row in self.sizes.iterrows()
        )
        return Summary(
            f"{f'Drift in {found}' if found else 'No drift'}\nSizes {moves}", self.table, self.warnings
        )


def drift(
    fit: Segmentation | Bridge,
    data: Any = None,
    *,
    tasks: Any = None,
    reference: Any = None,
    reference_tasks: Any = None,
    partial: bool = False,
    alpha: float = 0.05,
) -> Drift:
    """Test new people for changed segment sizes, changed profiles within segments, and a worse fit.

    Both waves count as samples, and unchanged waves raise an alarm with a probability of about `alpha` or less.

    Parameters
    ----------
    fit
        A segmentation, or a bridge to monitor a customer base with.
    data, tasks, partial
        The new wave, as for `predict_proba`. It is weighted if it has the fit's weight column.
    reference, reference_tasks
        The earlier wave; by default the fit's respondents. A bridge, or a fit saved without respondents,
        needs it for all tests but that of sizes.
    """
    require_level(alpha, "alpha")
    if data is None and tasks is None:
        raise DataError("There is no new wave to test. Pass data, tasks or both.")
    new, old = _wave(fit, data, tasks, partial), None
    if reference is not None or reference_tasks is not None:
        old = _wave(fit, reference, reference_tasks, False)
    elif isinstance(fit, Segmentation) and fit.study is not None:
        old = Members.by_rule(fit)
    with threads():
        sizes, test = _sizes(fit, old, new)
        tests, changes = {"sizes": test}, pd.DataFrame(columns=_CHANGES)
        if old is None:
            new.notes.append(
                "Only the sizes were tested. For the other tests, pass the earlier wave as reference=."
            )
        else:
            changes = _within(fit, old, new, tests)
    rows = [tests.get(name, _NO_TEST) for name in _SHARE_OF_ALPHA]
    table = pd.DataFrame(rows, pd.Index(list(_SHARE_OF_ALPHA), name="test"), ["statistic", "df", "p"], float)
    share = pd.Series(_SHARE_OF_ALPHA)[table.p.notna()]
    table["p_adjusted"] = (table.p * share.sum() / share).clip(upper=1)
    warnings = tuple(dict.fromkeys([*([] if old is None else old.notes), *new.notes]))
    issue(warnings)
    return Drift(table.assign(drifted=table.p_adjusted < alpha), sizes, changes, warnings)


def _wave(fit: Segmentation | Bridge, data: Any, tasks: Any, partial: bool) -> Members:
    if not isinstance(fit, Bridge):
        require_segmentation(fit)
        return Members.scored(without_respondents(fit), data, tasks, partial=partial)
    if not len(study := read_study(fit, data, tasks, partial=partial)):
        raise DataError("The customer table has no rows. Check the file, and any filter applied to it.")
    return Members(None, score_study(fit, study), np.eye(fit.k), study, study.frame, False, study.notes)


def _sizes(
    fit: Segmentation | Bridge, old: Members | None, new: Members
) -> tuple[pd.DataFrame, tuple[float, ...]]:
    fitted = fit.shares if new.model is None else new.model.shares
    memberships = [each.at_shares(fitted) for each in (old, new) if each is not None]
    after, count = Sizes.of(new, memberships[-1]), effective_respondents(new)
    if old is None:
        # A method that assigns labels may place strangers by another rule than the one its sizes came from.
        source = fit if isinstance(fit, Bridge) else new.model
        if source is None:
            raise DataError(
                "This result was saved without its respondents. Pass the earlier wave as reference=."
            )
        # The earlier wave is taken to have been spread and weighted as this one is.
        earlier = source.n_respondents * count / new.weights.sum()
        before, shares = Sizes(fitted, after.covariance * count / earlier), fit.shares
    else:
        before, earlier, shares = (
            Sizes.of(old, memberships[0]),
            effective_respondents(old),
            old.shares @ old.joining,
        )
    mixing = share_mixing(new if old is None else old, memberships[0])
    *test, se = size_test(before, after, (earlier, count), mixing)
    now = new.shares @ new.joining
    return pd.DataFrame(
        {"before": shares, "after": now, "change": now - shares, "se": se}, fit.segments
    ), tuple(test)


def _within(fit: Segmentation | Bridge, old: Members, new: Members, tests: dict[str, Any]) -> pd.DataFrame:
    """Add the tests of profiles and of fit, and return the changes behind the first."""
    variables, values = _read(fit, old, new)
    waves = (old, slice(0, len(old))), (new, slice(len(old), len(old) + len(new)))
    features, table = Features(variables, values), pd.DataFrame(columns=_CHANGES)
    if variables:
        before, after = (Within.of(members, features, rows) for members, rows in waves)
        changes = Changes.between(before, after, features.is_level)
        table, tests["profiles"] = _profile_test(features, changes, fit.segments)
    if new.study.partial and any(name not in new.frame.columns for name in fit.columns):
        new.notes.append("The fit was not tested, because the waves do not have the same questions.")
        return table
    if old.model is not None:
        (earlier, optimism), (later, _) = (old.model.person_fit(each.study) for each in (old, new))
        measure = np.concatenate([earlier, later])
    elif variables:
        measure = _closeness(features, before.mean, np.concatenate([old.posterior, new.posterior]))
        optimism = (
            -_OPTIMISM
            * fit.k
            / effective_respondents(old)
            * np.nanmean(measure[: len(old)])
            * (not isinstance(fit, Bridge))
        )
    else:
        return table
    alone = Features([Variable("fit", "metric", numeric=True)], [measure])
    before, after = (Within.of(members, alone, rows) for members, rows in waves)
    changes = Changes.between(before, after, alone.is_level)
    loss = (changes.before[0, -1] - changes.after[0, -1] - optimism / alone.scale[0]) / changes.se[0, -1]
    tests["fit"] = loss, changes.df[0, -1], special.stdtr(changes.df[0, -1], -loss)
    return table


def _read(fit: Segmentation | Bridge, old: Members, new: Members) -> tuple[Sequence[Variable], list[Array]]:
    """The model's columns that both waves have, with the values of one wave after the other's."""
    names = [name for name in fit.columns if name in old.frame.columns and name in new.frame.columns]
    if isinstance(fit, Bridge):
        variables = [variable for variable in fit.design.variables if variable.name in names]
        earlier = read_variables(variables, old.study.people)
    elif names:
        variables, earlier, _ = read_members(old, names)
    else:
        new.notes.append(
            "Profiles were not tested, as the model has no columns but its tasks. The fit covers those."
        )
        return [], []
    later = read_variables(variables, replace(new.study, scoring=True).people)
    return variables, [np.concatenate(pair) for pair in zip(earlier, later, strict=True)]


def _profile_test(
    features: Features, changes: Changes, segments: pd.Index
) -> tuple[pd.DataFrame, tuple[float, ...]]:
    """The changes, and as the test the surest of them: its t, its degrees of freedom and its adjusted p-value."""
    # The first level of a yes or no only mirrors the second.
    pairs = np.bincount(features.owner) == 2
    kept = np.flatnonzero(~(pairs[features.owner] & (np.diff(features.owner, prepend=-1) > 0)))
    width, p = len(segments) + 1, changes.p[kept].ravel()
    row, unit = kept.repeat(width), np.where(features.is_level, 100, features.scale)[:, None]
    before, after = (features.centre[:, None] + unit * mean for mean in (changes.before, changes.after))
    columns = [
        pd.Index([variable.name for variable in features.variables], tupleize_cols=False)[
            features.owner[row]
        ],
        pd.Series(np.array(features.labels, object)[row], dtype=object),
        pd.Series([*segments, None] * len(kept), dtype=object),
        *(each[kept].ravel() for each in (before, after, unit * changes.se)),
        holm(p),
    ]
    first, *_ = order = p.argsort(kind="stable")
    table = pd.DataFrame(dict(zip(_CHANGES, columns, strict=True))).iloc[order].reset_index(drop=True)
    return table, (changes.statistic[kept].flat[first], changes.df[kept].flat[first], table.p_adjusted[0])


def _closeness(features: Features, means: Array, membership: Array) -> Array:
    """For a method without a likelihood: minus each person's mean squared distance from their segment's profile."""
    total, closeness = np.zeros((3, len(features))), np.empty(len(membership))
    for _, values, seen in features.blocks():
        total += [seen.sum(axis=1)[features.owner], values.sum(axis=1), np.vecdot(values, values)]
    mean, square = total[1:] / np.maximum(total[0], 1)
    # A rating counts by its score, and a nominal answer by all its levels together.
    counts = ~features.is_level | (np.bincount(features.owner, ~features.is_level) == 0)[features.owner]
    spread = np.bincount(features.owner, (square - mean**2) * counts)[features.owner]
    weight = counts / np.where(spread > 1e-20, spread, np.inf)
    for rows, values, seen in features.blocks():
        distance = weight @ ((values - means @ membership[rows].T) ** 2 * seen[features.owner])
        closeness[rows] = -distance / np.where(seen.any(axis=0), seen.sum(axis=0), np.nan)
    return closeness
