"""A book's audio files: one for the whole, with its chapters, or an MP3 for each chapter."""

import hashlib
import re
import shutil
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from pathvalidate import sanitize_filename

from voicekiln.audio.decode import resample
from voicekiln.audio.encoder import FORMATS, RATE, Encoder, Format, Tags, encoded_frames
from voicekiln.audio.id3 import MOST_LISTED, id3_tag
from voicekiln.audio.m4b import write_m4b
from voicekiln.audio.segments import SHORTEST_PAUSE, Segment, fitted
from voicekiln.errors import InputError
from voicekiln.files import fingerprint, remove, replacing, scratch_folder
from voicekiln.narration.book import unpacked_cover
from voicekiln.narration.records import Narration
from voicekiln.narration.timeline import Cue, Timeline
from voicekiln.progress import Progress

AUDIO_SUFFIXES = (".m4b", ".mp3", ".wav", ".flac")
SUBTITLE_SUFFIXES = (".srt", ".vtt")
CHAPTERS_SUFFIX = ".zip"  # of the folder, as the page offers it
LONGEST_WAV_S = (2**32 - 1000) / 2 / RATE
SEGMENT_SENTENCES = 32  # on average
SYNTHETIC = "Narrated by a synthetic voice, made with Voicekiln."

# Distributors ask for an RMS of -23 to -18 dB and peaks under -3. LAME's quick search is transparent at this rate.
CHAPTER_FORMAT = Format("mp3", "libmp3lame", "audio/mpeg", 192_000, {}, {"compression_level": "7"}, rate=44_100)
CHAPTER_RMS_DB = -20.0
CHAPTER_PEAK_DB = -4.0  # encoding can raise a peak
CLOSING_SILENCE = RATE
LIMITER_S = 0.01

_CHAPTER_FILE = re.compile(r"(?i)\d{2,} .*\.mp3")


def tags_for(title: str, author: str, narrator: str, cover: str) -> Tags:
    """Players take the title from the album, and the narrator from the composer."""
    texts = {"title": title, "album": title, "artist": author, "album_artist": author, "composer": narrator}
    texts |= {"genre": "Audiobook", "comment": SYNTHETIC, "media_type": "2"}
    return Tags(texts, unpacked_cover(cover) if cover else None)


def tags_digest(tags: Tags) -> str:
    return fingerprint(tags.texts, tags.cover and hashlib.sha256(tags.cover.data).hexdigest())


def write_sound(narration: Narration, timeline: Timeline, tags: Tags, out: Path, progress: Progress) -> None:
    kind, activity = out.suffix.lower()[1:], f"Writing {out.name}"
    if kind == "wav" and timeline.length / RATE > LONGEST_WAV_S:
        raise InputError("A .wav file holds 24 hours at most. Choose .m4b, .mp3 or .flac: nothing is spoken again.")
    with scratch_folder(narration.folder) as scratch:  # here, so that a kill leaves no large file in the user's folder
        draft = scratch / "draft"
        if kind == "zip":
            files = write_chapters(narration, timeline, tags, narration.folder / "encoded/chapters", progress)
            with zipfile.ZipFile(draft, "w") as archive:
                for file in files:
                    archive.write(file, file.name)
        elif kind == "m4b":
            segments = _segments(narration, kind, progress.each(activity, timeline), timeline.length)
            write_m4b(draft, tags, timeline.chapters, segments, sum(1 for _ in _stretches(timeline)), timeline.length)
        elif kind == "mp3":
            segments = _segments(narration, kind, progress.each(activity, timeline), timeline.length)
            _write_mp3(draft, id3_tag(tags, timeline.chapters), (segment.data for segment in segments))
            if len(timeline.chapters) > MOST_LISTED:
                advice = "An .m4b, or a folder with a file for each, shows them all in any player."
                progress.note(f"Some players list only {MOST_LISTED} chapters of an MP3. {advice}", warning=True)
        else:
            with closing(Encoder(str(draft), FORMATS[kind], Tags(tags.texts) if kind == "wav" else tags)) as encoder:
                for cue in progress.each(activity, timeline):
                    for samples in cue.sound():
                        encoder.write(samples)
        with replacing(out) as partial:
            shutil.move(draft, partial)


def forget_old_segments(narration: Narration, timeline: Timeline) -> None:
    current = set(map(_key, _stretches(timeline)))
    for file in narration.folder.glob("encoded/*.npz"):
        if file.name.partition(".")[0] not in current:
            remove(file)


def check_chapter_folder(narration: Narration, folder: Path) -> None:
    own = narration.chapter_files(folder)
    if other := next((f for f in folder.glob("*") if _CHAPTER_FILE.fullmatch(f.name) and f.name not in own), None):
        raise InputError(
            f"{folder} holds chapters that are not this book's, such as {other.name}. Name another folder."
        )


