"""Bark's tokens as .npz files: voice prompts, and the token files of serp's datasets."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from voicekiln.errors import InputError
from voicekiln.files import replacing
from voicekiln.recipes.bark.sequences import (
    COARSE_CODEBOOKS,
    CODEBOOK_SIZE,
    CODEBOOKS,
    SEMANTIC_VOCABULARY,
    SpeechTokens,
    frames_for,
)

PROMPT_SUFFIX = "_prompt"
MAX_UNPACKED_BYTES = 20_000_000  # over half an hour of tokens


def arrays_of(speech: SpeechTokens, suffix: str = "") -> dict[str, np.ndarray]:
    arrays = {"semantic": speech.semantic, "coarse": speech.codes[:COARSE_CODEBOOKS], "fine": speech.codes}
    return {name + suffix: array.astype(np.int64) for name, array in arrays.items()}


def write_prompt(path: Path, speech: SpeechTokens) -> Path:
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays_of(speech.aligned(), PROMPT_SUFFIX))
    return path


def read_prompt(path: Path) -> SpeechTokens:
    try:
        return read_speech(path)
    except ValueError as problem:
        raise InputError(f"The voice prompt {path.name} {problem}. Choose a Bark .npz, or make one anew.") from problem


def read_speech(path: Path) -> SpeechTokens:
    """Either kind of file. A ValueError's message goes on from the file's name."""
    if not path.is_file():
        raise ValueError("does not exist")
    arrays = _read_arrays(path)
    if missing := [name for name in ("semantic", "fine") if name not in arrays]:
        raise ValueError(f"has no {missing[0]} tokens")
    semantic, codes = np.squeeze(arrays["semantic"]), np.squeeze(arrays["fine"])
    if semantic.ndim != 1 or codes.ndim != 2 or len(codes) != CODEBOOKS or not semantic.size or not codes.size:
        raise ValueError("does not hold one row of semantic tokens and eight codebooks")
    for tokens, limit in [(semantic, SEMANTIC_VOCABULARY), (codes, CODEBOOK_SIZE)]:
        if tokens.dtype.kind not in "iu" or tokens.min() < 0 or tokens.max() >= limit:
            raise ValueError("holds numbers that are not Bark's tokens")
    expected = frames_for(len(semantic))
    if abs(codes.shape[1] - expected) > max(6, expected / 30):
        raise ValueError("has semantic tokens and codes of different durations")
    return SpeechTokens(semantic.astype(np.int64), codes.astype(np.int64))


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {name.removesuffix(".npy").removesuffix(PROMPT_SUFFIX): name for name in archive.namelist()}
            wanted = {key: members[key] for key in ("semantic", "fine") if key in members}
            if sum(archive.getinfo(name).file_size for name in wanted.values()) <= MAX_UNPACKED_BYTES:
                return {key: np.lib.format.read_array(archive.open(name)) for key, name in wanted.items()}
    except (OSError, ValueError, EOFError, MemoryError, RuntimeError, SyntaxError, zipfile.error, zlib.error) as error:
        raise ValueError("is damaged, or not an .npz of plain arrays") from error
    raise ValueError("is far too large for a clip's tokens")
