"""Which base and which tokenizer models a run uses, found without loading any of them."""

import hashlib
from pathlib import Path

from voicekiln.errors import InputError
from voicekiln.files import fingerprint
from voicekiln.recipes.bark.settings import SMALL, STAGES, BarkSettings
from voicekiln.text.languages import family_of

CODEC = "facebook/encodec_24khz"
HUBERT = "facebook/hubert-base-ls960"
TEXT_TOKENIZER = "google-bert/bert-base-multilingual-cased"
QUANTIZERS = {
    "en": "GitMylo/bark-voice-cloning/quantifier_hubert_base_ls960_14.pth",
    "de": "CountFloyd/bark-voice-cloning-german-HuBERT-quantizer/german-HuBERT-quantizer_14_epoch.pth",
    "es": "Lancer1408/bark-es-tokenizer/es_tokenizer.pth",
    "ja": "junwchina/bark-voice-cloning-japanese-HuBERT-quantizer/japanese-HuBERT-quantizer_24_epoch.pth",
    "pl": "Hobis/bark-voice-cloning-polish-HuBERT-quantizer/polish-HuBERT-quantizer_8_epoch.pth",
    "pt": "MadVoyager/bark-voice-cloning-portuguese-HuBERT-quantizer/portuguese-HuBERT-quantizer_24_epoch.pth",
    "tr": "egeadam/bark-voice-cloning-turkish-HuBERT-quantizer/turkish_model_epoch_14.pth",
}
SUNO_NAMES = {"semantic": "text", "coarse": "coarse", "fine": "fine"}
SERP_WEIGHTS = "pytorch_model.bin"
VOCABULARY_FILES = ("tokenizer.json", "vocab.txt")
_WEIGHT_SUFFIXES = (".safetensors", ".bin")
_BLOCK_BYTES, _MAX_BLOCKS = 1 << 16, 512


def with_sources(settings: BarkSettings, language: str) -> BarkSettings:
    """The settings with every model named. A base on this computer also supplies the codec and vocabulary."""
    base = settings.base or SMALL
    with_vocabulary = [name for name in (base, settings.fill_from) if has_vocabulary(Path(name))]
    with_codec = [name for name in (base, settings.fill_from) if is_transformers_folder(Path(name))]
    return settings.model_copy(
        update={
            "base": base,
            "codec": settings.codec or next(iter(with_codec), CODEC),
            "hubert": settings.hubert or HUBERT,
            "quantizer": settings.quantizer or QUANTIZERS.get(family_of(language), QUANTIZERS["en"]),
            "text_tokenizer": settings.text_tokenizer or next(iter(with_vocabulary), TEXT_TOKENIZER),
        }
    )


def has_vocabulary(folder: Path) -> bool:
    return any((folder / name).is_file() for name in VOCABULARY_FILES)


def is_transformers_folder(folder: Path) -> bool:
    config = folder / "config.json"
    return config.is_file() and b'"coarse_acoustics_config"' in config.read_bytes()


def suno_files(base: str) -> dict[str, Path]:
    """The stages that a base holds as suno's or serp's files. Empty for a transformers folder or a hub name."""
    path = Path(base)
    if path.is_absolute() and not path.exists():
        raise InputError(f"The base {base} does not exist. Check the path, or leave base empty for {SMALL}.")
    if not path.exists() or is_transformers_folder(path):
        return {}
    if path.name == SERP_WEIGHTS:
        path = path.parent
    found: dict[str, Path] = {}
    for stage in STAGES:
        names = [f"{SUNO_NAMES[stage]}_2.pt", f"{SUNO_NAMES[stage]}.pt"]
        if path.is_file():  # one file stands for those of its size beside it
            candidates = [path.with_name(names[0 if path.stem.endswith("_2") else 1])]
        elif path.name == f"{stage}_output":
            candidates = [path / SERP_WEIGHTS]
        else:
            candidates = [path / f"{stage}_output" / SERP_WEIGHTS, *(path / name for name in names)]
        if present := [file for file in candidates if file.is_file()]:
            found[stage] = present[0]
    if not found or (path.is_file() and path not in found.values()):
        raise InputError(
            f"{base} is not a Bark. Give a transformers folder, a folder with suno's text.pt, coarse.pt or fine.pt "
            "(or text_2.pt and so on), or one with serp's semantic_output, coarse_output or fine_output."
        )
    return found


def identity(source: str | None, *, vocabulary: bool = False) -> str | None:
    """A hub model is known by its name, and one on this computer by its content, wherever it is moved."""
    if not source or not (path := Path(source)).exists():
        return source
    files = [path] if path.is_file() else sorted(path.iterdir())
    if path.is_dir():
        files = [f for f in files if (f.name in VOCABULARY_FILES if vocabulary else f.suffix in _WEIGHT_SUFFIXES)]
    return fingerprint([_digest(file) for file in files])


def _digest(path: Path) -> str:
    """Of evenly spaced blocks, since a Bark has gigabytes and other weights differ throughout."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for start in range(0, size, max(_BLOCK_BYTES, size // _MAX_BLOCKS)):
            file.seek(start)
            digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()
