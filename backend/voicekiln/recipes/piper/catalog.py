"""The published Piper voices, and finding one by its name or path."""

import re
from pathlib import Path
from typing import Any

from voicekiln import hub
from voicekiln.errors import InputError, suggestion
from voicekiln.files import read_json
from voicekiln.progress import SILENT, Progress

REPOSITORY = "rhasspy/piper-voices"
ENGLISH_BASES = ("en_US-ljspeech-medium", "en_US-john-medium")
MOST_CANDIDATES = 3
UNKNOWN_LANGUAGE = "unknown"  # of a checkpoint that came without its config
_PUBLISHED_NAME = re.compile(r"(([a-z]{2,3})_[A-Z]{2})-([\w-]+)-(x_low|low|medium|high)")


def hub_folder(name: str) -> str | None:
    """Where a voice of this name would lie in the repository."""
    match = _PUBLISHED_NAME.fullmatch(name)
    return f"{match[2]}/{match[1]}/{match[3]}/{match[4]}" if match else None


def find_voice(name_or_path: str, progress: Progress = SILENT) -> Path:
    """The voice's .onnx file, with its .onnx.json beside it, or a .ckpt."""
    if name_or_path.lower().endswith((".onnx", ".json", ".ckpt")) or Path(name_or_path).is_absolute():
        return _local(Path(name_or_path))
    folder = hub_folder(name_or_path)
    if folder is None:
        raise _unknown(name_or_path, progress)
    try:
        config = hub.fetch_file(REPOSITORY, f"{folder}/{name_or_path}.onnx.json", progress)
    except InputError:
        if (voices := _published_if_reachable(progress)) and name_or_path not in voices:
            raise _unknown(name_or_path, progress) from None
        raise
    model = hub.fetch_file(REPOSITORY, f"{folder}/{name_or_path}.onnx", progress)
    if model.parent != config.parent:  # the repository changed between the two downloads
        config_path(model).write_bytes(config.read_bytes())
    return model


def config_path(model: Path) -> Path:
    return model.with_name(f"{model.name}.json")


def is_checkpoint(path: Path) -> bool:
    return path.suffix.lower() == ".ckpt"


def find_config(source: Path) -> Path | None:
    """A checkpoint's is published beside it, and Piper's trainer leaves it above lightning_logs."""
    if not is_checkpoint(source):
        return config_path(source)
    places = [config_path(source), source.with_suffix(".onnx.json"), source.with_name("config.json")]
    places += [folder.with_name("config.json") for folder in source.parents if folder.name == "lightning_logs"]
    return next((place for place in places if place.is_file()), None)


def candidates(language: str, progress: Progress = SILENT) -> list[str]:
    """A few voices of the language. Where it has them: single speakers, of its region, of medium quality."""
    family = language.split("_")[0]
    if family == "en":
        return list(ENGLISH_BASES)
    voices = [voice for voice in _published_if_reachable(progress).values() if voice["language"]["family"] == family]
    voices = [voice for voice in voices if voice["num_speakers"] == 1] or voices
    voices = [voice for voice in voices if voice["language"]["code"] == language] or voices
    voices = [voice for voice in voices if voice["quality"] == "medium"] or voices
    return sorted(voice["key"] for voice in voices)[:MOST_CANDIDATES]


def describe_language(language: str, progress: Progress = SILENT) -> dict[str, str]:
    """The `language` entry of a voice's config, which Home Assistant sorts voices by."""
    family, _, region = language.partition("_")
    known = [voice["language"] for voice in _published_if_reachable(progress).values()]
    for code in (language, f"{family}_{family.upper()}", family):
        if found := next((entry for entry in known if code in (entry["code"], entry["family"])), None):
            return found | ({"code": language, "region": region} if region else {})
    return {"code": f"{family}_{region or family.upper()}", "family": family, "region": region or family.upper()}


def _local(path: Path) -> Path:
    model = path.with_suffix("") if path.name.endswith(".onnx.json") else path
    if model.suffix.lower() != ".onnx" and not is_checkpoint(model):
        raise InputError(
            f"{path.name} is not a Piper voice. Name its .onnx or .ckpt file, or a voice such as {ENGLISH_BASES[0]}."
        )
    if not model.is_file():
        raise InputError(f"The base voice {model} does not exist. Put it back there, or correct the path.")
    if not (is_checkpoint(model) or config_path(model).is_file()):
        raise InputError(f"{config_path(model).name} is missing. Put it beside {model}: a Piper voice is both files.")
    return model


def _published_if_reachable(progress: Progress) -> dict[str, Any]:
    try:
        return read_json(hub.fetch_file(REPOSITORY, "voices.json", progress))
    except InputError:
        return {}


def _unknown(name: str, progress: Progress) -> InputError:
    advice = suggestion(name, _published_if_reachable(progress) or ENGLISH_BASES)
    if len(advice) > 200:
        advice = f"Name one such as {ENGLISH_BASES[0]}, or the path of an .onnx or .ckpt file."
    return InputError(f'There is no published Piper voice "{name}". {advice}')
