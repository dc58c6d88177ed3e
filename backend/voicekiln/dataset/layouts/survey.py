"""A survey of the files on offer: every row and file ends as an entry, is used, or is explained."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

from voicekiln import wording
from voicekiln.audio.decode import sound_tracks, stated_seconds
from voicekiln.audio.wav_header import wav_lengths
from voicekiln.dataset.files import File, Tree
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.layouts import annotations, delimited, manifests, sidecars, subtitles, text_files
from voicekiln.dataset.layouts.audio_lookup import AudioLookup, comparable
from voicekiln.dataset.layouts.entries import BadFile, Entry, Reading, TableView
from voicekiln.dataset.layouts.reader import Context
from voicekiln.dataset.limits import MAX_CLIP_S
from voicekiln.dataset.rejections import Kind, Rejection
from voicekiln.errors import InputError, suggestion

_MOST_NAMED = 10
_STRESS_MARKS = re.compile("[ˈˌ]")
_MOST_NOTES = 10
_ONE_TRACK = (".wav", ".flac", ".mp3")
_LIST_READERS: dict[str, Callable[[File, Context], Reading | None]] = {
    **dict.fromkeys(delimited.SUFFIXES, delimited.read),
    **dict.fromkeys(manifests.JSON_SUFFIXES, manifests.read_json_lines),
    ".parquet": manifests.read_parquet,
    ".txt": lambda file, context: manifests.read_festival(file, context) or delimited.read(file, context),
    ".data": manifests.read_festival,
}
# For a recording that has no row, subtitles or plain text, best first. People correct those, and rarely these.
_LAST_RESORTS = {
    **dict.fromkeys(sidecars.DOCUMENTS, sidecars.read),
    ".textgrid": annotations.read_textgrid,
    ".json": annotations.read_whisper,
}
# serp's filtered copies, LibriTTS's whole books, Common Voice's statistics and unconfirmed rows, Kaldi's derived tables
_AUXILIARY = re.compile(
    r"(train|valid)_valid\.txt|.*\.book\.tsv|(invalidated|other|reported|clip_durations|(un)?validated_sentences)\.tsv"
    r"|(lang|speaker-info|speakers|chapters|books)\.(txt|tsv)|(readme|licen[cs]e|copying)(\.(txt|tsv|md))?"
    r"|project\.json|spk2(utt|gender)|(utt|reco)2dur",
    re.IGNORECASE,
)
_CONVERT_FIRST = {
    **dict.fromkeys((".xls", ".ods", ".numbers"), "it is a workbook: save it as CSV or .xlsx"),
    **dict.fromkeys((".doc", ".rtf", ".odt", ".pdf", ".pages"), "it is a document: save it as .txt or .docx"),
    **dict.fromkeys((".rar", ".7z", ".tar", ".gz", ".tgz", ".bz2"), "only zips are opened: unpack it first"),
    **dict.fromkeys((".aup", ".aup3"), "it is an Audacity project: export its audio and labels"),
}
_UNPAIRED = "it belongs to no recording: give a transcript the same name as its recording"


@dataclass
class Survey:
    layout: str = "loose"
    entries: list[Entry] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    tables: list[TableView] = field(default_factory=list)
    speakers: dict[str, int] = field(default_factory=dict)  # entries of each, before one was chosen


def survey(tree: Tree, choices: ImportChoices, held: Collection[File] = ()) -> Survey:
    """`held` are a project's clips, which a list may name if it comes without recordings."""
    is_alone = not any(file.is_audio for file in tree.files)
    context = Context(tree, AudioLookup(replace(tree, files=[*held]) if is_alone else tree), choices)
    readings = Dispatcher(context).read_all()
    found = Survey(rejected=list(tree.rejected))
    layouts: Counter[str] = Counter()
    for reading in readings:
        found.entries += reading.entries
        found.rejected += reading.rejected
        found.notes += [note for note in reading.notes if note not in found.notes]
        found.tables += [reading.table] if reading.table else []
        layouts[reading.layout] += len(reading.entries) + len(reading.rejected)
    found.layout = next((layout for layout, _ in layouts.most_common() if layout != "loose"), "loose")
    for encoding, files in Counter(context.guessed_encodings.values()).items():
        found.notes.append(
            f"Read {wording.count(files, 'text file')} as {encoding}. If letters look wrong, set the encoding."
        )
    _merge_repeats(found)
    _drop_phonemes(found)
    found.entries = [replace(entry, text=None) if _has_lost_words(entry) else entry for entry in found.entries]
    _attach_tokens(found, tree)
    _choose_speaker(found, choices.speaker)
    found.notes += recording_notes(dict.fromkeys(entry.audio for entry in found.entries))
    auxiliary = [file.name for file in tree.files if is_auxiliary(file) and file.base != "project.json"]
    if auxiliary and not tree.chosen:
        named = ", ".join(auxiliary[:_MOST_NAMED]) + ", …" * (len(auxiliary) > _MOST_NAMED)
        found.notes.append(f"Skipped {wording.count(len(auxiliary), 'file')} with no clips to use: {named}")
    return found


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


