import numpy as np
import pytest

import bayesseg as bs
from bayesseg.results.code import call, keywords, long_call

SPECIFICATIONS = [
    bs.LatentClass(
        [
            "age",
            bs.Categorical([("a", "b"), "O'Brien"], asked="seen"),
            bs.Ordinal(["q1", "q2"], levels={"q1": ["low", "mid", "high"]}, styles=np.int64(2)),
            bs.Choice(["brand", "price", ("brand", "price")], table="conjoint"),
            bs.Choice(["size", "cost"], signs={"cost": "negative", "size": ["S", "L"]}, table="other"),
            bs.MaxDiff(worst=None, table="items"),
            bs.Regression("spend", ["income"]),
        ],
        covariates=["sex", ("sex", "region")],
        id="id",
        missing={"age": [99], "q1": []},
        types={"sex": "nominal", "age": [1, 2, 3]},
        prior_strength=0,
    ),
    bs.KCentroids(["a", 2], "manhattan", "median", missing=[-1]),
    bs.Chaid("bought", ["a"], exhaustive=True),
]


@pytest.mark.parametrize("printer", [call, long_call])
@pytest.mark.parametrize("specification", SPECIFICATIONS)
def test_the_code_makes_the_specification_again(specification, printer):
    assert eval(printer(specification), {"bs": bs}) == specification


def test_defaults_are_left_out():
    assert call(bs.Ordinal(["q1", "q2"], styles=2)) == "bs.Ordinal(['q1', 'q2'], styles=2)"
    assert call(bs.MaxDiff()) == "bs.MaxDiff()"
    assert keywords(SPECIFICATIONS[0], ["id", "weights"]) == ["id='id'"]
