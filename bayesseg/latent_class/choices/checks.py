"""How well a choice model accounts for each respondent's answers, and predicts those it has not seen."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, fingerprint
from bayesseg.base.errors import DataError
from bayesseg.base.notice import issue
from bayesseg.base.wording import counted
from bayesseg.data import ids
from bayesseg.data.answers import Ragged
from bayesseg.data.study import Study
from bayesseg.families.backend import NUMPY
from bayesseg.families.tasks.picks import logit
from bayesseg.inference.mixture import select
from bayesseg.latent_class.choices.preferences import Preferences
from bayesseg.results.display import Displayed, Summary
from bayesseg.results.segmentation import respondents_of

# Imaginary respondents answer about this many tasks at random, and this share of them is caught.
_RANDOM_TASKS = 50_000
_CAUGHT = 0.95
_TOO_MANY = 0.25


@dataclass(frozen=True, eq=False, repr=False)
class Holdout(Displayed):
    """Predictions of tasks that the fit did not see.

    Attributes
    ----------
    hit_rate
        The share of picks that fell on the alternative predicted to be likeliest.
    log_likelihood, chance_log_likelihood
        Of all the held-out answers, under the model and under random answering.
    table
        By kind of pick: their number, the ``hit_rate``, the one reached with the segments' sizes in place
        of each respondent's membership, and the one by ``chance``.
    """

    hit_rate: float
    log_likelihood: float
    chance_log_likelihood: float
    n_respondents: int
    table: pd.DataFrame
    warnings: tuple[str, ...]

    def _describe(self) -> Summary:
        heading = (
            f"Held-out tasks of {counted(self.n_respondents, 'respondent')}: hit rate {self.hit_rate:.3f}, "
            f"log-likelihood {self.log_likelihood:,.1f} ({self.chance_log_likelihood:,.1f} by chance)"
        )
        return Summary(heading, self.table, self.warnings)


def root_likelihood(preferences: Preferences) -> pd.DataFrame:
    fit, part, mode = preferences.fit, preferences.part, preferences.mode
    answers, prior = _encoded(preferences, respondents_of(fit.result).keeping()), _class_shares(preferences)
    picks = np.where(answers.lengths, part.picks_made(answers), np.nan)
    chance = _chance(preferences, answers)

    def against_chance(some: Ragged, by_chance: Array) -> tuple[Array, Array]:
        """The log-likelihood under the person's own classes, and under the mixture less that by chance."""
        densities = part.class_densities(mode, some)
        posterior, marginal = _posterior(np.log(prior) + densities)
        return (posterior * densities).sum(axis=(0, 1)), marginal - by_chance

    own, evidence = against_chance(answers, chance)
    rng, answered = np.random.default_rng(fit.seed), np.flatnonzero(answers.lengths)
    people = int(np.clip(_RANDOM_TASKS / answers.lengths[answered].mean(), 500, 4000))
    # Ordered by content, so that the order of rows cannot matter.
    like = answers.take(rng.choice(answered[answers.fingerprint()[answered].argsort()], people))
    random = part.simulate(select(part.indifferent(mode), 0), like, np.zeros(len(like), int), rng)
    cutoff = np.quantile(against_chance(random, _chance(preferences, random))[1], _CAUGHT)
    like_random = (evidence <= cutoff) & (answers.lengths > 0)
    if (marked := like_random[answered].mean()) > _TOO_MANY:
        issue(
            [
                f"{marked:.0%} of the respondents cannot be told from random answering. With few tasks or mild "
                "preferences that includes honest ones, so do not drop anybody on like_random alone."
            ]
        )
    columns = {
        "picks": np.nan_to_num(picks).astype(int),
        "rlh": np.exp(own / picks),
        "chance": np.exp(chance / picks),
        "like_random": like_random,
    }
    return pd.DataFrame(columns, respondents_of(fit.result).index)


