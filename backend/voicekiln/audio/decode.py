"""Reading any recording as mono float32, whole or in blocks: soundfile first, then PyAV for what it cannot open."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import soundfile
import soxr

from voicekiln.audio.types import Audio
from voicekiln.audio.wav_header import wav_lengths
from voicekiln.errors import InputError

if TYPE_CHECKING:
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
    weights = None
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
        if weights is None and channels.any():
            weights = _mono_weights(channels)
        yield (channels[:, 0] if weights is None else channels @ weights), rate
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


def _mono_weights(channels: np.ndarray) -> np.ndarray:
    """A mix that keeps the voice's level: a plain mean halves it beside a dead channel, and cancels it in antiphase."""
    power = np.square(channels, dtype=np.float64).mean(axis=0)
    live = power > power.max() / 100
    weights = (live / live.sum()).astype(np.float32)
    if np.square(channels @ weights, dtype=np.float64).mean() < power[live].mean() / 4:
        weights = np.eye(len(power), dtype=np.float32)[power.argmax()]
    return weights


def _channel_blocks(path: Path) -> Iterator[tuple[np.ndarray, int]]:
    """Blocks shaped (frames, channels)."""
    started = False
    try:
        with path.open("rb") as file, soundfile.SoundFile(file.fileno(), closefd=False) as sound:
            # libsndfile trusts an MP3's estimated length, and so cuts short those of variable bit rate.
            if sound.format != "MP3" and not _is_understated(path):
                while len(block := sound.read(BLOCK_FRAMES, dtype="float32", always_2d=True)):
                    started = True
                    yield block, sound.samplerate
    except soundfile.SoundFileError as error:
        if started:
            raise UnreadableAudio(path, "is damaged part of the way through: copy or save it again") from error
    except OSError as error:
        raise UnreadableAudio(path, f"cannot be opened ({error.strerror}): check that you may read it") from error
    if not started:
        yield from _ffmpeg_blocks(path)


def _ffmpeg_blocks(path: Path) -> Iterator[tuple[np.ndarray, int]]:
    import av

    try:
        with _open_container(path) as file:
            if not file.streams.audio:
                raise UnreadableAudio(path, "has no sound track: choose a file with sound")
            converter = av.AudioResampler("fltp")
            pending: list[np.ndarray] = []
            frames = rate = 0
            for packet in file.demux(file.streams.audio[_default_track(file)]):
                try:
                    decoded = packet.decode()
                except av.InvalidDataError:
                    if frames or pending or rate:  # a tag or a torn packet at the end, which players skip too
                        continue
                    raise
                for frame in (converted for raw in decoded for converted in converter.resample(raw)):
                    pending.append(frame.to_ndarray().T)
                    frames, rate = frames + frame.samples, frame.sample_rate
                if frames >= BLOCK_FRAMES:
                    yield np.concatenate(pending), rate
                    pending, frames = [], 0
            if pending:
                yield np.concatenate(pending), rate
    except (av.FFmpegError, ValueError, IndexError) as error:
        raise UnreadableAudio(path, "is not audio that can be decoded: save it again as WAV, FLAC or MP3") from error
