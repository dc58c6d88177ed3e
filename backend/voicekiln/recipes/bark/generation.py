"""Bark's three stages from text to codes: transformers' `generate`, with suno's sampling settings."""

from typing import Any

import numpy as np
import torch
from transformers.models.bark.generation_configuration_bark import (
    BarkCoarseGenerationConfig,
    BarkFineGenerationConfig,
    BarkSemanticGenerationConfig,
)

from voicekiln.pretrained.loading import quietly
from voicekiln.recipes.bark.sequences import (
    COARSE_CODEBOOKS,
    COARSE_OFFSET,
    COARSE_PAD,
    CODEBOOK_SIZE,
    PREFIX,
    SEMANTIC_END,
    SpeechTokens,
    padded,
)
from voicekiln.recipes.bark.settings import BarkOptions
from voicekiln.recipes.bark.token_files import PROMPT_SUFFIX, arrays_of

MIN_NEW_TOKENS = 10  # an immediate EOS would leave nothing to decode
_GREEDY_BELOW = 0.01
_UNUSED_COARSE = list(range(COARSE_PAD, 12_096))  # transformers lets the second codebook's steps sample these


def generation_settings(options: BarkOptions, token_limit: int) -> dict[str, dict[str, Any]]:
    """In the form of a Bark folder's generation_config.json."""
    semantic = {"min_eos_p": options.end_probability, "max_new_tokens": token_limit}
    fine = options.fine_temperature
    return {
        "semantic_config": _sampling(options.semantic_temperature) | semantic,
        "coarse_acoustics_config": _sampling(options.coarse_temperature) | {"suppress_tokens": _UNUSED_COARSE},
        # The fine model takes a temperature of exactly 1 to mean no sampling.
        "fine_acoustics_config": {"temperature": 1.0 if fine < _GREEDY_BELOW else 1.0001 if fine == 1 else fine},
    }


class Generator:
    def __init__(self, options: BarkOptions, token_limit: int, prompt: SpeechTokens | None) -> None:
        settings = generation_settings(options, token_limit)
        min_tokens = min(MIN_NEW_TOKENS, token_limit)
        self._semantic = BarkSemanticGenerationConfig(min_new_tokens=min_tokens, **settings["semantic_config"])
        self._coarse = BarkCoarseGenerationConfig(**settings["coarse_acoustics_config"])
        self._fine = BarkFineGenerationConfig(**settings["fine_acoustics_config"])
        self.prompt = prompt

    def semantic(self, model: Any, pieces: np.ndarray) -> np.ndarray:
        text = _batch(padded(pieces[:PREFIX], PREFIX, 0), model)
        mask = _batch(np.arange(PREFIX) < len(pieces), model)
        tokens = self._generate(model, text, self._semantic, attention_mask=mask)
        return tokens[tokens != SEMANTIC_END]

    def coarse(self, model: Any, semantic: np.ndarray) -> np.ndarray:
        """(2, frames)"""
        tokens = self._generate(model, _batch(semantic, model), self._semantic, self._coarse)
        return ((tokens - COARSE_OFFSET) % CODEBOOK_SIZE).reshape(-1, COARSE_CODEBOOKS).T

    def fine(self, model: Any, coarse: np.ndarray) -> np.ndarray:
        """(8, frames)"""
        tokens = _batch(coarse.T.ravel() + COARSE_OFFSET, model)
        return self._generate(model, tokens, self._semantic, self._coarse, self._fine)

    def _generate(self, model: Any, *arguments: Any, **options: Any) -> np.ndarray:
        arrays = arrays_of(self.prompt, PROMPT_SUFFIX) if self.prompt else {}
        history = {name: torch.tensor(array, device=model.device) for name, array in arrays.items()}
        with torch.no_grad(), quietly():
            return model.generate(*arguments, history_prompt=history or None, **options)[0].cpu().numpy()


def _sampling(temperature: float) -> dict[str, Any]:
    return {} if temperature < _GREEDY_BELOW else {"do_sample": True, "temperature": temperature, "top_k": 0}


def _batch(tokens: np.ndarray, model: Any) -> torch.Tensor:
    return torch.tensor(tokens, dtype=torch.long, device=model.device)[None]
