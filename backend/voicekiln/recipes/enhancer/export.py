"""An enhancer as files: its weights in safetensors, and its shape and features in JSON."""

from dataclasses import asdict
from pathlib import Path

from safetensors.torch import save_file

from voicekiln.contract.recipe import Context, Weights
from voicekiln.errors import InputError
from voicekiln.files import read_json, write_json
from voicekiln.hub import fetch_model
from voicekiln.recipes.enhancer import features
from voicekiln.recipes.enhancer.network import Network
from voicekiln.recipes.enhancer.noises import RATE
from voicekiln.recipes.enhancer.settings import SHAPES, EnhancerSettings
from voicekiln.recipes.enhancer.voice import LEVEL_DB, Enhancer
from voicekiln.recipes.sizes import Size
from voicekiln.recipes.weights import load_weights

MODEL_TYPE = "voicekiln-enhancer"
WEIGHTS, CONFIG = "model.safetensors", "config.json"


def build_network(context: Context[EnhancerSettings], weights: Weights) -> Network:
    settings = context.settings
    network = Network(SHAPES[settings.size], settings.dropout)
    if "main" in weights:
        load_weights(network, weights["main"], "network.")
    elif settings.base:
        load_weights(network, fetch_model(settings.base, context.progress) / WEIGHTS)
    return network


def write_enhancer(context: Context[EnhancerSettings], weights: Weights, folder: Path) -> list[Path]:
    settings = context.settings
    save_file(build_network(context, weights).state_dict(), folder / WEIGHTS)
    mel: dict[str, float] = {"rate": RATE, "fft_size": features.FFT_SIZE, "hop": features.HOP, "bands": features.BANDS}
    mel |= {"mean": features.MEAN, "deviation": features.DEVIATION, "level_db": LEVEL_DB}
    config = {"model_type": MODEL_TYPE, "size": settings.size, "window_seconds": settings.crop_seconds}
    write_json(folder / CONFIG, config | asdict(SHAPES[settings.size]) | {"mel": mel})
    return [folder / WEIGHTS, folder / CONFIG]


def load_enhancer(folder: Path | str, device: str = "cpu") -> Enhancer:
    size, window_s = read_config(Path(folder))
    network = Network(SHAPES[size])
    load_weights(network, Path(folder) / WEIGHTS)
    return Enhancer(network.to(device).eval(), window_s)


def read_config(folder: Path) -> tuple[Size, float]:
    """Its size, and the seconds in its windows."""
    try:
        config = read_json(folder / CONFIG)
        if config["model_type"] == MODEL_TYPE and config["size"] in SHAPES and 0.5 <= config["window_seconds"] <= 15:
            return config["size"], config["window_seconds"]
    except (OSError, ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{folder} is not an enhancer that Voicekiln exported. Give the folder with its {CONFIG}.")
