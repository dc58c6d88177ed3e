"""Long MP3 and AAC sound as segments that are encoded apart and joined in their pauses, so a change costs only one."""

import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from voicekiln.audio.encoder import RATE, Format, encoded_frames
from voicekiln.files import replacing

SHORTEST_PAUSE = round(0.2 * RATE)  # that a segment ends with: joining takes up to three frames from it


@dataclass(frozen=True)
class Segment:
    data: bytes
    sizes: np.ndarray  # of its frames, in bytes

    @classmethod
    def encode(cls, form: Format, pieces: Iterable[np.ndarray]) -> "Segment":
        spare = np.zeros(2 * form.frame_length, np.float32)  # as joining may also lengthen the pause
        frames = list(encoded_frames(form, chain(pieces, [spare])))
        return cls(b"".join(frames), np.array([len(frame) for frame in frames], np.uint16))

    @classmethod
    def load(cls, path: Path) -> "Segment | None":
        try:
            with path.open("rb") as file, np.load(file) as stored:  # a zip, so it has checksums
                return cls(stored["data"].tobytes(), stored["sizes"])
        except (FileNotFoundError, zipfile.BadZipFile, ValueError, EOFError, KeyError):
            return None

    def save(self, path: Path) -> None:
        with replacing(path, durable=False) as partial, partial.open("wb") as file:
            np.savez(file, data=np.frombuffer(self.data, np.uint8), sizes=self.sizes)


def fitted(form: Format, segments: Iterable[tuple[Segment, int]], length: int) -> Iterator[Segment]:
    """Each is given with the sample where it ends, and is cut so that the next is within half a frame of its place."""
    written = 0
    for segment, end in segments:
        # The next segment's sound comes after its encoder's delay, as the first one's did.
        frames = round(end / form.frame_length) if end < length else frame_count(form, length)
        sizes = segment.sizes[: frames - written]
        written += len(sizes)
        yield Segment(segment.data[: int(sizes.sum(dtype=np.int64))], sizes)


def frame_count(form: Format, length: int) -> int:
    return -(-(length + form.delay) // form.frame_length)
