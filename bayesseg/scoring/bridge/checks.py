"""How good a trained bridge is: its accuracy, its columns' importance, and what to warn of."""

import numpy as np
from scipy import special

from bayesseg.base.arrays import Array
from bayesseg.base.notice import Notice
from bayesseg.base.wording import some
from bayesseg.scoring.bridge.design import BridgeDesign
from bayesseg.scoring.bridge.target import BridgeTarget
from bayesseg.scoring.bridge.training import TrainedModel
from bayesseg.stats.classification_error import bch_matrix, expected_confusion, ml_shares
from bayesseg.stats.probabilities import normalised, softmax

# A standardised mean difference past this is the usual sign that two groups are unbalanced.
_UNBALANCED = 0.25
# The chance of that warning for users who are a random sample of the base, by Bonferroni's bound.
_FALSE_ALARM = 0.01
# Labels that beat guessing by less than this are of no practical use.
_LEAST_USEFUL_GAIN = 0.02


def bch_weights(target: BridgeTarget) -> Array:
    """Values of shape (users, classes) whose expectation is 1 for the true class, whatever the columns."""
    if target.soft:
        return target.values.T
    likelihood = target.values.T
    membership = normalised(likelihood * ml_shares(likelihood, target.weights))
    matrix = bch_matrix(membership, target.weights)
    return membership if matrix is None else membership @ matrix


def held_out_confusion(truth: Array, trained: TrainedModel, joining: Array, weights: Array) -> Array:
    """The users' shares by true segment (rows) and assigned one, for `truth` of shape (users, segments)."""
    assigned = (joining.T @ softmax(trained.held_out)).argmax(axis=0)
    return expected_confusion(truth, assigned, weights) / weights.sum()


def accuracy_of(confusion: Array) -> float:
    """The trace, clipped, since BCH weights can take it past 0 or 1."""
    return float(np.trace(confusion).clip(0, 1))


def baseline_of(confusion: Array) -> float:
    """The accuracy of guessing the largest segment."""
    return float(min(confusion.sum(axis=1).max(), 1))


def segment_measures(confusion: Array) -> Array:
    """Each segment's share, recall and precision, of shape (segments, 3)."""
    true = confusion.sum(axis=1)
    assigned = confusion.sum(axis=0)
    recall = np.diag(confusion) / np.where(true > 0, true, np.nan)
    precision = np.diag(confusion) / np.where(assigned > 0, assigned, np.nan)
    return np.column_stack([true, recall, precision]).clip(0, 1)


def permutation_importance(
    trained: TrainedModel, codes: Array, target: BridgeTarget, rng: np.random.Generator
) -> Array:
    """Each variable's share of the held-out log-likelihood that is lost when they are shuffled one by one."""
    intact = target.mean_log_likelihood(trained.held_out)
    order = rng.permutation(codes.shape[1])
    shuffled = codes.copy()
    losses = []
    for number, original in enumerate(codes):
        shuffled[number] = original[order]
        losses.append(intact - target.mean_log_likelihood(trained.predict_held_out(shuffled)))
        shuffled[number] = original
    return normalised(np.maximum(losses, 0))


def balance_notices(
    design: BridgeDesign, differences: Array, n_users: float, n_customers: int
) -> list[Notice]:
    """A notice if the terms' standardised mean `differences` between base and users are large, and no chance."""
    critical_z = -special.ndtri(_FALSE_ALARM / 2 / len(differences))
    by_chance = critical_z * np.sqrt(1 / n_users + 1 / n_customers)
    sizes = np.abs(differences)
    largest_first = np.argsort(-sizes, kind="stable")
    unbalanced = largest_first[sizes[largest_first] > max(_UNBALANCED, by_chance)]
    if not len(unbalanced):
        return []
    names = dict.fromkeys(design.columns[number] for number in design.owner[unbalanced])
    text = (
        f"The people that the bridge learned from are unlike the customer base in column {some(names)}, by up to "
        f"{sizes.max():.1f} standard deviations. Sizes allow for that, but not for differences that the "
        "columns do not show, and the accuracy in the base may differ."
    )
    return [Notice("unlike_customer_base", text, columns=names)]


def skill_notices(
    trained: TrainedModel, target: BridgeTarget, squared_weights: Array, confusion: Array
) -> list[Notice]:
    """A notice if the held-out gain over knowing nothing is within two standard errors, or of little use."""
    gain = target.log_likelihood(trained.held_out) - target.log_likelihood(target.null_logits)
    total_gain = gain @ target.weights
    se = np.sqrt((gain - total_gain / target.weights.sum()) ** 2 @ squared_weights)
    if total_gain <= 2 * se + 1e-6:
        text = (
            "The bridge has no skill: the columns say nothing about the segments of held-out people, so every "
            "customer gets about the survey's shares. Check that the ids match, or find more telling columns."
        )
        return [Notice("bridge_no_skill", text, severity="serious")]
    if accuracy_of(confusion) < baseline_of(confusion) + _LEAST_USEFUL_GAIN:
        text = (
            "The bridge has little skill: its labels are hardly better than guessing the largest segment. Rank "
            "customers by their probabilities instead, or find more telling columns."
        )
        return [Notice("bridge_little_skill", text)]
    return []
