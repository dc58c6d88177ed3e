"""SRT and WebVTT, including automatic captions, which show each line twice as they scroll."""

import html
import re
from collections.abc import Iterator

from voicekiln.dataset.files import File
from voicekiln.dataset.layouts.entries import BadFile, BadRow, Entry, Reading, parse_seconds
from voicekiln.dataset.layouts.reader import Context
from voicekiln.dataset.limits import MAX_LINE_CHARACTERS
from voicekiln.dataset.rejections import Kind
from voicekiln.dataset.text import plain_words
from voicekiln.text.characters import tidy_text

SUFFIXES = (".srt", ".vtt")
_TIMES = re.compile(r"\s*(\S{1,20}?)\s*(?:--?|[–—])>\s*(\S*)")
_MARKUP = re.compile(r"</?[A-Za-z\d][^<>]{0,200}>|\{\\[^{}]{0,200}\}")
_NOT_SPEECH = re.compile(r"\[[^\[\]]{0,80}\]|\([A-Z ]{3,40}\)|^\([^()]{0,40}\)$|[♪♫][^♪♫]*[♪♫]?")
_VOICE = re.compile(r"<v(?:\.[\w.-]{1,80})?\s+([^<>]{1,80})>")
_FLASH_S = 0.05


def read(file: File, audio: File, context: Context) -> Reading:
    reading = Reading("subtitles")
    cues = list(_cues(context.text(file).lines))
    if not cues:
        raise BadFile("it holds no subtitles with times such as 00:00:01,000 --> 00:00:03,500")
    shown: list[str] = []
    shown_until = -1.0
    for number, times, written in cues:
        source = f"{file.name}:{number}"
        try:
            start, end = parse_seconds(times[1]), parse_seconds(times[2])
            if end <= start:
                raise BadRow("the subtitle ends no later than it starts: correct its times")
            if sum(map(len, written)) > MAX_LINE_CHARACTERS:
                raise BadRow(f"the subtitle is over the limit of {MAX_LINE_CHARACTERS:,} characters")
        except BadRow as problem:
            reading.reject(source, str(problem))
            continue
        lines = [spoken for line in written if (spoken := _spoken(line))]
        scrolled = start <= shown_until + _FLASH_S and (len(lines) > 1 or len(shown) > 1 or end - start < _FLASH_S)
        fresh = lines[1:] if scrolled and lines and lines[:1] == shown[-1:] else lines
        shown, shown_until = lines, end
        if fresh:
            voices = dict.fromkeys(_VOICE.findall(" ".join(written)))
            speaker = " and ".join(voices) or None
            reading.entries.append(Entry((source,), audio, " ".join(fresh), speaker, None, start, end, is_cue=True))
        elif lines:
            reading.reject(source, "the subtitle repeats the one before", Kind.DUPLICATE)
        else:
            reading.reject(source, "the subtitle has no speech", Kind.NO_SPEECH)
    return reading


def _cues(lines: list[str]) -> Iterator[tuple[int, re.Match[str], list[str]]]:
    """Each cue's line number, times and lines of text."""
    starts = [(index, times) for index, line in enumerate(lines) if (times := _TIMES.match(line)) and ":" in times[1]]
    for (index, times), (following, _) in zip(starts, [*starts[1:], (len(lines), None)], strict=False):
        body = lines[index + 1 : following]
        while body and not body[-1].strip() and following < len(lines) and body[-1] == "" and len(body) > 1:
            if not body[-2].strip().isdigit() or len(body) < 3 or body[-3].strip():
                break
            body.pop()  # a file whose every line is followed by a blank one
        # The line above the next times is its counter or name, if a blank line sets it apart.
        named = following < len(lines) and body and body[-1].strip()
        if named and (body[-1].strip().isdigit() or (len(body) > 1 and not body[-2].strip())):
            body.pop()
        blocks = re.split(r"\n\s*\n", "\n".join(body).strip())
        spoken = [block for place, block in enumerate(blocks) if not (place and re.match("NOTE|STYLE|REGION", block))]
        yield index + 1, times, "\n".join(spoken).split("\n")


def _spoken(line: str) -> str | None:
    text = _NOT_SPEECH.sub(" ", html.unescape(_MARKUP.sub("", line)).strip())
    text = re.sub(r"^\s*(?:[-–—]\s*|>>+\s*)?(?:[A-Z][A-Z .]{1,20}:\s)?", "", text)
    return tidy_text(text) if plain_words(text) else None
