"""What a family supplies. Nothing outside this folder asks which family it has.

A `Family` is what the user writes. From the data it learns a `Part` of the mixture, which holds levels
and scaling but no parameters and no respondents. Parameters and statistics are dicts of arrays with a
leading batch axis.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name
from bayesseg.base.arrays import canonical as canonical
from bayesseg.base.errors import DataError
from bayesseg.base.options import listed
from bayesseg.base.record import Saved
from bayesseg.columns.codebook import numeric_variables
from bayesseg.columns.terms import parts_of
from bayesseg.columns.variable import Variable
from bayesseg.data.answers import Answers
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.families.backend import NUMPY, Backend, Tensor
from bayesseg.families.priors import Prior

type Params = dict[str, Any]
type Priors = Mapping[str, Any]
type Learned = tuple["Part", Any] | None


@dataclass(frozen=True)
class Estimate:
    """A parameter in the user's units. `values` is batch by segments by entries along `dim`.

    Each entry has a variable and a level (or None); with no `dim` there is one entry. A parameter that
    segments share has no segment axis. Intervals stay within `bounds`. `source` tells apart the same variable
    in two parts.
    """

    parameter: str
    dim: str
    values: Array
    variables: Sequence[Name]
    levels: Sequence[Any] | None = None
    bounds: tuple[float, float] = (-math.inf, math.inf)
    source: Name | None = None


@dataclass(frozen=True)
class Nuisance:
    """The classes that a part crosses with the segments (`crossed.py`). Arrays are batch by classes.

    `effects` are in the user's units. `order` lists the classes as they are numbered for the user; it is
    None where they are only the nodes of an integral.
    """

    name: str
    share: Array
    effects: Mapping[str, Array]
    order: Array | None


@dataclass
class Work:
    """What `log_density` leaves for `statistics`, and whether those must serve an update."""

    updating: bool = False
    kept: dict[str, Any] = field(default_factory=dict)


class Family(Saved, ABC):
    """A frozen specification of how some answers depend on the segment."""

    @property
    def person_columns(self) -> tuple[Name, ...]:
        """The indicators it reads from the respondents' table."""
        return ()

    @property
    def declarations(self) -> dict[Name, str | Sequence[Any]]:
        """What choosing this family says of its columns, in the form of ``types=``. By default, numbers."""
        return dict.fromkeys(self.person_columns, "metric")

    @property
    def outcomes(self) -> tuple[Name, ...]:
        """The other columns that it models, from whichever table holds them. No other family may."""
        return ()

    @property
    def variables(self) -> tuple[Name, ...]:
        """What it has parameters for, in the order the user gave."""
        return self.person_columns

    @property
    def task_table(self) -> tuple[str | None, ...]:
        """The name of the task table it reads (None for the only one), or nothing."""
        return ()

    def tables_in(self, study: Study) -> tuple[str | None, ...]:
        """As `task_table`, for a family that can tell only from the study."""
        return self.task_table

    def options(self) -> dict[str, object]:
        """The constructor's arguments that are not at their default, by name, with the positional ones first."""
        chosen = {}
        for option in sorted(fields(self), key=lambda option: option.kw_only is True):  # type: ignore[arg-type]
            default = option.default if option.default_factory is MISSING else option.default_factory()
            value = getattr(self, option.name)
            if option.init and (default is MISSING or value != default):
                chosen[option.name] = value
        return chosen

    @abstractmethod
    def learn(self, study: Study) -> Learned:
        """The part and everyone's encoded answers; None if every column was set aside."""


@dataclass(frozen=True)
class ColumnFamily(Family):
    """A family over columns of the respondents' table."""

    columns: Sequence[Name]

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", listed(self.columns))
        if not self.columns:
            raise DataError(f"{type(self).__name__} needs at least one column.")
        limits.check(len(self.columns), limits.COLUMNS, "Columns in one family", "Choose fewer.")

    @property
    def person_columns(self) -> tuple[Name, ...]:
        return tuple(self.columns)

    def narrowed(self, names: Collection[Name]) -> Self | None:
        """The same family over those of its columns that are in `names`; None if there are none.

        An option that is a dict by column loses the entries of the other columns.
        """
        columns: list[Name] = []
        for column in self.columns:
            kept = tuple(name for name in parts_of(column) if name in names)
            if kept:
                columns.append(kept if len(kept) > 1 else kept[0])
        if not columns:
            return None
        dropped = set(self.person_columns).difference(names)
        changes: dict[str, Any] = {"columns": columns}
        for option, value in self.options().items():
            if isinstance(value, Mapping):
                changes[option] = {name: entry for name, entry in value.items() if name not in dropped}
        return replace(self, **changes)


