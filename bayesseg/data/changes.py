"""Telling a column that was recoded from a population that has drifted. `docs/scoring.md` has the rules in words.

Drift, or a subgroup, gives the fitted answers in other proportions. A recoding gives answers where the fit had none,
or the fitted proportions on other codes. Each rule asks for a change that is both large and beyond chance, so that
neither a small wave nor a huge one is refused for its size. `benchmarks/waves.py` measures them.
"""

import math
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.special import bdtrc

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.remedies import either
from bayesseg.base.wording import some
from bayesseg.data.census import Census, ColumnCensus
from bayesseg.data.expected import Expected, Spread, Translation
from bayesseg.data.missing_codes import is_usual_code
from bayesseg.data.readings import own_numbers
from bayesseg.data.roles import Roles
from bayesseg.data.vocabulary import SCALE_POINTS

type _Shares = Mapping[int, float]

# Beyond chance: as a probability, in log odds, and in standard errors. A model may have a hundred columns.
_CHANCE = 2e-4
_LOG_ODDS = 10
_ERRORS = 4.5
# A wave may have this share of answers where the fit had none or few.
_NEW_ANSWERS = 0.05
# Two sets of shares are alike if no more than this share of the answers would have to move, beside chance.
_ALIKE = 0.1
# A rating, or a battery, whose mirror image is nearer than this could drift into it.
_LOPSIDED = 0.25
_LOPSIDED_BATTERY = 0.15
_FEWEST_IN_BATTERY = 3
# A column runs against its partners if it correlated at least so much, and now does so the other way round.
_RELATED = 0.2
_OPPOSITE = 0.6
# A subgroup varies less than everyone did, and a recoded column as much. This is the ratio of sds between them.
_AS_VARIED = 0.75
# Units differ by at least this factor, as miles and kilometres do.
_SMALLEST_FACTOR = 1.5
# A scale has grown, or shrunk, if this share lies on the points that were added or dropped.
_ADDED_POINTS = 0.15
# A crowd is so many people and so large a share, as in fitting. Lower codes than 77 may be real counts.
_CROWD_SIZE = 10
_CROWD_SHARE = 0.01
_LOWEST_FAR_CODE = 77

_SHIFTED = "has shifted codes: its answers are the fitted ones, moved by {:+d}"
_REVERSED = "seems to be coded in reverse"
_OTHER_SCALE = "is on a scale with another number of points"
_OTHER_UNITS = "lies far from its fitted numbers, as if in other units or codes"
_OTHER_MARKS = "no longer marks yes and no as it did"
_GAPS_OR_NO = "is now blank both for no and for those who were not asked, whom the fit told apart"
_OFF_SCALE = "has many answers that were no points of its scale when its top box was made"
_UNREAD = "holds answers that the fit cannot place, as if they had other codes or wordings"


def refuse_changes(census: Census, roles: Roles, translations: Mapping[Name, Translation]) -> None:
    """Refuse the columns that plainly no longer mean what they did, with one message for each kind of change."""
    judged = {name: roles.expected[name] for name in census if name not in roles.trusted}
    faults = {
        name: _fault(expected, census[name], translations.get(name)) for name, expected in judged.items()
    }
    # Words say what they mean, and a translated column's numbers are not those that were counted.
    in_numbers = {
        name: expected
        for name, expected in judged.items()
        if not faults[name] and _has_bare_numbers(expected, census[name], translations.get(name))
    }
    faults |= dict(_changed_scales(in_numbers, census))
    for name, expected in judged.items():
        box, blank = expected.box, translations.get(name, Translation()).blank
        if (
            box
            and blank is not None
            and blank == box.no
            and box.gap_share > _ALIKE
            and name not in roles.filters
        ):
            faults[name] = _GAPS_OR_NO
    known = {name for name, fault in faults.items() if fault} | set(roles.trusted)
    faults |= dict.fromkeys(_against_partners(in_numbers, census, known), _REVERSED)
    by_fault: dict[str, list[Name]] = defaultdict(list)
    for name, fault in faults.items():
        if fault:
            by_fault[fault].append(name)
    with Problems() as problems:
        for fault, names in by_fault.items():
            problems.add(_refusal(names, fault))
        if names := [name for name, counts in census.items() if counts.cells["other top"]]:
            problems.add(
                f"The top box of column {some(names)} holds other answers than it did for the fit. Score the "
                "wave as it was before prepare, and the fit will make its own top boxes."
            )


