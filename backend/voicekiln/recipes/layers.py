"""The transformer layers that the from-scratch recipes share. Sequences are (batch, time, width), padded at the end."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

MAX_WAVELENGTH = 10_000


def sequence_mask(lengths: Tensor, total: int) -> Tensor:
    """(batch, total), false at the padding."""
    return torch.arange(total, device=lengths.device) < lengths[:, None]


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """One more axis, of `width`: sines, then cosines."""
    frequencies = MAX_WAVELENGTH ** -(torch.arange(0, width, 2, device=positions.device) / width)
    angles = positions[..., None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


@dataclass
class KVCache:
    """One attention layer's keys and values so far, each (batch, heads, time, width of a head)."""

    keys: Tensor | None = None
    values: Tensor | None = None

    @property
    def length(self) -> int:
        return 0 if self.keys is None else self.keys.shape[2]

    def append(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        if self.keys is not None and self.values is not None:
            keys, values = torch.cat([self.keys, keys], dim=2), torch.cat([self.values, values], dim=2)
        self.keys, self.values = keys, values
        return keys, values


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, *, causal: bool = False, rotary: bool = False) -> None:
        super().__init__()
        self.heads, self.causal, self.rotary = heads, causal, rotary
        self.query = nn.Linear(width, width, bias=False)
        self.key_value = nn.Linear(width, 2 * width, bias=False)
        self.output = nn.Linear(width, width)

    def forward(
        self,
        hidden: Tensor,
        key_mask: Tensor | None = None,
        *,
        bias: Tensor | None = None,
        cache: KVCache | None = None,
        source: Tensor | None = None,
    ) -> Tensor:
        """Attend to `source`, or else to `hidden` itself, where `key_mask` (batch, keys) is true.

        `bias` is added to the scores, and broadcasts to (batch, heads, queries, keys).
        """
        past = cache.length if cache else 0
        keys_and_values = self.key_value(hidden if source is None else source).chunk(2, dim=-1)
        queries, keys, values = (
            each.unflatten(-1, (self.heads, -1)).transpose(1, 2) for each in (self.query(hidden), *keys_and_values)
        )
        if self.rotary:
            queries, keys = _apply_rotary(queries, keys, past)
        if cache:
            keys, values = cache.append(keys, values)

        mask = None if key_mask is None else key_mask[:, None, None, :]
        plainly_causal = self.causal and not past and mask is None and bias is None  # which has the fastest kernel
        if self.causal and not plainly_causal and queries.shape[2] > 1:
            causal_mask = torch.ones(queries.shape[2], keys.shape[2], dtype=torch.bool, device=hidden.device).tril(past)
            mask = causal_mask if mask is None else mask & causal_mask
        if bias is not None:
            mask = (bias if mask is None else torch.where(mask, bias, -torch.inf)).to(queries.dtype)
        attended = scaled_dot_product_attention(queries, keys, values, attn_mask=mask, is_causal=plainly_causal)
        return self.output(attended.transpose(1, 2).flatten(2))


class FeedForward(nn.Sequential):
    def __init__(self, width: int, expansion: int = 4) -> None:
        super().__init__(nn.Linear(width, expansion * width), nn.GELU(), nn.Linear(expansion * width, width))


class Block(nn.Module):
    """A pre-norm transformer block."""

    def __init__(
        self,
        width: int,
        heads: int,
        dropout: float = 0.0,
        *,
        norm: Callable[[int], nn.Module] = nn.LayerNorm,
        causal: bool = False,
        rotary: bool = False,
    ) -> None:
        super().__init__()
        self.attention_norm, self.attention = norm(width), Attention(width, heads, causal=causal, rotary=rotary)
        self.feed_forward_norm, self.feed_forward = norm(width), FeedForward(width)
        self.dropout = nn.Dropout(dropout)

    def forward(
        self,
        hidden: Tensor,
        key_mask: Tensor | None = None,
        *norm_inputs: Tensor,
        bias: Tensor | None = None,
        cache: KVCache | None = None,
    ) -> Tensor:
        attended = self.attention(self.attention_norm(hidden, *norm_inputs), key_mask, bias=bias, cache=cache)
        hidden = hidden + self.dropout(attended)
        return hidden + self.dropout(self.feed_forward(self.feed_forward_norm(hidden, *norm_inputs)))


def _apply_rotary(queries: Tensor, keys: Tensor, first_position: int) -> tuple[Tensor, Tensor]:
    """Partial rotary embeddings (RoPE), on half of each head. The other half matches by content, at any distance."""
    quarter = queries.shape[-1] // 4
    positions = torch.arange(first_position, first_position + queries.shape[2], device=queries.device)
    sine, cosine = sinusoids(positions, 2 * quarter).to(queries.dtype).chunk(2, dim=-1)

    def rotate(heads: Tensor) -> Tensor:
        x, y, rest = heads.tensor_split([quarter, 2 * quarter], dim=-1)
        return torch.cat([x * cosine - y * sine, x * sine + y * cosine, rest], dim=-1)

    return rotate(queries), rotate(keys)
