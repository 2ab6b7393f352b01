import numpy as np
import pandas as pd
from scipy.special import log_expit, softmax
from scipy.stats import dirichlet_multinomial

import bayesseg as bs
from tests.families.cases import Case
from tests.families.cases.survey import categorical, survey

logsumexp = np.logaddexp.reduce


def log_softmax(utility):
    return utility - logsumexp(utility)


def choices(n=120):
    """Two to four alternatives, three to seven tasks, a None in some and a few tasks skipped."""
    rng, rows = np.random.default_rng(2), []
    for person in range(100, 100 + n):
        sign = 1 if rng.random() < 0.6 else -1
        for task in range(rng.integers(3, 8)):
            size = rng.integers(2, 5)
            brand, price = rng.choice(list("ABC"), size).tolist(), rng.integers(100, 400, size).tolist()
            utility = [
                1.5 * sign * "ABC".index(b) - p / 150 - sign for b, p in zip(brand, price, strict=True)
            ]
            if task % 2:
                brand, price, utility = [*brand, None], [*price, None], [*utility, -2]
            pick = np.argmax(utility + rng.gumbel(size=len(utility))) if rng.random() > 0.03 else -1
            rows += [(person, task, brand[j], price[j], int(j == pick)) for j in range(len(brand))]
    return None, pd.DataFrame(rows, columns=["id", "task", "brand", "price", "chosen"])


def maxdiff(n=120):
    """Three or four of six items a task; some tasks lack a worst."""
    rng, rows = np.random.default_rng(3), []
    for person in range(100, 100 + n):
        utility = np.linspace(-1.5, 1.5, 6)[slice(None) if rng.random() < 0.6 else [4, 5, 2, 3, 0, 1]]
        for task in range(rng.integers(3, 7)):
            shown = rng.permutation(6)[: rng.integers(3, 5)]
            order = np.argsort(utility[shown] + rng.gumbel(size=len(shown)))
            worst = order[0] if rng.random() > 0.1 else -1
            rows += [
                (person, task, "uvwxyz"[i], int(j == order[-1]), int(j == worst)) for j, i in enumerate(shown)
            ]
    return None, pd.DataFrame(rows, columns=["id", "task", "item", "best", "worst"])


def answered_with(kind):
    """Three alternatives in four tasks, with every way of answering that `kind` names."""

    def inputs(n=100):
        rng, tasks = np.random.default_rng(4), []
        for person in range(100, 100 + n):
            sign = 1 if rng.random() < 0.6 else -1
            for task in range(4):
                brand, price = rng.integers(3, size=3), rng.integers(100, 400, 3)
                utility = 1.2 * sign * (brand - 1) - price / 150
                rank = np.argsort(np.argsort(-utility - rng.gumbel(size=3))) + 1
                chosen = {
                    "counts": rng.multinomial(rng.integers(4), softmax(utility)),
                    "shares": rng.multinomial(20, rng.dirichlet(6 * softmax(utility))) / 20,
                    "ranks": np.where(rank <= rng.integers(1, 4), rank, np.nan),
                    "buy": (rank == 1).astype(int),
                }[kind]
                buy = float(logsumexp(utility) + rng.logistic() > -0.5) if rng.random() > 0.05 else np.nan
                tasks += [
                    (person, task, "ABC"[b], *rest, buy)
                    for b, *rest in zip(brand, price, chosen, strict=True)
                ]
        table = pd.DataFrame(tasks, columns=["id", "task", "brand", "price", "chosen", "buy"])
        return None, table if kind == "buy" else table.drop(columns="buy")

    return inputs


