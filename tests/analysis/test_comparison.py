import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import bayesseg as bs
from bayesseg.analysis.comparison import compare
from bayesseg.clustering import Hierarchical, KCentroids
from bayesseg.results.segmentation import without_respondents
from tests.support.clustering_studies import study


@pytest.fixture(scope="module")
def data():
    return study(0, n=300)[0]


def test_agreement_and_matched_tables(data):
    first, second = KCentroids(list(data)).fit(data, k=4), Hierarchical(list(data)).fit(data[::-1], k=5)
    result = compare(first, tree=second, latent=bs.LatentClass(list(data)).fit(data, k=4, starts=5))
    theirs = second.labels[data.index]
    assert result.adjusted_rand.loc["tree", 1] == pytest.approx(adjusted_rand_score(first.labels, theirs))
    table = result.crosstab()
    assert table.loc[2, 3] == ((first.labels == 2) & (theirs == 3)).sum()
    assert (table.to_numpy().argmax(axis=1) == np.arange(4)).all()
    assert result.agreement.loc[1, "tree"] == pytest.approx(np.trace(table) / 300)
    assert result.crosstab("tree", 1).equals(table.T)
    assert "latent" in repr(result)


def test_frequencies_count_as_repeated_rows(data):
    times = 1 + data.index % 3
    fits = [KCentroids(list(data), frequency="n").fit(data.assign(n=times), k=k) for k in (2, 4)]
    expected = adjusted_rand_score(*(fit.labels.repeat(times) for fit in fits))
    assert compare(*fits).table["adjusted_rand"].item() == pytest.approx(expected)


def test_ids_match_a_result_that_has_none(data):
    people = data.assign(id=data.index[::-1])
    fits = [KCentroids(list(data), id=name).fit(people, k=3) for name in ("id", None)]
    assert compare(*fits).table["agreement"].item() == 1


def test_refusals(data):
    fit = KCentroids(list(data)).fit(data, k=2)
    for others, message in [
        ([], "two or more"),
        ([fit.model.fit(data[5:], k=2)], "same respondents"),
        ([without_respondents(fit)], "without its respondents"),
    ]:
        with pytest.raises(bs.DataError, match=message):
            compare(fit, *others)
