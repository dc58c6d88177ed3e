"""Kokoro: fine-tune Kokoro-82M from its ONNX file alone."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from voicekiln.contract.recipe import Context, InferenceModel, Recipe, Weights
from voicekiln.errors import InputError
from voicekiln.files import read_json, replacing, write_json
from voicekiln.recipes.finetune.feature_model import available_feature_model
from voicekiln.recipes.kokoro.base import MODEL, REPOSITORY, TOKENIZER, Base, read_vocabulary
from voicekiln.recipes.kokoro.phonemes import Phonemizer, language_of
from voicekiln.recipes.kokoro.settings import PRESETS, KokoroSettings
from voicekiln.recipes.kokoro.styles import NEUTRAL, read_voice, stock_voices

if TYPE_CHECKING:
    from voicekiln.contract.task import Task
    from voicekiln.recipes.kokoro.voice import Model
    from voicekiln.tokenizers.cache import Example, Tokenizer

USAGE = """\
**kokoro-onnx.** After `pip install kokoro-onnx soundfile`, in this folder:
```python
import soundfile
from kokoro_onnx import Kokoro

kokoro = Kokoro("{file}", "voices.bin")
language = kokoro.sess.get_modelmeta().custom_metadata_map["voice"]
soundfile.write("hello.wav", *kokoro.create("Hello, this is my voice.", kokoro.get_voices()[0], lang=language))
```
**The Kokoro that you already have.** An export with a `.pt` file is a voice file alone, and needs no model of its own:
kokoro-onnx takes the `.npz` in place of its voices, kokoro-js the voice's `.bin`, and Kokoro-FastAPI the `.pt`.
Without a `.pt` it is a tuned model, and the voice sounds right only with `{file}`.

**Where space is short.** The `-compact.onnx` file is the same model at a third of the size. Use it in the same way.

