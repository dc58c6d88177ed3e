"""Reading any recording as mono float32, whole or in blocks: soundfile first, then PyAV for what it cannot open."""

import io
import mmap
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np
import soundfile
import soxr

from voicekiln.audio.types import Audio
from voicekiln.audio.wav_header import wav_lengths
from voicekiln.errors import InputError

if TYPE_CHECKING:
    from av import AudioFrame
    from av.container import InputContainer

_SOUND_FILES = "wav wave w64 rf64 flac mp3 ogg oga opus m4a m4b aac aif aiff aifc caf wma amr weba mka qta 3ga sph"
_VIDEOS = "webm mp4 m4v mov mkv avi wmv 3gp mpg mpeg mts m2ts 3gpp flv"
AUDIO_SUFFIXES = frozenset(f".{suffix}" for suffix in f"{_SOUND_FILES} {_VIDEOS}".split())
BLOCK_FRAMES = 1 << 20
# Playlist formats (HLS, concat) are left out: they would open other files, or addresses, that the file names.
_CONTAINERS = (
    "wav,w64,flac,mp3,ogg,mov,matroska,aac,aiff,caf,asf,amr,avi,mpeg,mpegts,flv,live_flv,rm,ivr,mxf,nut,wtv,dv,swf,nsv,"
    "ac3,eac3,dts,dtshd,truehd,mlp,loas,ape,wv,tta,tak,shn,mpc,mpc8,au,voc,sox,ircam,iff,avr,nistsphere,dsf,dss,qcp,"
    "oma,mmf,xwma,amrnb,amrwb,gsm,g722,g723_1,g729,ilbc,codec2,lc3,qoa,adx"
)
_RATES_HZ = range(4000, 768001)
# How files begin whose decoders stop at the end of the first of several that were joined.
_FILE_STARTS = (rb"OggS\0\x02\0{8}", rb"fLaC[\0\x80]\0\0\x22", rb"(?s)RIFF.{4}WAVE")
_SMALLEST_FILE_BYTES = 1000  # the tracks of one Ogg file begin closer together


class SoundTracks(NamedTuple):
    total: int
    chosen: int  # from 0


class UnreadableAudio(InputError):
    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"{path.name} {problem}.")
        self.problem = problem


def read_audio(path: Path | str, rate: int | None = None) -> Audio:
    """The whole recording and its rate, which is the file's own unless `rate` is given."""
    blocks = list(read_blocks(Path(path)))
    own_rate = blocks[0][1]
    samples = np.concatenate([block for block, _ in blocks])
    return Audio(resample(samples, own_rate, rate or own_rate), rate or own_rate)


def resample(samples: np.ndarray, from_rate: int, to_rate: int) -> np.ndarray:
    samples = np.asarray(samples, dtype=np.float32)
    return samples if from_rate == to_rate else soxr.resample(samples, from_rate, to_rate)


def read_blocks(path: Path) -> Iterator[tuple[np.ndarray, int]]:
    """One or more (samples, rate) blocks, so that memory does not grow with the length of the recording."""
    if not path.is_file():
        raise UnreadableAudio(path, "is missing: check its name and folder")
    if path.stat().st_size == 0:
        raise UnreadableAudio(path, "is empty (0 bytes): copy or record it again")
    weights = np.zeros(0, np.float32)
    found = False
    for channels, rate in _channel_blocks(path):
        if rate not in _RATES_HZ:
            raise UnreadableAudio(path, f"claims a rate of {rate} Hz, so it is damaged: save it again")
        if not np.isfinite(channels).all():
            raise UnreadableAudio(path, "holds invalid samples: save it again as 16-bit WAV")
        found = True
        if channels.shape[1] == 1:
            yield channels[:, 0], rate
            continue
        if not _keeps_sound(weights, channels):
            weights = _mono_weights(channels)
        yield channels @ weights, rate
    if not found:
        raise UnreadableAudio(path, "has a header but no sound: copy or record it again")


def resample_blocks(blocks: Iterable[tuple[np.ndarray, int]], to_rate: int) -> Iterator[np.ndarray]:
    stream = None
    for samples, rate in blocks:
        if rate == to_rate:
            yield samples
            continue
        stream = stream or soxr.ResampleStream(rate, to_rate, 1)
        yield stream.resample_chunk(np.ascontiguousarray(samples))
    if stream:
        yield stream.resample_chunk(np.zeros(0, np.float32), last=True)


def stated_seconds(path: Path) -> float | None:
    """The length that the file's header states, if it does. Good for progress; a damaged file may hold less."""
    try:
        with path.open("rb") as file:
            return float(soundfile.info(file).duration)
    except (soundfile.SoundFileError, OSError):
        pass
    import av

    try:
        with _open_container(path) as file:
            return file.duration / av.time_base if file.duration else None
    except (av.FFmpegError, OSError):
        return None


def sound_tracks(path: Path) -> SoundTracks | None:
    """Going by the file's content. None if FFmpeg finds no sound in it."""
    import av

    with suppress(av.FFmpegError, OSError, ValueError), _open_container(path) as file:
        if any(stream.codec_context and stream.rate for stream in file.streams.audio):
            return SoundTracks(len(file.streams.audio), _default_track(file))
    return None


