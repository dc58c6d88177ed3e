"""Which of Kokoro's weights are tuned, and how fast."""

import re

from torch import nn

from voicekiln.recipes.kokoro.layers import Conv, StyleAffine, Tunable
from voicekiln.recipes.kokoro.network import Network

# Times the learning rate.
LR_SCALES = {
    "style": 8.0,
    "prosody norms": 3.0,
    "prosody lora": 0.5,
    "decoder norms": 5.0,
    "decoder lora": 1.0,
    "generator norms": 4.0,
    "output": 0.06,
}
# The source's blocks are left alone, which spares a third of the generator's backward pass.
PARTS = {
    "prosody norms": r"/encoder/.*Gemm",
    "prosody lora": r"/encoder/(F0|N)\.\d/conv[12]/Conv",
    "decoder norms": r"/decoder/decoder/(en|de)code.*Gemm",
    "decoder lora": r"/decoder/decoder/(en|de)code.*/conv[12]/Conv",
    "generator norms": r".*/resblocks.*Gemm",
    "output": r".*/generator/(conv_post|ups\.1)/.*",
}


def add_deltas(network: Network, rank: int) -> dict[str, list[nn.Parameter]]:
    """The new parameters, by part."""
    parameters: dict[str, list[nn.Parameter]] = {}
    for layer in [each for each in network.modules() if isinstance(each, Tunable)]:
        if part := next((part for part, nodes in PARTS.items() if re.fullmatch(nodes, layer.node)), None):
            if isinstance(layer, Conv) and part.endswith("lora"):
                layer.add_lora(rank)
            elif isinstance(layer, Conv):
                layer.tune_weight()
            if isinstance(layer, StyleAffine) or part == "output":
                layer.tune_bias()
            parameters.setdefault(part, []).extend(layer.deltas.values())
    return parameters
