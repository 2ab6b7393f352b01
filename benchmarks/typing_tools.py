"""Typing tools against exhaustive search, fresh respondents and random tasks: ``python -m benchmarks.typing_tools``.

The populations are simulated here, and the rivals are scored by plain Bayes' rule or by scikit-learn.
"Hindsight" is the subset that proves best on the fresh people, which no search could know.
"""

import argparse
import itertools
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import bayesseg as bs
from bayesseg.base.arrays import Array
from bayesseg.families.contract import draw_from
from benchmarks.reference import FOLDER

FRESH = 20_000
SHARES = np.array([0.36, 0.28, 0.21, 0.15])
type Row = dict[str, float]


def segments(n: int, rng: np.random.Generator) -> Array:
    return rng.choice(len(SHARES), n, p=SHARES)


@dataclass
class Survey:
    """Ten items of two to five answers and of unequal worth. `gaps` is the share of answers skipped."""

    tables: list[Array]
    gaps: float

    @classmethod
    def random(cls, rng: np.random.Generator, gaps: float = 0.0, items: int = 10) -> "Survey":
        logits = (
            rng.normal(0, rng.uniform(0.6, 1.6), (len(SHARES), rng.integers(2, 6))) for _ in range(items)
        )
        return cls([np.exp(own) / np.exp(own).sum(axis=1, keepdims=True) for own in logits], gaps)

    def sample(self, n: int, rng: np.random.Generator) -> pd.DataFrame:
        segment = segments(n, rng)
        answers = pd.DataFrame(
            {f"q{j}": draw_from(own[segment], rng) + 1 for j, own in enumerate(self.tables)}
        )
        return answers.mask(rng.random(answers.shape) < self.gaps)


def latent_class_survey(rng: np.random.Generator, n: int, length: int, gaps: float) -> Row:
    """The rival scores every subset by the fit's own Bayes' rule, and takes the best in the study."""
    survey = Survey.random(rng, gaps)
    data, fresh = survey.sample(n, rng), survey.sample(FRESH, rng)
    columns = list(data.columns)
    model = bs.LatentClass([bs.Categorical(columns)], weights="weight" if gaps else None)
    fit = model.fit(data.assign(weight=rng.lognormal(0, 0.4, n)), k=4, starts=20)
    tool, full = bs.typing_tool(fit, questions=length, longest=length), fit.predict(fresh).to_numpy() - 1
    prior = np.log(fit.sizes.to_numpy())

    def accuracies(people: pd.DataFrame, weights: Array | None) -> Array:
        alone = (fit.predict_proba(people[[name]], partial=True).to_numpy() for name in columns)
        subsets = itertools.combinations([np.log(own) - prior for own in alone], length)
        labels = fit.predict(people).to_numpy() - 1
        return np.array(
            [np.average((prior + sum(own)).argmax(axis=1) == labels, weights=weights) for own in subsets]
        )

    studied, later = accuracies(data, fit.respondents.weights), accuracies(fresh, None)
    found = {"stated": tool.accuracy, "fresh": (tool.predict(fresh) - 1 == full).mean()}
    return found | {"rival": later[studied.argmax()], "hindsight": later.max()}


def k_means_survey(rng: np.random.Generator, n: int, length: int) -> Row:
    """Correlated ratings. The rival fits a multinomial logit to every subset, and takes the best in the study."""
    from sklearn.linear_model import LogisticRegression

    means, loadings = rng.normal(0, 0.8, (4, 8)), rng.normal(0, 0.5, (2, 8))

    def sample(size: int) -> pd.DataFrame:
        values = (
            means[segments(size, rng)] + rng.normal(size=(size, 2)) @ loadings + rng.normal(0, 0.8, (size, 8))
        )
        return pd.DataFrame((values + 4).round().clip(1, 7)).add_prefix("q")

    data, fresh = sample(n), sample(FRESH)
    fit = bs.KCentroids(list(data.columns)).fit(data, k=4)
    tool, full = bs.typing_tool(fit, questions=length, longest=length), fit.predict(fresh)
    x, new = data.to_numpy() - 4, fresh.to_numpy() - 4
    subsets = []
    for subset in itertools.combinations(range(8), length):
        rule = LogisticRegression().fit(x[:, subset], fit.labels)
        subsets.append((rule.score(x[:, subset], fit.labels), (rule.predict(new[:, subset]) == full).mean()))
    found = {"stated": tool.accuracy, "fresh": (tool.predict(fresh) == full).mean()}
    return found | {
        "rival": max(subsets, key=lambda own: own[0])[1],
        "hindsight": max(own[1] for own in subsets),
    }


