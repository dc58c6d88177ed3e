"""Piper: fine-tune a published voice from its ONNX file alone."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from voicekiln.audio.room import Room
from voicekiln.contract.recipe import Context, InferenceModel, Recipe, Weights
from voicekiln.dataset.checks.acoustics import room_of_clips
from voicekiln.errors import InputError
from voicekiln.files import read_json, write_json
from voicekiln.recipes.finetune.feature_model import available_feature_model
from voicekiln.recipes.piper import catalog
from voicekiln.recipes.piper.catalog import UNKNOWN_LANGUAGE
from voicekiln.recipes.piper.languages import require_phonemizer
from voicekiln.recipes.piper.settings import FLOW_SHARE, FOREIGN_FLOW_SHARE, PRESETS, PiperSettings
from voicekiln.text.languages import region_of

if TYPE_CHECKING:
    from voicekiln.contract.task import Task
    from voicekiln.recipes.piper.alignment import Aligner
    from voicekiln.recipes.piper.base import Base
    from voicekiln.recipes.piper.network import Network
    from voicekiln.recipes.piper.pitch import LatentPitchProbe
    from voicekiln.recipes.piper.posterior import Posterior
    from voicekiln.tokenizers.cache import Example, Tokenizer

BASE_RECORD = "base.json"
USAGE = """\
**Piper.** Keep the `.onnx` and its `.onnx.json` together, and run:

```
pip install piper-tts
python -m piper -m {file} -f hello.wav -- "Hello, this is my voice."
```

