"""The published Piper voices, and finding one by its name or path."""

import re
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from voicekiln import hub
from voicekiln.errors import InputError, suggestion
from voicekiln.files import read_json
from voicekiln.progress import SILENT, Progress
from voicekiln.recipes.piper.languages import piper_family
from voicekiln.text.languages import is_american_spanish, region_of

REPOSITORY = "rhasspy/piper-voices"
LISTING = "voices.json"
ENGLISH_BASES = ("en_US-ljspeech-medium", "en_US-john-medium")
BRITISH_BASES = ("en_GB-cori-medium", "en_GB-northern_english_male-medium")
MOST_CANDIDATES = 3
_NEARER_TO_BRITISH = ("GB", "UK", "IE", "AU", "NZ", "ZA", "IN")
_USUAL_REGIONS = {"en": "US", "pt": "BR"}  # otherwise it is the one that is spelt like the language, as in nl_NL
_QUALITIES = ("medium", "high", "low", "x_low")  # high trains several times more slowly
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


def candidates(language: str, progress: Progress = SILENT) -> list[list[str]]:
    """The language's voices in small groups, best first: by region, then single speakers, then medium quality."""
    family = piper_family(language)
    region = region_of(language) or _usual_region(family)
    usual = "MX" if is_american_spanish(language) else _usual_region(family)
    if family == "en":
        return [list(BRITISH_BASES), ["en_GB-cori-high"]] if region in _NEARER_TO_BRITISH else [list(ENGLISH_BASES)]

    def rank(voice: dict[str, Any]) -> tuple[bool, bool, bool, int]:
        own = region_of(voice["language"]["code"])
        return own != region, own != usual, voice["num_speakers"] > 1, _QUALITIES.index(voice["quality"])

    voices = [voice for voice in _published_if_reachable(progress).values() if voice["language"]["family"] == family]
    groups = groupby(sorted(voices, key=rank), rank)
    return [sorted(voice["key"] for voice in group)[:MOST_CANDIDATES] for _, group in groups]


def known_voices(language: str) -> list[str]:
    """The language's voices, as far as they are known without asking the hub. Any language can start from English."""
    listing = hub.cached_file(REPOSITORY, LISTING)
    own = [name for name in (_names_in(listing) if listing else ()) if name.startswith(f"{piper_family(language)}_")]
    return list(dict.fromkeys([*own, *ENGLISH_BASES, *BRITISH_BASES]))


def published(progress: Progress = SILENT) -> dict[str, Any]:
    return read_json(hub.fetch_file(REPOSITORY, LISTING, progress))


def describe_language(language: str, progress: Progress = SILENT) -> dict[str, str]:
    """The `language` entry of a voice's config, which Home Assistant sorts voices by."""
    family, region = piper_family(language), region_of(language)
    language = f"{family}_{region}" if region else family
    known = [voice["language"] for voice in _published_if_reachable(progress).values()]
    for code in (language, f"{family}_{_usual_region(family)}", family):
        if found := next((entry for entry in known if code in (entry["code"], entry["family"])), None):
            return found | ({"code": language, "region": region} if region else {})
    return {"code": f"{family}_{region or family.upper()}", "family": family, "region": region or family.upper()}


def _usual_region(family: str) -> str:
    return _USUAL_REGIONS.get(family, family.upper())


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
        return published(progress)
    except InputError:
        return {}


@cache
def _names_in(listing: Path) -> list[str]:
    try:
        return sorted(read_json(listing))
    except (OSError, ValueError, TypeError):
        return []


def _unknown(name: str, progress: Progress) -> InputError:
    advice = suggestion(name, _published_if_reachable(progress) or ENGLISH_BASES)
    if len(advice) > 200:
        advice = f"Name one such as {ENGLISH_BASES[0]}, or the path of an .onnx or .ckpt file."
    return InputError(f'There is no published Piper voice "{name}". {advice}')
