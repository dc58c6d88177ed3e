"""A document as the passages that a voice is given, with the pause after each."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import Enum

from voicekiln.text.characters import has_words, plain_characters
from voicekiln.text.languages import family_of
from voicekiln.text.markup import Block, blocks
from voicekiln.text.normalize import has_speech, written_out
from voicekiln.text.respelling import respell
from voicekiln.text.scripts import set_aside_foreign
from voicekiln.text.sentences import LONGEST_PASSAGE, divide, sentences
from voicekiln.text.tags import unbracketed, without_cues, without_note_numbers
from voicekiln.text.typesetting import with_plain_figures, with_plain_marks


class Pause(Enum):
    CLAUSE = 0.15
    SENTENCE = 0.3
    LINE = 0.45
    PARAGRAPH = 0.75
    HEADING = 1.1
    SCENE = 1.6

    @property
    def seconds(self) -> float:
        return self.value


@dataclass(frozen=True)
class Passage:
    written: str  # without markup; empty for the rest of a sentence that grew long when it was written out
    spoken: str  # empty if all of it is left out
    pause: Pause  # after it
    heading: int = 0  # its level, if it is one
    left_out: tuple[str, ...] = ()  # the words of `written` that the voice cannot read


def passages(
    text: str, language: str, pronunciations: Mapping[str, str] | None = None, *, any_script: bool = True
) -> list[Passage]:
    """One for each sentence or heading of plain text, Markdown or HTML; several for one over `LONGEST_PASSAGE`."""
    return passages_of(blocks(text), language, pronunciations or {}, any_script)


def passages_of(
    read: Iterable[Block], language: str, pronunciations: Mapping[str, str], any_script: bool
) -> list[Passage]:
    found: list[Passage] = []

    def pause_at_least(pause: Pause) -> None:
        if found and found[-1].pause.seconds < pause.seconds:
            found[-1] = replace(found[-1], pause=pause)

    for block in read:
        for line in map(without_note_numbers, block.lines):
            for sentence in [line] if block.heading else sentences(line, language):
                for written in divide(sentence):
                    spoken, left_out = spoken_form(written, language, pronunciations, any_script, bool(block.heading))
                    first, *rest = list(filter(has_words, divide(spoken))) or [""]
                    if first or left_out:
                        found.append(Passage(written, first, Pause.CLAUSE, block.heading, left_out))
                        found += [Passage("", piece, Pause.CLAUSE, block.heading) for piece in rest]
                pause_at_least(Pause.SENTENCE)
            pause_at_least(Pause.LINE)
        pause_at_least(Pause.SCENE if block.ends_scene else Pause.HEADING if block.heading else Pause.PARAGRAPH)
    return _attach_cues(found) or (found if any_script else [])  # Bark can perform a cue alone


def spoken_form(
    written: str, language: str, pronunciations: Mapping[str, str], any_script: bool, is_heading: bool
) -> tuple[str, tuple[str, ...]]:
    """What a voice is given for a sentence without markup, and the words that are left out of that."""
    text = with_plain_marks(unbracketed(respell(plain_characters(written), pronunciations)), is_heading)
    own, foreign = (text, []) if any_script else set_aside_foreign(text, family_of(language))
    spoken = with_plain_figures(written_out(own, language))
    if foreign and not any(map(str.isalpha, without_cues(own))):  # its numbers would mean nothing by themselves
        return "", tuple(without_cues(written).split())
    return spoken if has_words(spoken) else "", tuple(foreign)


def caption(written: str, left_out: Iterable[str]) -> str:
    """The words of a passage that are heard, as they were written."""
    heard = without_cues(written)
    for word in sorted(left_out, key=len, reverse=True):
        heard = heard.replace(word, " ")
    return written if heard == written else re.sub(r" (?=[,.;:!?](?: |$))", "", " ".join(heard.split()))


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


def _attach_cues(found: list[Passage]) -> list[Passage]:
    """A passage of only cues, such as "[laughs]", joins its neighbour: by itself most voices would refuse it."""

    def is_cue(passage: Passage) -> bool:
        return bool(passage.spoken) and not has_speech(passage.spoken)

    kept: list[Passage] = []
    for passage in found:
        joins = kept and kept[-1].spoken and passage.spoken and (is_cue(passage) or is_cue(kept[-1]))
        if joins and len(kept[-1].spoken) + len(passage.spoken) < LONGEST_PASSAGE:
            kept[-1] = _merged(kept[-1], passage)
        else:
            kept.append(passage)
    return [passage for passage in kept if not is_cue(passage)]


def _merged(first: Passage, second: Passage) -> Passage:
    written, spoken = f"{first.written} {second.written}".strip(), f"{first.spoken} {second.spoken}"
    pause = max(first.pause, second.pause, key=lambda pause: pause.seconds)
    return Passage(written, spoken, pause, first.heading or second.heading, first.left_out + second.left_out)
