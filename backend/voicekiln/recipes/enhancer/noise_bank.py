"""The user's noises and room impulse responses. A run keeps a copy of what it read, so that it can resume anywhere."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from voicekiln.audio.decode import UnreadableAudio, read_blocks, resample
from voicekiln.contract.recipe import Context
from voicekiln.dataset.files import File, list_tree
from voicekiln.errors import InputError
from voicekiln.files import fingerprint, replacing, scratch_folder
from voicekiln.progress import Progress
from voicekiln.recipes.enhancer.noises import RATE, unit_rms
from voicekiln.recipes.enhancer.settings import EnhancerSettings
from voicekiln.wording import count

FOLDERS = ("noise_folder", "room_folder")
MAX_FILES = 400
MAX_NOISE_S = 30 * 60  # shared equally among the files
MAX_RIR_S = 1.5
MAX_BLOCKS = 16  # of one file: six minutes at 48 kHz


def check_folders(context: Context[EnhancerSettings]) -> None:
    for name in FOLDERS:
        if (source := getattr(context.settings, name)) and not _cache_path(context, name).exists():
            with scratch_folder() as scratch:
                _audio_files(name, source, scratch)


def stamp(settings: EnhancerSettings) -> str:
    """Changes when a file is added to one of the folders or taken from it."""
    folders = [Path(source) for name in FOLDERS if (source := getattr(settings, name))]
    return fingerprint([folder.stat().st_mtime_ns for folder in folders if folder.exists()])


def read_sounds(settings: EnhancerSettings, name: str, progress: Progress) -> list[np.ndarray]:
    if not (source := getattr(settings, name)):
        return []
    with scratch_folder() as scratch:
        files = _audio_files(name, source, scratch)
        chosen = files[:: -(-len(files) // MAX_FILES)]
        sounds = list(_readable(chosen, name, progress))
    if not sounds:
        raise InputError(f"None of the files in {name} ({source}) holds sound that can be read. Choose other files.")
    if len(sounds) < len(files):
        progress.note(
            f"Of the {count(len(files), 'file')} in {name}, {len(sounds):,} are used: at most {MAX_FILES} are read, "
            "and silent or damaged ones are left out.",
            warning=len(sounds) < len(chosen),
        )
    if name == "room_folder":  # from the direct sound on, so that reverberation adds no delay
        return [_from_peak(sound)[: round(MAX_RIR_S * RATE)] for sound in sounds]
    return sounds


def cached_sounds(context: Context[EnhancerSettings], name: str) -> list[np.ndarray]:
    if not getattr(context.settings, name):
        return []
    if not (copy := _cache_path(context, name)).exists():
        sounds = read_sounds(context.settings, name, context.progress)
        with replacing(copy) as partial:
            save_file({f"{place:04d}": sound.astype(np.float16) for place, sound in enumerate(sounds)}, partial)
    return [sound.astype(np.float32) for _, sound in sorted(load_file(copy).items())]


def _cache_path(context: Context[EnhancerSettings], name: str) -> Path:
    source = getattr(context.settings, name).replace("\\", "/").rpartition("/")[2]  # the folder may have moved
    return context.folder / f"{name}-{fingerprint(source)}.safetensors"


def _audio_files(name: str, source: str, scratch: Path) -> list[File]:
    if not Path(source).is_absolute() or not Path(source).exists():
        raise InputError(f'{name} "{source}" does not exist. Give the path of a folder or zip, or leave it empty.')
    if files := [file for file in list_tree(Path(source), scratch, confined=True).files if file.is_audio]:
        return files
    raise InputError(f"{name} ({source}) holds no recordings. Put some there, or leave it empty.")


def _readable(files: list[File], name: str, progress: Progress) -> Iterator[np.ndarray]:
    for file in progress.each(f"Reading {name}", files):
        try:
            blocks = list(islice(read_blocks(file.path), MAX_BLOCKS))
        except UnreadableAudio:
            continue
        rate = blocks[0][1]
        samples = np.concatenate([block for block, _ in blocks])[: round(MAX_NOISE_S / len(files) * rate)]
        if (samples := resample(samples, rate, RATE)).any():
            yield unit_rms(samples)


def _from_peak(response: np.ndarray) -> np.ndarray:
    peak = np.abs(response).argmax()
    return response[peak:] * np.sign(response[peak])
