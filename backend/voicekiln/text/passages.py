"""A document as the passages that a voice is given, with the pause after each."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import Enum

from voicekiln.text.characters import has_words, plain_characters, scripts_of
from voicekiln.text.markup import blocks
from voicekiln.text.normalize import has_speech, written_out
from voicekiln.text.respelling import respell
from voicekiln.text.sentences import LONGEST_PASSAGE, divide, sentences


class Pause(Enum):
    CLAUSE = 0.15
    SENTENCE = 0.3
    LINE = 0.45
    PARAGRAPH = 0.75
    HEADING = 1.1

    @property
    def seconds(self) -> float:
        return self.value


@dataclass(frozen=True)
class Passage:
    written: str  # without markup, for subtitles
    spoken: str
    pause: Pause  # after it
    heading: int = 0  # its level, if it is one


def passages(text: str, language: str, pronunciations: Mapping[str, str] | None = None) -> list[Passage]:
    """One for each sentence or heading of plain text, Markdown or HTML; several for one over `LONGEST_PASSAGE`."""
    found: list[Passage] = []

    def pause_at_least(pause: Pause) -> None:
        if found and found[-1].pause.seconds < pause.seconds:
            found[-1] = replace(found[-1], pause=pause)

    for block in blocks(text):
        for line in block.lines:
            for sentence in [line] if block.heading else sentences(line):
                for written in divide(sentence):
                    spoken = written_out(respell(plain_characters(written), pronunciations or {}), language)
                    first, *rest = divide(spoken)
                    pieces = [(written, first), *(("", piece) for piece in rest)]
                    found += [Passage(*piece, Pause.CLAUSE, block.heading) for piece in pieces if has_words(piece[1])]
                pause_at_least(Pause.SENTENCE)
            pause_at_least(Pause.LINE)
        pause_at_least(Pause.HEADING if block.heading else Pause.PARAGRAPH)
    return _attach_unreadable(found)


def joined(found: Iterable[Passage]) -> list[Passage]:
    """The sentences of a line together, as far as they fit: a language model speaks very short texts badly."""
    merged: list[Passage] = []
    for passage in found:
        last = merged[-1] if merged else None
        if last and last.pause is Pause.SENTENCE and len(last.spoken) + len(passage.spoken) < LONGEST_PASSAGE:
            merged[-1] = _merged(last, passage)
        else:
            merged.append(passage)
    return merged


def _attach_unreadable(found: list[Passage]) -> list[Passage]:
    """A passage of only tags, or only in another script, joins its neighbour: by itself a voice would refuse it."""
    lengths: Counter[str] = Counter()
    for passage in found:
        lengths.update(dict.fromkeys(scripts_of(passage.spoken), len(passage.spoken)))
    usual = {"Latin", *(script for script, _ in lengths.most_common(1))}

    def is_unreadable(passage: Passage) -> bool:
        own = scripts_of(passage.spoken)
        return not has_speech(passage.spoken) or bool(own and not own & usual)

    kept = found[:1]
    for passage in found[1:]:
        fits = len(kept[-1].spoken) + len(passage.spoken) < LONGEST_PASSAGE
        if fits and (is_unreadable(passage) or is_unreadable(kept[-1])):
            kept[-1] = _merged(kept[-1], passage)
        elif has_speech(passage.spoken):
            kept.append(passage)
    return kept


def _merged(first: Passage, second: Passage) -> Passage:
    written, spoken = f"{first.written} {second.written}".strip(), f"{first.spoken} {second.spoken}"
    pause = max(first.pause, second.pause, key=lambda pause: pause.seconds)
    return Passage(written, spoken, pause, first.heading or second.heading)
