"""What the user gives in the page, before it is imported: gathered, named and previewed."""

import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path, PurePosixPath

from pathvalidate import sanitize_filename

from voicekiln import wording
from voicekiln.audio.decode import AUDIO_SUFFIXES, stated_seconds
from voicekiln.dataset.files import File, require_exists
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import surveyed
from voicekiln.dataset.layouts.entries import Entry, TableView
from voicekiln.dataset.limits import MAX_CLIP_S, MAX_UPLOAD_BYTES
from voicekiln.dataset.rejections import Rejection
from voicekiln.errors import InputError
from voicekiln.files import scratch_folder
from voicekiln.library.archive import DEEPEST_PATH

_SAYS_NOTHING = re.compile(
    r"(new|voice|audio|wav|clip|recording|memo|take|track|file|data|dataset|archive|untitled|metadata|rec|img)s?",
    re.IGNORECASE,
)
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


def gather(files: Sequence[Path], folder: Path, names: Sequence[str] = ()) -> Path:
    """`names` are the files' paths within a dropped folder. Without them, namesakes are refused, not mixed up."""
    named = list(dict.fromkeys(zip(files, names or [file.name for file in files], strict=True)))
    if missing := next((file for file in files if not file.is_file()), None):
        raise InputError(f"The upload of {missing.name} is no longer there. Upload it again.")
    if sum(file.stat().st_size for file in files) > MAX_UPLOAD_BYTES:
        raise InputError(f"An upload can hold {wording.size(MAX_UPLOAD_BYTES)}. Add it in parts, or give its path.")
    folder.mkdir(parents=True, exist_ok=True)
    for file, name in named:
        target = folder.joinpath(*_parts(name))
        if target.exists() or any(parent.is_file() for parent in target.parents):
            raise InputError(f"Two of the files are called {name}. Drop the folder that holds them, or its zip.")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            target.hardlink_to(file)
        except OSError:  # another disk
            shutil.copyfile(file, target)
    return folder


@contextmanager
def offered(path: str | None, uploads: Sequence[str], names: Sequence[str] = ()) -> Iterator[Path]:
    """One path for what the user gave in the page."""
    if path:
        yield Path(path)
        return
    with scratch_folder() as scratch:
        yield gather([Path(file) for file in uploads], Path(scratch, "upload"), names)


def _parts(name: str) -> list[str]:
    """The browser chooses the name, so it may neither leave the folder nor be one that this disk refuses."""
    parts = [sanitize_filename(part, "_", platform="auto") for part in re.split(r"[/\\]", name) if part.strip(". ")]
    return [part for part in parts if part.strip(". ")][-DEEPEST_PATH:] or ["unnamed"]


def has_recordings(names: Sequence[str]) -> bool:
    """Or archives, which may hold some."""
    return any(PurePosixPath(name).suffix.lower() in {*AUDIO_SUFFIXES, ".zip", ".parquet"} for name in names)


def names_at(path: Path) -> list[str]:
    """What stands for a path on this computer, as a drop's names do for it."""
    require_exists(path)
    if path.is_dir():
        return [f"{path.name}/{file.name}" for file in islice(path.rglob("*"), 100)]
    return [path.name if has_recordings([path.name]) else f"{path.parent.name}/{path.name}"]


def project_name(names: Sequence[str]) -> str:
    """The words that the dropped folders or files begin with. Empty if there are none, or they tell nothing."""
    paths = [PurePosixPath(name.replace("\\", "/")) for name in names]
    paths = [path for path in paths if has_recordings([path.name])] or paths
    for stems in ([path.parts[0] for path in paths if len(path.parts) > 1], [path.stem for path in paths]):
        words = [re.findall(r"[^\W\d_]{2,}", stem) for stem in stems]
        common = [same[0] for same in takewhile(lambda same: len(set(same)) == 1, zip(*words, strict=False))]
        if not all(map(_SAYS_NOTHING.fullmatch, common)):
            return " ".join(common)
    return ""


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
