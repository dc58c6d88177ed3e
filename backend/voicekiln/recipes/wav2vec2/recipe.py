"""Pre-training a wav2vec 2.0 encoder. The modules that need torch are imported only by the methods that use them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from voicekiln.contract.recipe import ENCODES, Context, InferenceModel, Recipe, Weights
from voicekiln.errors import InputError
from voicekiln.hub import fetch_model
from voicekiln.recipes.wav2vec2.settings import CTC_BASE, LEARNING_RATES, PRETRAINED_BASE, Wav2Vec2Settings

if TYPE_CHECKING:
    from voicekiln.contract.task import Task
    from voicekiln.tokenizers.cache import Example, Tokenizer

USAGE = """\
In Voicekiln, give this run's name, the unzipped folder or its name on the Hub as SoundStorm's `semantic_encoder`.

With transformers, for audio at 16 kHz:

```python
from transformers import Wav2Vec2FeatureExtractor, Wav2Vec2Model

extractor = Wav2Vec2FeatureExtractor.from_pretrained("FOLDER")
model = Wav2Vec2Model.from_pretrained("FOLDER")
features = model(**extractor(samples, sampling_rate=16000, return_tensors="pt")).last_hidden_state
```

It has no head for recognition. That of a base would no longer fit, and is left out.
"""


class Wav2Vec2Recipe(Recipe[Wav2Vec2Settings]):
    name = "wav2vec2"
    title = "wav2vec 2.0"
    purpose = (
        "Makes no speech: it adapts a speech encoder to a voice, accent or language, for SoundStorm's semantic tokens "
        "or for training a recogniser elsewhere."
    )
    needs = (
        "Speech without transcripts. A useful encoder takes hours of it, a GPU and a pretrained base; "
        "the tiny size only shows the method at work, in minutes on a CPU."
    )
    settings = Wav2Vec2Settings
    kind = ENCODES
    needs_text = False
    models = (PRETRAINED_BASE,)
    gpu_gb = 8
    usage = USAGE

    def suggestions(self, language: str) -> Mapping[str, Sequence[str]]:
        return {"base": [PRETRAINED_BASE, CTC_BASE]}

    def resolve_settings(self, context: Context[Wav2Vec2Settings]) -> Wav2Vec2Settings:
        settings = context.settings
        if not settings.base and not settings.size:
            settings = settings.model_copy(update=_start(context))
        usual = {
            "learning_rate": LEARNING_RATES[settings.size],
            "negatives": 20 if settings.size == "tiny" else 100,
            "freeze_convolutions": bool(settings.base),
        }
        return settings.model_copy(update={name: usual[name] for name in usual if getattr(settings, name) is None})

    def tokenizer(self, context: Context[Wav2Vec2Settings]) -> "Tokenizer":
        from voicekiln.recipes.wav2vec2.task import MaskPreviewer

        return MaskPreviewer(context)

    def task(self, context: Context[Wav2Vec2Settings], stage: str, examples: Sequence["Example"]) -> "Task":
        from voicekiln.recipes.wav2vec2.task import PretrainingTask

        return PretrainingTask(context)

    def voice(self, context: Context[Wav2Vec2Settings], weights: Weights) -> InferenceModel:
        from voicekiln.recipes.wav2vec2.network import build
        from voicekiln.recipes.wav2vec2.voice import Encoder

        return Encoder(build(context, weights)[0].to(context.device), context.settings.crop_seconds)

    def export(self, context: Context[Wav2Vec2Settings], weights: Weights, folder: Path) -> list[Path]:
        from voicekiln.recipes.wav2vec2.voice import write_encoder

        return write_encoder(context, weights, folder)

    def load_export(self, context: Context[Wav2Vec2Settings], paths: Sequence[Path]) -> InferenceModel:
        from voicekiln.recipes.wav2vec2.voice import load_encoder

        return load_encoder(context, paths[0].parent)

    def base_licence(self, context: Context[Wav2Vec2Settings]) -> str:
        if context.settings.base:
            return "The base's terms apply: read them where it is published."
        return "No other model's terms apply, but those of the recordings do."


def _start(context: Context[Wav2Vec2Settings]) -> dict[str, Any]:
    """A base or a size, for a user who has named neither."""
    if parent := context.parent:
        return {"size": parent.settings.size}
    if context.device == "cpu":
        context.progress.note(
            "Without a GPU, a tiny encoder is trained from scratch. It shows the method, and is far weaker than a "
            f'pretrained one. To adapt one of those, slowly, set base to "{PRETRAINED_BASE}".'
        )
        return {"size": "tiny"}
    try:
        fetch_model(PRETRAINED_BASE, context.progress)
    except InputError as error:
        context.progress.note(f"{error} Trying {CTC_BASE} instead.", warning=True)
        return {"base": CTC_BASE}
    return {"base": PRETRAINED_BASE}
