"""What the protocols share: each project's voice in use, the limits, and the one thread that speaks."""

import asyncio
import logging
import re
from collections.abc import AsyncGenerator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
from babel.core import get_global, parse_locale

from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import SPEAKS, SynthesisOptions
from voicekiln.errors import InputError, suggestion
from voicekiln.library.projects import Library
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.runs.in_use import speed_in_use, versions_in_use
from voicekiln.speaking.loaded import LoadedVoices
from voicekiln.speaking.synthesize import Utterance, checked_options, utter
from voicekiln.speaking.text import MOST_CHARACTERS
from voicekiln.speaking.voices import NamedVoice, voice_in_use
from voicekiln.text.languages import family_of, region_of

MOST_REQUESTS = 16  # being spoken or waiting
MOST_VOICES = 16
MOST_REQUEST_BYTES = 12 * MOST_CHARACTERS + 10_000  # JSON may spend 12 bytes on a character
PATIENCE_S = 120  # with a client that has stopped sending or reading, and so holds a place for nothing
ARRIVAL_S = 30  # for a request or an event that has begun to arrive
SLOWEST, FASTEST = 0.25, 4.0  # OpenAI's range
# The answer to a text with no words, such as an emoji: after an error, a client drops the rest of its reply.
SILENCE = Audio(np.zeros(4000, np.float32), 16_000)
STOCK_VOICES = re.compile("alloy|ash|ballad|cedar|coral|echo|fable|marin|nova|onyx|sage|shimmer|verse")  # OpenAI's

log = logging.getLogger("voicekiln")


class UnknownVoice(InputError):
    pass


class Stalled(InputError):
    def __init__(self) -> None:
        super().__init__("The rest of the request did not arrive. Check the connection, and send it again.")


class Busy(InputError):
    def __init__(self) -> None:
        super().__init__(f"{MOST_REQUESTS} requests are being spoken already. Try again in a moment.")


class _Request(Progress):
    """Lets a slow model stop within a sentence."""

    abandoned = False

    def stop_requested(self) -> bool:
        return self.abandoned


class SpeechService:
    def __init__(self, library: Library, default: str | None = None) -> None:
        self.library, self._default = library, (default or "").strip()
        self.requests = 0
        self._loaded = LoadedVoices(MOST_VOICES, accelerated=True)
        # Models use every core and need not be thread-safe, so requests take turns, a sentence at a time.
        self._speaker = ThreadPoolExecutor(1, "speaker")

    def find(self, name: str | None) -> NamedVoice:
        """No name, or one of OpenAI's that no project has, is the default voice."""
        name, names = (name or "").strip(), self.library.names()
        for match in [name] if name in names else [each for each in names if each.casefold() == name.casefold()]:
            if voice := finished_voice(self.library.open(match)):
                return voice
            raise UnknownVoice(f'"{match}" has no finished voice that speaks a text. Finish a run, or export one.')
        wants_default = not name or STOCK_VOICES.fullmatch(name.casefold())
        if wants_default and self._default and name != self._default:
            return self.find(self._default)
        if not (served := served_voices(self.library)):
            raise UnknownVoice("No project has a finished voice yet. Train one.")
        if wants_default:
            return served[min(served, key=[*names, *served].index)]
        advice = suggestion(name, served)
        raise UnknownVoice(f'There is no voice "{name[:80]}". A voice has the name of its project. {advice}')

    def find_in_language(self, language: str) -> NamedVoice:
        """The default voice if it fits as well as any."""
        language, default = language.lower().replace("-", "_"), self.find(None)
        family = family_of(language)
        if language in map(str.lower, spellings(default.run.language)):
            return default
        voices = [default, *served_voices(self.library).values()]
        if not (able := [voice for voice in voices if family_of(voice.run.language) == family]):
            raise UnknownVoice(f"No project has a finished voice in the language {family[:20]}. Train one.")
        return min(able, key=lambda voice: language not in map(str.lower, spellings(voice.run.language)))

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
        if not spoken:
            yield SILENCE
            return
        request, loop = _Request(), asyncio.get_running_loop()
        speed *= await asyncio.to_thread(speed_in_use, voice.run.project)  # clients send 1 unless told otherwise
        options = checked_options(voice, {})
        synthesis = SynthesisOptions(min(max(speed, SLOWEST), FASTEST), options=options, progress=request)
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


def served_voices(library: Library) -> dict[str, NamedVoice]:
    """By project, read afresh."""
    found = {}
    for name in sorted(library.names(), key=str.casefold):
        try:
            if voice := finished_voice(library.open(name)):
                found[name] = voice
        except InputError as error:
            log.warning('"%s" is not served: %s', name, error)
    return found


def finished_voice(project: Project) -> NamedVoice | None:
    """Not the checkpoints of a first run, which would change the voice from one request to the next."""
    return voice_in_use(project) if SPEAKS in versions_in_use(project) else None


def spellings(language: str) -> list[str]:
    """Home Assistant takes a language only as the server spells it. "en" also answers to its commonest region."""
    family = family_of(language)
    region = region_of(language) or parse_locale(get_global("likely_subtags").get(family, family))[1]
    return list(dict.fromkeys([language, family, *([f"{family}_{region}", f"{family}-{region}"] if region else [])]))


def explain(error: Exception) -> str:
    """For the client. The log gets it too, since many clients show nothing."""
    if isinstance(error, InputError):
        log.warning("A request was refused: %r", str(error))  # escaped, as it quotes the client
        return str(error)
    log.error("A request failed", exc_info=error)
    return f"Voicekiln failed unexpectedly ({type(error).__name__}). The details are in its terminal."
