"""The real choice and MaxDiff studies of the reference folder, and people who answer their tasks at random."""

import numpy as np
import pandas as pd

import bayesseg as bs
from tests.support.reference_folder import FOLDER

STUDIES = (
    "swiss_route",
    "swissmetro",
    "electricity",
    "camera",
    "maxdiff_issues",
    "sawtooth_training",
    "eggs",
    "fast_food",
    "chocolate",
)


def real_study(name):
    """The study's family and its long table."""
    if name == "swiss_route":
        return _swiss_route()
    if name == "swissmetro":
        return _swissmetro()
    if name == "maxdiff_issues":
        return bs.MaxDiff(), pd.read_csv(FOLDER / "maxdiff_issues.csv")
    if name in ("electricity", "camera"):
        tasks = pd.read_csv(FOLDER / f"{name}.csv")
        return bs.Choice(list(tasks.columns.drop(["id", "task", "alt", "chosen"]))), tasks
    tasks = _read(name)
    return bs.Choice(tasks.attrs["attributes"], buy="buy" if "buy" in tasks else None), tasks


def answering_at_random(tasks, share, seed=0):
    """The table with the picks of this share of its respondents moved to rows at random, and their ids."""
    rng = np.random.default_rng(seed)
    ids = tasks.id.unique()
    careless = rng.choice(ids, round(share * len(ids)), replace=False)
    rows = np.flatnonzero(tasks.id.isin(careless))
    task = tasks.groupby(["id", "task"]).ngroup().to_numpy()[rows]
    source = np.arange(len(tasks))
    source[rows[np.argsort(task, kind="stable")]] = rows[np.lexsort((rng.random(len(rows)), task))]
    answers = tasks.columns.intersection(["chosen", "buy", "best", "worst"])
    return tasks.assign(**{name: tasks[name].to_numpy()[source] for name in answers}), careless


def _read(name):
    formats, studies = FOLDER / "formats", FOLDER / "studies"
    if name == "sawtooth_training":
        return bs.read_tasks(formats / "sawtooth_training.cho")
    if name == "eggs":
        return bs.read_tasks(formats / "eggs_responses.sav", formats / "eggs_design.csv")
    answers = {
        "fast_food": [f"Q8{task}" for task in "abcdefghijkl"],
        "chocolate": [f"Q7{task}{question}" for task in "abcdef" for question in "12"],
    }
    return bs.read_tasks(studies / f"{name}.sav", studies / f"{name}_design.xlsx", answers=answers[name])


def _swiss_route():
    wide = pd.read_csv(FOLDER / "structures" / "swiss_route.csv").reset_index(names="task")
    attributes = ["tt", "tc", "hw", "ch"]
    tasks = pd.wide_to_long(wide, attributes, "task", "route").reset_index()
    return bs.Choice(attributes), tasks.assign(id=tasks.ID, chosen=tasks.route == tasks.choice)


def _swissmetro():
    wide = pd.read_csv(FOLDER / "structures" / "swissmetro.csv").query("CHOICE > 0")
    modes = []
    for number, mode in enumerate(["TRAIN", "SM", "CAR"], 1):
        # A season ticket covers the train and the Swissmetro.
        cost = wide[f"{mode}_CO"].where((wide.GA == 0) | (mode == "CAR"), 0)
        rows = {"id": wide.ID, "task": wide.index, "mode": mode, "time": wide[f"{mode}_TT"], "cost": cost}
        modes.append(pd.DataFrame(rows).assign(chosen=wide.CHOICE.eq(number))[wide[f"{mode}_AV"] == 1])
    return bs.Choice(["time", "cost"], constants="mode"), pd.concat(modes, ignore_index=True)
