"""New respondents from a fit, as tables like the user's."""

from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.data.study import ONLY_TABLE
from bayesseg.families.contract import Params
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.simulation import simulate
from bayesseg.latent_class.problem import Problem


def simulate_tables(
    problem: Problem, mixture: Mixture, params: Params, n: int, segments: pd.Index, rng: np.random.Generator
) -> tuple[pd.DataFrame, Any]:
    """People who take the covariates and designs of respondents drawn in proportion to their weight."""
    study, sample, roles = problem.study, problem.sample, problem.study.roles
    people = rng.choice(len(study), n, p=problem.weights / problem.weights.sum())
    answers, segment = simulate(mixture, params, sample, sample.pattern[people], rng, gaps=False)
    ids = np.arange(1, n + 1)
    columns: dict[Name, Any] = {
        name: study.frame[name].array.take(people) for name in mixture.structure.person_columns
    }
    tables: dict[str, pd.DataFrame] = {}
    for part, own in zip(mixture.parts, answers, strict=True):
        columns |= part.decode(own)
        for name, (frame, person) in part.decode_tasks(own, study).items():
            frame.insert(0, roles.id, ids[person])
            tables[name] = pd.concat([tables[name], frame] if name in tables else [frame], ignore_index=True)
    # Predictors, and columns that the fit set aside, come along, so that the same model can be fitted to the result.
    needed = (
        *problem.model.columns,
        *roles.design,
        *(name for part in mixture.parts for name in part.person_columns),
    )
    idle = {name: study.frame[name].array.take(people) for name in needed if name not in columns}
    reserved = {name: ids if name == roles.id else np.ones(n) for name in roles.reserved}
    data = pd.DataFrame({**reserved, **dict.fromkeys(problem.model.columns), **idle, **columns})
    data["true_segment" if "segment" in data.columns else "segment"] = segments[segment]
    return data, tables.get(ONLY_TABLE) if set(tables) <= {ONLY_TABLE} else tables
