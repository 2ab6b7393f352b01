"""A fitted tree, whose leaves are the segments."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.notice import issue
from bayesseg.base.record import Saved
from bayesseg.base.wording import counted, some
from bayesseg.clustering.chaid.cases import Predictor
from bayesseg.clustering.chaid.significance import COUNT, TARGET, WEIGHT, Test
from bayesseg.data.column import answer_key
from bayesseg.data.study import Study
from bayesseg.results.display import Summary
from bayesseg.results.segmentation import Segmentation


@dataclass(frozen=True)
class Split(Saved, kind="chaid_split"):
    """`route` is the child for each category of the predictor, and -1 for one that the node never saw."""

    predictor: Predictor
    route: tuple[int, ...]
    log_p: float
    multiplier: float

    @property
    def groups(self) -> dict[int, list[int]]:
        """Each child's categories."""
        children = sorted(set(self.route) - {-1})
        return {child: [code for code, to in enumerate(self.route) if to == child] for child in children}


class _Expanded:
    """Memberships that may be given as one leaf per respondent, and become a matrix when first read.

    A tree can have hundreds of leaves, and filling that matrix takes longer than growing the tree.
    """

    def __set__(self, fit: "ChaidFit", value: Array | None) -> None:
        vars(fit)["probabilities"] = value

    def __get__(self, fit: "ChaidFit | None", owner: type) -> Array | None:
        value = None if fit is None else vars(fit)["probabilities"]
        if fit is not None and value is not None and value.ndim == 1:
            value = vars(fit)["probabilities"] = np.eye(fit.k).take(value, axis=0)
        return value


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ChaidFit(Segmentation, kind="chaid_fit"):
    """The result of `Chaid.fit`. Nodes are numbered from 0, depth first.

    Attributes
    ----------
    classes
        The target's categories; None if it is a number.
    splits, leaves, tallies
        The split of each inner node, the node of each segment, and every node's sums.
    """

    model: Any
    classes: tuple[Any, ...] | None
    origin: float
    unit: float
    splits: dict[int, Split]
    leaves: tuple[int, ...]
    tallies: Array
    seed: int
    validation: tuple[float, float, float] | None = None
    probabilities = _Expanded()

    @property
    def columns(self) -> tuple[Name, ...]:
        """The predictors that the tree splits on."""
        used = {split.predictor.variable.name for split in self.splits.values()}
        return tuple(name for name in self.model.predictors if name in used)

    @property
    def skill(self) -> float:
        """The share of the target's squared error removed in cross-validation: R², or the Brier skill score."""
        return self._validated[0]

    @property
    def accuracy(self) -> float:
        """The share that is classified right in cross-validation; NaN for a numeric target."""
        return self._validated[1]

    @property
    def baseline_accuracy(self) -> float:
        """The `accuracy` of always guessing the commonest category."""
        return self._validated[2]

    @cached_property
    def _validated(self) -> tuple[float, float, float]:
        return self.validation or self.model.encode(self._respondents.keeping(), drawn=True).cross_validate(
            self.seed
        )

    def _score(self, study: Study) -> Array:
        """Where a node never saw someone's answer, they are shared among its children by size."""
        table, codes = study.people, {}
        with Problems() as problems:
            for predictor in dict.fromkeys(split.predictor for split in self.splits.values()):
                with problems.gather():
                    name = predictor.variable.name
                    codes[name] = predictor.encode(table)
        membership = np.zeros((len(study), self.k))
        pending = [(0, np.arange(len(study)), np.ones(len(study)))]
        while pending:
            node, rows, mass = pending.pop()
            if (split := self.splits.get(node)) is None:
                membership[rows, self.leaves.index(node)] = mass
                continue
            name = split.predictor.variable.name
            to = np.array(split.route)[codes[name][rows]] if name in table else np.full(len(rows), -1)
            for child in split.groups:
                share = (to == child) + (to < 0) * (self.tallies[child, WEIGHT] / self.tallies[node, WEIGHT])
                pending.append((child, rows[share > 0], (mass * share)[share > 0]))
        return membership

    def predict_target(self, data: Any = None, *, partial: bool = False) -> pd.DataFrame:
        """The expected target, or the probability of each category: for the fitted people or for `data`."""
        return self.predict_proba(data, partial=partial) @ self._outcomes(list(self.leaves), self.segments)

    @property
    def nodes(self) -> pd.DataFrame:
        """One row per node: how it is reached, its size and outcome, and its split or its segment."""
        reached: dict[int, dict[str, Any]] = {
            0: {"parent": None, "depth": 0, "condition": "", "categories": []}
        }
        tested, statistic = {}, "chi_square" if self.classes else "f"
        for node, split in sorted(self.splits.items()):
            for child, codes in split.groups.items():
                reached[child] = {
                    "parent": node,
                    "depth": reached[node]["depth"] + 1,
                    "condition": split.predictor.condition(codes),
                    "categories": split.predictor.categories(codes),
                }
            test = Test.of(self.tallies[list(split.groups), None], not self.classes)
            tested[node] = [
                split.predictor.variable.name,
                [reached[child]["categories"] for child in split.groups],
                test.statistic[0],
                test.df[0],
                np.exp(split.log_p),
                split.multiplier,
                np.exp(split.log_p + np.log(split.multiplier)),
            ]
        index = pd.RangeIndex(len(self.tallies), name="node")
        table = pd.DataFrame([reached[node] for node in index], index).astype({"parent": "Int64"})
        table["n"], table["size"] = self.tallies[:, COUNT], self.tallies[:, WEIGHT] / self.tallies[0, WEIGHT]
        if self.classes:
            table["counts"] = [
                dict(zip(self.classes, row, strict=True)) for row in self.tallies[:, TARGET].tolist()
            ]
        names = ["column", "groups", statistic, "df", "p", "bonferroni_multiplier", "p_bonferroni"]
        tests = pd.DataFrame(list(tested.values()), list(tested), names).reindex(index)
        segment = pd.Series(self.names, self.leaves, object, "segment").reindex(index)
        return pd.concat([table, self._outcomes(list(index), index), tests, segment], axis=1)

    def rules(self) -> pd.DataFrame:
        """Each segment's rule in words, its size and its outcome."""
        paths = dict(self._paths(0, {}))
        rules = [" and ".join(paths[leaf]) or "everyone" for leaf in self.leaves]
        table = pd.DataFrame(
            {"rule": rules, "size": self.shares, "n": self.tallies[self.leaves, COUNT]}, self.segments
        )
        return pd.concat([table, self._outcomes(list(self.leaves), self.segments)], axis=1)

    def gains(self, category: Any = None) -> pd.DataFrame:
        """The segments from the highest response down, with what the best few of them reach together.

        Parameters
        ----------
        category
            The target's category that counts as a response; by default the last, such as 1 or yes.

        Returns
        -------
        DataFrame
            ``size``; ``response``, a share or a mean; ``gain``, the share of all responses; ``lift``, the
            response over the average; and the ``cumulative_`` form of each.
        """
        keys = [answer_key(label) for label in self.classes or ()]
        if category is not None and answer_key(category) not in keys:
            raise DataError(
                f"The target has no category {category!r}. It has {some(self.classes or ()) or 'numbers'}."
            )
        outcomes = self._outcomes(list(self.leaves), self.segments)
        response = outcomes.iloc[:, -1 if category is None else keys.index(answer_key(category))]
        table = pd.DataFrame({"size": self.sizes, "response": response})
        table = table.sort_values("response", ascending=False, kind="stable")
        amount = table["size"] * table["response"]
        for prefix, size, part in (
            ("", table["size"], amount),
            ("cumulative_", table["size"].cumsum(), amount.cumsum()),
        ):
            table[f"{prefix}size"], table[f"{prefix}response"] = size, part / size
            table[f"{prefix}gain"], table[f"{prefix}lift"] = part / amount.sum(), part / size / amount.sum()
        return table

    def _without_respondents(self) -> Self:
        return replace(super()._without_respondents(), validation=self._validated)

    def _to_save(self, respondents: bool) -> Self:
        if respondents and self.study is not None:
            return replace(
                self, study=self.study.keeping([self.model.target, *self.columns]), validation=self._validated
            )
        if self.tallies[:, COUNT].min() < 2:
            issue(["A leaf has one respondent, whose answers the saved tree gives away. Raise min_child."])
        return super()._to_save(respondents)

    def _describe(self) -> Summary:
        heading = f"CHAID for {self.model.target}: {counted(self.k, 'segment')}, cross-validated skill {self.skill:.3f}"
        if self.classes:
            heading += f", accuracy {self.accuracy:.3f} (baseline {self.baseline_accuracy:.3f})"
        return Summary(heading, self.rules().drop(columns="n"), self.warnings)

    def _outcomes(self, nodes: list[int], index: pd.Index) -> pd.DataFrame:
        means = self.tallies[nodes, TARGET] / self.tallies[nodes, WEIGHT, None]
        if self.classes:
            return pd.DataFrame(means, index, [f"{self.model.target}: {label}" for label in self.classes])
        return pd.DataFrame({"mean": self.origin + self.unit * means[:, 0]}, index)

    def _paths(self, node: int, allowed: dict[Predictor, list[int]]) -> Iterator[tuple[int, list[str]]]:
        """Each leaf's conditions. A predictor that is split on twice appears once."""
        if (split := self.splits.get(node)) is None:
            conditions = [predictor.condition(codes) for predictor, codes in allowed.items()]
            yield node, [f"({text})" if " or " in text and len(allowed) > 1 else text for text in conditions]
            return
        for child, codes in split.groups.items():
            left = [code for code in codes if code in allowed.get(split.predictor, codes)]
            yield from self._paths(child, allowed | {split.predictor: left})
