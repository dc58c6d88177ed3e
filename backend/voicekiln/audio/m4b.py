"""An .m4b from segments of AAC.

FFmpeg writes the file, with each segment as one sample, and the table of samples is then replaced by that of their
frames. Given the frames one by one, it would take a second and hold 6 MB for each hour of sound.
"""

import shutil
import struct
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate
from pathlib import Path
from typing import IO

import av

from voicekiln.audio.encoder import FORMATS, RATE, Chapter, Tags, open_output
from voicekiln.audio.segments import Segment, frame_count

FORMAT = FORMATS["m4b"]
_TO_SAMPLE_TABLE = (b"moov", b"trak", b"mdia", b"minf", b"stbl")  # the sound is the first track
_BYTES_PER_SEGMENT = 64  # in the index, at most


def write_m4b(
    path: Path, tags: Tags, chapters: Sequence[Chapter], segments: Iterable[Segment], count: int, length: int
) -> None:
    """`count` segments, of `length` samples in all. The index comes first, so that a player can begin at once."""
    room = 4 * frame_count(FORMAT, length) + _BYTES_PER_SEGMENT * count + 400 * len(chapters) + tags.size + 10_000
    form = replace(FORMAT, container_options=FORMAT.container_options | {"moov_size": str(room)})
    container, stream = open_output(str(path), form, tags, chapters)
    chunks, position = [], -FORMAT.delay
    with tempfile.TemporaryFile(dir=path.parent) as sizes:
        with container:
            for segment in segments:
                packet = av.Packet(segment.data)
                packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, RATE), True
                packet.pts = packet.dts = position
                packet.duration = len(segment.sizes) * FORMAT.frame_length
                position += packet.duration
                container.mux(packet)
                sizes.write(segment.sizes.astype(">u4").tobytes())
                chunks.append((len(segment.sizes), len(segment.data)))
        with path.open("r+b") as file:
            _index_frames(file, room, chunks, sizes)


def _index_frames(file: IO[bytes], room: int, chunks: list[tuple[int, int]], sizes: IO[bytes]) -> None:
    """`chunks` has each segment's number of frames and of bytes, and `sizes` each frame's."""
    start = int.from_bytes(file.read(4))  # after the box that names the file's type
    file.seek(start)
    index = bytearray(head := file.read(4)) + file.read(int.from_bytes(head) - 4)
    path, inside = [], range(len(index))
    for kind in _TO_SAMPLE_TABLE:
        path.append(box := _boxes(index, inside)[kind])
        inside = box[8:]
    old = {kind: bytes(index[box.start : box.stop]) for kind, box in _boxes(index, inside).items()}
    first_offset = int.from_bytes(old[b"co64"][16:24] if b"co64" in old else old[b"stco"][16:20])
    offsets = accumulate((size for _, size in chunks[:-1]), initial=first_offset)
    frames = sum(count for count, _ in chunks)
    tables = [
        old[b"stsd"],
        _table(b"stts", ">II", [(frames, FORMAT.frame_length)]),
        _table(b"stsc", ">III", [(number, count, 1) for number, (count, _) in enumerate(chunks, 1)]),
        _table(b"co64", ">Q", [(offset,) for offset in offsets]),
        struct.pack(">I4sIII", 20 + 4 * frames, b"stsz", 0, 0, frames),
    ]
    growth = sum(map(len, tables)) + 4 * frames - len(inside)
    for box in path:
        struct.pack_into(">I", index, box.start, len(box) + growth)
    file.seek(start)
    file.writelines([index[: inside.start], *tables])
    sizes.seek(0)
    shutil.copyfileobj(sizes, file)
    file.write(index[inside.stop :] + struct.pack(">I4s", room - len(index) - growth, b"free"))


def _boxes(data: bytearray, within: range) -> dict[bytes, range]:
    """Where the first of each kind lies."""
    found: dict[bytes, range] = {}
    while within:
        size, kind = struct.unpack_from(">I4s", data, within.start)
        found.setdefault(kind, within[:size])
        within = within[size:]
    return found


def _table(kind: bytes, row_format: str, rows: Sequence[tuple[int, ...]]) -> bytes:
    body = b"".join(struct.pack(row_format, *row) for row in rows)
    return struct.pack(">I4sII", 16 + len(body), kind, 0, len(rows)) + body
