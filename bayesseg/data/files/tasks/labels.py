"""Labels or prices for the levels of a coded design, or for the items of a MaxDiff."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base.errors import DataError, Problems
from bayesseg.base.wording import some
from bayesseg.data.column import answer_key
from bayesseg.data.exports import plain_name
from bayesseg.data.files.cells import code_text
from bayesseg.data.files.tasks.task_table import as_levels, refuse_reserved, whole_if_possible
from bayesseg.data.numbers import are_numbers, parse_numbers

# One attribute's labels: by their codes, or in the order of codes that count from 1.
type Levels = Mapping[Any, Any] | Sequence[Any]

# Lighthouse heads an attribute "Att 1 - Brand", and a .cho file's are only numbered.
_NUMBERED_ATTRIBUTE = re.compile(r"(?i)att(?:r|ribute)?[\s_]*(?P<number>\d+)(?:\s*-\s*(?P<name>.+))?")


@dataclass(frozen=True)
class Labels:
    """What the user gave as ``labels=``, which is understood once the attributes are known."""

    given: pd.DataFrame | Mapping[str, Levels]

    def of_items(self, items: pd.Series) -> pd.Series:
        """A MaxDiff's items under their labels, from one list of them with or without their numbers."""
        if isinstance(self.given, Mapping):
            levels = self.given.get("item", self.given)
        else:
            *numbers, texts = (column for _, column in self.given.dropna(how="all").items())
            if len(numbers) > 1:
                raise DataError(
                    "The labels of a MaxDiff are one column, or the items' numbers and one column."
                )
            levels = _by_code(numbers[0], texts) if numbers else texts.tolist()
        return pd.Series(_labelled(items, levels, may_be_numbers=False), items.index).astype("str")

    def by_attribute(self, attributes: Sequence[str]) -> dict[str, tuple[str, Levels]]:
        """The name and the levels that the labels give to each attribute that they know."""
        listed = self.given if isinstance(self.given, Mapping) else _lists(self.given, attributes)
        found = {}
        are_anonymous = len(listed) == len(attributes) and all(map(_is_anonymous, attributes))
        # Once every attribute has its labels, a further column holds remarks, and is no misspelling.
        is_complete = {_attribute_called(str(name), attributes) for name in listed} >= set(attributes)
        for position, (name, levels) in enumerate(listed.items()):
            attribute = _attribute_called(str(name), attributes)
            if attribute is not None:
                found[attribute] = (attribute, levels)
            elif are_anonymous:
                found[attributes[position]] = (str(name), levels)
            elif not is_complete:
                raise DataError(
                    f"The labels name {name!r}, but the attributes are {some(attributes, 20)}. Use their names "
                    "as the heads of the columns, or list the attribute, the code and the label on each row."
                )
        return found


def named_levels(attributes: pd.DataFrame, labels: Labels | None, *, are_codes: bool) -> pd.DataFrame:
    """The attributes under their labels. If the others' whole numbers `are_codes`, they become Categoricals."""
    levels = attributes.assign(**as_levels(attributes)) if are_codes else attributes.copy(deep=False)
    if labels is None:
        return levels
    found = labels.by_attribute(list(attributes.columns))
    is_empty = (attributes.isna() | attributes.isin([0, "0"])).all(axis=1)
    with Problems() as problems:
        for attribute, (_, listed) in found.items():
            with problems.gather():
                _refuse_doubtful_zero(attributes.loc[~is_empty, attribute], listed)
                levels[attribute] = _labelled(attributes[attribute], listed, may_be_numbers=True)
    # A row of zeros is the None, unless 0 is a level of every attribute.
    is_none = is_empty & levels.isna().any(axis=1)
    levels = levels.assign(**{name: levels[name].mask(is_none) for name in levels if is_none.any()})
    refuse_reserved([name for name, _ in found.values()])
    return levels.rename(columns={attribute: name for attribute, (name, _) in found.items()})


