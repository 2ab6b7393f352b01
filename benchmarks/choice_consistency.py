"""The warnings of random and faint segments on real studies, as they are and with random respondents mixed in."""

import argparse
import warnings

import pandas as pd

import bayesseg as bs
from tests.support.choice_studies import consistency_of
from tests.support.real_choice_studies import STUDIES, answering_at_random, real_study

# For each share of random respondents, the numbers of segments to fit.
_SEGMENTS = {0.0: (1, 2, 3, 4, 5, 7), 0.15: (3, 5, 7), 0.3: (3, 5, 7), 1.0: (1, 2)}


def trials(name: str, seed: int) -> list[dict]:
    family, real = real_study(name)
    rows = []
    for share, counts in _SEGMENTS.items():
        tasks, careless = answering_at_random(real, share, seed)
        for k in counts:
            fit = bs.LatentClass([family]).fit(tasks=tasks, k=k, starts=4, seed=seed)
            membership = fit.membership
            purest = (membership.loc[careless].sum() / membership.sum()).max()
            codes = [notice.code for notice in consistency_of(fit)]
            rows.append(
                {"study": name, "share": share, "k": k, "purest": purest, "code": [*codes, "none"][0]}
            )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=STUDIES)
    parser.add_argument("--seed", type=int, default=2)
    options = parser.parse_args()
    warnings.simplefilter("ignore", bs.SegmentationWarning)
    fits = pd.DataFrame([row for name in options.studies for row in trials(name, options.seed)])
    print(pd.crosstab(fits.share, fits.code), end="\n\n")
    mixed = fits[fits.share.between(0, 1, inclusive="neither")]
    print("Mixed studies, by the largest share of random respondents in any segment:")
    print(pd.crosstab(pd.cut(mixed.purest, [0, 0.5, 0.6, 1]), mixed.code), end="\n\n")
    print("Warnings on the studies as they are:")
    print(fits.query("share == 0 and code != 'none'"))


if __name__ == "__main__":
    main()
