"""From text and a prompt to codes: the first RVQ level autoregressively, then each other level in parallel."""

import numpy as np
import torch
from torch import Tensor

from voicekiln.recipes.codec_models.network import PAD, sample_logits
from voicekiln.recipes.layers import KVCache
from voicekiln.recipes.valle.network import Valle
from voicekiln.recipes.valle.sequences import RESPONSE, Row, collate_rows, row

MAX_S_PER_SYMBOL = 0.25  # speech takes under a third of this
MARGIN_S = 2


def max_frames(text: np.ndarray, frame_rate: int, longest_s: float) -> int:
    return round(frame_rate * min(longest_s, MARGIN_S + MAX_S_PER_SYMBOL * len(text)))


@torch.no_grad()
def generate_ar(
    ar: Valle, text: np.ndarray, prompt: np.ndarray, limit: int, temperature: float, rng: np.random.Generator
) -> tuple[np.ndarray, bool]:
    """Codes shaped (frames, 1), at least one, and whether the model emitted STOP within `limit`."""
    caches, stop = [KVCache() for _ in ar.blocks], ar.table.special_token
    inputs = row(text, prompt, prompt[:0], 0)
    codes: list[int] = []
    while len(codes) < limit:
        logits = _logits(ar, inputs, caches)[-1]
        if (code := int(sample_logits(logits if codes else logits[:stop], temperature, rng))) == stop:
            break
        codes.append(code)
        frame = np.array([[code] + [PAD] * (ar.table.levels - 1)])
        inputs = Row(np.array([RESPONSE]), np.array([len(codes)]), frame, np.array([PAD]), 0)
    return np.array(codes)[:, None], len(codes) < limit


@torch.no_grad()
def generate_nar(
    nar: Valle, text: np.ndarray, prompt: np.ndarray, codes: np.ndarray, temperature: float, rng: np.random.Generator
) -> np.ndarray:
    for level in range(codes.shape[1], nar.table.levels):
        logits = _logits(nar, row(text, prompt, codes, level), [])[-len(codes) :]
        codes = np.column_stack([codes, sample_logits(logits, temperature, rng)])
    return codes


def _logits(network: Valle, inputs: Row, caches: list[KVCache]) -> Tensor:
    return network({name: each.to(network.tokenizer.device) for name, each in collate_rows([inputs]).items()}, caches)[
        0
    ]
