"""Real studies from the reference folder, on which no criterion levels off, ready to be resampled by person."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

import bayesseg as bs
from bayesseg.base.arrays import Array
from tests.support.reference_folder import FOLDER


@dataclass(frozen=True)
class RealStudy:
    """`table` has one row a person or, for tasks, an ``id`` column."""

    name: str
    model: bs.LatentClass
    table: pd.DataFrame

    @property
    def n(self) -> int:
        return self.table["id"].nunique() if "id" in self.table else len(self.table)

    def inputs(self, people: Array | None = None) -> dict[str, pd.DataFrame]:
        """The arguments of a fit to everyone, or to the `people` at these positions, who may repeat."""
        people = np.arange(self.n) if people is None else people
        if "id" not in self.table:
            return {"data": self.table.iloc[people].reset_index(drop=True)}
        rows = list(self.table.groupby("id").indices.values())
        ids = np.arange(len(people)).repeat([len(rows[person]) for person in people])
        tasks = self.table.iloc[np.concatenate([rows[person] for person in people])]
        return {"tasks": tasks.assign(id=ids).reset_index(drop=True)}


def real_studies() -> Iterator[RealStudy]:
    yield RealStudy(
        "maxdiff_issues", bs.LatentClass([bs.MaxDiff()]), pd.read_csv(FOLDER / "maxdiff_issues.csv")
    )
    for name in ("camera.csv", "electricity.csv"):
        tasks = pd.read_csv(FOLDER / name)
        yield RealStudy(
            name.removesuffix(".csv"), bs.LatentClass([bs.Choice(list(tasks.columns[4:]))]), tasks
        )
    whiskey = pd.read_csv(FOLDER / "whiskey.csv")
    surveys = {
        "volunteers": pd.read_csv(FOLDER / "volunteers.csv").iloc[:, 2:],
        "election": pd.read_csv(FOLDER / "election.csv").iloc[:, :12],
        "whiskey": whiskey.loc[whiskey.index.repeat(whiskey["Freq"])].drop(columns="Freq"),
    }
    for name, table in surveys.items():
        yield RealStudy(name, bs.LatentClass([bs.Categorical(list(table))]), table)
    measures = {
        "heart": pd.read_csv(FOLDER / "heart.csv").drop(columns="Class"),
        "pisa": pd.read_csv(FOLDER / "structures" / "pisa.csv"),
    }
    for name, table in measures.items():
        inferred = bs.column_types(table)["type"].to_dict()
        yield RealStudy(name, bs.LatentClass(list(table), types=inferred), table)
