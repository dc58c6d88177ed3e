"""Audacity's labels: start, end and text, with tabs between. The user placed them, so their times are kept."""

import re

from voicekiln.dataset.files import File
from voicekiln.dataset.layouts.cells import rows_of, unquote
from voicekiln.dataset.layouts.delimited import LONG_LINE
from voicekiln.dataset.layouts.entries import Entry, Reading, parse_seconds
from voicekiln.dataset.layouts.reader import Context
from voicekiln.dataset.limits import MAX_LINE_CHARACTERS
from voicekiln.text.characters import tidy_text

_TIME = r'"?(\d{1,9}(?:[.,]\d{1,20})?(?:[eE][-+]?\d\d?)?)"?'
_DECIMAL = r'"?(\d{1,9}\.\d{1,20})"?'
# Editors turn tabs into spaces, and spreadsheets into commas or semicolons.
_LABELS = [
    re.compile(rf"\s*{_TIME} *[\t;] *{_TIME} *(?:[\t;](.*))?"),
    re.compile(rf"\s*{_DECIMAL}(?:,| +){_DECIMAL}(?:[, ](.*))?"),
]
_AUTOMATIC_NAME = re.compile(r"((sound|label|silence)\s*)?\d+", re.IGNORECASE)


def holds_labels(lines: list[str]) -> bool:
    sample = [line for line in lines[:200] if line.strip() and not line.startswith("\\")]
    return sum(_label(line) is not None for line in sample) * 2 >= max(len(sample), 1)


def read(file: File, audio: File, context: Context) -> Reading:
    reading = Reading("audacity")
    for row in rows_of(context.text(file).lines, "\t", lambda line: _label(line) is not None):
        number, line = row.line, "\t".join(row.cells).replace("\n", " ")
        if not line.strip(" \t;,") or line.lstrip().startswith("\\"):  # a backslash leads the label's frequencies
            continue
        source = f"{file.name}:{number}"
        if len(line) > MAX_LINE_CHARACTERS:
            reading.reject(source, LONG_LINE)
        elif not (label := _label(line)):
            reading.reject(source, "the line is not a label: write start, end and text with tabs between")
        elif (end := parse_seconds(label[2])) <= (start := parse_seconds(label[1])):
            reading.reject(source, "the label marks a point, not a stretch: select the speech before adding it")
        else:
            text = tidy_text(unquote((label[3] or "").rstrip("\t;")))
            text = None if text and _AUTOMATIC_NAME.fullmatch(text) else text
            reading.entries.append(Entry((source,), audio, text, start=start, end=end))
    return reading


def _label(line: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(line) for pattern in _LABELS)), None)
