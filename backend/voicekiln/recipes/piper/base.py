"""The voice that a run starts from."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from piper import PhonemeType, PiperConfig

from voicekiln.errors import InputError
from voicekiln.files import cached_digest, fingerprint, is_intact, read_json, seal, write_json
from voicekiln.locations import cache_folder
from voicekiln.progress import SILENT, Progress
from voicekiln.recipes.piper import catalog
from voicekiln.recipes.piper.graph import Graph
from voicekiln.recipes.piper.languages import PHONEME_TYPES, piper_family, require_phonemizer
from voicekiln.recipes.piper.layers import Layers
from voicekiln.recipes.piper.phonemes import Phonemizer, espeak_voice, language_family
from voicekiln.text.languages import is_american_spanish

if TYPE_CHECKING:  # torch is slow to import, and speaking a published voice does not need it
    from voicekiln.recipes.piper.checkpoint import TrainingCheckpoint
    from voicekiln.recipes.piper.network import Network


class Scales(NamedTuple):
    noise: float
    duration_noise: float
    length: float


@dataclass(frozen=True)
class Base:
    source: Path  # an .onnx or a .ckpt
    config: dict[str, Any]
    checkpoint: "TrainingCheckpoint | None"
    speaker: int | None = None  # which of a multi-speaker source's; the config is then that of a single speaker

    @classmethod
    def open(cls, name_or_path: str, progress: Progress = SILENT) -> "Base":
        source = catalog.find_voice(name_or_path, progress)
        described = catalog.find_config(source)
        try:
            config: Any = read_json(described) if described else None
            if checkpoint := _checkpoint(source):
                config = checkpoint.config(config)
            if (kind := config.get("phoneme_type", "espeak")) not in list(PhonemeType):
                raise InputError(
                    f'{source.stem} needs the phonemizer "{kind}", which this version of piper-tts lacks. '
                    "Choose another base."
                )
            PiperConfig.from_dict(config)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{(described or source).name} is not a Piper voice's config ({type(error).__name__}: {error}). "
                "Download it again from where the voice came."
            ) from error
        return cls(source, config, checkpoint)

    @property
    def speakers(self) -> int:
        return self.config["num_speakers"]

    def as_speaker(self, speaker: int | None) -> "Base":
        if speaker is not None and speaker >= self.speakers:
            numbers = "has one speaker" if self.speakers == 1 else f"has the speakers 0 to {self.speakers - 1}"
            raise InputError(f"base_speaker is {speaker}, but {self.source.stem} {numbers}. Correct or remove it.")
        if self.speakers == 1:
            return self
        return replace(self, config=self.config | {"num_speakers": 1, "speaker_id_map": {}}, speaker=speaker or 0)

    def layers(self) -> Layers:
        return self.checkpoint or Graph(self.source)

    @cached_property
    def path(self) -> Path:
        """A single-speaker .onnx: the source itself, or else one made from it in the cache."""
        if self.speaker is None and not catalog.is_checkpoint(self.source):
            return self.source
        path = cache_folder() / "piper" / f"{fingerprint('voice', self.digest)}.onnx"
        if not is_intact(path):
            from voicekiln.recipes.piper.network import write_onnx

            write_onnx(self._source_network(), path)
            seal(path)
        return path

    def check(self) -> None:
        """Raises InputError unless it can read text here and its file loads for training."""
        require_phonemizer(self.config.get("phoneme_type"))
        receipt = cache_folder() / "piper" / f"{fingerprint('loads', self.digest, self.config)}.json"
        if not receipt.exists():
            self._source_network()
            write_json(receipt, True)

    def _source_network(self) -> "Network":
        from voicekiln.recipes.piper.network import check_parity, read_network

        network = read_network(layers := self.layers(), self.source)
        if self.speaker is not None:
            network.select_speaker(layers, self.speaker)
        if isinstance(layers, Graph):
            speakers = 1 if self.speaker is None else 2
            check_parity(network, layers, self.config | {"num_speakers": speakers}, self.speaker)
        return network

    def network(self) -> "Network":
        from voicekiln.recipes.piper.network import check_parity, read_network

        network = read_network(graph := Graph(self.path), self.source)
        check_parity(network, graph, self.config)
        return network

    @property
    def rate(self) -> int:
        return self.config["audio"]["sample_rate"]

    @property
    def scales(self) -> Scales:
        given = self.config.get("inference", {})
        return Scales(given.get("noise_scale", 0.667), given.get("noise_w", 0.8), given.get("length_scale", 1))

    @property
    def region(self) -> str:
        return self.config.get("language", {}).get("region", "")

    @property
    def uses_espeak(self) -> bool:
        return self.config.get("phoneme_type", "espeak") == "espeak"

    @cached_property
    def digest(self) -> str:
        whole = cached_digest(self.source)
        return whole if self.speaker is None else f"{whole}/{self.speaker}"

    @cached_property
    def phonemizer(self) -> Phonemizer:
        return Phonemizer(self.config)

    def speaks(self, language: str) -> bool:
        return language_family(self.config) == piper_family(language)

    def for_language(self, language: str) -> "Base":
        """Reading this language. All espeak voices share one set of phonemes, so any can be taught any language."""
        if is_american_spanish(language) and self.config.get("espeak", {}).get("voice") == "es":
            return replace(self, config=self.config | {"espeak": {"voice": "es-419"}})  # without Spain's θ
        if self.speaks(language):
            return self
        if not self.uses_espeak:
            raise InputError(f'{self.source.stem} cannot be taught the language "{language}". Choose another base.')
        family = piper_family(language)
        config = self.config | {
            "espeak": {"voice": espeak_voice(language, self.config)},
            "language": {"family": family},
        }
        if family in PHONEME_TYPES:
            config["phoneme_type"] = PHONEME_TYPES[family]
        return replace(self, config=config)


def _checkpoint(source: Path) -> "TrainingCheckpoint | None":
    if not catalog.is_checkpoint(source):
        return None
    from voicekiln.recipes.piper.checkpoint import TrainingCheckpoint

    return TrainingCheckpoint(source)
