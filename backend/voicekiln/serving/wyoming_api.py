"""The Wyoming protocol, by which Home Assistant asks for speech."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import aclosing, suppress
from importlib.metadata import version
from typing import Any

from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, async_read_event
from wyoming.info import Attribution, Describe, Info, TtsProgram, TtsVoice
from wyoming.ping import Ping, Pong
from wyoming.server import AsyncEventHandler
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeStopped, SynthesizeVoice

from voicekiln.audio.encode import to_pcm16
from voicekiln.serving.service import (
    MOST_REQUEST_BYTES,
    PATIENCE_S,
    SpeechService,
    TooLong,
    UnknownVoice,
    explain,
)
from voicekiln.speaking.pronunciations import saved_pronunciations
from voicekiln.speaking.streaming import with_short_opening
from voicekiln.speaking.synthesize import Utterance, utterances
from voicekiln.speaking.text import MOST_CHARACTERS
from voicekiln.speaking.voices import NamedVoice
from voicekiln.text.languages import family_of
from voicekiln.text.passages import passages

CHUNK_BYTES = 4096
SILENT_RATE = 16_000  # for the answer to a text with nothing to say
MAKER = Attribution("Voicekiln", "")
_NEW_SENTENCE = re.compile(r"[.!?…。！？।؟\n]\W*\w+\W*\Z")


async def handle_connection(service: SpeechService, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    handler = _Handler(service, _LimitedReader(reader), writer)
    with suppress(ConnectionError, EOFError, TimeoutError):
        try:
            await handler.run()
        except Exception as error:  # from reading what is no event; the connection is closed by now
            explain(error)


class _LimitedReader:
    """The library would read as many bytes as an event's header announces."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader, self.readline = reader, reader.readline

    async def readexactly(self, length: int) -> bytes:
        if length > MOST_REQUEST_BYTES:
            raise TooLong
        return await self._reader.readexactly(length)


class GrowingText:
    """A text that arrives in pieces. All of it is read each time, since markup and "Dr." reach across them."""

    def __init__(self, language: str, pronunciations: dict[str, str]) -> None:
        self._language, self._pronunciations = language, pronunciations
        self._text = ""
        self._given = 0  # letters and digits, not sentences: what follows can change how lines are joined

    def add(self, piece: str, *, last: bool = False) -> list[Utterance]:
        """The sentences that are now complete."""
        self._text += piece
        if len(self._text) > MOST_CHARACTERS:
            raise TooLong
        if not last and not _NEW_SENTENCE.search(self._text[-len(piece) - 20 :]) and len(piece) < 20:
            return []
        found = utterances(passages(self._text, self._language, self._pronunciations))
        ready, opening, passed = [], not self._given, 0
        for utterance in found if last else found[:-1]:
            places = [place for place, character in enumerate(utterance.text) if character.isalnum()]
            if (done := self._given - passed) < len(places):
                ready.append(utterance._replace(text=utterance.text[places[done] if done > 0 else 0 :]))
            passed += len(places)
        self._given = max(self._given, passed)
        return with_short_opening(ready) if opening else ready


class _Handler(AsyncEventHandler):
    def __init__(self, service: SpeechService, reader: Any, writer: asyncio.StreamWriter) -> None:
        super().__init__(reader, writer)
        self.service = service
        self._started = False

    async def handle_event(self, event: Event) -> bool:
        try:
            if Describe.is_type(event.type):
                await self._send(await asyncio.to_thread(self._info))
            elif Ping.is_type(event.type):
                await self._send(Pong(Ping.from_event(event).text))
            elif Synthesize.is_type(event.type) or SynthesizeStart.is_type(event.type):
                with self.service.admitted():
                    await self._synthesize(event)
        except (ConnectionError, EOFError, TimeoutError):
            return False
        except Exception as error:
            await self._send(Error(explain(error), type(error).__name__))
            return False
        return True

    async def _synthesize(self, event: Event) -> None:
        streamed, self._started = SynthesizeStart.is_type(event.type), False
        voice = await asyncio.to_thread(self._choose, SynthesizeStart.from_event(event).voice or SynthesizeVoice())
        text = GrowingText(voice.run.language, await asyncio.to_thread(saved_pronunciations, voice.run.project))
        # Within a stream, "synthesize" repeats the whole text for servers that cannot stream.
        while streamed and not SynthesizeStop.is_type((event := await self._next_event()).type):
            if SynthesizeChunk.is_type(event.type):
                await self._speak(voice, await asyncio.to_thread(text.add, SynthesizeChunk.from_event(event).text))
        rest = "" if streamed else Synthesize.from_event(event).text
        await self._speak(voice, await asyncio.to_thread(text.add, rest, last=True))
        await self._start(SILENT_RATE)
        await self._send(AudioStop())
        if streamed:
            await self._send(SynthesizeStopped())

    async def _speak(self, voice: NamedVoice, spoken: Sequence[Utterance]) -> None:
        if not spoken:
            return
        async with aclosing(self.service.speak(voice, spoken)) as pieces:
            async for samples, rate in pieces:
                await self._start(rate)
                data = to_pcm16(samples).tobytes()
                for start in range(0, len(data), CHUNK_BYTES):
                    await self._send(AudioChunk(rate, 2, 1, data[start : start + CHUNK_BYTES]))

    async def _start(self, rate: int) -> None:
        if not self._started:
            self._started = True
            await self._send(AudioStart(rate, 2, 1))

    async def _send(self, message: Any) -> None:
        await asyncio.wait_for(self.write_event(message.event()), PATIENCE_S)

    async def _next_event(self) -> Event:
        if not (event := await asyncio.wait_for(async_read_event(self.reader), PATIENCE_S)):
            raise EOFError
        return event

    def _choose(self, wanted: SynthesizeVoice) -> NamedVoice:
        """Home Assistant may give only a language, or nothing."""
        if wanted.name:
            return self.service.find(wanted.name)
        family = re.split("[-_]", wanted.language or "")[0]
        for voice in self.service.voices().values():
            if family in ("", family_of(voice.run.language)):
                return voice
        raise UnknownVoice(f"No project has an exported voice{f' in the language {family}' * bool(family)}. Train one.")

    def _info(self) -> Info:
        voices = [
            TtsVoice(name, MAKER, True, description=name, version=None, languages=[voice.run.language])
            for name, voice in self.service.voices().items()
        ]
        about = "Voices trained with Voicekiln"
        program = TtsProgram(
            "Voicekiln", MAKER, True, about, version("voicekiln"), voices, supports_synthesize_streaming=True
        )
        return Info(tts=[program])
