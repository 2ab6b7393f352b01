"""What the command makes of a wave that is written otherwise than the fitted one."""

import numpy as np
import pandas as pd

import bayesseg as bs

RATINGS = ["a", "b", "c"]


def test_an_answer_apart_is_kept_as_text(run):
    rng = np.random.default_rng(0)
    people = pd.DataFrame(rng.integers(1, 6, (150, 3)), columns=RATINGS).astype("str")
    people = people.mask(rng.random((150, 3)) < np.linspace(0, 0.8, 150)[:, None], "N/A")
    fit = bs.LatentClass([bs.Ordinal(RATINGS, apart=["N/A"])]).fit(people, k=2, starts=2, method="em")
    fit.save("model.nc", respondents=False)
    people.to_csv("wave.csv", index=False)
    run("score model.nc wave.csv --out scored.csv --chunk-rows 60")
    assert pd.read_csv("scored.csv")["segment"].tolist() == fit.labels.tolist()


def test_other_units_are_refused_until_trusted(run, people, tmp_path):
    bs.KCentroids(["age", "cups"]).fit(people, k=2, starts=2).save("model.nc")
    people.assign(age=12 * people["age"]).to_csv("wave.csv", index=False)
    line = "score model.nc wave.csv --out scored.csv --chunk-rows 70"
    assert "--trust age" in run(line, code=1).err and not (tmp_path / "scored.csv").exists()
    run(f"{line} --trust age")
