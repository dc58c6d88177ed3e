"""VALL-E's two transformers: the causal AR model, and the NAR model conditioned on the level to predict."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from voicekiln.contract.task import Batch
from voicekiln.recipes.codec_models.network import CodecNetwork, CodeEmbedding, TiedHeads
from voicekiln.recipes.codec_models.tokenizer_bundle import TokenizerBundle
from voicekiln.recipes.layers import Block, KVCache, sequence_mask, sinusoids
from voicekiln.recipes.valle.sequences import RESPONSE
from voicekiln.recipes.valle.settings import SHAPES, ValleSettings


class AdaptiveLayerNorm(nn.Module):
    """LayerNorm with a scale and a shift for each level."""

    def __init__(self, levels: int, width: int) -> None:
        super().__init__()
        self.changes = nn.Parameter(torch.zeros(levels, 2 * width))

    def forward(self, hidden: Tensor, levels: Tensor) -> Tensor:
        scale, shift = self.changes.index_select(0, levels)[:, None].chunk(2, dim=2)
        return torch.addcmul(shift, layer_norm(hidden, hidden.shape[2:]), 1 + scale)


class Valle(CodecNetwork):
    def __init__(self, settings: ValleSettings, bundle: TokenizerBundle, stage: str) -> None:
        super().__init__(settings, bundle)
        shape, self.causal = SHAPES[settings.size], stage == "ar"
        self.symbols = nn.Embedding(RESPONSE + 1, shape.width)
        self.table = CodeEmbedding(bundle.codebooks, shape.width)
        levels = 1 if self.causal else self.table.levels
        norm = partial(AdaptiveLayerNorm, levels)
        self.blocks = nn.ModuleList(
            Block(shape.width, shape.heads, settings.dropout, norm=norm, causal=self.causal, rotary=True)
            for _ in range(shape.layers)
        )
        self.norm = norm(shape.width)
        self.heads = TiedHeads(self.table, levels)

    def forward(self, batch: Batch, caches: Sequence[KVCache] = ()) -> Tensor:
        """Logits at every position. The AR model's last one is STOP. `caches` hold the positions before the batch's."""
        levels, hidden = batch["levels"], self.symbols(batch["symbols"]) + self.table(batch["codes"])
        hidden = hidden + sinusoids(batch["positions"], hidden.shape[2]).to(hidden.dtype)
        mask = None if self.causal else sequence_mask(batch["lengths"], hidden.shape[1])  # the padding comes last
        for index, block in enumerate(self.blocks):
            hidden = self.run_block(block, hidden, mask, levels, cache=caches[index] if caches else None)
        logits = self.heads(self.norm(hidden, levels), self.table, levels)
        return logits if self.causal else logits[..., :-1]
