"""A fitted tree, whose leaves are the segments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.limits import FEWEST_PEOPLE
from bayesseg.base.record import Saved
from bayesseg.base.remedies import keyword
from bayesseg.base.wording import counted, some
from bayesseg.clustering.chaid.cases import ChaidPredictor, Label
from bayesseg.clustering.chaid.significance import COUNT, TARGET, WEIGHT, HomogeneityTest, deflated
from bayesseg.clustering.refitting import RefittedFit, Refitter
from bayesseg.data.column import answer_key
from bayesseg.data.study import Study
from bayesseg.data.table import Table, TableLike
from bayesseg.results.disclosure import refuse_tiny_segments
from bayesseg.results.display import Summary


@dataclass(frozen=True)
class ChaidSplit(Saved, kind="chaid_split"):
    """A node's split, with its log p-value before the adjustment and Bonferroni's multiplier.

    `route` is the child for each category of the predictor, and -1 for one that the node never saw.
    `design_effect` is that of the survey's clusters on the test.
    """

    predictor: ChaidPredictor
    route: tuple[int, ...]
    log_p: float
    multiplier: float
    design_effect: float = 1.0

    @property
    def groups(self) -> dict[int, list[int]]:
        """Each child's categories."""
        children = sorted(set(self.route) - {-1})
        return {child: [code for code, to in enumerate(self.route) if to == child] for child in children}


class _TreeSpecification(Protocol):
    """What a result needs of the `Chaid` that made it."""

    @property
    def target(self) -> Name: ...

    @property
    def predictors(self) -> Sequence[Name]: ...

    def _cross_validate(self, study: Study, seed: int) -> tuple[float, float, float]: ...

    def _refitter(self, study: Study) -> Refitter: ...


