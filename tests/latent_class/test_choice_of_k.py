import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.latent_class.choice_of_k import automatic_choice
from tests.support.segment_count_studies import noise
from tests.support.surveys import nominal_study


def choice(gains, overlaps, first=1):
    """From each further segment's gain per parameter, and the weakest overlap at each k after the first."""
    parameters = 20 * np.arange(1, len(gains) + 2)
    log_likelihood = 20 * np.cumsum([0, *gains]) - 5000
    columns = {"log_likelihood": log_likelihood, "aic3": 3 * parameters - 2 * log_likelihood}
    table = pd.DataFrame(columns | {"weakest_segment": overlaps}, range(first, first + len(parameters)))
    return automatic_choice(table, list(table.index), dict.fromkeys(table.index, 0.02))[:2]


def test_the_rule():
    assert choice([9, 2, 1, 1], [1, 0.9, 0.4, 0.1, 0.1]) == (3, "aic3")
    assert choice([1, 1], [1, 0.7, 0.7]) == (1, "aic3")
    assert choice([9, 7, 5, 4], [1, 0.9, 0.4, 0.7, 0.61]) == (4, "weakest_segment")
    assert choice([7, 2.6, 1.7, 1.4, 1.2], [1, 0.8, 0.4, 0.3, 0.3, 0.7]) == (2, "weakest_segment")
    assert choice([9, 7], [1, 0.3, 0.3]) == (1, "weakest_segment")
    assert choice([9, 7], [0.3, 0.5, 0.4], first=5) == (6, "weakest_segment")


def test_a_weak_segment_that_bic_misses_is_found():
    data, _, _ = nominal_study(500, 12, 4, [5, 3, 2], np.random.default_rng(1), 2.5)
    search = bs.LatentClass([bs.Categorical(list(data))]).search(data, k=range(1, 6), starts=16)
    assert search.table["bic"].idxmin() < 3 == search.best_k
    assert search.criterion == "aic3" and search.reason in repr(search)


@pytest.mark.parametrize("design", ["plain", "weights", "clusters"])
def test_noise_has_one_segment(design):
    for number in range(3):
        study = noise(number, 0, design)
        assert study.model.search(study.data, k=range(1, 4), starts=8).best_k == 1


def test_on_real_maxdiff_the_default_segments_come_back_in_the_other_half(reference):
    tasks = pd.read_csv(reference / "maxdiff_issues.csv")
    model = bs.LatentClass([bs.MaxDiff()])
    search = model.search(tasks=tasks, method="bootstrap", starts=20)
    assert search.table["bic"].idxmin() == 8
    assert search.criterion == "weakest_segment" and 3 <= search.best_k <= 4
    assert search.best.method == search[2].method == "bootstrap"
    odd = tasks["id"].factorize()[0] % 2 == 1
    halves = [model.fit(tasks=half, k=search.best_k, starts=20) for half in (tasks[odd], tasks[~odd])]
    table = pd.crosstab(*(fit.predict(tasks=tasks).to_numpy() for fit in halves), normalize=True)
    assert table.max(axis=1).sum() > 0.65