def _refusal(names: Sequence[Name], fault: str) -> DataError:
    trust = either(
        f"score with .trusting({list(names)!r})", f"pass --trust {shlex.quote(','.join(map(str, names)))}"
    )
    return DataError(
        f"Column {some(names)} {fault}. Recode it as it was for the fit. If you have checked that it means the "
        f"same, and these people really are so different, {trust}."
    )


def _has_bare_numbers(expected: Expected, counts: ColumnCensus, translation: Translation | None) -> bool:
    if translation is not None and (
        translation.closed or translation.blank is not None or translation.factor != 1
    ):
        return False
    is_worded = counts.cells["words"] or (counts.cells["labelled"] and expected.stored_as == "labels")
    return bool(counts.cells["numbers"] and expected.spread and not is_worded and not own_numbers(expected))


def _fault(expected: Expected, counts: ColumnCensus, translation: Translation | None) -> str | None:
    """What is wrong with a column, judged on its own."""
    cells = counts.cells
    if cells["unread"] and _is_unread(cells["unread"], cells["laid out"], expected.unread):
        return _UNREAD
    ratings = cells["raw"] + cells["raw or boxed"] + cells["boxed"] + cells["off the scale"]
    if translation is not None and translation.closed:
        return (
            _OFF_SCALE
            if _exceeds(cells["off the scale"] + cells["boxed"], ratings, _NEW_ANSWERS, 0.01)
            else None
        )
    if expected.spread is not None and _has_bare_numbers(expected, counts, translation):
        if shift := _shift(expected.shares, expected.spread, counts):
            return _SHIFTED.format(shift)
        if not expected.nominal and (fault := _moved_numbers(expected, expected.spread, counts)):
            return fault
    if expected.box is not None and not (cells["no"] or cells["other no"]):
        marks = cells["yes"] + cells["other yes"] + cells["other"] + cells["blank"]
        if _exceeds(cells["other"], marks, _ALIKE):
            return _OTHER_MARKS
    return None


def _is_unread(unread: int, answers: int, fitted: float) -> bool:
    """Whether a layout fails on far more answers than the `fitted` share, or on all where it never did."""
    if unread == answers and fitted**answers < _CHANCE:
        return True
    usual = fitted + _NEW_ANSWERS
    return _exceeds(unread, answers, min(usual + _ALIKE, (1 + usual) / 2), usual)


def _exceeds(count: float, total: float, share: float, usual: float = _NEW_ANSWERS) -> bool:
    """Whether `count` is more than this `share` of the total, and more than chance gives at the `usual` share."""
    return bool(count > share * total and usual < 1 and bdtrc(count - 1, int(total), usual) < _CHANCE)


def _moved_numbers(expected: Expected, spread: Spread, counts: ColumnCensus) -> str | None:
    cells = counts.cells
    by_chance = max(_NEW_ANSWERS, 2 / spread.count)
    if _exceeds(cells["infinite"], cells["numbers"], 1 / 2):
        return "is mostly infinite"
    if expected.shares and _has_more_points(expected.shares, counts):
        return _OTHER_SCALE
    # Codes for no answer are gaps, unless there is hardly anything else.
    codes = cells["codes"]
    given = counts.logs[0] if counts.values[0] and spread.usual[0] <= 0 else cells["numbers"]
    if codes < cells["outside"] / 2 and _exceeds(cells["outside"], given, 1 / 2, by_chance):
        return _OTHER_UNITS
    if _exceeds(cells["wild"], given - codes, 2 * _ALIKE, by_chance):
        return _OTHER_UNITS
    if cells["numbers"] >= 2 * _CROWD_SIZE and 2 * codes > cells["numbers"]:
        return "holds mostly numbers that look like codes for no answer, and should then be blank"
    if codes <= _NEW_ANSWERS * given and not expected.shares and _is_rescaled(spread, counts):
        return _OTHER_UNITS
    if expected.designed and cells["wild"]:
        return f"has numbers outside {spread.possible[0]:g} to {spread.possible[1]:g}, far from all the fitted ones"
    if crowds := _crowds(spread, counts):
        return f"has a crowd at {some(crowds)}, which looks like a code for no answer and should be blank"
    return None


def _is_rescaled(spread: Spread, counts: ColumnCensus) -> bool:
    """Whether the numbers were all multiplied: their logarithms moved far, and are as varied as they were."""
    n, total, squares = counts.logs
    if n < _CROWD_SIZE or not spread.log_sd:
        return False
    moved, sd = total / n, math.sqrt(max(squares / n - (total / n) ** 2, 0))
    error = spread.log_sd * math.sqrt(1 / n + 1 / spread.count)
    is_far = abs(moved) > max(math.log(_SMALLEST_FACTOR), spread.log_sd) + _ERRORS * error
    is_as_varied = _AS_VARIED < sd / spread.log_sd < 1 / _AS_VARIED
    return bool(
        is_far and is_as_varied and _exceeds(counts.cells["unusual"], n, _NEW_ANSWERS, _NEW_ANSWERS / 2)
    )