def _has_lost_words(entry: Entry) -> bool:
    """Then Whisper writes what is left. A long recording's slices are matched to its text anyway."""
    path = entry.audio.path
    lengths = wav_lengths(path) if entry.text and entry.start is None and path.is_file() else None
    return bool(lengths and lengths.is_cut_short and lengths.actual_s <= MAX_CLIP_S)


def _attach_tokens(found: Survey, tree: Tree) -> None:
    tokens = {file.name: file for file in tree.files if file.suffix == ".npz"}
    for index, entry in enumerate(found.entries if tokens else []):
        above = entry.audio.folder.rpartition("/")[0]
        names = (f"{folder}/tokens/{entry.audio.stem}.npz".lstrip("/") for folder in (above, entry.audio.folder))
        if entry.start is None and (name := next((name for name in names if name in tokens), None)):
            found.entries[index] = replace(entry, tokens=tokens[name])
    unused = set() if tree.chosen else set(tokens.values()) - {entry.tokens for entry in found.entries}
    found.rejected += [
        Rejection(name, "it holds no clip's tokens", Kind.UNUSED) for name in tokens if tokens[name] in unused
    ]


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


def recording_notes(recordings: Iterable[File]) -> list[str]:
    notes = [f"{file.name} {note}." for file in recordings if file.path.is_file() and (note := _note(file))]
    more = [f"{len(notes) - _MOST_NOTES:,} more recordings have notes like these."] if len(notes) > _MOST_NOTES else []
    return notes[:_MOST_NOTES] + more


def _note(file: File) -> str | None:
    if lengths := wav_lengths(file.path):
        disagreement = f"holds {lengths.actual_s:.2f} s, but its header says {lengths.stated_s:.2f} s"
        if lengths.is_cut_short:
            return f"{disagreement}: its end is lost, so Whisper finds which words are left"
        return f"{disagreement}: all of it is used" if lengths.is_understated else None
    if file.suffix not in _ONE_TRACK and (tracks := sound_tracks(file.path)) and tracks.total > 1:
        return f"has {tracks.total} sound tracks: track {tracks.chosen + 1}, which a player would take, is used"
    return None


def is_auxiliary(file: File) -> bool:
    return not file.is_audio and bool(_AUXILIARY.fullmatch(file.base))


