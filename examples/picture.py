"""Draw the picture in the README: ``python examples/picture.py docs/images/segments.png``."""

import sys

import bayesseg as bs

people = bs.datasets.coffee()
basis = list(people.loc[:, "origin_matters":"spend"].columns)
fit = bs.segment(people, basis, k=range(1, 7))

# The study is simulated, so each segment can be named after the true one that most of its members are in.
names = people["true_segment"].groupby(fit.labels.to_numpy()).agg(lambda own: own.mode()[0])
fit = fit.rename(names.to_dict())
print(fit)
figure = bs.plot.profile(fit)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "segments.png", dpi=130)
