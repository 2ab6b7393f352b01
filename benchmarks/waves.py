"""How often a later wave is refused: when it is unchanged, has drifted, is one segment only, or was recoded.

Each case draws a population, a study of 150, 500 or 2,000 of its people, and waves of each size. Only the checks
of the wave are run, since they are the same for every method.
"""

import argparse

import numpy as np
import pandas as pd

from bayesseg.base.errors import DataError
from bayesseg.data.roles import Roles
from bayesseg.data.study import Study
from tests.support.waves import COLUMNS, WavePopulation, recodings

SIZES = (1, 3, 10, 30, 100, 500, 5000)


def is_refused(wave: pd.DataFrame, roles: Roles) -> bool:
    try:
        Study.assemble(wave, None, roles, scoring=True)
    except DataError:
        return True
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    results = []
    for case in range(options.cases):
        population = WavePopulation.draw(rng)
        fitted = population.wave(rng, (150, 500, 2000)[case % 3])
        roles = Study.assemble(fitted, None, Roles(categorical=("region",))).scoring_roles(COLUMNS)
        for n in SIZES:
            waves = {
                "unchanged": population.wave(rng, n),
                "drifted": population.wave(rng, n, drift=True),
                "one segment only": population.wave(rng, n, shares=rng.permutation([1.0, 0, 0])),
            }
            if case % 5 == 0:
                waves |= {
                    name: recode(waves["unchanged"]) for name, recode in recodings(population.points).items()
                }
            results += [(name, n, is_refused(wave, roles)) for name, wave in waves.items()]
    table = pd.DataFrame(results, columns=["wave", "rows", "refused"])
    print((100 * table.pivot_table("refused", "wave", "rows", sort=False)).round(1).to_string())


if __name__ == "__main__":
    main()
