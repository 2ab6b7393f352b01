"""Task files on the command line."""

import numpy as np
import pandas as pd
import pytest

from bayesseg.cli.inputs import Inputs
from tests.support.task_files import BRANDS, PRICES, columns, conjoint, long_table

QUICK = "--k 2 --method em --starts 2 --no-report"


def test_a_coded_design_from_fitting_to_scoring(run):
    study = conjoint(40)
    replies = columns("c{n}_b", np.where(study.buy, "Ndiyo", "Hapana"))
    study.people.assign(**columns("c{n}", study.pick), **replies)[:15].to_csv("r.csv", index=False)
    study.design.to_csv("d.csv", index=False)
    pd.DataFrame({"brand": BRANDS, "price": PRICES}).to_csv("l.csv", index=False)
    files = "r.csv --design d.csv --labels l.csv"
    assert "--buy Ndiyo" in run(f"segment {files} {QUICK}", 1).err
    files += " --buy Ndiyo"
    said = run(f"segment {files} {QUICK} --out o")
    assert "Zotter" in said.out and "'c1' to 'c6'" in said.err
    run(f"score o/model.nc {files} --out s.csv")
    assert pd.read_csv("s.csv")["segment"].equals(pd.read_csv("o/membership.csv")["segment"])
    assert "input" in run(f"score o/model.nc {files} --out l.csv", 1).err

    printed = run(f"check {files} --k 2").out
    names = {}
    exec("\n".join(printed[printed.index("import bayesseg") :].splitlines()[:3]), names)
    assert set(names["tasks"]["price"]) == set(PRICES) and "buy" in names["tasks"]


def test_a_stated_availability(run):
    rows = long_table(conjoint(8))
    rows.assign(stock=(rows["chosen"] | (rows["alt"] < 3))).to_csv("t.csv", index=False)
    assert "stock" not in run(f"segment t.csv --available stock {QUICK}").out


@pytest.mark.parametrize(
    "ids",
    [["1.1", "1.10", "2.0"], ["19E1", "190", "2E3"], ["+44", "+49", "+33"], ["007", "7", "8"], [7, 8, 9]],
)
@pytest.mark.parametrize("stated", ["RespID", None])
def test_ids_keep_their_text(tmp_path, ids, stated):
    pd.DataFrame({"RespID": ids, "q": [1, 2, 3]}).to_csv(tmp_path / "p.csv", index=False)
    rows = long_table(conjoint(3))
    rows.assign(id=np.repeat(ids, 18)).to_csv(tmp_path / "t.csv", index=False)
    options = dict.fromkeys(Inputs.__annotations__) | {
        "file": tmp_path / "p.csv",
        "tasks": [tmp_path / "t.csv"],
    }
    opened = Inputs.of(options).open(stated)
    assert opened.data["RespID"].tolist() == opened.tasks["tasks"]["id"].unique().tolist() == ids
