"""`bridge`: finds the people to learn from, trains the models and keeps the better."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal, cast

import numpy as np
import pandas as pd

from bayesseg.analysis.members import Members, spaced_rows
from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice, issue
from bayesseg.base.options import checked_seed, one_of
from bayesseg.base.threads import threads
from bayesseg.data.roles import Missing, Types
from bayesseg.data.table import TableLike, TaskTables, as_frame
from bayesseg.results.segmentation import Segmentation
from bayesseg.scoring.bridge import checks
from bayesseg.scoring.bridge.design import BridgeDesign
from bayesseg.scoring.bridge.models import INSTALL, BridgeModel, LinearBridgeModel, has_boosting
from bayesseg.scoring.bridge.result import Bridge
from bayesseg.scoring.bridge.shares import ShareAdjustment
from bayesseg.scoring.bridge.target import FOLDS, BridgeTarget
from bayesseg.scoring.bridge.training import train_boosted, train_linear
from bayesseg.scoring.bridge.users import BridgeUsers, Linkage
from bayesseg.stats.probabilities import softmax


def bridge(
    fit: Segmentation,
    customers: TableLike,
    *,
    on: Linkage,
    columns: Iterable[Name] | None = None,
    data: TableLike | None = None,
    tasks: TaskTables | None = None,
    model: Literal["auto", "linear", "boosting"] = "auto",
    missing: Missing = (),
    categorical: Sequence[Name] = (),
    types: Types = None,
    seed: int = 0,
) -> Bridge:
    """Learn to assign customers to the survey's segments from the customer table's own columns.

    With ``P`` the model's probabilities, and ``p`` and ``π`` a respondent's posterior and prior membership, it
    maximises ``Σ_i ln Σ_k P(k | x_i) p_ik / π_ik``. Training on ``p`` itself would pull every customer
    towards the survey's shares. This is the idea of the ML three-step method, with the likelihood of each
    respondent's answers in place of their assigned segment.

    Parameters
    ----------
    fit : Segmentation
        The survey's segments, from any method.
    customers : DataFrame
        One row a customer: numbers, labels and dates, with gaps.
    on : column name, dict or list
        The id that links surveyed customers to their rows, or ``{"its name in the survey": "its name here"}``.
        Where the tables share no people, a list of the variables that both have.
    columns : list of column names, optional
        The columns to predict from. By default, all but ids and free text.
    data : DataFrame, optional
        Further survey columns, such as the customer id; or the respondents of a fit saved without them.
    tasks : DataFrame or dict of DataFrames, optional
        Those respondents' tasks.
    model : {"auto", "linear", "boosting"}, default "auto"
        A multinomial logit (MNL), gradient-boosted trees, or whichever validates better.
    missing : list or dict, optional
        The customer table's codes for no value: for all columns, or by column.
    categorical : list of column names, optional
        Its columns whose numbers are only codes.
    types : dict, optional
        The types of some of its columns, such as ``{"visits": "count"}``, or a rating's points from low to
        high. By default a column that the fit also has, coded alike, is read as in the fit, and any other as
        `column_types` says.
    seed : int, default 0
        For the folds, and the shuffles behind `Bridge.importance`.

    Returns
    -------
    Bridge

    References
    ----------
    Vermunt, J. K. (2010). Latent class modeling with covariates: two improved three-step approaches.
    *Political Analysis*, 18, 450-469.

    Examples
    --------
    >>> everyone = bs.datasets.coffee(2000)
    >>> fit = bs.LatentClass(["channel", "brand", "cups"], id="id").fit(everyone[:400], k=2, starts=3)
    >>> customers = everyone[["id", "spend", "age", "income"]]
    >>> bridge = bs.bridge(fit, customers, on="id", model="linear")
    >>> bridge.columns
    ('spend', 'age', 'income')
    >>> bridge.predict_proba(customers).shape
    (2000, 2)
    """
    one_of(model, "model", ("auto", "linear", "boosting"))
    if model == "boosting" and not has_boosting():
        raise DataError(f"Gradient boosting needs XGBoost. {INSTALL}.")
    rng = np.random.default_rng(checked_seed(seed))
    members = Members.of(fit, data, tasks)
    if fit.k < 2:
        raise DataError("With one segment there is nothing to predict. Fit k = 2 or more.")
    users = BridgeUsers.find(
        members, as_frame(customers, "customers"), on, columns, missing, categorical, types
    )
    notices = list(users.notices)
    if model == "auto" and not has_boosting():
        model = "linear"
        text = f"XGBoost is not installed, so only the linear model was tried. {INSTALL}."
        notices.append(Notice("boosting_not_installed", text, severity="info"))

    weights, squared_weights = _effective_weights(members, users.rows)
    design = BridgeDesign.learn(users.variables, users.values, users.base)
    codes = design.codes(users.values)
    with threads():
        target = _target(fit, members, users, weights, rng.permutation(len(weights)) % FOLDS)
        trained = {"linear": train_linear(design, codes, target)}
        if model != "linear":
            trained["boosting"] = train_boosted(design, codes, target)
        linear = cast(LinearBridgeModel, trained["linear"].model)

        truth = checks.bch_weights(target) @ members.joining
        null_fit = target.mean_log_likelihood(target.null_logits)
        confusions = {}
        gains = {}
        for name, candidate in trained.items():
            confusions[name] = checks.held_out_confusion(truth, candidate, members.joining, weights)
            gains[name] = target.mean_log_likelihood(candidate.held_out) - null_fit
        chosen = max(gains, key=gains.__getitem__) if model == "auto" else model
        best = trained[chosen]

        terms = design.terms(codes)
        differences, base_shares = _compare_with_base(design, users, terms, weights, best.model)
        perturbed_users = spaced_rows(weights)
        perturbed = members.perturbed(users.rows[perturbed_users])
        relevance = _relevance(differences, linear)
        adjustment = ShareAdjustment.learn(
            terms, relevance, best.held_out, target, squared_weights, perturbed, perturbed_users
        )

    confusion = confusions[chosen]
    notices += checks.balance_notices(design, differences, weights.sum(), users.n_customers)
    notices += checks.skill_notices(best, target, squared_weights, confusion)
    validation = {
        "accuracy": list(map(checks.accuracy_of, confusions.values())),
        "gain": list(gains.values()),
    }
    frequency = members.study.frequency
    result = Bridge(
        roles=users.roles,
        names=fit.names,
        joining=members.joining,
        design=design,
        dates=users.dates,
        chosen=best.model,
        linear=linear,
        adjustment=adjustment,
        accuracy=checks.accuracy_of(confusion),
        baseline=checks.baseline_of(confusion),
        validation=pd.DataFrame(validation, pd.Index(list(trained), name="model")),
        measures=checks.segment_measures(confusion),
        contributions=checks.permutation_importance(best, codes, target, rng),
        n_users=len(weights) if frequency is None else float(frequency[users.rows].sum()),
        n_respondents=users.n_customers,
        shares=base_shares @ members.joining,
        warnings=tuple(dict.fromkeys([*members.notes, *notices])),
    )
    issue(result.warnings)
    return result


def _effective_weights(members: Members, rows: Array) -> tuple[Array, Array]:
    """The users' weights and squared weights, scaled so that both sum to Kish's effective sample size.

    Penalties then mean the same with and without weights.
    """
    weights = members.weights[rows]
    squared_weights = members.squares[rows]
    scale = weights.sum() / squared_weights.sum()
    return weights * scale, squared_weights * scale**2


def _target(
    fit: Segmentation, members: Members, users: BridgeUsers, weights: Array, fold: Array
) -> BridgeTarget:
    """The likelihood of each user's answers; but their posterior, where the columns repeat some answers."""

    def target_of(values: Array, *, soft: bool) -> BridgeTarget:
        return BridgeTarget(np.ascontiguousarray(values[users.rows].T), soft, weights, fold)

    by_posterior = target_of(members.posterior, soft=True)
    if members.model is None:
        return by_posterior
    answers = set(fit.columns) - set(members.model.prior_columns)
    others = [number for number, variable in enumerate(users.variables) if variable.name not in answers]
    if not others:
        return by_posterior
    by_likelihood = target_of(members.likelihood, soft=False)
    if len(others) == len(users.variables):
        return by_likelihood

    # The likelihood would count a repeated answer twice, so it serves only to weigh in the other columns.
    variables = [users.variables[number] for number in others]
    values = [users.values[number] for number in others]
    design = BridgeDesign.learn(variables, values, [users.base[number] for number in others])
    from_others = train_linear(design, design.codes(values), by_likelihood)
    return replace(by_posterior, values=by_likelihood.posterior(softmax(from_others.held_out)))