def holdout(preferences: Preferences, tasks: Any) -> Holdout:
    fit, part = preferences.fit, preferences.part
    named = tasks if part.table is None or isinstance(tasks, Mapping) else {part.table: tasks}
    study = Study.assemble(None, named, fit.result.roles, scoring=True)
    answers = _encoded(preferences, study)
    if not answers.lengths.any():
        raise DataError(
            "None of the held-out tasks has an answer. Mark each pick with 1, as in the fitted tasks."
        )
    belief = _beliefs(preferences, study, answers)
    with np.errstate(divide="ignore"):
        log_likelihood = _posterior(np.log(belief) + part.class_densities(preferences.mode, answers))[1]
    sums = pd.concat(
        [_hits(preferences, answers.take(span), belief[..., span]) for span in part.spans(answers)]
    )
    sums = sums.groupby("pick", sort=False).sum().query("picks > 0")
    issue(study.notes)
    return Holdout(
        hit_rate=float(sums["hit_rate"].sum() / sums["picks"].sum()),
        log_likelihood=float(log_likelihood.sum()),
        chance_log_likelihood=float(_chance(preferences, answers).sum()),
        n_respondents=int(np.count_nonzero(answers.lengths)),
        table=sums.div(sums["picks"], axis=0).assign(picks=sums["picks"].astype(int)),
        warnings=tuple(study.notes),
    )


def _beliefs(preferences: Preferences, study: Study, answers: Ragged) -> Array:
    """Segments by scale classes by the study's respondents: what the fit knows of each beforehand."""
    fit, prior = preferences.fit, _class_shares(preferences)
    belief = np.repeat(prior, len(study), axis=-1)
    position = (
        np.full(len(study), -1)
        if fit.result.study is None
        else ids.locate(study.index, fit.result.study.index)
    )
    if (known := position >= 0).any():
        earlier = _encoded(preferences, respondents_of(fit.result).keeping()).take(position[known])
        given, _ = NUMPY.softmax(
            np.log(prior) + preferences.part.class_densities(preferences.mode, earlier), 1
        )
        belief[..., known] = given * fit.result.membership.to_numpy()[position[known]].T[:, None]
        fitted, held = (
            fingerprint([own.person, own.design_key], len(own.answer))
            for own in (earlier, answers.take(np.flatnonzero(known)))
        )
        if 2 * (repeated := np.isin(held, fitted).sum()) > len(held):
            study.notes.append(
                f"The fit has already seen {repeated:,} of these tasks from the same respondents, which "
                "flatters it. Leave the held-out tasks out of the fit."
            )
    if strangers := np.count_nonzero(answers.lengths[~known]):
        study.notes.append(
            f"Not in the fit, and so predicted from the segments' sizes: {counted(strangers, 'respondent')}."
        )
    return belief


def _hits(preferences: Preferences, answers: Ragged, belief: Array) -> pd.DataFrame:
    """For each kind of pick, their number and the hits."""
    part, rows = preferences.part, {}
    coefficients, _, factor = (values[0] for values in part.scale_classes(preferences.mode))
    utility = part.place_utilities(answers, coefficients[:, None])[:, None] * factor[:, None, None]
    beliefs = {"hit_rate": belief[..., answers.person], "without_membership": _class_shares(preferences)}
    for name, picks in part.first_picks(answers).items():
        probability = logit(picks.sign * utility, picks.offered)
        predicted = {
            column: (own[..., None] * probability).sum(axis=(0, 1)) for column, own in beliefs.items()
        }
        rows[name] = {"picks": picks.times.any(axis=1).sum()}
        for column, own in {**predicted, "chance": picks.offered * 1.0}.items():
            # Alternatives that tie share the prediction.
            top = own >= own.max(axis=1, keepdims=True) * (1 - 1e-12)
            rows[name][column] = (picks.times * top / top.sum(axis=1, keepdims=True)).sum()
    return pd.DataFrame.from_dict(rows, "index").rename_axis("pick")


def _encoded(preferences: Preferences, study: Study) -> Ragged:
    answers = preferences.part.encode(study)
    assert isinstance(answers, Ragged)
    return answers


def _class_shares(preferences: Preferences) -> Array:
    """Segments by scale classes by 1."""
    return np.outer(preferences.fit.shares, preferences.part.scale_classes(preferences.mode)[1])[..., None]


def _chance(preferences: Preferences, answers: Ragged) -> Array:
    return preferences.part.class_densities(preferences.part.indifferent(preferences.mode), answers)[0, 0]


def _posterior(joint: Array) -> tuple[Array, Array]:
    """Over segments and scale classes together, with the log of each respondent's total."""
    posterior, total = NUMPY.softmax(joint.reshape(-1, joint.shape[-1]), 0)
    return posterior.reshape(joint.shape), total
