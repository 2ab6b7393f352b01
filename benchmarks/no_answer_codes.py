"""How often a code for no answer right after a scale is found, and how often a real point is taken for one.

The batteries are bare numbers, so that no label helps. Each is judged as it is, and again after about 8% of its
answers have been replaced by the next number. Some respondents skip far more often than others.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd

from bayesseg.columns.off_scale import strays
from tests.support.batteries import KINDS, battery, table_of, with_code


def doubted(answers: pd.DataFrame) -> list[tuple[float, ...]]:
    table = table_of(answers)
    return [strays(table, name).doubted for name in answers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    rng = np.random.default_rng(2)
    results = []
    for kind, people, points, items, _ in product(
        KINDS, (150, 400, 2000), (4, 5, 6, 7, 10, 11), (4, 10), range(repeats)
    ):
        answers = battery(rng, people, items, points, kind)
        code = points + 1 - (points == 11)
        coded = with_code(rng, answers, code)
        found = [
            each == (code,) or code not in coded[name].to_numpy()
            for name, each in zip(coded, doubted(coded), strict=True)
        ]
        results.append((kind, people, all(found), any(doubted(answers))))
    table = pd.DataFrame(results, columns=["kind", "people", "found", "false alarm"])
    print(table.pivot_table(index="kind", columns="people", sort=False).round(2))
    print(f"{table['false alarm'].sum()} false alarms in {len(table)} batteries")


if __name__ == "__main__":
    main()
