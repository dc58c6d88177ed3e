"""Which of Kokoro's weights are tuned, and how fast."""

import re

import numpy as np
from torch import nn

from voicekiln.contract.task import ParamGroup
from voicekiln.recipes.kokoro.layers import Conv, StyleAffine, Tunable
from voicekiln.recipes.kokoro.network import Network

# Times the learning rate.
LR_SCALES = {
    "style": 8.0,
    "prosody norms": 3.0,
    "prosody lora": 0.5,
    "decoder norms": 5.0,
    "decoder lora": 1.0,
    "generator norms": 2.5,
    "output": 0.04,
}
# Of these parts' deltas the export takes only a share: the rest fits the training crops and roughens new sentences.
# The output layers are taken whole, since they hold the whistle down.
EXPORTED_SHARES = {"prosody norms": 0.7, "prosody lora": 0.7, "generator norms": 0.6}
# By the minutes of speech. From few words, the decoder's LoRA learns sounds that fit only those, and slurs others.
LORA_SHARES = ((2, 4), (0.6, 1))
# Noise and a strong echo mask faint sounds from the loss, and the decoder learns to drop them.
SHARES_IN_A_ROOM = EXPORTED_SHARES | {"decoder norms": 0.25, "decoder lora": 0.25}
# The output layers learn how breathy the voice is, but would go on to learn how an echo blurs its harmonics.
# Weight decay holds them where they stand after about 300 steps, however long the run.
OUTPUT_IN_A_ROOM = {"lr_scale": 0.06, "weight_decay": 100.0}
# The source's blocks are left alone, which spares a third of the generator's backward pass.
PARTS = {
    "prosody norms": r"/encoder/.*Gemm",
    "prosody lora": r"/encoder/(F0|N)\.\d/conv[12]/Conv",
    "decoder norms": r"/decoder/decoder/(en|de)code.*Gemm",
    "decoder lora": r"/decoder/decoder/(en|de)code.*/conv[12]/Conv",
    "generator norms": r".*/resblocks.*Gemm",
    "output": r".*/generator/(conv_post|ups\.1)/.*",
}


def exported_share(name: str, minutes: float, *, masked: bool) -> float:
    """A LoRA update is a product, so only one of its factors is scaled."""
    node, _, kind = name.rpartition(":")
    shares = SHARES_IN_A_ROOM if masked else EXPORTED_SHARES | {"decoder lora": float(np.interp(minutes, *LORA_SHARES))}
    return 1.0 if kind == "down" else shares.get(_part_of(node), 1.0)


def param_group(part: str, parameters: list[nn.Parameter], *, masked: bool) -> ParamGroup:
    if masked and part == "output":
        return ParamGroup(parameters, **OUTPUT_IN_A_ROOM)
    return ParamGroup(parameters, LR_SCALES[part])


def add_deltas(network: Network, rank: int) -> dict[str, list[nn.Parameter]]:
    """The new parameters, by part."""
    parameters: dict[str, list[nn.Parameter]] = {}
    for layer in [each for each in network.modules() if isinstance(each, Tunable)]:
        if part := _part_of(layer.node):
            if isinstance(layer, Conv) and part.endswith("lora"):
                layer.add_lora(rank)
            elif isinstance(layer, Conv):
                layer.tune_weight()
            if isinstance(layer, StyleAffine) or part == "output":
                layer.tune_bias()
            parameters.setdefault(part, []).extend(layer.deltas.values())
    return parameters


def _part_of(node: str) -> str:
    return next((part for part, nodes in PARTS.items() if re.fullmatch(nodes, node)), "")
