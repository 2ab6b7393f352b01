"""A tick-all-that-apply question, saved as survey tools do: the label if ticked, and blank if not."""

import numpy as np
import pandas as pd

import bayesseg as bs

# The chance that each of three kinds of holidaymaker ticks an activity.
ACTIVITIES = {
    "Beach": [0.85, 0.15, 0.2],
    "Pool": [0.8, 0.1, 0.1],
    "Bars": [0.55, 0.35, 0.1],
    "Museums": [0.1, 0.85, 0.15],
    "Old towns": [0.2, 0.8, 0.3],
    "Theatre": [0.05, 0.5, 0.05],
    "Hiking": [0.1, 0.15, 0.9],
    "Cycling": [0.1, 0.1, 0.65],
    "Camping": [0.05, 0.05, 0.55],
}

rng = np.random.default_rng(0)
kind = rng.choice(3, 1200, p=[0.5, 0.3, 0.2])
ticks = list(ACTIVITIES)
ticked = rng.random((len(kind), len(ticks))) < np.array(list(ACTIVITIES.values())).T[kind]
# People who took no holiday never saw the question, so their blanks mean no answer.
travelled = rng.random(len(kind)) < 0.9
people = pd.DataFrame(np.where(ticked & travelled[:, None], ticks, None), columns=ticks)
people["travelled"] = np.where(travelled, "Yes", "No")

search = bs.LatentClass([bs.Categorical(ticks, asked="travelled")]).search(people, k=range(1, 6))
fit = search.best
print(search.table[["bic", "entropy", "smallest_segment"]].round(2), fit, sep="\n\n")
print("", bs.profile(fit, ticks), sep="\n")

# To Jaccard's distance, only a shared tick makes two people alike.
travellers = people[travelled]
centroids = bs.KCentroids(ticks, distance="jaccard").fit(travellers, k=fit.k)
print("\nThe travellers by latent class (rows) and by Jaccard centroids (columns)")
print(pd.crosstab(fit.labels[travelled], centroids.labels))
