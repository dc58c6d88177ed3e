"""A checkpoint of Piper's own trainer (.ckpt), from either its older or its present version."""

import ast
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP
from torch import Tensor

from voicekiln.pretrained.pickles import load_pickled, tensors_in
from voicekiln.recipes.piper.catalog import UNKNOWN_LANGUAGE
from voicekiln.recipes.piper.layers import EMBEDDING, SPEAKERS, Layers, not_a_voice

_USUAL_DILATIONS = {"convs1": ((1, 3, 5),) * 3, "convs": ((1, 2), (2, 6), (3, 12))}  # high, and the other qualities


class TrainingCheckpoint(Layers):
    def __init__(self, path: Path) -> None:
        content = load_pickled(path)
        self.path = path
        self._state = {
            name.replace("parametrizations.weight.original0", "weight_g").replace(
                "parametrizations.weight.original1", "weight_v"
            ): tensor
            for name, tensor in tensors_in(content.get("state_dict")).items()
        }
        self._voice = self.state_of("model_g.")
        if EMBEDDING not in self._voice or "dec.conv_pre.weight" not in self._voice:
            raise not_a_voice(path, "it is not a checkpoint of Piper's trainer")
        saved = content.get("hyper_parameters")
        self._settings = saved if isinstance(saved, dict) else getattr(saved, "__dict__", {})

    def state_of(self, prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): tensor for name, tensor in self._state.items() if name.startswith(prefix)}

    def names(self) -> Collection[str]:
        return self._voice.keys()

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(self._voice[name if name in self._voice else f"{name}_v"].shape)

    def tensor(self, name: str) -> np.ndarray:
        if name in self._voice:
            return self._voice[name].detach().float().numpy()
        direction, length = self.tensor(f"{name}_v"), self.tensor(f"{name}_g")
        return direction * (length / np.sqrt(np.square(direction).sum(axis=(1, 2), keepdims=True)))

    def attribute(self, convolution: str, name: str) -> int:
        _, _, block, *rest = convolution.split(".")
        if name == "strides":
            rates = self._setting("upsample_rates")
            return int(rates[int(block)]) if rates else self.shape(f"{convolution}.weight")[2] // 2
        dilations = self._setting("resblock_dilation_sizes") or _USUAL_DILATIONS[rest[0]]
        return int(dilations[int(block)][int(rest[1])])

    def config(self, given: dict[str, Any] | None) -> dict[str, Any]:
        """What its voice's .onnx.json would hold. Without a config, it is taken to read Piper's usual phonemes."""
        rate = self._setting("sample_rate") or 22050
        high = self.count(r"dec\.resblocks\.0\.convs1\..*")
        usual = {
            "audio": {"sample_rate": rate, "quality": "high" if high else "low" if rate == 16000 else "medium"},
            "espeak": {"voice": "en-us"},
            "language": {"family": UNKNOWN_LANGUAGE},
            "inference": {"noise_scale": 0.667, "length_scale": 1, "noise_w": 0.8},
            "phoneme_type": "espeak",
            "num_symbols": (symbols := self.shape(EMBEDDING)[0]),
            "phoneme_id_map": {symbol: ids for symbol, ids in DEFAULT_PHONEME_ID_MAP.items() if max(ids) < symbols},
        }
        speakers = self.shape(SPEAKERS)[0] if SPEAKERS in self._voice else 1
        return (given or usual) | {"num_speakers": speakers}

    def _setting(self, name: str) -> Any:
        """Piper's command line hands some over as text."""
        value = self._settings.get(name)
        try:
            return ast.literal_eval(value) if isinstance(value, str) and len(value) < 200 else value
        except (ValueError, SyntaxError):
            raise not_a_voice(self.path, f"its setting {name} is not a number or a list of them") from None
