"""Training one of VALL-E's two models."""

from collections.abc import Sequence

import numpy as np

from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Context
from voicekiln.contract.task import Batch, GenerationEval, Losses, StepInfo
from voicekiln.recipes.codec_models.export import ModelFiles
from voicekiln.recipes.codec_models.network import for_inference, loss_and_accuracy
from voicekiln.recipes.codec_models.task import CodecTask
from voicekiln.recipes.valle.network import Valle, collate_rows, row
from voicekiln.recipes.valle.settings import ValleOptions, ValleSettings
from voicekiln.recipes.valle.tokens import TextFrontend
from voicekiln.recipes.valle.voice import generate_ar, generate_nar, max_frames
from voicekiln.tokenizers.cache import Example

DEFAULT_OPTIONS = ValleOptions()
PROMPT_JITTER = 0.2  # of its length, since a user's prompt is seldom just so long


class ValleTask(CodecTask):
    network: Valle

    def __init__(
        self, start: ModelFiles[ValleSettings], context: Context[ValleSettings], stage: str, examples: Sequence[Example]
    ) -> None:
        super().__init__(start, context, examples)
        self.stage = stage
        self.network = Valle(start.settings, self.bundle, stage).with_weights(start.weights.get(stage))

    def collate(self, examples: Sequence[Example], rngs: Sequence[np.random.Generator], step_info: StepInfo) -> Batch:
        rows, table = [], self.network.table
        for example, rng in zip(examples, rngs, strict=True):
            tokens, level = self.tokens_of(example), 0 if self.stage == "ar" else int(rng.integers(1, table.levels))
            rows.append(row(tokens["text"], self.prompt_for(example, rng), tokens["codes"], level, table.special_token))
        return collate_rows(rows)

    def forward(self, batch: Batch, step_info: StepInfo) -> Losses:
        return Losses(*loss_and_accuracy(self.network(batch), batch["targets"]))

    def prompt_for(self, example: Example, rng: np.random.Generator) -> np.ndarray:
        """A stretch of the speaker's other clips. Empty for a speaker who has no other."""
        frames = self.start.settings.prompt_seconds * self.bundle.frame_rate
        wanted = round(frames * rng.uniform(1 - PROMPT_JITTER, 1 + PROMPT_JITTER))
        clips = [self.tokens_of(other)["codes"] for other in self.prompt_clips(example, rng)]
        codes = np.concatenate([np.zeros((0, self.network.table.levels), np.int64), *clips])
        return codes[rng.integers(max(0, len(codes) - wanted) + 1) :][:wanted]

    def generate(self, example: Example, rng: np.random.Generator) -> GenerationEval:
        tokens, prompt = self.tokens_of(example), self.prompt_for(example, rng)
        text, reference, decode = tokens["text"], tokens["codes"], self.bundle.codec.decode
        sounds, metrics = {}, {}
        if synthesized := self._synthesize(text, prompt, rng):
            sounds["generated"] = decode(synthesized[0])
            metrics = {"stopped_by_itself": float(synthesized[1]), "length_ratio": len(synthesized[0]) / len(reference)}
        if self.stage == "nar":
            codes = generate_nar(self.network, text, prompt, reference[:, :1], DEFAULT_OPTIONS.nar_temperature, rng)
            sounds["from the real first level" if synthesized else "generated"] = decode(codes)
        return GenerationEval(sounds | ({"prompt": decode(prompt)} if len(prompt) else {}), metrics)

    def sample(self, example: Example, text: str | None) -> dict[str, Audio]:
        symbols = (
            TextFrontend(self.start.settings.text_units, self.start.language).symbols(text) if text else np.zeros(0)
        )
        rng = np.random.default_rng(0)
        synthesized = self._synthesize(symbols, self.prompt_for(example, rng), rng) if len(symbols) else None
        return {"speech": self.bundle.codec.decode(synthesized[0])} if synthesized else {}

    def _synthesize(
        self, text: np.ndarray, prompt: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, bool] | None:
        """AR into NAR, or AR alone until there is a NAR model. None without an AR model."""
        if not (ar := self._network_for("ar")):
            return None
        limit = max_frames(text, self.bundle.frame_rate, DEFAULT_OPTIONS.longest_seconds)
        codes, stopped = generate_ar(ar, text, prompt, limit, DEFAULT_OPTIONS.ar_temperature, rng)
        if nar := self._network_for("nar"):
            codes = generate_nar(nar, text, prompt, codes, DEFAULT_OPTIONS.nar_temperature, rng)
        return codes, stopped

    def _network_for(self, stage: str) -> Valle | None:
        """The other stage's model is loaded only to generate."""
        if stage == self.stage:
            return self.network
        weights = self.context.earlier.get(stage) or self.start.weights.get(stage)
        if not weights:
            return None
        return for_inference(lambda: Valle(self.start.settings, self.bundle, stage), weights, self.context.device)
