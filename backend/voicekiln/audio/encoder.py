"""Encoding mono audio piece by piece, for sound that is too long to hold or is sent as it is made."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from types import SimpleNamespace
from typing import Any

import av
import numpy as np

from voicekiln.audio.encode import to_pcm16

RATE = 24_000  # every format here can hold it, and OpenAI's "pcm" is defined by it


@dataclass(frozen=True)
class Format:
    container: str
    codec: str
    media_type: str
    bit_rate: int = 0
    container_options: dict[str, str] = field(default_factory=dict)
    codec_options: dict[str, str] = field(default_factory=dict)
    rate: int = RATE
    frame_length: int = 0  # in samples, for those that are joined from segments
    delay: int = 0  # the samples of silence that the encoder puts first


_QUICK_AAC = {"aac_coder": "fast"}
FORMATS = {
    "mp3": Format("mp3", "libmp3lame", "audio/mpeg", 64_000, {"id3v2_version": "3"}, frame_length=576, delay=1105),
    "opus": Format("ogg", "libopus", "audio/ogg", 48_000, {"page_duration": "100000"}),
    "aac": Format("adts", "aac", "audio/aac", 64_000, codec_options=_QUICK_AAC),
    "flac": Format("flac", "flac", "audio/flac"),
    "wav": Format("wav", "pcm_s16le", "audio/wav"),
    "pcm": Format("s16le", "pcm_s16le", "audio/pcm"),
    "m4b": Format("mp4", "aac", "audio/mp4", 64_000, {"brand": "M4B "}, _QUICK_AAC, frame_length=1024, delay=1024),
}


@dataclass(frozen=True)
class Chapter:
    title: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Cover:
    data: bytes
    media_type: str  # JPEG's or PNG's
    width: int
    height: int


@dataclass(frozen=True)
class Tags:
    texts: dict[str, str] = field(default_factory=dict)  # by FFmpeg's names
    cover: Cover | None = None

    @property
    def size(self) -> int:
        return sum(len(text.encode()) for text in self.texts.values()) + (len(self.cover.data) if self.cover else 0)


def open_output(target: Any, form: Format, tags: Tags, chapters: Sequence[Chapter] = ()) -> tuple[Any, Any]:
    """The container, and its stream of sound."""
    container = av.open(target, "w", form.container, container_options=form.container_options)
    container.metadata.update(tags.texts)
    container.set_chapters([_chapter(number, chapter) for number, chapter in enumerate(chapters, 1)])
    sound: dict[str, Any] = {"layout": "mono", "bit_rate": form.bit_rate}
    stream = container.add_stream(form.codec, form.rate, form.codec_options, **sound)
    if cover := tags.cover:
        codec = "png" if cover.media_type == "image/png" else "mjpeg"
        picture = container.add_mux_stream(codec, width=cover.width, height=cover.height)
        picture.disposition = av.stream.Disposition.attached_pic
        picture.metadata["comment"] = "Cover (front)"
        packet = av.Packet(cover.data)
        packet.stream, packet.time_base, packet.pts, packet.dts = picture, Fraction(1), 0, 0
        container.mux(packet)
    return container, stream


def encoded_frames(form: Format, pieces: Iterable[np.ndarray]) -> Iterator[bytes]:
    """Without a container. The pieces are at the format's rate."""
    codec: Any = av.CodecContext.create(form.codec, "w")
    codec.sample_rate, codec.layout, codec.format = form.rate, "mono", "fltp"
    codec.bit_rate, codec.options = form.bit_rate, dict(form.codec_options)
    for samples in pieces:
        yield from map(bytes, codec.encode(_frame(samples, form.rate)))
    yield from map(bytes, codec.encode(None))


class Encoder:
    """Takes samples at `RATE`. `target` is a path or has `write`. The sound is whole only after `close`."""

    def __init__(self, target: Any, form: Format, tags: Tags | None = None) -> None:
        self._container, self._stream = open_output(target, form, tags or Tags())
        self._position = 0

    def write(self, samples: np.ndarray) -> None:
        frame = _frame(samples, RATE)
        frame.time_base, frame.pts = Fraction(1, RATE), self._position
        self._position += len(samples)
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode(None))


class StreamEncoder:
    """An `Encoder` that hands back its bytes as they come. FLAC comes whole, at the end.

    A stream's header cannot give its length, and libsndfile, so most Python programs, cannot read such a FLAC.
    """

    def __init__(self, form: Format) -> None:
        self._buffer, self._whole = io.BytesIO(), form.container == "flac"
        self._encoder = Encoder(self._buffer if self._whole else SimpleNamespace(write=self._buffer.write), form)

    def encode(self, samples: np.ndarray) -> bytes:
        self._encoder.write(samples)
        return b"" if self._whole else self._take()

    def close(self) -> bytes:
        self._encoder.close()
        return self._take()

    def _take(self) -> bytes:
        data = self._buffer.getvalue()
        self._buffer.seek(0)
        self._buffer.truncate()
        return data


def _frame(samples: np.ndarray, rate: int) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(to_pcm16(samples)[None], "s16", "mono")
    frame.sample_rate = rate
    return frame


def _chapter(number: int, chapter: Chapter) -> Any:
    times = {"start": round(chapter.start_s * 1000), "end": round(chapter.end_s * 1000), "time_base": Fraction(1, 1000)}
    return {"id": number, "metadata": {"title": chapter.title}} | times
