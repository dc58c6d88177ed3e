"""What both protocols share: the library's exported voices, the limits, and the one thread that speaks."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.errors import InputError, suggestion
from voicekiln.library.projects import Library
from voicekiln.progress import Progress
from voicekiln.runs.records import list_runs
from voicekiln.speaking.loaded import LoadedVoices
from voicekiln.speaking.synthesize import Utterance, checked_options, utter
from voicekiln.speaking.text import MOST_CHARACTERS
from voicekiln.speaking.voices import NamedVoice

MOST_REQUESTS = 16  # being spoken or waiting
MOST_VOICES = 16
MOST_REQUEST_BYTES = 12 * MOST_CHARACTERS + 10_000  # JSON may spend 12 bytes on a character
PATIENCE_S = 120  # with a client that has stopped sending or reading, and so holds a place for nothing

log = logging.getLogger("voicekiln")


class UnknownVoice(InputError):
    pass


class TooLong(InputError):
    def __init__(self) -> None:
        super().__init__(f"A request can hold {MOST_CHARACTERS:,} characters at most. Send the text in parts.")


class Busy(InputError):
    def __init__(self) -> None:
        super().__init__(f"{MOST_REQUESTS} requests are being spoken already. Try again in a moment.")


class _Request(Progress):
    """Lets a slow model stop within a sentence."""

    abandoned = False

    def stop_requested(self) -> bool:
        return self.abandoned


class SpeechService:
    def __init__(self, library: Library) -> None:
        self.library = library
        self.requests = 0
        self._loaded = LoadedVoices(MOST_VOICES)
        # Models use every core and need not be thread-safe, so requests take turns, a sentence at a time.
        self._speaker = ThreadPoolExecutor(1, "speaker")

    def voices(self) -> dict[str, NamedVoice]:
        """By project, read afresh."""
        found = {}
        for name in sorted(self.library.names(), key=str.casefold):
            try:
                if voice := self._exported(name):
                    found[name] = voice
            except InputError as error:
                log.warning('"%s" is not served: %s', name, error)
        return found

    def find(self, name: str) -> NamedVoice:
        names = self.library.names()
        for match in [name] if name in names else [each for each in names if each.casefold() == name.casefold()]:
            if voice := self._exported(match):
                return voice
            raise UnknownVoice(f'"{match}" has no exported voice that speaks a text. Finish a run, or export one.')
        served = self.voices()
        advice = suggestion(name, served) if served else "No project has an exported voice yet."
        raise UnknownVoice(f'There is no voice "{name[:80]}". A voice has the name of its project. {advice}')

    @contextmanager
    def admitted(self) -> Iterator[None]:
        if self.requests >= MOST_REQUESTS:
            raise Busy
        self.requests += 1
        try:
            yield
        finally:
            self.requests -= 1

    async def speak(
        self, voice: NamedVoice, spoken: Sequence[Utterance], speed: float = 1.0
    ) -> AsyncGenerator[Audio, None]:
        """Each piece is made while the one before it is sent. Closing the generator drops the rest."""
        request, loop = _Request(), asyncio.get_running_loop()
        synthesis = SynthesisOptions(speed, options=checked_options(voice, {}), progress=request)
        upcoming = None
        try:
            model = await loop.run_in_executor(self._speaker, self._loaded.get, voice, request)
            work = (loop.run_in_executor(self._speaker, utter, model, utterance, synthesis) for utterance in spoken)
            upcoming = next(work, None)
            while upcoming:
                audio = await upcoming
                upcoming = next(work, None)
                yield audio
        finally:
            request.abandoned = True
            if upcoming:
                upcoming.cancel()

    def _exported(self, name: str) -> NamedVoice | None:
        exports = (NamedVoice(run, "export") for run in list_runs(self.library.open(name)) if run.exports)
        return next((voice for voice in exports if voice.kind.takes_text), None)


def explain(error: Exception) -> str:
    """For the client. The log gets it too, since many clients show nothing."""
    if isinstance(error, InputError):
        log.warning("A request was refused: %r", str(error))  # escaped, as it quotes the client
        return str(error)
    log.error("A request failed", exc_info=error)
    return f"Voicekiln failed unexpectedly ({type(error).__name__}). The details are in its terminal."
