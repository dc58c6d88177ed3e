"""Choosing a reader for each file."""

import re
from collections.abc import Callable
from dataclasses import replace

from voicekiln.audio.decode import stated_seconds
from voicekiln.dataset.files import File
from voicekiln.dataset.layouts import (
    annotations,
    audacity,
    delimited,
    festival,
    json_lines,
    kaldi,
    office,
    parquet,
    sidecars,
    subtitles,
)
from voicekiln.dataset.layouts.audio_lookup import comparable
from voicekiln.dataset.layouts.entries import BadFile, Reading
from voicekiln.dataset.layouts.reader import Context
from voicekiln.dataset.limits import MAX_CLIP_S
from voicekiln.dataset.rejections import Kind

_LIST_READERS: dict[str, Callable[[File, Context], Reading | None]] = {
    **dict.fromkeys(delimited.SUFFIXES, delimited.read),
    **dict.fromkeys(json_lines.SUFFIXES, json_lines.read),
    **dict.fromkeys(parquet.SUFFIXES, parquet.read),
    ".txt": lambda file, context: festival.read(file, context) or delimited.read(file, context),
    ".data": festival.read,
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
            is_kaldi_table = file.base in kaldi.TABLES and file.folder in kaldi_folders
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
            self._read_timed(file, audacity.read)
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
            return [kaldi.read(file, self.context)]
        if file.suffix != ".xlsx":
            return [_LIST_READERS[file.suffix](file, self.context)] if file.suffix in _LIST_READERS else []
        context = replace(self.context, choices=self.context.choices.model_copy(update={"separator": None}))
        sheets = office.workbook_sheets(file)
        names = {title: f"{file.name} ({title})" if len(sheets) > 1 else file.name for title in sheets}
        return [delimited.read_lines(replace(file, name=names[title]), sheets[title], context) for title in sheets]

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
