"""Other ways of writing the same answers, which are settled once for a whole wave."""

import math
import re
from collections.abc import Mapping

from bayesseg.base.arrays import Name
from bayesseg.base.notice import Notice
from bayesseg.base.wording import some
from bayesseg.data.census import Census, ColumnCensus
from bayesseg.data.column import answer_key
from bayesseg.data.expected import SKIPPED, Box, Expected, Spread, Translation
from bayesseg.data.prepared import Skipping, TopBox
from bayesseg.data.roles import Roles
from bayesseg.data.vocabulary import NO, YES, mentions_no_answer

# Another reading is taken where the usual one would give such cells less than once in a thousand waves.
_SURE = math.log(1000)
# A later wave may have this share of gaps more than the fit had.
_MORE_GAPS = 0.05
# A reading must fit this share of the cells. The rest are slips.
_NEARLY_ALL = 0.9
# Fitted numbers that usually stay below this are fractions, and above it percentages.
_LARGEST_FRACTION = 2
# Among so many times as many cells of 0 and 1, a rating is a slip. So many such cells are no ratings.
_FEW_RAW = 50
_MANY_CELLS = 20
_NUMBERED = re.compile(r"\(?(-?\d+)\)?(\s*[-=:.]?\s*[^\W\d]\D*)?")


def translations(census: Census, roles: Roles, notes: list[Notice]) -> dict[Name, Translation]:
    """How to read each column that may be written otherwise than in the fit. The user is told in `notes`."""
    found = {}
    raw = _raw_ratings(census, roles, notes)
    boxes = {name: box for name in census if (box := roles.expected[name].box) and name not in raw}
    unticked = _with_blank_for_no(census, boxes, notes)
    for name, counts in census.items():
        expected, recode = roles.expected[name], roles.in_place.get(name)
        answers = _labels_for_codes(name, expected, counts, notes)
        if isinstance(recode, TopBox) and name in raw:
            boxed = dict.fromkeys(recode.gaps) | dict.fromkeys(recode.others, 0)
            found[name] = Translation(boxed | dict.fromkeys(recode.top, 1), closed=True)
        elif isinstance(recode, Skipping):
            found[name] = Translation(answers | dict.fromkeys(map(answer_key, recode.gaps), SKIPPED), SKIPPED)
        elif name in boxes:
            box = boxes[name]
            answers = _spellings(box, counts, name in unticked) | answers
            found[name] = Translation(answers, box.no if name in unticked else None)
        elif answers:
            found[name] = Translation(answers)
        elif expected.spread is not None and (factor := _factor(expected, expected.spread, counts)) != 1:
            found[name] = Translation(factor=factor)
    if scaled := [name for name, each in found.items() if each.factor != 1]:
        text = f"Fractions and percentages were converted as the fit had them, in column {some(scaled)}."
        notes.append(Notice("percentages_converted", text, severity="info", columns=scaled))
    return found


def own_numbers(expected: Expected) -> set[int]:
    """The numbers in labels such as ``0 - Never``, if their codes are other ones. A bare number may then be either."""
    labels = {label: code for label, code in expected.codes.items() if not mentions_no_answer(label)}
    matches = {code: match for label, code in labels.items() if (match := _NUMBERED.fullmatch(label))}
    numbers = {code: int(match[1]) for code, match in matches.items()}
    is_numbered = expected.stored_as == "labels" and 2 * len(set(numbers.values())) > len(labels)
    differ = any(code != number for code, number in numbers.items())
    return set(numbers.values()) if is_numbered and differ else set()


def _labels_for_codes(
    name: Name, expected: Expected, counts: ColumnCensus, notes: list[Notice]
) -> dict[str, object]:
    if expected.stored_as != "labels":
        return {}
    labels: dict[str, object] = {answer_key(code): label for label, code in expected.codes.items()}
    if not (numbers := own_numbers(expected)):
        return labels
    if counts.cells["words"] or counts.cells["labelled"]:
        return {}
    codes = {code for label, code in expected.codes.items() if not mentions_no_answer(label)}
    only_codes = sum(counts.values[int(code)] for code in codes - numbers)
    only_labels = sum(counts.values[number] for number in numbers - codes)
    if only_codes == only_labels and counts.values:
        text = (
            f"The numbers in column {name!r} were read as those in its labels, although the fitted file had other "
            "codes for them. If they are those codes, score a file that has the labels."
        )
        notes.append(Notice("codes_or_labels", text, columns=[name]))
    return labels if only_codes > only_labels else {}


def _spellings(box: Box, counts: ColumnCensus, blank_is_no: bool) -> dict[str, object]:
    """Yes and no in other words. Beside a 2, or on its own, a 1 may mean either."""
    cells = counts.cells
    respelled = cells["other yes"] + cells["other no"]
    has_no = cells["no"] or cells["other no"] or blank_is_no or box.no is None
    if not (respelled and has_no) or cells["other"] > (1 - _NEARLY_ALL) * respelled:
        return {}
    return dict.fromkeys(YES, box.yes) | dict.fromkeys(NO, 0 if box.no is None else box.no)


