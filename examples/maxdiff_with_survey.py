"""A whole study: from an SPSS file and a MaxDiff to a report, a typing tool and a scored new wave.

It writes its simulated input and its results to the current folder.
"""

from pathlib import Path

import bayesseg as bs

simulated = {"survey.sav": bs.datasets.coffee(400), "maxdiff.csv": bs.datasets.coffee_maxdiff(400)}
for name, table in simulated.items():
    if not Path(name).exists():  # it might be a real survey
        bs.write(table, name)
attitudes = list(simulated["survey.sav"].loc[:, "origin_matters":"loyal_to_one_brand"])
next_wave = bs.datasets.coffee(200, seed=1), bs.datasets.coffee_maxdiff(200, seed=1)  # survey and tasks

people = bs.read("survey.sav")
answers = bs.read_tasks("maxdiff.csv")

model = bs.LatentClass(
    [bs.Ordinal(attitudes), bs.Categorical(["channel"]), bs.Amount(["spend"]), bs.MaxDiff()],
    covariates=["age", "region"],
    id="id",
    weights="weight",
)
search = model.search(people, tasks=answers, k=range(1, 9))
fit = search.best.rename({1: "Commuters"})
print(fit, fit.scores().round(1), fit.membership_interval(), sep="\n\n")

bs.report(fit, "segments.html", profile=["income", "brand"])
bs.typing_tool(fit, questions=6).to_excel("typing-tool.xlsx")
fit.save("segments.nc")
print("", bs.load("segments.nc").predict(next_wave).value_counts(), sep="\n")
print("\nOpen segments.html and typing-tool.xlsx.")
