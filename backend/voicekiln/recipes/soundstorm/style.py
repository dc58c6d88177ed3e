"""The style module. Attention pooling turns a clip's features into a style embedding, which conditions SoundStorm,
and a diffusion transformer (v-prediction) learns to sample that embedding from the clip's description.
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
from voicekiln.recipes.codec_models.network import PAD
from voicekiln.recipes.layers import Attention, Block, sinusoids
from voicekiln.recipes.sizes import Shape
from voicekiln.recipes.soundstorm.tokens import FEATURES, content_words

QUERIES = 4
CHANNELS = 4  # a bottleneck, so that a style holds the manner of speaking and cannot identify the clip
HASH_BUCKETS = 8192
MAX_WORDS = 64
DDIM_STEPS = 20


class HashedWordEncoder(nn.Module):
    """A text encoder trained from scratch. Words are hashed, so a later run can add some."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.table, self.block = nn.Embedding(HASH_BUCKETS, shape.width), Block(shape.width, shape.heads, rotary=True)

    def ids(self, description: str) -> list[int]:
        return [zlib.crc32(word.encode()) % HASH_BUCKETS for word in content_words(description)] or [0]

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.block(self.table(ids), mask)


class BertTextEncoder(nn.Module):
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

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.projection(self.bert(ids, attention_mask=mask).last_hidden_state)


class AttentionPooling(nn.Module):
    """A sequence of any length to one vector for each query."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.queries = nn.Parameter(torch.randn(QUERIES, shape.width))
        self.attention = Attention(shape.width, shape.heads)
        nn.init.zeros_(self.attention.output.bias)  # it would dominate the differences between sequences

    def forward(self, sequence: Tensor, mask: Tensor) -> Tensor:
        return self.attention(self.queries.expand(len(sequence), -1, -1), mask, source=sequence)


class StyleModule(nn.Module):
    centre: Tensor
    spread: Tensor

    def __init__(self, shape: Shape, bert: str | None, progress: Progress) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(FEATURES))
        self.register_buffer("spread", torch.ones(FEATURES))
        self.features_in, self.clip_pool = nn.Linear(FEATURES, shape.width, bias=False), AttentionPooling(shape)
        self.style_out = nn.Linear(QUERIES * shape.width, QUERIES * CHANNELS, bias=False)

        self.reader = BertTextEncoder(shape, bert, progress) if bert else HashedWordEncoder(shape)
        self.description_pool, self.description_norm = AttentionPooling(shape), nn.LayerNorm(shape.width)
        self.noisy_in, self.time_in = nn.Linear(CHANNELS, shape.width), nn.Linear(shape.width, shape.width)
        self.places = nn.Parameter(torch.randn(2 * QUERIES, shape.width))
        self.blocks = nn.Sequential(*(Block(shape.width, shape.heads) for _ in range(shape.layers)))
        self.velocity_out = nn.Sequential(nn.LayerNorm(shape.width), nn.Linear(shape.width, CHANNELS))

    def set_feature_statistics(self, features: Sequence[np.ndarray]) -> None:
        windows = torch.tensor(np.concatenate(features))
        self.centre.copy_(windows.mean(dim=0))
        self.spread.copy_(windows.std(dim=0, correction=0).clamp(min=0.01))

    def words(self, description: str) -> np.ndarray:
        return np.array(self.reader.ids(description)[:MAX_WORDS])

    def encode_style(self, features: Tensor, mask: Tensor) -> Tensor:
        """Styles, shaped (batch, QUERIES, CHANNELS)."""
        pooled = self.clip_pool(self.features_in(((features - self.centre) / self.spread).clamp(-5, 5)), mask)
        return layer_norm(self.style_out(pooled.flatten(1)), [QUERIES * CHANNELS]).unflatten(1, (QUERIES, CHANNELS))

    def losses(self, styles: Tensor, words: Tensor, times: Tensor, noise: Tensor) -> Tensor:
        """The L1 v-prediction loss by clip, over `times` (batch, samples) and `noise` (batch, samples, *style)."""
        styles = styles.detach()[:, None]  # or the embeddings would collapse to one style
        alpha, sigma = _alpha_sigma(times[..., None, None])
        condition = self._encode_description(words).repeat_interleave(times.shape[1], dim=0)
        velocity = self._velocity((alpha * styles + sigma * noise).flatten(0, 1), times.flatten(), condition)
        return (velocity.view_as(noise) - (alpha * noise - sigma * styles)).abs().flatten(1).mean(dim=1)

    def sample_styles(self, words: Tensor, noise: Tensor) -> Tensor:
        """By DDIM."""
        condition, state = self._encode_description(words), noise
        times = torch.linspace(1, 0, DDIM_STEPS + 1, device=noise.device)
        for time, next_time in zip(times, times[1:], strict=False):
            (alpha, sigma), (next_alpha, next_sigma) = _alpha_sigma(time), _alpha_sigma(next_time)
            velocity = self._velocity(state, time.expand(len(state)), condition)
            state = next_alpha * (alpha * state - sigma * velocity) + next_sigma * (sigma * state + alpha * velocity)
        return state

    def _encode_description(self, words: Tensor) -> Tensor:
        mask = words != PAD
        return self.description_norm(self.description_pool(self.reader(words.clamp(min=0), mask), mask))

    def _velocity(self, noisy: Tensor, times: Tensor, condition: Tensor) -> Tensor:
        time = self.time_in(sinusoids(times * 30, self.places.shape[1]))[:, None]
        hidden = torch.cat([condition, self.noisy_in(noisy).to(condition.dtype)], dim=1) + self.places + time
        return self.velocity_out(self.blocks(hidden)[:, QUERIES:])


def _alpha_sigma(times: Tensor) -> tuple[Tensor, Tensor]:
    """The signal and noise scales of a sigmoid schedule, from all signal at time 0 to all noise at 1."""
    power = (0.5 - (3 * times - 1.5).tanh() / (2 * math.tanh(1.5))).clamp(0, 1)
    return power.sqrt(), (1 - power).sqrt()