def _compare_with_base(
    design: BridgeDesign, users: BridgeUsers, user_terms: Array, weights: Array, model: BridgeModel
) -> tuple[Array, Array]:
    """One pass over the base.

    Returns
    -------
    differences : ndarray, shape (terms,)
        Standardised mean differences, ``(base - users) / sqrt((base's variance + users' variance) / 2)``.
    shares : ndarray, shape (classes,)
        The base's mean probabilities.
    """
    sums = np.zeros(len(user_terms))
    squares = np.zeros(len(user_terms))
    probabilities = np.zeros(len(model.offset))
    for _, codes in design.chunks(users.base):
        terms = design.terms(codes)
        sums += terms.sum(axis=1)
        squares += np.vecdot(terms, terms)
        probabilities += softmax(model.logits(design, codes)).sum(axis=1)
    base_mean = sums / users.n_customers
    base_variance = squares / users.n_customers - base_mean**2
    user_mean = user_terms @ weights / weights.sum()
    user_variance = (user_terms - user_mean[:, None]) ** 2 @ weights / weights.sum()
    pooled_sd = np.sqrt(np.maximum((base_variance + user_variance) / 2, 1e-12))
    return (base_mean - user_mean) / pooled_sd, probabilities / users.n_customers


def _relevance(differences: Array, linear: LinearBridgeModel) -> Array:
    """How much each term can bias the shares: its imbalance times its effect, each raised a little for its error."""
    return (np.abs(differences) + 0.1) * (linear.coefficients.std(axis=0) + 0.05)
