"""The files that a run starts from: a repository on the hub, or a folder with the same layout."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from voicekiln import hub
from voicekiln.errors import InputError
from voicekiln.files import cached_digest, read_json
from voicekiln.progress import SILENT, Progress
from voicekiln.recipes.kokoro.styles import NEUTRAL, neutral_voice, read_voice

REPOSITORY = "onnx-community/Kokoro-82M-v1.0-ONNX"
MODEL, TOKENIZER = "onnx/model.onnx", "tokenizer.json"


@dataclass(frozen=True)
class Base:
    name: str
    progress: Progress = SILENT

    @cached_property
    def model(self) -> Path:
        return self._file(MODEL)

    @property
    def digest(self) -> str:
        return cached_digest(self.model)

    @cached_property
    def vocabulary(self) -> dict[str, int]:
        return read_vocabulary(self._file(TOKENIZER))

    @property
    def tokenizer_file(self) -> Path:
        return self._file(TOKENIZER)

    def voice(self, blend: str) -> np.ndarray:
        """The mean of the voices in a name such as "af_bella+af_sky"."""
        voices = []
        for name in (part.strip().lower() for part in blend.split("+")):
            if name not in NEUTRAL and not re.fullmatch(r"[a-z]{2}_[a-z]+", name):
                raise InputError(
                    f'start_voice cannot be "{name}". Name a stock voice such as af_bella, or leave it empty.'
                )
            voices.append(neutral_voice(name) if name in NEUTRAL else read_voice(self._file(f"voices/{name}.bin")))
        return np.mean(voices, axis=0)

    def _file(self, name: str) -> Path:
        folder = Path(self.name)
        if not folder.is_absolute() and not folder.exists():
            return hub.fetch_file(self.name, name, self.progress)
        if not (folder / name).is_file():
            raise InputError(
                f"{folder / name} does not exist. Kokoro's base is a folder laid out as {REPOSITORY} is, "
                f"with {MODEL} and {TOKENIZER}."
            )
        return folder / name


def read_vocabulary(path: Path) -> dict[str, int]:
    try:
        return {str(symbol): int(number) for symbol, number in read_json(path)["model"]["vocab"].items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged or is not Kokoro's tokenizer. Download or copy it again.") from error
