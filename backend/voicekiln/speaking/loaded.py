"""Keeping voices loaded, up to a number and an amount of memory."""

import os
from pathlib import Path

import psutil

from voicekiln.contract.recipe import InferenceModel
from voicekiln.errors import InputError
from voicekiln.memory import release_memory
from voicekiln.progress import Progress
from voicekiln.speaking.synthesize import load
from voicekiln.speaking.voices import NamedVoice

MEMORY_SHARE = 0.25  # of the computer's


class LoadedVoices:
    """Past either limit the least recently used voices go, but never the one that is asked for."""

    def __init__(self, most_voices: int, *, accelerated: bool = False) -> None:
        self._most_voices, self._most_bytes = most_voices, _memory_limit()
        self._accelerated = accelerated
        self._voices: dict[tuple[Path, str], tuple[str, InferenceModel]] = {}  # with stamps, in the order of use

    def get(self, named: NamedVoice, progress: Progress) -> InferenceModel:
        key, stamp = (named.run.project.folder, named.name), named.stamp()
        if key in self._voices and self._voices[key][0] == stamp:
            self._voices[key] = self._voices.pop(key)
        else:
            self._voices.pop(key, None)
            self._unload(at_least=0, at_most=self._most_voices - 1)
            self._voices[key] = stamp, load(named, progress, accelerated=self._accelerated)
            self._unload(at_least=1, at_most=self._most_voices)
        return self._voices[key][1]

    def _unload(self, at_least: int, at_most: int) -> None:
        while len(self._voices) > at_least:
            if len(self._voices) <= at_most and psutil.Process().memory_info().rss <= self._most_bytes:
                return
            del self._voices[next(iter(self._voices))]
            release_memory()


def _memory_limit() -> float:
    megabytes = os.environ.get("VOICEKILN_VOICE_MEMORY_MB", "").strip()
    if megabytes and not megabytes.isdecimal():
        raise InputError(f'VOICEKILN_VOICE_MEMORY_MB is "{megabytes}". Give a whole number, such as 2000, or unset it.')
    return int(megabytes) * 1e6 if megabytes else psutil.virtual_memory().total * MEMORY_SHARE
