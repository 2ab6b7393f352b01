"""Families as a user would write them, with nothing but a density, its gradient and priors."""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, gammaln

from bayesseg import extend


@dataclass(frozen=True, eq=False)
class Columns:
    names: tuple

    @property
    def person_columns(self):
        return self.names

    def encode(self, study):
        return extend.Grid(extend.read_measures(study.people, self.names))


@dataclass(frozen=True)
class Custom(extend.ColumnFamily, kind="test_custom"):
    """Models its columns by the part of this name."""

    part: str

    def learn(self, study):
        part = globals()[self.part](tuple(extend.canonical(self.columns)))
        return part, part.encode(study)


@dataclass(frozen=True, eq=False)
class OutOfSeven(Columns, extend.LinearPart, kind="test_out_of_seven"):
    def block(self, answers, dtype):
        yes = np.nan_to_num(answers.values)
        no = answers.seen * (7 - yes)
        ways = gammaln(yes + no + 1) - gammaln(yes + 1) - gammaln(no + 1)
        return np.concatenate([yes, no, ways.sum(axis=0, keepdims=True)], dtype=dtype)

    def priors(self, k, strength):
        dims = extend.by_segment(k, drink=self.names, outcome=("yes", "no"))
        return {"chance": extend.Dirichlet(dims, strength / k / 2)}

    def coefficients(self, xp, params):
        log = xp.log(params["chance"])
        return xp.concat([log[..., 0], log[..., 1], xp.ones_like(log[..., :1, 0])])

    def gradient(self, params, statistics):
        return {"chance": self.counts(statistics) / params["chance"]}

    def counts(self, statistics):
        return np.stack(np.split(statistics["sums"][..., :-1], 2, axis=-1), axis=-1)


@dataclass(frozen=True, eq=False)
class OutOfSevenInClosedForm(OutOfSeven, kind="test_out_of_seven_closed"):
    def update(self, params, statistics, priors):
        return {"chance": priors["chance"].mode(self.counts(statistics))}


@dataclass(frozen=True, eq=False)
class Student(Columns, extend.SmoothPart, kind="test_student"):
    """The segments share each column's degrees of freedom."""

    independent_columns = True

    def block(self, answers, dtype):
        return np.nan_to_num(answers.values).astype(dtype), answers.seen.astype(dtype)

    def priors(self, k, strength):
        dims = extend.by_segment(k, measure=self.names)
        return {
            "centre": extend.Normal(dims, extend.prior_sd(strength)),
            "sharpness": extend.Gamma(dims, strength / k / 2, strength / k / 2),
            "df": extend.Gamma({"measure": self.names}, strength, strength / 10, start=5.0),
        }

    def log_density(self, xp, natural, block, work):
        y, seen = block
        centre, sharpness, df = self.by_respondent(natural)
        constant = xp.gammaln((df + 1) / 2) - xp.gammaln(df / 2) + xp.log(sharpness / (np.pi * df)) / 2
        return (seen * (constant - (df + 1) / 2 * xp.log1p(sharpness * (y - centre) ** 2 / df))).sum(axis=-2)

    def scores(self, params, block):
        y, seen = block
        centre, sharpness, df = self.by_respondent(params)
        squared = sharpness * (y - centre) ** 2
        weight = (df + 1) / (df + squared)
        in_df = digamma((df + 1) / 2) - digamma(df / 2) - np.log1p(squared / df) + (weight * squared - 1) / df
        return {
            "centre": seen * weight * sharpness * (y - centre),
            "sharpness": seen * (1 - weight * squared) / (2 * sharpness),
            "df": seen * in_df / 2,
        }

    def by_respondent(self, params):
        return params["centre"][..., None], params["sharpness"][..., None], params["df"][..., None, :, None]


@dataclass(frozen=True, eq=False)
class CorrelatedNormal(Columns, extend.SmoothPart, kind="test_correlated_normal"):
    """For complete answers."""

    def block(self, answers, dtype):
        return answers.values.astype(dtype)

    def priors(self, k, strength):
        square = extend.by_segment(k, row=self.names, column=self.names)
        return {
            "centre": extend.Normal(extend.by_segment(k, row=self.names), extend.prior_sd(strength)),
            "sharpness": extend.Wishart(square, strength / k, np.full(len(self.names), 1e-8)),
        }

    def log_density(self, xp, natural, block, work):
        residual = block - natural["centre"][..., None]
        squared = (residual * (natural["sharpness"] @ residual)).sum(axis=-2)
        return (xp.logdet(natural["sharpness"] / (2 * np.pi))[..., None] - squared) / 2

    def scores(self, params, block):
        residual = block - params["centre"][..., None]
        products = residual[..., None, :, :] * residual[..., :, None, :]
        covariance = np.linalg.inv(params["sharpness"])[..., None]
        return {"centre": params["sharpness"] @ residual, "sharpness": (covariance - products) / 2}
