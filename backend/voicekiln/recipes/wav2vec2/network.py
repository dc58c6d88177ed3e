"""Building transformers' `Wav2Vec2ForPreTraining`: from scratch, from a base, or with a checkpoint's weights."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import Wav2Vec2Config, Wav2Vec2ForPreTraining

from voicekiln.contract.recipe import Context, Weights
from voicekiln.errors import InputError
from voicekiln.hub import fetch_model
from voicekiln.pretrained.loading import load_reporting, model_type
from voicekiln.recipes.wav2vec2.settings import SHAPES, Wav2Vec2Settings
from voicekiln.recipes.weights import load_weights

RATE = 16_000
# What a model that was tuned for recognition has dropped, by the start of its tensors' names.
PRETRAINING_PARTS = {
    "quantizer.": "the quantizer",
    "project_hid.": "the context's projection",
    "project_q.": "the codes' projection",
    "wav2vec2.masked_spec_embed": "the mask vector",
}
# Three wide convolutions give the same frames as the usual seven, at a quarter of the cost.
_TINY = {
    "conv_dim": [64] * 3,
    "conv_kernel": [100, 4, 4],
    "conv_stride": [20, 4, 4],
    "num_conv_pos_embeddings": 32,
    "num_conv_pos_embedding_groups": 8,
    "num_codevectors_per_group": 32,
    "codevector_dim": 64,
    "proj_codevector_dim": 64,
}
_BY_SIZE: dict[str, dict[str, Any]] = {
    "tiny": _TINY,
    "small": {"conv_dim": [256] * 7},
    "published": {"codevector_dim": 768, "proj_codevector_dim": 768},
}


def build(context: Context[Wav2Vec2Settings], weights: Weights) -> tuple[Any, list[str]]:
    """The model, and the names of the tensors that its base lacked."""
    settings = context.settings
    if settings.base:
        model, missing_from_base = load_folder(base_folder(context), settings.base, **_training_options(settings))
    else:
        model, missing_from_base = from_scratch(settings), []
    if "main" in weights:
        load_weights(model, weights["main"], "model.", strict=False)
    return model, missing_from_base


def base_folder(context: Context[Wav2Vec2Settings]) -> Path:
    base = str(context.settings.base)
    if model_type(folder := fetch_model(base, context.progress)) != "wav2vec2":
        raise InputError(f"{base} is not a wav2vec 2.0 model. Give one, or leave base empty and choose a size.")
    return folder


def load_folder(folder: Path, what: str, **options: Any) -> tuple[Any, list[str]]:
    model, missing = load_reporting(Wav2Vec2ForPreTraining, folder, what, **options)
    if lost := [name for name in missing if not name.startswith(tuple(PRETRAINING_PARTS))]:
        raise InputError(f"Weights are missing from {what}, such as {lost[0]}. Check that it is the right model.")
    if model.config.add_adapter:
        raise InputError(f"{what} has an adapter, which pre-training cannot use. Choose a plain wav2vec 2.0 model.")
    return model, missing


def from_scratch(settings: Wav2Vec2Settings) -> Any:
    size = settings.size or "tiny"
    shape = SHAPES[size]
    config = Wav2Vec2Config(
        hidden_size=shape.width,
        num_hidden_layers=shape.layers,
        num_attention_heads=shape.heads,
        intermediate_size=4 * shape.width,
        feat_extract_norm="layer",  # with the next two, the pre-norm variant, which is stable and unaffected by padding
        do_stable_layer_norm=True,
        conv_bias=True,
        **_BY_SIZE.get(size, {}) | _training_options(settings),
    )
    model = Wav2Vec2ForPreTraining(config)
    torch.nn.init.normal_(model.quantizer.codevectors)  # the library's are all positive, and so all alike
    if size == "tiny":
        _start_as_filter_bank([layer.conv for layer in model.wav2vec2.feature_extractor.conv_layers])
    return model


def _training_options(settings: Wav2Vec2Settings) -> dict[str, Any]:
    """A base's own are for recognition, and would mask next to nothing."""
    dropouts = dict.fromkeys(["hidden_dropout", "attention_dropout", "feat_proj_dropout"], settings.dropout)
    return dropouts | {
        "activation_dropout": 0.0,
        "feat_quantizer_dropout": 0.0,
        "layerdrop": 0.0,
        "apply_spec_augment": True,
        "mask_time_prob": settings.mask_rate,
        "mask_time_length": settings.mask_frames,
        "num_negatives": settings.negatives or 100,
        "diversity_loss_weight": settings.diversity_weight,
    }


@torch.no_grad()
def _start_as_filter_bank(convolutions: list[torch.nn.Conv1d]) -> None:
    """Band-pass filters, then averages. From a random init, a short run spends most of its steps learning these."""
    first, *later = convolutions
    channels, taps = first.out_channels, first.kernel_size[0]
    hz = np.geomspace(700 + 150, 700 + 7000, channels)[:, None] - 700  # evenly in mels
    filters = np.cos(2 * np.pi * hz * (np.arange(taps) - taps / 2) / RATE) * np.hanning(taps) * hz / 5000
    first.weight.copy_(torch.from_numpy(filters[:, None]))
    for layer in later:
        layer.weight.mul_(0.05).add_(torch.eye(channels)[..., None] / layer.kernel_size[0] * 2)
