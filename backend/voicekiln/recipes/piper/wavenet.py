"""Piper's WaveNets and flow, computed with less arithmetic than its own modules use. The weights stay theirs.

Frames are rows here: a batch is one long (frames, width) table, in which masked rows keep the clips apart.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

KERNEL, TILE = 5, 4
SPAN = KERNEL + TILE - 1
GAP = KERNEL // 2


def _winograd() -> tuple[Tensor, Tensor, Tensor]:
    """Toom-Cook's matrices for kernels, inputs and outputs, with which 8 products do the work of 20."""
    points = torch.tensor([0, 1, -1, 2, -2, 0.5, -0.5], dtype=torch.float64)

    def evaluating(terms: int) -> Tensor:  # a polynomial at those points and at infinity
        return torch.cat([torch.vander(points, terms, increasing=True), torch.eye(terms, dtype=torch.float64)[-1:]])

    return evaluating(KERNEL).float(), evaluating(SPAN).inverse().T.float(), evaluating(TILE).T.float()


_KERNELS, _INPUTS, _OUTPUTS = _winograd()


def as_rows(values: Tensor) -> Tensor:
    """(batch, width, frames) -> (rows, width), with zeros after each clip."""
    frames = values.shape[2]
    return functional.pad(values.mT, (0, 0, 0, GAP + -(frames + GAP) % TILE)).flatten(0, 1)


def as_batch(rows: Tensor, like: Tensor) -> Tensor:
    return rows.unflatten(0, (len(like), -1))[:, : like.shape[2]].mT


def pointwise(layer: Any, rows: Tensor) -> Tensor:
    return functional.linear(rows, _weight(layer)[:, :, 0], layer.bias)


def wavenet(net: Any, rows: Tensor, mask: Tensor) -> Tensor:
    width, skipped = rows.shape[1], torch.zeros((), device=rows.device)
    for wide, narrow in zip(net.in_layers, net.res_skip_layers, strict=True):
        signal, gate = _convolve(wide, rows * mask).chunk(2, dim=1)
        # tanh, which is several times slower than the sigmoid on a CPU
        *change, skip = pointwise(narrow, (2 * (2 * signal).sigmoid() - 1) * gate.sigmoid()).split(width, dim=1)
        rows, skipped = sum(change, rows), skipped + skip
    return skipped * mask


def flow_forward(flow: Any, latent: Tensor, mask: Tensor) -> Tensor:
    """The flow's forward direction, on (batch, width, frames)."""
    rows, row_mask = as_rows(latent), as_rows(mask)
    for coupling in flow.flows[::2]:
        kept, moved = rows.chunk(2, dim=1)
        shift = pointwise(coupling.post, wavenet(coupling.enc, pointwise(coupling.pre, kept), row_mask))
        rows = torch.cat([kept, (moved + shift) * row_mask], dim=1).flip(1)
    return as_batch(rows, latent)


def flow_reverse(flow: Any, prior_sample: Tensor) -> Tensor:
    rows, row_mask = as_rows(prior_sample), as_rows(torch.ones_like(prior_sample[:, :1]))
    for coupling in flow.flows[-2::-2]:
        kept, moved = rows.flip(1).chunk(2, dim=1)
        shift = pointwise(coupling.post, wavenet(coupling.enc, pointwise(coupling.pre, kept), row_mask))
        rows = torch.cat([kept, (moved - shift) * row_mask], dim=1)
    return as_batch(rows, prior_sample)


def _weight(layer: Any) -> Tensor:
    if hasattr(layer, "weight_g"):  # the older weight norm, which renews `weight` only when the layer is called
        return layer.weight_v * (layer.weight_g / layer.weight_v.norm(dim=(1, 2), keepdim=True))
    return layer.weight


def _convolve(layer: Any, rows: Tensor) -> Tensor:
    if rows.device.type == "cpu" and layer.kernel_size == (KERNEL,) and not torch.is_autocast_enabled("cpu"):
        return _TiledConvolution.apply(rows, _weight(layer)) + layer.bias
    return layer(rows.T).T


class _TiledConvolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor) -> Tensor:
        tiles = functional.pad(rows, (0, 0, GAP, GAP)).unfold(0, SPAN, TILE).mT
        inputs = _mix(_INPUTS, tiles).transpose(0, 1)
        kernels = (_KERNELS @ weight.flatten(0, 1).T).unflatten(1, weight.shape[:2])
        context.save_for_backward(inputs if weight.requires_grad else None, kernels)
        return _mix(_OUTPUTS, (inputs @ kernels.mT).transpose(0, 1)).flatten(0, 1)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor | None]:
        inputs, kernels = context.saved_tensors
        of_products = _mix(_OUTPUTS.T, gradients[0].unflatten(0, (-1, TILE))).transpose(0, 1)
        of_tiles = _mix(_INPUTS.T, (of_products @ kernels).transpose(0, 1))
        of_rows = functional.pad(of_tiles[:, :TILE], (0, 0, 0, 0, 0, 1))
        of_rows[1:] += of_tiles[:, TILE:]  # each tile's second half is the next one's first
        of_weight = None
        if inputs is not None:
            of_weight = ((of_products.mT @ inputs).flatten(1).T @ _KERNELS).unflatten(0, kernels.shape[1:])
        return of_rows.flatten(0, 1)[GAP:-GAP], of_weight


def _mix(matrix: Tensor, tiles: Tensor) -> Tensor:
    return torch.bmm(matrix.contiguous().expand(len(tiles), -1, -1), tiles)
