"""Recodings and quality flags that survey answers often need before they are segmented."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from pandas.arrays import IntegerArray

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.notice import Count, Notice, issue
from bayesseg.base.options import listed
from bayesseg.base.wording import some
from bayesseg.columns.bands import has_ranges, ordered_bands
from bayesseg.columns.declared_order import off_scale
from bayesseg.columns.infer import infer_types
from bayesseg.columns.layouts import AnyTick, TickList
from bayesseg.columns.levels import Levels, plain_label
from bayesseg.columns.off_scale import strays
from bayesseg.columns.rare_answers import is_small_code
from bayesseg.columns.rating_scales import USUAL_TOPS, Scale, learn_scales
from bayesseg.columns.tick_lists import declared_options, lists_others, ticked
from bayesseg.columns.ticks import is_unticked
from bayesseg.data.column import answer_key, digest
from bayesseg.data.expected import SKIPPED
from bayesseg.data.expecting import expectations
from bayesseg.data.layout import Layout
from bayesseg.data.listed_codes import as_listed
from bayesseg.data.missing_codes import UnlistedCodes
from bayesseg.data.prepared import Replacing, Skipping, TopBox, as_attrs, recodes_in
from bayesseg.data.roles import Missing, Roles
from bayesseg.data.study import Study
from bayesseg.data.table import Table, TableLike
from bayesseg.data.vocabulary import mentions_no_answer
from bayesseg.data.wordings import worded_scale

type _Boxed = tuple[TopBox, IntegerArray]

# A top point that one in ten would choose is missed by this many respondents once in 200 times.
_FEWEST_TO_SHOW_TOP = 50
# Where so many chose the highest point seen, some would have chosen the next.
_MANY_AT_TOP = 15
# Among fewer respondents, nobody may have chosen a top answer.
_FEWEST_FOR_TOP = 20
# Two equal answers are no straight line.
_FEWEST_IN_BATTERY = 3


def prepare(
    data: TableLike,
    *,
    top_box: Sequence[Name] | Mapping[Name, Any] = (),
    boxes: int = 2,
    no_answer: Sequence[Name] = (),
    combine: Mapping[Name, Sequence[Name]] | None = None,
    split: Sequence[Name] | Mapping[Name, str | Sequence[Any]] = (),
    straight_lining: Sequence[Any] = (),
    mostly_empty: bool | Sequence[Name] = False,
    missing: Missing = (),
) -> pd.DataFrame:
    """A copy of the data with answers recoded and doubtful respondents flagged. Nobody is removed.

    Parameters
    ----------
    data : pandas, Polars or Arrow table
        One row a respondent.
    top_box : list of columns, or dict
        Ratings to turn into 1 for their highest `boxes` points and 0 for the others. A dict states the
        answers that count as 1 in each column, which is safest for a later wave or a few respondents.
    boxes : int
        How many of the highest points count as the top.
    no_answer : list of columns
        Columns in which skipping means something. Their gaps become the level ``"No answer"``.
    combine : dict
        New 0/1 columns by name, each 1 if any of its tick columns is ticked. Those columns are removed.
    split : list of columns, or dict
        Columns that list several ticks in a cell, such as ``"1,3"``. Each becomes a 0/1 column per option, and
        rare write-ins get none. A dict states each column's separator, or the list of its options, which is
        safest for a later wave.
    straight_lining : list of columns, or list of such lists
        A battery of at least three ratings, or a list of batteries. Adds ``straight_liner``: whether a
        respondent gave one and the same answer throughout each battery that they mostly answered.
    mostly_empty : bool or list of columns
        Adds ``mostly_empty``: whether more than half of these columns are unanswered. ``True`` counts all
        columns that hold answers, except tick boxes.
    missing : list or dict
        Codes that mean no answer, as for `LatentClass`.

    Returns
    -------
    pandas.DataFrame
        The same rows, with recoded columns in their places and new ones at the end.

    Notes
    -----
    The result remembers its recodes in ``attrs``. A model fitted on it scores a later wave raw or prepared.

    The flags are judged on the answers as given, and `segment` never takes them as basis variables.

    Examples
    --------
    >>> answers = pd.DataFrame({"taste": [5, 2, 4, 3, 1], "drinks": ["Tea;Milk", "Tea", "Milk", "Tea", None]})
    >>> bs.prepare(answers, top_box=["taste"], split=["drinks"])
       taste  drinks: Milk  drinks: Tea
    0      1             1            1
    1      0             0            1
    2      1             1            0
    3      0             0            1
    4      0          <NA>         <NA>
    """
    study = Study.assemble(data, None, Roles(missing=missing))
    table = study.people
    combine = {name: listed(ticks) for name, ticks in (combine or {}).items()}
    lists = dict(split) if isinstance(split, Mapping) else dict.fromkeys(listed(split))
    combined = list(dict.fromkeys(name for ticks in combine.values() for name in ticks))
    study.roles.refuse_misuse([*listed(top_box), *listed(no_answer), *lists, *combined])
    recoded: dict[Name, Any] = {}
    added: dict[Name, Any] = {}
    recodes: list[Layout] = []
    with Problems() as problems:
        with problems.gather():
            boxed = _top_boxes(table, top_box, boxes)
            ratings = expectations(table, listed(top_box))
            for box, values in boxed:
                recodes.append(replace(box, rating=[ratings[box.column]]))
                recoded[box.column] = values
        for name in listed(no_answer):
            with problems.gather():
                recoded[name] = _with_no_answer(table, name)
                recodes.append(Skipping(name, [plain_label(code) for code in table.column(name).missing]))
        for name, ticks in combine.items():
            with problems.gather():
                recodes.append(_replacing(table, _any_tick(table, name, ticks)))
                added |= _derived(table, recodes[-1])
        for name, stated in lists.items():
            with problems.gather():
                recodes.append(_replacing(table, _tick_list(table, name, stated)))
                added |= _derived(table, recodes[-1])
        with problems.gather():
            flags = _flags(study, listed(straight_lining), mostly_empty)
    frame = table.frame.drop(columns=[*combined, *lists])
    if taken := [name for name in (*added, *flags) if name in frame.columns]:
        raise DataError(f"The data already has a column {some(taken)}. Rename or remove it.")
    new = pd.DataFrame(recoded | added | flags, frame.index)
    order = [*frame.columns, *added, *flags]
    frame = pd.concat([frame.drop(columns=list(recoded)), new], axis=1)[order]
    codes = table.frame.attrs.get("codes", {})
    frame.attrs = table.frame.attrs | {"codes": {name: codes[name] for name in codes if name not in recoded}}
    frame.attrs |= as_attrs([*recodes_in(table.frame), *recodes])
    issue(
        notice
        for notice in table.notes
        if notice.code in ("write_ins", "taken_for_no_answer", "top_box_guessed")
    )
    return frame


def _indicator(yes: Array, answered: Array) -> IntegerArray:
    return IntegerArray(yes.astype(np.int8), ~answered)


def _replacing(table: Table, layout: Layout) -> Replacing:
    gaps = [tuple(map(plain_label, table.column(name).missing)) for name in layout.sources]
    unread, answers = table.unread_by(layout) or (0, 0)
    return Replacing([layout], gaps, unread / max(answers, 1))


def _derived(table: Table, layout: Layout) -> dict[Name, IntegerArray]:
    columns = layout.derive([table.column(name) for name in layout.sources])
    return {
        name: _indicator(each == 1, ~np.isnan(each))
        for name, each in zip(layout.derived, columns, strict=True)
    }


def _top_boxes(table: Table, top_box: Sequence[Name] | Mapping[Name, Any], boxes: int) -> list[_Boxed]:
    if isinstance(top_box, Mapping):
        return [_stated_top(table, name, listed(answers)) for name, answers in top_box.items()]
    scales = _with_likely_tops(table, learn_scales(table, listed(top_box), {}))
    return [_highest_points(table, scale, boxes) for scale in scales]


def _with_likely_tops(table: Table, scales: Sequence[Scale]) -> list[Scale]:
    """Among a few respondents nobody may have chosen the top. Bare numbers then end where their neighbours do."""
    tops = {
        scale.column: scale.labels[-1]
        for scale in scales
        if scale.labels
        and all(isinstance(point, int) for point in scale.labels)
        and not table.codes_of(scale.column)
    }
    doubted, extended = [], []
    for scale in scales:
        name, top = scale.column, tops.get(scale.column)
        distinct = table.column(name).distinct
        if top is not None and distinct.counts().sum() < _FEWEST_TO_SHOW_TOP:
            if top not in USUAL_TOPS or top < max(tops.values()):
                doubted.append(name)
            higher = [other for other in USUAL_TOPS if other >= top and other in tops.values()]
            at_top = distinct.counts()[[answer_key(value) == str(top) for value in distinct.values]].sum()
            if higher and at_top < _MANY_AT_TOP:
                scale = replace(scale, labels=(*scale.labels, *range(top + 1, higher[0] + 1)))
        extended.append(scale)
    if doubted:
        text = (
            f"Column {some(doubted)} has too few answers to show where its scale ends, so its top box is a guess. "
            "State the top answers with top_box={column: [...]}; or score the wave as it is, and the fit will make "
            "its own top boxes."
        )
        table.note(Notice("top_box_guessed", text, columns=doubted))
    return extended


def _boxed(table: Table, levels: Levels, is_top: Array, also_top: Sequence[Any] = ()) -> _Boxed:
    """The top box of the points where `is_top`, with a record of every spelling that went into it."""
    name, codes = levels.column, table.codes_of(levels.column)
    column = table.column(name)
    position = levels.encode(table)
    values = _indicator(np.isin(position, np.flatnonzero(is_top)), position >= 0)
    box_of: dict[Any, int | None] = dict.fromkeys(column.missing)
    box_of |= dict.fromkeys(also_top, 1)
    box_of |= zip(levels.labels, map(int, is_top), strict=True)
    # The answers as they were spelled, each with the box of its first row.
    for value, row in zip(*np.unique(column.distinct.codes, return_index=True), strict=True):
        if value >= 0:
            box_of[column.distinct.values[value]] = int(is_top[position[row]]) if position[row] >= 0 else None
    # A label stands for its code too, and a code for its label.
    other_form: dict[str, Any] = {answer_key(code): label for label, code in codes.items()}
    other_form |= {answer_key(label): code for label, code in codes.items()}
    forms = {digest(name, other_form.get(answer_key(each), each)): box for each, box in box_of.items()}
    forms |= {digest(name, each): box for each, box in box_of.items()}
    top, others, gaps = (sorted(form for form in forms if forms[form] == box) for box in (1, 0, None))
    return TopBox(name, top, others, gaps), values


def _stated_top(table: Table, name: Name, answers: Sequence[Any]) -> _Boxed:
    """1 for those who gave one of these answers, which may be labels or the file's codes for them."""
    labels = Levels.learn(table, name).labels
    top = {answer_key(answer) for answer in answers}
    codes = table.codes_of(name)
    # An order is not needed here, but "Don't know" must not count as a low rating.
    found = strays(table, name)
    keys = set(map(answer_key, labels))
    if doubted := [answer for answer in found.doubted if answer_key(answer) in keys - top]:
        raise UnlistedCodes.of(name, as_listed(doubted, codes))
    is_off = off_scale(table, table.column(name), labels) | [label in found.off for label in labels]
    points = [label for label, off in zip(labels, is_off, strict=True) if not off or answer_key(label) in top]
    if points and all(isinstance(point, int) and is_small_code(point) for point in points):
        # A later wave may use the points that nobody chose here.
        points = sorted({*points, *range(1, max(points))} - set(table.column(name).missing))
    is_top = [answer_key(point) in top or answer_key(codes.get(point)) in top for point in points]
    if len(table) >= _FEWEST_FOR_TOP and not any(
        compress(is_top, (answer_key(point) in keys for point in points))
    ):
        raise DataError(f"Nobody answered {some(answers)} in column {name!r}, which has {some(points, 8)}.")
    return _boxed(table, Levels(name, tuple(points)), np.array(is_top, bool), answers)