def write_chapters(
    narration: Narration, timeline: Timeline, tags: Tags, folder: Path, progress: Progress
) -> list[Path]:
    """A file that is up to date is left alone, and one of a chapter that has gone is removed."""
    count, made, files = len(timeline.chapters), narration.chapter_files(folder), []
    for number, cues in enumerate(_chapters(timeline), 1):
        title = cues[0].line.chapter or ""
        stem = sanitize_filename(f"{number:0{max(2, len(str(count)))}} {title}", " ", "universal", max_len=120)
        files.append(file := folder / f"{' '.join(stem.split())}.mp3")
        own_tags = replace(tags, texts=tags.texts | {"title": title, "track": f"{number}/{count}"})
        key = fingerprint(_key(cues), tags_digest(own_tags))
        if file.is_file() and made.get(file.name) == [key, file.stat().st_size]:
            continue
        narration.record_chapter_files(folder, made := made | {file.name: None})

        def pieces(cues: list[Cue] = cues) -> Iterator[np.ndarray]:
            for cue in cues:
                progress.update("Writing the chapters", cues[0].place, len(timeline))
                yield from cue.sound()
            if (missing := CLOSING_SILENCE - (cues[-1].next_start - cues[-1].end)) > 0:
                yield np.zeros(missing, np.float32)

        with replacing(file) as partial:
            _write_mp3(partial, id3_tag(own_tags), encoded_frames(CHAPTER_FORMAT, _mastered(pieces)))
        narration.record_chapter_files(folder, made := made | {file.name: [key, file.stat().st_size]})
    for name in made.keys() - {file.name for file in files}:
        if not any(file.name.casefold() == name.casefold() and _is_same(file, folder / name) for file in files):
            remove(folder / Path(name).name)
    narration.record_chapter_files(folder, {file.name: made[file.name] for file in files})
    return files


def _is_same(file: Path, other: Path) -> bool:
    """Names that differ in case are one file on Windows and macOS."""
    return other.exists() and file.samefile(other)


def _write_mp3(path: Path, tag: bytes, frames: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(chain([tag], frames))


def _segments(narration: Narration, kind: str, cues: Iterable[Cue], length: int) -> Iterator[Segment]:
    def kept(stretch: list[Cue]) -> Segment:
        path = narration.folder / f"encoded/{_key(stretch)}.{kind}.npz"
        if not (segment := Segment.load(path)):
            segment = Segment.encode(FORMATS[kind], chain.from_iterable(cue.sound() for cue in stretch))
            segment.save(path)
        return segment

    return fitted(FORMATS[kind], ((kept(stretch), stretch[-1].next_start) for stretch in _stretches(cues)), length)


def _stretches(cues: Iterable[Cue]) -> Iterator[list[Cue]]:
    """They end where the words say, and not after so many sentences, so that an insertion changes only one."""

    def begins(before: Cue, cue: Cue) -> bool:
        is_chosen = cue.line.chapter or int(cue.line.id, 16) % SEGMENT_SENTENCES == 0
        return bool(is_chosen) and min(before.next_start - before.end, cue.next_start - cue.start) >= SHORTEST_PAUSE

    return _divided(cues, begins)


def _chapters(cues: Iterable[Cue]) -> Iterator[list[Cue]]:
    return _divided(cues, lambda _, cue: bool(cue.line.chapter))


def _divided(cues: Iterable[Cue], begins: Callable[[Cue, Cue], bool]) -> Iterator[list[Cue]]:
    group: list[Cue] = []
    for cue in cues:
        if group and begins(group[-1], cue):
            yield group
            group = []
        group.append(cue)
    yield group


def _key(cues: list[Cue]) -> str:
    return fingerprint(cues[0].lead, [(cue.take.key, cue.end - cue.start, cue.next_start - cue.end) for cue in cues])


def _mastered(pieces: Callable[[], Iterator[np.ndarray]]) -> Iterator[np.ndarray]:
    """At the chapters' rate and level. Limiting costs a chapter that is mostly silence some level, so it is retried."""
    gain = 1.0
    for _ in range(4):
        energy, length = 0.0, 0
        for samples in pieces():
            energy += float(np.square(_limited(samples * gain, RATE), dtype=np.float64).sum())
            length += len(samples)
        missing_db = CHAPTER_RMS_DB - 10 * np.log10(energy / length) if energy else 0
        gain *= 10 ** (missing_db / 20)
        if abs(missing_db) < 2:
            break
    rate = CHAPTER_FORMAT.rate
    return (_limited(resample(samples * np.float32(gain), RATE, rate), rate) for samples in pieces())


def _limited(samples: np.ndarray, rate: int) -> np.ndarray:
    """The gain dips smoothly around each peak, as clipping it would be heard."""
    from scipy.ndimage import minimum_filter1d, uniform_filter1d

    ceiling, width = 10 ** (CHAPTER_PEAK_DB / 20), round(LIMITER_S * rate) | 1
    if np.abs(samples).max(initial=0) <= ceiling:
        return samples
    return samples * uniform_filter1d(minimum_filter1d(ceiling / np.maximum(np.abs(samples), ceiling), width), width)