def _lists(table: pd.DataFrame, attributes: Sequence[str]) -> dict[str, Levels]:
    """Read a table with a column or a row for each attribute, or with a row for each level."""
    first, *others = table.columns
    has_attribute_heads = any(_attribute_called(name, attributes) for name in table.columns)
    owners = table[first].ffill()  # a sheet may name each attribute only once
    if not has_attribute_heads and len(others) in (1, 2) and owners.duplicated().any():
        groups = table.groupby(owners.map(code_text), sort=False)
        if len(others) == 1:
            return {str(name): rows[others[0]].tolist() for name, rows in groups}
        return {str(name): _by_code(rows[others[0]], rows[others[1]]) for name, rows in groups}
    if not has_attribute_heads and all(_attribute_called(code_text(name), attributes) for name in owners):
        return {code_text(name): levels for name, *levels in table.to_numpy(object).tolist()}
    has_codes = table[first].dtype.kind in "iu" and (table[first].diff().dropna() == 1).all()
    is_extra = has_attribute_heads or len(others) == len(attributes)
    if has_codes and is_extra and _attribute_called(first, attributes) is None:
        return {name: _by_code(table[first], table[name]) for name in others}
    return {name: column.tolist() for name, column in table.items()}


def _by_code(codes: pd.Series, labels: pd.Series) -> dict[Any, Any]:
    if codes.dropna().duplicated().any():
        raise DataError(f"The labels give the code {some(codes[codes.duplicated()])} twice. Keep one.")
    return dict(zip(codes.tolist(), labels.tolist(), strict=True))


def _is_anonymous(attribute: str) -> bool:
    match = _NUMBERED_ATTRIBUTE.fullmatch(attribute)
    return match is not None and not match["name"]


def _attribute_called(name: str, attributes: Sequence[str]) -> str | None:
    for attribute in attributes:
        match = _NUMBERED_ATTRIBUTE.fullmatch(attribute)
        spellings = [attribute, *filter(None, match.groups() if match else ())]
        if plain_name(name) in map(plain_name, spellings):
            return attribute
    return None


def _refuse_doubtful_zero(products: pd.Series, levels: Levels) -> None:
    """With one label more than the highest code, a 0 may be the first level as well as an absent attribute."""
    if isinstance(levels, Mapping):
        return
    keys = {answer_key(value) for value in products.dropna().unique()}
    labels = [answer_key(label) for label in levels if pd.notna(label)]
    if "0" in keys and str(len(labels)) not in keys and not keys <= set(labels):
        raise DataError(
            f"The attribute {products.name!r} has a code 0 and no code {len(labels)}, so it is unclear whether its "
            "labels start at 0 or at 1. Give the labels a first column with their codes."
        )


def _labelled(column: pd.Series, levels: Levels, may_be_numbers: bool) -> Any:
    """A column's labels as a Categorical in their order or, if all are amounts such as prices, as numbers."""
    pairs = levels.items() if isinstance(levels, Mapping) else enumerate(levels, 1)
    by_code = {answer_key(code): label for code, label in pairs if pd.notna(label) and str(label).strip()}
    labels = list(dict.fromkeys(by_code.values()))
    rows, values = column.factorize()
    keys = [answer_key(value) for value in values.tolist()]
    by_label = {answer_key(label): label for label in labels}
    is_coded = set(keys) <= {*by_code, "0"}
    # A design that has its labels already takes only their order from the list.
    label_of = by_code if is_coded or not set(keys) <= {*by_label, "0"} else by_label
    if not set(keys) <= {*label_of, "0"}:
        known = max(by_code, by_label, key=lambda names: len(names.keys() & keys))
        unknown = [value for value, key in zip(values, keys, strict=True) if key not in {*known, "0"}]
        raise DataError(
            f"{column.name!r} has {some(unknown)}, for which the labels have nothing among {some(labels, 12)}. "
            "Add it to them, or correct the design."
        )
    position = np.array([*(labels.index(label_of[key]) if key in label_of else -1 for key in keys), -1])[rows]
    if may_be_numbers and all(are_numbers([label]) for label in labels):
        return whole_if_possible(np.append(parse_numbers(labels, column.name), np.nan)[position])
    codes, texts = pd.factorize(np.array([code_text(label).strip() for label in labels], dtype=object))
    return pd.Categorical.from_codes(np.append(codes, -1)[position], list(texts))
