"""Clips with tokens, and a few updates of a task, for tests that need no whole run."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from voicekiln.audio.encode import write_audio
from voicekiln.contract.task import StepInfo
from voicekiln.dataset.clips import Clip
from voicekiln.progress import SILENT
from voicekiln.recipes.bark.recipe import BarkRecipe
from voicekiln.recipes.bark.sequences import SpeechTokens, frames_for
from voicekiln.recipes.bark.token_files import arrays_of
from voicekiln.tokenizers.cache import tokenize

BARK = BarkRecipe()
START = StepInfo(0, 0.0)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def random_speech(tokens, seed=0):
    draw = np.random.default_rng(seed)
    return SpeechTokens(draw.integers(10_000, size=tokens), draw.integers(1024, size=(8, frames_for(tokens))))


def clip_with_tokens(project, number, speech, text=None):
    np.savez(project.path(f"{number}.npz"), **arrays_of(speech))
    seconds = len(speech.semantic) / 50
    return Clip(number, f"{number}.wav", text or f"Clip {number}.", seconds, extras={"tokens": f"{number}.npz"})


def clip_with_sound(project, number, seconds=1.0, text="Hello there."):
    samples = np.random.default_rng(number).normal(0, 0.1, round(seconds * 22_050)).astype(np.float32)
    write_audio(project.path(f"{number}.wav"), samples, 22_050)
    return Clip(number, f"{number}.wav", text, seconds)


def changed(context, **settings):
    return replace(context, settings=BARK.settings(**context.settings.model_dump() | settings))


def examples_of(context):
    return tokenize(context.project, BARK.tokenizer(context), context.clips, SILENT).examples


def task_and_batch(context, stage):
    examples = examples_of(context)
    torch.manual_seed(0)
    task = BARK.task(context, stage, examples).to(context.device)
    batch = task.collate(examples, [np.random.default_rng(index) for index in range(len(examples))], START)
    return task, {name: tensor.to(context.device) for name, tensor in batch.items()}


def trained(context, stage, folder):
    """The task after two large updates, and the file of its weights."""
    task, batch = task_and_batch(context, stage)
    optimizer = torch.optim.Adam(task.learned_tensors().values(), lr=0.03)
    for _ in range(2):
        optimizer.zero_grad()
        task.train()(batch, START).objective.backward()
        optimizer.step()
    save_file(task.learned_tensors(), folder / f"{stage}.safetensors")
    return task.eval(), folder / f"{stage}.safetensors"


@torch.no_grad()
def logits_of(model, stage):
    """By transformers' own forward pass, on fixed tokens."""
    tokens = torch.randint(1024, (1, 40, 8), generator=torch.Generator().manual_seed(0))
    if stage == "fine":
        return torch.cat([model.eval()(codebook_idx=index, input_ids=tokens).logits for index in (2, 7)])
    return model.eval()(input_ids=tokens[..., 0]).logits