def _open_container(path: Path) -> "InputContainer":
    import av

    options = {"format_whitelist": _CONTAINERS} | ({"ignore_length": "1"} if _is_understated(path) else {})
    return av.open(str(path.absolute()), options=options, metadata_errors="ignore")


def _default_track(file: "InputContainer") -> int:
    """Among those with a decoder: an iPhone adds a spatial track that has none."""
    ranks = [(bool(each.codec_context), each.disposition.default in each.disposition) for each in file.streams.audio]
    return ranks.index(max(ranks))


def _is_understated(path: Path) -> bool:
    lengths = wav_lengths(path)
    return bool(lengths and lengths.is_understated)


def _keeps_sound(weights: np.ndarray, channels: np.ndarray) -> bool:
    """Whether an earlier block's mix still serves. In recordings that were joined, the voice may change its channel."""
    if len(weights) != channels.shape[1]:
        return False
    return bool(np.square(channels @ weights).mean() >= np.square(channels).mean(axis=0).max() / 100)


def _mono_weights(channels: np.ndarray) -> np.ndarray:
    """A mix that keeps the voice's level: a plain mean halves it beside a dead channel, and cancels it in antiphase."""
    power = np.square(channels, dtype=np.float64).mean(axis=0)
    live = power >= power.max() / 100
    weights = (live / live.sum()).astype(np.float32)
    if np.square(channels @ weights, dtype=np.float64).mean() < power[live].mean() / 4:
        weights = np.eye(len(power), dtype=np.float32)[power.argmax()]
    return weights


def _channel_blocks(path: Path) -> Iterator[tuple[np.ndarray, int]]:
    """Blocks shaped (frames, channels), all at one rate."""
    rate = 0
    try:
        with path.open("rb") as file:
            for sound in _joined_sounds(file):
                # libsndfile trusts an MP3's estimated length, and so cuts short those of variable bit rate.
                if sound.format == "MP3" or _is_understated(path):
                    break
                while len(block := sound.read(BLOCK_FRAMES, dtype="float32", always_2d=True)):
                    rate = rate or sound.samplerate
                    yield resample(block, sound.samplerate, rate), rate
    except soundfile.SoundFileError as error:
        if rate:
            raise UnreadableAudio(path, "is damaged part of the way through: copy or save it again") from error
    except OSError as error:
        raise UnreadableAudio(path, f"cannot be opened ({error.strerror}): check that you may read it") from error
    if not rate:
        yield from _ffmpeg_blocks(path)


def _joined_sounds(file: BinaryIO) -> Iterator[soundfile.SoundFile]:
    """The file's sound, or that of each of the files that were joined end to end to make it."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        starts = [
            at.start() for start in _FILE_STARTS if re.match(start, content) for at in re.finditer(start, content)
        ]
        joins = [start for before, start in pairwise(starts) if start - before > _SMALLEST_FILE_BYTES]
        parts = (io.BytesIO(content[start:end]) for start, end in pairwise([0, *joins, len(content)]))
        for part in parts if joins else [file.fileno()]:
            with soundfile.SoundFile(part, closefd=False) as sound:
                yield sound


def _ffmpeg_blocks(path: Path) -> Iterator[tuple[np.ndarray, int]]:
    import av

    try:
        with _open_container(path) as file:
            if not file.streams.audio:
                raise UnreadableAudio(path, "has no sound track: choose a file with sound")
            rate = 0
            # Files that were joined end to end may change their layout, rate or format. All parts get the first rate.
            for (_, _, own_rate), frames in groupby(_decoded(file), _frame_kind):
                rate = rate or own_rate
                yield from ((block, rate) for block in _converted(frames, rate))
    except (av.FFmpegError, ValueError, IndexError) as error:
        raise UnreadableAudio(path, "is not audio that can be decoded: save it again as WAV, FLAC or MP3") from error


def _decoded(file: "InputContainer") -> Iterator["AudioFrame"]:
    import av

    started = False
    for packet in file.demux(file.streams.audio[_default_track(file)]):
        try:
            for frame in packet.decode():
                started = True
                yield frame
        except av.InvalidDataError:
            if not started:  # later it is a tag or a torn packet, which players skip too
                raise


def _frame_kind(frame: "AudioFrame") -> tuple[str, str, int]:
    return frame.format.name, frame.layout.name, frame.sample_rate


def _converted(frames: Iterable["AudioFrame"], rate: int) -> Iterator[np.ndarray]:
    import av

    converter = av.AudioResampler("fltp", rate=rate)
    pending: list[np.ndarray] = []
    length = 0
    for frame in (converted for raw in chain(frames, [None]) for converted in converter.resample(raw)):
        pending.append(frame.to_ndarray().T)
        length += frame.samples
        if length >= BLOCK_FRAMES:
            yield np.concatenate(pending)
            pending, length = [], 0
    if pending:
        yield np.concatenate(pending)
