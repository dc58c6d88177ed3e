"""A text file for each recording: beside it (LibriTTS, piper-recording-studio) or in a parallel tree (VCTK)."""

import re
from collections import defaultdict
from collections.abc import Iterable

from voicekiln.dataset.files import File
from voicekiln.dataset.layouts.audio_lookup import comparable
from voicekiln.dataset.layouts.entries import Entry
from voicekiln.dataset.layouts.reader import Context, split_of
from voicekiln.text.characters import tidy_text

_ENDINGS = (".normalized.txt", ".txt", ".lab", ".original.txt")  # best first
_MICROPHONE = re.compile(r"_mic\d$")


def recording_stem(audio: File) -> str:
    """The name that a recording shares with its text, and with the same take from VCTK's other microphone."""
    return _MICROPHONE.sub("", comparable(audio.stem))


def pair(recordings: Iterable[File], texts: Iterable[File]) -> dict[File, list[File]]:
    """Each recording's text files, best first."""
    by_stem: dict[str, list[tuple[int, File]]] = defaultdict(list)
    for file in texts:
        name = comparable(file.base)
        if endings := [ending for ending in _ENDINGS if name.endswith(ending)]:
            ending = max(endings, key=len)
            stem = name.removesuffix(ending).removesuffix(".txt")  # Windows hides suffixes, so people double them
            by_stem[stem].append((_ENDINGS.index(ending), file))
    recordings = list(recordings)
    folders: dict[str, set[str]] = defaultdict(set)
    for audio in recordings:
        folders[recording_stem(audio)].add(audio.folder)
    pairs = {}
    for audio in recordings:
        stem = recording_stem(audio)
        named = by_stem.get(comparable(audio.stem)) or by_stem.get(stem) or by_stem.get(comparable(audio.base), [])
        beside = [text for text in named if text[1].folder == audio.folder]
        parallel = [text for text in named if text[1].folder not in folders[stem]]
        if len(folders[stem]) > 1 or len({text[1].folder for text in parallel}) > 1:
            parallel = [text for text in parallel if _in_parallel(text[1], audio)]
        if found := beside or parallel:
            pairs[audio] = [file for _, file in sorted(found, key=lambda text: text[0])]
    return pairs


def entry(audio: File, text: File | None, context: Context) -> Entry:
    content = tidy_text(context.text(text).content) if text else None
    return Entry((audio.name,), audio, content, speaker_of(audio), split_of(audio))


def speaker_of(audio: File) -> str | None:
    """VCTK's p225/p225_001 and LibriTTS's 84/121123/84_121123_000007_000001 name the speaker twice."""
    prefix = re.split(r"[_-]", audio.stem)[0]
    return prefix if re.fullmatch(r"[ps]?\d+", prefix) and prefix in audio.folder.split("/")[-2:] else None


def layout(audio: File, text: File) -> str:
    if text.base.endswith((".normalized.txt", ".original.txt")):
        return "libritts"
    return "vctk" if text.folder != audio.folder and speaker_of(audio) else "text-files"


def _in_parallel(text: File, audio: File) -> bool:
    """Whether the two folders differ in one name only, and that name is the text's own kind."""
    a, b = text.folder.lower().split("/"), audio.folder.lower().split("/")
    differing = [name for name, other in zip(a, b, strict=False) if name != other]
    return len(a) == len(b) and len(differing) == 1 and bool(re.match("te?xt|transcri|lab", differing[0]))
