"""What a fit leaves unexplained between pairs of answers, and each respondent's nuisance class."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import issue
from bayesseg.base.threads import threads
from bayesseg.data.study import Study
from bayesseg.families import crossed
from bayesseg.families.contract import Params
from bayesseg.inference.e_step import Tile, memberships, visit
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.patterns import Patterns
from bayesseg.latent_class.checks.bivariate_residuals import Coded, Pairs, pairs
from bayesseg.latent_class.fitted import FittedMixture


def residuals(fit: FittedMixture) -> pd.DataFrame:
    """The bivariate residuals (BVR) at the mode. See `LatentClassFit.residuals`."""
    from scipy.special import ndtr

    sample = fit.problem().sample
    sample = sample.subset(np.flatnonzero(sample.weight))
    with threads():
        membership = memberships(fit.mixture, fit.mode, sample)[0][0]
        checked = Checked.of(fit.mixture, fit.mode, sample, membership, tasks=True)
        found = checked.pairs(np.arange(len(checked.indicators)), np.float64, _expected_shares(fit))
    names = np.fromiter((name for name, _ in checked.indicators), object)
    by_table, by_trend = ndtr(-found.table_test), 2 * ndtr(-np.abs(found.trend_test))
    either = np.where(found.df == 1, by_trend, np.minimum(2 * np.minimum(by_table, by_trend), 1))
    numeric = np.array([not isinstance(values, pd.Categorical) for _, values in checked.indicators], bool)
    one_df = (numeric[found.first] | numeric[found.second]) & ~np.isnan(by_trend)
    table = pd.DataFrame(
        {
            "first": names[found.first],
            "second": names[found.second],
            "residual": np.where(one_df, found.trend_test**2, found.residual),
            "df": np.where(one_df, 1, found.df),
            "correlation": found.correlation,
            "p_value": np.where(np.isnan(by_trend), by_table, either),
            "respondents": found.respondents.round(6),
        }
    )
    return table.sort_values("residual", ascending=False, kind="stable", ignore_index=True).infer_objects()


def styles(fit: FittedMixture, study: Study) -> pd.DataFrame:
    """Each respondent's nuisance class at the mode. See `LatentClassFit.styles`."""
    own = fit.mixture.by_part(fit.mode)
    nuisances = {i: found for i, (part, params, _) in enumerate(own) if (found := part.nuisance(params))}
    if not nuisances:
        raise DataError(
            'This model has no styles. Fit Ordinal(..., styles="continuous") or Choice(..., scales=2).'
        )
    sample, columns = fit.problem(study).sample, {}
    for i, nuisance in nuisances.items():
        rank = [other.name for j, other in nuisances.items() if j <= i].count(nuisance.name)
        name, suffix = nuisance.name, f"__{rank}" if rank > 1 else ""
        with threads():
            posterior = _crossed(fit.mixture, fit.mode, sample, i, lambda joint: joint.sum(axis=0))
        if nuisance.order is not None:
            numbered = posterior[nuisance.order[0]]
            columns[name + suffix] = numbered.argmax(axis=0) + 1
            columns |= {f"{name}_{number}{suffix}": row for number, row in enumerate(numbered, 1)}
        columns |= {
            f"{name}_{effect}{suffix}": values[0] @ posterior for effect, values in nuisance.effects.items()
        }
    issue(study.notes if study.scoring else ())
    return pd.DataFrame({name: values[sample.pattern] for name, values in columns.items()}, study.index)


def _expected_shares(fit: FittedMixture) -> Callable[[Coded, Coded], Array]:
    """``Σ share · P(first | segment) · P(second | segment)``, for the parts that give their probabilities."""
    known: dict[Name, Array] = {}
    for part, params, _ in fit.mixture.by_part(fit.mode):
        known |= part.answer_probabilities(params)

    def levels(coded: Coded) -> Array:
        own = zip(coded.names, coded.sizes, strict=True)
        return np.hstack([known.get(name, np.full((1, fit.mixture.k, n), np.nan))[0] for name, n in own])

    return lambda a, b: (levels(a).T * fit.shares) @ levels(b)


@dataclass(frozen=True)
class Checked:
    """The indicators of some patterns, with the number of the part and of the group that each is in."""

    mixture: Mixture
    params: Params
    sample: Patterns
    membership: Array
    indicators: Sequence[tuple[Name, Any]]
    parts: Array
    groups: Array

    @classmethod
    def of(
        cls, mixture: Mixture, params: Params, sample: Patterns, membership: Array, *, tasks: bool
    ) -> Self:
        """Summaries of `tasks` take long to compute, and can be left out."""
        indicators, parts, groups = [], [], []
        numbers: dict[Any, int] = {}
        for i, (part, answers) in enumerate(zip(mixture.parts, sample.answers, strict=True)):
            for name, values in part.indicators(answers).items() if tasks or not part.task_columns else ():
                if (group := part.group_of(name)) is not None:
                    indicators.append((name, values))
                    parts.append(i)
                    groups.append(numbers.setdefault((i, group), len(numbers)))
        return cls(
            mixture, params, sample, membership, indicators, np.array(parts, int), np.array(groups, int)
        )

    def coded(self, at: Array) -> Coded:
        return Coded.of([self.indicators[j] for j in at], self.groups[at])

    def pairs(self, at: Array, dtype: Any, expected: Callable[[Coded, Coded], Array] | None = None) -> Pairs:
        """Of the indicators `at`. Within a part that has nuisance classes, those explain dependence too."""
        found = [Pairs(*[np.zeros(0, int)] * len(Pairs._fields))]
        for members, coded, strata in self._comparisons(at):
            if len(set(coded.groups)) > 1:
                own = pairs(coded, strata, self.sample.weight, self.sample.square, dtype, expected)
                found.append(own._replace(first=members[own.first], second=members[own.second]))
        return Pairs(*(np.concatenate(pieces) for pieces in zip(*found, strict=True)))

    def _comparisons(self, at: Array) -> Iterator[tuple[Array, Coded, Any]]:
        if not len(at):
            return
        coded = self.coded(at)
        own = [params for _, params, _ in self.mixture.by_part(self.params)]
        for i in np.unique(self.parts[at]):
            if self.mixture.parts[i].nuisance(own[i]) is not None:

                def strata(rows: slice, i: int = i) -> Array:
                    few = self.sample.subset(np.arange(rows.start, rows.stop))
                    return _crossed(
                        self.mixture, self.params, few, i, lambda joint: joint.reshape(-1, joint.shape[-1])
                    )

                inside = np.flatnonzero(self.parts[at] == i)
                yield at[inside], coded.take(inside), strata
                coded.groups[inside] = -1 - i
        yield at, coded, lambda rows: self.membership[:, rows]


def _crossed(
    mixture: Mixture, params: Params, sample: Patterns, part: int, reduce: Callable[[Array], Array]
) -> Array:
    """Every pattern's posterior over segments by the nuisance classes of one part, reduced block by block."""
    pieces = {}

    def record(tile: Tile) -> None:
        pieces[tile.span.start] = reduce(crossed.by_respondent(tile.posterior()[0], tile.parts[part].work)[0])

    visit(mixture, params, sample, record)
    return np.concatenate([pieces[start] for start in sorted(pieces)], axis=-1)
