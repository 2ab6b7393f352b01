"""The attributes of alternatives as columns of numbers: None, constants, blanks and interactions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name, canonical
from bayesseg.base.errors import Problems
from bayesseg.base.record import Saved
from bayesseg.base.wording import some
from bayesseg.columns.levels import Levels
from bayesseg.columns.terms import Term, columns_of, level_codes, parts_of
from bayesseg.data.column import Column
from bayesseg.data.table import Table

NONE = Term(("(none)",), (None,))
# A numeric attribute with more values than this is described by its lowest and highest alone.
_LISTED = 12
_BLANK = "(blank)"


def blank_term(name: Name) -> Term:
    return Term((f"{name} {_BLANK}",), (None,))


@dataclass(frozen=True, eq=False)
class Attributes(Saved, kind="attributes"):
    """How the rows of a task table are coded.

    Attributes
    ----------
    named
        The terms that the user asked for, constants included.
    described
        The columns that are all blank on a None row.
    partial
        The columns that may be blank on other rows, each with the number that stands in if it is numeric.
    blanks
        Those of them whose absence has a part-worth of its own.
    none
        Whether there is a None alternative, whose constant is the last coefficient.
    zeros_are_none
        Whether the study had instead a row of zeros in every task.
    dummies
        In such a study, the 0/1 columns of which every product has just one: the levels of one attribute.
    tested, means
        The values that each numeric column took among the products, and their mean.
    """

    named: tuple[Term, ...]
    described: tuple[Name, ...]
    partial: Mapping[Name, float]
    blanks: tuple[Name, ...]
    none: bool
    zeros_are_none: bool = False
    dummies: tuple[Name, ...] = ()
    tested: Mapping[Name, tuple[float, ...]] = field(default_factory=dict)
    means: Mapping[Name, float] = field(default_factory=dict)

    @classmethod
    def learn(
        cls, table: Table, names: Sequence[Name], constants: Name | None, partial: Iterable[Name]
    ) -> Self:
        """With a None and every possible blank term, for `units.identified` to pare down."""
        names = canonical([*names, *([] if constants is None or constants in names else [constants])])
        table.mark_design(columns_of(names))
        with Problems() as problems:
            for name in columns_of(names):
                with problems.gather():
                    table.column(name)
        main = [name for name in names if len(parts_of(name)) == 1] or columns_of(names)
        described = columns_of(name for name in main if name != constants) or columns_of(names)
        partial = tuple(canonical(list(partial)))
        nothing = _all_blank(table, described)
        if partial and constants is not None and _are_named(table.column(constants), nothing):
            described, nothing = (*described, constants), _all_blank(table, (*described, constants))
        levels: dict[Name, Levels | None] = {}
        with Problems() as problems:
            for name in columns_of(names):
                with problems.gather():
                    own = table if name in described else _products(table, name, nothing)
                    nominal = name == constants
                    levels[name] = (
                        Levels.learn(own, name, codes=True) if nominal else Term.designed(own, name).levels[0]
                    )
        terms = tuple(Term(parts_of(name), tuple(levels[part] for part in parts_of(name))) for name in names)
        width = sum(term.width for term in terms)
        limits.check(width, limits.COEFFICIENTS, "Part-worths per segment", "Use fewer attributes or levels.")
        return cls(terms, described, dict.fromkeys(partial, 0.0), partial, True)

    @property
    def terms(self) -> tuple[Term, ...]:
        return (*self.named, *map(blank_term, self.blanks), *([NONE] * self.none))

    @property
    def levels(self) -> dict[Name, Levels | None]:
        return {name: own for term in self.named for name, own in zip(term.columns, term.levels, strict=True)}

    @property
    def width(self) -> int:
        return sum(term.width for term in self.terms)

    def positions(self) -> dict[Term, Array]:
        """Where each term's coefficients lie."""
        ends = np.cumsum([term.width for term in self.terms])
        return {term: np.arange(end - term.width, end) for term, end in zip(self.terms, ends, strict=True)}

    def encode(self, table: Table) -> tuple[Array, Array]:
        """Coefficients by rows, and which rows show a level that has no part-worth."""
        table.mark_design(self.levels)
        nothing = _all_blank(table, self.described) & self.none
        parts, blanks, unknown = {}, {}, np.zeros(len(table), bool)
        remedy = (
            "Fill them in. A None alternative is blank in every attribute; "
            "for partial profiles or alternative-specific attributes, pass partial=True."
        )
        with Problems() as problems:
            for name, levels in self.levels.items():
                with problems.gather():
                    column = table.column(name)
                    blanks[name] = _is_blank(column) & ~nothing
                    if name not in self.partial:
                        column.refuse(blanks[name], "has blank attributes", remedy)
                    if levels is None:
                        absent = nothing | blanks[name]
                        parts[name] = np.where(absent, self.partial.get(name, 0.0), column.numbers)[None]
                        continue
                    if name in self.described:
                        codes = levels.encode(table)
                    else:
                        codes = np.full(len(table), -1)
                        codes[~nothing] = levels.encode(_products(table, name, nothing))
                    unknown |= (codes < 0) & ~blanks[name] & ~nothing
                    parts[name] = level_codes(levels, codes, 0.0)
        return self._assembled(parts, blanks, nothing), unknown

    @property
    def tested_levels(self) -> list[tuple[Name, Any]]:
        """Each column with each of its levels or values."""
        pairs = [
            (name, value)
            for name, levels in self.levels.items()
            for value in (self.tested[name] if levels is None else levels.labels)
            if name not in self.dummies
        ]
        pairs += [(" / ".join(map(str, self.dummies)), name) for name in self.dummies]
        return pairs + [(name, _BLANK) for name in self.blanks if self.levels[name]]

    def profiles(self, pairs: Sequence[tuple[Name, Any]]) -> Array:
        """Rows by coefficients: for each column and level, a product that is average in all else."""
        parts, blanks = {}, {}
        for name, levels in self.levels.items():
            if name in self.dummies:
                picked = [v if n not in self.levels else None for n, v in pairs]
                parts[name] = np.array([[1 / len(self.dummies) if v is None else v == name for v in picked]])
            elif levels is None:
                parts[name] = np.array([[value if n == name else self.means[name] for n, value in pairs]])
            else:
                codes = [levels.labels.index(v) if n == name and v in levels.labels else -1 for n, v in pairs]
                parts[name] = level_codes(levels, np.array(codes), 0.0)
            blanks[name] = np.array([pair == (name, _BLANK) for pair in pairs])
        return self._assembled(parts, blanks, np.zeros(len(pairs), bool)).T

    def with_values(self, table: Table, rows: Array) -> Self:
        """With the values that the numeric columns take in these rows, which are the fitted products."""
        tested, means = {}, {}
        for name in (name for name, levels in self.levels.items() if levels is None):
            values, counts = np.unique(table.column(name).numbers[rows], return_counts=True)
            values, counts = values[~np.isnan(values)], counts[~np.isnan(values)]
            # A level of a design is shown often, so a price of 999 is no missing code.
            if len(values) and (values[0] < 0 or counts[-1] < 0.02 * counts.sum()):
                table.column(name).refuse_sentinels(scale=False)
            if 2 < len(values) <= _LISTED and (values == np.arange(1, len(values) + 1)).all():
                table.note(
                    f"The attribute {name!r} ({some(values.astype(int), _LISTED)}) was taken as a number. "
                    "If its values are only codes, list it in categorical=."
                )
            tested[name] = tuple((values if len(values) <= _LISTED else values[[0, -1]]).tolist())
            means[name] = float(values @ counts / max(counts.sum(), 1))
        return replace(self, tested=tested, means=means)

    def _assembled(self, parts: Mapping[Name, Array], blanks: Mapping[Name, Array], nothing: Array) -> Array:
        pieces = [term.product([parts[name] for name in term.columns]) for term in self.named]
        x = np.concatenate(
            [*pieces, *(blanks[name][None] for name in self.blanks), *([nothing[None]] * self.none)]
        )
        if any(self.partial.values()) and self.none:
            x[:-1] *= ~nothing
        return x


