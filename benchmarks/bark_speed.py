"""Real tokens a second and peak memory of Bark's training, against the method of serp's notebooks.

    python benchmarks/bark_speed.py [--device cuda] [--batch-size 8] [--steps 20]
    python benchmarks/bark_speed.py --presets       (the memory of each GPU preset, on Bark large and 15 s clips)

Both sides train the same LoRA on a randomly initialised bark-small, on the same clips of 3 to 6 s, with the same
batch size, precision and AdamW. The notebooks pad every row to 1,024 positions, use eager attention, compute logits
everywhere, and train embeddings, norms and heads too. A real token is a target that is neither padding nor prompt.
Memory is torch's peak allocation on a GPU, and the peak resident size on a CPU.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from peft import get_peft_model
from safetensors.numpy import save_file
from torch.nn.functional import cross_entropy
from transformers import BarkConfig, BarkModel

from voicekiln.contract.recipe import Context
from voicekiln.contract.task import StepInfo
from voicekiln.dataset.clips import Clip
from voicekiln.memory import release_memory
from voicekiln.pretrained.loading import quietly
from voicekiln.project.project import Project
from voicekiln.recipes.bark import sequences
from voicekiln.recipes.bark.base import Base
from voicekiln.recipes.bark.peft_setup import lora_config
from voicekiln.recipes.bark.settings import PRESETS, STAGES, BarkSettings
from voicekiln.recipes.bark.task import TASKS
from voicekiln.recipes.bark.tokens import speech_tokens
from voicekiln.tokenizers.cache import Example

SMALL = {"num_layers": 12, "num_heads": 12, "hidden_size": 768}
LARGE = {"num_layers": 24, "num_heads": 16, "hidden_size": 1024}
VOCABULARIES = {"semantic": (129_600, 10_048), "coarse_acoustics": (12_096, 12_096), "fine_acoustics": (1056, 1056)}


def save_random_bark(folder, shape, device):
    stages = {
        f"{name}_config": shape | {"input_vocab_size": inputs, "output_vocab_size": outputs, "bias": False}
        for name, (inputs, outputs) in VOCABULARIES.items()
    }
    with torch.device(device), quietly():
        BarkModel(BarkConfig(**stages)).save_pretrained(folder)


def random_batches(folder, count, batch_size, seconds):
    """Clips of like length together, as `bucket_by_length` has them."""
    draw, examples = np.random.default_rng(0), []
    for index, length in enumerate(np.linspace(*seconds, count * batch_size)):
        semantic = draw.integers(sequences.SEMANTIC_VOCABULARY, size=round(length * sequences.SEMANTIC_HZ))
        codes = draw.integers(sequences.CODEBOOK_SIZE, size=(sequences.CODEBOOKS, sequences.frames_for(len(semantic))))
        path = folder / f"{index}.safetensors"
        save_file({"text": draw.integers(100_000, size=20), "semantic": semantic, "codes": codes}, path)
        examples.append(Example(Clip(index, f"{index}.wav", f"Clip {index}.", length), path))
    return [examples[start : start + batch_size] for start in range(0, len(examples), batch_size)]


def ours(context, stage, batches):
    task = TASKS[stage](context, [example for batch in batches for example in batch]).to(context.device).train()

    def loss(examples):
        batch = task.collate(examples, [np.random.default_rng(each.clip.id) for each in examples], StepInfo(0, 0))
        batch = {name: tensor.to(context.device) for name, tensor in batch.items()}
        return task(batch, StepInfo(0, 0)).objective, task.loss_denominator(batch)

    return task, loss


def notebooks(context, stage, batches):
    model = Base(context.settings).stage(stage)
    get_peft_model(model, lora_config(context.settings))
    for name, parameter in model.named_parameters():
        parameter.requires_grad_("base_layer" not in name)
    model.to(context.device).train()

    def row(speech):
        if stage == "fine":
            return sequences.padded(speech.codes.T, 1024, 1024), speech.codes.shape[1]
        prefix, tokens = (513, speech.semantic) if stage == "semantic" else (257, speech.coarse())
        tokens = tokens[: 1024 - prefix]
        return sequences.padded(np.concatenate([np.zeros(prefix), tokens]), 1024, 10_000), len(tokens)

    def loss(examples):
        rows, real = zip(*(row(speech_tokens(example.tokens())) for example in examples), strict=True)
        inputs = torch.from_numpy(np.stack(rows)).to(context.device)
        with torch.autocast(context.device, torch.bfloat16, enabled=context.settings.precision == "bf16"):
            if stage == "fine":
                logits, targets = model(7, inputs).logits, inputs[..., 7]
            else:
                start = 513 if stage == "semantic" else 257
                logits, targets = model(inputs, use_cache=False).logits[:, start:-1], inputs[:, start + 1 :]
            return cross_entropy(logits.flatten(0, 1), targets.flatten()), sum(real)

    return model, loss


def measure(side, context, stage, batches):
    """(real tokens a second, peak bytes)"""
    on_gpu = context.device == "cuda"
    model, loss = side(context, stage, batches)
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    if context.settings.optimizer == "adamw_8bit":
        from bitsandbytes.optim import AdamW8bit

        optimizer = AdamW8bit(parameters, lr=1e-4)
    else:
        optimizer = torch.optim.AdamW(parameters, lr=1e-4, fused=True)

    def train(batches):
        tokens, start = 0, time.perf_counter()
        for examples in batches:
            objective, real = loss(examples)
            objective.backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
            optimizer.zero_grad()
            assert objective.isfinite()  # also waits for the GPU
            tokens += real
        return tokens / (time.perf_counter() - start)

    train(batches if on_gpu else batches[:1])  # a GPU chooses its kernels anew for each shape
    speed = train(batches)
    peak = torch.cuda.max_memory_allocated() if on_gpu else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return speed, peak


def apart(device, function, *arguments):
    """With a peak of memory of its own, which on a CPU takes a new process."""
    if device == "cuda":
        release_memory()
        torch.cuda.reset_peak_memory_stats()
        return function(*arguments)
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([Base.__module__, lora_config.__module__])  # imported once, not for each
    with ProcessPoolExecutor(1, processes) as pool:
        return pool.submit(function, *arguments).result()


def compare(folder, options):
    apart(options.device, save_random_bark, folder / "bark", SMALL, options.device)
    precision = "bf16" if options.device == "cuda" else "fp32"
    settings = BarkSettings(base=str(folder / "bark"), precision=precision)
    context = Context(Project(folder), settings, "en", [], folder, device=options.device)
    print("| Batch | Stage | Tokens/s | Notebooks' | Speed | Peak GB | Notebooks' | Memory |\n" + "|---" * 8 + "|")
    for batch_size in options.batch_size:
        batches = random_batches(folder, options.steps, batch_size, (3, 6))
        for stage in options.stages:
            (speed, peak), (their_speed, their_peak) = (
                apart(options.device, measure, side, context, stage, batches) for side in (ours, notebooks)
            )
            print(
                f"| {batch_size} | {stage} | {speed:,.0f} | {their_speed:,.0f} | {speed / their_speed:.2f}× "
                f"| {peak / 1e9:.2f} | {their_peak / 1e9:.2f} | {peak / their_peak:.0%} |",
                flush=True,
            )


def preset_peak(context, stage, batches):
    measure(ours, context, stage, batches)
    return torch.cuda.max_memory_reserved()


def presets(folder, options):
    save_random_bark(folder / "bark", LARGE, "cuda")
    print("| Preset | Peak GB reserved, by stage |\n|---|---|")
    for label, values in PRESETS.items():
        settings = BarkSettings(**values | {"base": str(folder / "bark")})
        context = Context(Project(folder), settings, "en", [], folder, device="cuda")
        batches = random_batches(folder, 2, settings.batch_size, (15, sequences.MAX_CLIP_SECONDS))
        peaks = [apart("cuda", preset_peak, context, stage, batches) for stage in options.stages]
        print(f"| {label} | {', '.join(f'{peak / 1e9:.1f}' for peak in peaks)} |", flush=True)


def main():
    on_gpu = torch.cuda.device_count() > 0
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda" if on_gpu else "cpu")
    parser.add_argument("--batch-size", type=int, nargs="+", default=[8 if on_gpu else 2])
    parser.add_argument("--steps", type=int, default=20 if on_gpu else 2)
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    parser.add_argument("--presets", action="store_true")
    options = parser.parse_args()
    print(f"torch {torch.__version__} on {torch.cuda.get_device_name() if options.device == 'cuda' else 'the CPU'}")
    with tempfile.TemporaryDirectory() as folder:
        (presets if options.presets else compare)(Path(folder), options)


if __name__ == "__main__":
    main()
