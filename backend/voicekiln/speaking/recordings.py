"""The recordings that a model is given: the user's own, a voice prompt, or a held-out clip to try it on."""

from pathlib import Path

import numpy as np

from voicekiln.audio.decode import read_audio, read_blocks
from voicekiln.audio.levels import amplify
from voicekiln.audio.types import Audio
from voicekiln.contract.registry import get_recipe
from voicekiln.errors import InputError
from voicekiln.runs.records import Run
from voicekiln.runs.test_sentences import Sentence, real_recording
from voicekiln.wording import duration

SHORTEST_S = 0.5
LONGEST_PROMPT_S = 30
NO_CLIPS = "The recordings of this run have been deleted, so there is none to try it on."


def read_recording(run: Run, path: Path | None) -> Audio:
    """Without a path, a held-out clip as the run's scoring would give it."""
    recipe = get_recipe(run.recipe)
    if recipe.kind.longest_input_s is None:
        raise InputError(f"{recipe.title} takes a text, not a recording. Choose another run.")
    if path:
        return read_limited(path, recipe.kind.longest_input_s)
    if not (clip := real_recording(run, "")):
        raise InputError(f"{NO_CLIPS} Give it a recording.")
    return trial_input(run, Sentence("", clip.audio), 0)


def read_prompt(run: Run, path: Path | None) -> Audio | None:
    recipe = get_recipe(run.recipe)
    if path and not recipe.takes_prompt:
        raise InputError(f"{recipe.title} cannot imitate a prompt recording. Leave the prompt out.")
    return read_limited(path, LONGEST_PROMPT_S) if path else None


def trial_input(run: Run, sentence: Sentence, number: int) -> Audio:
    assert sentence.recording
    return get_recipe(run.recipe).trial_input(read_audio(run.project.path(sentence.recording)), number)


def read_limited(path: Path, longest_s: float, shortest_s: float = SHORTEST_S) -> Audio:
    blocks, length = [], 0
    for block, rate in read_blocks(path):
        blocks.append(block)
        if (length := length + len(block)) > longest_s * rate:
            raise InputError(f"{path.name} lasts over {duration(longest_s)}, the most that this takes. Cut it shorter.")
    samples = np.concatenate(blocks)
    if length < shortest_s * rate:
        raise InputError(f"{path.name} lasts under {shortest_s:g} s. Give a longer recording.")
    if not samples.any():
        raise InputError(f"{path.name} is silent. Check the file or the microphone.")
    return Audio(amplify(samples, 1) if np.abs(samples).max() > 1 else samples, rate)