def _crowds(spread: Spread, counts: ColumnCensus) -> list[int]:
    """Codes such as an age of 99, which could be real but for the many who share it with nobody near."""
    fewest = max(_CROWD_SIZE, _CROWD_SHARE * counts.cells["numbers"], counts.cells["above"] / 2)
    return [
        value
        for value, count in sorted(counts.values.items())
        if count > fewest
        and max(spread.usual[1], _LOWEST_FAR_CODE - 1) < value <= spread.possible[1]
        and is_usual_code(value)
        and count > _CROWD_SIZE * max(counts.values[value - 3], counts.values[value + 3])
    ]


def _observed(counts: ColumnCensus, low: int, high: int) -> dict[int, int]:
    return {value: count for value, count in counts.values.items() if low <= value <= high and count}


def _distance(seen: Mapping[int, float], shares: _Shares) -> float:
    """The share of the answers that would have to move, to turn the one into the other."""
    total, whole = sum(seen.values()), sum(shares.values())
    return sum(abs(seen.get(each, 0) / total - shares.get(each, 0) / whole) for each in {*seen, *shares}) / 2


def _by_chance(seen: Mapping[int, int], shares: _Shares, spread: Spread) -> float:
    """About twice the `_distance` that sampling gives."""
    return math.sqrt((len(shares) - 1) * (1 / sum(seen.values()) + 1 / spread.count)) * 0.8


def _log_odds(seen: Mapping[int, int], other: _Shares, shares: _Shares, spread: Spread) -> float:
    """How much likelier the answers are under the `other` shares. No answer is quite impossible."""
    floor = max(2 / spread.count, 0.005)
    return sum(
        n * math.log((other.get(each, 0) + floor) / (shares.get(each, 0) + floor)) for each, n in seen.items()
    )


def _shift(shares: _Shares, spread: Spread, counts: ColumnCensus) -> int:
    """By how much the codes moved, if one end of them is deserted and people stand beyond the other."""
    if len(shares) < 2:
        return 0
    low, high = min(shares), max(shares)
    # A code for no answer beyond a gap, such as 9, says nothing about the points.
    near = _observed(counts, low - SCALE_POINTS, high + SCALE_POINTS)
    seen = {value: n for value, n in near.items() if low - 1 <= value <= high + 1 or abs(value) not in (8, 9)}
    if not seen:
        return 0
    total = sum(seen.values())
    odds = {}
    for shift in {1, -1, min(seen) - low, max(seen) - high} - {0}:
        moved = {value + shift: share for value, share in shares.items()}
        beyond = sum(n for value, n in seen.items() if value in moved and value not in shares)
        left_behind = sum(n for value, n in seen.items() if not low <= value - shift <= high)
        is_new = beyond >= 2 and bdtrc(beyond - 1, total, 1 / spread.count) < _NEW_ANSWERS
        is_alike = _distance(seen, moved) < 2 * _ALIKE + _by_chance(seen, shares, spread)
        if is_new and is_alike and left_behind <= _CROWD_SHARE * total:
            odds[shift] = _log_odds(seen, moved, shares, spread)
    best = max(odds, key=odds.__getitem__, default=0)
    return best if best and odds[best] > _LOG_ODDS else 0


def _has_more_points(shares: _Shares, counts: ColumnCensus) -> bool:
    """Whether the answers run on for two points past an end that many had chosen. One may be a code for no answer."""
    high = max(shares)
    if shares[high] < _NEW_ANSWERS or not (counts.values[high + 1] and counts.values[high + 2]):
        return False
    beyond = sum(_observed(counts, high + 1, high + SCALE_POINTS).values())
    return _exceeds(beyond, counts.cells["numbers"], _ADDED_POINTS)


