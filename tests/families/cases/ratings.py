from functools import cache

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import log_softmax, logsumexp

import bayesseg as bs
from bayesseg.latent_class.model import problem_of
from tests.families.cases import Case
from tests.families.cases.survey import survey

POINTS = {"r1": 5, "r2": 5, "r3": 5, "r4": 5, "r5": 7, "r6": 7, "r7": 2}


def standard(values):
    return (values - values.mean()) / (values.std() or 1)


def ratings(n=240):
    rng = np.random.default_rng(2)
    second, style = rng.random(n) < 0.35, np.where(rng.random(n) < 0.4, 1, -1)
    data = pd.DataFrame({"id": np.arange(n)})
    for j, (name, points) in enumerate(POINTS.items()):
        x = standard(np.arange(points))
        logit = np.outer(1.8 * (second - 0.5) * (-1) ** j + 0.6 * style, x) + np.outer(
            0.5 * style - 0.4, x**2
        )
        data[name] = 1.0 + (logit + rng.gumbel(size=logit.shape)).argmax(axis=1)
        data.loc[rng.random(n) < 0.08, name] = np.nan
    return data, None


def ordinal(params, person, rows, shift=0.0, extremity=0.0):
    total, baseline, location = 0, params.baseline.to_series(), params.location.to_series()
    for name, points in POINTS.items():
        if pd.notna(person[name]):
            r = np.arange(1, points + 1)
            logit = np.log([baseline[f"{name}: {point}"] for point in r]) + location[name] * r
            logit = logit + np.outer(shift, standard(r)) + np.outer(extremity, standard(standard(r) ** 2))
            total = total + log_softmax(logit, axis=1)[:, int(person[name]) - 1]
    return total


def style_classes(params, person, rows):
    given = ordinal(params, person, rows, params.style_shift.values, params.style_extremity.values)
    return logsumexp(given, b=params.style_share.values)


@cache
def grid():
    part = problem_of(bs.LatentClass([bs.Ordinal(POINTS, styles="continuous")]), *ratings()).sample.parts[0]
    return part.nodes, part.masses


def style_effects(params, z1, z2):
    (shift, extremity), link, (nodes, masses) = params.style_sd.values, params.style_link.values, grid()

    def linked(z):
        return link[0] * z + link[1] * (z**2 - 1) / 2

    return shift * z1, linked(z1) + np.sqrt(extremity**2 - masses @ linked(nodes[:, 0]) ** 2) * z2


def continuous_styles(params, person, rows):
    nodes, masses = grid()
    return logsumexp(ordinal(params, person, rows, *style_effects(params, *nodes.T)), b=masses)


def quantities(n=300):
    rng = np.random.default_rng(3)
    second = rng.random(n) < 0.35
    data = pd.DataFrame({"id": np.arange(n)})
    for name, (low, high, size) in {"trips": (1, 9, 2), "clicks": (400, 30, 3), "orders": (2, 12, 4)}.items():
        data[name] = rng.poisson(rng.gamma(size, np.where(second, high, low) / size))
    data["spend"] = rng.lognormal(3 + 2 * second, 0.6) * (rng.random(n) > 0.4 - 0.3 * second)
    data["tips"] = rng.lognormal(1 - 2 * second, 0.5 + second / 3) * (rng.random(n) > 0.2)
    data["income"] = rng.lognormal(10 + second, 0.4)
    answers = data.columns[1:]
    data[answers] = data[answers].mask(rng.random((n, len(answers))) < 0.1)
    return data, None


def negative_binomial(params, person, rows):
    counts = person[params["count"].values].to_numpy(float)
    size, rate = 1 / params.dispersion.values, params.rate.values
    return np.nansum(stats.nbinom.logpmf(counts, size, size / (size + rate)))


def amount(params, person, rows):
    total = 0
    for j, name in enumerate(params.amount.values):
        zero = params.zero_probability.values[j] if "zero_probability" in params else 0
        if person[name] == 0:
            total += np.log(zero)
        elif person[name] > 0:
            median = np.exp(params.log_mean.values[j])
            total += np.log1p(-zero) + stats.lognorm.logpdf(
                person[name], params.log_sd.values[j], scale=median
            )
    return total


def with_a_joint_pair(params, person, rows):
    alone = [f"{c}: {person[c]}" for c in "bc" if pd.notna(person[c])]
    fitting = [
        f"a x d: {a} x {d}"
        for a in ("no", "yes")
        for d in (1, 2, 5)
        if (pd.isna(person.a) or person.a == a) and (pd.isna(person.d) or person.d == d)
    ]
    together = params.joint_probability.sel(combination=fitting).values.sum()
    return np.log(params.probability.sel(answer=alone).values).sum() + np.log(together)


def model(family):
    return bs.LatentClass([family], id="id")


CASES = [
    Case("ordinal", model(bs.Ordinal(POINTS)), ratings, lambda *one: np.sum(ordinal(*one))),
    Case("ordinal_style_classes", model(bs.Ordinal(POINTS, styles=2)), ratings, style_classes),
    Case(
        "ordinal_continuous_styles",
        model(bs.Ordinal(POINTS, styles="continuous")),
        ratings,
        continuous_styles,
    ),
    Case(
        "negative_binomial",
        model(bs.NegativeBinomial(["trips", "clicks", "orders"])),
        quantities,
        negative_binomial,
    ),
    Case("amount", model(bs.Amount(["spend", "tips", "income"])), quantities, amount),
    Case("amount_without_zeros", model(bs.Amount(["income"])), quantities, amount),
    Case("categorical_joint", model(bs.Categorical(["b", ("d", "a"), "c"])), survey, with_a_joint_pair),
]
