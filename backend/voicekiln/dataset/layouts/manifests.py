"""Lists of clips in a toolkit's own format: JSON lines, Parquet, Kaldi's data folder and Festival's prompts."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from voicekiln import wording
from voicekiln.dataset.files import File
from voicekiln.dataset.layouts.audio_lookup import has_audio_suffix
from voicekiln.dataset.layouts.columns import layout_of, record_values
from voicekiln.dataset.layouts.delimited import LONG_LINE
from voicekiln.dataset.layouts.entries import BadFile, Reading
from voicekiln.dataset.layouts.reader import Context
from voicekiln.dataset.limits import MAX_LINE_CHARACTERS, MAX_UNPACKED_BYTES, MAX_ZIP_ENTRIES

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
KALDI_TABLES = ("wav.scp", "segments", "utt2spk")
_PROMPT = re.compile(r'\(\s*([^\s"“]+)\s+["“](.*)["”]\s*\)')


def read_json_lines(file: File, context: Context) -> Reading | None:
    """None if the file is some other JSON."""
    text = context.text(file)
    whole = parse_json(text.content)
    records: list[tuple[int, Any]]
    if isinstance(whole, list | dict):
        records = list(enumerate(whole if isinstance(whole, list) else [whole], 1))
    else:
        lines = [(number, line) for number, line in enumerate(text.lines, 1) if line.strip(" \t[],")]
        records = [
            (n, line if len(line) > MAX_LINE_CHARACTERS else parse_json(line.rstrip(" \t,"))) for n, line in lines
        ]
    objects = [record for _, record in records if isinstance(record, dict)]
    names = (record_values(record).get("audio", "") for record in objects[:500])
    expected = file.suffix != ".json" or file.name == context.tree.chosen or "manifest" in file.stem.lower()
    if not expected and not any(has_audio_suffix(name) or context.lookup.knows(name) for name in names):
        return None
    reading = Reading(layout_of(objects[0]).replace("spreadsheet", "json") if objects else "json")
    for number, record in records:
        if isinstance(record, dict):
            values = record_values(record)
            too_long = sum(map(len, values.values())) > MAX_LINE_CHARACTERS
            if not too_long:
                context.add_row(reading, file, number, values)
                continue
        else:
            too_long = isinstance(record, str) and len(record) > MAX_LINE_CHARACTERS
        reason = LONG_LINE if too_long else "the line is not a JSON object: check its quotes, commas and backslashes"
        reading.reject(f"{file.name}:{number}", reason)
    return reading


def parse_json(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    return None


def read_parquet(file: File, context: Context) -> Reading:
    reading = Reading("audiofolder")
    unpacked = 0
    for number, record in enumerate(_parquet_records(file), 1):
        values = record_values(record)
        cells = (value.get("bytes") if isinstance(value, dict) else value for value in record.values())
        audio = None
        if sound := next((cell for cell in cells if isinstance(cell, bytes)), None):
            if (unpacked := unpacked + len(sound)) > MAX_UNPACKED_BYTES:
                raise BadFile(f"it goes over the limit of {wording.size(MAX_UNPACKED_BYTES)} unpacked: divide it")
            member = f"{number}/{PurePosixPath(values.get('audio', '')).name or f'{file.stem}-{number}'}"
            audio = File(
                f"{file.name}/{member}", context.tree.scratch_file(member), file.container or file.path, member
            )
            audio.path.write_bytes(sound)
        context.add_row(reading, file, number, values, audio)
    return reading


def _parquet_records(file: File) -> Iterator[dict[str, Any]]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(file.path) as table:
            if table.metadata.num_rows > MAX_ZIP_ENTRIES:
                raise BadFile(f"it goes over the limit of {MAX_ZIP_ENTRIES:,} rows: divide it")
            for batch in table.iter_batches(batch_size=32):
                yield from batch.to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise BadFile("it is not a whole Parquet file: download it again") from error


def read_kaldi(file: File, context: Context) -> Reading:
    tables = {
        other.base: {key: value for _, key, value in _kaldi_rows(other, context)}
        for other in context.tree.files
        if other.base in KALDI_TABLES and other.folder == file.folder
    }
    recordings, segments, speakers = (tables.get(name, {}) for name in KALDI_TABLES)
    reading = Reading("kaldi")
    for number, utterance, text in _kaldi_rows(file, context):
        recording, start, end, *_ = [*segments.get(utterance, utterance).split(), "", ""]
        speaker = speakers.get(utterance, "")
        values = {
            "audio": _kaldi_path(recordings.get(recording, recording)),
            "text": text,
            "speaker": "" if speaker == utterance else speaker,  # Kaldi's way of naming none
            "start": start,
            "end": "" if end == "-1" else end,
        }
        context.add_row(reading, file, number, values)
    if not reading.entries and not reading.rejected:
        raise BadFile("it has no rows: write a line for each clip, such as take1 What is said.")
    return reading


def _kaldi_rows(file: File, context: Context) -> list[tuple[int, str, str]]:
    """Each line's number, key and value."""
    lines = [(number, line.strip().split(None, 1)) for number, line in enumerate(context.text(file).lines, 1)]
    return [(number, cells[0], "".join(cells[1:])) for number, cells in lines if cells]


def _kaldi_path(entry: str) -> str:
    """An entry may be a command that prints the audio. It is never run: the recording that it names is read."""
    words = [word.strip("\"'") for word in entry.split()] if entry.endswith("|") else []
    return next(filter(has_audio_suffix, words), entry)


def read_festival(file: File, context: Context) -> Reading | None:
    """None if the file is something else."""
    lines = [(number, line.strip()) for number, line in enumerate(context.text(file).lines, 1)]
    prompts = {number: _PROMPT.fullmatch(line) for number, line in lines if line and not line.startswith(";")}
    if sum(map(bool, prompts.values())) * 2 < max(len(prompts), 1):
        return None
    reading = Reading("festival")
    for number, prompt in prompts.items():
        if prompt:
            context.add_row(reading, file, number, {"audio": prompt[1], "text": re.sub(r'\\(["\\])', r"\1", prompt[2])})
        else:
            reading.reject(f"{file.name}:{number}", 'the line is not a prompt: write ( name "What is said." )')
    return reading
