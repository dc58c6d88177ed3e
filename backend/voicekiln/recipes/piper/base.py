"""The voice that a run starts from."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from piper import PiperConfig

from voicekiln.errors import InputError
from voicekiln.files import file_digest, read_json
from voicekiln.progress import SILENT, Progress
from voicekiln.recipes.piper import catalog
from voicekiln.recipes.piper.phonemes import Phonemizer, espeak_voice, language_family


@dataclass(frozen=True)
class Base:
    path: Path
    config: dict[str, Any]

    @classmethod
    def open(cls, name_or_path: str, progress: Progress = SILENT) -> "Base":
        path = catalog.find_voice(name_or_path, progress)
        try:
            config = read_json(catalog.config_path(path))
            PiperConfig.from_dict(config)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{catalog.config_path(path).name} is not a Piper voice's config ({type(error).__name__}: {error}). "
                "Download it again from where the voice came."
            ) from error
        catalog.check_single_speaker(path.name, config)
        return cls(path, config)

    @property
    def rate(self) -> int:
        return self.config["audio"]["sample_rate"]

    @property
    def uses_espeak(self) -> bool:
        return self.config.get("phoneme_type", "espeak") == "espeak"

    @cached_property
    def digest(self) -> str:
        return file_digest(self.path)

    @cached_property
    def phonemizer(self) -> Phonemizer:
        return Phonemizer(self.config)

    def speaks(self, language: str) -> bool:
        return language_family(self.config) == language.split("_")[0]

    def for_language(self, language: str) -> "Base":
        """Reading this language. All espeak voices share one set of phonemes, so any can be taught any language."""
        if self.speaks(language):
            return self
        if not self.uses_espeak:
            raise InputError(f'{self.path.stem} cannot be taught the language "{language}". Choose another base.')
        changes = {"espeak": {"voice": espeak_voice(language, self.config)}}
        return replace(self, config=self.config | changes | {"language": {"family": language.split("_")[0]}})
