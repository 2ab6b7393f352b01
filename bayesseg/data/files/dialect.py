"""The encoding and the separator of a text file, where the user states neither."""

import re
from pathlib import Path

from charset_normalizer import from_bytes

from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice, issue
from bayesseg.base.remedies import keyword

# Given all code pages, charset-normalizer takes a few Western accents for Baltic or Czech ones.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# A bound keeps the memory constant. It covers the whole of most surveys.
_ENCODING_SAMPLE_BYTES = 8 * 2**20
_BLOCK_BYTES = 2**16

# As a separator, this stands for any run of spaces and tabs.
ALIGNED = "space"
_SEPARATORS = ",;\t|"
_QUOTED_TEXT = re.compile(rf'(?<![^{_SEPARATORS} \r\n])"(?:[^"]+|"")*+(?:"|\Z)')
# Of two separators on the same lines, one must be more than this many times as frequent. Decimal commas or a
# tab beside each value are about as frequent as the true separator, and so leave it open.
_CLEAR_LEAD = 2
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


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
            f"The file is not UTF-8, UTF-16 or Windows-1252 text. Name its encoding with {keyword('encoding')}."
        )
    if best.encoding == "cp1252":
        text = (
            f"{path.name} is not Unicode, and was read as Windows-1252. "
            f"If letters are wrong, pass {keyword('encoding')}."
        )
        issue([Notice("encoding_assumed", text)])
    return best.encoding


def find_separator(start: str) -> str:
    """Return the separator that stands, outside quotation marks, on the most lines of a file's `start`.

    The true separator is on every line of the table. Decimal commas and tabs within cells are usually
    absent from some line, if only from that of the names. Where that does not tell, the file is refused.
    """
    lines = [line for line in re.split(r"[\r\n]+", _QUOTED_TEXT.sub("x", start)) if line.strip()]
    _refuse_aligned(lines)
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
            f"Its fields could be separated by {best!r} or by {rivals[0]!r}. Say which with {keyword('separator')}."
        )
    return best


def _could_separate(separator: str, lines: list[str]) -> bool:
    """Whether a character is on the first line, on most lines below any titles, or only at their ends."""
    holding = [number for number, line in enumerate(lines) if separator in line]
    if not holding:
        return False
    only_trails = not any(separator in line.rstrip(separator) for line in lines)
    return holding[0] == 0 or 2 * len(holding) > len(lines) - holding[0] or only_trails


def _refuse_aligned(lines: list[str]) -> None:
    """Refuse numbers between spaces, which would pass for one column of text, or be cut at decimal commas."""
    if not lines or any(separator in lines[0] for separator in ";\t|") or re.search(r",\D|\D,", lines[0]):
        return
    rows = [line.split() for line in lines]
    width = len(rows[0])
    if width > 1 and len(rows) > 1 and all(len(row) == width for row in rows):
        has_numbers = any(all(map(_NUMBER.fullmatch, column)) for column in zip(*rows[1:], strict=True))
        if has_numbers:
            raise DataError(
                f"Its columns seem to be aligned with spaces. If so, pass {keyword('separator', ALIGNED)}. "
                f"If it has a single column, pass {keyword('separator', ';')}."
            )


def is_aligned(lines: list[str]) -> bool:
    """Whether the spaces of a file pad its columns. If each one ends a field, two in a row are an empty field."""
    rows = [line for line in re.split(r"[\r\n]+", _QUOTED_TEXT.sub("x", "".join(lines))) if line.strip()]
    return len({row.count(" ") for row in rows}) > 1 or any("  " in row for row in rows[:1])


def tab_separated(text: str) -> str:
    """Return text that is aligned with spaces with one tab between its fields. Quoted text keeps its spaces."""
    parts = text.split('"')
    for position in range(0, len(parts), 2):
        parts[position] = re.sub(r"\t(?=[\r\n])|(?<=[\r\n])\t", "", re.sub(r"[ \t]+", "\t", parts[position]))
    return '"'.join(parts).strip("\t")
