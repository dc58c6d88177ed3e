"""A tuned voice as the two files that Piper and Home Assistant read, and those that sherpa-onnx needs too."""

import re
import unicodedata
from pathlib import Path
from typing import Any

from voicekiln.contract.recipe import FITTED_PREFIX
from voicekiln.files import write_json
from voicekiln.progress import Progress
from voicekiln.recipes import sherpa
from voicekiln.recipes.finetune.checkpoint import read_prefixed
from voicekiln.recipes.finetune.post_filter import PostFilter
from voicekiln.recipes.piper import catalog
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.graph import Graph
from voicekiln.recipes.piper.layers import HOP

EMA_PREFIX = "voice."  # of the EMA's tensors in a checkpoint; the rest only train
POST_FILTER, NOTCH = "post_filter", "notch"
FILTER_GAIN = "gain"  # the voice is so much louder than what the filter was fitted on
# From voices.json. A copy, so that a voice gets the same name whether or not the hub answers.
PUBLISHED_NAMES = Path(__file__).with_name("published_names.txt")


def tuned_model(base: Base, weights: Path | None) -> bytes:
    graph = Graph(base.path)
    if weights:
        graph.replace(read_prefixed(weights, EMA_PREFIX))
        if fitted := read_prefixed(weights, FITTED_PREFIX):
            post_filter = PostFilter(base.rate, HOP, fitted[POST_FILTER]).model(fitted[FILTER_GAIN].item())
            graph.append(post_filter, fitted.get(NOTCH))
    return graph.serialized()


def write_voice(
    base: Base, weights: Path | None, name: str, language: str, folder: Path, progress: Progress
) -> list[Path]:
    described = base.config.get("language", {})
    if "code" not in described or language not in (described["code"], described.get("family")):
        described = catalog.describe_language(language, progress)
    quality = base.config["audio"].get("quality")
    quality = quality if quality in ("x_low", "low", "medium", "high") else "medium"
    speaker, label = f"{_plain(described['code'])}-{_plain(name).lower() or 'voice'}", name
    if speaker in PUBLISHED_NAMES.read_text(encoding="utf-8").split():  # Home Assistant would take it for that voice
        speaker, label = f"{speaker}_voicekiln", f"{name} by Voicekiln"
    model = folder / f"{speaker}-{quality}.onnx"
    metadata, sherpa_files = _for_sherpa(base.config, described, folder, progress)
    model.write_bytes(tuned_model(base, weights) + metadata)
    # Home Assistant shows a custom voice as "dataset (quality)".
    changes = {"dataset": label, "language": described, "audio": base.config["audio"] | {"quality": quality}}
    write_json(catalog.config_path(model), base.config | changes)
    return [model, catalog.config_path(model), *sherpa_files]


def _for_sherpa(
    config: dict[str, Any], language: dict[str, str], folder: Path, progress: Progress
) -> tuple[bytes, list[Path]]:
    """The model's metadata and the files beside it. Of Piper's phonemizers, sherpa-onnx has only espeak."""
    if config.get("phoneme_type", "espeak") != "espeak":
        return b"", []
    metadata = {
        "model_type": "vits",
        "comment": "piper",
        "language": language.get("name_english", language["code"]),
        "voice": config["espeak"]["voice"],
        "has_espeak": 1,
        "n_speakers": config["num_speakers"],
        "sample_rate": config["audio"]["sample_rate"],
    }
    symbol_ids = {symbol: ids[0] for symbol, ids in config["phoneme_id_map"].items()}
    files = sherpa.write_text_files(folder, symbol_ids, config["espeak"]["voice"], progress)
    return sherpa.metadata_bytes(metadata), files


def _plain(name: str) -> str:
    """Hyphens part the name's three fields, so they cannot stay within one."""
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return re.sub(r"\W+", "_", unaccented).strip("_")
