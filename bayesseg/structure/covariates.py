"""Latent-class regression: a multinomial logit of the segments on covariates (concomitant variables)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name, canonical, distinct_rows
from bayesseg.base.errors import Problems
from bayesseg.base.notice import Count, Notice
from bayesseg.columns.codebook import describe, note_numbers_that_may_be_codes
from bayesseg.columns.levels import not_an_answer
from bayesseg.columns.terms import (
    Term,
    aliased,
    coefficient_names,
    columns_of,
    effects,
    encode_terms,
)
from bayesseg.columns.variable import Variable
from bayesseg.data.answers import Grid
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.families.backend import NUMPY, Backend, Matrix, Tensor, incidence
from bayesseg.families.contract import Estimate, Params, Priors, Work
from bayesseg.families.priors import Dirichlet, Normal, Prior, by_segment, newton_step, prior_sd, shortened
from bayesseg.stats.multinomial_logit import mnl_score, mnl_score_and_information
from bayesseg.stats.weighted import mean_and_sd
from bayesseg.structure.contract import LatentStructure
from bayesseg.structure.shares import Shares


def learn_structure(study: Study, covariates: Sequence[Name], weights: Array) -> tuple[LatentStructure, Grid]:
    """The latent structure and everyone's covariates, scaled on the respondents with these `weights`."""
    table = study.people
    variables = describe(study, columns_of(canonical(covariates)), keep_constant=True)
    _check_covariates(table, variables)
    terms = [Term.of(table, covariate, variables) for covariate in canonical(covariates)]
    what, remedy = "Covariate coefficients per segment", "Use fewer covariates, or group their levels."
    limits.check(sum(term.width for term in terms), limits.COVARIATE_TERMS, what, remedy)
    while terms:
        values = encode_terms(terms, table)
        centre, scale = mean_and_sd(values, weights)
        centred = np.nan_to_num(values - centre[:, None]) * (scale > 1e-13 * np.abs(centre))[:, None]
        redundant = [term for term in terms if not term.width] or aliased(
            terms, (centred * weights) @ centred.T
        )
        if not redundant:
            numeric = np.repeat([term.is_numeric for term in terms], [term.width for term in terms])
            part = Covariates(tuple(terms), centre, np.where(numeric, scale, 1.0))
            return part, part.encode(study)
        # The narrowest, so that a country goes and its regions stay.
        terms.remove(dropped := min(reversed(redundant), key=lambda term: term.width))
        table.note(
            Notice(
                "collinear_covariate",
                f"The covariate {dropped.name!r} is constant, or collinear with the others, and was set aside.",
                columns=dropped.columns,
            )
        )
    return Shares(), Shares().encode(study)


def _check_covariates(table: Table, variables: Sequence[Variable]) -> None:
    with Problems() as problems:
        for variable in variables:
            # Codes that the user declared may be few dates, as of a study's waves, but not one a respondent.
            what = None if variable.numeric else not_an_answer(table.column(variable.name))
            if what not in (None, "dates"):
                problems.add(
                    f"The covariate {variable.name!r} seems to hold {what}. Leave it out, or group its values."
                )
    note_numbers_that_may_be_codes(table, variables, "covariate")


class _CovariateBlock(NamedTuple):
    values: Array  # 1 and the covariates, by distinct pattern
    spread: Matrix | None  # patterns by respondents; None where each respondent is a pattern


