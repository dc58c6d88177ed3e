"""Adaptive instance norm followed by the Snake activation, fused into one kernel each way on the CPU.

iSTFTNet applies the pair to 20 million values for each second of audio. Unfused, it takes as long as the convolutions.
"""

from typing import Any

import numba
import numpy as np
import torch
from numba.core import types
from numba.extending import intrinsic, overload
from torch import Tensor

EPSILON = 1e-5
_KERNEL: dict[str, Any] = {"cache": True, "fastmath": True, "error_model": "numpy"}
_f32 = np.float32
_intrinsic: Any = intrinsic  # its hints keep the typing context, which callers do not pass


def norm_snake(rows: Tensor, gain: Tensor, shift: Tensor, alpha: Tensor, *, fused: bool = True) -> Tensor:
    """`rows` are (time, channels), and the others fp32 (channels,). `alpha` gets no gradient."""
    if fused and rows.device.type == "cpu" and rows.dtype != torch.float16:
        return _NormSnake.apply(rows.contiguous(), gain, shift, alpha)
    normed = instance_norm(rows) * gain + shift
    return (normed + (alpha * normed).sin().square() / alpha).to(rows.dtype)


def instance_norm(rows: Tensor) -> Tensor:
    centred = rows.float() - rows.float().mean(dim=0)
    return centred * (centred.square().mean(dim=0) + EPSILON).rsqrt()


class _NormSnake(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, gain: Tensor, shift: Tensor, alpha: Tensor) -> Tensor:
        out = torch.empty_like(rows)
        context.statistics = _forward(*map(_array, (rows, gain, shift, alpha, out)))
        context.save_for_backward(rows, gain, shift, alpha)
        return out

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        of_rows = torch.empty_like(context.saved_tensors[0])
        arrays = map(_array, (*context.saved_tensors, gradients[0].contiguous(), of_rows))
        of_gain, of_shift = _backward(*arrays, *context.statistics)
        return of_rows, torch.from_numpy(of_gain), torch.from_numpy(of_shift), None


def _array(tensor: Tensor) -> np.ndarray:
    """numpy has no bf16, so the kernels get its bits."""
    return (tensor.detach().view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor.detach()).numpy()


@_intrinsic
def _from_bits(_: Any, bits: Any) -> Any:
    return types.float32(types.uint32), lambda c, builder, s, given: builder.bitcast(
        given[0], c.get_value_type(s.return_type)
    )


@_intrinsic
def _to_bits(_: Any, value: Any) -> Any:
    return types.uint32(types.float32), lambda c, builder, s, given: builder.bitcast(
        given[0], c.get_value_type(s.return_type)
    )


def _load(stored: Any) -> Any:
    """An fp32 or the bits of a bf16, as fp32. Only compiled code calls this."""


def _like(array: Any, value: Any) -> Any:
    """The reverse of `_load`, for an element of this array."""


@overload(_load, strict=False)
def _compiled_load(stored: Any) -> Any:
    if stored == types.uint16:
        return lambda stored: _from_bits(np.uint32(np.uint32(stored) << np.uint32(16)))
    return lambda stored: stored


@overload(_like, strict=False)
def _compiled_like(array: Any, value: Any) -> Any:
    if array.dtype == types.uint16:
        return lambda array, value: np.uint16(np.uint32(_to_bits(value) + np.uint32(0x8000)) >> np.uint32(16))
    return lambda array, value: value


@numba.njit(inline="always", **_KERNEL)
def _sine(turns: Any) -> Any:
    """sin(2π turns) by its series on a quarter turn, which vectorizes where the library's sine does not."""
    turns -= np.rint(turns)
    x = np.copysign(min(abs(turns), _f32(0.5) - abs(turns)), turns) * _f32(2 * np.pi)
    s = x * x
    tail = _f32(-1 / 5040) + s * (_f32(1 / 362880) + s * _f32(-1 / 39916800))
    return x + x * s * (_f32(-1 / 6) + s * (_f32(1 / 120) + s * tail))


@numba.njit(**_KERNEL)
def _forward(rows: Any, gain: Any, shift: Any, alpha: Any, out: Any) -> tuple[np.ndarray, np.ndarray]:
    length, width = rows.shape
    mean, variance = np.zeros(width, _f32), np.zeros(width, _f32)
    for t in range(length):
        for c in range(width):
            mean[c] += _load(rows[t, c])
    mean /= _f32(length)
    for t in range(length):
        for c in range(width):
            centred = _load(rows[t, c]) - mean[c]
            variance[c] += centred * centred
    inverse = _f32(1) / np.sqrt(variance / _f32(length) + _f32(EPSILON))
    scale, turns, reciprocal = gain * inverse, alpha / _f32(2 * np.pi), _f32(1) / alpha
    offset = shift - mean * scale
    for t in range(length):
        for c in range(width):
            normed = _load(rows[t, c]) * scale[c] + offset[c]
            sine = _sine(normed * turns[c])
            out[t, c] = _like(out, normed + sine * sine * reciprocal[c])
    return mean, inverse


@numba.njit(**_KERNEL)
def _backward(
    rows: Any, gain: Any, shift: Any, alpha: Any, of_out: Any, of_rows: Any, mean: Any, inverse: Any
) -> tuple[np.ndarray, np.ndarray]:
    length, width = rows.shape
    of_gain, of_shift, turns = np.zeros(width, _f32), np.zeros(width, _f32), alpha / _f32(np.pi)
    scale = gain * inverse
    offset = shift - mean * scale
    for t in range(length):
        for c in range(width):
            slope = _f32(1) + _sine((_load(rows[t, c]) * scale[c] + offset[c]) * turns[c])
            of_rows[t, c] = _like(of_rows, _load(of_out[t, c]) * slope)
        for c in range(width):
            of_shift[c] += _load(of_rows[t, c])
            of_gain[c] += _load(of_rows[t, c]) * (_load(rows[t, c]) - mean[c])
    of_gain *= inverse
    along = of_gain * inverse / _f32(length)
    constant = of_shift / _f32(length) - mean * along
    for t in range(length):
        for c in range(width):
            centred = _load(of_rows[t, c]) - constant[c] - _load(rows[t, c]) * along[c]
            of_rows[t, c] = _like(of_rows, scale[c] * centred)
    return of_gain, of_shift
