"""Piper's decoder, computed in the way that a CPU trains it fastest. The weights stay those of Piper's module.

Sound is (batch, width, 1, samples) and channels-last, which a CPU convolves a quarter faster.
"""

from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

SLOPE = 0.1
WINDOW_FRAMES, MARGIN_FRAMES = 192, 16  # the margin covers the decoder's receptive field


def decode(decoder: Any, latent: Tensor) -> Tensor:
    """(batch, latent, frames) -> (batch, frames * hop)"""
    frames = latent.shape[2]
    if torch.is_grad_enabled() or frames <= WINDOW_FRAMES:
        return _decode_whole(decoder, latent)
    # In windows of one length, since oneDNN keeps tens of megabytes for each length that it meets.
    pieces, stride = [], WINDOW_FRAMES - 2 * MARGIN_FRAMES
    for start in range(0, frames, stride):
        first = min(max(start - MARGIN_FRAMES, 0), frames - WINDOW_FRAMES)
        sound = _decode_whole(decoder, latent[:, :, first : first + WINDOW_FRAMES]).unflatten(1, (WINDOW_FRAMES, -1))
        pieces.append(sound[:, start - first : start - first + stride].flatten(1))
    return torch.cat(pieces, dim=1)


def _decode_whole(decoder: Any, latent: Tensor) -> Tensor:
    sound = _convolve(decoder.conv_pre, latent[:, :, None].contiguous(memory_format=torch.channels_last))
    count = decoder.num_kernels
    for index, up in enumerate(decoder.ups):
        # The mean of the blocks is taken in the next weight, which is far smaller than the sound.
        weight = up.weight[:, :, None] / (count if index else 1)
        sound = functional.conv_transpose2d(
            functional.leaky_relu(sound, SLOPE), weight, up.bias, (1, *up.stride), (0, *up.padding)
        )
        activated = functional.leaky_relu(sound, SLOPE)
        blocks = decoder.resblocks[index * count : (index + 1) * count]
        sound = reduce(Tensor.add_, [_block(block, sound, activated) for block in blocks])
    return (_convolve(decoder.conv_post, functional.leaky_relu(sound)).float() / count).tanh().flatten(1)


def _block(block: Any, sound: Tensor, activated: Tensor | None) -> Tensor:
    for group in zip(block.convs1, block.convs2, strict=True) if hasattr(block, "convs1") else zip(block.convs):
        change = sound
        for layer in group:
            change = _convolve(layer, functional.leaky_relu(change, SLOPE) if activated is None else activated)
            activated = None
        sound = change.add_(sound)
    return sound


def _convolve(layer: nn.Conv1d, sound: Tensor) -> Tensor:
    if sound.device.type == "cpu" and torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu"):
        return _Convolution.apply(sound, layer.weight, layer.bias, layer.dilation[0])
    return _same_length(sound, layer.weight, layer.bias, layer.dilation[0])


def _same_length(sound: Tensor, weight: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
    return functional.conv2d(sound, weight[:, :, None], bias, 1, (0, weight.shape[2] // 2 * dilation), (1, dilation))


class _Convolution(torch.autograd.Function):
    """Its weight's gradient is a matrix product for each tap, which without AVX-512 is twice as fast as oneDNN's."""

    @staticmethod
    def forward(context: Any, sound: Tensor, weight: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
        context.save_for_backward(sound, weight)
        context.dilation = dilation
        return _same_length(sound, weight, bias, dilation)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (sound, weight), dilation = context.saved_tensors, context.dilation
        gradient = gradients[0].contiguous(memory_format=torch.channels_last)
        length, reach = sound.shape[3], weight.shape[2] // 2 * dilation
        taps = []
        for offset in range(-reach, reach + 1, dilation):
            overlap = max(length - abs(offset), 0)
            outputs = gradient[:, :, 0, max(-offset, 0) :][:, :, :overlap]
            taps.append((outputs @ sound[:, :, 0, max(offset, 0) :][:, :, :overlap].mT).sum(dim=0))
        wants_sound, _, wants_bias, _ = context.needs_input_grad
        of_sound = _same_length(gradient, weight.transpose(0, 1).flip(2), None, dilation) if wants_sound else None
        return of_sound, torch.stack(taps, dim=2), gradient.sum(dim=(0, 2, 3)) if wants_bias else None, None