def level_index(pairs: Sequence[tuple[Name, Any]]) -> pd.MultiIndex:
    """Attributes and their levels, kept as they are although numbers and text mix."""
    columns = [pd.Index([pair[i] for pair in pairs], dtype=object).factorize() for i in (0, 1)]
    levels, codes = [own for _, own in columns], [own for own, _ in columns]
    return pd.MultiIndex(levels, codes, names=["attribute", "level"])


def _is_blank(column: Column) -> Array:
    return np.isnan(column.numbers) if column.holds_numbers() else column.distinct.codes < 0


def _all_blank(table: Table, names: Iterable[Name]) -> Array:
    return np.all([_is_blank(table.column(name)) for name in names], axis=0)


def _are_named(constants: Column, rows: Array) -> bool:
    """Whether the blank `rows` are several alternatives with names of their own, and so no single None."""
    codes = constants.distinct.codes
    return len(np.setdiff1d(codes[rows], np.append(codes[~rows], -1))) > 1


def _products(table: Table, name: Name, nothing: Array) -> Table:
    """One column without the None rows, where it may hold a label that no product has."""
    if not nothing.any():
        return table
    frame = table.frame.loc[~nothing, [name] if name in table else []]
    weights = None if table.weights is None else table.weights[~nothing]
    return replace(table, frame=frame, rows=table.rows[~nothing], weights=weights, _columns={})
