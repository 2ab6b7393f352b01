"""How well a choice model accounts for each respondent's answers (RLH), and predicts tasks that it has not seen."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, fingerprint
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Count, Notice, issue
from bayesseg.base.wording import counted
from bayesseg.data import ids
from bayesseg.data.answers import Ragged
from bayesseg.data.study import Study
from bayesseg.data.table import TaskTables
from bayesseg.families.tasks.picks import logit
from bayesseg.inference.mixture import select
from bayesseg.latent_class.choices.preferences import Preferences
from bayesseg.results.display import Displayed, Summary
from bayesseg.results.segmentation import respondents_of
from bayesseg.stats.probabilities import softmax_and_logsumexp

# The cut-off of ``like_random`` catches this share of random respondents. benchmarks/choice_accuracy.py checks it.
_CAUGHT = 0.95
# It is found from simulated respondents who answer about this many tasks in all. Even the fewest of them
# give the share caught a standard error of only 0.01.
_RANDOM_TASKS = 50_000
_FEWEST_SIMULATED = 500
_MOST_SIMULATED = 4000
# Where more of a sample than this is marked, a weak test is as likely a cause as careless respondents.
_TOO_MANY_MARKED = 0.25
# Predicted probabilities within rounding error of each other are a tie.
_TIE = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class Holdout(Displayed):
    """Predictions of tasks that the fit did not see.

    Attributes
    ----------
    hit_rate : float
        The share of picks that fell on the alternative predicted to be likeliest.
    log_likelihood, chance_log_likelihood : float
        The log-likelihood of all the held-out answers, under the model and under random answering.
    n_respondents : int
        How many respondents answered a held-out task.
    table : pandas.DataFrame
        By kind of pick: the number of ``picks``, the ``hit_rate``, the one reached with the segments' sizes in
        place of each respondent's membership (``without_membership``), and the one by ``chance``.
    warnings : tuple of Notice
        What to know about the held-out tasks.

    Examples
    --------
    >>> tasks = bs.datasets.coffee_maxdiff(200)
    >>> fit = bs.LatentClass([bs.MaxDiff()]).fit(tasks=tasks[tasks.task < 6], k=2, starts=4)
    >>> holdout = fit.holdout(tasks[tasks.task == 6])
    >>> holdout.table.chance.to_dict()
    {'best': 0.25, 'worst': 0.25}
    >>> holdout.hit_rate > 0.3
    True
    """

    hit_rate: float
    log_likelihood: float
    chance_log_likelihood: float
    n_respondents: int
    table: pd.DataFrame
    warnings: tuple[Notice, ...]

    def _describe(self) -> Summary:
        heading = (
            f"Held-out tasks of {counted(self.n_respondents, 'respondent')}: hit rate {self.hit_rate:.3f}, "
            f"log-likelihood {self.log_likelihood:,.1f} ({self.chance_log_likelihood:,.1f} by chance)"
        )
        return Summary(heading, self.table, self.warnings)


def root_likelihood(preferences: Preferences) -> pd.DataFrame:
    """Each respondent's root likelihood (RLH), ``exp(E[ln L] / picks)``, and whether they may answer at random.

    The expectation is over their segment and scale class, given their picks. The test of random answering uses
    the likelihood ratio of the mixture against chance, which is the most powerful one if the model is true.
    """
    respondents = respondents_of(preferences.fit.result)
    answers = preferences.part.encode(respondents.keeping())
    answered = answers.lengths > 0
    picks = np.where(answered, preferences.part.picks_made(answers), np.nan)
    expected, marginal = _log_likelihoods(preferences, answers)
    chance = _chance_log_likelihood(preferences, answers)
    like_random = (marginal - chance <= _random_cutoff(preferences, answers)) & answered
    marked = like_random[answered].mean()
    if marked > _TOO_MANY_MARKED:
        text = (
            f"{marked:.0%} of the respondents cannot be told from random answering. With few tasks or mild "
            "preferences that includes honest ones, so do not drop anybody on like_random alone."
        )
        issue([Notice("many_like_random", text)])
    columns = {
        "picks": np.nan_to_num(picks).astype(int),
        "rlh": np.exp(expected / picks),
        "chance": np.exp(chance / picks),
        "like_random": like_random,
    }
    return pd.DataFrame(columns, respondents.index)


def _log_likelihoods(preferences: Preferences, answers: Ragged) -> tuple[Array, Array]:
    """Each respondent's log-likelihood: its posterior mean over segments and scale classes, and the mixture's."""
    densities = preferences.part.class_densities(preferences.mode, answers)
    posterior, marginal = _posterior(np.log(_joint_shares(preferences)) + densities)
    return (posterior * densities).sum(axis=(0, 1)), marginal


def _random_cutoff(preferences: Preferences, answers: Ragged) -> float:
    """The log likelihood ratio that few exceed among people who answer these respondents' tasks at random."""
    part = preferences.part
    rng = np.random.default_rng(preferences.fit.seed)
    answered = np.flatnonzero(answers.lengths)
    people = int(
        np.clip(_RANDOM_TASKS / answers.lengths[answered].mean(), _FEWEST_SIMULATED, _MOST_SIMULATED)
    )
    # Ordered by content, so that the order of rows cannot matter.
    answered = answered[answers.fingerprint()[answered].argsort()]
    designs = answers.take(rng.choice(answered, people))
    indifferent = select(part.indifferent(preferences.mode), 0)
    random = part.simulate(indifferent, designs, np.zeros(people, int), rng)
    _, marginal = _log_likelihoods(preferences, random)
    return np.quantile(marginal - _chance_log_likelihood(preferences, random), _CAUGHT)


