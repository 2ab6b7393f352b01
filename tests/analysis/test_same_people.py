import numpy as np
import pandas as pd
import pytest

import bayesseg as bs

ITEMS = ["a", "b", "c", "d"]
WORDS = dict(enumerate(["nunca", "raramente", "às vezes", "muitas vezes", "sempre"], 1))


def wave(people, occasion=0, n=300):
    """Ratings by one set of `people`, whose tastes last from one `occasion` to the next."""
    tastes = np.random.default_rng(people).normal(size=(n, 4))
    noise = np.random.default_rng([people, occasion, 1]).normal(size=(n, 4))
    return pd.DataFrame((3 + tastes + 0.8 * noise).round().clip(1, 5), columns=ITEMS).assign(id=range(n))


def fit(data, columns=ITEMS, id="id"):
    return bs.KCentroids(columns, id=id).fit(data, k=2, starts=2)


def changed(data, change):
    return data.assign(**change(data[ITEMS]))


CODINGS = {
    "as given": lambda items: items,
    "standardised": lambda items: (items - items.mean()) / items.std(),
    "reversed": lambda items: 6 - items,
    "top box": lambda items: items > 3,
    "centred by row": lambda items: items.sub(items.mean(axis=1), axis=0),
    "words": lambda items: items.map(WORDS.get),
    "with gaps": lambda items: items.mask(np.random.default_rng(0).random(items.shape) < 0.3),
}


@pytest.mark.parametrize("coding", CODINGS)
def test_in_any_coding_the_same_people_pass_and_others_are_refused(coding):
    first = fit(wave(1))
    same, others = (fit(changed(wave(people), CODINGS[coding])[::-1]) for people in (1, 2))
    assert bs.compare(first, same).crosstab().to_numpy().sum() == 300
    with pytest.raises(bs.DataError, match="other people"):
        bs.compare(first, others)


def test_people_who_are_asked_again_pass():
    assert bs.compare(fit(wave(1)), fit(wave(1, occasion=1))).crosstab().to_numpy().sum() == 300


def test_other_people_are_refused_by_index_on_other_columns_and_in_a_consensus():
    with pytest.raises(bs.DataError, match="other people"):
        bs.compare(fit(wave(1), ["a", "b"], id=None), fit(wave(2), ["c", "d"], id=None))
    with pytest.raises(bs.DataError, match="other people"):
        bs.Ensemble.combine([fit(wave(1)), fit(wave(1), ["a", "b"]), fit(wave(2))], k=2)


def test_a_column_by_which_both_waves_are_sorted_vouches_for_nobody():
    region = np.repeat(["north", "south", "west"], 100)
    fits = [fit(wave(people).assign(region=region), [*ITEMS, "region"]) for people in (1, 2)]
    with pytest.raises(bs.DataError, match="other people"):
        bs.compare(*fits)


def test_other_questions_pass_once_they_are_renamed():
    names = {name: name.upper() for name in ITEMS}
    other_questions = fit(wave(2).rename(columns=names), list(names.values()))
    assert bs.compare(fit(wave(1)), other_questions).table["adjusted_rand"].item() < 0.05


def test_tasks_tell_other_people_from_other_tasks_of_the_same_people():
    model = bs.LatentClass([bs.MaxDiff()], id="id")
    ours, theirs = (bs.datasets.coffee_maxdiff(200, seed) for seed in (1, 2))
    early, late, others = (
        model.fit(tasks=tasks, k=3, starts=3)
        for tasks in (ours[ours.task <= 3], ours[ours.task > 3][::-1], theirs)
    )
    assert bs.compare(early, late).table["agreement"].item() > 0.5
    with pytest.raises(bs.DataError, match="other people"):
        bs.compare(early, others)
