"""An export's folder. The names are those that `hub.fetch_model` downloads, so an uploaded one can be a base."""

import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from voicekiln.contract.recipe import Weights
from voicekiln.errors import InputError
from voicekiln.files import read_json, write_json
from voicekiln.recipes.codec_models.settings import CodecSettings
from voicekiln.validation import checked

Settings = TypeVar("Settings", bound=CodecSettings)

FORMAT = 1
CONFIG = "config.json"
BUNDLE = "model-tokenizer.safetensors"
_MODEL_FILES = (".json", ".txt", ".safetensors", ".bin")


@dataclass(frozen=True)
class ModelFiles(Generic[Settings]):
    """A model's settings and files, in a run or in an export."""

    settings: Settings
    language: str
    bundle: Path
    weights: Weights  # a stage left out is untrained
    voice_metadata: Mapping[str, Any]  # recipe-specific JSON, stored under the key "particulars"


def weights_in(folder: Path) -> dict[str, Path]:
    files = (path for path in sorted(folder.glob("model-*.safetensors")) if path.name != BUNDLE)
    return {path.stem.removeprefix("model-"): path for path in files}


def copy_weights(bundle: Path, weights: Weights, folder: Path) -> list[Path]:
    names = {f"model-{stage}.safetensors": path for stage, path in weights.items()} | {BUNDLE: bundle}
    return [Path(shutil.copyfile(path, folder / name)) for name, path in names.items()]


def write_export(recipe: str, model: ModelFiles[Any], folder: Path) -> list[Path]:
    """Pretrained models on this computer are copied in. Those from the hub are only named."""
    settings = {name: getattr(model.settings, name) for name in model.settings.ARCHITECTURE + model.settings.PRETRAINED}
    copies: dict[Path, Path] = {}
    for name in model.settings.PRETRAINED:
        if settings[name] and (source := Path(settings[name])).exists():
            if source not in copies:
                copies[source] = _copy_model(source, folder / name)
            settings[name] = f"./{copies[source].name}"
    config = {"recipe": recipe, "format": FORMAT, "language": model.language, "settings": settings}
    write_json(folder / CONFIG, config | {"particulars": model.voice_metadata})
    return [folder / CONFIG, *copy_weights(model.bundle, model.weights, folder), *copies.values()]


def read_export(recipe: str, kind: type[Settings], folder: Path) -> ModelFiles[Settings]:
    foreign = InputError(f"{folder} is not a {recipe} export of Voicekiln. Give the folder of one, with all its files.")
    try:
        config = read_json(folder / CONFIG)
        if config["recipe"] != recipe or not (folder / BUNDLE).is_file() or not weights_in(folder):
            raise foreign
        if config["format"] > FORMAT:
            raise InputError(f"{folder} was exported by a newer Voicekiln. Update this one.")
        settings = dict(config["settings"])
        for name in kind.PRETRAINED:
            if settings[name] and re.fullmatch(r"\./\w+(\.th)?", settings[name]):
                settings[name] = str(folder / settings[name])
            elif settings[name] and not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", settings[name]):  # a name on the hub
                raise foreign
        resolved, voice_metadata = checked(kind, settings, "setting"), dict(config["particulars"])
        return ModelFiles(resolved, str(config["language"]), folder / BUNDLE, weights_in(folder), voice_metadata)
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise foreign from error


def _copy_model(source: Path, target: Path) -> Path:
    if source.is_file():
        return Path(shutil.copyfile(source, target.with_suffix(source.suffix)))
    target.mkdir()
    for file in source.iterdir():
        if file.is_file() and file.suffix in _MODEL_FILES:
            shutil.copyfile(file, target / file.name)
    return target