@dataclass(frozen=True, eq=False)
class Covariates(LatentStructure[Grid, _CovariateBlock], kind="covariates"):
    """``P(segment | z) ∝ central_share · exp(slope · z)``, with z centred and scaled and 0 in its gaps."""

    terms: tuple[Term, ...]
    centre: Array
    scale: Array

    @property
    def person_columns(self) -> tuple[Name, ...]:
        return columns_of(term.columns for term in self.terms)

    def encode(self, study: Study) -> Grid:
        pieces = []
        with Problems() as problems:
            for term in self.terms:
                with problems.gather():
                    pieces.append(term.encode(study.people))
                    if gaps := np.isnan(pieces[-1][0]).sum():
                        study.people.note(
                            Notice(
                                "missing_covariate",
                                f"The covariate {term.name!r} is missing for ",
                                Count(gaps, "respondent"),
                                ", who were kept with the sample's average in its place.",
                                columns=term.columns,
                            )
                        )
        return Grid(np.concatenate(pieces))

    def block(self, answers: Grid, dtype: Any) -> _CovariateBlock:
        n = len(answers)
        z = np.nan_to_num((answers.values - self.centre[:, None]) / self.scale[:, None])
        values = np.concatenate([np.ones((1, n)), z], dtype=dtype)
        first, pattern = distinct_rows(z, n)
        if 3 * len(first) > n:
            return _CovariateBlock(values, None)
        return _CovariateBlock(values[:, first], incidence(pattern, np.arange(n), (len(first), n), dtype))

    def extent(self, block: _CovariateBlock) -> int:
        return block.values.size

    def priors(self, k: int, strength: float) -> dict[str, Prior]:
        dims = by_segment(k, covariate_term=coefficient_names(self.terms))
        return {
            "central_share": Dirichlet(by_segment(k), strength / k),
            "slope": Normal(dims, prior_sd(strength), -2),
        }

    def natural(self, xp: Backend, params: Params) -> Params:
        return {"logit": xp.concat([xp.log(params["central_share"])[..., None], params["slope"]])}

    def log_prior(self, xp: Backend, natural: Params, block: _CovariateBlock, work: Work) -> Tensor:
        logits = xp.dot(natural["logit"], block.values)
        work.kept["prior"], normaliser = xp.softmax(logits, -2)
        density = logits - normaliser[..., None, :]
        return density if block.spread is None else xp.dot(density, block.spread)

    def statistics(self, natural: Params, block: _CovariateBlock, membership: Array, work: Work) -> Params:
        counts = membership if block.spread is None else NUMPY.dot(membership, block.spread.T)
        if not work.updating:
            return {"score": mnl_score(work.kept["prior"], counts, block.values)}
        score, information = mnl_score_and_information(work.kept["prior"], counts, block.values)
        return {"score": score, "curvature": information}

    def update(self, params: Params, statistics: Params, priors: Priors) -> Params:
        share, slope = params["central_share"], params["slope"]
        batch, k, width = statistics["score"].shape
        score, curvature, precision = statistics["score"], statistics["curvature"], 0.0
        if pseudo_count := priors["central_share"].pseudo_counts:
            # The Dirichlet prior is a few more people who stand at the covariates' mean.
            prior_score, prior_information = mnl_score_and_information(
                share[..., None], np.full((batch, k, 1), pseudo_count), np.eye(width, 1)
            )
            score, curvature = score + prior_score, curvature + prior_information
            score[..., 1:] += priors["slope"].gradient(slope)
            precision = (np.arange(k * width) % width > 0) * priors["slope"].precision
        step = newton_step(score.reshape(batch, -1), curvature, precision)
        step = step.reshape(batch, k, width)
        step = shortened((step - step.mean(axis=1, keepdims=True)).reshape(batch, -1)).reshape(step.shape)
        share = priors["central_share"].from_root(np.sqrt(share * np.exp(step[..., 0])))
        return {"central_share": share, "slope": slope + step[..., 1:]}

    def gradient(self, params: Params, statistics: Params) -> Params:
        score = statistics["score"]
        return {"central_share": score[..., 0] / params["central_share"], "slope": score[..., 1:]}

    def estimates(self, params: Params) -> list[Estimate]:
        slope = params["slope"] / self.scale
        intercept = np.log(params["central_share"]) - slope @ self.centre
        return [
            Estimate("intercept", "", (intercept - intercept[:, :1])[..., None], [None]),
            Estimate("slope", "covariate", *effects(self.terms, slope - slope[:, :1])),
        ]
