"""An export in the forms that Windows programs install: NVDA's Piper add-ons, and VoiceGarden's SAPI5 engine."""

import re
import shutil
import tarfile
import unicodedata
import zipfile
from pathlib import Path

from voicekiln.errors import InputError
from voicekiln.exporting.distribution import check_exported, exported_files
from voicekiln.files import read_json, replacing
from voicekiln.runs.exports import CARD, get_export
from voicekiln.speaking.voices import NamedVoice
from voicekiln.text.languages import family_of

ESPEAK_DATA = "espeak-ng-data"
SMALLEST_VOICES_BYTES = 1 << 20  # VoiceGarden passes over a smaller voices.bin
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def fits_piper(voice: NamedVoice) -> bool:
    return any(file.endswith(".onnx.json") for file in _listed(voice))


def fits_sapi(voice: NamedVoice) -> bool:
    return any(file.endswith(ESPEAK_DATA) for file in _listed(voice))


def nvda_archive(voice: NamedVoice) -> tuple[Path, str]:
    """With the name to save it under. The add-ons read the language, name and quality from the model's name."""
    files = _files(voice, fits_piper(voice), "NVDA's add-ons take only Piper voices. Make a small copy, or use SAPI5.")
    model = next(iter(files))
    config = read_json(files[f"{model}.json"])
    name = f"{config['language']['code']}-{_letters(voice.run.project.name)}-{config['audio']['quality']}"
    members = {f"{name}.onnx": files[model], f"{name}.onnx.json": files[f"{model}.json"], "MODEL_CARD": files[CARD]}
    target = _target(voice, "nvda")
    with replacing(target, durable=False) as partial, tarfile.open(partial, "w:gz", compresslevel=0) as archive:
        for member, file in members.items():
            entry = tarfile.TarInfo(member)  # and not the file's own, which names the user
            entry.size = file.stat().st_size
            with file.open("rb") as source:
                archive.addfile(entry, source)
    return target, f"{name}.tar.gz"


def sapi_archive(voice: NamedVoice) -> tuple[Path, str]:
    """A zip of one folder, with the name to save it under. The engine reads the language from the folder's name."""
    files = _files(voice, fits_sapi(voice), "The SAPI5 engine cannot read this voice. Train a Kokoro or Piper one.")
    folder = f"{family_of(voice.run.language)}-{_letters(voice.run.project.name)}"
    styles = next((file for name, file in files.items() if re.fullmatch(r"[a-z]x_\w+\.bin", name)), None)
    target = _target(voice, "sapi")
    with replacing(target, durable=False) as partial, zipfile.ZipFile(partial, "w", strict_timestamps=False) as archive:
        for name, file in files.items():
            if name in ("tokens.txt", "lexicon.txt", CARD) or name.startswith(f"{ESPEAK_DATA}/"):
                archive.write(file, f"{folder}/{name}")
        copies = -(-SMALLEST_VOICES_BYTES // styles.stat().st_size) if styles else 0
        with next(iter(files.values())).open("rb") as source, archive.open(f"{folder}/model.onnx", "w") as model:
            shutil.copyfileobj(source, model)
            if styles:
                model.write(_speakers_metadata(copies))
        if styles:
            archive.writestr(f"{folder}/voices.bin", styles.read_bytes() * copies)
    return target, f"{folder}-sapi5.zip"


def _speakers_metadata(speakers: int) -> bytes:
    """sherpa-onnx checks the size of voices.bin against it. Of two entries with one key, the later counts."""
    from voicekiln.recipes.sherpa import metadata_bytes

    return metadata_bytes({"n_speakers": speakers})


def _listed(voice: NamedVoice) -> list[str]:
    export = get_export(voice.run)
    return export.files if export else []


def _files(voice: NamedVoice, fits: bool, refusal: str) -> dict[str, Path]:
    check_exported(voice)
    if not fits:
        raise InputError(refusal)
    return exported_files(voice.run)


def _target(voice: NamedVoice, form: str) -> Path:
    """Whatever its format, it ends in .zip, to be cleared with the other such copies."""
    return voice.run.project.path(f"exports/{form}.zip")


def _letters(name: str) -> str:
    """The strictest of the add-ons takes nothing else."""
    spelled = re.sub("[0-9]", lambda digit: _DIGITS[int(digit[0])], unicodedata.normalize("NFKD", name).lower())
    return re.sub("[^a-z]", "", spelled) or "voice"
