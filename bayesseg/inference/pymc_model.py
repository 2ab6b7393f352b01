"""The mixture as a PyMC model, built from the same family code that EM runs."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import TensorVariable as Tensor

from bayesseg.base.arrays import Array, coordinate
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.data.answers import Answers
from bayesseg.families.contract import Params, Work
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.patterns import Patterns
from bayesseg.inference.pymc_backend import Symbolic
from bayesseg.inference.simulation import simulate

type PriorMakers = Mapping[str, Callable[[str, tuple[str, ...]], Tensor]]

_only_if = CheckAndRaise(
    DataError,
    "This model's likelihood holds the answers that it was built from, and cannot be evaluated at others. "
    "Build a model of the new data with to_pymc(data, k=...), or score it with predict_proba.",
)


def build(
    mixture: Mixture,
    sample: Patterns,
    patterns: Array,
    weights: Array,
    respondents: Sequence[Hashable],
    priors: PriorMakers | None,
) -> pm.Model:
    """A model with one observed term, in ``answers``, for each of the `respondents`.

    `patterns` and `weights` are theirs. The observed values are the encoded answers side by side, with NaN
    in the gaps. The likelihood holds them as constants, and raises an error at any other value.
    """
    free = [name for name, prior in mixture.priors.items() if prior.size]
    if unknown := [name for name in priors or {} if name not in free]:
        raise DataError(f"priors= names {some(unknown)}, but the model's parameters are {some(free, 30)}.")
    observed = _side_by_side([answers.take(patterns) for answers in sample.answers])

    # PyMC hands both functions the three inputs of ``answers``: the log-likelihoods, all parameters as one
    # vector, and a row of zeros that tells it the number of columns.
    def logp(value: Tensor, log_likelihood: Tensor, flat_params: Tensor, row: Tensor) -> Tensor:
        same = pt.eq(value, observed) | (pt.isnan(value) & np.isnan(observed))
        return _only_if(log_likelihood, same.all())

    def draw(
        log_likelihood: Array, flat_params: Array, row: Array, rng: np.random.Generator, size: object = None
    ) -> Array:
        answers, _ = simulate(mixture, _unflattened(mixture, flat_params), sample, patterns, rng, gaps=True)
        return _side_by_side(answers)

    with pm.Model(coords={"respondent": respondents, "answer_column": range(observed.shape[1])}) as model:
        params = _variables(model, mixture, priors or {})
        pm.CustomDist(
            "answers",
            _log_likelihood(mixture, params, sample)[patterns] * weights,
            pt.concatenate([value.ravel() for value in params.values()]),
            np.zeros(observed.shape[1]),
            logp=logp,
            random=draw,
            signature="(),(p),(c)->(c)",
            # As a tensor, or PyMC would make a free variable of every gap.
            observed=pt.constant(observed),
            dims=("respondent", "answer_column"),
        )
    return model


def _variables(model: pm.Model, mixture: Mixture, replacements: PriorMakers) -> dict[str, Tensor]:
    """Add each parameter to the model, under its own prior or the user's replacement."""
    params = {}
    for name, prior in mixture.priors.items():
        dims = tuple(mixture.dims[name])
        for dim, labels in mixture.dims[name].items():
            if dim not in model.coords:
                model.add_coord(dim, coordinate(labels))
        if not prior.size:
            value = pm.Deterministic(name, pt.as_tensor(prior.neutral(1)[0]), dims=dims)
        elif name in replacements:
            value = replacements[name](name, dims)
            if getattr(value, "name", None) != name or model.named_vars_to_dims.get(name) != dims:
                raise DataError(f"priors[{name!r}] must return a PyMC variable made with (name, dims=dims).")
        else:
            value = prior.variable(pm, name, dims)
        params[name] = pt.specify_shape(value, prior.shape)
    return params


def _log_likelihood(mixture: Mixture, params: dict[str, Tensor], sample: Patterns) -> Tensor:
    """Each pattern's log-likelihood, by the same calls as a tile of the E-step."""
    xp = Symbolic()
    covariates, *blocks = sample.expand(slice(0, len(sample)), np.float64)
    log_density: Tensor = sum(
        part.log_density(xp, part.natural(xp, part_params), block, Work())
        for (part, part_params, _), block in zip(mixture.by_part(params), blocks, strict=True)
    )
    natural = mixture.structure.natural(xp, mixture.of_structure(params))
    _, log_likelihood = mixture.structure.posterior(xp, natural, covariates, log_density, Work())
    return log_likelihood


def _unflattened(mixture: Mixture, flat_params: Array) -> Params:
    """A batch of one, from all the parameters end to end."""
    ends = np.cumsum([math.prod(prior.shape) for prior in mixture.priors.values()])
    pieces = np.split(flat_params.ravel()[: ends[-1]], ends[:-1])
    return {
        name: piece.reshape(1, *prior.shape)
        for (name, prior), piece in zip(mixture.priors.items(), pieces, strict=True)
    }


def _side_by_side(answers: Sequence[Answers]) -> Array:
    """Every part's answers as floats, of shape (respondents, answer columns)."""
    return np.concatenate([part_answers.table() for part_answers in answers], axis=1, dtype=float)
