"""The generator's norms and Snake activations, rewritten to pass over its long tensors 4 times in place of 12.

With u = α·AdaIN(x), Snake is (u + sin²u) / α. So α goes into the style's Gemm, and 1/α into the next convolution.
"""

import numpy as np
import onnx

from voicekiln.onnx_session import parsed_model
from voicekiln.recipes.kokoro.graph import GENERATOR, Graph, snake_layers

BLOCKS = [f"{GENERATOR}/noise_res.{index}" for index in range(2)]
BLOCKS += [f"{GENERATOR}/resblocks.{index}" for index in range(6)]

_GRAPH = """
<ir_version: 9, opset_import: ["": 20]>
snake (float[1, channels, frames] rows, float[1, both] affine) => (float[1, channels, frames] activated) {
    halves = Reshape(affine, as_halves)
    gain = Gather(halves, first)
    shift = Gather(halves, second)
    normed = InstanceNormalization<epsilon = 0.00001>(rows, gain, shift)
    sine = Sin(normed)
    square = Mul(sine, sine)
    activated = Add(normed, square)
}
"""


def fuse_snakes(graph: Graph) -> None:
    """After any deltas have been added, since it rescales their layers."""
    for block in BLOCKS:
        layers = snake_layers(block)
        convs = [f"{layer.conv}/Conv" for layer in layers]
        for index, (layer, conv) in enumerate(zip(layers, convs, strict=True)):
            gemm, alpha = f"{layer.norm}/fc/Gemm", graph.weights(layer.alpha)[0].ravel()
            (weight, bias), twice = graph.weights(gemm), np.tile(alpha, 2)
            graph.replace(gemm, 0, weight * twice[:, None])
            graph.replace(gemm, 1, (bias + np.repeat([1, 0], len(alpha))) * twice)
            graph.replace(conv, 0, graph.weights(conv)[0] / alpha[:, None])
            rows = graph.output_of(convs[index - 1]) if index % 2 else graph.added_to(convs[index + 1])
            graph.feed(conv, _snake(f"{block}/snake.{index}/"), rows, graph.output_of(gemm))
    graph.prune()


def _snake(prefix: str) -> onnx.ModelProto:
    return parsed_model(_GRAPH, {"as_halves": [2, -1], "first": 0, "second": 1}, prefix)