def _highest_points(table: Table, scale: Levels, boxes: int) -> _Boxed:
    """1 for those who chose one of the `boxes` points at the favourable end."""
    points = len(scale.labels)
    if not (isinstance(boxes, int) and 0 < boxes < points):
        raise DataError(
            f"Column {scale.column!r} shows {points} points, so its top {boxes!r} cannot be set apart. "
            "Change boxes=, or state its top answers with top_box={column: [...]}."
        )
    is_top = np.arange(points) >= points - boxes
    return _boxed(table, scale, is_top[::-1] if _descends(scale.labels) else is_top)


def _descends(points: Sequence[Any]) -> bool:
    """Whether the codes run from the top down, as in ``1 Strongly agree`` to ``5 Strongly disagree``."""
    labels = [str(point) for point in points if not mentions_no_answer(point)]
    if has_ranges(labels) and (bands := ordered_bands(labels)):
        return bands.index(labels[0]) > bands.index(labels[-1])
    stripped = (label.strip("0123456789 .:=-()[]") for label in labels)
    words = list(filter(None, stripped))
    known = [answer_key(label) for label in worded_scale(words) or ()]
    places = [known.index(key) for key in map(answer_key, words) if key in known]
    return bool(places) and places[0] > places[-1]


def _with_no_answer(table: Table, name: Name) -> pd.Categorical:
    """The column with a level of its own for the gaps."""
    levels = Levels.learn(table, name)
    labels = list({answer_key(label): str(label) for label in (*levels.labels, SKIPPED)}.values())
    codes = levels.encode(table).astype(int)
    return pd.Categorical.from_codes(np.where(codes < 0, labels.index(SKIPPED), codes), labels)


