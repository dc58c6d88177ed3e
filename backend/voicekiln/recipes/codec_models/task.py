"""What the codec models' tasks share: the tokenizer's check, and evaluation by real generation."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
import torch

from voicekiln.audio.decode import read_audio
from voicekiln.audio.distance import mel_distance_db, normalize_for_scoring
from voicekiln.contract.recipe import Context
from voicekiln.contract.task import Batch, GenerationEval, Task
from voicekiln.recipes.codec_models.export import ModelFiles
from voicekiln.recipes.codec_models.network import ABSENT, CodecNetwork
from voicekiln.recipes.codec_models.tokens import kit_of
from voicekiln.tokenizers.cache import Example, Tokens

PROMPT_CLIPS = 3


class CodecTask(Task):
    network: CodecNetwork

    def __init__(self, start: ModelFiles[Any], context: Context[Any], examples: Sequence[Example]) -> None:
        super().__init__()
        self.start, self.context, self.bundle = start, context, kit_of(start, context)
        self._by_speaker: dict[str | None, list[Example]] = defaultdict(list)
        for example in examples:
            self._by_speaker[example.clip.speaker].append(example)

    def generate(self, example: Example, draw: np.random.Generator) -> GenerationEval:
        """Make this clip as a voice would. The first of the sounds is "generated"."""
        raise NotImplementedError

    def loss_denominator(self, batch: Batch) -> float:
        return int((batch["targets"] != ABSENT).sum())

    def learned_tensors(self) -> dict[str, torch.Tensor]:
        return dict(self.network.state_dict(keep_vars=True))

    def evaluate_generation(self, examples: Sequence[Example]) -> GenerationEval:
        """All are measured, and the first is kept to be heard."""
        typical = sorted(examples, key=lambda example: abs(example.clip.seconds - 3))
        trials = []
        try:
            for place, example in enumerate(typical[: self.context.settings.generated_clips]):
                made = self.generate(example, np.random.default_rng(place))
                reference = read_audio(self.context.project.path(example.clip.audio))
                distance = mel_distance_db(
                    normalize_for_scoring(*made.sounds["generated"]), normalize_for_scoring(*reference)
                )
                trials.append(
                    GenerationEval(made.sounds | {"reference": reference}, made.metrics | {"mel_distance": distance})
                )
        finally:
            self.bundle.release()
        return GenerationEval(
            trials[0].sounds, {name: fmean(each.metrics[name] for each in trials) for name in trials[0].metrics}
        )

    def tokens_of(self, example: Example) -> Tokens:
        tokens = example.tokens()
        self.network.check_tokens(tokens["tokenizer"])
        return tokens

    def other_clips(self, example: Example, draw: np.random.Generator) -> list[Example]:
        """A few training clips of the speaker, if there are any. Never the same words, which would give them away."""
        clip, clips = example.clip, self._by_speaker.get(example.clip.speaker, [])
        drawn = (clips[index] for index in draw.choice(len(clips), min(len(clips), 2 * PROMPT_CLIPS), replace=False))
        others = [o for o in drawn if o.clip.audio != clip.audio and (not clip.text or o.clip.text != clip.text)]
        return others[:PROMPT_CLIPS]
