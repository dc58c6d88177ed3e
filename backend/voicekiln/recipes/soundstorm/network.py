"""SoundStorm: a bidirectional Conformer that fills in masked codes, given semantic tokens and a style."""

import numpy as np
from torch import Tensor, nn
from torch.nn.functional import glu, silu

from voicekiln.progress import Progress
from voicekiln.recipes.codec_models.network import PAD, CodecNetwork, CodeEmbedding, TiedHeads
from voicekiln.recipes.codec_models.tokenizer_bundle import TokenizerBundle
from voicekiln.recipes.layers import Attention, FeedForward
from voicekiln.recipes.sizes import Shape
from voicekiln.recipes.soundstorm.settings import SHAPES, STYLE_SHAPES, SoundStormSettings
from voicekiln.recipes.soundstorm.style import CHANNELS, QUERIES, StyleModule

KERNEL = 5


class ConvolutionModule(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.gate = nn.LayerNorm(width), nn.Linear(width, 2 * width)
        self.depthwise = nn.Conv1d(width, width, KERNEL, padding="same", groups=width)
        self.inner_norm, self.output = nn.LayerNorm(width), nn.Linear(width, width)  # BatchNorm would see the padding

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        gated = glu(self.gate(self.norm(hidden))) * mask[..., None]
        return self.output(silu(self.inner_norm(self.depthwise(gated.mT).mT)))


class ConformerBlock(nn.Module):
    def __init__(self, shape: Shape, dropout: float) -> None:
        super().__init__()
        width = shape.width
        self.before, self.after = (nn.Sequential(nn.LayerNorm(width), FeedForward(width)) for _ in range(2))
        self.attention_norm, self.attention = nn.LayerNorm(width), Attention(width, shape.heads, rotary=True)
        self.convolution, self.norm, self.dropout = ConvolutionModule(width), nn.LayerNorm(width), nn.Dropout(dropout)

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        hidden = hidden + self.dropout(self.before(hidden)) / 2
        hidden = hidden + self.dropout(self.attention(self.attention_norm(hidden), mask))
        hidden = hidden + self.dropout(self.convolution(hidden, mask))
        return self.norm(hidden + self.dropout(self.after(hidden)) / 2)


class SoundStorm(CodecNetwork):
    def __init__(self, settings: SoundStormSettings, bundle: TokenizerBundle, progress: Progress) -> None:
        super().__init__(settings, bundle)
        shape = SHAPES[settings.size]
        self.table = CodeEmbedding(bundle.codebooks, shape.width)
        self.streams = nn.ModuleList(CodeEmbedding(np.array([units.centres]), shape.width) for units in bundle.units)
        self.style_in = nn.Linear(QUERIES * CHANNELS, shape.width, bias=False)
        self.blocks = nn.ModuleList(ConformerBlock(shape, settings.dropout) for _ in range(shape.layers))
        self.heads = TiedHeads(self.table, self.table.levels)
        self.style = StyleModule(STYLE_SHAPES[settings.size], settings.description_encoder, progress)

    def forward(self, codes: Tensor, semantic: Tensor, styles: Tensor, levels: Tensor) -> Tensor:
        """Logits for one level of each sequence. A masked code is `table.special_token`, and no style is all zeros."""
        hidden, mask = self.table(codes) + self.style_in(styles.flatten(1))[:, None], codes[..., 0] != PAD
        for stream, tokens in zip(self.streams, semantic.split(1, dim=2), strict=True):
            hidden = hidden + stream(tokens)
        for block in self.blocks:
            hidden = self.run_block(block, hidden, mask)
        return self.heads(hidden, self.table, levels)[..., :-1]
