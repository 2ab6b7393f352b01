"""Parameters in the user's labels and units, as a Dataset and as a table with errors."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name, coordinate
from bayesseg.families.contract import Estimate, Params
from bayesseg.inference.e_step import segment_sizes
from bayesseg.inference.log_posterior import around, batches, slopes
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.patterns import Patterns

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Estimates:
    """Every parameter of a batch, one `Estimate` per name."""

    items: tuple[Estimate, ...]

    @classmethod
    def of(cls, mixture: Mixture, params: Params, shares: Array, order: Sequence[Name] = ()) -> Self:
        """`shares` are the segment sizes of each batch entry. Variables follow `order`, where it names them."""
        found: dict[str, list[Estimate]] = {
            "share": [Estimate("share", "", shares[..., None], [None], None, (0, 1))]
        }
        for part, own in zip(mixture.components, mixture.split(params), strict=True):
            for estimate in part.estimates(own):
                found.setdefault(estimate.parameter, []).append(estimate)
        rank = {name: i for i, name in enumerate(order)}
        return cls(tuple(_joined(pieces, rank) for pieces in found.values()))

    def mean(self) -> Self:
        """Over the batch, as a batch of one."""
        return type(self)(
            tuple(replace(item, values=item.values.mean(0, keepdims=True)) for item in self.items)
        )

    def flat(self) -> Array:
        """Batch by the rows of `table`."""
        return np.concatenate(
            [item.values.swapaxes(1, -1).reshape(len(item.values), -1) for item in self.items], 1
        )

    def bounds(self) -> Array:
        return np.repeat(
            [item.bounds for item in self.items], [item.values[0].size for item in self.items], axis=0
        ).T

    def table(self, segments: Sequence[Name]) -> pd.DataFrame:
        """One row per value, with the columns that say what it is."""
        rows = [
            (item.parameter, variable, level, segment)
            for item in self.items
            for variable, level in zip(item.variables, item.levels or (), strict=True)
            for segment in (segments if item.values.ndim == 3 else [None])
        ]
        return pd.DataFrame(
            rows, columns=["parameter", "variable", "level", "segment"], dtype=object
        ).infer_objects()

    def dataset(self, segments: Sequence[Name], leading: dict[str, int]) -> "xr.Dataset":
        """The batch axis becomes the `leading` dimensions, of which a single point has none."""
        import xarray as xr

        variables: dict[str, Any] = {}
        coords: dict[str, Any] = {
            "segment": coordinate(segments),
            **{dim: range(n) for dim, n in leading.items()},
        }
        for item in self.items:
            values, dims = item.values, [*leading, *(["segment"] if item.values.ndim == 3 else [])]
            if item.dim:
                labels = _entry_labels(item)
                dim = item.dim if coords.get(item.dim, labels) == labels else f"{item.parameter}_{item.dim}"
                coords[dim] = labels
                dims.append(dim)
            shape = (*leading.values(), *values.shape[1 : None if item.dim else -1])
            variables[item.parameter] = (dims, values.reshape(shape).copy())
        return xr.Dataset(variables, coords)


def standard_errors(
    mixture: Mixture, mode: Params, covariance: Array, sample: Patterns, order: Sequence[Name]
) -> Array:
    """Of the flattened estimates, by the delta method from the `covariance` of the free coordinates."""
    free = mixture.unconstrain(mode)[0]

    def flat(points: Array) -> Array:
        params = mixture.constrain(points)
        return Estimates.of(mixture, params, segment_sizes(mixture, params, sample), order).flat()

    jacobian = np.concatenate(
        [slopes(flat(around(free, rows))) for rows in batches(len(free), 2 * len(free))]
    )
    return np.sqrt(np.maximum((jacobian * (covariance @ jacobian)).sum(axis=0), 0))


def _joined(pieces: list[Estimate], rank: dict[Name, int]) -> Estimate:
    uses = Counter(name for piece in pieces for name in set(piece.variables))
    variables = [
        f"{piece.source}: {name}" if uses[name] > 1 and piece.source is not None else name
        for piece in pieces
        for name in piece.variables
    ]
    levels = [level for piece in pieces for level in piece.levels or [None] * len(piece.variables)]
    order = sorted(range(len(variables)), key=lambda i: rank.get(variables[i], math.inf))
    values = np.concatenate([piece.values for piece in pieces], axis=-1)[..., order]
    return replace(
        pieces[0], values=values, variables=[variables[i] for i in order], levels=[levels[i] for i in order]
    )


def _entry_labels(item: Estimate) -> list[Any]:
    """``variable: level``, or just whichever of the two tells the entries apart."""
    pairs = list(zip(item.variables, item.levels or (), strict=True))
    if set(item.variables) == {item.dim} and None not in (item.levels or ()):
        return coordinate(level for _, level in pairs)
    return coordinate(variable if level is None else f"{variable}: {level}" for variable, level in pairs)
