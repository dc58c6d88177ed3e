"""A flow-matching speech enhancer. The modules that need torch are imported only by the methods that use them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import CLEANS, Context, InferenceModel, Recipe, Weights
from voicekiln.dataset.checks.flags import NOISY_BELOW_DB
from voicekiln.hub import fetch_model
from voicekiln.recipes.enhancer.settings import LEARNING_RATES, EnhancerOptions, EnhancerSettings

if TYPE_CHECKING:
    from voicekiln.contract.task import Task
    from voicekiln.tokenizers.cache import Example, Tokenizer

NOISY_SHARE = 0.2
USAGE = """\
In Voicekiln, the Dataset tab of every project beside this one offers it under "Clean up". For any file:

    python app.py --clean noisy.wav --project NAME --out clean.wav

To train further from the unzipped export, give its folder as the setting `base`.
It may remove or invent sounds, so keep your originals.
"""


def _warn_of_noisy_clips(context: Context[EnhancerSettings]) -> None:
    """The natural mistake: training it on the very recordings that are to be cleaned."""
    # Not by the clips' flags, which mark only those that are noisier than the rest.
    sql = "SELECT audio FROM sound_measures WHERE json_extract(measures, '$.snr_db') < ?"
    found = {row["audio"] for row in context.project.query(sql, NOISY_BELOW_DB)}
    if (noisy := sum(clip.audio in found for clip in context.clips)) > NOISY_SHARE * len(context.clips):
        context.progress.note(
            f"{noisy:,} of the {len(context.clips):,} training clips are noisy, and an enhancer learns to "
            "keep whatever its clips hold. Exclude them, or train it on clean speech in another project.",
            warning=True,
        )


class EnhancerRecipe(Recipe[EnhancerSettings]):
    name = "enhancer"
    title = "Enhancer"
    purpose = (
        "Makes no voice: it learns to take noise and echo out of recordings, so that you can clean a dataset before "
        "training a voice on it."
    )
    needs = (
        "Ten minutes or more of clean speech, without transcripts; the damage is simulated. "
        "The tiny size learns to reduce noise in minutes on a CPU. Echo and lost bands want a larger one and a GPU."
    )
    settings = EnhancerSettings
    speech_options = EnhancerOptions
    kind = CLEANS
    needs_text = False
    presets = {
        "CPU": {"size": "tiny"},
        "GPU": {"size": "medium", "warmup_steps": 1000, "batch_size": 32, "crop_seconds": 4}
        | {"room_chance": 0.6, "band_limit_chance": 0.3, "equaliser_chance": 0.3, "codec_chance": 0.3},
    }
    preset_gpu_gb = {"GPU": 8}
    usage = USAGE

    def trial_input(self, recording: Audio, number: int) -> Audio:
        from voicekiln.recipes.enhancer.noises import with_test_noise

        return with_test_noise(recording, number)

    def resolve_settings(self, context: Context[EnhancerSettings]) -> EnhancerSettings:
        from voicekiln.recipes.enhancer.export import read_config
        from voicekiln.recipes.enhancer.noise_bank import check_folders

        check_folders(context)
        _warn_of_noisy_clips(context)
        settings = context.settings
        size = read_config(fetch_model(settings.base, context.progress))[0] if settings.base else settings.size
        if size != settings.size:
            context.progress.note(f'The size is "{size}", as that is the base\'s.')
        lr = LEARNING_RATES[size] if settings.learning_rate is None else settings.learning_rate
        return settings.model_copy(update={"size": size, "learning_rate": lr})

    def tokenizer(self, context: Context[EnhancerSettings]) -> "Tokenizer":
        from voicekiln.recipes.enhancer.task import AugmentationPreviewer

        return AugmentationPreviewer(context)

    def task(self, context: Context[EnhancerSettings], stage: str, examples: Sequence["Example"]) -> "Task":
        from voicekiln.recipes.enhancer.export import build_network
        from voicekiln.recipes.enhancer.task import EnhancerTask

        return EnhancerTask(context, build_network(context, {}), examples)

    def voice(self, context: Context[EnhancerSettings], weights: Weights) -> InferenceModel:
        from voicekiln.recipes.enhancer.export import build_network
        from voicekiln.recipes.enhancer.voice import Enhancer

        return Enhancer(build_network(context, weights).to(context.device).eval(), context.settings.crop_seconds)

    def export(self, context: Context[EnhancerSettings], weights: Weights, folder: Path) -> list[Path]:
        from voicekiln.recipes.enhancer.export import write_enhancer

        return write_enhancer(context, weights, folder)

    def load_export(self, context: Context[EnhancerSettings], paths: Sequence[Path]) -> InferenceModel:
        from voicekiln.recipes.enhancer.export import load_enhancer

        return load_enhancer(paths[0].parent, context.device)

    def base_licence(self, context: Context[EnhancerSettings]) -> str:
        if context.settings.base:
            return "That enhancer's terms apply, and those of the recordings."
        return "No other model's terms apply, but those of the recordings and noises that it learned from do."
