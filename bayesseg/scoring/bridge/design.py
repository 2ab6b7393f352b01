"""A customer table's columns as the numbers that a bridge's models take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.base.record import Saved
from bayesseg.columns.variable import Variable

# A term's form is one of these, or else the position of the level that it indicates.
_VALUE = -1
_LOGARITHM = -2
_GAP = -3
# Numbers are winsorised at these quantiles of the base, so that no wild value decides a customer's segment.
_LOWEST = 0.001
_HIGHEST = 0.999
# A number also enters by its logarithm if its upper tail is this many times as long as its lower one.
_SKEWED = 3
# That term is ``0.7 ln(x + 0.05)``, for x in standard deviations above the lowest value: finite at 0, and on
# about the scale of the other terms.
_LOG_FACTOR = 0.7
_LOG_OFFSET = np.float32(0.05)
# Only the commonest levels get a term. A rarer one has too few users to learn from.
_MOST_LEVELS = 40
# With fewer gaps than this among the users, trees would send gaps to an arbitrary side.
_FEWEST_GAPS = 10
# A chunk's terms take about 4 MB, unless that would leave it too few people to be worth a call.
_CHUNK_CELLS = 500_000
_LEAST_CHUNK = 2048


@dataclass(frozen=True, eq=False)
class BridgeDesign(Saved, kind="bridge_design"):
    """Turns the variables' values into *codes*, which trees take, and those into the linear model's *terms*.

    A code is a standardised number or a level's position, with NaN for a gap.

    Attributes
    ----------
    scaling : ndarray, shape (variables, 4)
        The lowest and highest value that counts, the median and the standard deviation.
    filling : ndarray, shape (variables,)
        For trees, the code that stands in for a gap, or NaN where enough users had gaps to learn from them.
    owner, form, mean : ndarray, shape (terms,)
        Each term's variable, what it is, and its mean among the users.
    """

    variables: tuple[Variable, ...]
    scaling: Array
    filling: Array
    owner: Array
    form: Array
    mean: Array

    @classmethod
    def learn(cls, variables: Sequence[Variable], users: Sequence[Array], base: Sequence[Array]) -> Self:
        """From each variable's values among the `users` and in the `base`."""
        codings = list(map(_coding, variables, users, base))
        form = np.concatenate([coding.forms for coding in codings])
        uncentred = cls(
            variables=tuple(variables),
            scaling=np.array([coding.scaling for coding in codings], float),
            filling=np.array([coding.filling for coding in codings]),
            owner=np.repeat(np.arange(len(codings)), [len(coding.forms) for coding in codings]),
            form=form,
            mean=np.zeros(len(form)),
        )
        terms = uncentred.terms(uncentred.codes(users), fill=np.nan)
        answers = np.maximum((~np.isnan(terms)).sum(axis=1), 1)
        return replace(uncentred, mean=np.nansum(terms, axis=1, dtype=float) / answers)

    @property
    def columns(self) -> tuple[Name, ...]:
        return tuple(variable.name for variable in self.variables)

    def codes(self, values: Sequence[Array], rows: slice = slice(None)) -> Array:
        """The codes of these `rows`, of shape (variables, people)."""
        codes = np.empty((len(values), len(values[0][rows])), np.float32)
        for number, variable in enumerate(self.variables):
            given = values[number][rows]
            if variable.levels is None:
                low, high, median, sd = self.scaling[number]
                codes[number] = (given.clip(low, high) - median) / sd
            else:
                codes[number] = np.where(given < 0, np.float32(np.nan), given)
        return codes

    def chunks(self, values: Sequence[Array]) -> Iterator[tuple[slice, Array]]:
        """`codes` for everyone, few enough at a time that memory does not grow with the base."""
        size = max(_LEAST_CHUNK, _CHUNK_CELLS // len(self.form))
        for start in range(0, len(values[0]), size):
            rows = slice(start, start + size)
            yield rows, self.codes(values, rows)

    def terms(self, codes: Array, fill: float = 0.0) -> Array:
        """Terms of shape (terms, people), centred on the users.

        A gap has its own term, and puts the variable's other terms at `fill`: by default their mean.
        """
        terms = np.empty((len(self.form), codes.shape[1]))
        for row, (number, form) in enumerate(zip(self.owner, self.form, strict=True)):
            if form == _VALUE:
                terms[row] = codes[number]
            elif form == _LOGARITHM:
                low, _, median, sd = self.scaling[number]
                above_lowest = np.maximum(codes[number] + np.float32((median - low) / sd), 0)
                terms[row] = _LOG_FACTOR * np.log(above_lowest + _LOG_OFFSET)
            elif form == _GAP:
                terms[row] = np.isnan(codes[number])
            else:
                terms[row] = codes[number] == form
        terms -= self.mean[:, None]
        gaps = np.isnan(codes)
        if gaps.any():
            terms[gaps[self.owner] & (self.form != _GAP)[:, None]] = fill
        return terms

    def for_trees(self, codes: Array) -> Array:
        """The codes with their `filling`, of shape (people, variables)."""
        filled = np.where(np.isnan(codes), self.filling.astype(np.float32)[:, None], codes)
        return np.ascontiguousarray(filled.T)


class _VariableCoding(NamedTuple):
    """One variable's part of a `BridgeDesign`."""

    scaling: tuple[float, float, float, float]
    filling: float
    forms: list[int]


def _coding(variable: Variable, users: Array, base: Array) -> _VariableCoding:
    if variable.levels is None:
        user_gaps = np.isnan(users)
        base_gaps = np.isnan(base)
        scaling, usual_code, forms = _number_coding(base[~base_gaps])
    else:
        user_gaps = users < 0
        base_gaps = base < 0
        scaling, usual_code, forms = _level_coding(len(variable.labels), users, base)
    if user_gaps.any() or base_gaps.any():
        forms.append(_GAP)
    return _VariableCoding(scaling, np.nan if user_gaps.sum() >= _FEWEST_GAPS else usual_code, forms)


def _number_coding(numbers: Array) -> _VariableCoding:
    """The coding of a number without gaps. Its usual code is 0, the median."""
    low, median, high = np.quantile(numbers, [_LOWEST, 0.5, _HIGHEST])
    if high <= low:
        low = numbers.min()
        high = numbers.max()
    sd = (numbers.clip(low, high) - median).std() or 1.0
    is_skewed = high - median > _SKEWED * (median - low)
    return _VariableCoding((low, high, median, sd), 0, [_VALUE, _LOGARITHM] if is_skewed else [_VALUE])


def _level_coding(n_levels: int, users: Array, base: Array) -> _VariableCoding:
    """The coding of levels without gaps. Their usual code is the users' commonest."""

    def shares(levels: Array) -> Array:
        return np.bincount(levels[levels >= 0], minlength=n_levels) / len(levels)

    commonest = np.argsort(-np.maximum(shares(users), shares(base)), kind="stable")[:_MOST_LEVELS]
    return _VariableCoding((0, n_levels, 0, 1), int(shares(users).argmax()), commonest.tolist())