def travel(n=120):
    """Labelled alternatives and a None. Only the bus has a wait, and a quarter of the seats go unmentioned."""
    rng, rows = np.random.default_rng(5), []
    for person in range(100, 100 + n):
        sign = 1 if rng.random() < 0.6 else -1
        for task in range(8):
            price, wait = rng.integers(100, 400, 3), rng.integers(2, 20)
            seat = rng.choice(["hard", "soft", None], 3, p=[0.375, 0.375, 0.25])
            utility = sign * np.array([1.5, 0, -1.5]) - (price - 250) / [100, 150, 300] + (seat == "soft")
            pick = np.argmax(np.append(utility - [wait / 10, 0, 0], 0) + rng.gumbel(size=4))
            rows += [
                (person, task, mode, price[j], None if j else wait, seat[j], int(pick == j))
                for j, mode in enumerate(["bus", "car", "rail"])
            ]
            rows.append((person, task, "stay", None, None, None, int(pick == 3)))
    return None, pd.DataFrame(rows, columns=["id", "task", "mode", "price", "wait", "seat", "chosen"])


def careless(inputs, columns):
    """Twice the tasks, in which three respondents in ten mostly answer at random."""

    def mixed():
        rng, table = np.random.default_rng(6), inputs(60)[1]
        table = pd.concat([table.assign(task=table.task + 10 * i) for i in range(2)], ignore_index=True)
        for (person, _), rows in table.groupby(["id", "task"]).indices.items():
            if person % 10 < 3 and rng.random() < 0.7:
                table.loc[rows, columns] = table.loc[rng.permutation(rows), columns].to_numpy()
        return None, table

    return mixed


def anchored(dual):
    def inputs():
        rng, table = np.random.default_rng(7), maxdiff()[1]
        if dual:
            task = table.groupby(["id", "task"]).ngroup()
            replies = rng.choice(
                ["None of them", "Some", "ALL", None], task.max() + 1, p=[0.2, 0.5, 0.25, 0.05]
            )
            return None, table.assign(matters=replies[task])
        net = (table.best - table.worst).groupby([table.id, table.item]).sum().reset_index(name="net")
        asked = net[["id", "item"]].assign(matters=(net.net + rng.logistic(size=len(net)) > 0.5).astype(int))
        return None, pd.concat([table, asked.sample(frac=0.7, random_state=0)], ignore_index=True)

    return inputs


def with_scales(density):
    """The density of a model with scale classes, from that of one without."""

    def summed(params, person, rows):
        if "scale_sd" in params:
            nodes = np.linspace(-2.6, 2.6, 9)
            shares, factors = softmax(-(nodes**2) / 2), np.exp(params.scale_sd.item() * nodes)
            factors /= shares @ factors
        else:
            shares, factors = params.scale_share.values, params.scale_factor.values
        return logsumexp(np.log(shares) + [density(params, person, rows, factor) for factor in factors])

    return summed


def by_label(values, factor):
    return dict(zip(values.indexes[values.dims[0]], factor * values.values, strict=True))


def tasks_of(rows):
    """Each task as a dict of arrays by column."""
    columns = {name: rows[name].to_numpy() for name in rows}
    for task in np.unique(columns["task"][~np.isnan(columns["task"])]):
        yield {name: values[columns["task"] == task] for name, values in columns.items()}


def brand_and_price(worth, task):
    pairs = zip(task["brand"], task["price"], strict=True)
    return np.array(
        [worth["(none)"] if pd.isna(b) else worth[f"brand: {b}"] + worth["price"] * p for b, p in pairs]
    )


def modes(worth, task):
    return np.array(
        [
            worth["(none)"]
            if mode == "stay"
            else worth[f"mode: {mode}"]
            + (worth["price"] + worth[f"mode x price: {mode}"]) * price
            + (0 if pd.isna(wait) else worth["wait"] * wait)
            + worth["seat (blank)" if pd.isna(seat) else f"seat: {seat}"]
            for mode, price, wait, seat in zip(
                task["mode"], task["price"], task["wait"], task["seat"], strict=True
            )
        ]
    )


def picked(params, utility, task):
    return log_softmax(utility) @ task["chosen"]


def ranked(params, utility, task):
    rank = np.nan_to_num(task["chosen"], nan=99)
    return sum(utility[j] - logsumexp(utility[rank >= rank[j]]) for j in np.flatnonzero(rank < 99))


