"""Turn a few minutes of recordings into a text-to-speech voice. docs/python.md describes these functions."""

import os
from typing import TYPE_CHECKING

from voicekiln.errors import InputError

# Read once, as onnxruntime is imported. Otherwise it reports to Microsoft, from threads that can crash the process.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from voicekiln.api import (
        JobFailed,
        Voice,
        check_computer,
        clean,
        delete,
        inspect,
        list_chapters,
        load_voice,
        narrate,
        pack,
        prepare,
        pronunciations,
        respeak,
        say,
        set_pronunciations,
        status,
        train,
        unpack,
        use,
    )

__all__ = [
    "InputError",
    "JobFailed",
    "Voice",
    "check_computer",
    "clean",
    "delete",
    "inspect",
    "list_chapters",
    "load_voice",
    "narrate",
    "pack",
    "prepare",
    "pronunciations",
    "respeak",
    "say",
    "set_pronunciations",
    "status",
    "train",
    "unpack",
    "use",
]


def __getattr__(name: str) -> object:
    """On first use, so that `--help` and the workers do not pay for what they never call."""
    if name not in __all__:
        raise AttributeError(f"module 'voicekiln' has no attribute {name!r}")
    from voicekiln import api

    return getattr(api, name)
