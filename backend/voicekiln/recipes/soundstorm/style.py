"""The style module. Learned queries pool a clip's measurements into its style, which conditions SoundStorm, and a
diffusion transformer learns to draw that style from the clip's description.
"""

import math
import zlib
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm
from transformers import BertModel, BertTokenizer

from voicekiln.errors import InputError
from voicekiln.hub import fetch_model
from voicekiln.pretrained.loading import load_whole, model_type
from voicekiln.progress import Progress
from voicekiln.recipes.bark.sources import has_vocabulary
from voicekiln.recipes.codec_models.network import ABSENT
from voicekiln.recipes.layers import Attention, Block, sinusoids
from voicekiln.recipes.sizes import Shape
from voicekiln.recipes.soundstorm.descriptions import FEATURES, telling_words

QUERIES = 4
CHANNELS = 4  # few, so that a style holds the manner of speaking and cannot tell the clips apart
WORD_SLOTS = 8192
MOST_WORDS = 64
DDIM_STEPS = 20


class Words(nn.Module):
    """Reads descriptions from scratch. Words are hashed, so a later run can add some."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.table, self.block = nn.Embedding(WORD_SLOTS, shape.width), Block(shape.width, shape.heads, rotary=True)

    def ids(self, description: str) -> list[int]:
        return [zlib.crc32(word.encode()) % WORD_SLOTS for word in telling_words(description)] or [0]

    def forward(self, ids: Tensor, real: Tensor) -> Tensor:
        return self.block(self.table(ids), real)


class Bert(nn.Module):
    def __init__(self, shape: Shape, source: str, progress: Progress) -> None:
        super().__init__()
        folder = fetch_model(source, progress)
        if model_type(folder) != "bert" or not has_vocabulary(folder):
            raise InputError(f"{source} is not a BERT with its vocabulary. Correct description_encoder, or empty it.")
        self.vocabulary = BertTokenizer.from_pretrained(folder)
        self.bert = load_whole(BertModel, folder, source, add_pooling_layer=False)
        self.projection = nn.Linear(self.bert.config.hidden_size, shape.width)

    def ids(self, description: str) -> list[int]:
        return self.vocabulary.encode(description)

    def forward(self, ids: Tensor, real: Tensor) -> Tensor:
        return self.projection(self.bert(ids, attention_mask=real).last_hidden_state)


class Pool(nn.Module):
    """A sequence of any length to one vector for each query."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.queries = nn.Parameter(torch.randn(QUERIES, shape.width))
        self.attention = Attention(shape.width, shape.heads)
        nn.init.zeros_(self.attention.output.bias)  # it would drown what differs between sequences

    def forward(self, sequence: Tensor, real: Tensor) -> Tensor:
        return self.attention(self.queries.expand(len(sequence), -1, -1), real, source=sequence)


class StyleModule(nn.Module):
    centre: Tensor
    spread: Tensor

    def __init__(self, shape: Shape, bert: str | None, progress: Progress) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(FEATURES))
        self.register_buffer("spread", torch.ones(FEATURES))
        self.features_in, self.clip_pool = nn.Linear(FEATURES, shape.width, bias=False), Pool(shape)
        self.style_out = nn.Linear(QUERIES * shape.width, QUERIES * CHANNELS, bias=False)

        self.reader = Bert(shape, bert, progress) if bert else Words(shape)
        self.description_pool, self.description_norm = Pool(shape), nn.LayerNorm(shape.width)
        self.noisy_in, self.time_in = nn.Linear(CHANNELS, shape.width), nn.Linear(shape.width, shape.width)
        self.places = nn.Parameter(torch.randn(2 * QUERIES, shape.width))
        self.blocks = nn.Sequential(*(Block(shape.width, shape.heads) for _ in range(shape.layers)))
        self.velocity_out = nn.Sequential(nn.LayerNorm(shape.width), nn.Linear(shape.width, CHANNELS))

    def standardise_by(self, features: Sequence[np.ndarray]) -> None:
        windows = torch.tensor(np.concatenate(features))
        self.centre.copy_(windows.mean(dim=0))
        self.spread.copy_(windows.std(dim=0, correction=0).clamp(min=0.01))

    def words(self, description: str) -> np.ndarray:
        return np.array(self.reader.ids(description)[:MOST_WORDS])

    def of_clips(self, features: Tensor, real: Tensor) -> Tensor:
        """Styles, shaped (batch, QUERIES, CHANNELS)."""
        pooled = self.clip_pool(self.features_in(((features - self.centre) / self.spread).clamp(-5, 5)), real)
        return layer_norm(self.style_out(pooled.flatten(1)), [QUERIES * CHANNELS]).unflatten(1, (QUERIES, CHANNELS))

    def losses(self, styles: Tensor, words: Tensor, times: Tensor, noise: Tensor) -> Tensor:
        """For each clip, the mean over its draws of `times` (batch, draws) and `noise` (batch, draws, *style)."""
        styles = styles.detach()[:, None]  # or the loss would be lowest with one style for every clip
        kept, lost = _amplitudes(times[..., None, None])
        described = self._described(words).repeat_interleave(times.shape[1], dim=0)
        velocity = self._velocity((kept * styles + lost * noise).flatten(0, 1), times.flatten(), described)
        return (velocity.view_as(noise) - (kept * noise - lost * styles)).abs().flatten(1).mean(dim=1)

    def draw_styles(self, words: Tensor, noise: Tensor) -> Tensor:
        """By DDIM."""
        described, state = self._described(words), noise
        times = torch.linspace(1, 0, DDIM_STEPS + 1, device=noise.device)
        for time, following in zip(times, times[1:], strict=False):
            (kept, lost), (next_kept, next_lost) = _amplitudes(time), _amplitudes(following)
            velocity = self._velocity(state, time.expand(len(state)), described)
            state = next_kept * (kept * state - lost * velocity) + next_lost * (lost * state + kept * velocity)
        return state

    def _described(self, words: Tensor) -> Tensor:
        real = words != ABSENT
        return self.description_norm(self.description_pool(self.reader(words.clamp(min=0), real), real))

    def _velocity(self, noisy: Tensor, times: Tensor, described: Tensor) -> Tensor:
        time = self.time_in(sinusoids(times * 30, self.places.shape[1]))[:, None]
        hidden = torch.cat([described, self.noisy_in(noisy).to(described.dtype)], dim=1) + self.places + time
        return self.velocity_out(self.blocks(hidden)[:, QUERIES:])


def _amplitudes(times: Tensor) -> tuple[Tensor, Tensor]:
    """Of the style and of the noise, on a sigmoid schedule from all style at time 0 to all noise at 1."""
    power = (0.5 - (3 * times - 1.5).tanh() / (2 * math.tanh(1.5))).clamp(0, 1)
    return power.sqrt(), (1 - power).sqrt()
