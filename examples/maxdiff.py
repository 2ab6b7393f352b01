"""From MaxDiff tasks to scores by segment and by person, and a look for random answering.

    python examples/maxdiff.py [maxdiff_issues.csv]

That file is the R package bwsTools' ``vdata`` (Mark White), with the columns id, task, item, best and worst.
Without it, the example uses a simulated study of coffee.
"""

import sys

import bayesseg as bs


def main() -> None:
    tasks = bs.read_tasks(sys.argv[1]) if len(sys.argv) > 1 else bs.datasets.coffee_maxdiff()
    search = bs.LatentClass([bs.MaxDiff()]).search(tasks=tasks, k=range(1, 6))
    print(search)

    # Each segment is named for the item on which it stands out most.
    scores = search.best.scores()
    lead = scores.drop(columns="overall").sub(scores["overall"], axis=0).idxmax()
    fit = search.best.rename({number: f"{number}: {item}" for number, item in lead.items()})
    print("\nScores, which sum to 100 in each segment")
    print(fit.scores().sort_values("overall", ascending=False).round(1).to_string())
    print("\nThe first respondents' own scores")
    print(fit.scores(by="person").head(3).T.round(1).to_string())

    fits = fit.root_likelihood()
    print(
        f"\nRoot likelihood averages {fits.rlh.mean():.2f}, against {fits.chance.mean():.2f} by chance. "
        f"{fits.like_random.sum()} of {len(fits)} respondents cannot be told from random answering."
    )


if __name__ == "__main__":
    main()
