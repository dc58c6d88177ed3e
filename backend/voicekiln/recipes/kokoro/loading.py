"""A base as a torch network, in the precision that suits the device, and its mel probe."""

from contextlib import suppress

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from voicekiln.contract.precision import choose_precision
from voicekiln.contract.settings import TrainingSettings
from voicekiln.dataset.editor.prompts import own_prompts
from voicekiln.devices import cpu_has_bf16
from voicekiln.files import fingerprint, replacing
from voicekiln.locations import cache_folder
from voicekiln.progress import Progress
from voicekiln.recipes.finetune.whisper_features import WhisperFeatures
from voicekiln.recipes.kokoro.alignment import Aligner, fit_mel_probe
from voicekiln.recipes.kokoro.base import Base
from voicekiln.recipes.kokoro.graph import RATE, Graph
from voicekiln.recipes.kokoro.network import Network, check_parity, read_network
from voicekiln.recipes.kokoro.phonemes import Phonemizer
from voicekiln.recipes.kokoro.settings import KokoroSettings
from voicekiln.recipes.kokoro.styles import NEUTRAL, neutral_voice, style_for

PROBE_SENTENCES = 14
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def load_network(base: Base) -> Network:
    graph = Graph(base.model)
    network = read_network(graph)
    checked = cache_folder() / "kokoro" / f"{fingerprint('parity', base.digest)}.checked"
    if not checked.exists():  # once for each base, as it takes seconds
        ids = Phonemizer(base.vocabulary, "en").ids("həlˈoʊ.")
        check_parity(network, graph, ids, style_for(neutral_voice(NEUTRAL[0]), len(ids)))
        with replacing(checked) as partial:
            partial.touch()
    return network


def compute_dtype(settings: TrainingSettings, device: str) -> torch.dtype:
    """auto is also bf16 on a CPU that has it."""
    if device == "cpu" and settings.precision == "auto":
        return torch.bfloat16 if cpu_has_bf16() else torch.float32
    return _DTYPES[choose_precision(settings, device)]


def load_whisper(settings: KokoroSettings, device: str, progress: Progress) -> WhisperFeatures | None:
    if not settings.feature_model:
        return None
    return WhisperFeatures(settings.feature_model, RATE, compute_dtype(settings, device), progress).to(device)


def load_aligner(base: Base, settings: KokoroSettings, device: str) -> Aligner:
    """Its mel probe is fitted once for each base."""
    base.progress.update("Loading Kokoro")
    network, whisper = load_network(base).to(device), load_whisper(settings, device, base.progress)
    network.compute_in(compute_dtype(settings, device))
    name = fingerprint("probe", 2, base.digest, whisper and len(whisper.filters))
    path = cache_folder() / "kokoro" / f"{name}.safetensors"
    with suppress(OSError, SafetensorError):
        return Aligner(network, load_file(path)["probe"].to(device), whisper)
    reader, voices = Phonemizer(base.vocabulary, "en"), [torch.tensor(neutral_voice(n), device=device) for n in NEUTRAL]
    sentences = base.progress.each("Preparing Kokoro, once only", own_prompts("en")[:PROBE_SENTENCES])
    spoken = (reader.ids(reader.sentences(text)[0]) for text in sentences)
    readings = ((ids, style_for(voices[at % 2], len(ids))) for at, ids in enumerate(spoken))
    probe = fit_mel_probe(network, whisper, readings)
    with replacing(path) as partial:
        save_file({"probe": probe.contiguous()}, partial)
    return Aligner(network, probe.to(device), whisper)
