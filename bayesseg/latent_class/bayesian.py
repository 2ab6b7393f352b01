"""The model's own posterior: variational, sampled, or from the user's own draws."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice
from bayesseg.base.remedies import either, keyword
from bayesseg.base.wording import counted, some
from bayesseg.families.contract import Params
from bayesseg.inference.log_posterior import LogPosterior
from bayesseg.inference.loo import FEWEST_DRAWS
from bayesseg.inference.normal import BlockNormal
from bayesseg.inference.patterns import Patterns
from bayesseg.inference.posterior import Posterior
from bayesseg.inference.quality import spread_ratio
from bayesseg.inference.variational import FULL_COVARIANCE_UP_TO, fit_normal
from bayesseg.latent_class.estimates import Estimates
from bayesseg.latent_class.options import Options, require_prior
from bayesseg.latent_class.problem import Problem
from bayesseg.latent_class.solution import Solution

MODEL_GROUP = "model_posterior"
_DRAWS = 1000
# Past these a variational fit is called poor (`inference/quality.py`; checked by `benchmarks/posterior.py`).
_WORST_MISFIT = 0.15
_WORST_SPREAD = 1.25
# Vehtari et al. (2021) ask for 1.01 and 400. These are laxer, as they apply to the worst of many parameters.
_WORST_R_HAT = 1.02
_LEAST_ESS = 200
# In log posterior: an optimum further below the best has under 1% of its density.
RIVAL_WITHIN = 5.0
_STATISTICS = ("diverging", "energy", "depth", "n_steps", "step_size", "logp")


def variational(
    solution: Solution, problem: Problem, rng: np.random.Generator, draws: int | None = None
) -> Posterior:
    """Draws from a normal approximation to the posterior."""
    normal, quality = _normal(solution, problem.sample, rng)
    free = normal.mean + normal.offsets(rng.standard_normal((draws or _DRAWS, len(normal.mean))))
    values = solution.mixture.constrain(free)
    notices = (*_quality_notice(quality), *_rival_notice(solution))
    return Posterior.of(
        solution.mixture,
        problem.sample,
        problem.complex_design,
        solution.mode,
        values,
        quality=quality,
        warnings=notices,
    )


def sampled(solution: Solution, problem: Problem, options: Options, rng: np.random.Generator) -> Posterior:
    """Draws by the method in `options`, which starts from the mode."""
    mixture, sample = solution.mixture, problem.sample
    if options.method == "vi":
        return variational(solution, problem, rng, options.draws)
    from bayesseg.inference import samplers

    model = problem.to_pymc(mixture, options.priors)
    draws = options.draws or _DRAWS
    tailored = not options.priors and mixture.n_parameters <= FULL_COVARIANCE_UP_TO
    normal, quality = _normal(solution, sample, rng)
    if tailored:
        frame = samplers.frame_of_normal(model, mixture, normal)
    else:
        frame = samplers.frame_of_mode(model, initial_values(solution), options.priors or (), sample.n)
    model = samplers.whitened(model, *frame)
    seed = int(rng.integers(2**31))
    if options.method == "nuts":
        return from_draws(solution, problem, samplers.nuts(model, draws, options.chains or 4, seed, tailored))
    trace, losses = samplers.advi(model, draws, seed)
    return from_draws(
        solution,
        problem,
        trace,
        [*_quality_notice(quality), *_unsettled_notice(losses, mixture.n_parameters)],
    )


def initial_values(solution: Solution) -> dict[str, Array]:
    """The mode, as values of the PyMC model's variables."""
    priors = solution.mixture.priors
    return {name: prior.inside(solution.mode[name][0]).copy() for name, prior in priors.items() if prior.size}


def from_draws(
    solution: Solution, problem: Problem, trace: Any, notes: list[Notice] | None = None
) -> Posterior:
    """The posterior from draws of the PyMC model, which may have further variables.

    Without `notes` on their quality, the draws are checked as Markov chains.
    """
    require_prior(solution.mixture.strength)
    groups = getattr(trace, "children", {})
    group = next((name for name in (MODEL_GROUP, "posterior") if name in groups), None)
    if group is None:
        raise DataError("with_draws needs the DataTree that pm.sample returns, with a posterior group.")
    values = trace[group].to_dataset().transpose("chain", "draw", ...)
    chains, count = values.sizes["chain"], values.sizes["chain"] * values.sizes["draw"]
    if count < FEWEST_DRAWS:
        raise DataError(f"There are only {counted(count, 'draw')}. Sample at least {FEWEST_DRAWS}.")
    extras = {
        str(name): (tuple(map(str, array.dims[2:])), array.to_numpy().reshape(count, *array.shape[2:]))
        for name, array in values.data_vars.items()
        if name not in solution.mixture.priors
        and not str(name).endswith("__")
        and "respondent" not in array.dims
    }
    recorded = trace["sample_stats"] if "sample_stats" in groups else {}
    statistics = {name: recorded[name].to_numpy() for name in _STATISTICS if name in recorded}
    draws = _model_draws(solution, values, count)
    posterior = Posterior.of(
        solution.mixture,
        problem.sample,
        problem.complex_design,
        solution.mode,
        draws,
        chains,
        statistics=statistics,
        extras=extras,
    )
    if notes is None:
        flat = Estimates.of(solution.mixture, posterior.draws, posterior.shares).flat()
        notes = list(_sampler_notices(diagnostics(posterior, flat)))
    return replace(posterior, warnings=(*notes, *_rival_notice(solution)))


