"""Segments and probabilities as columns, alone or beside the user's own."""

import numpy as np
import pandas as pd


def assignments(membership: pd.DataFrame, beside: pd.DataFrame | None = None) -> pd.DataFrame:
    """``segment`` and a ``probability_`` for each, after the id or the columns of `beside`.

    Where those names are taken, as in a file that was scored before, the new ones get a prefix.
    """
    names, likeliest = list(membership.columns), membership.to_numpy().argmax(axis=1)
    if beside is None:
        anonymous = membership.index.name is None
        beside = (membership.index + 1 if anonymous else membership.index).to_frame(
            name=membership.index.name or "row"
        )
    headings, taken = (
        ["segment", *(f"probability_{name}" for name in names)],
        {str(c).casefold() for c in beside},
    )
    while taken.intersection(map(str.casefold, headings)):
        headings = [f"new_{heading}" for heading in headings]
    numbered = all(isinstance(name, int) for name in names)
    labels = (
        np.array(names)[likeliest]
        if numbered
        else pd.Categorical.from_codes(likeliest, list(map(str, names)))
    )
    added = pd.DataFrame(dict(zip(headings, [labels, *membership.to_numpy().T], strict=True)))
    table = pd.concat([beside.reset_index(drop=True), added], axis=1).set_axis(beside.index)
    table.attrs = {key: value for key, value in beside.attrs.items() if key != "whole"}
    questions = ["Likeliest segment", *(f"Probability of segment {name}" for name in names)]
    table.attrs["questions"] = {
        **beside.attrs.get("questions", {}),
        **dict(zip(headings, questions, strict=True)),
    }
    return table
