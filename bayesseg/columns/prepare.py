"""Recodings and quality flags that survey answers often need before they are segmented."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.options import listed
from bayesseg.base.wording import some
from bayesseg.columns.infer import infer_types
from bayesseg.columns.levels import Levels, plain_label
from bayesseg.columns.rating_scales import learn_scales
from bayesseg.columns.ticks import is_unticked
from bayesseg.data.column import answer_key
from bayesseg.data.roles import Missing, Roles
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.data.wordings import NO_ANSWER, worded_scale

_SKIPPED = "No answer"


def prepare(
    data: Any,
    *,
    top_box: Sequence[Name] | Mapping[Name, Any] = (),
    boxes: int = 2,
    no_answer: Sequence[Name] = (),
    combine: Mapping[Name, Sequence[Name]] | None = None,
    split: Sequence[Name] = (),
    straight_lining: Sequence[Any] = (),
    mostly_empty: bool | Sequence[Name] = False,
    missing: Missing = (),
) -> pd.DataFrame:
    """A copy of the data with answers recoded and doubtful respondents flagged. Nobody is removed.

    Parameters
    ----------
    top_box
        Ratings to turn into 1 for their highest `boxes` points and 0 for the others. A dict states the
        answers that count as 1 in each column, which is safest for a later wave or a few respondents.
    no_answer
        Columns in which skipping means something. Their gaps become the level ``"No answer"``.
    combine
        New 0/1 columns by name, each 1 if any of its tick columns is ticked. Those columns are removed.
    split
        Columns that list several ticks in a cell, such as ``"1,3"``. Each becomes a 0/1 column per option.
    straight_lining
        A battery of at least three ratings, or a list of batteries. Adds ``straight_liner``: whether a
        respondent gave one and the same answer throughout each battery that they mostly answered.
    mostly_empty
        Adds ``mostly_empty``: whether more than half of these columns are unanswered. ``True`` counts all
        columns that hold answers, except tick boxes.
    missing
        Codes that mean no answer, as for `LatentClass`.

    Notes
    -----
    The flags are judged on the answers as given, and `segment` never takes them as basis variables.
    """
    study = Study.assemble(data, None, Roles(missing=missing))
    table, combine = study.people, {name: listed(ticks) for name, ticks in (combine or {}).items()}
    combined = list(dict.fromkeys(name for ticks in combine.values() for name in ticks))
    study.roles.refuse_misuse([*listed(top_box), *listed(no_answer), *listed(split), *combined])
    recoded: dict[Name, Any] = {}
    added: dict[Name, Any] = {}
    with Problems() as problems:
        with problems.gather():
            recoded |= _top_boxes(table, top_box, boxes)
        for name in listed(no_answer):
            with problems.gather():
                recoded[name] = _with_no_answer(table, name)
        for name, ticks in combine.items():
            with problems.gather():
                added[name] = _any_ticked(table, ticks)
        for name in listed(split):
            with problems.gather():
                added |= _options(table, name)
        with problems.gather():
            flags = _flags(study, listed(straight_lining), mostly_empty)
    frame = table.frame.drop(columns=[*combined, *listed(split)])
    if taken := [name for name in (*added, *flags) if name in frame.columns]:
        raise DataError(f"The data already has a column {some(taken)}. Rename or remove it.")
    new = pd.DataFrame(recoded | added | flags, frame.index)
    order = [*frame.columns, *added, *flags]
    frame = pd.concat([frame.drop(columns=list(recoded)), new], axis=1)[order]
    codes = {name: found for name, found in table.frame.attrs.get("codes", {}).items() if name not in recoded}
    frame.attrs = table.frame.attrs | {"codes": codes}
    return frame


def _indicator(yes: Array, answered: Array) -> Any:
    return pd.arrays.IntegerArray(yes.astype(np.int8), ~answered)


def _top_boxes(table: Table, top_box: Any, boxes: int) -> dict[Name, Any]:
    stated, found = top_box if isinstance(top_box, Mapping) else {}, {}
    for name, answers in stated.items():
        scale = Levels.learn(table, name)
        # An order is not needed here, but "Don't know" must not count as a low rating.
        points = [label for label in scale.labels if not NO_ANSWER.search(str(label))]
        top = {answer_key(answer) for answer in listed(answers)}
        codes = table.codes_of(name)
        is_top = [bool({answer_key(label), answer_key(codes.get(label))} & top) for label in points]
        if len(table) >= 20 and not any(is_top):
            raise DataError(
                f"Nobody answered {some(listed(answers))} in column {name!r}, which has {some(points, 8)}."
            )
        position = Levels(name, tuple(points)).encode(table)
        found[name] = _indicator(np.append(np.array(is_top, bool), False)[position], position >= 0)
    for scale in learn_scales(table, [name for name in listed(top_box) if name not in stated], {}):
        if not (isinstance(boxes, int) and 0 < boxes < len(scale.labels)):
            raise DataError(
                f"Column {scale.column!r} shows {len(scale.labels)} points, so its top {boxes!r} cannot be set apart. "
                "Change boxes=, or state its top answers with top_box={column: [...]}."
            )
        position = scale.encode(table)
        rank = len(scale.labels) - 1 - position if _descends(scale.labels) else position
        found[scale.column] = _indicator(rank >= len(scale.labels) - boxes, position >= 0)
    return found


def _descends(points: Sequence[Any]) -> bool:
    """Whether the codes run from the top down, as in ``1 Strongly agree`` to ``5 Strongly disagree``."""
    words = [text for point in points if (text := str(point).strip("0123456789 .:=-()[]"))]
    known = [answer_key(label) for label in worded_scale(words) or ()] if len(words) > 1 else []
    places = [known.index(key) for key in map(answer_key, words) if key in known]
    return bool(places) and places[0] > places[-1]


def _with_no_answer(table: Table, name: Name) -> pd.Categorical:
    levels = Levels.learn(table, name)
    labels = list({answer_key(label): str(label) for label in (*levels.labels, _SKIPPED)}.values())
    codes = levels.encode(table).astype(int)
    return pd.Categorical.from_codes(np.where(codes < 0, labels.index(_SKIPPED), codes), labels)


def _any_ticked(table: Table, names: Sequence[Name]) -> Any:
    """A blank is an unticked box only in a column that has no other way to say so."""
    ticked, known = np.zeros(len(table), bool), np.zeros(len(table), bool)
    for name in names:
        column = table.column(name)
        keys = [answer_key(value) for value in column.distinct.values]
        used = {key for key, count in zip(keys, column.distinct.counts(), strict=True) if count}
        marks = {key for key in used if not is_unticked(key)}
        if len(marks) > 1:
            raise DataError(
                f"Column {name!r} is no tick box: it has {some(sorted(used))}. Recode it to 1 and 0."
            )
        ticked |= column.distinct.by_row(np.array([key in marks for key in keys], bool), False)
        known |= (column.distinct.codes >= 0) | (column.blank & (used == marks))
    return _indicator(ticked, known)


def _options(table: Table, name: Name) -> dict[Name, Any]:
    column = table.column(name)
    cells = [str(plain_label(value)) for value in column.distinct.values]
    if any(isinstance(value, float) and value % 1 for value in column.distinct.values):
        raise DataError(f"Column {name!r} was read as decimal numbers. Read it with text=[{name!r}].")
    mark = next((mark for mark in ";|" if any(mark in cell for cell in cells)), ",")
    # Software joins options with a bare comma, and a comma within an option has a space after it.
    bare = mark == "," and any("," in cell.replace(", ", "") for cell in cells)
    parts = [
        [p.replace("\0", ", ").strip() for p in (c.replace(", ", "\0") if bare else c).split(mark)]
        for c in cells
    ]
    options = {answer_key(part): part for cell in parts for part in cell if part}
    limits.check(len(options), limits.LEVELS, f"Options in column {name!r}", "Leave free text out of split=.")
    keys = [set(map(answer_key, cell)) for cell in parts]
    return {
        f"{name}: {options[key]}": _indicator(
            column.distinct.by_row(np.array([key in cell for cell in keys], bool), False),
            column.distinct.codes >= 0,
        )
        for key in sorted(options, key=lambda key: key.zfill(30) if key.isdigit() else key)
    }


def _flags(study: Study, batteries: Sequence[Any], mostly_empty: bool | Sequence[Name]) -> dict[Name, Array]:
    table = study.people
    flags: dict[Name, Array] = {}
    if batteries:
        nested = (
            batteries
            if all(isinstance(battery, list | tuple | pd.Index) for battery in batteries)
            else [batteries]
        )
        judged, varied = np.any([_sameness(table, list(battery)) for battery in nested], axis=0)
        flags["straight_liner"] = judged & ~varied
    if mostly_empty is not False:
        names = list(listed(mostly_empty))
        if mostly_empty is True:
            types = infer_types(study, list(table.frame.columns), named=False)
            names = [each.name for each in types if each.holds_answers and each.type != "ticks"]
        gaps = np.zeros(len(table), np.int32)
        for name in names:
            gaps += table.column(name).distinct.codes < 0
        flags["mostly_empty"] = 2 * gaps > len(names)
    return flags


def _sameness(table: Table, battery: list[Name]) -> tuple[Array, Array]:
    """Who answered enough of the battery to be judged, and who of them gave different answers."""
    if len(battery) < 3:
        raise DataError(f"straight_lining= needs batteries of at least three columns, not {some(battery)}.")
    numbers: dict[str, int] = {}
    low, high, answered = np.full(len(table), np.inf), np.full(len(table), -np.inf), np.zeros(len(table), int)
    for name in battery:
        distinct = table.column(name).distinct
        shared = [numbers.setdefault(answer_key(value), len(numbers)) for value in distinct.values]
        answers = distinct.by_row(np.array(shared, float), np.nan)
        low, high, answered = np.fmin(low, answers), np.fmax(high, answers), answered + (distinct.codes >= 0)
    judged = (answered >= 3) & (2 * answered > len(battery))
    return judged, judged & (low < high)
