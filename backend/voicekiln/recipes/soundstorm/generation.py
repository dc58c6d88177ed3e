"""MaskGIT decoding: each RVQ level from coarse to fine, keeping the most confident codes in each iteration."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from voicekiln.progress import SILENT, Progress
from voicekiln.recipes.codec_models.network import sample_logits
from voicekiln.recipes.soundstorm.network import SoundStorm
from voicekiln.recipes.soundstorm.style import CHANNELS, QUERIES
from voicekiln.tokenizers.cache import Tokens

PROMPT_SHARE = 0.5  # of a window, at most


@dataclass
class ParallelDecoder:
    network: SoundStorm
    window: int  # frames, as in training
    rounds: int  # for the first level; the others take one
    temperature: float
    rng: np.random.Generator

    @torch.no_grad()
    def style(self, description: str = "", prompt: Tokens | None = None) -> Tensor:
        """As described, or else the prompt's, or else none."""
        module, tensor = self.network.style, self.network.tensor
        if description:
            noise = self.rng.standard_normal((QUERIES, CHANNELS), np.float32)
            return module.sample_styles(tensor(module.words(description)), tensor(noise))
        if prompt:
            return module.encode_style(tensor(prompt["style"]), tensor(np.ones(len(prompt["style"]), bool)))
        return tensor(np.zeros((QUERIES, CHANNELS), np.float32))

    def codes(
        self, semantic: np.ndarray, style: Tensor, prompt: Tokens | None = None, progress: Progress = SILENT
    ) -> np.ndarray:
        """Any length, in windows that each go on from the end of what came before: at first, from the prompt."""
        known = prompt["codes"] if prompt else np.zeros((0, self.network.table.levels), np.int64)
        given, overlap = len(known), round(self.window * PROMPT_SHARE)
        semantic = np.concatenate([prompt["semantic"], semantic]) if prompt else semantic
        while len(known) < len(semantic):
            progress.update("Re-speaking", len(known), len(semantic))
            start = max(0, len(known) - overlap)
            known = np.concatenate(
                [known[:start], self.decode_window(known[start:], semantic[start:][: self.window], style)]
            )
        return known[given:]

    @torch.no_grad()
    def decode_window(self, known: np.ndarray, semantic: np.ndarray, style: Tensor) -> np.ndarray:
        """Codes for all of these semantic tokens, beginning with those known."""
        network, mask = self.network, self.network.table.special_token
        codes = np.full((len(semantic), network.table.levels), mask)
        codes[: len(known)] = known
        tokens = network.tensor(semantic.astype(np.int64))
        for level in range(network.table.levels):
            rounds = self.rounds if level == 0 else 1
            for done in range(1, rounds + 1):
                masked = np.flatnonzero(codes[:, level] == mask)
                logits = network(network.tensor(codes), tokens, style, network.tensor(np.array(level)))[0].cpu()[masked]
                chosen = sample_logits(logits, self.temperature if done < rounds else 0, self.rng)
                confidence = logits.float().log_softmax(dim=1).numpy()[np.arange(len(masked)), chosen]
                still_masked = math.floor((len(codes) - len(known)) * math.cos(math.pi * done / 2 / rounds))
                kept = np.argsort(confidence)[max(0, still_masked) :]
                codes[masked[kept], level] = chosen[kept]
        return codes
