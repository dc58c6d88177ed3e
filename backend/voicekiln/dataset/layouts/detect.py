"""Choosing a reader for each file, so that every row and recording ends as an entry or is explained."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from voicekiln import wording
from voicekiln.dataset.files import File, Tree
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.layouts import audacity, delimited, json_lines, parquet, sidecars, subtitles
from voicekiln.dataset.layouts.audio_lookup import AudioLookup, comparable
from voicekiln.dataset.layouts.entries import BadFile, Entry, Reading, TableView
from voicekiln.dataset.layouts.reader import Context
from voicekiln.dataset.rejections import Kind, Rejection
from voicekiln.errors import InputError, suggestion

_LIST_READERS: dict[str, Callable[[File, Context], Reading | None]] = {
    **dict.fromkeys(delimited.SUFFIXES, delimited.read),
    **dict.fromkeys(json_lines.SUFFIXES, json_lines.read),
    **dict.fromkeys(parquet.SUFFIXES, parquet.read),
}
# serp's filtered copies, LibriTTS's whole books, and Common Voice's statistics and unconfirmed rows
_NOT_CLIP_LISTS = re.compile(
    r"(train|valid)_valid\.txt|.*\.book\.tsv|(invalidated|other|reported|clip_durations|(un)?validated_sentences)\.tsv"
    r"|(readme|licen[cs]e|lang|speaker-info|speakers|chapters|books)\.(txt|tsv)",
    re.IGNORECASE,
)
_CONVERT_FIRST = {
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), "it is a workbook: save it as CSV"),
    **dict.fromkeys((".docx", ".doc", ".rtf", ".odt"), "it is a document: save it as plain text (.txt)"),
    **dict.fromkeys((".rar", ".7z", ".tar", ".gz", ".tgz", ".bz2"), "only zips are opened: unpack it first"),
    **dict.fromkeys((".aup", ".aup3"), "it is an Audacity project: export its audio and labels"),
}
_STRESS_MARKS = re.compile("[ˈˌ]")


@dataclass
class Survey:
    layout: str = "loose"
    entries: list[Entry] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    tables: list[TableView] = field(default_factory=list)
    speakers: dict[str, int] = field(default_factory=dict)  # entries of each, before one was chosen


def survey(tree: Tree, choices: ImportChoices) -> Survey:
    context = Context(tree, AudioLookup(tree), choices)
    readings = _Readers(context).read_all()
    found = Survey(rejected=list(tree.rejected))
    layouts: Counter[str] = Counter()
    for reading in readings:
        found.entries += reading.entries
        found.rejected += reading.rejected
        found.notes += reading.notes
        found.tables += [reading.table] if reading.table else []
        layouts[reading.layout] += len(reading.entries) + len(reading.rejected)
    found.layout = next((layout for layout, _ in layouts.most_common() if layout != "loose"), "loose")
    for encoding, files in Counter(context.guessed_encodings.values()).items():
        found.notes.append(
            f"Read {wording.count(files, 'text file')} as {encoding}. If letters look wrong, set the encoding."
        )
    _merge_repeats(found)
    _drop_phonemes(found)
    _attach_tokens(found, tree)
    _choose_speaker(found, choices.speaker)
    return found


class _Readers:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.files = context.tree.files
        self.recordings = [file for file in self.files if file.is_audio]
        self.loose = Reading("loose")
        self.readings = [self.loose]
        self.lists: list[tuple[File, Reading]] = []
        self.unread_texts: list[File] = []
        self.texts = sidecars.pair(self.recordings, self.files)

    def read_all(self) -> list[Reading]:
        chosen = self.context.tree.chosen
        paired = {text: audio for audio, texts in self.texts.items() for text in texts}
        for file in self.files:
            if not file.is_audio and chosen in (None, file.name):
                try:
                    self._read(file, paired.get(file))
                except BadFile as problem:
                    self.loose.reject(file.name, str(problem), Kind.BAD_FILE)
                    self.texts.pop(paired.get(file, file), None)
        self.texts |= self._lone_script()
        if chosen:  # the folder's other recordings are not on offer
            self.recordings = [audio for audio, texts in self.texts.items() if texts[0].name == chosen]
            if not self.recordings and len(self.readings) == 1 and not self.loose.rejected:
                self.loose.reject(chosen, "it is not a recording or a list of them: see docs/formats.md", Kind.BAD_FILE)
        self._read_unlisted()
        return self.readings

    def _read(self, file: File, its_recording: File | None) -> None:
        if file.suffix in _CONVERT_FIRST:
            raise BadFile(_CONVERT_FIRST[file.suffix])
        if _NOT_CLIP_LISTS.fullmatch(file.base) and not self.context.tree.chosen:
            return
        if file.suffix in subtitles.SUFFIXES:
            self._read_timed(file, subtitles.read)
        elif file.suffix == ".txt" and self._holds_labels(file):
            self._read_timed(file, audacity.read)
        elif file.suffix in _LIST_READERS and not its_recording:
            if reading := _LIST_READERS[file.suffix](file, self.context):
                self.lists.append((file, reading))
                self.readings.append(reading)
            elif file.suffix == ".txt":
                self.unread_texts.append(file)
            elif file.suffix != ".json":
                self.loose.notes.append(f"{file.name} was not used, since its rows name no recordings.")

    def _holds_labels(self, file: File) -> bool:
        lines = self.context.text(file).lines
        return audacity.holds_labels(lines) and not self.context.lookup.knows((lines[0].split() or ["."])[0] + ".wav")

    def _read_timed(self, file: File, read: Callable[[File, File, Context], Reading]) -> None:
        """These files do not name their recording: it is the one with the same name, or the only one."""
        beside = [audio for audio in self.recordings if audio.folder == file.folder] or self.recordings
        named = [
            audio for audio in beside if re.match(rf"{re.escape(comparable(audio.stem))}\W", comparable(file.base))
        ]
        if not named and len(beside) != 1:
            raise BadFile("it is not clear which recording it belongs to: give the two the same name")
        audio = max(named or beside, key=lambda audio: (len(audio.stem), audio.suffix in (".wav", ".flac")))
        reading = read(file, audio, self.context)
        timed = (entry for earlier in self.readings if earlier.layout == "subtitles" for entry in earlier.entries[:1])
        if reading.layout == "subtitles" and any(entry.audio == audio for entry in timed):
            raise BadFile(f"{audio.base} already has subtitles: keep only the file in the spoken language")
        self.readings.append(reading)
        self.texts.pop(audio, None)

    def _lone_script(self) -> dict[File, list[File]]:
        """One recording and one text beside it belong together whatever their names, if the speech bears that out."""
        if len(self.recordings) == len(self.unread_texts) == 1 and not self.texts:
            from voicekiln.audio.decode import stated_seconds
            from voicekiln.dataset.limits import MAX_CLIP_S

            if (stated_seconds(self.recordings[0].path) or 0) > MAX_CLIP_S:  # only matching slices take its wording
                return {self.recordings[0]: [self.unread_texts.pop()]}
        return {}

    def _read_unlisted(self) -> None:
        listed = {entry.audio for reading in self.readings for entry in reading.entries}
        listed_stems = {sidecars.recording_stem(audio): audio for audio in listed}
        # A list speaks for the folders of its recordings: people leave a clip out by deleting its row.
        covered = {entry.audio.folder: file for file, reading in self.lists for entry in reading.entries}
        taken = {(audio.folder, sidecars.recording_stem(audio)): audio for audio in listed}
        for audio in sorted(self.recordings, key=lambda audio: audio.suffix not in (".wav", ".flac")):
            stem = sidecars.recording_stem(audio)
            texts = self.texts.get(audio, [])
            if audio in listed:
                continue
            twin = taken.get((audio.folder, stem))
            if twin and (twin in listed or texts or twin.stem != audio.stem):
                self.loose.reject(
                    audio.name, f"it is another microphone or format of {twin.base}, which is used", Kind.DUPLICATE
                )
            elif not texts and audio.folder in covered:
                self.loose.reject(
                    audio.name, f"it has no row in {covered[audio.folder].name}: add one to use it", Kind.UNLISTED
                )
            elif not texts and self.lists and stem in listed_stems:
                self.loose.reject(
                    audio.name, f"the list's row for this name went to {listed_stems[stem].name}", Kind.UNLISTED
                )
            else:
                taken[audio.folder, stem] = audio
                entry = sidecars.entry(audio, texts[0] if texts else None, self.context)
                self.readings.append(Reading(sidecars.layout(audio, texts[0]) if texts else "loose", [entry]))
        if unread := self.unread_texts:
            self.loose.notes.append(
                f"Did not use {wording.count(len(unread), 'text file')}, such as {unread[0].name}: "
                "a transcript needs the same name as its recording."
            )


def _merge_repeats(found: Survey) -> None:
    """Common Voice and others list a clip once in a whole list and again in a split, which is no rejection."""
    kept: dict[object, Entry] = {}
    for entry in found.entries:
        key = (entry.audio, entry.start, entry.end, entry.sources if entry.is_cue else None)
        earlier = kept.setdefault(key, entry)
        if earlier is entry:
            continue
        files = [source.rpartition(":")[0] for source in (*entry.sources, *earlier.sources)]
        if files[0] not in files[1:] and (entry.text == earlier.text or not (entry.text and earlier.text)):
            kept[key] = replace(
                earlier,
                sources=earlier.sources + entry.sources,
                text=earlier.text or entry.text,
                speaker=earlier.speaker or entry.speaker,
                description=earlier.description or entry.description,
                split=max(earlier.split or "", entry.split or "") or None,  # validation wins, to keep it unseen
            )
        else:
            other_text = "" if entry.text == earlier.text else " with another text"
            reason = f"{entry.audio.base} is already listed at {earlier.sources[0]}{other_text}"
            found.rejected.append(Rejection(entry.sources[0], reason, Kind.DUPLICATE))
    found.entries = list(kept.values())


def _drop_phonemes(found: Survey) -> None:
    texts = [entry.text for entry in found.entries if entry.text]
    if sum(bool(_STRESS_MARKS.search(text)) for text in texts) * 2 > len(texts):
        found.entries = [replace(entry, text=None) for entry in found.entries]
        found.notes.append("The list holds phonemes in place of text, so Whisper writes the text.")


def _attach_tokens(found: Survey, tree: Tree) -> None:
    tokens = {file.name: file for file in tree.files if file.suffix == ".npz"}
    for index, entry in enumerate(found.entries if tokens else []):
        above = entry.audio.folder.rpartition("/")[0]
        names = (f"{folder}/tokens/{entry.audio.stem}.npz".lstrip("/") for folder in (above, entry.audio.folder))
        if entry.start is None and (name := next((name for name in names if name in tokens), None)):
            found.entries[index] = replace(entry, tokens=tokens[name])


def _choose_speaker(found: Survey, speaker: str | None) -> None:
    found.speakers = dict(Counter(entry.speaker for entry in found.entries if entry.speaker).most_common())
    if speaker is None:
        if len(found.speakers) > 1:
            found.notes.append(f'The data names {len(found.speakers)} speakers. For one voice, choose a "speaker".')
        return
    if speaker not in found.speakers:
        advice = suggestion(speaker, list(found.speakers)[:20]) if found.speakers else "It names none: choose none."
        raise InputError(f'The data has no speaker "{speaker}". {advice}')
    for entry in found.entries:
        if entry.speaker != speaker:
            found.rejected += [
                Rejection(source, "it is by another speaker than the chosen one", Kind.OTHER_SPEAKER)
                for source in entry.sources
            ]
    found.entries = [entry for entry in found.entries if entry.speaker == speaker]
