"""Timed transcripts of one recording: Praat's TextGrid, Whisper's JSON and Audacity's labels."""

import re
from typing import Any, NamedTuple

from voicekiln.audio.decode import stated_seconds
from voicekiln.dataset.files import File
from voicekiln.dataset.layouts.delimited import LONG_LINE, rows_of, unquote
from voicekiln.dataset.layouts.entries import BadFile, Entry, Reading, parse_seconds
from voicekiln.dataset.layouts.manifests import parse_json
from voicekiln.dataset.layouts.reader import Context, split_of
from voicekiln.dataset.limits import MAX_CLIP_S, MAX_LINE_CHARACTERS
from voicekiln.text.characters import has_words, tidy_text

_SILENCE = re.compile(r"sil|sp|spn|pau|<[^<>]*>|\{[^{}]*\}|\[[^\[\]]*\]")
_NOT_WORDS_TIER = re.compile(r"phon|syll|tone|tobi|break|\bipa\b|\bpos\b|gloss|transla|comment|note|^(mau|kan)", re.I)
_WORDS_TIER = re.compile(r"sent|utt|text|transcri|ort|phrase|word", re.I)
_PHRASE_GAP_S = 0.2
_TIME = r'"?(\d{1,9}(?:[.,]\d{1,20})?(?:[eE][-+]?\d\d?)?)"?'
_DECIMAL = r'"?(\d{1,9}\.\d{1,20})"?'
# Editors turn tabs into spaces, and spreadsheets into commas or semicolons.
_LABELS = [
    re.compile(rf"\s*{_TIME} *[\t;] *{_TIME} *(?:[\t;](.*))?"),
    re.compile(rf"\s*{_DECIMAL}(?:,| +){_DECIMAL}(?:[, ](.*))?"),
]
_AUTOMATIC_NAME = re.compile(r"((sound|label|silence)\s*)?\d+", re.IGNORECASE)


class Interval(NamedTuple):
    start: float
    end: float
    text: str


def read_textgrid(file: File, audio: File, context: Context) -> Reading:
    from praatio.utilities import errors, textgrid_io

    try:
        grid = textgrid_io.parseTextgridStr("\n".join(context.text(file).lines) + "\n", includeEmptyIntervals=False)
        tiers = {
            tier["name"]: _spoken([Interval(float(start), float(end), label) for start, end, label in tier["entries"]])
            for tier in grid["tiers"]
            if tier["class"] == "IntervalTier" and not _NOT_WORDS_TIER.search(tier["name"])
        }
    except (errors.PraatioException, ValueError, LookupError, TypeError) as error:
        raise BadFile("it is not a whole TextGrid: save it again from Praat as a text file") from error
    if not (names := [name for name, intervals in tiers.items() if intervals]):
        raise BadFile("it has no interval tier of words or sentences")
    named = [name for name in names if _WORDS_TIER.search(name)]
    best = max(named or names, key=lambda name: sum(len(each.text) for each in tiers[name]) / len(tiers[name]))
    reading = _reading("textgrid", file, audio, _phrases(tiers[best]))
    if len(names) > 1:
        reading.notes.append(f'Where a TextGrid has several tiers, the text was taken from "{best}".')
    return reading


def read_whisper(file: File, audio: File, context: Context) -> Reading:
    """Also whisper.cpp's and the transformers pipeline's."""
    result = parse_json(context.text(file).content)
    result = result if isinstance(result, dict) else {"segments": result}
    listed = (result.get(key) for key in ("segments", "transcription", "chunks"))
    try:
        intervals = _spoken([_interval(each) for each in next((x for x in listed if isinstance(x, list)), [])])
    except (LookupError, TypeError, ValueError, OverflowError):
        intervals = []
    if intervals:
        return _reading("whisper", file, audio, intervals)
    if isinstance(text := result.get("text"), str) and has_words(text):
        return Reading("whisper", [_whole(audio, text)])
    raise BadFile('it is not a transcript with "text" or "segments", as Whisper writes them')


def _interval(segment: dict[str, Any]) -> Interval:
    if "offsets" in segment:
        start, end = segment["offsets"]["from"] / 1000, segment["offsets"]["to"] / 1000
    else:
        start, end = segment["timestamp"] if "timestamp" in segment else (segment["start"], segment["end"])
    return Interval(float(start), float(end), segment["text"])


def _spoken(intervals: list[Interval]) -> list[Interval]:
    tidied = (each._replace(text=tidy_text(each.text) or "") for each in intervals)
    spoken = [each for each in tidied if has_words(each.text) and not _SILENCE.fullmatch(each.text)]
    if not all(0 <= each.start <= each.end < 1e9 for each in spoken):
        raise ValueError("impossible times")
    return spoken


def _phrases(intervals: list[Interval]) -> list[Interval]:
    """A forced aligner's words, joined between their pauses."""
    if any(" " in each.text for each in intervals):
        return intervals
    phrases = intervals[:1]
    for word in intervals[1:]:
        if word.start - phrases[-1].end < _PHRASE_GAP_S:
            phrases[-1] = Interval(phrases[-1].start, word.end, f"{phrases[-1].text} {word.text}")
        else:
            phrases.append(word)
    return phrases


def _reading(layout: str, file: File, audio: File, intervals: list[Interval]) -> Reading:
    if (stated_seconds(audio.path) or 0) <= MAX_CLIP_S:
        return Reading(layout, [_whole(audio, " ".join(each.text for each in intervals))])
    cues = [
        Entry((f"{file.name}:{number}",), audio, text, None, split_of(audio), start, end, is_cue=True)
        for number, (start, end, text) in enumerate(intervals, 1)
    ]
    return Reading(layout, cues)


def _whole(audio: File, text: str) -> Entry:
    return Entry((audio.name,), audio, tidy_text(text), split=split_of(audio))


def holds_labels(lines: list[str]) -> bool:
    sample = [line for line in lines[:200] if line.strip() and not line.startswith("\\")]
    return sum(_label(line) is not None for line in sample) * 2 >= max(len(sample), 1)


def read_labels(file: File, audio: File, context: Context) -> Reading:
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
