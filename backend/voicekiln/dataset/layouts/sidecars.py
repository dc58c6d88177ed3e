"""A text file for each recording: beside it (LibriTTS, piper-recording-studio) or in a parallel tree (VCTK)."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from voicekiln.audio.decode import stated_seconds
from voicekiln.dataset.files import File
from voicekiln.dataset.layouts.audio_lookup import comparable
from voicekiln.dataset.layouts.entries import BadFile, Entry, Reading
from voicekiln.dataset.layouts.reader import Context, split_of
from voicekiln.dataset.layouts.text_files import document_blocks
from voicekiln.dataset.limits import MAX_CLIP_S
from voicekiln.text.characters import tidy_text
from voicekiln.text.markup import blocks

DOCUMENTS = (".md", ".docx")
_ENDINGS = (".normalized.txt", ".txt", ".lab", ".original.txt")  # best first
_TIMED_LABEL = re.compile(r"\s*[\d.]+\s+[\d.]+\s+\S.*")  # HTK's and Festival's phone alignments
_PROPERTY = re.compile(r"\s*([\w ]{2,30}?) ?[:=]\s*.{0,60}(?<![.!?…\"”])")
_TIMESTAMP = re.compile(r"(?m)^\s*\[[\d:.,]+(?: *--> *[\d:.,]+)?\]")
_MICROPHONE = re.compile(r"_mic\d$")


def recording_stem(audio: File) -> str:
    """The name that a recording shares with its text, and with the same take from VCTK's other microphone."""
    return _MICROPHONE.sub("", comparable(audio.stem))


def pair(
    recordings: Iterable[File], texts: Iterable[File], suffixes: Sequence[str] = _ENDINGS
) -> dict[File, list[File]]:
    """Each recording's text files, best first."""
    by_stem: dict[str, list[tuple[int, File]]] = defaultdict(list)
    for file in texts:
        name = comparable(file.base)
        if endings := [ending for ending in suffixes if name.endswith(ending)]:
            ending = max(endings, key=len)
            stem = name.removesuffix(ending).removesuffix(".txt")  # Windows hides suffixes, so people double them
            by_stem[stem].append((suffixes.index(ending), file))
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


def read(file: File, audio: File, context: Context) -> Reading:
    if file.suffix in DOCUMENTS:
        found = document_blocks(file) if file.suffix == ".docx" else blocks(context.text(file).content)
        is_script = (stated_seconds(audio.path) or 0) > MAX_CLIP_S  # then a heading that was not read does no harm
        spoken = [block for block in found if is_script or not block.heading] or found
        content = " ".join(line for block in spoken for line in block.lines)
    else:
        text = context.text(file)
        _require_prose([line.rstrip() for line in text.lines if line.strip()])
        content = _TIMESTAMP.sub("", text.content)
    return Reading(_layout(audio, file), [entry(audio, tidy_text(content))])


def entry(audio: File, text: str | None = None) -> Entry:
    return Entry((audio.name,), audio, text, speaker_of(audio), split_of(audio))


def _require_prose(lines: list[str]) -> None:
    if len(lines) > 1 and sum(bool(_TIMED_LABEL.fullmatch(line)) for line in lines) * 2 > len(lines):
        raise BadFile("it holds timed labels, not a transcript: give a file with just the words said")
    if len({match[1] for line in lines if (match := _PROPERTY.fullmatch(line))}) > max(2, len(lines) * 0.7):
        raise BadFile("it holds properties of the recording, not a transcript: give a file with just the words said")


def speaker_of(audio: File) -> str | None:
    """VCTK's p225/p225_001 and LibriTTS's 84/121123/84_121123_000007_000001 name the speaker twice."""
    prefix = re.split(r"[_-]", audio.stem)[0]
    return prefix if re.fullmatch(r"[ps]?\d+", prefix) and prefix in audio.folder.split("/")[-2:] else None


def _layout(audio: File, text: File) -> str:
    if text.base.endswith((".normalized.txt", ".original.txt")):
        return "libritts"
    return "vctk" if text.folder != audio.folder and speaker_of(audio) else "text-files"


def _in_parallel(text: File, audio: File) -> bool:
    """Whether the two folders differ in one name only, and that name is the text's own kind."""
    a, b = text.folder.lower().split("/"), audio.folder.lower().split("/")
    differing = [name for name, other in zip(a, b, strict=False) if name != other]
    return len(a) == len(b) and len(differing) == 1 and bool(re.match("te?xt|transcri|lab|align|json", differing[0]))
