"""The encoder as a transformers folder."""

from pathlib import Path

from transformers import Wav2Vec2FeatureExtractor

from voicekiln.contract.recipe import Context, Weights
from voicekiln.errors import InputError
from voicekiln.pretrained.loading import quietly
from voicekiln.recipes.wav2vec2.network import RATE, build, load_folder
from voicekiln.recipes.wav2vec2.settings import Wav2Vec2Settings
from voicekiln.recipes.wav2vec2.voice import Encoder


def write_encoder(context: Context[Wav2Vec2Settings], weights: Weights, folder: Path) -> list[Path]:
    """The files lie in the folder itself, so that an upload to the Hub loads by its name alone."""
    model, _ = build(context, weights)
    masks_padding = model.config.feat_extract_norm == "layer"
    with quietly():
        model.save_pretrained(folder)
        Wav2Vec2FeatureExtractor(sampling_rate=RATE, return_attention_mask=masks_padding).save_pretrained(folder)
    return sorted(folder.iterdir(), key=lambda file: (file.suffix != ".safetensors", file.name))


def load_encoder(context: Context[Wav2Vec2Settings], folder: Path) -> Encoder:
    model, missing = load_folder(folder, "the exported encoder")
    if missing:
        raise InputError(f"The exported encoder lacks {missing[0]}. Export a checkpoint again.")
    return Encoder(model.to(context.device), context.settings.crop_seconds)
