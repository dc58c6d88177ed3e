"""How long Bark would take on this computer's processor, known before anything is downloaded."""

import time
from pathlib import Path

import numpy as np

from voicekiln.contract.recipe import Context
from voicekiln.files import read_json
from voicekiln.recipes.bark.sequences import POSITIONS, PREFIX, SEMANTIC_HZ
from voicekiln.recipes.bark.settings import LARGE, BarkSettings
from voicekiln.recipes.bark.sources import is_transformers_folder, suno_files
from voicekiln.wording import duration

TYPICAL_EPOCHS = 5
# Attention, normalisation and the adapters come on top of the blocks' own matrix products.
_OVERHEAD = 1.6


def cpu_advice(context: Context[BarkSettings]) -> str:
    return (
        f"Without a GPU, {TYPICAL_EPOCHS} passes of Bark over these clips would take roughly "
        f"{duration(max(1, TYPICAL_EPOCHS * seconds_per_epoch(context)))} here, and speaking is slow too. "
        "The Piper recipe makes a voice on this computer in 10 to 20 minutes."
    )


def seconds_per_epoch(context: Context[BarkSettings]) -> float:
    settings, clips = context.settings, context.clips
    positions = {
        "semantic": sum(PREFIX + clip.seconds * SEMANTIC_HZ for clip in clips),
        "coarse": len(clips) * 900,
        "fine": len(clips) * POSITIONS,
    }
    layers, width = _size(str(settings.base))
    matmul_passes = 2 + (settings.method == "full") + settings.gradient_checkpointing  # forward, backward and so on
    flops = 2 * 12 * layers * width**2 * matmul_passes * sum(positions[stage] for stage in settings.stages)
    return _OVERHEAD * flops / _flops_per_second()


def _size(base: str) -> tuple[int, int]:
    """(layers, width)"""
    if is_transformers_folder(Path(base)):
        try:
            config = read_json(Path(base) / "config.json")["coarse_acoustics_config"]
            return int(config["num_layers"]), int(config["hidden_size"])
        except (ValueError, KeyError, TypeError):
            pass  # loading it will say what is wrong
    large = base == LARGE or any(
        file.stem.endswith("_2") or file.suffix == ".bin" for file in suno_files(base).values()
    )
    return (24, 1024) if large else (12, 768)


def _flops_per_second(size: int = 768) -> float:
    matrix = np.ones((size, size), np.float32)
    times = []
    for _ in range(5):
        start = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - start)
    return 2 * size**3 / min(times)
