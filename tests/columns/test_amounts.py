"""Amounts with a few refunds or crumbs of rounding, and durations."""

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs


@pytest.mark.parametrize("strays", [[-40.5, -12, -230], [1e-14, -3e-15, 2e-13] * 30, [0.004, -0.01, 0.002]])
@pytest.mark.parametrize("zeros", [0, 100])
def test_refunds_and_crumbs_count_as_nothing(strays, zeros):
    spend = np.random.default_rng(0).lognormal(4, 1, 400).round(2)
    data = pd.DataFrame({"spend": [*strays, *[0] * zeros, *spend]})
    fit = bs.LatentClass(["spend"]).fit(data, k=1)
    assert fit.types["family"].item() == "Amount"
    assert fit.params["log_mean"].item() == pytest.approx(np.log(spend).mean(), abs=1e-3)
    assert fit.params["zero_probability"].item() == pytest.approx(1 - 400 / len(data), abs=1e-3)
    assert len(fit.predict(data.head(1))) == 1


@pytest.mark.parametrize("mean", [0, 1, 2, 2.5])
def test_a_measurement_that_dips_below_zero_is_no_amount(mean):
    data = pd.DataFrame({"x": np.random.default_rng(0).normal(mean, 1, 1000)})
    assert bs.column_types(data)["type"].item() == "metric"


@pytest.mark.parametrize("dtype", ["timedelta64[ns]", "timedelta64[s]", "duration[ms][pyarrow]", object])
def test_a_duration_is_a_number_of_days(dtype):
    hours = pd.Series(np.random.default_rng(0).integers(2000, 4000, 200)).mask(lambda each: each > 3900)
    data = pd.DataFrame({"tenure": pd.to_timedelta(hours, "h").astype(dtype)})
    fit = bs.LatentClass(["tenure"]).fit(data, k=1)
    assert fit.params["mean"].item() == pytest.approx(hours.mean() / 24)