class Dispatcher:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.files = context.tree.files
        self.recordings = [file for file in self.files if file.is_audio]
        self.loose = Reading("loose")
        self.readings = [self.loose]
        self.lists: list[tuple[File, Reading]] = []
        self.unread: dict[File, str] = {}  # with the reason to give if nothing comes to use the file
        self.texts = sidecars.pair(self.recordings, self.files)

    def read_all(self) -> list[Reading]:
        chosen = self.context.tree.chosen
        paired = {text: audio for audio, texts in self.texts.items() for text in texts}
        kaldi_folders = {file.folder for file in self.files if file.base == "text"}
        # Where a workbook and the CSV that was saved from it disagree, the one read first wins.
        for file in sorted(self.files, key=lambda file: file.suffix == ".xlsx"):
            is_kaldi_table = file.base in manifests.KALDI_TABLES and file.folder in kaldi_folders
            if chosen == file.name or not (chosen or file.is_audio or is_auxiliary(file) or is_kaldi_table):
                try:
                    self._read(file, paired.get(file))
                except BadFile as problem:
                    self.loose.reject(file.name, str(problem), Kind.BAD_FILE)
                    self.texts.pop(paired.get(file, file), None)
        last_resorts = sidecars.pair(self.recordings, self.unread, list(_LAST_RESORTS))
        if not last_resorts:
            self.texts |= self._lone_script()
        if chosen:  # the folder's other recordings are not on offer
            own = last_resorts | self.texts
            self.recordings = [audio for audio, texts in own.items() if texts[0].name == chosen]
        for audio, files in last_resorts.items():
            self.unread |= dict.fromkeys(files, f"{audio.base} has its text from another file, or is left out")
        self._read_unlisted(last_resorts)
        for file, reason in self.unread.items():
            self.loose.reject(file.name, reason, Kind.UNUSED)
        return self.readings

    def _read(self, file: File, its_recording: File | None) -> None:
        if file.suffix in _CONVERT_FIRST:
            raise BadFile(_CONVERT_FIRST[file.suffix])
        if file.suffix in subtitles.SUFFIXES:
            self._read_timed(file, subtitles.read)
        elif file.suffix == ".txt" and self._holds_labels(file):
            self._read_timed(file, annotations.read_labels)
        elif its_recording:
            if file == self.texts.get(its_recording, [None])[0]:
                self.unread[file] = f"{its_recording.base} has its text from another file, or is left out"
        elif readings := [reading for reading in self._read_lists(file) if reading]:
            self.lists += [(file, reading) for reading in readings]
            self.readings += readings
        elif file.suffix in (".txt", ".lab", ".textgrid", *sidecars.DOCUMENTS):
            self.unread[file] = _UNPAIRED
        elif file.suffix in (*_LIST_READERS, ".xlsx"):
            self.unread[file] = "it names no recordings, and has no recording's name"
        elif file.suffix != ".npz":
            self.unread[file] = "it is not a recording, a transcript or a list of them: see docs/formats.md"

    def _read_lists(self, file: File) -> list[Reading | None]:
        if file.base == "text":
            return [manifests.read_kaldi(file, self.context)]
        if file.suffix != ".xlsx":
            return [_LIST_READERS[file.suffix](file, self.context)] if file.suffix in _LIST_READERS else []
        context = replace(self.context, choices=self.context.choices.model_copy(update={"separator": None}))
        sheets = text_files.workbook_sheets(file)
        names = {title: f"{file.name} ({title})" if len(sheets) > 1 else file.name for title in sheets}
        return [delimited.read_lines(replace(file, name=names[title]), sheets[title], context) for title in sheets]

    def _holds_labels(self, file: File) -> bool:
        lines = self.context.text(file).lines
        return annotations.holds_labels(lines) and not self.context.lookup.knows(
            (lines[0].split() or ["."])[0] + ".wav"
        )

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
        scripts = [file for file in self.unread if file.suffix in (".txt", *sidecars.DOCUMENTS)]
        is_lone = len(self.recordings) == len(scripts) == 1 and not self.texts
        if (
            is_lone and (stated_seconds(self.recordings[0].path) or 0) > MAX_CLIP_S
        ):  # only matching slices take its words
            return {self.recordings[0]: scripts}
        return {}

    def _read_unlisted(self, last_resorts: dict[File, list[File]]) -> None:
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
                self.readings.append(self._with_text(audio, [*texts[:1], *last_resorts.get(audio, [])]))

    def _with_text(self, audio: File, candidates: list[File]) -> Reading:
        for file in candidates:
            self.unread.pop(file, None)
            try:
                return _LAST_RESORTS.get(file.suffix, sidecars.read)(file, audio, self.context)
            except BadFile as problem:
                self.loose.reject(file.name, str(problem), Kind.BAD_FILE)
        return Reading("loose", [sidecars.entry(audio)])
