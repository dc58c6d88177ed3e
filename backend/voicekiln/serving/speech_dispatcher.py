"""An output module for speech-dispatcher 0.11 or later, which starts it and plays what it sends.

`python -m voicekiln.serving.speech_dispatcher PROJECTS DEFAULT_VOICE`. system_voice.py installs it.
"""

import asyncio
import html
import os
import re
import sys
from contextlib import aclosing, suppress
from pathlib import Path
from typing import BinaryIO

from voicekiln.audio.encode import to_pcm16
from voicekiln.audio.types import Audio
from voicekiln.errors import InputError
from voicekiln.library.projects import Library
from voicekiln.serving.request_text import RequestText
from voicekiln.serving.service import MOST_REQUEST_BYTES, SpeechService, explain, served_voices
from voicekiln.speaking.voices import NamedVoice

CHUNK_SAMPLES = 4000  # a stop is noticed between two chunks
_TAG = re.compile(r"""<mark\s+name=["']([^"'<>\n]*)["']\s*/>|<[^<>]*>""")


def plain_text(ssml: str) -> tuple[str, list[tuple[float, str]]]:
    """With its index marks, each after the share of the text that comes before it."""
    text, marks = "", []
    for number, piece in enumerate(_TAG.split(ssml)):
        if number % 2 == 0:
            text += html.unescape(piece)
        elif piece:
            marks.append((len(text), piece))
    return text, [(place / max(len(text), 1), name) for place, name in marks]


class OutputModule:
    def __init__(self, service: SpeechService, commands: asyncio.StreamReader, replies: BinaryIO) -> None:
        self._service, self._commands, self._replies = service, commands, replies
        self._settings: dict[str, str] = {}
        self._speech: asyncio.Task[None] | None = None

    async def run(self) -> None:
        while line := await self._commands.readline():
            match line.decode(errors="replace").split():
                case ["INIT"]:
                    if not served_voices(self._service.library):  # speech-dispatcher then uses another module
                        return self._send("399-No project has a finished voice", "399 ERR CANT INIT MODULE")
                    self._send("299-Voicekiln", "299 OK LOADED SUCCESSFULLY")
                case ["SET" | "AUDIO" | "LOGLEVEL"]:
                    self._send("203 OK RECEIVING SETTINGS")
                    self._settings |= dict(line.partition("=")[::2] for line in await self._block())
                    self._send("203 OK SETTINGS RECEIVED")
                case ["LIST", "VOICES", *_]:
                    voices = served_voices(self._service.library).items()
                    rows = [f"200-{name}\t{voice.run.language.replace('_', '-')}\tnone" for name, voice in voices]
                    self._send(*rows, "200 OK VOICE LIST SENT")
                case ["SPEAK" | "CHAR" | "KEY" | "SOUND_ICON" as kind]:
                    self._send("202 OK RECEIVING MESSAGE")
                    message = "\n".join(await self._block())
                    self._send("200 OK SPEAKING", "701 BEGIN")
                    ssml = message if kind == "SPEAK" else html.escape(message.replace("_", " "))  # as in shift_a
                    self._speech = asyncio.create_task(self._speak(ssml))
                case ["STOP" | "PAUSE" as kind]:
                    if self._speech and self._speech.cancel():
                        await asyncio.wait([self._speech])
                        self._send("703 STOP" if kind == "STOP" else "704 PAUSE")
                case ["DEBUG", *_]:
                    self._send("200 OK")
                case ["QUIT"]:
                    return self._send("210 OK QUIT")
                case _:
                    self._send("300 ERR UNKNOWN COMMAND")

    async def _block(self) -> list[str]:
        """It ends at a lone full stop, so one that begins a line comes doubled."""
        lines = []
        while (line := await self._commands.readline()) not in (b".\n", b""):
            lines.append(line.decode(errors="replace").removesuffix("\n").removeprefix("."))
        return lines

    async def _speak(self, ssml: str) -> None:
        text, marks = plain_text(ssml)
        try:
            voice = await asyncio.to_thread(self._voice)
            spoken = await asyncio.to_thread(RequestText(voice).add, text, last=True)
            lengths, done = [len(utterance.text) for utterance in spoken], 0
            async with aclosing(self._service.speak(voice, spoken, 2 ** self._level("rate"))) as pieces:
                async for audio in pieces:
                    await self._play(audio)
                    done += 1
                    while marks and marks[0][0] * sum(lengths) <= sum(lengths[:done]):
                        self._send(f"700-{marks.pop(0)[1]}", "700 INDEX MARK")
        except Exception as error:  # the protocol has no word for a failure, and the next message must be spoken
            explain(error)
        self._send("702 END")

    def _voice(self) -> NamedVoice:
        """It always speaks, even if a program asks for a voice that has gone or for another language."""
        name, language = (self._settings.get(key, "NULL") for key in ("synthesis_voice", "language"))
        with suppress(InputError):
            return self._service.find_in_language(language) if name == "NULL" else self._service.find(name)
        with suppress(InputError):
            return self._service.find(None)
        return next(iter(served_voices(self._service.library).values()))

    def _level(self, name: str) -> float:
        """From -1 to 1."""
        return int(self._settings.get(name, 0)) / 100

    async def _play(self, audio: Audio) -> None:
        gain = (self._level("volume") + 1) / 2  # speech-dispatcher's usual volume is its highest
        samples = to_pcm16(audio.samples * gain).astype("<i2")
        for start in range(0, len(samples), CHUNK_SAMPLES):
            chunk = samples[start : start + CHUNK_SAMPLES]
            form = {"bits": 16, "num_channels": 1, "sample_rate": audio.rate, "num_samples": len(chunk)}
            self._send(*(f"705-{name}={value}" for name, value in form.items()), "705-big_endian=0")
            escaped = chunk.tobytes().replace(b"\x7d", b"\x7d\x5d").replace(b"\n", b"\x7d\x2a")  # as in HDLC
            self._replies.write(b"705-AUDIO\0" + escaped + b"\n")
            self._send("705 AUDIO")
            await asyncio.sleep(0)

    def _send(self, *lines: str) -> None:
        self._replies.write("".join(f"{line}\n" for line in lines).encode(errors="replace"))
        self._replies.flush()


async def _main(projects: str, default_voice: str, *_: str) -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not be taken for a reply
    commands = asyncio.StreamReader(limit=100 * MOST_REQUEST_BYTES)  # a text that is too long is refused later
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(commands), sys.stdin)
    await OutputModule(SpeechService(Library(Path(projects)), default_voice), commands, replies).run()
    os._exit(0)  # a sentence that is being spoken would hold up an ordinary exit


if __name__ == "__main__":
    asyncio.run(_main(*sys.argv[1:]))
