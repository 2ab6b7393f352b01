"""The encoding and the separator of a text file, where the user states neither."""

import re
from pathlib import Path

from charset_normalizer import from_bytes

from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice, issue

# Given all code pages, charset-normalizer takes a few Western accents for Baltic or Czech ones.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# A bound keeps the memory constant. It covers the whole of most surveys.
_ENCODING_SAMPLE_BYTES = 8 * 2**20
_BLOCK_BYTES = 2**16

_SEPARATORS = ",;\t|"
_QUOTED_TEXT = re.compile(rf'(?<![^{_SEPARATORS} \r\n])"(?:[^"]+|"")*+(?:"|\Z)')
# Of two separators on the same lines, one must be more than this many times as frequent. Decimal commas or a
# tab beside each value are about as frequent as the true separator, and so leave it open.
_CLEAR_LEAD = 2


def find_encoding(path: Path) -> str:
    """Return the name of the file's encoding, with a notice if it is not Unicode and so only a guess."""
    with path.open("rb") as file:
        starts = range(0, _ENCODING_SAMPLE_BYTES, _BLOCK_BYTES)
        blocks = (file.read(min(_BLOCK_BYTES, _ENCODING_SAMPLE_BYTES - start)) for start in starts)
        # Further blocks of ASCII rule no encoding out, and would only take time to decode.
        sample = next(blocks) + b"".join(block for block in blocks if not block.isascii())
        while not sample[-2:].isascii() and (more := file.read(2)):  # so as not to cut a character in two
            sample += more
    # A table does not look like prose, so a single character is judged, and what decides is that all decodes.
    best = from_bytes(
        sample,
        cp_isolation=_ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=float("inf"),
        preemptive_behaviour=False,
    ).best()
    if best is None:
        raise DataError(
            "The file is not UTF-8, UTF-16 or Windows-1252 text. Name its encoding with encoding=."
        )
    if best.encoding == "cp1252":
        text = (
            f"{path.name} is not Unicode, and was read as Windows-1252. If letters are wrong, pass encoding=."
        )
        issue([Notice("encoding_assumed", text)])
    return best.encoding


def find_separator(start: str) -> str:
    """Return the separator that stands, outside quotation marks, on the most lines of a file's `start`.

    The true separator is on every line of the table. Decimal commas and tabs within cells are usually
    absent from some line, if only from that of the names. Where that does not tell, the file is refused.
    """
    lines = [line for line in re.split(r"[\r\n]+", _QUOTED_TEXT.sub("x", start)) if line.strip()]
    counts = {separator: [line.count(separator) for line in lines] for separator in _SEPARATORS}
    candidates = {
        separator: [count for count in per_line if count]
        for separator, per_line in counts.items()
        if _could_separate(separator, lines)
    }
    if not candidates:  # a single column, which any separator that it lacks leaves whole
        return min(_SEPARATORS, key=lambda separator: sum(counts[separator]))

    most_lines = max(map(len, candidates.values()))
    least = {separator: min(found) for separator, found in candidates.items() if len(found) == most_lines}
    best, *rivals = sorted(least, key=least.__getitem__, reverse=True)
    if rivals and least[best] <= _CLEAR_LEAD * least[rivals[0]]:
        raise DataError(
            f"Its fields could be separated by {best!r} or by {rivals[0]!r}. Say which with separator=."
        )
    return best


def _could_separate(separator: str, lines: list[str]) -> bool:
    """Whether a character is on the first line, on most lines below any titles, or only at their ends."""
    holding = [number for number, line in enumerate(lines) if separator in line]
    if not holding:
        return False
    only_trails = not any(separator in line.rstrip(separator) for line in lines)
    return holding[0] == 0 or 2 * len(holding) > len(lines) - holding[0] or only_trails
