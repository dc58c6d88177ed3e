"""What every reader is given, and the step that they share: from a row's named values to an entry."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from voicekiln.dataset.files import File, Tree
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.layouts.audio_lookup import AudioLookup
from voicekiln.dataset.layouts.entries import BadRow, Entry, Reading, parse_seconds, split_named
from voicekiln.dataset.layouts.text_files import Text, read_text
from voicekiln.text.characters import tidy_text

Values = Mapping[str, str]  # by the roles of `import_options.Column`, and "raw" for a second column of text


@dataclass
class Context:
    tree: Tree
    lookup: AudioLookup
    choices: ImportChoices
    guessed_encodings: dict[str, str] = field(default_factory=dict)  # by file name

    def text(self, file: File) -> Text:
        text = read_text(file, self.choices.encoding)
        if text.guessed:
            self.guessed_encodings[file.name] = text.guessed
        return text

    def add_row(self, reading: Reading, manifest: File, line: int, values: Values, audio: File | None = None) -> None:
        """Add the row to the reading's entries, or to its rejections."""
        source = f"{manifest.name}:{line}"
        try:
            audio = audio or self.lookup.find(values.get("audio", ""), manifest)
            start, end = _stretch(values)
        except BadRow as problem:
            reading.reject(source, str(problem), problem.kind)
            return
        split = split_named(values.get("split", "")) or split_of(manifest)
        text, speaker, style, raw = (tidy_text(values.get(key)) for key in ("text", "speaker", "description", "raw"))
        entry = Entry((source,), audio, text, speaker, split, start, end, description=style)
        reading.entries.append(replace(entry, raw_text=raw) if raw and raw != text else entry)


def split_of(file: File) -> str | None:
    """From the name of a list, or of a folder above it. A folder must be named for its split and nothing else."""
    folders = [part.lower().removesuffix(".zip") for part in file.folder.split("/")]
    named = [part for part in folders if part.isalpha() or part.split("-")[1:2] in (["clean"], ["other"])]
    return first(map(split_named, [*([] if file.is_audio else [file.stem]), *reversed(named)]))


def first(values: Iterable[str | None]) -> str | None:
    return next(filter(None, values), None)


def _stretch(values: Values) -> tuple[float | None, float | None]:
    start, end, duration = (values.get(role, "").strip() for role in ("start", "end", "duration"))
    if not start and not end:
        return None, None
    begins = parse_seconds(start or "0")
    ends = parse_seconds(end) if end else begins + parse_seconds(duration) if duration else None
    if ends is not None and ends <= begins:
        raise BadRow("it ends no later than it starts: correct its times")
    return begins, ends
