"""The mixture as a PyMC model, built from the same family code that EM runs."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesseg.base.arrays import Array, coordinate
from bayesseg.base.errors import DataError
from bayesseg.base.wording import some
from bayesseg.families.contract import Params, Work
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.patterns import Patterns
from bayesseg.inference.pymc_backend import Symbolic
from bayesseg.inference.simulation import simulate

type PriorMakers = Mapping[str, Callable[[str, tuple[str, ...]], Any]]


def build(
    mixture: Mixture,
    sample: Patterns,
    patterns: Array,
    weights: Array,
    respondents: Sequence[Any],
    priors: PriorMakers | None,
) -> Any:
    """A model with one observed term, in ``answers``, for each of the `respondents`.

    `patterns` and `weights` are theirs. The observed values are the encoded answers side by side, with 0
    in the gaps. The likelihood holds them as constants, so new data needs a new model.
    """
    free = [name for name, prior in mixture.priors.items() if prior.size]
    if unknown := [name for name in priors or {} if name not in free]:
        raise DataError(f"priors= names {some(unknown)}, but the model's parameters are {some(free, 30)}.")
    observed = _side_by_side([answers.take(patterns) for answers in sample.answers])

    def draw(_: Array, flat: Array, __: Array, rng: np.random.Generator, size: Any = None) -> Array:
        ends = np.cumsum([math.prod(prior.shape) for prior in mixture.priors.values()])
        pieces = zip(mixture.priors.items(), np.split(flat.ravel()[: ends[-1]], ends[:-1]), strict=True)
        params = {name: piece.reshape(1, *prior.shape) for (name, prior), piece in pieces}
        return _side_by_side(simulate(mixture, params, sample, patterns, rng, gaps=True)[0])

    with pm.Model(coords={"respondent": respondents, "answer_column": range(observed.shape[1])}) as model:
        params = _variables(model, mixture, priors or {})
        pm.CustomDist(
            "answers",
            _log_likelihood(mixture, params, sample)[patterns] * weights,
            pt.concatenate([value.ravel() for value in params.values()]),
            np.zeros(observed.shape[1]),
            logp=lambda value, log_likelihood, *_: log_likelihood,
            random=draw,
            signature="(),(p),(c)->(c)",
            observed=observed,
            dims=("respondent", "answer_column"),
        )
    return model


def _variables(model: Any, mixture: Mixture, replacements: PriorMakers) -> Params:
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


def _log_likelihood(mixture: Mixture, params: Params, sample: Patterns) -> Any:
    """Each pattern's log-likelihood, by the same calls as a tile of the E-step."""
    xp, structure = Symbolic(), mixture.structure
    covariates, *blocks = sample.expand(slice(0, len(sample)), np.float64)
    log_density = sum(
        part.log_density(xp, part.natural(xp, own), block, Work())
        for (part, own, _), block in zip(mixture.by_part(params), blocks, strict=True)
    )
    natural = structure.natural(xp, mixture.of_structure(params))
    return structure.posterior(xp, natural, covariates, log_density, Work())[1]


def _side_by_side(answers: Sequence[Any]) -> Array:
    return np.nan_to_num(np.concatenate([each.table() for each in answers], axis=1))