def _changed_scales(columns: Mapping[Name, Expected], census: Census) -> Iterator[tuple[Name, str]]:
    """Changes that keep within the fitted codes, and so show only beside the other columns."""
    scales = {name: _SeenScale(each, census[name]) for name, each in columns.items() if len(each.shares) > 1}
    batteries: dict[tuple[int, int], list[Name]] = defaultdict(list)
    for name, scale in scales.items():
        batteries[scale.ends].append(name)
    # Other people move many columns, and each in its own way.
    has_moved = any(scale.has_moved for scale in scales.values() if scale.seen)
    for names in batteries.values():
        if shift := _shift_of_battery([scales[name] for name in names]):
            yield from ((name, _SHIFTED.format(shift)) for name in names)
            continue
        names = [name for name in names if scales[name].seen]
        battery = [scales[name] for name in names]
        if len(names) >= _FEWEST_IN_BATTERY and _has_fewer_points(battery):
            yield from ((name, _OTHER_SCALE) for name in names)
        elif len(names) >= _FEWEST_IN_BATTERY and not has_moved and _are_mirrored(battery, _LOPSIDED_BATTERY):
            yield from ((name, _REVERSED) for name in names)
        elif not has_moved:
            ratings = (name for name in names if len(scales[name].shares) > 2 and not columns[name].nominal)
            yield from ((name, _REVERSED) for name in ratings if _are_mirrored([scales[name]], _LOPSIDED))


def _against_partners(columns: Mapping[Name, Expected], census: Census, known: set[Name]) -> list[Name]:
    """The columns that run against their partners, unless those are `known` to have changed themselves."""
    return [
        name
        for name, each in columns.items()
        if known.isdisjoint(each.partners) and _runs_against(each, census[name])
    ]


class _SeenScale:
    """A short scale's answers in a wave, beside the fitted shares and their mirror image."""

    def __init__(self, expected: Expected, counts: ColumnCensus) -> None:
        assert expected.spread is not None
        self.shares, self.spread = expected.shares, expected.spread
        self.ends = min(self.shares), max(self.shares)
        self.mirror = {sum(self.ends) - value: share for value, share in self.shares.items()}
        self.seen = _observed(counts, *self.ends)
        self.values = counts.values

    @property
    def has_moved(self) -> bool:
        """Whether the answers are like neither."""
        nearest = min(_distance(self.seen, self.shares), _distance(self.seen, self.mirror))
        return nearest > _ALIKE + _by_chance(self.seen, self.shares, self.spread)


def _are_mirrored(scales: Sequence[_SeenScale], lopsided: float) -> bool:
    """Averages over the columns, which hold however closely those are related."""
    apart = np.mean([_distance(each.shares, each.mirror) for each in scales])
    from_fit = np.mean([_distance(each.seen, each.shares) for each in scales])
    from_mirror = np.mean([_distance(each.seen, each.mirror) for each in scales])
    odds = np.mean([_log_odds(each.seen, each.mirror, each.shares, each.spread) for each in scales])
    is_varied = all(len(each.seen) > 1 for each in scales)
    return bool(is_varied and apart > lopsided and from_mirror < from_fit / 3 and odds > _LOG_ODDS)


def _shift_of_battery(battery: Sequence[_SeenScale]) -> int:
    """A few rows show a shift if several items have an answer just beyond one end, and none has the other end."""
    low, high = battery[0].ends
    for shift, deserted, beyond in ((-1, high, low - 1), (1, low, high + 1)):
        strays = sum(each.values[beyond] > 0 for each in battery)
        missed = sum(each.shares[deserted] * each.values.total() for each in battery)
        # Someone with nothing else gave a new code for no answer.
        is_deserted = any(each.seen for each in battery) and not any(
            each.values[deserted] for each in battery
        )
        if strays >= _FEWEST_IN_BATTERY and missed >= 1 and is_deserted:
            return shift
    return 0


def _has_fewer_points(battery: Sequence[_SeenScale]) -> bool:
    """Whether nobody chose the top points of any item, although many stop just short of them."""
    top = max(max(each.seen) for each in battery)
    answers = np.mean([sum(each.seen.values()) for each in battery])
    dropped = np.mean([sum(share for value, share in each.shares.items() if value > top) for each in battery])
    at_top = np.mean([each.seen.get(top, 0) for each in battery]) / answers
    is_scale = top - battery[0].ends[0] >= 2
    return bool(is_scale and dropped > _ADDED_POINTS and at_top > _ALIKE and dropped * answers > _LOG_ODDS)


def _runs_against(expected: Expected, counts: ColumnCensus) -> bool:
    """Whether a column now falls where its partners rise. Other proportions of the same people do not do that."""
    n, x, y, xx, yy, xy, xxyy = counts.pairs
    if expected.correlation < _RELATED or not xxyy:
        return False
    variance, of_partners = xx / n - (x / n) ** 2, yy / n - (y / n) ** 2
    if variance < _AS_VARIED**2 or of_partners <= 1e-9:
        return False
    correlation = (xy / n - x * y / n**2) / math.sqrt(variance * of_partners)
    return bool(correlation < -_OPPOSITE * expected.correlation and xy / math.sqrt(xxyy) < -_ERRORS)
