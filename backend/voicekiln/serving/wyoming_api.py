"""The Wyoming protocol, by which Home Assistant asks for speech."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, closing, suppress
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, async_read_event, async_write_event
from wyoming.info import Attribution, Describe, Info, TtsProgram, TtsVoice
from wyoming.ping import Ping, Pong
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeStopped

from voicekiln.audio.encode import to_pcm16
from voicekiln.errors import InputError
from voicekiln.serving.request_text import RequestText, TooLong
from voicekiln.serving.service import (
    ARRIVAL_S,
    MOST_REQUEST_BYTES,
    PATIENCE_S,
    SpeechService,
    Stalled,
    explain,
    served_voices,
    spellings,
)
from voicekiln.speaking.synthesize import Utterance
from voicekiln.speaking.voices import NamedVoice
from voicekiln.text.characters import without_controls
from voicekiln.validation import checked

CHUNK_BYTES = 4096
MAKER = Attribution("Voicekiln", "")


class Malformed(InputError):
    def __init__(self) -> None:
        super().__init__(
            'That is not a Wyoming event, which is a line of JSON such as {"type": "describe"}. '
            "For OpenAI's speech API, use the other port."
        )


class _Voice(BaseModel):
    name: str | None = None
    language: str | None = None


class _Choice(BaseModel):
    voice: _Voice | None = None


class _Ping(BaseModel):
    text: str | None = None


class _Text(BaseModel):
    text: str


async def handle_connection(service: SpeechService, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    connection = _Connection(service, reader, writer)
    with closing(writer), suppress(ConnectionError, EOFError, TimeoutError):
        try:
            while True:
                await connection.answer(await _next_event(reader))
        except (ConnectionError, EOFError, TimeoutError):
            return
        except Exception as error:
            await connection.send(Error(without_controls(explain(error)), type(error).__name__))


async def _next_event(reader: asyncio.StreamReader, patience_s: float | None = None) -> Event:
    """A client may stay connected between requests, but not stop in the middle of one."""
    try:
        begun: Any = _BegunEvent(await asyncio.wait_for(reader.readexactly(1), patience_s), reader)
        event = await asyncio.wait_for(async_read_event(begun), ARRIVAL_S)
    except TimeoutError:
        raise Stalled from None
    except (AttributeError, KeyError, RecursionError, TypeError):  # the library takes any JSON for an event
        raise Malformed from None
    if not event or not isinstance(event.type, str):
        raise Malformed
    return event


class _BegunEvent:
    """A reader for the library, which would otherwise read as many bytes as the event's header announces."""

    def __init__(self, first_byte: bytes, reader: asyncio.StreamReader) -> None:
        self._first_byte, self._reader = first_byte, reader

    async def readline(self) -> bytes:
        return self._first_byte + await self._reader.readline()

    async def readexactly(self, length: int) -> bytes:
        if length > MOST_REQUEST_BYTES:
            raise TooLong
        return await self._reader.readexactly(length)


class _Connection:
    def __init__(self, service: SpeechService, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._service, self._reader, self._writer = service, reader, writer
        self._started = False

    async def answer(self, event: Event) -> None:
        if Describe.is_type(event.type):
            await self.send(await asyncio.to_thread(self._info))
        elif Ping.is_type(event.type):
            await self.send(Pong(without_controls(checked(_Ping, event.data or {}, "field").text or "") or None))
        elif Synthesize.is_type(event.type) or SynthesizeStart.is_type(event.type):
            with self._service.admitted():
                await self._synthesize(event)

    async def send(self, message: Any, left_out: Sequence[str] = ()) -> None:
        event = message.event()
        if left_out:  # the protocol has no warnings, and clients pass over fields that they do not know
            event.data["left_out"] = left_out
        await asyncio.wait_for(async_write_event(event, self._writer), PATIENCE_S)

    async def _synthesize(self, event: Event) -> None:
        streamed, self._started = SynthesizeStart.is_type(event.type), False
        voice = await asyncio.to_thread(self._choose, checked(_Choice, event.data or {}, "field").voice or _Voice())
        text = await asyncio.to_thread(RequestText, voice)
        # Within a stream, "synthesize" repeats the whole text for servers that cannot stream.
        while streamed and not SynthesizeStop.is_type((event := await _next_event(self._reader, PATIENCE_S)).type):
            if SynthesizeChunk.is_type(event.type) and (ready := await asyncio.to_thread(text.add, _text_of(event))):
                await self._speak(voice, ready)
        rest = await asyncio.to_thread(text.add, "" if streamed else _text_of(event), last=True)
        if rest or not self._started:
            await self._speak(voice, rest, text.left_out)
        await self.send(AudioStop(), text.left_out)
        if streamed:
            await self.send(SynthesizeStopped())

    async def _speak(self, voice: NamedVoice, spoken: Sequence[Utterance], left_out: Sequence[str] = ()) -> None:
        async with aclosing(self._service.speak(voice, spoken)) as pieces:
            async for samples, rate in pieces:
                if not self._started:
                    self._started = True
                    await self.send(AudioStart(rate, 2, 1), left_out)
                data = to_pcm16(samples).tobytes()
                for start in range(0, len(data), CHUNK_BYTES):
                    await self.send(AudioChunk(rate, 2, 1, data[start : start + CHUNK_BYTES]))

    def _choose(self, wanted: _Voice) -> NamedVoice:
        """Home Assistant may give only a language, or nothing."""
        if wanted.name or not wanted.language:
            return self._service.find(wanted.name)
        return self._service.find_in_language(wanted.language)

    def _info(self) -> Info:
        voices = [
            TtsVoice(name, MAKER, True, description=name, version=None, languages=spellings(voice.run.language))
            for name, voice in served_voices(self._service.library).items()
        ]
        about = "Voices trained with Voicekiln"
        program = TtsProgram(
            "Voicekiln", MAKER, True, about, version("voicekiln"), voices, supports_synthesize_streaming=True
        )
        return Info(tts=[program])


def _text_of(event: Event) -> str:
    return checked(_Text, event.data, "field").text
