"""A base as a torch network, in the precision that suits the device, and its mel probe."""

from contextlib import suppress

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from voicekiln.contract.precision import choose_precision
from voicekiln.contract.settings import TrainingSettings
from voicekiln.dataset.editor.prompts import english_prompts
from voicekiln.files import fingerprint, replacing
from voicekiln.locations import cache_folder
from voicekiln.recipes.kokoro.alignment import fit_mel_probe
from voicekiln.recipes.kokoro.base import Base
from voicekiln.recipes.kokoro.graph import Graph
from voicekiln.recipes.kokoro.network import Network, check_parity, read_network
from voicekiln.recipes.kokoro.phonemes import Phonemizer
from voicekiln.recipes.kokoro.styles import NEUTRAL, neutral_voice, style_for

PROBE_SENTENCES = 14
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def load_network(base: Base) -> Network:
    graph = Graph(base.model)
    network = read_network(graph)
    ids = Phonemizer(base.vocabulary, "en").ids("həlˈoʊ.")
    check_parity(network, graph, ids, style_for(neutral_voice(NEUTRAL[0]), len(ids)))
    return network


def compute_dtype(settings: TrainingSettings, device: str) -> torch.dtype:
    """auto is also bf16 on a CPU that has it, where it nearly doubles the speed. Elsewhere it would be emulated."""
    if device == "cpu" and settings.precision == "auto":
        has = torch.cpu.get_capabilities()
        return torch.bfloat16 if has.get("avx512_bf16") or has.get("amx_bf16") else torch.float32
    return _DTYPES[choose_precision(settings, device)]


def load_for_analysis(base: Base, settings: TrainingSettings, device: str) -> tuple[Network, Tensor]:
    """With the mel probe, which is fitted once for each base."""
    base.progress.update("Loading Kokoro")
    network = load_network(base).to(device)
    network.compute_in(compute_dtype(settings, device))
    path = cache_folder() / "kokoro" / f"{fingerprint('probe', 1, base.digest)}.safetensors"
    with suppress(OSError, SafetensorError):
        return network, load_file(path)["probe"]
    reader, voices = Phonemizer(base.vocabulary, "en"), [torch.tensor(neutral_voice(n), device=device) for n in NEUTRAL]
    sentences = base.progress.each("Preparing Kokoro, once only", english_prompts()[:PROBE_SENTENCES])
    spoken = (reader.ids(reader.sentences(text)[0]) for text in sentences)
    probe = fit_mel_probe(network, ((ids, style_for(voices[at % 2], len(ids))) for at, ids in enumerate(spoken)))
    with replacing(path) as partial:
        save_file({"probe": probe.contiguous()}, partial)
    return network, probe
