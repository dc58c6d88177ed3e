"""From text and a prompt to codes: the first level a frame at a time, then each other level at one stroke."""

import numpy as np
import torch
from torch import Tensor

from voicekiln.recipes.codec_models.network import ABSENT, drawn
from voicekiln.recipes.layers import Cache
from voicekiln.recipes.valle.network import Valle
from voicekiln.recipes.valle.sequences import RESPONSE, Row, row, stacked

SLOWEST_S_PER_SYMBOL = 0.25  # speech takes under a third of this
MARGIN_S = 2


def most_frames(text: np.ndarray, frame_rate: int, longest_s: float) -> int:
    return round(frame_rate * min(longest_s, MARGIN_S + SLOWEST_S_PER_SYMBOL * len(text)))


@torch.no_grad()
def first_level(
    ar: Valle, text: np.ndarray, prompt: np.ndarray, limit: int, temperature: float, draw: np.random.Generator
) -> tuple[np.ndarray, bool]:
    """Codes shaped (frames, 1), at least one, and whether the model ended them itself within `limit`."""
    caches, stop = [Cache() for _ in ar.blocks], ar.table.special
    unread = row(text, prompt, prompt[:0], 0)
    codes: list[int] = []
    while len(codes) < limit:
        logits = _logits(ar, unread, caches)[-1]
        if (code := int(drawn(logits if codes else logits[:stop], temperature, draw))) == stop:
            break
        codes.append(code)
        frame = np.array([[code] + [ABSENT] * (ar.table.levels - 1)])
        unread = Row(np.array([RESPONSE]), np.array([len(codes)]), frame, np.array([ABSENT]), 0)
    return np.array(codes)[:, None], len(codes) < limit


@torch.no_grad()
def all_levels(
    nar: Valle, text: np.ndarray, prompt: np.ndarray, codes: np.ndarray, temperature: float, draw: np.random.Generator
) -> np.ndarray:
    for level in range(codes.shape[1], nar.table.levels):
        logits = _logits(nar, row(text, prompt, codes, level), [])[-len(codes) :]
        codes = np.column_stack([codes, drawn(logits, temperature, draw)])
    return codes


def _logits(network: Valle, unread: Row, caches: list[Cache]) -> Tensor:
    return network({name: each.to(network.tokenizer.device) for name, each in stacked([unread]).items()}, caches)[0]