def _with_blank_for_no(census: Census, boxes: Mapping[Name, Box], notes: list[Notice]) -> list[Name]:
    """The boxes that had a mark for no in the fit, and are now left blank instead."""
    boxes = {name: box for name, box in boxes.items() if box.no is not None}
    silent = [
        name for name in boxes if not any(census[name].cells[kind] for kind in ("no", "other no", "other"))
    ]
    evidence = {name: _evidence_of_blank_for_no(boxes[name], census[name]) for name in silent}
    together = [sum(each[i] for each in evidence.values()) for i in (0, 1)]
    # In a few rows, some boxes of many have no "no" by chance. So they count together only if most have none.
    are_most = 2 * len(silent) > len(boxes)
    sure = [name for name in silent if min(evidence[name]) > _SURE + math.log(len(boxes))]
    if not (sure or (are_most and min(together) > _SURE)):
        if len(silent) == len(boxes) and together[0] > 0 and together[1] > _SURE:
            text = (
                f"Column {some(silent)} has only ticks and blanks. The blanks were read as gaps, as they were in "
                "the fit. If they mean not ticked, fill them in."
            )
            notes.append(Notice("blank_may_be_unticked", text, columns=silent))
        return []
    names = [
        name for name in silent if evidence[name][1] > 0 and not _was_not_exported(boxes[name], census[name])
    ]
    if names:
        text = f"A blank means not ticked in column {some(names)}, which has nothing else beside its ticks."
        notes.append(Notice("blank_is_unticked", text, severity="info", columns=names))
    return names


def _evidence_of_blank_for_no(box: Box, counts: ColumnCensus) -> tuple[float, float]:
    """In log odds: that so many answers hold no "no", and that there are so many blanks."""
    ticks, blanks = counts.cells["yes"] + counts.cells["other yes"], counts.cells["blank"]
    gaps = box.gap_share
    of_ticks = ticks * math.log(1 + box.no_share / box.yes_share)
    # A list of owners has no "no" either, but it has no more blanks than the fit had.
    if blanks < (gaps + box.no_share / 4) * (ticks + blanks):
        return of_ticks, 0
    return of_ticks, blanks * math.log(1 + box.no_share / (gaps + _MORE_GAPS))


def _was_not_exported(box: Box, counts: ColumnCensus) -> bool:
    """Whether a box is blank in more rows than could all have left it unticked."""
    has_ticks = counts.cells["yes"] or counts.cells["other yes"]
    return not has_ticks and -counts.cells["blank"] * math.log(1 - box.yes_share) > 2 * _SURE


def _factor(expected: Expected, spread: Spread, counts: ColumnCensus) -> float:
    """A workbook holds 0.45 where it shows, and its CSV has, ``45%``."""
    if counts.cells["percent signs"]:
        return 0.01 if expected.stored_as == "numbers" and spread.usual[1] <= _LARGEST_FRACTION else 1
    if expected.stored_as != "percentages" or spread.usual[1] <= _LARGEST_FRACTION:
        return 1
    small, given = counts.cells["like fractions"], counts.logs[0]
    if not small or small < _NEARLY_ALL * given:
        return 1
    # How far below the fitted percentages a 1 lies, which is the largest fraction.
    distance = max(spread.log_mean, 0) / max(spread.log_sd, 0.1)
    is_sure = (spread.whole and counts.cells["fractions"]) or small * distance**2 / 2 > _SURE
    return 100 if is_sure else 1


def _raw_ratings(census: Census, roles: Roles, notes: list[Notice]) -> set[Name]:
    """The columns that the fit had as top boxes, and this wave as ratings."""
    cells = {name: census[name].cells for name in census if isinstance(roles.in_place.get(name), TopBox)}
    raw = {
        name for name, each in cells.items() if each["raw"] > each["boxed"] + each["raw or boxed"] / _FEW_RAW
    }
    unclear = [
        name
        for name, each in cells.items()
        if name not in raw and each["raw or boxed"] and not (each["boxed"] or each["same top"])
    ]
    # A column of nothing but 1 goes with the others.
    if raw:
        return raw | set(unclear)
    if (
        unclear
        and len(unclear) == len(cells)
        and sum(each["raw or boxed"] for each in cells.values()) < _MANY_CELLS
    ):
        text = (
            f"Column {some(unclear)} was read as top boxes, although its few answers could also be the lowest "
            "ratings. If they are, pass them through prepare with the top answers stated."
        )
        notes.append(Notice("may_be_raw_ratings", text, columns=unclear))
    return raw
