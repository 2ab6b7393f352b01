"""NUTS and ADVI on the PyMC model, in coordinates that make its posterior nearly a standard normal."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pytensor.compile.mode import Mode
from pytensor.graph.replace import graph_replace

from bayesseg.base.arrays import Array
from bayesseg.base.progress import Progress
from bayesseg.families.contract import Params
from bayesseg.inference.log_posterior import STEP, slopes
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.normal import BlockNormal

# For graphs that run once, where compiling would cost more than it saves.
_UNCOMPILED = Mode(linker="py", optimizer=None)
_WHITENED = "whitened"
_ADVI_STAGES = ((3000, 0.01), (2000, 0.002), (2000, 0.0004))


def frame_of_normal(model: Any, mixture: Mixture, normal: BlockNormal) -> tuple[Array, Array]:
    """The normal's mean, and a square root of its covariance, in PyMC's own unconstrained coordinates."""
    steps = STEP * normal.offsets(np.eye(len(normal.mean)))
    points = _unconstrained(
        model, mixture.constrain(normal.mean + np.concatenate([0 * steps[:1], steps, -steps]))
    )
    return points[0], slopes(points[1:]).T


def frame_of_mode(
    model: Any, initvals: dict[str, Array], replaced: Collection[str], n: float
) -> tuple[Array, Array]:
    """The mode and a rough scale, for when the normal does not describe the model.

    A parameter whose new prior rules out the mode starts from that prior's own centre.
    """
    with pytensor.config.change_flags(mode=_UNCOMPILED), np.errstate(all="ignore"):
        possible = {
            name: value
            for name, value in initvals.items()
            if model[name] in model.free_RVs
            and (name not in replaced or pm.logp(model[name], value).sum().eval() != -np.inf)
        }
        point = make_initial_point_fn(model=model, overrides=possible, jitter_rvs=set())(0)
    centre = np.concatenate([point[value.name].ravel() for value in model.value_vars])
    return centre, np.full(len(centre), min(0.2, 3 / n**0.5))


def whitened(model: Any, centre: Array, scale: Array) -> Any:
    """The same posterior over one vector z, with ``centre + scale z`` as the model's free values."""
    with pytensor.config.change_flags(mode=_UNCOMPILED):
        point = make_initial_point_fn(model=model, jitter_rvs=set())(0)
    named = [*model.free_RVs, *model.deterministics]
    graphs = [model.logp(), *model.replace_rvs_by_values(named)]
    with pm.Model(coords=model.coords) as wrapper:
        z = pm.Flat(_WHITENED, shape=len(centre))
        free, end, replacements = centre + (pt.dot(scale, z) if scale.ndim == 2 else scale * z), 0, {}
        for value in model.value_vars:
            start, end = end, end + point[value.name].size
            replacements[value] = value.type.filter_variable(free[start:end].reshape(point[value.name].shape))
        density, *values = graph_replace(graphs, replacements, strict=False)
        pm.Potential("density", density)
        for variable, value in zip(named, values, strict=True):
            pm.Deterministic(variable.name, value, dims=model.named_vars_to_dims.get(variable.name))
    return wrapper


def nuts(model: Any, draws: int, chains: int, seed: int, tailored: bool) -> Any:
    """Draws of a `whitened` model. If it is `tailored` to the posterior, there is little left to adapt."""
    import nutpie

    with Progress("Compiling", chains * draws, slow=True) as progress:
        progress.advance(0)
        compiled = nutpie.compile_pymc_model(model)
        done = 0

        def report(states: list[Any]) -> None:
            nonlocal done
            now = sum(draws * state.finished_draws / max(state.total_draws, 1) for state in states)
            progress.advance(now - done, "Sampling")
            done = now

        options = {"tune": 150} if tailored else {"tune": 500, "adaptation": "low_rank"}
        trace = nutpie.sample(
            compiled,
            draws=draws,
            chains=chains,
            seed=seed,
            save_warmup=False,
            progress_bar=False,
            progress_callback=report,
            **options,
        )
    if trace.posterior.sizes["draw"] < draws:
        # nutpie swallows Ctrl-C and returns the draws so far.
        raise KeyboardInterrupt
    return _without_z(trace)


def advi(model: Any, draws: int, seed: int) -> tuple[Any, Array]:
    """Draws from PyMC's full-rank ADVI on a `whitened` model, and the loss at each step of its last stage."""
    size, rate = model[_WHITENED].type.shape[0], pytensor.shared(0.0)
    # Each step jiggles every entry of the factor, so a wide one needs smaller steps.
    caution = min(1.0, 5 / size**0.5)
    with model, Progress("ADVI", len(_ADVI_STAGES), slow=True) as progress:
        progress.advance(0)
        inference = pm.FullRankADVI(random_seed=seed)
        step = inference.objective.step_function(score=True, obj_optimizer=pm.adam(learning_rate=rate))
        for steps, learning_rate in _ADVI_STAGES:
            rate.set_value(learning_rate * caution)
            losses = np.array([step() for _ in range(steps)])
            progress.advance()
        return _without_z(inference.approx.sample(draws, random_seed=seed)), losses


def _unconstrained(model: Any, params: Params) -> Array:
    pieces = []
    for value in model.value_vars:
        variable = model.values_to_rvs[value]
        transform, batch = model.rvs_to_transforms[variable], params[variable.name]
        if transform is not None:
            batch = transform.forward(pt.as_tensor(batch), *variable.owner.inputs).eval(mode=_UNCOMPILED)
        pieces.append(batch.reshape(len(batch), -1))
    return np.concatenate(pieces, axis=1)


def _without_z(trace: Any) -> Any:
    trace["posterior"] = trace.posterior.to_dataset().drop_vars(_WHITENED)
    return trace