class Component[Data: Answers, Block](Saved, ABC):
    """Whatever has parameters in a mixture: a family's `Part`, or the latent structure.

    It holds levels and scaling, but no parameter values and no respondents.
    """

    @property
    def person_columns(self) -> tuple[Name, ...]:
        """The columns of the respondents' table that `encode` reads."""
        return ()

    @abstractmethod
    def encode(self, study: Study) -> Answers:
        """Everyone's answers, as compact arrays."""

    @abstractmethod
    def block(self, answers: Any, dtype: Any) -> Any:
        """Some respondents' answers as the arrays that the density works on, singly or in tuples."""

    @abstractmethod
    def priors(self, k: int, strength: float) -> dict[str, Prior]:
        """The named parameters, in standardised units. At strength 0 every prior is flat."""

    def natural(self, xp: Backend, params: Params) -> Params:
        """Whatever the density needs that is the same for every block."""
        return params

    @abstractmethod
    def statistics(self, natural: Params, block: Any, membership: Array, work: Work) -> Params:
        """Sums over the block, weighted by `membership`, that add up over blocks."""

    @abstractmethod
    def update(self, params: Params, statistics: Params, priors: Priors) -> Params:
        """The M-step, or a Newton step towards it."""

    @abstractmethod
    def gradient(self, params: Params, statistics: Params) -> Params:
        """Of the log-likelihood, in each parameter's own coordinates."""

    @abstractmethod
    def estimates(self, params: Params) -> list[Estimate]:
        """The parameters as the user should see them. The batch axis is kept."""

    def extent(self, block: Any) -> int:
        """How many numbers per segment the density works through, if more than the respondents."""
        return 0


class Part[Data: Answers, Block](Component[Data, Block]):
    """One additive term of the log density of respondents by segments."""

    # Whether it assumes a distribution's shape, so that segments may arise only to bend that shape.
    assumes_shape: ClassVar[bool] = False
    # Whether its columns are counts or amounts, and so no ratings however few their values.
    holds_quantities: ClassVar[bool] = False

    @property
    def task_columns(self) -> tuple[Name, ...]:
        return ()

    def variables(self, table: Table) -> list[Variable]:
        """What it takes each of its `person_columns` to hold. By default, numbers."""
        return numeric_variables(table, self.person_columns, quantities=self.holds_quantities)

    @abstractmethod
    def log_density(self, xp: Backend, natural: Params, block: Any, work: Work) -> Tensor:
        """(..., segments, respondents), with every constant included and 0 for no answers."""

    def simulate(self, params: Params, like: Any, segment: Array, rng: np.random.Generator) -> Answers:
        """Complete answers to the questions of `like`, from unbatched `params` and each person's segment.

        A family without it can be fitted, but not checked against data simulated from the fit.
        """
        raise NotImplementedError(f"{type(self).__name__} has no simulate method, which this needs.")

    def with_invalid_tasks(self, policy: str) -> Self:
        """A copy that treats invalid tasks by this `policy`, if it reads tasks."""
        return self

    def shuffled(
        self, params: Params, shares: Array, answers: Any, rng: np.random.Generator
    ) -> Answers | None:
        """The answers with their shape kept and the segments of a mode undone; None if they cannot be."""
        return None if self.task_columns else answers.shuffled(rng)

    def decode(self, answers: Any) -> dict[Name, Any]:
        """Answers as columns of the respondents' table."""
        return {}

    def decode_tasks(self, answers: Any, study: Study) -> dict[str, tuple[pd.DataFrame, Array]]:
        """Answers as rows of `study`'s task table, by its name, with each row's respondent."""
        return {}

    def indicators(self, answers: Any) -> dict[Name, Any]:
        """What to check the model on, by respondent: floats with NaN, or a `pd.Categorical` of levels."""
        return dict(zip(self.person_columns, answers.table().T, strict=True))

    def group_of(self, indicator: Name) -> Name | None:
        """A label shared by indicators that may depend on each other within a segment.

        None marks one that may depend on anything. By default the whole part is one group.
        """
        return ""

    def answer_probabilities(self, params: Params) -> dict[Name, Array]:
        """For indicators with levels: batch by segments by levels."""
        return {}

    def nuisance(self, params: Params) -> Nuisance | None:
        """The classes that `log_density` sums out, if any."""
        return None

    def patterns(self, answers: Any) -> float:
        """How many different sets of answers are possible, which bounds what they can identify."""
        return math.inf

    def collapsed(self, params: Params, priors: Priors) -> Array | bool:
        """For each batch entry, whether a segment has shrunk onto a spike of the likelihood."""
        return False

    def notices(self, params: Params, priors: Priors) -> list[str]:
        """What the user should be told about a mode (a batch of one)."""
        return []


class LinearPart[Data: Answers](Part[Data, Array]):
    """A part whose log density is coefficients times fixed features.

    Its block is features by respondents, in which a missing answer is all zeros. Its one statistic,
    ``"sums"``, is segments by features.
    """

    @abstractmethod
    def coefficients(self, xp: Backend, params: Params) -> Tensor:
        """(..., segments, features)."""

    def natural(self, xp: Backend, params: Params) -> Params:
        return {"coefficients": self.coefficients(xp, params)}

    def log_density(self, xp: Backend, natural: Params, block: Any, work: Work) -> Tensor:
        return xp.dot(natural["coefficients"], block)

    def statistics(self, natural: Params, block: Any, membership: Array, work: Work) -> Params:
        return {"sums": NUMPY.dot(membership, block.T)}

    def group_of(self, indicator: Name) -> Name | None:
        return indicator


def draw_from(probabilities: Array, rng: np.random.Generator) -> Array:
    """One position along the last axis for every row of probabilities."""
    cumulative = probabilities.cumsum(axis=-1)
    return (rng.random((*cumulative.shape[:-1], 1)) * cumulative[..., -1:] > cumulative).sum(axis=-1)
