"""A quick look at how files will be read, before any sound is decoded."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from voicekiln import wording
from voicekiln.audio.decode import stated_seconds
from voicekiln.dataset.files import File
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import surveyed
from voicekiln.dataset.ingest.uploads import offered
from voicekiln.dataset.layouts.entries import Entry, TableView
from voicekiln.dataset.limits import MAX_CLIP_S
from voicekiln.dataset.rejections import Rejection

SHOWN = 6
_LAYOUTS = {
    "loose": "recordings without a list",
    "text-files": "recordings with a text file each",
    "ljspeech": "an LJSpeech list",
    "piper": "a Piper list",
    "serp-bark": "serp's Bark lists",
    "gpt-sovits": "a GPT-SoVITS list",
    "coqui": "a Coqui or XTTS list",
    "f5-tts": "an F5-TTS list",
    "audiofolder": "a Hugging Face dataset",
    "common-voice": "Common Voice",
    "nemo": "a NeMo manifest",
    "json": "a JSON list",
    "libritts": "LibriTTS",
    "vctk": "VCTK",
    "subtitles": "subtitles",
    "audacity": "Audacity labels",
    "kaldi": "a Kaldi data folder",
    "festival": "Festival prompts",
    "textgrid": "recordings with TextGrids",
    "whisper": "recordings with Whisper's JSON",
    "spreadsheet": "a spreadsheet",
}


@dataclass(frozen=True)
class Preview:
    summary: str
    examples: list[tuple[str, str, str]]  # recording, speaker, text
    table: TableView | None
    speakers: dict[str, int]
    rejected: list[Rejection]
    notes: list[str]


def preview(
    path: str | None,
    uploads: Sequence[str],
    choices: ImportChoices,
    confined: bool,
    held: Collection[File] = (),
    names: Sequence[str] = (),
) -> Preview:
    with (
        offered(path, uploads, names) as source,
        surveyed(source, choices, confined=confined or not path, held=held) as found,
    ):
        examples = [(entry.audio.name, entry.speaker or "", _text_or_plan(entry)) for entry in found.entries[:SHOWN]]
    recordings = len({entry.audio for entry in found.entries})
    with_text = len({entry.audio for entry in found.entries if entry.text})
    summary = f"Read as {_LAYOUTS[found.layout]}: {wording.count(recordings, 'recording')}, {with_text:,} with text."
    if recordings and all(entry.audio in held for entry in found.entries):
        summary = f"This list names {wording.count(recordings, 'clip')} of the project. Add it to update their texts."
    elif not recordings:
        summary = "No recordings were found. Give the audio files too, or their folder or zip."
    return Preview(summary, examples, next(iter(found.tables), None), found.speakers, found.rejected, found.notes)


def _text_or_plan(entry: Entry) -> str:
    seconds = stated_seconds(entry.audio.path) if entry.start is None and entry.audio.path.is_file() else None
    if seconds and seconds > MAX_CLIP_S:
        source = "matched to its text" if entry.text else "transcribed by Whisper"
        return f"({wording.duration(seconds)}: it will be cut at pauses and {source})"
    return entry.text[:300] if entry.text else "(Whisper will write it)"