**Home Assistant.** Copy those two into `/share/piper`, restart the Piper add-on and reload the Wyoming integration.
The voice then appears under its language in your assistant's text-to-speech settings.
"""


class PiperRecipe(Recipe[PiperSettings]):
    name = "piper"
    title = "Piper"
    priority = 1
    purpose = "Small and quick to speak, in many languages."
    needs = "A few minutes of transcribed speech, and any laptop."
    settings = PiperSettings
    models = tuple(f"{catalog.REPOSITORY}/{catalog.hub_folder(name)}/{name}.onnx" for name in catalog.ENGLISH_BASES)
    presets = PRESETS
    preset_gpu_gb = {"long on a GPU": 8}
    has_online_suggestions = True
    usage = USAGE
    uses_espeak = True
    exports_on_stop = True
    speakers = "one"

    def teacher(self, settings: PiperSettings) -> str | None:
        return settings.teacher

    def latest_is_closest(self, settings: PiperSettings) -> bool:
        """A small copy goes on improving long after its loss on the held-out recordings has stopped falling."""
        return bool(settings.teacher)

    def suggestions(self, language: str) -> Mapping[str, Sequence[str]]:
        return {"base": catalog.known_voices(language)}

    def fetch_suggestions(self) -> None:
        catalog.published()

    def resolve_settings(self, context: Context[PiperSettings]) -> PiperSettings:
        from voicekiln.recipes.piper.base import Base
        from voicekiln.recipes.piper.select_base import (
            choose_base,
            choose_discriminators,
            choose_method,
            choose_speaker,
            language_refusal,
        )

        name, speaker = context.settings.base or choose_base(context), context.settings.base_speaker
        base = Base.open(name, context.progress)
        # These refuse what cannot work, before anything slow.
        require_phonemizer(base.as_speaker(speaker).for_language(context.language).config.get("phoneme_type"))
        foreign = not base.speaks(context.language) and base.phonemizer.language != UNKNOWN_LANGUAGE
        if foreign and context.settings.text_encoder == "auto":
            raise language_refusal(context.language, base)
        base.as_speaker(speaker).check()
        if base.phonemizer.language == UNKNOWN_LANGUAGE:
            context.progress.note(
                f"{base.source.name} has no config.json beside it, so it is taken to use Piper's usual phonemes. "
                'If it speaks another language than the project, set text_encoder to "trained".',
                warning=True,
            )
        elif foreign:
            context.progress.note(
                f'The base {base.source.stem} does not speak the language "{context.language}". It is taught that '
                "language's sounds from your recordings alone, which takes far more than ten minutes. "
                "A base in your own language does better.",
                warning=True,
            )
        elif base.region and region_of(context.language) not in ("", base.region):
            context.progress.note(
                f'The base {base.source.stem} is from another region than "{context.language}", and the voice will '
                "keep some of its pronunciation. If there is a voice of your region, name it in the setting `base`.",
                warning=True,
            )
        if speaker is None and base.speakers > 1:
            speaker = choose_speaker(base, context)
        settings, method = context.settings, choose_method(base, context, foreign)
        chosen: dict[str, object] = {
            "base": name,
            "base_speaker": speaker,
            "method": method,
            "discriminators": choose_discriminators(base, context, method),
        }
        if method == "decoder":
            chosen["feature_model"] = available_feature_model(_feature_model(context), context.progress)
        if settings.text_encoder == "auto":
            chosen["text_encoder"] = "frozen"
        if settings.flow_share is None and method == "vits":
            chosen["flow_share"] = FOREIGN_FLOW_SHARE if foreign else FLOW_SHARE
        return settings.model_copy(update=chosen)

    def tokenizer(self, context: Context[PiperSettings]) -> "Tokenizer":
        from voicekiln.recipes.piper.tokens import AlignedTokenizer, PiperTokenizer

        base, settings = _reading_base(context), context.settings
        normalized_as = context.language if settings.normalize_text else None
        plain = PiperTokenizer(context.project, base, normalized_as, _room(context))
        if settings.method == "vits":
            return plain
        return AlignedTokenizer(plain, partial(_aligner, context), [base.digest, settings.preparation_steps])

    def task(self, context: Context[PiperSettings], stage: str, examples: Sequence["Example"]) -> "Task":
        base, settings = _reading_base(context), context.settings
        if context.run_id and not _recorded_digest(context):
            write_json(context.folder / BASE_RECORD, {"sha256": base.digest})
        network, posterior, pitch_probe = _prepared(context)
        if settings.method == "vits":
            from voicekiln.recipes.piper.vits.task import VitsTask

            return VitsTask(base, network, posterior, pitch_probe, examples, settings)
        import torch

        from voicekiln.recipes.finetune.room_model import RoomModel
        from voicekiln.recipes.finetune.whisper_features import WhisperFeatures
        from voicekiln.recipes.piper.decoder_task import DecoderTask

        name, room = _feature_model(context), RoomModel.of(_room(context), base.rate)
        whisper = WhisperFeatures(name, base.rate, torch.float32, context.progress) if name else None
        return DecoderTask(base, network, pitch_probe.direction, posterior.level, examples, settings, room, whisper)

    def voice(self, context: Context[PiperSettings], weights: Weights) -> InferenceModel:
        from voicekiln.recipes.piper.export import tuned_model
        from voicekiln.recipes.piper.voice import OnnxVoice

        base = _reading_base(context)
        return OnnxVoice.of(tuned_model(base, weights.get("main")), base.config)

    def export(self, context: Context[PiperSettings], weights: Weights, folder: Path) -> list[Path]:
        from voicekiln.recipes.piper.export import write_voice

        base = _reading_base(context)
        return write_voice(base, weights.get("main"), context.project.name, context.language, folder, context.progress)

    def load_export(self, context: Context[PiperSettings], paths: Sequence[Path]) -> InferenceModel:
        from piper import PiperVoice

        from voicekiln.recipes.piper.voice import OnnxVoice

        return OnnxVoice(PiperVoice.load(paths[0]), read_json(catalog.config_path(paths[0])))

    def base_licence(self, context: Context[PiperSettings]) -> str:
        if folder := catalog.hub_folder(Path(context.settings.base or "").name.removesuffix(".onnx")):
            card = f"https://huggingface.co/{catalog.REPOSITORY}/blob/main/{folder}/MODEL_CARD"
            return f"Each Piper voice has the terms of its own recordings. This one's are in {card}"
        return "Unknown: the base is a local file. Ask whoever made it."


def _base(context: Context[PiperSettings]) -> "Base":
    from voicekiln.recipes.piper.base import Base

    assert context.settings.base, "`resolve_settings` comes first"
    base = Base.open(context.settings.base, context.progress).as_speaker(context.settings.base_speaker)
    # A checkpoint holds only what was tuned, so on any other file it would be another voice.
    if _recorded_digest(context) not in (None, base.digest):
        raise InputError(f"{base.source} has changed since this run began. Put the old file back, or start a new run.")
    return base


def _reading_base(context: Context[PiperSettings]) -> "Base":
    return _base(context).for_language(context.language)


def _room(context: Context[PiperSettings]) -> Room | None:
    """A teacher has left it behind."""
    modelled = context.settings.remove_room and not context.settings.teacher
    return room_of_clips(context.project, context.clips) if modelled else None


def _feature_model(context: Context[PiperSettings]) -> str | None:
    """In a room, the feature loss costs far more naturalness than it gains likeness."""
    room = _room(context)
    return None if room and room.audible else context.settings.feature_model


def _recorded_digest(context: Context[PiperSettings]) -> str | None:
    """None if the record is missing or damaged. Before there is a run, the context's folder is shared among bases."""
    with suppress(OSError, ValueError, KeyError):
        return read_json(context.folder / BASE_RECORD)["sha256"] if context.run_id else None
    return None


def _prepared(context: Context[PiperSettings]) -> "tuple[Network, Posterior, LatentPitchProbe]":
    from voicekiln.recipes.piper.fit_posterior import prepare

    base, settings = _base(context), context.settings
    network = base.network()
    steps = settings.preparation_steps if settings.method == "vits" else math.ceil(settings.preparation_steps / 3)
    return network, *prepare(base, network, steps, context.progress, context.device)


def _aligner(context: Context[PiperSettings]) -> "Aligner":
    from voicekiln.recipes.piper.alignment import Aligner

    return Aligner(_base(context), *_prepared(context), context.device)
