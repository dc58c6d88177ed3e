"""From the text that a client sends, whole or in pieces, to what a voice is given and what it leaves out."""

import logging
import re

from voicekiln.errors import InputError
from voicekiln.speaking.pronunciations import saved_pronunciations
from voicekiln.speaking.streaming import with_short_opening
from voicekiln.speaking.synthesize import Utterance, utterances
from voicekiln.speaking.text import MOST_CHARACTERS, reading
from voicekiln.speaking.voices import NamedVoice

_NEW_SENTENCE = re.compile(r"[.!?…。！？।؟\n]\W*\w+\W*\Z")
_UNFINISHED_TAG = re.compile(
    r"(?:\[[^\[\]]{0,30}|<[^<>]{0,80})\Z"
)  # it may be a pause, which its sentence must wait for
# A language model's reasoning, which some clients pass on with its reply.
_REASONING = re.compile(r"^[ \t]*<(?P<tag>think|thinking)>.*?(?:(?P<end></(?P=tag)>)|\Z)", re.MULTILINE | re.DOTALL)

log = logging.getLogger("voicekiln")


class TooLong(InputError):
    def __init__(self) -> None:
        super().__init__(f"A request can hold {MOST_CHARACTERS:,} characters at most. Send the text in parts.")


class Unreadable(InputError):
    """The text has words, and the voice can read none of them."""


class RequestText:
    """All of it is read each time that it grows, since markup and "Dr." reach across the pieces."""

    def __init__(self, voice: NamedVoice) -> None:
        self.left_out: list[str] = []  # known once the text is whole
        self._voice, self._pronunciations = voice, saved_pronunciations(voice.run.project)
        self._text = ""
        self._given = 0  # letters and digits, not sentences: what follows can change how lines are joined

    def add(self, piece: str, *, last: bool = False) -> list[Utterance]:
        """The sentences that are now complete."""
        self._text += piece
        if len(self._text) > MOST_CHARACTERS:
            raise TooLong
        if not last and not _NEW_SENTENCE.search(self._text[-len(piece) - 20 :]) and len(piece) < 20:
            return []
        reply = _REASONING.sub(lambda block: block[0] if last and not block["end"] else "", self._text)
        reply = reply if last else _UNFINISHED_TAG.sub("", reply)
        found = reading(reply, self._voice, self._pronunciations)
        if last and found.warning:
            if not found.passages:
                raise Unreadable(found.warning)
            self.left_out = found.left_out
            log.warning("%r", found.warning)  # escaped, as it quotes the client
        spoken = utterances(found.passages)
        return self._not_yet_given(spoken if last else spoken[:-1])

    def _not_yet_given(self, spoken: list[Utterance]) -> list[Utterance]:
        ready, opening, passed = [], not self._given, 0
        for utterance in spoken:
            places = [place for place, character in enumerate(utterance.text) if character.isalnum()]
            if (done := self._given - passed) < len(places):
                ready.append(utterance._replace(text=utterance.text[places[done] if done > 0 else 0 :]))
            passed += len(places)
        self._given = max(self._given, passed)
        return with_short_opening(ready) if opening else ready
