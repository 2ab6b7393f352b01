import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from tests.support.exports import in_duckdb, in_sqlite, postgres_server

ODD_LABELS = {"Takeaway": "=1+1", "Cafe": "O'Brien's \"café\"", "At home": "a*"}
ODD_COLUMN = 'where "now"?\'; --'


def study_model(**options):
    attitudes = list(bs.datasets.coffee(20).columns[1:7])
    families = [bs.Ordinal(attitudes), bs.Categorical(["channel"]), bs.Amount(["spend"]), bs.MaxDiff()]
    return bs.LatentClass(families, covariates=["age", "region"], id="id", weights="weight", **options)


@pytest.fixture(scope="session", params=["sqlite", "duckdb", "postgres"])
def run(request):
    """Runs a tool's query on a table of answers, in each database."""
    if request.param == "postgres":
        with postgres_server() as in_postgres:
            yield in_postgres
    else:
        yield in_sqlite if request.param == "sqlite" else in_duckdb


@pytest.fixture(scope="session")
def people():
    return bs.datasets.coffee(600)


@pytest.fixture(scope="session")
def joint_fit(people):
    fit = study_model().fit(people, tasks=bs.datasets.coffee_maxdiff(600), k=4, starts=6)
    return fit.rename({1: "Bargain hunters"})


@pytest.fixture(scope="session")
def survey_tool(joint_fit):
    return bs.typing_tool(joint_fit, questions=4, new_tasks=0, longest=5)


@pytest.fixture(scope="session")
def mixed_tool(joint_fit):
    return bs.typing_tool(joint_fit, questions=6, longest=6)


@pytest.fixture(scope="session")
def adaptive_tool(joint_fit):
    return bs.typing_tool(joint_fit, questions=3, adaptive=True, longest=3, include=["region"])


@pytest.fixture(scope="session")
def answer_tasks():
    """Random picks in a tool's tasks, both as a long table and as columns."""

    def answer(tool, ids, seed=0):
        rng, long, wide = np.random.default_rng(seed), [], {}
        for task in tool.card.tasks:
            part = tool.parts[task.model]
            rows = tool.questions[tool.questions[part.source.task].eq(task.name).fillna(False)]
            order = rng.random((len(ids), len(rows))).argsort(axis=1)
            table = pd.DataFrame({"id": np.asarray(ids)}).merge(rows, how="cross")
            for name, pick, places in zip(part.columns, task.picks, order.T, strict=False):
                table[name] = (places[:, None] == np.arange(len(rows))).ravel().astype(int)
                wide[pick.column] = np.array(pick.labels, object)[places]
            long.append(table)
        return pd.concat(long, ignore_index=True), pd.DataFrame(wide)

    return answer


@pytest.fixture(scope="session")
def awkward(people, answer_tasks):
    """A tool with every kind of question and hostile labels, and answers as people really type them."""
    data = people.assign(channel=people["channel"].map(ODD_LABELS)).rename(columns={"channel": ODD_COLUMN})
    data["owns"] = np.where(people["brand"] == "Chain", "Grinder", None)
    data["rents"] = np.where(people["brand"] == "Independent", "Machine", None)
    data["daily"] = people["cups"] > 10
    data["size"] = np.array([0.25, 0.5, 1.5])[np.digitize(people["cups"], [7, 12])]
    columns = [ODD_COLUMN, "owns", "rents", "daily", "size"]
    families = [
        bs.Ordinal(["origin_matters", "always_in_a_hurry"]),
        bs.Categorical(columns),
        bs.Amount(["spend"]),
        bs.MaxDiff(table="benefits"),
        bs.Choice(["roast", "minutes", "price"], table="cups"),
    ]
    tasks = {"benefits": bs.datasets.coffee_maxdiff(600), "cups": bs.datasets.coffee_choices(600)}
    fit = bs.LatentClass(families, id="id", missing=[99]).fit(data, tasks=tasks, k=4, starts=3)
    fit = fit.merge([2, 4]).rename({1: "=SUM(A1)", 2: "O'Brien", 3: "<r>b</r>"})
    asked = ["origin_matters", "spend", ODD_COLUMN, "owns", "daily", "size"]
    tool = bs.typing_tool(fit, questions=12, new_tasks=6, include=asked, longest=12, folds=2)
    new = data[["id", *asked]].head(40).astype(object).join(answer_tasks(tool, range(40))[1])
    spelled = {
        "origin_matters": [" AGREE ", "strongly  disagree", "Don't know", "Agre", None, 99, "Neutral\xa0"],
        "spend": [None, 99, "99", "12.5", 0, 1e6, -3, 250, " 7 ", "NA", 1e-9],
        ODD_COLUMN: ["O'BRIEN'S \"CAFÉ\"", "ab", "*", "A*", "=1+1", None, "2", "#N/A"],
        "owns": [1, 0, " grinder", "Kettle", None, "1.0"],
        "daily": [1, 0, "TRUE", "false", 1.0, "0.0", 2, None],
        "size": ["0.5", 1.5, 2.5, None],
    }
    for name, values in spelled.items():
        new.loc[: len(values) - 1, name] = pd.Series(values, dtype=object)
    for row, name in enumerate(new.columns[len(asked) + 1 :], 12):
        new.loc[[row, row + 1], name] = [None, "no such item"]
    new.iloc[-1, 1:] = None
    return tool, new
