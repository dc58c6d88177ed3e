from dataclasses import replace

import numpy as np
import torch

from tests.support.recordings import RATE, hum
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.contract.registry import get_recipe
from voicekiln.contract.task import StepInfo
from voicekiln.runs.plan import Request, plan_run
from voicekiln.training.stage_data import TokenizedSplits

BRIEF = {"steps": 2, "sample_every": 0, "validate_every": 100, "save_every": 100, "training_subset": 0}
QUICKLY = {"valle": {"longest_seconds": 1}, "soundstorm": {"rounds": 2}}
SOUND = Audio(hum(1, 180), RATE)


def task_of(project, recipe, settings, stage="main", changed=lambda clip: clip):
    """An untrained task without dropout, and its training examples."""
    plan, recipe = plan_run(project, Request(recipe, settings)), get_recipe(recipe)
    snapshot = {part: [changed(clip) for clip in clips] for part, clips in plan.snapshot.items()}
    context = replace(plan, snapshot=snapshot).context()
    splits = TokenizedSplits.tokenized(recipe, context, snapshot)
    torch.manual_seed(0)
    return recipe.task(context, stage, splits.training).eval(), splits.training


def batch_of(task, examples):
    return task.collate(examples, [np.random.default_rng(each.clip.id) for each in examples], StepInfo(0, 0))


def heard(recipe, voice, prompt=None, **options):
    """With little randomness, which would drown what a hardly trained model prefers."""
    synthesis = SynthesisOptions(seed=0, variation=0.01, prompt=prompt, options=QUICKLY[recipe] | options)
    made = voice.speak("Hi.", synthesis) if get_recipe(recipe).kind.takes_text else voice.convert(SOUND, synthesis)
    return made.samples