def _any_tick(table: Table, name: Name, boxes: Sequence[Name]) -> AnyTick:
    """A blank is an unticked box only in a column that has no other way to say so."""
    ticks, blank_is_no, written_in = {"1"}, [], []
    for box in boxes:
        distinct = table.column(box).distinct
        used = {
            answer_key(value)
            for value, count in zip(distinct.values, distinct.counts(), strict=True)
            if count
        }
        marks = {key for key in used if not is_unticked(key)}
        if len(marks) > 1:
            raise DataError(
                f"Column {box!r} is no tick box: it has {some(sorted(used))}. Recode it to 1 and 0."
            )
        given = sum(
            n
            for value, n in zip(distinct.values, distinct.counts(), strict=True)
            if answer_key(value) in marks
        )
        if given < limits.FEWEST_PEOPLE:
            written_in.append(box)
        else:
            ticks |= marks
        if used == marks:
            blank_is_no.append(box)
    return AnyTick(name, boxes, sorted(ticks), blank_is_no, written_in)


def _tick_list(table: Table, name: Name, stated: str | Sequence[Any] | None) -> TickList:
    """A 0/1 column for each option that the cells list. The user may have `stated` the separator or the options."""
    column = table.column(name)
    if isinstance(stated, str):
        separator, options = declared_options(column, separator=stated)
    else:
        separator, options = declared_options(column, options=stated)
    limits.check(len(options), limits.LEVELS, f"Options in column {name!r}", "Leave free text out of split=.")
    others = int(lists_others(column, separator, options).sum())
    answered = column.distinct.codes >= 0
    ticks = ticked(column, separator, options) == 1
    remedy = (
        f"State its separator or options, as in split={{{name!r}: ';'}} or split={{{name!r}: ['A', 'B']}}."
    )
    if answered.sum() >= _FEWEST_FOR_TOP and 2 * ticks.any(axis=1).sum() < answered.sum() and not stated:
        raise DataError(f"Most cells of column {name!r} list no option that recurs. {remedy}")
    if others:
        text = f" listed a write-in in column {name!r}, which got no column of its own. {remedy}"
        table.note(Notice("write_ins", Count(others, "respondent"), text, severity="info", columns=[name]))
    return TickList(name, options, separator)


