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
from voicekiln.recipes.codec_models.network import PAD, CodecNetwork
from voicekiln.recipes.codec_models.tokens import load_bundle
from voicekiln.tokenizers.cache import Example, Tokens

PROMPT_CLIPS = 3


class CodecTask(Task):
    network: CodecNetwork

    def __init__(self, start: ModelFiles[Any], context: Context[Any], examples: Sequence[Example]) -> None:
        super().__init__()
        self.start, self.context, self.bundle = start, context, load_bundle(start, context)
        self._by_speaker: dict[str | None, list[Example]] = defaultdict(list)
        for example in examples:
            self._by_speaker[example.clip.speaker].append(example)

    def generate(self, example: Example, rng: np.random.Generator) -> GenerationEval:
        """Generate this clip as at inference. The first of the sounds is "generated"."""
        raise NotImplementedError

    def loss_denominator(self, batch: Batch) -> float:
        return int((batch["targets"] != PAD).sum())

    def learned_tensors(self) -> dict[str, torch.Tensor]:
        return dict(self.network.state_dict(keep_vars=True))

    def evaluate_generation(self, examples: Sequence[Example]) -> GenerationEval:
        """Metrics are averaged over the clips; only the first one's audio is kept."""
        typical = sorted(examples, key=lambda example: abs(example.clip.seconds - 3))
        evals = []
        try:
            for place, example in enumerate(typical[: self.context.settings.generated_clips]):
                result = self.generate(example, np.random.default_rng(place))
                reference = read_audio(self.context.project.path(example.clip.audio))
                distance = mel_distance_db(
                    normalize_for_scoring(*result.sounds["generated"]), normalize_for_scoring(*reference)
                )
                evals.append(
                    GenerationEval(
                        result.sounds | {"reference": reference}, result.metrics | {"mel_distance": distance}
                    )
                )
        finally:
            self.bundle.release()
        return GenerationEval(
            evals[0].sounds, {name: fmean(each.metrics[name] for each in evals) for name in evals[0].metrics}
        )

    def tokens_of(self, example: Example) -> Tokens:
        tokens = example.tokens()
        self.network.check_tokenizer(tokens["tokenizer"])
        return tokens

    def prompt_clips(self, example: Example, rng: np.random.Generator) -> list[Example]:
        """A few training clips of the speaker, if there are any. Never the same text, which would leak the target."""
        clip, clips = example.clip, self._by_speaker.get(example.clip.speaker, [])
        candidates = (
            clips[index] for index in rng.choice(len(clips), min(len(clips), 2 * PROMPT_CLIPS), replace=False)
        )
        others = [o for o in candidates if o.clip.audio != clip.audio and (not clip.text or o.clip.text != clip.text)]
        return others[:PROMPT_CLIPS]
