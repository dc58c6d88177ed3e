"""The espeak-ng that piper-tts bundles: phonemizing with it, and where it can find its data."""

import os
import shutil
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, cast

from piper import PhonemeType, PiperConfig, PiperVoice
from piper.phonemize_espeak import ESPEAK_DATA_DIR

from voicekiln.errors import InputError
from voicekiln.files import fingerprint, replacing
from voicekiln.locations import cache_folder

# Given a path that it cannot open, espeak ends the process with no exception.
LONGEST_PATH_BYTES = 150  # it keeps the path in a buffer of 160
NEEDS_ASCII = os.name == "nt"  # it opens files through the ANSI code page, and is handed UTF-8


def phonemize(voice: str, text: str) -> list[list[str]]:
    """The phonemes of each sentence. Raises RuntimeError if espeak has no such voice.

    Initialising espeak twice leaves it reading freed memory, so that it talks gibberish or crashes. All PiperVoices
    share one initialisation and one lock, and therefore everything phonemizes through one.
    """
    config = PiperConfig(
        num_symbols=0,
        num_speakers=1,
        sample_rate=0,
        espeak_voice=voice,
        phoneme_id_map={},
        phoneme_type=PhonemeType.ESPEAK,
    )
    return PiperVoice(cast(Any, None), config, espeak_data_dir=data_folder(), use_tashkeel=False).phonemize(text)


@cache
def data_folder() -> Path:
    """Piper's own folder, or a copy of it if espeak cannot open that path."""
    if _can_open(ESPEAK_DATA_DIR):
        return ESPEAK_DATA_DIR
    name = f"espeak-{fingerprint(str(ESPEAK_DATA_DIR), metadata.version('piper-tts'))[:8]}"
    shared = [Path(os.environ[variable]) for variable in ("PROGRAMDATA", "PUBLIC") if variable in os.environ]
    for copy in filter(_can_open, [cache_folder() / name, *(folder / f"voicekiln-{name}" for folder in shared)]):
        with suppress(OSError):
            if not copy.exists():
                with replacing(copy) as partial:
                    shutil.copytree(ESPEAK_DATA_DIR, partial)
            return copy
    raise InputError(
        f"espeak cannot open {ESPEAK_DATA_DIR}, as the path is too long or has accented letters. "
        "Move Voicekiln to a short, plain folder such as C:\\voicekiln, or set VOICEKILN_CACHE to one."
    )


def _can_open(folder: Path) -> bool:
    path = os.fsencode(folder)
    return len(path) <= LONGEST_PATH_BYTES and (path.isascii() or not NEEDS_ASCII)
