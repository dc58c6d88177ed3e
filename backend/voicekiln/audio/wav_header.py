"""Comparing a WAV's header with its data. Decoders follow the header without a word."""

import re
import struct
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_MOST_CHUNKS = 100
_UNKNOWN_FROM = 0x7FFF0000  # programs that write to a pipe state the largest size
_NEGLIGIBLE_S = 0.02


class WavLengths(NamedTuple):
    stated_s: float
    actual_s: float

    @property
    def is_cut_short(self) -> bool:
        return self.actual_s < self.stated_s - _NEGLIGIBLE_S

    @property
    def is_understated(self) -> bool:
        """As when a recorder died before it had updated the header."""
        return self.actual_s > self.stated_s + _NEGLIGIBLE_S


def wav_lengths(path: Path) -> WavLengths | None:
    """None if it is not a RIFF WAV with a whole header."""
    with suppress(OSError, struct.error, ZeroDivisionError), path.open("rb") as file:
        if not re.match(rb"(?s)RIFF.{4}WAVE", file.read(12)):
            return None
        bytes_per_s = 0
        for _ in range(_MOST_CHUNKS):
            name, size = struct.unpack("<4sI", file.read(8))
            start = file.tell()
            if name == b"fmt ":
                (bytes_per_s,) = struct.unpack("<8xI", file.read(12))
            file.seek(start + size + size % 2)
            if name == b"data":
                left = path.stat().st_size - start
                actual = size if _is_chunk(file.read(9), left - size) else left
                return WavLengths((size if size < _UNKNOWN_FROM else actual) / bytes_per_s, actual / bytes_per_s)
    return None


def _is_chunk(head: bytes, room: int) -> bool:
    """Whether what follows the data is metadata. Some writers leave out the padding byte before it."""
    if head.startswith((b"ID3", b"TAG", b"APETAG", b"IST", b"d3 ")):
        return True
    return bool(re.match(rb"[\w ]{4}", head)) and int.from_bytes(head[4:8], "little") <= room
