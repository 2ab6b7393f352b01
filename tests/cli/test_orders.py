import numpy as np
import pandas as pd

import bayesseg as bs


def test_orders_without_a_header_are_segmented_checked_and_scored(run, tmp_path):
    rng = np.random.default_rng(0)
    lines = [
        f"  {who:04}  {rng.integers(1, 13):2}/{rng.integers(1, 13)}/2023 "
        f"{rng.lognormal(2 + 3 * (who % 2), 0.3):9.2f} {kind}\n"
        for who in range(80)
        for kind in rng.choice(["tea", "pods", "beans"], 1 + rng.poisson(3))
    ]
    (tmp_path / "orders.txt").write_text("".join(lines))
    reading = "--header none --separator space --rfm V2,V3,V4 --until 2023-12-31"
    assert "--id" in run(f"check orders.txt {reading}", code=1).err
    assert "--date-format %d/%m/%Y" in run(f"check orders.txt {reading} --id V1", code=1).err
    reading += " --date-format %d/%m/%Y"
    assert (
        "), id='V1', date='V2'"
        in run(f"check orders.txt {reading} --id V1 --k 2 --columns recency,monetary").out
    )

    run(
        f"segment orders.txt {reading} --id V1 --columns monetary,share_* --k 2 --method em --no-report --out a"
    )
    run("segment a/study.toml --out b")
    fitted = bs.read("a/membership.csv").set_index("V1")
    assert fitted.index.tolist() == [f"{who:04}" for who in range(80)]
    assert pd.crosstab(fitted["segment"], np.arange(80) % 2).max(axis=1).sum() >= 76
    pd.testing.assert_frame_equal(bs.read("b/membership.csv").set_index("V1"), fitted)
    run(f"score a/model.nc orders.txt {reading} --out scored.csv")
    pd.testing.assert_frame_equal(bs.read("scored.csv").set_index("V1"), fitted, atol=1e-6)

    (tmp_path / "no_tea.txt").write_text("".join(line for line in lines if "tea" not in line))
    run(f"score a/model.nc no_tea.txt {reading} --keep share_tea --out scored.csv")
    assert set(bs.read("scored.csv")["share_tea"]) == {0}