class _LazyProbabilities:
    """Lets the field `probabilities` be given as each respondent's segment, and reads it as a matrix.

    A tree can have hundreds of leaves, and filling that matrix takes longer than growing the tree.
    """

    def __set__(self, fit: "ChaidFit", given: Array | None) -> None:
        # Only the constructor gets here, and this is how it sets any field of a frozen dataclass.
        object.__setattr__(fit, "_given_probabilities", given)

    def __get__(self, fit: "ChaidFit | None", owner: type) -> Array | None:
        return None if fit is None else fit._probability_matrix


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ChaidFit(RefittedFit, kind="chaid_fit"):
    """The result of `Chaid.fit`. Nodes are numbered from 0, depth first.

    Attributes
    ----------
    model : Chaid
        The specification that was fitted, with any `min_child` that a large sample called for.
    classes : tuple or None
        The target's categories; None if it is a number.
    splits : dict
        The split of each inner node.
    leaves : tuple of int
        The node of each segment.
    tallies : ndarray, shape (nodes, sums)
        Every node's sums, from which `nodes` is made. A numeric target is summed as ``(value - origin) / unit``.
    seed : int
        That of the cross-validation and the refits.

    Examples
    --------
    >>> people = pd.DataFrame({"region": ["north", "south", "west"] * 100, "bought": [1, 0, 0] * 100})
    >>> tree = bs.Chaid("bought", ["region"]).fit(people)
    >>> tree.nodes["condition"].tolist()
    ['', 'region is north', 'region is south or west']
    >>> round(tree.skill, 2), round(tree.accuracy, 2), round(tree.baseline_accuracy, 2)
    (1.0, 1.0, 0.67)
    """

    model: _TreeSpecification
    classes: tuple[Label, ...] | None
    origin: float
    unit: float
    splits: dict[int, ChaidSplit]
    leaves: tuple[int, ...]
    tallies: Array
    # Skill, accuracy and baseline accuracy; None if they are left until someone asks.
    validation: tuple[float, float, float] | None = None
    probabilities = _LazyProbabilities()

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

    @property
    def nodes(self) -> pd.DataFrame:
        """One row per node: how it is reached, its size and outcome, and its split or its segment.

        A node's ``condition`` is on its parent's ``column``, and ``answers`` is the same without that name.
        """
        index = pd.RangeIndex(len(self.tallies), name="node")
        table = self._branches(index)
        table["n"] = self.tallies[:, COUNT]
        table["size"] = self.tallies[:, WEIGHT] / self.tallies[0, WEIGHT]
        if self.classes:
            by_class = self.tallies[:, TARGET].tolist()
            table["counts"] = [dict(zip(self.classes, counts, strict=True)) for counts in by_class]
        outcomes = self._outcomes(list(index), index)
        segment = pd.Series(self.names, self.leaves, object, "segment").reindex(index)
        return pd.concat([table, outcomes, self._split_tests().reindex(index), segment], axis=1)

    def rules(self) -> pd.DataFrame:
        """Each segment's rule in words, its size and its outcome.

        Returns
        -------
        DataFrame
            For each segment its ``rule``, its weighted ``size``, its ``n`` respondents, and the share of each
            category of the target, or else its ``mean``.

        Examples
        --------
        >>> people = pd.DataFrame({"region": ["north", "south", "west"] * 100, "bought": [1, 0, 0] * 100})
        >>> bs.Chaid("bought", ["region"]).fit(people).rules().round(2)
                                    rule  size      n  bought: 0  bought: 1
        segment
        1        region is south or west  0.67  200.0        1.0        0.0
        2                region is north  0.33  100.0        0.0        1.0
        """
        conditions = dict(self._conditions(0, {}))
        rules = [" and ".join(conditions[leaf]) or "everyone" for leaf in self.leaves]
        counts = self.tallies[self.leaves, COUNT]
        table = pd.DataFrame({"rule": rules, "size": self.shares, "n": counts}, self.segments)
        return pd.concat([table, self._segment_outcomes()], axis=1)

    def gains(self, category: Label | None = None) -> pd.DataFrame:
        """The segments from the highest response down, with what the best few of them reach together.

        Parameters
        ----------
        category : str or number, optional
            The target's category that counts as a response; by default the last, such as 1 or yes.

        Returns
        -------
        DataFrame
            ``size``; ``response``, a share or a mean; ``gain``, the share of all responses; ``lift``, the
            response over the average; and the ``cumulative_`` form of each.

        Examples
        --------
        >>> people = pd.DataFrame({"region": ["north", "south", "west"] * 100, "bought": [1, 0, 0] * 100})
        >>> bs.Chaid("bought", ["region"]).fit(people).gains()[["size", "gain", "lift"]].round(2)
                 size  gain  lift
        segment
        2        0.33   1.0   3.0
        1        0.67   0.0   0.0
        """
        response = self._segment_outcomes().iloc[:, self._class_position(category)]
        response = response.sort_values(ascending=False, kind="stable")
        size = self.sizes.reindex(response.index)
        responses = size * response
        total = responses.sum()
        single = _gain_table(size, responses, total)
        cumulative = _gain_table(size.cumsum(), responses.cumsum(), total)
        return pd.concat([single, cumulative.add_prefix("cumulative_")], axis=1)

    def predict_target(self, data: TableLike | None = None, *, partial: bool = False) -> pd.DataFrame:
        """The expected target, or the probability of each of its categories.

        Parameters
        ----------
        data : DataFrame, optional
            New respondents. By default, those that were fitted.
        partial : bool
            Whether to go by the predictors that are there, if some are absent.

        Returns
        -------
        DataFrame
            A row for each respondent, and a column for each category or one for the ``mean``.

        Examples
        --------
        >>> people = pd.DataFrame({"region": ["north", "south", "west"] * 100, "bought": [1, 0, 0] * 100})
        >>> tree = bs.Chaid("bought", ["region"]).fit(people)
        >>> tree.predict_target(pd.DataFrame({"region": ["north"]}))
           bought: 0  bought: 1
        0        0.0        1.0
        """
        return self.predict_proba(data, partial=partial) @ self._segment_outcomes()

    @cached_property
    def _validated(self) -> tuple[float, float, float]:
        return self.validation or self.model._cross_validate(self._respondents, self.seed)

    @cached_property
    def _probability_matrix(self) -> Array | None:
        given = vars(self)["_given_probabilities"]
        if given is None or given.ndim == 2:
            return given
        return np.eye(self.k).take(given, axis=0)

    @property
    def _assigned(self) -> Array:
        given = vars(self)["_given_probabilities"]
        return given if given.ndim == 1 else given.argmax(axis=1)

    def _refitter(self) -> Refitter:
        study = self._respondents
        if absent := [name for name in self.model.predictors if name not in study.frame.columns]:
            raise DataError(
                f"This tree was saved without the predictors that it does not split on ({some(absent)}), so it "
                "cannot be refitted. Read its replication before saving it, and the file keeps that."
            )
        return self.model._refitter(study)

    def _score(self, study: Study) -> Array:
        """Where a node never saw someone's answer, they are shared among its children by size."""
        table = study.people
        codes = self._codes(table)
        membership = np.zeros((len(study), self.k))
        # Each entry is a node, the rows that reach it, and the probability with which they do.
        pending = [(0, np.arange(len(study)), np.ones(len(study)))]
        while pending:
            node, rows, probability = pending.pop()
            if node not in self.splits:
                membership[rows, self.leaves.index(node)] = probability
                continue
            split = self.splits[node]
            name = split.predictor.variable.name
            routed_to = np.array(split.route)[codes[name][rows]] if name in table else np.full(len(rows), -1)
            for child in split.groups:
                share = np.where(routed_to == child, 1.0, 0.0)
                share[routed_to < 0] = self.tallies[child, WEIGHT] / self.tallies[node, WEIGHT]
                reaches = share > 0
                pending.append((child, rows[reaches], (probability * share)[reaches]))
        return membership

    def _codes(self, table: Table) -> dict[Name, Array]:
        """Each row's category of every predictor that is split on. Every fault is reported at once."""
        codes = {}
        with Problems() as problems:
            for predictor in dict.fromkeys(split.predictor for split in self.splits.values()):
                with problems.gather():
                    codes[predictor.variable.name] = predictor.encode(table)
        return codes

    def _without_respondents(self) -> Self:
        return replace(super()._without_respondents(), validation=self._validated)

    def _with_labels_of_variables(self) -> Self:
        labels = next((each.labels for each in self.variables if each.name == self.model.target), ())
        return replace(self, classes=labels) if self.classes and len(labels) == len(self.classes) else self

    def _to_save(self, respondents: bool) -> Self:
        if respondents and self.study is not None:
            # Cross-validation needs every predictor, and only those in the tree are saved.
            study = self.study.keeping([self.model.target, *self.columns])
            return replace(self, study=study, validation=self._validated)
        saved = super()._to_save(respondents)
        if respondents:
            return saved
        is_tiny = self.tallies[list(self.leaves), COUNT] < FEWEST_PEOPLE
        refuse_tiny_segments(is_tiny, self.names, f"Raise {keyword('min_child')}.")
        splits = {
            node: replace(split, predictor=split.predictor.shareable())
            for node, split in saved.splits.items()
        }
        return replace(saved, splits=splits)

    def _describe(self) -> Summary:
        segments = counted(self.k, "segment")
        heading = f"CHAID for {self.model.target}: {segments}, cross-validated skill {self.skill:.3f}"
        if self.classes:
            heading += f", accuracy {self.accuracy:.3f} (baseline {self.baseline_accuracy:.3f})"
        return Summary(heading, self.rules().drop(columns="n"), self.warnings)

    def _branches(self, index: pd.Index) -> pd.DataFrame:
        """How each node is reached from its parent."""
        depth = {0: 0}
        rows: dict[int, tuple[int | None, int, str, list[Label], str]] = {0: (None, 0, "", [], "")}
        for node, split in sorted(self.splits.items()):
            predictor = split.predictor
            for child, codes in split.groups.items():
                depth[child] = depth[node] + 1
                answers = " or ".join(predictor.alternatives(codes))
                rows[child] = (
                    node,
                    depth[child],
                    predictor.condition(codes),
                    predictor.categories(codes),
                    answers,
                )
        names = ["parent", "depth", "condition", "categories", "answers"]
        table = pd.DataFrame([rows[node] for node in index], index, names)
        return table.astype({"parent": "Int64"})

    def _split_tests(self) -> pd.DataFrame:
        """Each inner node's predictor, groups and test."""
        rows = {}
        for node, split in sorted(self.splits.items()):
            children = deflated(self.tallies[list(split.groups), None], split.design_effect)
            test = HomogeneityTest.of(children, metric=self.classes is None)
            rows[node] = [
                split.predictor.variable.name,
                [split.predictor.categories(codes) for codes in split.groups.values()],
                test.statistic[0],
                test.df[0],
                np.exp(split.log_p),
                split.multiplier,
                np.exp(split.log_p + np.log(split.multiplier)),
            ]
        statistic = "chi_square" if self.classes else "f"
        names = ["column", "groups", statistic, "df", "p", "bonferroni_multiplier", "p_bonferroni"]
        table = pd.DataFrame(list(rows.values()), list(rows), names)
        if self.roles.clusters is not None:
            table["design_effect"] = [self.splits[node].design_effect for node in rows]
        return table

    def _outcomes(self, nodes: list[int], index: pd.Index) -> pd.DataFrame:
        """These nodes' shares of the target's categories, or their means."""
        means = self.tallies[nodes, TARGET] / self.tallies[nodes, WEIGHT, None]
        if self.classes:
            return pd.DataFrame(means, index, [f"{self.model.target}: {label}" for label in self.classes])
        return pd.DataFrame({"mean": self.origin + self.unit * means[:, 0]}, index)

    def _segment_outcomes(self) -> pd.DataFrame:
        return self._outcomes(list(self.leaves), self.segments)

    def _class_position(self, category: Label | None) -> int:
        """The column of the outcomes that `category` names; by default the last."""
        if category is None:
            return -1
        keys = [answer_key(label) for label in self.classes or ()]
        if answer_key(category) not in keys:
            held = some(self.classes) if self.classes else "numbers"
            raise DataError(f"The target has no category {category!r}. It has {held}.")
        return keys.index(answer_key(category))

    def _conditions(
        self, node: int, allowed: dict[ChaidPredictor, list[int]]
    ) -> Iterator[tuple[int, list[str]]]:
        """Each leaf below `node` with its conditions, given the categories that are `allowed` on the way there.

        A predictor that is split on twice appears once.
        """
        if node not in self.splits:
            several = len(allowed) > 1
            yield (
                node,
                [predictor.condition(codes, among_others=several) for predictor, codes in allowed.items()],
            )
            return
        split = self.splits[node]
        for child, codes in split.groups.items():
            still_allowed = [code for code in codes if code in allowed.get(split.predictor, codes)]
            yield from self._conditions(child, allowed | {split.predictor: still_allowed})


def _gain_table(size: pd.Series, responses: pd.Series, total: float) -> pd.DataFrame:
    """The figures of groups that have this share of the respondents, and these of the `total` responses."""
    rate = responses / size
    return pd.DataFrame({"size": size, "response": rate, "gain": responses / total, "lift": rate / total})