@dataclass
class Picking:
    """People who pick among `profiles`: a best and then a worst of the rest, or one choice."""

    profiles: pd.DataFrame
    utility: Array
    size: int
    family: Any

    @classmethod
    def maxdiff(cls, rng: np.random.Generator) -> "Picking":
        items = pd.DataFrame({"item": [f"item {i}" for i in range(1, 17)]})
        return cls(items, rng.normal(0, 0.6, 16) + rng.normal(0, 0.7, (4, 16)), 4, bs.MaxDiff())

    @classmethod
    def conjoint(cls, rng: np.random.Generator) -> "Picking":
        names = ["brand", "size", "colour", "pack"]
        codes = np.array(list(itertools.product(range(3), repeat=5)))
        profiles = pd.DataFrame(np.array(list("ABC"))[codes[:, :4]], columns=names).assign(
            price=10.0 + 5 * codes[:, 4]
        )
        utility = (
            sum(rng.normal(0, 0.8, (4, 3))[:, own] for own in codes.T[:4])
            - rng.uniform(0, 1.2, (4, 1)) * codes[:, 4]
        )
        return cls(profiles, utility, 3, bs.Choice([*names, "price"]))

    def random_tasks(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.random((*shape, len(self.profiles))).argpartition(self.size)[..., : self.size]

    def picks(self, tasks: Array, segment: Array, rng: np.random.Generator) -> dict[str, Array]:
        """For people by tasks by places, each pick as booleans of the same shape."""
        utility = self.utility[segment[:, None, None], tasks]
        first = _largest(utility + rng.gumbel(size=tasks.shape))
        if isinstance(self.family, bs.Choice):
            return {"chosen": first}
        return {
            "best": first,
            "worst": _largest(np.where(first, -np.inf, rng.gumbel(size=tasks.shape) - utility)),
        }

    def table(self, tasks: Array, segment: Array, rng: np.random.Generator) -> pd.DataFrame:
        person, task, _ = np.indices(tasks.shape).reshape(3, -1) + 1
        picks = {name: own.ravel().astype(int) for name, own in self.picks(tasks, segment, rng).items()}
        return self.profiles.iloc[tasks.ravel()].reset_index(drop=True).assign(id=person, task=task, **picks)

    def positions(self, questions: pd.DataFrame) -> Array:
        """A tool's task table as tasks by places."""
        return (
            questions.merge(self.profiles.reset_index(), how="left")["index"]
            .to_numpy()
            .reshape(-1, self.size)
        )

    def accuracy(self, tasks: Array, fit: Any, truth: Array, people: int, rng: np.random.Generator) -> float:
        """Of Bayes' rule with the fit's utilities. `truth` is the true segment of each fitted one."""
        segment = segments(people, rng)
        picks = self.picks(np.broadcast_to(tasks, (people, *tasks.shape)), segment, rng)
        utility, score = fit.preferences().utilities(self.profiles).to_numpy()[tasks], np.log(fit.shares)
        for sign, made in zip((1, -1), picks.values(), strict=False):
            log_chance = sign * utility - np.log(np.exp(sign * utility).sum(axis=1, keepdims=True))
            score = score + np.tensordot(made, log_chance, 2)
        return float((truth[score.argmax(axis=1)] == segment).mean())


def _largest(values: Array) -> Array:
    return values == values.max(axis=-1, keepdims=True)


def matched(fit: Any, segment: Array) -> Array:
    """The true segment of each fitted one."""
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(fit.membership.to_numpy().T @ np.eye(fit.k)[segment], maximize=True)[1]


def designed_tasks(
    rng: np.random.Generator,
    make: Callable[..., Picking],
    n: int,
    length: int,
    fresh: int = FRESH,
    rivals: int = 200,
) -> Row:
    """The rival is the 95th percentile of so many random sets of tasks."""
    world, segment, new = make(rng), segments(n, rng), segments(fresh, rng)
    fit = bs.LatentClass([world.family]).fit(
        tasks=world.table(world.random_tasks((n, 12), rng), segment, rng), k=4, starts=10
    )
    tool, truth = bs.typing_tool(fit, questions=length, longest=length), matched(fit, segment)
    tasks = world.positions(tool.questions)
    typed = tool.predict(tasks=world.table(np.broadcast_to(tasks, (fresh, *tasks.shape)), new, rng))
    random = [world.accuracy(own, fit, truth, 3000, rng) for own in world.random_tasks((rivals, length), rng)]
    return {
        "stated": tool.accuracy,
        "fresh": (truth[typed - 1] == new).mean(),
        "rival": float(np.quantile(random, 0.95)),
    }


def joint(rng: np.random.Generator, n: int, length: int, adaptive: bool) -> Row:
    """A survey and a MaxDiff. The rival is the survey alone or, for an adaptive tool, the fixed mix."""
    survey, world = Survey.random(rng), Picking.maxdiff(rng)

    def people(segment: Array) -> pd.DataFrame:
        answers = {f"q{j}": draw_from(own[segment], rng) + 1 for j, own in enumerate(survey.tables)}
        return pd.DataFrame(answers).assign(id=np.arange(len(segment)) + 1)

    segment, new = segments(n, rng), segments(FRESH, rng)
    data, fresh = people(segment), people(new)
    model = bs.LatentClass([bs.Categorical(list(data.columns[:-1])), bs.MaxDiff()], id="id")
    fit = model.fit(data, tasks=world.table(world.random_tasks((n, 8), rng), segment, rng), k=4, starts=10)
    truth = matched(fit, segment)

    def recovered(tool: Any) -> float:
        if not tool.simulated:
            return float((truth[tool.predict(fresh) - 1] == new).mean())
        tasks = world.positions(tool.questions.dropna(subset="task"))
        answered = world.table(np.broadcast_to(tasks, (FRESH, *tasks.shape)), new, rng)
        if not tool.adaptive:
            return float((truth[tool.predict(fresh, tasks=answered) - 1] == new).mean())
        return float((truth[_interviewed(tool, fresh, answered)] == new).mean())

    tool = bs.typing_tool(fit, questions=length, longest=length, adaptive=adaptive)
    rival = bs.typing_tool(fit, questions=length, longest=length, new_tasks=None if adaptive else 0)
    return {"stated": tool.accuracy, "fresh": recovered(tool), "rival": recovered(rival)}


def _interviewed(tool: Any, fresh: pd.DataFrame, answered: pd.DataFrame) -> Array:
    """The likeliest segments after everyone's interview at once; the tests check it against `next_question`."""
    from bayesseg.scoring.typing.adaptive import interviews

    for pick in ("best", "worst"):
        wide = answered[answered[pick] == 1].pivot(index="id", columns="task", values="item")
        fresh = fresh.join(wide.rename(columns=f"task_{{}}_{pick}".format), on="id")
    table = tool.read(fresh, None).people
    *_, scores = interviews(
        tool.card, np.array([each.locate(table) for each in tool.card.questions]), tool.length, 0
    )
    return scores.argmax(axis=0)


STUDIES: dict[str, Callable[[np.random.Generator], Row]] = {
    "latent class, 3 of 10, n = 1,000": lambda rng: latent_class_survey(rng, 1000, 3, 0.0),
    "latent class, 5 of 10, n = 2,000, gaps, weights": lambda rng: latent_class_survey(rng, 2000, 5, 0.1),
    "k-means, 4 of 8, n = 1,000": lambda rng: k_means_survey(rng, 1000, 4),
    "MaxDiff, 4 tasks, n = 600": lambda rng: designed_tasks(rng, Picking.maxdiff, 600, 4),
    "conjoint, 5 tasks, n = 600": lambda rng: designed_tasks(rng, Picking.conjoint, 600, 5),
    "joint, 4 questions, n = 800": lambda rng: joint(rng, 800, 4, False),
    "joint, adaptive, 4 questions, n = 800": lambda rng: joint(rng, 800, 4, True),
}


def real_surveys() -> None:
    """Half of each public data set builds the segments and the tool, and the other half tests it."""
    for file, columns, k in (("election", slice(0, 12), 3), ("volunteers", slice(2, 21), 4)):
        data = pd.read_csv(FOLDER / f"{file}.csv").iloc[:, columns]
        rows = []
        for seed in range(5):
            half = data.sample(frac=0.5, random_state=seed)
            fit, rest = (
                bs.LatentClass([bs.Categorical(list(data))]).fit(half, k=k, starts=20),
                data.drop(half.index),
            )
            tool = bs.typing_tool(fit, questions=5, longest=5)
            rows.append([tool.accuracy, (tool.predict(rest) == fit.predict(rest)).mean()])
        print(f"{file}, 5 questions, 5 splits: stated %.3f, other half %.3f" % tuple(np.mean(rows, axis=0)))


def flattery(family: Any, tasks: pd.DataFrame, rng: np.random.Generator) -> float:
    """How much more often simulated answers to four held-out tasks give a person's segment than their own."""
    tasks = tasks.sort_values(["id", "task"], kind="stable")
    lot = (
        pd.Series(rng.random(len(tasks)), tasks.index)
        .groupby([tasks["id"], tasks["task"]])
        .transform("first")
    )
    late = lot.groupby(tasks["id"]).rank(method="dense") <= 4
    fit, held = bs.LatentClass([family]).fit(tasks=tasks[~late], k=4, starts=10), tasks[late]
    shown = np.arange(len(held)).reshape(len(fit.labels), 4, -1)
    world, simulated = (
        Picking(held, fit.preferences().utilities(held).to_numpy().T, shown.shape[-1], family),
        [],
    )
    for _ in range(10):
        picks = world.picks(shown, draw_from(fit.membership.to_numpy(), rng), rng)
        again = held.assign(**{name: own.ravel() * 1 for name, own in picks.items()})
        simulated.append((fit.predict(tasks=again) == fit.labels).mean())
    return float(np.mean(simulated) - (fit.predict(tasks=held) == fit.labels).mean())


def real_tasks() -> None:
    """The control is the same test on people drawn from the fit, for whom the model is true."""
    features = ["canon", "sony", "nikon", "panasonic", "pixels", "zoom", "video", "swivel", "wifi", "price"]
    rng = np.random.default_rng(0)
    for file, family in (("maxdiff_issues", bs.MaxDiff()), ("camera", bs.Choice(features))):
        tasks = pd.read_csv(FOLDER / f"{file}.csv")
        fit = bs.LatentClass([family]).fit(tasks=tasks, k=4, starts=10)
        real = np.mean([flattery(family, tasks, rng) for _ in range(5)])
        control = np.mean(
            [flattery(family, fit.simulate(len(fit.labels), seed)[1], rng) for seed in range(5)]
        )
        print(f"{file}, 4 held-out tasks: simulated - real {real:+.3f}; in the control {control:+.3f}")


def timings() -> None:
    rng = np.random.default_rng(0)
    for n, items in ((1000, 30), (5000, 200), (100_000, 30)):
        data = Survey.random(rng, items=items).sample(n, rng)
        fit = bs.LatentClass([bs.Categorical(list(data))]).fit(data, k=4, starts=3)
        began = time.process_time()
        tool = bs.typing_tool(fit, questions=8)
        built = time.process_time()
        tool.predict_proba(data)
        scored = time.process_time()
        print(
            f"8 of {items} items, n = {n:,}: built in {built - began:.1f} s, scored in {scored - built:.3f} s"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=20)
    parser.add_argument("--only", default="", help="run the studies whose name holds this text")
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    for name, study in STUDIES.items():
        if options.only in name:
            rows = pd.DataFrame(
                [study(np.random.default_rng([7, seed])) for seed in range(options.replicates)]
            )
            error = rows["stated"] - rows["fresh"]
            print(f"{name}: {rows['fresh'].mean():.3f} on fresh people")
            close = f"within 0.03 in {(error.abs() <= 0.03).sum()} of {len(rows)}"
            print(f"  stated - fresh {error.mean():+.3f}, worst {error.abs().max():.3f}, {close}")
            for rival in rows.columns[2:]:
                lead = rows["fresh"] - rows[rival]
                close = f"above -0.01 in {(lead >= -0.01).sum()}"
                print(f"  fresh - {rival} {lead.mean():+.3f}, least {lead.min():+.3f}, {close}", flush=True)
    if options.only in "real" and FOLDER.is_dir():
        real_surveys()
        real_tasks()
    if options.only in "timings":
        timings()


if __name__ == "__main__":
    main()
