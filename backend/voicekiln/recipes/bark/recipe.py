"""Fine-tuning Suno's Bark. The modules that need torch are imported only by the methods that use them."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from voicekiln.contract.recipe import Action, Context, InferenceModel, Recipe, Weights
from voicekiln.dataset.clips import Clip
from voicekiln.files import read_json
from voicekiln.recipes.bark import sources
from voicekiln.recipes.bark.sequences import POSITIONS, PREFIX, SEMANTIC_HZ
from voicekiln.recipes.bark.settings import LARGE, PRESETS, SMALL, BarkOptions, BarkSettings
from voicekiln.recipes.bark.sources import is_transformers_folder, suno_files
from voicekiln.recipes.bark.token_files import read_prompt
from voicekiln.text.languages import family_of
from voicekiln.wording import duration

if TYPE_CHECKING:
    from voicekiln.contract.task import Task
    from voicekiln.tokenizers.cache import Example, Tokenizer

USAGE = """\
With transformers, from the merged folder:

```python
import soundfile
from transformers import BarkModel, BarkProcessor

processor = BarkProcessor.from_pretrained("{file}")
model = BarkModel.from_pretrained("{file}")
audio = model.generate(**processor("Hello, this is my voice.", voice_preset="voice"))
soundfile.write("hello.wav", audio[0].numpy(), 24000)
```

