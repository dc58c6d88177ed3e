"""Suno's own layout of a stage's weights, which serp's fork shares, to and from transformers'."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from voicekiln.errors import InputError
from voicekiln.files import read_json
from voicekiln.pretrained.pickles import load_pickled, tensors_in

_NAMES = [  # suno's, transformers'
    ("transformer.wte.", "input_embeds_layer."),
    ("transformer.wtes.", "input_embeds_layers."),
    ("transformer.wpe.", "position_embeds_layer."),
    ("transformer.ln_f.", "layernorm_final."),
    ("transformer.h.", "layers."),
    (".ln_1.", ".layernorm_1."),
    (".ln_2.", ".layernorm_2."),
    (".attn.c_attn.", ".attn.att_proj."),
    (".attn.c_proj.", ".attn.out_proj."),
    (".mlp.c_fc.", ".mlp.in_proj."),
    (".mlp.c_proj.", ".mlp.out_proj."),
]
_ARGUMENTS = {
    "block_size": "block_size",
    "input_vocab_size": "input_vocab_size",
    "output_vocab_size": "output_vocab_size",
    "n_layer": "num_layers",
    "n_head": "num_heads",
    "n_embd": "hidden_size",
    "dropout": "dropout",
    "bias": "bias",
    "n_codes_total": "n_codes_total",
    "n_codes_given": "n_codes_given",
}
# The causal mask is no weight. serp leaves its LoRA's tensors in the file after merging them.
_LEFT_OVER = re.compile(r"\.attn\.bias$|\.lora_(left|right)_weight$")


def read_stage(path: Path) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """(transformers' configuration, its state dictionary) from suno's .pt or serp's pytorch_model.bin."""
    content = load_pickled(path)
    try:
        arguments = dict(content.get("model_args") or read_json(path.with_name("config.json")))
        if "vocab_size" in arguments:
            arguments = dict.fromkeys(("input_vocab_size", "output_vocab_size"), arguments["vocab_size"]) | arguments
        config = {ours: arguments[theirs] for theirs, ours in _ARGUMENTS.items() if theirs in arguments}
        # Required, since the weights would also fit a default number of heads, or fewer layers.
        config |= {"num_heads": arguments["n_head"], "num_layers": arguments["n_layer"]}
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(
            f"{path} does not say what size of model it holds. Put the config.json that came with it beside it."
        ) from error
    state = {}
    for name, tensor in tensors_in(content.get("model", content)).items():
        name = re.sub(r"^(lm_head|lm_heads\.\d+)\.0\.weight$", r"\1.weight", name.removeprefix("_orig_mod."))
        for theirs, ours in _NAMES:
            name = name.replace(theirs, ours)
        if not _LEFT_OVER.search(name):
            state[name] = tensor
    return config, state


def suno_arguments(config: Any) -> dict[str, Any]:
    return {theirs: getattr(config, ours) for theirs, ours in _ARGUMENTS.items() if hasattr(config, ours)}


def suno_state(state: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    renamed = {}
    for name, tensor in state.items():
        for theirs, ours in _NAMES:
            name = name.replace(ours, theirs) if ours.startswith(".") or name.startswith(ours) else name
        if not _LEFT_OVER.search(name):
            renamed[name] = tensor
    return renamed