def _flags(study: Study, batteries: Sequence[Any], mostly_empty: bool | Sequence[Name]) -> dict[Name, Array]:
    flags: dict[Name, Array] = {}
    if batteries:
        flags["straight_liner"] = _straight_liners(study.people, batteries)
    if mostly_empty is not False:
        names = _questions(study) if mostly_empty is True else listed(mostly_empty)
        gaps = np.zeros(len(study), np.int32)
        for name in names:
            gaps += study.people.column(name).distinct.codes < 0
        flags["mostly_empty"] = 2 * gaps > len(names)
    return flags


def _questions(study: Study) -> list[Name]:
    """The columns that hold answers, but for tick boxes, in which a blank is no gap."""
    variables = infer_types(study, list(study.frame.columns), named=False)
    return [variable.name for variable in variables if variable.holds_answers and variable.type != "ticks"]


def _straight_liners(table: Table, batteries: Sequence[Any]) -> Array:
    """Who was judged on some battery, and varied their answers on none. One battery may come without a list."""
    if not all(isinstance(battery, list | tuple | pd.Index) for battery in batteries):
        batteries = [batteries]
    judged, varied = np.any([_judged_and_varied(table, list(battery)) for battery in batteries], axis=0)
    return judged & ~varied


def _judged_and_varied(table: Table, battery: list[Name]) -> tuple[Array, Array]:
    """Who answered enough of the battery to be judged, and who of them gave different answers."""
    if len(battery) < _FEWEST_IN_BATTERY:
        raise DataError(f"straight_lining= needs batteries of at least three columns, not {some(battery)}.")
    # Each different answer gets a number, the same in every column.
    number_of: dict[str, int] = {}
    lowest = np.full(len(table), np.inf)
    highest = np.full(len(table), -np.inf)
    answered = np.zeros(len(table), int)
    for name in battery:
        distinct = table.column(name).distinct
        numbers = [number_of.setdefault(answer_key(value), len(number_of)) for value in distinct.values]
        answers = distinct.by_row(np.array(numbers, float), np.nan)
        lowest = np.fmin(lowest, answers)
        highest = np.fmax(highest, answers)
        answered += distinct.codes >= 0
    judged = (answered >= _FEWEST_IN_BATTERY) & (2 * answered > len(battery))
    return judged, judged & (lowest < highest)