def bought(params, utility, task):
    margin = logsumexp(utility) - params.partworth.values[-1]
    reply = 0 if np.isnan(task["buy"][0]) else log_expit(margin if task["buy"][0] else -margin)
    return picked(params, utility, task) + reply


def allocated(params, utility, task):
    weights = params.concentration.item() * softmax(utility)
    return dirichlet_multinomial.logpmf((20 * task["chosen"]).round().astype(int), weights, 20)


def choice_density_of(answer=picked, utilities=brand_and_price):
    def density(params, person, rows, factor=1):
        worth = by_label(params.partworth, factor)
        return sum(answer(params, utilities(worth, task), task) for task in tasks_of(rows))

    return density


choice_density = choice_density_of()


def maxdiff_density(sequential, use_worst=True):
    def density(params, person, rows, factor=1):
        worth, total = by_label(params.utility, factor), 0
        for task in tasks_of(rows):
            utility, best, worst = (
                np.array([worth[item] for item in task["item"]]),
                task["best"],
                task["worst"],
            )
            left = best == 0 if sequential else slice(None)
            total += log_softmax(utility) @ best + use_worst * log_softmax(-utility[left]) @ worst[left]
            if "matters" in task and worst.any() and pd.notna(reply := task["matters"][0]):
                above, below = logsumexp(utility), logsumexp(-utility[left])
                total += {
                    "None of them": log_expit(-above),
                    "Some": log_expit(above) + log_expit(below),
                    "ALL": sequential * log_expit(above) + log_expit(-below),
                }[reply]
        for row in rows[rows.task.isna()].itertuples() if "matters" in rows else ():
            total += log_expit(worth[row.item] if row.matters else -worth[row.item])
        return total

    return density


def choice_case(name, inputs, density, **options):
    return Case(f"choice_{name}", bs.LatentClass([bs.Choice(["brand", "price"], **options)]), inputs, density)


def maxdiff_case(name, inputs, density, **options):
    return Case(f"maxdiff_{name}", bs.LatentClass([bs.MaxDiff(**options)]), inputs, density)


CASES = [
    Case("choice", bs.LatentClass([bs.Choice(["brand", "price"])]), choices, choice_density),
    choice_case("dual_response", answered_with("buy"), choice_density_of(bought), buy="buy"),
    choice_case("counts", answered_with("counts"), choice_density, answer="counts"),
    choice_case("shares", answered_with("shares"), choice_density_of(allocated), answer="shares"),
    choice_case("ranks", answered_with("ranks"), choice_density_of(ranked), answer="ranks"),
    choice_case("signs", choices, choice_density, signs={"price": "negative"}),
    choice_case("scales", careless(choices, ["chosen"]), with_scales(choice_density), scales=2),
    Case(
        "choice_alternative_specific",
        bs.LatentClass(
            [bs.Choice(["price", "wait", "seat", ("mode", "price")], constants="mode", partial=True)]
        ),
        travel,
        choice_density_of(utilities=modes),
    ),
    maxdiff_case("sequential", maxdiff, maxdiff_density(True), convention="sequential"),
    maxdiff_case("full_set", maxdiff, maxdiff_density(False)),
    maxdiff_case("best_only", maxdiff, maxdiff_density(False, use_worst=False), worst=None),
    maxdiff_case("direct_anchor", anchored(False), maxdiff_density(False), anchor="matters"),
    maxdiff_case("dual_anchor", anchored(True), maxdiff_density(False), anchor="matters", anchoring="dual"),
    maxdiff_case(
        "dual_anchor_sequential",
        anchored(True),
        maxdiff_density(True),
        anchor="matters",
        anchoring="dual",
        convention="sequential",
    ),
    maxdiff_case(
        "scales",
        careless(maxdiff, ["best", "worst"]),
        with_scales(maxdiff_density(True)),
        scales="continuous",
        convention="sequential",
    ),
    Case(
        "survey_and_choice",
        bs.LatentClass([bs.Categorical(list("abcd")), bs.Choice(["brand", "price"])], covariates=["age"]),
        lambda: (survey(140)[0], choices()[1]),
        lambda *one: categorical(*one) + choice_density(*one),
    ),
]
