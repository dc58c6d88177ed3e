"""SRT and WebVTT, including automatic captions, which show each line twice as they scroll."""

import html
import re
from collections import Counter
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
_LEAD_IN = re.compile(r"^\s*(?:[-–—]\s*|>>+\s*)?")
_LABEL = re.compile(r"\[?([^:：\[\]!?]{1,60}?)\]?(?::(?:\s|$)|：)")
_CAPITALS = re.compile(r"[A-Z][A-Z .]{1,20}")
_FEW_CUES = 4
_FLASH_S = 0.05


def read(file: File, audio: File, context: Context) -> Reading:
    reading = Reading("subtitles")
    found = list(cues(context.text(file).lines))
    if not found:
        raise BadFile("it holds no subtitles with times such as 00:00:01,000 --> 00:00:03,500")
    names, named = _speaker_names([[_plain(line) for line in written] for _, _, written in found]), None
    shown: list[str] = []
    shown_until = -1.0
    for number, times, written in found:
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
        lines, speakers = [], []
        for line in map(_plain, written):
            if (label := _LABEL.match(line)) and label[1] in names:  # it holds until the next name
                named, line = label[1], line[label.end() :]
            if spoken := _spoken(line):
                lines.append(spoken)
                speakers.append(named)
        scrolled = start <= shown_until + _FLASH_S and (len(lines) > 1 or len(shown) > 1 or end - start < _FLASH_S)
        fresh = lines[1:] if scrolled and lines and lines[:1] == shown[-1:] else lines
        shown, shown_until = lines, end
        if fresh:
            voices = _VOICE.findall(" ".join(written)) or filter(None, speakers[-len(fresh) :])
            speaker = " and ".join(dict.fromkeys(voices)) or None
            reading.entries.append(Entry((source,), audio, " ".join(fresh), speaker, None, start, end, is_cue=True))
        elif lines:
            reading.reject(source, "the subtitle repeats the one before", Kind.DUPLICATE)
        else:
            reading.reject(source, "the subtitle has no speech", Kind.NO_SPEECH)
    return reading


def cues(lines: list[str]) -> Iterator[tuple[int, re.Match[str], list[str]]]:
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


def _speaker_names(cues: list[list[str]]) -> set[str]:
    """The labels before a colon that say who speaks, as Zoom's do. A sentence may have a colon too."""
    labels = Counter(label[1] for lines in cues for line in lines if (label := _LABEL.match(line)))
    possible = {
        label
        for label, times in labels.items()
        if times > 1 or (len(label.split()) <= 4 and not any(word[0].islower() for word in label.split()))
    }
    opened = [bool((label := _LABEL.match(lines[0])) and label[1] in possible) for lines in cues]
    recur = len(possible) <= sum(labels[label] for label in possible) * 2 / 3
    take_turns = opened[0] and len(possible) > 1
    if (recur and (take_turns or sum(opened) * 2 > len(cues))) or (all(opened) and 1 < len(cues) <= _FEW_CUES):
        return possible
    return set(filter(_CAPITALS.fullmatch, labels))


def _plain(line: str) -> str:
    return _LEAD_IN.sub("", html.unescape(_MARKUP.sub("", line[: MAX_LINE_CHARACTERS + 1]))).strip()


def _spoken(line: str) -> str | None:
    text = _LEAD_IN.sub("", _NOT_SPEECH.sub(" ", line.strip()))
    label = _LABEL.match(text)  # after a sound, as in "[laughs] ANN: No."
    text = text[label.end() :] if label and _CAPITALS.fullmatch(label[1]) else text
    return tidy_text(text) if plain_words(text) else None