def diagnostics(posterior: Posterior, flat: Array) -> pd.Series:
    """`flat` is draws by labelled parameters."""
    if posterior.quality:
        return pd.Series(posterior.quality)
    table = convergence(flat, posterior.chains)
    divergences = posterior.statistics.get("diverging", np.zeros(1)).sum()
    worst = {"r_hat": table.r_hat.max(), "ess_bulk": table.ess_bulk.min(), "ess_tail": table.ess_tail.min()}
    return pd.Series({**worst, "divergences": divergences})


def convergence(flat: Array, chains: int) -> pd.DataFrame:
    """R-hat and effective sample sizes of draws by parameters; NaN for a constant."""
    from arviz_stats.base import array_stats

    varies = np.ptp(flat, axis=0) > 1e-12 * np.abs(flat).max(axis=0)
    draws = flat.T[varies].reshape(varies.sum(), chains, -1)
    # A single chain is compared with itself, half against half.
    halves = draws if chains > 1 else draws[..., : draws.shape[-1] // 2 * 2].reshape(len(draws), 2, -1)
    table = pd.DataFrame(np.nan, range(len(varies)), ["r_hat", "ess_bulk", "ess_tail"])
    tail = array_stats.ess(draws, method="tail", prob=(0.05, 0.95))
    table.loc[varies] = np.column_stack([array_stats.rhat(halves), array_stats.ess(draws), tail])
    return table


def _normal(
    solution: Solution, sample: Patterns, rng: np.random.Generator
) -> tuple[BlockNormal, dict[str, float]]:
    """The variational normal, and the measures of its quality."""
    require_prior(solution.mixture.strength)
    density = LogPosterior(solution.mixture, sample, jacobian=True)
    normal, misfit = fit_normal(density, solution.mixture.unconstrain(solution.mode)[0], rng)
    return normal, {"misfit": misfit, "spread_ratio": spread_ratio(density, normal, misfit, rng)}


def _model_draws(solution: Solution, values: Any, count: int) -> Params:
    draws = solution.mixture.neutral(count)
    for name, prior in solution.mixture.priors.items():
        if prior.size:
            if name not in values or values[name].shape[2:] != prior.shape:
                raise DataError(
                    f"The draws lack {name!r} with shape {prior.shape}; they have {some(values.data_vars, 10)}. "
                    "Sample the model that this fit's to_pymc() returns."
                )
            draws[name] = values[name].to_numpy().reshape(count, *prior.shape).astype(float)
            if not np.isfinite(draws[name]).all():
                raise DataError(
                    f"The draws of {name!r} are not all finite. Check the priors, and sample again."
                )
    return draws


def _quality_notice(quality: dict[str, float]) -> Iterator[Notice]:
    if quality["misfit"] > _WORST_MISFIT or quality["spread_ratio"] > _WORST_SPREAD:
        yield Notice(
            "poor_variational_fit",
            "The variational posterior is a poor approximation here, so its draws lie too close together (misfit "
            f"{quality['misfit']:.2f}, spread ratio {quality['spread_ratio']:.2f}). The segments are weakly "
            f"determined: use {keyword('method', 'nuts')}, or fewer of them.",
        )


def _unsettled_notice(losses: Array, parameters: int) -> Iterator[Notice]:
    early, late = np.split(losses, 2)
    if not early.mean() - late.mean() < max(0.02 * parameters, 4 * np.sqrt(2 * late.var() / len(late))):
        yield Notice(
            "advi_unsettled", f"ADVI had not settled when it stopped. Use {keyword('method', 'nuts')}."
        )


def _rival_notice(solution: Solution) -> Iterator[Notice]:
    if solution.rival_gap < RIVAL_WITHIN:
        yield Notice(
            "rival_optimum",
            f"EM found a rival optimum, with other segments, only {solution.rival_gap:.1f} below this one in log "
            "posterior. The draws start from this one and may never visit it, so they understate the uncertainty.",
        )


def _sampler_notices(worst: pd.Series) -> Iterator[Notice]:
    if worst.r_hat > _WORST_R_HAT or min(worst.ess_bulk, worst.ess_tail) < _LEAST_ESS:
        yield Notice(
            "chains_not_mixed",
            f"The chains have not mixed well: R-hat is up to {worst.r_hat:.3f} and the effective sample size down "
            f"to {min(worst.ess_bulk, worst.ess_tail):.0f}. Take more draws, or fewer segments.",
        )
    if worst.divergences:
        yield Notice(
            "divergences",
            f"The sampler had {counted(worst.divergences, 'divergence')}, so the draws may miss part of the "
            f"posterior. Raise {either('prior_strength', '--prior-strength')}, or use fewer segments.",
        )
