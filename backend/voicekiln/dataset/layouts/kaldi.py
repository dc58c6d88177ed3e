"""Kaldi's data folder: `text`, with `wav.scp`, `segments` and `utt2spk` where it has them."""

from voicekiln.dataset.files import File
from voicekiln.dataset.layouts.audio_lookup import has_audio_suffix
from voicekiln.dataset.layouts.entries import BadFile, Reading
from voicekiln.dataset.layouts.reader import Context

TABLES = ("wav.scp", "segments", "utt2spk")


def read(file: File, context: Context) -> Reading:
    tables = {
        other.base: {key: value for _, key, value in _rows(other, context)}
        for other in context.tree.files
        if other.base in TABLES and other.folder == file.folder
    }
    recordings, segments, speakers = (tables.get(name, {}) for name in TABLES)
    reading = Reading("kaldi")
    for number, utterance, text in _rows(file, context):
        recording, start, end, *_ = [*segments.get(utterance, utterance).split(), "", ""]
        speaker = speakers.get(utterance, "")
        values = {
            "audio": _path(recordings.get(recording, recording)),
            "text": text,
            "speaker": "" if speaker == utterance else speaker,  # Kaldi's way of naming none
            "start": start,
            "end": "" if end == "-1" else end,
        }
        context.add_row(reading, file, number, values)
    if not reading.entries and not reading.rejected:
        raise BadFile("it has no rows: write a line for each clip, such as take1 What is said.")
    return reading


def _rows(file: File, context: Context) -> list[tuple[int, str, str]]:
    """Each line's number, key and value."""
    lines = [(number, line.strip().split(None, 1)) for number, line in enumerate(context.text(file).lines, 1)]
    return [(number, cells[0], "".join(cells[1:])) for number, cells in lines if cells]


def _path(entry: str) -> str:
    """An entry may be a command that prints the audio. It is never run: the recording that it names is read."""
    words = [word.strip("\"'") for word in entry.split()] if entry.endswith("|") else []
    return next(filter(has_audio_suffix, words), entry)
