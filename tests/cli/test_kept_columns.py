import pandas as pd
import pytest

import bayesseg as bs

KEPT = {
    "sku": ["1.10", "1.1", "2.5"],
    "batch": ["19E1", "20E2", "190"],
    "phone": ["+447700900123", "+4915112345678", "+33612345678"],
    "mobile": ["+44 7700 900123", "0151 1234", "-"],
    "market": ["NA", "Europe", "Asia"],
    "price": ["12.50", "3.00", "0.99"],
    "score": ["12.5", "3.0", "0.25"],
}


@pytest.fixture
def written(run, people):
    people = people[["id", "channel", "brand"]].assign(**{name: texts * 50 for name, texts in KEPT.items()})
    people["id"] = [f"{row // 20 + 1}.{row % 20 + 1}" for row in range(150)]  # 1.1 and 1.10 among them
    people.to_csv("wave.csv", index=False)
    run("segment wave.csv --columns channel,brand --k 1 --method em --no-report --out fit")
    return people.drop(columns="mobile")


def test_ids_and_kept_columns_come_out_as_they_went_in(run, written):
    run("score fit/model.nc wave.csv --keep '*' --chunk-rows 40 --out scored.csv")
    scored, fitted = (
        pd.read_csv(name, dtype="str", na_filter=False) for name in ("scored.csv", "fit/membership.csv")
    )
    pd.testing.assert_frame_equal(
        scored[written.columns], written, check_dtype=False, check_categorical=False
    )
    assert scored["mobile"][0] == "+44 7700 900123"
    assert fitted["id"].tolist() == written["id"].tolist()

    run("score fit/model.nc wave.csv --keep '*' --out scored.parquet")
    typed = bs.read("scored.parquet")[:3]
    assert typed[["sku", "batch", "phone"]].to_dict("list") == {
        name: KEPT[name] for name in ("sku", "batch", "phone")
    }
    assert typed[["price", "score"]].to_numpy().T.tolist() == [[12.5, 3, 0.99], [12.5, 3, 0.25]]