Bark says about 13 seconds at a time. `voice.npz` is the same prompt for suno's package and serp's fork.
"""
TYPICAL_EPOCHS = 5
# Attention, normalisation and the adapters come on top of the blocks' own matrix products.
_OVERHEAD = 1.6


def _with_sources(context: Context[BarkSettings]) -> Context[BarkSettings]:
    return replace(context, settings=sources.with_sources(context.settings, context.language))


def _clone(context: Context[BarkSettings], clip: Clip) -> list[Path]:
    from voicekiln.recipes.bark.voice import clone

    return clone(_with_sources(context), clip)


def _export_tokens(context: Context[BarkSettings], clip: Clip) -> list[Path]:
    from voicekiln.recipes.bark.export import write_dataset

    return [write_dataset(_with_sources(context), context.project.path("exports/bark-dataset.zip"))]


class BarkRecipe(Recipe[BarkSettings]):
    name = "bark"
    title = "Bark"
    purpose = "An expressive voice that can laugh and hesitate, but is slow and sometimes strays from the text."
    needs = "Transcribed clips of up to 15 s, and an NVIDIA GPU with 8 GB or more."
    settings = BarkSettings
    speakers = "named"
    reads_any_script = True
    exports_clips = True
    speech_options = BarkOptions
    gpu_gb = 8
    presets = PRESETS
    preset_gpu_gb = {label: float(label.split()[0]) for label in PRESETS}
    actions = {
        "clone": Action(
            "Clone this clip's voice",
            "Makes a Bark voice prompt from the clip, with no training. Best with 5 to 12 s of clean speech.",
            _clone,
        ),
        "dataset": Action(
            "Export all clips with their tokens",
            "A zip of train.txt, valid.txt, wavs/ and tokens/, as serp's Bark notebooks read them.",
            _export_tokens,
        ),
    }
    models = (SMALL, sources.CODEC, sources.HUBERT, sources.QUANTIZERS["en"], f"{sources.TEXT_TOKENIZER}/vocab.txt")
    usage = USAGE

    def suggestions(self, language: str) -> Mapping[str, Sequence[str]]:
        return {"base": [SMALL, LARGE]}

    def stages(self, settings: BarkSettings) -> list[str]:
        return list(settings.stages)

    def resolve_settings(self, context: Context[BarkSettings]) -> BarkSettings:
        resolved = _with_sources(context)
        settings, note = resolved.settings, context.progress.note
        files = sources.suno_files(str(settings.base))
        if files and (lacking := [stage for stage in sources.STAGES if stage not in files]):
            note(f"The base has no {' or '.join(lacking)} model, so that of {settings.fill_from} is used.")
        if settings.prompt and not any(context.folder.glob("prompt-*.npz")):
            read_prompt(Path(settings.prompt))  # a wrong file is better found before the clips are tokenized
        if not context.settings.quantizer and family_of(context.language) not in sources.QUANTIZERS:
            note(
                f'No semantic quantizer is known for the language "{context.language}", so the English one is used '
                "and the voice may have an accent. If you have one, give it as quantizer.",
                warning=True,
            )
        if context.device == "cpu":
            note(cpu_advice(resolved), warning=True)
        return settings

    def tokenizer(self, context: Context[BarkSettings]) -> "Tokenizer":
        from voicekiln.recipes.bark.tokens import BarkTokenizer

        return BarkTokenizer(_with_sources(context))

    def task(self, context: Context[BarkSettings], stage: str, examples: Sequence["Example"]) -> "Task":
        from voicekiln.recipes.bark.prompts import run_prompt
        from voicekiln.recipes.bark.task import TASKS

        context = _with_sources(context)
        run_prompt(context)  # kept now, while its source is at hand
        return TASKS[stage](context, examples)

    def voice(self, context: Context[BarkSettings], weights: Weights) -> InferenceModel:
        from voicekiln.recipes.bark.prompts import run_prompt
        from voicekiln.recipes.bark.voice import load_voice

        return load_voice(_with_sources(context), weights, run_prompt(_with_sources(context)))

    def export(self, context: Context[BarkSettings], weights: Weights, folder: Path) -> list[Path]:
        from voicekiln.recipes.bark.export import export_voice

        return export_voice(_with_sources(context), weights, folder)

    def load_export(self, context: Context[BarkSettings], paths: Sequence[Path]) -> InferenceModel:
        from voicekiln.recipes.bark.export import load_exported

        return load_exported(_with_sources(context), paths)

    def base_licence(self, context: Context[BarkSettings]) -> str:
        if _with_sources(context).settings.base in (SMALL, LARGE):
            return "MIT (Suno, Inc.)"
        return "Suno's Bark is MIT-licensed. This base is a copy or a descendant of it: check its own terms."


def cpu_advice(context: Context[BarkSettings]) -> str:
    return (
        f"Without a GPU, {TYPICAL_EPOCHS} passes of Bark over these clips would take roughly "
        f"{duration(max(1, TYPICAL_EPOCHS * seconds_per_epoch(context)))} here, and speaking is slow too. "
        "The Piper recipe makes a voice on this computer in 10 to 20 minutes."
    )


def seconds_per_epoch(context: Context[BarkSettings]) -> float:
    """On this computer's processor, known before anything is downloaded."""
    settings, clips = context.settings, context.clips
    positions = {
        "semantic": sum(PREFIX + clip.seconds * SEMANTIC_HZ for clip in clips),
        "coarse": len(clips) * 900,
        "fine": len(clips) * POSITIONS,
    }
    layers, width = _size(str(settings.base))
    matmul_passes = 2 + (settings.method == "full") + settings.gradient_checkpointing  # forward, backward and so on
    flops = 2 * 12 * layers * width**2 * matmul_passes * sum(positions[stage] for stage in settings.stages)
    return _OVERHEAD * flops / _flops_per_second()


def _size(base: str) -> tuple[int, int]:
    """(layers, width)"""
    if is_transformers_folder(Path(base)):
        try:
            config = read_json(Path(base) / "config.json")["coarse_acoustics_config"]
            return int(config["num_layers"]), int(config["hidden_size"])
        except (ValueError, KeyError, TypeError):
            pass  # loading it will say what is wrong
    large = base == LARGE or any(
        file.stem.endswith("_2") or file.suffix == ".bin" for file in suno_files(base).values()
    )
    return (24, 1024) if large else (12, 768)


def _flops_per_second(size: int = 768) -> float:
    matrix = np.ones((size, size), np.float32)
    times = []
    for _ in range(5):
        start = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - start)
    return 2 * size**3 / min(times)
