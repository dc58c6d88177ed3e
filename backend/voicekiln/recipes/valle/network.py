"""VALL-E's two transformers, the causal AR model and the NAR model, and the sequence that both read.

That is the text, a separator, the prompt, a separator and the response.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from voicekiln.contract.task import Batch
from voicekiln.recipes.codec_models.network import PAD, CodecNetwork, CodeEmbedding, TiedHeads, pad_batch
from voicekiln.recipes.codec_models.tokenizer_bundle import TokenizerBundle
from voicekiln.recipes.layers import Block, KVCache, sequence_mask, sinusoids
from voicekiln.recipes.valle.settings import SHAPES, ValleSettings
from voicekiln.recipes.valle.tokens import SYMBOLS

# Symbols beyond the text's. The last two mark every frame of their part.
SEPARATOR, PROMPT, RESPONSE = range(SYMBOLS, SYMBOLS + 3)


class Row(NamedTuple):
    symbols: np.ndarray
    positions: np.ndarray  # counted within each part, so that the prompt's length moves nothing
    codes: np.ndarray  # (time, levels)
    targets: np.ndarray
    level: int  # the RVQ level to predict


def row(text: np.ndarray, prompt: np.ndarray, response: np.ndarray, level: int, stop: int = PAD) -> Row:
    """For predicting one level of `response`, which may lack that level and the finer ones.

    Level 0 is the AR model's: each position predicts the next, from the separator's first code to the last one's
    `stop`. Any other is the NAR model's: each frame predicts its own code from the levels below.
    """
    symbols = np.concatenate([text, [SEPARATOR], [PROMPT] * len(prompt), [SEPARATOR], [RESPONSE] * len(response)])
    positions = np.concatenate([np.arange(len(text)), np.arange(len(prompt) + 1), np.arange(len(response) + 1)])
    response_start, input_levels = len(symbols) - len(response), max(level, 1)
    codes = np.full((len(symbols), prompt.shape[1]), PAD)
    codes[len(text) + 1 : response_start - 1] = prompt
    codes[response_start:, :input_levels] = response[:, :input_levels]
    targets = np.full(len(symbols), PAD)
    if level == 0:
        targets[response_start - 1 :] = [*response[:, 0], stop]
    elif level < response.shape[1]:
        targets[response_start:] = response[:, level]
    return Row(symbols.astype(np.int64), positions, codes, targets, level)


def collate_rows(rows: Sequence[Row]) -> Batch:
    return {
        "symbols": pad_batch([each.symbols for each in rows], 0),
        "positions": pad_batch([each.positions for each in rows], 0),
        "codes": pad_batch([each.codes for each in rows]),
        "targets": pad_batch([each.targets for each in rows]),
        "levels": torch.tensor([each.level for each in rows]),
        "lengths": torch.tensor([len(each.symbols) for each in rows]),
    }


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
