"""Ratings, a nominal answer, a count and an amount in one model, with covariates and survey weights."""

import bayesseg as bs

people = bs.datasets.coffee()
basis = list(people.loc[:, "origin_matters":"spend"])

# Each column's family is inferred, and the table says why.
fit = bs.segment(people, basis, covariates=["age", "region"], id="id", weights="weight", k=range(1, 7))
print(fit.types, fit.search, sep="\n\n")

# Income and brand played no part in the segments, so differences in them are findings.
profile = bs.profile(fit, [*basis, "income", "brand"])
print("\nWhat sets each segment apart")
for segment, marks in profile.marks.groupby("segment"):
    print(f"{segment} ({fit.sizes[segment]:.0%}): {'; '.join(marks.phrase.head(3))}")
print("", profile.wide().loc[["income", "brand"]].round(1), sep="\n")

print("\nThe sizes, with 90% intervals")
print(fit.size_interval().round(3))
