"""A checkpoint as the files that Kokoro's runtimes read."""

import re
import shutil
import unicodedata
import zipfile
from pathlib import Path

import numpy as np

from voicekiln.contract.recipe import COMPACT_SUFFIX, FITTED_PREFIX
from voicekiln.errors import InputError
from voicekiln.progress import Progress
from voicekiln.recipes import sherpa
from voicekiln.recipes.finetune.checkpoint import read_prefixed
from voicekiln.recipes.finetune.post_filter import PostFilter
from voicekiln.recipes.kokoro.base import TOKENIZER, Base
from voicekiln.recipes.kokoro.compact import compacted
from voicekiln.recipes.kokoro.fusion import fuse_snakes
from voicekiln.recipes.kokoro.graph import FIRST_UPSAMPLER, GRAPH_GAIN, HOP, RATE, Graph
from voicekiln.recipes.kokoro.phonemes import language_of
from voicekiln.recipes.kokoro.questions import RISING_LANGUAGES, question_rise
from voicekiln.recipes.kokoro.styles import SHAPE
from voicekiln.text.languages import family_of

EMA_PREFIX = "ema."  # of the tensors in a checkpoint that are exported
POST_FILTER = "post_filter"
VOICES = "voices.bin"


def tuned(base: Base, voice: np.ndarray, weights: Path | None, language: str) -> tuple[Path | bytes, np.ndarray]:
    """The model, which is the base's own file if no weight was tuned, and the voice."""
    deltas, filter_weights = {}, None
    if weights:
        deltas = {name: delta.astype(np.float32) for name, delta in read_prefixed(weights, EMA_PREFIX).items()}
        filter_weights = read_prefixed(weights, FITTED_PREFIX).get(POST_FILTER)
    voice = voice + deltas.pop("style", np.float32(0))
    if not deltas:
        return base.model, voice
    graph = Graph(base.model)
    for name, delta in deltas.items():
        node, kind = name.rsplit(":", 1)
        if kind == "up":
            graph.add(node, 0, np.tensordot(delta, deltas[f"{node}:down"], 1))
        elif kind != "down":
            graph.add(node, ["weight", "bias"].index(kind), delta)
    fuse_snakes(graph)
    if family_of(language) in RISING_LANGUAGES:
        graph.change_pitch(question_rise(base.vocabulary["?"]))
    if filter_weights is not None:
        graph.append(PostFilter(RATE, HOP, filter_weights).model(GRAPH_GAIN), graph.input_of(FIRST_UPSAMPLER))
    return graph.serialized(), voice


def write_export(
    base: Base, model: Path | bytes, voice: np.ndarray, name: str, language: str, folder: Path, progress: Progress
) -> list[Path]:
    espeak_voice, letter = language_of(language)
    plain = re.sub(r"[^a-z0-9]+", "", unicodedata.normalize("NFKD", name).lower()) or "voice"
    # The runtimes tell a voice's language by the first letter of its name. The second is the sex in a stock one.
    voice_name, rows = f"{letter}x_{plain}", voice.astype("<f4")[:, None]
    paths = [folder / ("kokoro-v1.0.onnx" if isinstance(model, Path) else f"kokoro-{plain}.onnx"), folder / VOICES]
    metadata = {"sample_rate": RATE, "n_speakers": 1, "style_dim": "510,1,256", "has_espeak": 1, "version": 1}
    metadata |= {"voice": espeak_voice, "speaker_names": voice_name}
    full, compact = model.read_bytes() if isinstance(model, Path) else model, paths[0].stem + COMPACT_SUFFIX
    for path, graph in ((paths[0], full), (folder / compact, compacted(full))):
        with path.open("wb") as file:
            file.write(graph)
            file.write(sherpa.metadata_bytes({key: str(value) for key, value in metadata.items()}))
    _write_npz(paths[1], voice_name, rows)
    rows.tofile(raw := folder / f"{voice_name}.bin")
    paths += [raw, Path(shutil.copyfile(base.tokenizer_file, folder / TOKENIZER))]
    if isinstance(model, Path):
        import torch

        _write_npz(folder / f"{voice_name}.npz", voice_name, rows)
        torch.save(torch.from_numpy(rows), folder / f"{voice_name}.pt")
        paths += [folder / f"{voice_name}.npz", folder / f"{voice_name}.pt"]
    return [*paths, folder / compact, *sherpa.write_text_files(folder, base.vocabulary, espeak_voice, progress)]


def read_first_voice(path: Path) -> np.ndarray:
    try:
        with np.load(path) as voices:
            return voices[voices.files[0]].reshape(SHAPE)
    except (OSError, ValueError, IndexError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"The exported {path.name} is damaged. Export a checkpoint again in the Listen tab."
        ) from error


def _write_npz(path: Path, name: str, rows: np.ndarray) -> None:
    with path.open("wb") as file:  # given a path, numpy would add .npz to it
        np.savez(file, allow_pickle=False, **{name: rows})