def holdout(preferences: Preferences, tasks: TaskTables) -> Holdout:
    """Predict the held-out `tasks` from what the fit knows of each respondent."""
    part = preferences.part
    if part.table is not None and not isinstance(tasks, Mapping):
        tasks = {part.table: tasks}
    study = Study.assemble(None, tasks, preferences.fit.result.roles, scoring=True)
    answers = part.encode(study)
    if not answers.lengths.any():
        raise DataError(
            "None of the held-out tasks has an answer. Mark each pick with 1, as in the fitted tasks."
        )
    prior = _prior_classes(preferences, study, answers)
    with np.errstate(divide="ignore"):
        _, log_likelihood = _posterior(np.log(prior) + part.class_densities(preferences.mode, answers))
    pieces = [_hits(preferences, answers.take(span), prior[..., span]) for span in part.spans(answers)]
    hits = pd.concat(pieces).groupby("pick", sort=False).sum().query("picks > 0")
    issue(study.notes)
    return Holdout(
        hit_rate=float(hits["hit_rate"].sum() / hits["picks"].sum()),
        log_likelihood=float(log_likelihood.sum()),
        chance_log_likelihood=float(_chance_log_likelihood(preferences, answers).sum()),
        n_respondents=int(np.count_nonzero(answers.lengths)),
        table=hits.div(hits["picks"], axis=0).assign(picks=hits["picks"].astype(int)),
        warnings=tuple(study.notes),
    )


def _prior_classes(preferences: Preferences, study: Study, held_out: Ragged) -> Array:
    """``P(segment, scale class)`` before the held-out tasks, of shape (segments, classes, respondents).

    A fitted respondent has their posterior from the fit, and anybody else the population's shares.
    """
    result = preferences.fit.result
    shares = _joint_shares(preferences)
    prior = np.repeat(shares, len(study), axis=-1)
    position = np.full(len(study), -1)
    if result.study is not None:
        position = ids.locate(study.index, result.study.index)
    known = position >= 0
    if known.any():
        fitted = preferences.part.encode(respondents_of(result).keeping()).take(position[known])
        densities = preferences.part.class_densities(preferences.mode, fitted)
        class_given_segment, _ = softmax_and_logsumexp(np.log(shares) + densities, axis=1)
        prior[..., known] = class_given_segment * result.membership.to_numpy()[position[known]].T[:, None]
        _note_tasks_already_seen(study, fitted, held_out.take(np.flatnonzero(known)))
    if strangers := int(np.count_nonzero(held_out.lengths[~known])):
        text = "Not in the fit, and so predicted from the segments' sizes: "
        count = Count(strangers, "respondent")
        study.notes.append(Notice("holdout_new_respondents", text, count, ".", severity="info"))
    return prior


def _note_tasks_already_seen(study: Study, fitted: Ragged, held_out: Ragged) -> None:
    """A design may repeat a task on purpose, so this speaks only when most of the held-out ones are repeats."""
    fitted_keys, held_keys = (
        fingerprint([answers.person, answers.design_key], len(answers.answer))
        for answers in (fitted, held_out)
    )
    repeated = int(np.isin(held_keys, fitted_keys).sum())
    if repeated > len(held_keys) / 2:
        study.notes.append(
            Notice(
                "holdout_already_seen",
                "The fit has already seen ",
                Count(repeated, "task"),
                " of these from the same respondents, which flatters it. Leave the held-out tasks out of the fit.",
                severity="serious",
            )
        )


def _hits(preferences: Preferences, answers: Ragged, prior: Array) -> pd.DataFrame:
    """For each kind of pick, their number and the hits under each way of predicting them."""
    part = preferences.part
    coefficients, _, factor = (values[0] for values in part.scale_classes(preferences.mode))
    # The shape is (segments, classes, tasks, places).
    utility = part.place_utilities(answers, coefficients[:, None])[:, None] * factor[:, None, None]
    by_task = prior[..., answers.person, None]
    by_population = _joint_shares(preferences)[..., None]
    rows = {}
    for name, picks in part.first_picks(answers).items():
        probability = logit(picks.sign * utility, picks.offered)
        rows[name] = {
            "picks": picks.times.any(axis=1).sum(),
            "hit_rate": _count_hits(picks.times, (by_task * probability).sum(axis=(0, 1))),
            "without_membership": _count_hits(picks.times, (by_population * probability).sum(axis=(0, 1))),
            "chance": _count_hits(picks.times, picks.offered.astype(float)),
        }
    return pd.DataFrame.from_dict(rows, "index").rename_axis("pick")


def _count_hits(picked: Array, predicted: Array) -> float:
    """How many picks fell on their task's likeliest place. Places that tie share the prediction."""
    top = predicted >= predicted.max(axis=1, keepdims=True) * (1 - _TIE)
    return (picked * top / top.sum(axis=1, keepdims=True)).sum()


def _joint_shares(preferences: Preferences) -> Array:
    """``P(segment, scale class)`` in the population, of shape (segments, classes, 1)."""
    _, class_shares, _ = preferences.part.scale_classes(preferences.mode)
    return np.outer(preferences.fit.shares, class_shares)[..., None]


def _chance_log_likelihood(preferences: Preferences, answers: Ragged) -> Array:
    """Each respondent's log-likelihood where all utilities are equal."""
    part = preferences.part
    return part.class_densities(part.indifferent(preferences.mode), answers)[0, 0]


def _posterior(log_joint: Array) -> tuple[Array, Array]:
    """Normalise shape (segments, classes, respondents) for each respondent, and give the log of their total."""
    posterior, log_total = softmax_and_logsumexp(log_joint.reshape(-1, log_joint.shape[-1]), axis=0)
    return posterior.reshape(log_joint.shape), log_total
