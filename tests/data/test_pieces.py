"""What is said of a table is the same whether it is scored whole or in pieces."""

import warnings

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.base.notice import MergedNotices
from bayesseg.data.pieces import WholeFile


def in_pieces(ids):
    frame = pd.DataFrame({"id": ids})
    return list(WholeFile(lambda: (frame[i : i + 3] for i in range(0, len(frame), 3)), "id").pieces())


def test_an_id_that_repeats_in_another_piece_is_refused():
    assert len(in_pieces(list("abcdefg"))) == 3
    with pytest.raises(bs.DataError, match="'id' repeats: 'b'"):
        in_pieces(list("abcdefb"))


def test_the_notices_of_pieces_add_up():
    people = bs.datasets.coffee(120)
    fit = bs.LatentClass(["channel", "origin_matters", "age"]).fit(people, k=2, starts=2)
    new = people.astype({"origin_matters": object})
    new.loc[[3, 70, 80], "channel"] = ["Kiosk", "Van", "Van"]
    new.loc[[5, 90], "origin_matters"] = "Don't know"
    new.loc[[7, 8, 100, 101], "age"] = 999
    with warnings.catch_warnings(record=True, action="always") as caught:
        for rows in np.split(np.arange(120), 2):
            fit.predict(new.iloc[rows])
    merged = MergedNotices(warning.message.notice for warning in caught)
    counts = sorted((notice.code, notice.counts[0].number) for notice in merged)
    assert counts == [("new_missing_code", 4), ("off_scale", 2), ("unseen_answers", 3)]
    assert not any("Kiosk" in notice.impersonal() for notice in merged)