**sherpa-onnx.** Give it the model, the voice's own `.bin` (not `voices.bin`) and the text files here.
"""
START_VOICE, BASE_RECORD = "start_voice.bin", "base.json"


class KokoroRecipe(Recipe[KokoroSettings]):
    name = "kokoro"
    title = "Kokoro"
    priority = 2
    teaches = True
    memory_gb = 6  # a run takes up to 4, and the system and a browser need theirs
    purpose = "The most natural voice and the closest likeness. Larger and slower, in six languages."
    needs = "A few minutes of transcribed English, French, Hindi, Italian, Portuguese or Spanish, and any laptop."
    settings = KokoroSettings
    models = (f"{REPOSITORY}/{MODEL}",)
    uses_espeak = True
    speakers = "one"
    exports_on_stop = True
    starts_early = True
    presets = PRESETS
    usage = USAGE

    def latest_is_closest(self, settings: KokoroSettings) -> bool:
        """Its post-filter is fitted on the most speech."""
        return settings.post_filter and settings.result == "tuned model"

    def refuses(self, language: str) -> str | None:
        try:
            language_of(language)
        except InputError as error:
            return str(error)
        return None

    def suits(self, language: str) -> bool:
        return super().suits(language) and language != "pt_PT"  # it has only Brazil's sounds

    def suggestions(self, language: str) -> Mapping[str, Sequence[str]]:
        stock = [] if self.refuses(language) else stock_voices(language)
        return {"base": [REPOSITORY], "start_voice": [*NEUTRAL, *stock]}

    def resolve_settings(self, context: Context[KokoroSettings]) -> KokoroSettings:
        language_of(context.language)  # refuses the others, before any download
        if context.language == "pt_PT":
            context.progress.note(
                "Kokoro knows Portuguese only as spoken in Brazil, so the voice will have Brazilian sounds. "
                "For Portugal's, choose the Piper recipe.",
                warning=True,
            )
        whisper = available_feature_model(context.settings.feature_model, context.progress)
        chosen = {"base": context.settings.base or REPOSITORY, "feature_model": whisper}
        settings = context.settings.model_copy(update=chosen)
        if settings.start_voice:
            return settings
        if parent := context.parent:
            return settings.model_copy(update={"start_voice": parent.settings.start_voice})
        from voicekiln.recipes.kokoro.select_voice import select_voice

        base = Base(str(settings.base), context.progress)
        return settings.model_copy(update={"start_voice": select_voice(base, context)})

    def tokenizer(self, context: Context[KokoroSettings]) -> "Tokenizer":
        from voicekiln.recipes.kokoro.tokens import KokoroTokenizer

        return KokoroTokenizer(context, *_start(context))

    def task(self, context: Context[KokoroSettings], stage: str, examples: Sequence["Example"]) -> "Task":
        from voicekiln.dataset.checks.acoustics import room_of_clips
        from voicekiln.recipes.finetune.room_model import RoomModel
        from voicekiln.recipes.kokoro.graph import RATE
        from voicekiln.recipes.kokoro.loading import compute_dtype, load_network, load_whisper
        from voicekiln.recipes.kokoro.task import KokoroTask

        base, voice = _start(context)
        reader, dtype = Phonemizer(base.vocabulary, context.language), compute_dtype(context.settings, context.device)
        measured = room_of_clips(context.project, context.clips) if context.settings.remove_room else None
        room = RoomModel.of(measured, RATE)
        whisper = load_whisper(context.settings, context.device, context.progress)
        return KokoroTask(load_network(base), voice, reader, context.settings, dtype, room, whisper, examples)

    def voice(self, context: Context[KokoroSettings], weights: Weights) -> InferenceModel:
        from voicekiln.recipes.kokoro.export import tuned
        from voicekiln.recipes.kokoro.voice import KokoroVoice, in_onnxruntime

        base, voice = _start(context)
        model, voice = tuned(base, voice, weights.get("main"), context.language)
        return KokoroVoice(in_onnxruntime(model), voice, base.vocabulary, context.language)

    def export(self, context: Context[KokoroSettings], weights: Weights, folder: Path) -> list[Path]:
        from voicekiln.recipes.kokoro.export import tuned, write_export

        base, voice = _start(context)
        model, voice = tuned(base, voice, weights.get("main"), context.language)
        return write_export(base, model, voice, context.project.name, context.language, folder, context.progress)

    def load_export(self, context: Context[KokoroSettings], paths: Sequence[Path]) -> InferenceModel:
        from voicekiln.recipes.kokoro.voice import in_onnxruntime

        return _exported_voice(in_onnxruntime(paths[0]), paths[0], context.language)

    def load_accelerated(self, context: Context[KokoroSettings], paths: Sequence[Path]) -> InferenceModel:
        import torch

        from voicekiln.devices import cpu_has_bf16, fit_threads_to_container
        from voicekiln.recipes.kokoro.accelerated import AcceleratedModel

        device, dtype = ("cuda", torch.float32) if context.device == "cuda" else ("cpu", torch.bfloat16)
        if device == "cpu" and not cpu_has_bf16():
            return self.load_export(context, paths)
        fit_threads_to_container()
        model = AcceleratedModel(paths[0], device, dtype)
        return _exported_voice(model, paths[0], context.language)

    def base_licence(self, context: Context[KokoroSettings]) -> str:
        if context.settings.base == REPOSITORY:
            return "Kokoro-82M and its stock voices are by hexgrad, under the Apache License 2.0."
        return "Kokoro-82M is by hexgrad, under the Apache License 2.0. Ask whoever made this copy about their terms."


def _exported_voice(model: "Model", path: Path, language: str) -> InferenceModel:
    from voicekiln.recipes.kokoro.export import VOICES, read_first_voice
    from voicekiln.recipes.kokoro.voice import KokoroVoice

    voice, vocabulary = read_first_voice(path.with_name(VOICES)), read_vocabulary(path.with_name(TOKENIZER))
    return KokoroVoice(model, voice, vocabulary, language)


def _start(context: Context[KokoroSettings]) -> tuple[Base, np.ndarray]:
    """A checkpoint holds only deltas, so a run keeps its start voice, and the digest of its base."""
    assert context.settings.base and context.settings.start_voice, "`resolve_settings` comes first"
    base = Base(context.settings.base, context.progress)
    if not context.run_id:
        return base, base.voice(context.settings.start_voice)
    record, own = context.folder / BASE_RECORD, context.folder / START_VOICE
    if not own.exists():
        write_json(record, {"sha256": base.digest})
        with replacing(own) as partial:
            base.voice(context.settings.start_voice).tofile(partial)
    if read_json(record)["sha256"] != base.digest:
        raise InputError(f"{base.model} has changed since this run began. Put the old file back, or start a new run.")
    return base, read_voice(own)
