"""Latent-class models as a careful PyMC user would write them, to compare samplers with.

The segments are summed out, answers enter through matrix products, columns are standardised, the priors
are bayesseg's, and the chains start at the mode so that they share a labelling.
"""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

import bayesseg as bs
from bayesseg.base.arrays import Array


def hand_written(fit: bs.LatentClassFit, data: Any, tasks: Any) -> tuple[Any, dict[str, Array]]:
    """The model of `fit` and its starting point, for complete data and tasks of equal size."""
    params, start = fit.params, {"share": fit.sizes.to_numpy()}
    terms = {bs.Categorical: _categorical, bs.Gaussian: _gaussian, bs.Choice: _choice, bs.MaxDiff: _maxdiff}
    with pm.Model() as model:
        joint = pt.log(pm.Dirichlet("share", np.full(fit.k, 1 + 1 / fit.k)))
        for family in fit.model.families:
            joint = joint + terms[type(family)](family, data, tasks, params, start)
        pm.Potential("likelihood", pt.logsumexp(joint, axis=1).sum())
    return model, start


def _categorical(family: Any, data: pd.DataFrame, _: Any, params: Any, start: dict[str, Array]) -> Any:
    k, total = params.sizes["segment"], 0
    for levels, names in pd.Series(family.columns).groupby(data[list(family.columns)].nunique().to_numpy()):
        one_hot = pd.get_dummies(data[names].astype("category"), prefix_sep=": ", dtype=float)
        concentration = np.tile(1 + one_hot.mean().to_numpy().reshape(-1, levels) / k, (k, 1, 1))
        probability = pm.Dirichlet(f"probability_{levels}", concentration)
        start[probability.name] = params.probability.sel(answer=list(one_hot)).values.reshape(k, -1, levels)
        total = total + pt.dot(one_hot.to_numpy(), pt.log(probability).reshape((k, -1)).T)
    return total


def _gaussian(family: Any, data: pd.DataFrame, _: Any, params: Any, start: dict[str, Array]) -> Any:
    k, x = params.sizes["segment"], data[list(family.columns)].to_numpy(float)
    centre, scale = x.mean(axis=0), x.std(axis=0)
    x, shape = (x - centre) / scale, (k, x.shape[1])
    mean, precision = (
        pm.Normal("mean", 0, 3, shape=shape),
        pm.Gamma("precision", 1 + 0.5 / k, 0.5 / k, shape=shape),
    )
    start |= {"mean": (params["mean"].values - centre) / scale, "precision": (scale / params.sd.values) ** 2}
    constant = (pt.log(precision) - precision * mean**2).sum(axis=1) / 2
    return constant + pt.dot(x, (precision * mean).T) - pt.dot(x**2, precision.T) / 2


def _choice(family: Any, _: Any, tasks: pd.DataFrame, params: Any, start: dict[str, Array]) -> Any:
    names, by_task = list(family.attributes), tasks.groupby(["id", "task"])
    x = tasks[names] - by_task[names].transform("mean")
    scale = x.std().to_numpy()
    partworth = pm.Normal("partworth", 0, 3, shape=(params.sizes["segment"], len(names)))
    start["partworth"] = params.partworth.sel(attribute=names).values * scale
    utility = pt.dot(x.to_numpy() / scale, partworth.T).reshape((by_task.ngroups, -1, partworth.shape[0]))
    chosen = (x / scale * tasks[["chosen"]].to_numpy()).groupby(tasks.id).sum().to_numpy()
    person = pd.factorize(by_task.id.first())[0]
    return pt.dot(chosen, partworth.T) - pt.zeros((len(chosen), partworth.shape[0]))[person].inc(
        pt.logsumexp(utility, axis=1)
    )


def _maxdiff(_: Any, __: Any, tasks: pd.DataFrame, params: Any, start: dict[str, Array]) -> Any:
    utility = pm.ZeroSumNormal("utility", 3, shape=params.utility.shape)
    start["utility"] = params.utility.values
    shown = pd.get_dummies(tasks.item, dtype=float)[params["item"].values]
    keys, people = [tasks.id, tasks.task], tasks.id.nunique()
    net = shown.mul(tasks.best - tasks.worst, axis=0).groupby(tasks.id).sum().to_numpy()
    sets, rest = (
        shown.groupby(keys).sum().to_numpy(),
        shown.mul(1 - tasks.best, axis=0).groupby(keys).sum().to_numpy(),
    )
    normaliser = pt.log(pt.dot(sets, pt.exp(utility).T)) + pt.log(pt.dot(rest, pt.exp(-utility).T))
    return pt.dot(net, utility.T) - normaliser.reshape((people, -1, utility.shape[0])).sum(axis=1)
