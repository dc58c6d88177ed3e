"""A document as the passages that a voice is given, with the pause after each."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum

from voicekiln.text.characters import has_words, plain_characters
from voicekiln.text.directions import NARRATOR, Directions, checked_pause, with_dialogue_marked
from voicekiln.text.languages import family_of
from voicekiln.text.markup import Block, blocks
from voicekiln.text.normalize import has_speech, written_out
from voicekiln.text.respelling import respell
from voicekiln.text.scripts import set_aside_foreign
from voicekiln.text.sentences import LONGEST_PASSAGE, divide, ends_sentence, sentences
from voicekiln.text.tags import unbracketed, without_cues, without_note_numbers
from voicekiln.text.typesetting import with_plain_figures, with_plain_marks

_LEADING_MARK = re.compile(r"[,;:.!?]+(?: |$)")  # after a direction, it belongs to the words before that


class Pause(Enum):
    CLAUSE = 0.15
    DASH = 0.25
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
    voice: str = NARRATOR
    hold_s: float | None = None  # a pause that the text asks for, in place of `pause` and at any speed
    lead_s: float = 0  # likewise, before the first passage


@dataclass(frozen=True)
class Reader:
    """What a voice's reading of a text depends on."""

    language: str
    pronunciations: Mapping[str, str]
    any_script: bool

    def spoken_form(self, written: str, is_heading: bool) -> tuple[str, tuple[str, ...]]:
        """What the voice is given for a sentence without markup, and the words that are left out of that."""
        text = with_plain_marks(unbracketed(respell(plain_characters(written), self.pronunciations)), is_heading)
        own, foreign = (text, []) if self.any_script else set_aside_foreign(text, family_of(self.language))
        spoken = with_plain_figures(written_out(own, self.language))
        if foreign and not any(map(str.isalpha, without_cues(own))):  # its numbers would mean nothing by themselves
            return "", tuple(without_cues(written).split())
        return spoken if has_words(spoken) else "", tuple(foreign)


def passages(
    text: str, language: str, pronunciations: Mapping[str, str] | None = None, *, any_script: bool = True
) -> list[Passage]:
    """One for each sentence or heading of plain text, Markdown or HTML; several for one over `LONGEST_PASSAGE`."""
    return passages_of(blocks(text), {NARRATOR: Reader(language, pronunciations or {}, any_script)}, Directions())


def passages_of(read: Iterable[Block], readers: Mapping[str, Reader], directions: Directions) -> list[Passage]:
    """`readers` go by the voices' names. A direction divides its sentence."""
    found: list[Passage] = []
    lead_s = 0.0

    def pause_at_least(pause: Pause) -> None:
        if found and found[-1].pause.seconds < pause.seconds:
            found[-1] = replace(found[-1], pause=pause)

    def hold(seconds: float) -> None:
        nonlocal lead_s
        place = next((place for place in reversed(range(len(found))) if has_speech(found[place].spoken)), None)
        if place is None:
            lead_s = checked_pause(lead_s + seconds)
        else:
            found[place] = replace(found[place], hold_s=checked_pause((found[place].hold_s or 0) + seconds))

    for block in read:
        lines = [without_note_numbers(line) for line in block.lines]
        for line in with_dialogue_marked(lines) if directions.dialogue and not block.heading else lines:
            for piece in directions.follow(line):
                if isinstance(piece, float):
                    hold(piece)
                    continue
                reader = readers.get(directions.voice, readers[NARRATOR])
                words = piece.strip()
                if found and piece != line and (mark := _LEADING_MARK.match(words)):
                    pause_at_least(Pause.SENTENCE if ends_sentence(mark[0], "") else Pause.CLAUSE)
                    words = words[mark.end() :]
                for place, sentence in enumerate([words] if block.heading else sentences(words, reader.language)):
                    pause_at_least(Pause.SENTENCE if place else Pause.CLAUSE)
                    found += _passages_in(sentence, block.heading, reader, directions.voice)
                pause_at_least(Pause.SENTENCE if ends_sentence(words, "") else Pause.CLAUSE)
            pause_at_least(Pause.LINE)
        pause_at_least(Pause.SCENE if block.ends_scene else Pause.HEADING if block.heading else Pause.PARAGRAPH)
    found = _attach_cues(found) or (found if readers[NARRATOR].any_script else [])  # Bark can perform a cue alone
    if lead_s and (first := next((place for place, each in enumerate(found) if each.spoken), None)) is not None:
        found[first] = replace(found[first], lead_s=lead_s)
    return found


def _passages_in(sentence: str, heading: int, reader: Reader, voice: str) -> Iterator[Passage]:
    for written in divide(sentence):
        spoken, left_out = reader.spoken_form(written, bool(heading))
        first, *rest = list(filter(has_words, divide(spoken))) or [""]
        if first or left_out:
            yield Passage(written, first, Pause.CLAUSE, heading, left_out, voice)
            yield from (Passage("", piece, Pause.CLAUSE, heading, voice=voice) for piece in rest)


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
        if last and last.pause is Pause.SENTENCE and _can_merge(last, passage):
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
        if joins and _can_merge(kept[-1], passage):
            kept[-1] = _merged(kept[-1], passage)
        else:
            kept.append(passage)
    return [passage for passage in kept if not is_cue(passage)]


def _can_merge(first: Passage, second: Passage) -> bool:
    is_divided = first.hold_s is not None or first.voice != second.voice
    return not is_divided and len(first.spoken) + len(second.spoken) < LONGEST_PASSAGE


def _merged(first: Passage, second: Passage) -> Passage:
    written, spoken = f"{first.written} {second.written}".strip(), f"{first.spoken} {second.spoken}"
    pause = max(first.pause, second.pause, key=lambda pause: pause.seconds)
    heading, left_out = first.heading or second.heading, first.left_out + second.left_out
    return Passage(written, spoken, pause, heading, left_out, first.voice, second.hold_s, first.lead_s)
