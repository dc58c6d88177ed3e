"""A tuned voice as the two files that Piper and Home Assistant read."""

import re
import unicodedata
from pathlib import Path

from safetensors import safe_open

from voicekiln.files import write_json
from voicekiln.progress import Progress
from voicekiln.recipes.piper import catalog
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.graph import Graph

EMA_PREFIX = "voice."  # of the EMA's tensors in a checkpoint; the rest only train


def tuned_model(base: Base, weights: Path | None) -> bytes:
    graph = Graph(base.path)
    if weights:
        with safe_open(weights, "np") as file:
            names = [name for name in list(file.keys()) if name.startswith(EMA_PREFIX)]
            graph.replace({name.removeprefix(EMA_PREFIX): file.get_tensor(name) for name in names})
    return graph.serialized()


def write_voice(
    base: Base, weights: Path | None, name: str, language: str, folder: Path, progress: Progress
) -> list[Path]:
    described = base.config.get("language", {})
    if "code" not in described or language not in (described["code"], described.get("family")):
        described = catalog.describe_language(language, progress)
    quality = base.config["audio"].get("quality")
    quality = quality if quality in ("x_low", "low", "medium", "high") else "medium"
    stem = f"{_plain(described['code'])}-{_plain(name).lower() or 'voice'}-{quality}"
    model = folder / f"{stem}.onnx"
    model.write_bytes(tuned_model(base, weights))
    # Home Assistant's server lists a custom voice under `dataset`, and then looks for the file by that name.
    changes = {"dataset": stem, "language": described, "audio": base.config["audio"] | {"quality": quality}}
    write_json(catalog.config_path(model), base.config | changes)
    return [model, catalog.config_path(model)]


def _plain(name: str) -> str:
    """Hyphens part the name's three fields, so they cannot stay within one."""
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return re.sub(r"\W+", "_", unaccented).strip("_")
