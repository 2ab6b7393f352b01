"""How often the codebook finds each kind of question, and how its time grows.

python -m benchmarks.codebook
"""

import time
import warnings
from itertools import product

import numpy as np
import pandas as pd

import bayesseg as bs
from tests.support.questionnaires import RATINGS, TICKS, far_segments, joined_ticks, questionnaire

STUDIES = 40


def found(n: int, seed: int) -> dict[str, bool]:
    """Whether each structure was read rightly, in one simulated questionnaire that holds them all."""
    data, _ = questionnaire(n, seed)
    rng = np.random.default_rng([seed, 1])
    plain = bs.column_types(data)
    listed = bs.column_types(joined_ticks(data, ", "))
    asked = rng.random(n) < 0.7
    data.insert(1, "S0", np.where(asked, "Sim", "Não"))
    data[TICKS] = data[TICKS].mul(asked, axis=0)
    data[[f"Q3_{i}" for i in range(5)]] = (rng.gumbel(size=(n, 5)) + np.arange(5) / 3).argsort().argsort() + 1
    data[[f"Q4_{i}" for i in range(4)]] = np.eye(4, dtype=int)[rng.choice(4, n, p=[0.4, 0.3, 0.2, 0.1])]
    data["Q1_9"] = 6 - data["Q1_1"]
    table = bs.column_types(data)
    return {
        "the basis of a plain file": plain.index[plain.role == "basis"].tolist() == [*RATINGS, *TICKS],
        "a list of ticks": listed.type["Q2"] == "list",
        "a filter on unticked zeros": (table["filter"][TICKS] == "S0").all(),
        "a ranking": (table.type.filter(like="Q3") == "rank").all(),
        "dummies": (table.type.filter(like="Q4") == "option").all(),
        "a reversed copy": table.role[["Q1_1", "Q1_9"]].tolist() == ["basis", "profile"],
    }


def false_alarms(items: int) -> str:
    """In how many clean batteries, of segments that lie far apart, a real point is taken for no answer."""
    cases = list(product((2, 3, 4, 6), (1, 1.5, 2.5), [items], (300, 2000))) * 4
    tables = (bs.column_types(far_segments(*case, seed + 1000)) for seed, case in enumerate(cases))
    return f"{sum((table.missing != '').any() for table in tables)} of {len(cases)}"


def seconds(rows: int, columns: int) -> float:
    """CPU time for ratings in batteries of ten, of which every third was asked of only some."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(1, 6, (rows, columns)), dtype=np.float32)
    data.columns = [f"Q{j // 10}_{j % 10}" for j in range(columns)]
    filtered = data.columns[np.arange(columns) // 10 % 3 == 2]
    data[filtered] = data[filtered].where(data["Q0_0"] > 1)
    start = time.process_time()
    bs.column_types(data)
    return time.process_time() - start


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    shares = {n: pd.DataFrame(found(n, seed) for seed in range(STUDIES)).mean() for n in (50, 100, 300, 1000)}
    print(pd.DataFrame(shares).map("{:.0%}".format), end="\n\n")
    print({items: false_alarms(items) for items in (4, 8, 20)})
    for shape in ((1000, 30), (1000, 300), (1000, 3000), (100_000, 30), (1_000_000, 30)):
        print(f"{shape[0]:,} x {shape[1]:,}: {seconds(*shape):.2f} s")
