import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import bayesseg as bs
from tests.families.cases import Case

PREDICTORS = ["price", "brand", ("price", "brand")]


def rated_offers(people, most, seed=4):
    rng = np.random.default_rng(seed)
    second, age = rng.random(people) < 0.35, rng.integers(18, 70, people)
    person = np.repeat(np.arange(people), rng.integers((most + 1) // 2, most + 1, people))
    rows = pd.DataFrame(
        {
            "id": person,
            "price": rng.uniform(200, 900, len(person)),
            "brand": rng.choice(list("ABC"), len(person)),
        }
    )
    price, other = (rows.price - 550) / 200, second[person]
    liking = np.where(other, 1.5 + price, -1 - price + (rows.brand == "B")) + (age[person] - 40) / 50
    rows["score"] = 50 + 10 * liking + rng.normal(0, 2 + other)
    rows["buys"] = np.where(rng.random(len(rows)) < expit(liking), "yes", "no")
    for name in ("score", "buys", "price"):
        rows[name] = rows[name].mask(rng.random(len(rows)) < 0.04)
    return pd.DataFrame({"id": np.arange(people), "age": age}), rows


def predicted(params, rows, age=None):
    b = params.coefficient.to_series()
    line = b["(intercept)"] + b["price"] * rows.price + b[[f"brand: {x}" for x in rows.brand]].to_numpy()
    if "price x brand: A" in b:
        line = line + b[[f"price x brand: {x}" for x in rows.brand]].to_numpy() * rows.price
    return line.astype(float) + (b["age"] * age if "age" in b else 0)


def linear(params, person, rows):
    rows = person.to_frame().T.infer_objects() if rows is None else rows
    line = predicted(params, rows, person.get("age"))
    return np.nansum(stats.norm.logpdf(rows.score.astype(float), line, params.residual_sd.item()))


def logistic(params, person, rows):
    rows = rows.dropna(subset="buys")
    return np.nansum(stats.bernoulli.logpmf(rows.buys == "yes", expit(predicted(params, rows))))


def model(*arguments):
    return bs.LatentClass([bs.Regression(*arguments)], id="id")


CASES = [
    Case("regression_one_row", model("score", PREDICTORS), lambda: (rated_offers(300, 1)[1], None), linear),
    Case(
        "regression_several_rows", model("score", [*PREDICTORS, "age"]), lambda: rated_offers(120, 4), linear
    ),
    Case("regression_binary", model("buys", PREDICTORS[:2]), lambda: rated_offers(150, 8), logistic),
]
