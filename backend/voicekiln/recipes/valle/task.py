"""Training one of VALL-E's two models."""

from collections.abc import Sequence

import numpy as np

from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Context
from voicekiln.contract.task import Batch, GenerationEval, Losses, StepInfo
from voicekiln.recipes.codec_models.export import ModelFiles
from voicekiln.recipes.codec_models.network import for_speaking, scored
from voicekiln.recipes.codec_models.task import CodecTask
from voicekiln.recipes.valle.generation import all_levels, first_level, most_frames
from voicekiln.recipes.valle.network import Valle
from voicekiln.recipes.valle.sequences import row, stacked
from voicekiln.recipes.valle.settings import ValleSettings, ValleSpeech
from voicekiln.recipes.valle.text import Reader
from voicekiln.tokenizers.cache import Example

USUAL = ValleSpeech()
PROMPT_JITTER = 0.2  # of its length, since a user's prompt is seldom just so long


class ValleTask(CodecTask):
    network: Valle

    def __init__(
        self, start: ModelFiles[ValleSettings], context: Context[ValleSettings], stage: str, examples: Sequence[Example]
    ) -> None:
        super().__init__(start, context, examples)
        self.stage = stage
        self.network = Valle(start.settings, self.bundle, stage).loaded(start.weights.get(stage))

    def collate(self, examples: Sequence[Example], rngs: Sequence[np.random.Generator], step_info: StepInfo) -> Batch:
        rows, table = [], self.network.table
        for example, draw in zip(examples, rngs, strict=True):
            tokens, level = self.tokens_of(example), 0 if self.stage == "ar" else int(draw.integers(1, table.levels))
            rows.append(row(tokens["text"], self.prompt_for(example, draw), tokens["codes"], level, table.special))
        return stacked(rows)

    def forward(self, batch: Batch, step_info: StepInfo) -> Losses:
        return Losses(*scored(self.network(batch), batch["targets"]))

    def prompt_for(self, example: Example, draw: np.random.Generator) -> np.ndarray:
        """A stretch of the speaker's other clips. Empty for a speaker who has no other."""
        frames = self.start.settings.prompt_seconds * self.bundle.frame_rate
        wanted = round(frames * draw.uniform(1 - PROMPT_JITTER, 1 + PROMPT_JITTER))
        clips = [self.tokens_of(other)["codes"] for other in self.other_clips(example, draw)]
        codes = np.concatenate([np.zeros((0, self.network.table.levels), np.int64), *clips])
        return codes[draw.integers(max(0, len(codes) - wanted) + 1) :][:wanted]

    def generate(self, example: Example, draw: np.random.Generator) -> GenerationEval:
        tokens, prompt = self.tokens_of(example), self.prompt_for(example, draw)
        text, real, decode = tokens["text"], tokens["codes"], self.bundle.codec.decode
        sounds, metrics = {}, {}
        if spoken := self._spoken(text, prompt, draw):
            sounds["generated"] = decode(spoken[0])
            metrics = {"stopped_by_itself": float(spoken[1]), "length_ratio": len(spoken[0]) / len(real)}
        if self.stage == "nar":
            codes = all_levels(self.network, text, prompt, real[:, :1], USUAL.nar_temperature, draw)
            sounds["from the real first level" if spoken else "generated"] = decode(codes)
        return GenerationEval(sounds | ({"prompt": decode(prompt)} if len(prompt) else {}), metrics)

    def sample(self, example: Example, text: str | None) -> dict[str, Audio]:
        symbols = Reader(self.start.settings.text_units, self.start.language).symbols(text) if text else np.zeros(0)
        draw = np.random.default_rng(0)
        spoken = self._spoken(symbols, self.prompt_for(example, draw), draw) if len(symbols) else None
        return {"speech": self.bundle.codec.decode(spoken[0])} if spoken else {}

    def _spoken(
        self, text: np.ndarray, prompt: np.ndarray, draw: np.random.Generator
    ) -> tuple[np.ndarray, bool] | None:
        """AR into NAR, or AR alone until there is a NAR model. None without an AR model."""
        if not (ar := self._trained("ar")):
            return None
        limit = most_frames(text, self.bundle.frame_rate, USUAL.longest_seconds)
        codes, stopped = first_level(ar, text, prompt, limit, USUAL.ar_temperature, draw)
        if nar := self._trained("nar"):
            codes = all_levels(nar, text, prompt, codes, USUAL.nar_temperature, draw)
        return codes, stopped

    def _trained(self, stage: str) -> Valle | None:
        """The other model is held only while it speaks."""
        if stage == self.stage:
            return self.network
        weights = self.context.earlier.get(stage) or self.start.weights.get(stage)
        if not weights:
            return None
        return for_speaking(lambda: Valle(self.start.settings, self.bundle, stage), weights, self.context.device)
