"""A JSON object for each clip: NeMo's manifests and Hugging Face's metadata.jsonl. A JSON array of them also does."""

import json
from contextlib import suppress
from typing import Any

from voicekiln.dataset.files import File
from voicekiln.dataset.layouts.audio_lookup import has_audio_suffix
from voicekiln.dataset.layouts.delimited import LONG_LINE
from voicekiln.dataset.layouts.entries import Reading
from voicekiln.dataset.layouts.headers import layout_of, record_values
from voicekiln.dataset.layouts.reader import Context
from voicekiln.dataset.limits import MAX_LINE_CHARACTERS

SUFFIXES = (".json", ".jsonl", ".ndjson")


def read(file: File, context: Context) -> Reading | None:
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
