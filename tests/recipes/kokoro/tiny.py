"""A very small Kokoro, written node by node with the names and the layout of the published graph."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.recipes.finetune.tiny import make_whisper

SYMBOLS = "$;:,.!?— abcdefhijklmnopqrstuvwxyzɑɐɒæβɔçðəɚɛɜɡɪŋθɹɾʁʃʊʌʒʔˈˌːᵻ"
WIDTH = 8
DECODER, GENERATOR, PREDICTOR = "/decoder/decoder", "/decoder/decoder/generator", "/encoder/predictor"


class Builder:
    """Sequences are (1, channels, time), but around an LSTM (time, 1, channels)."""

    def __init__(self):
        self.nodes, self.stored, self.rng = [], [], np.random.default_rng(0)

    def op(self, kind, *inputs, name=None, **attributes):
        names = []
        for value in inputs:
            if not isinstance(value, str):
                array = np.asarray(value)
                array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
                self.stored.append(numpy_helper.from_array(array, value := f"onnx::{kind}_{len(self.stored)}"))
            names.append(value)
        name = name or f"/{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [f"{name}_output_0"], name, **attributes))
        return f"{name}_output_0"

    def random(self, *shape):
        return self.rng.normal(0, np.prod(shape[1:]) ** -0.5 if len(shape) > 1 else 0.1, shape)

    def conv(self, path, x, inputs, outputs, kernel, stride=1, dilation=1, pad=None, gain=1, bias=0.0):
        pad = dilation * (kernel - 1) // 2 if pad is None else pad
        weights = [self.random(outputs, inputs, kernel) * gain] + [self.random(outputs) + bias] * ("1x1" not in path)
        return self.op("Conv", x, *weights, name=f"{path}/Conv", pads=[pad] * 2, strides=[stride], dilations=[dilation])

    def up(self, path, x, weight, outputs, **attributes):
        return self.op("ConvTranspose", x, weight, self.random(outputs), name=f"{path}/ConvTranspose", **attributes)

    def affine(self, path, style, width):
        both = self.op(
            "Gemm", style, self.random(2 * width, 128), self.random(2 * width), name=f"{path}/fc/Gemm", transB=1
        )
        return self.op("Add", self.cut(both, 0, width), 1.0), self.cut(both, width, 2 * width)

    def cut(self, x, start, end, axis=1):
        return self.op("Slice", x, [start], [end], [axis])

    def adain(self, path, x, style, width):
        gain, shift = (self.op("Unsqueeze", each, [2]) for each in self.affine(path, style, width))
        return self.op(
            "Add", self.op("Mul", self.op("InstanceNormalization", x, [1.0] * width, [0.0] * width), gain), shift
        )

    def adain_block(self, path, x, style, inputs, outputs, doubles=False):
        change = self.op("LeakyRelu", self.adain(f"{path}/norm1", x, style, inputs), alpha=0.2)
        if doubles:
            shape = {"strides": [2], "pads": [1, 1], "output_padding": [1], "group": inputs}
            change = self.up(f"{path}/pool", change, self.random(inputs, 1, 3), inputs, **shape)
            x = self.repeated(x, 2)
        change = self.adain(f"{path}/norm2", self.conv(f"{path}/conv1", change, inputs, outputs, 3), style, outputs)
        change = self.conv(f"{path}/conv2", self.op("LeakyRelu", change, alpha=0.2), outputs, outputs, 3)
        shortcut = x if inputs == outputs else self.conv(f"{path}/conv1x1", x, inputs, outputs, 1)
        return self.op("Div", self.op("Add", change, shortcut), 1.414)

    def repeated(self, x, times, name=None):
        mode = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self.op("Resize", x, "", [1.0, 1.0, times], name=name, **mode)

    def snake_block(self, path, x, style, kernel):
        for index, dilation in enumerate((1, 3, 5)):
            change = x
            for half in (1, 2):
                normed, place = self.adain(f"{path}/adain{half}.{index}", change, style, WIDTH), 2 * index + half - 1
                alpha = self.rng.uniform(0.5, 1.5, (1, WIDTH, 1))
                sine = self.op("Sin", self.op("Mul", alpha, normed, name=f"{path}/Mul" + f"_{3 * place}" * (place > 0)))
                snake = self.op("Add", normed, self.op("Div", self.op("Mul", sine, sine), alpha))
                step = dilation if half == 1 else 1
                change = self.conv(f"{path}/convs{half}.{index}", snake, WIDTH, WIDTH, kernel, dilation=step, gain=0.3)
            x = self.op("Add", x, change)
        return x

    def lstm(self, path, x, inputs):
        weights = (self.random(2, 2 * WIDTH, size) * 4 for size in (inputs, WIDTH // 2))
        options = {"name": f"{path}/LSTM", "direction": "bidirectional", "hidden_size": WIDTH // 2}
        out = self.op("LSTM", x, *weights, self.random(2, 4 * WIDTH), **options)
        return self.op("Reshape", out, [-1, 1, WIDTH])


def prosody(b, style):
    hidden = b.op(
        "Add", b.op("Gather", b.random(len(SYMBOLS), WIDTH), "input_ids"), 0.1, name="/encoder/bert_encoder/Add"
    )
    hidden = b.op("Transpose", hidden, perm=[1, 0, 2])
    styles = b.op("Add", b.op("Mul", b.cut(hidden, 0, 1, 2), 0.0), style)
    for index in (0, 2, 4):
        hidden = b.lstm(f"{PREDICTOR}/text_encoder/lstms.{index}", b.op("Concat", hidden, styles, axis=2), WIDTH + 128)
        gain, shift = b.affine(f"{PREDICTOR}/text_encoder/lstms.{index + 1}", style, WIDTH)
        hidden = b.op("Add", b.op("Mul", b.op("LayerNormalization", hidden, [1.0] * WIDTH), gain), shift)
    hidden, path = b.op("Concat", hidden, styles, axis=2), f"{PREDICTOR}/duration_proj/linear_layer"
    logits = b.op(
        "MatMul", b.lstm(f"{PREDICTOR}/lstm", hidden, WIDTH + 128), b.random(WIDTH, 50), name=f"{path}/MatMul"
    )
    frames = b.op(
        "ReduceSum", b.op("Sigmoid", b.op("Add", np.full(50, -3.0), logits, name=f"{path}/Add")), [2], keepdims=0
    )
    durations = b.op("Clip", b.op("Round", b.op("Div", frames, "speed")), 1.0)
    ends, time = b.op("CumSum", durations, 0), b.op("Range", 0.0, b.op("ReduceSum", durations, keepdims=0), 1.0)
    within = b.op("And", b.op("Less", time, ends), b.op("GreaterOrEqual", time, b.op("Sub", ends, durations)))
    alignment = b.op("Cast", within, to=TensorProto.FLOAT)
    expanded = b.op("MatMul", b.op("Transpose", hidden, perm=[1, 2, 0]), alignment)
    shared = b.lstm("/encoder/shared", b.op("Transpose", expanded, perm=[2, 0, 1]), WIDTH + 128)
    curves = []
    for name, gain, bias in (("F0", 10, 160.0), ("N", 1, 5.0)):
        x = b.op("Transpose", shared, perm=[1, 2, 0])
        for index, widths in enumerate([(WIDTH, WIDTH), (WIDTH, 4), (4, 4)]):
            x = b.adain_block(f"/encoder/{name}.{index}", x, style, *widths, doubles=index == 1)
        curves.append(b.conv(f"/encoder/{name}_proj", x, 4, 1, 1, gain=gain, bias=bias))
    return alignment, *curves


def generator(b, x, pitch, style):
    turns = b.op("CumSum", b.op("Div", b.repeated(pitch, 300, f"{GENERATOR}/f0_upsamp/Resize"), 24000.0), 2)
    spectra = b.conv("/stft", b.op("Sin", b.op("Mul", turns, 2 * np.pi)), 1, 22, 20, stride=5, pad=10)
    source = b.op("Concat", spectra, axis=1, name=f"{GENERATOR}/Concat_3")
    for stage, (rate, kernel, stride, pad) in enumerate([(10, 12, 6, 3), (6, 1, 1, 0)]):
        weight, shape = b.random(WIDTH, WIDTH, 2 * rate) * 3, {"strides": [rate], "pads": [rate // 2] * 2}
        x = b.up(f"{GENERATOR}/ups.{stage}", b.op("LeakyRelu", x, alpha=0.1), weight, WIDTH, **shape)
        x = b.op("Pad", x, [0, 0, stage, 0, 0, 0], mode="reflect")
        excitation = b.conv(f"{GENERATOR}/noise_convs.{stage}", source, 22, WIDTH, kernel, stride=stride, pad=pad)
        x = b.op("Add", x, b.snake_block(f"{GENERATOR}/noise_res.{stage}", excitation, style, 3))
        blocks = (b.snake_block(f"{GENERATOR}/resblocks.{3 * stage + at}", x, style, 3 + 2 * at) for at in range(3))
        x = b.op("Mean", *blocks)
    x = b.conv(f"{GENERATOR}/conv_post", b.op("LeakyRelu", x), WIDTH, 22, 7, gain=0.5, bias=-1.0)
    magnitude, phase = b.op("Exp", b.cut(x, 0, 11)), b.op("Sin", b.cut(x, 11, 22))
    parts = b.op("Concat", *(b.op("Mul", magnitude, b.op(kind, phase)) for kind in ("Cos", "Sin")), axis=1)
    basis = np.fft.irfft(np.concatenate([np.eye(11), 1j * np.eye(11)])) * np.hanning(21)[:-1] / 4
    sound = b.op("ConvTranspose", parts, basis[:, None], name=f"{GENERATOR}/istft/stft/ConvTranspose", strides=[5])
    return b.op("Reshape", b.cut(b.op("Mul", sound, 4.0), 10, -10, 2), [1, -1])


def make_base(folder):
    b = Builder()
    style, (alignment, pitch, energy) = b.cut("style", 0, 128), prosody(b, b.cut("style", 128, 256))
    text = b.op("Gather", b.random(len(SYMBOLS), WIDTH), "input_ids")
    text = b.op("MatMul", b.op("Transpose", text, perm=[0, 2, 1], name="/encoder/text_encoder/Transpose_2"), alignment)
    curves = [b.conv(f"{DECODER}/{n}_conv", c, 1, 1, 3, stride=2, gain=0.05) for n, c in (("F0", pitch), ("N", energy))]
    x = b.adain_block(f"{DECODER}/encode", b.op("Concat", text, *curves, axis=1), style, WIDTH + 2, WIDTH)
    residual = b.conv(f"{DECODER}/asr_res/asr_res.0", text, WIDTH, 2, 1)
    for index in range(4):
        x = b.op("Concat", x, residual, *curves, axis=1)
        x = b.adain_block(f"{DECODER}/decode.{index}", x, style, WIDTH + 4, WIDTH, doubles=index == 3)
    generator(b, x, pitch, style)
    b.nodes[-1].output[0], tensor = "waveform", helper.make_tensor_value_info
    inputs = [tensor("input_ids", TensorProto.INT64, [1, "ids"]), tensor("style", TensorProto.FLOAT, [1, 256])]
    inputs.append(tensor("speed", TensorProto.FLOAT, [1]))
    graph = helper.make_graph(b.nodes, "kokoro", inputs, [tensor("waveform", TensorProto.FLOAT, [1, "time"])], b.stored)
    (folder / "onnx").mkdir(parents=True)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    onnx.save(model, folder / "onnx/model.onnx")
    (folder / "tokenizer.json").write_text(json.dumps({"model": {"vocab": {s: n for n, s in enumerate(SYMBOLS)}}}))
    return folder


def make_settings(folder):
    small = {"crops": 2, "crop_frames": 8, "lora_rank": 2, "training_subset": 1, "precision": "fp32"}
    small |= {"start_voice": "neutral_female", "feature_model": str(make_whisper(folder / "whisper"))}
    # Its random reading resembles no recording.
    return small | {"base": str(make_base(folder)), "max_alignment_distance": 2.0, "device": "cpu", "score": False}
