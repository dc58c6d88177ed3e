"""Training SoundStorm and its style module together."""

from collections.abc import Sequence

import numpy as np

from voicekiln.contract.recipe import Context
from voicekiln.contract.task import Batch, GenerationEval, Losses, ParamGroup, StepInfo
from voicekiln.recipes.codec_models.export import ModelFiles
from voicekiln.recipes.codec_models.network import PAD, loss_and_accuracy, pad_batch
from voicekiln.recipes.codec_models.task import CodecTask
from voicekiln.recipes.layers import sequence_mask
from voicekiln.recipes.soundstorm.network import SoundStorm
from voicekiln.recipes.soundstorm.settings import SoundStormOptions, SoundStormSettings
from voicekiln.recipes.soundstorm.style import CHANNELS, QUERIES, BertTextEncoder
from voicekiln.recipes.soundstorm.tokens import measured_phrases, tertiles
from voicekiln.recipes.soundstorm.voice import ParallelDecoder
from voicekiln.tokenizers.cache import Example

DEFAULT_OPTIONS = SoundStormOptions()
MEASURED_CLIPS = 1000
NOISE_SAMPLES = 4  # for each clip: the style module costs little beside the Conformer
BERT_LR_SCALE = 0.03  # a from-scratch learning rate would cause catastrophic forgetting


def mask_codes(codes: np.ndarray, mask: int, prompt_share: float, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """SoundStorm's masking scheme: after a prompt, one level partly masked and the finer ones wholly.

    Coarse levels are sampled more often, since they carry most of the signal and the fine ones are close to noise.
    """
    frames, weights = len(codes), 1 / np.arange(1, codes.shape[1] + 1)
    level = rng.choice(len(weights), p=weights / weights.sum())
    prompt_end = rng.integers(frames) if rng.random() < prompt_share else 0
    is_masked = (rng.random(frames) < np.cos(rng.uniform(0, np.pi / 2))) & (np.arange(frames) >= prompt_end)
    is_masked[rng.integers(prompt_end, frames)] = True
    inputs = codes.copy()
    inputs[is_masked, level] = inputs[prompt_end:, level + 1 :] = mask
    return {"codes": inputs, "targets": np.where(is_masked, codes[:, level], PAD), "levels": np.array([level])}


class SoundStormTask(CodecTask):
    network: SoundStorm

    def __init__(
        self, start: ModelFiles[SoundStormSettings], context: Context[SoundStormSettings], examples: Sequence[Example]
    ) -> None:
        super().__init__(start, context, examples)
        self.settings, self.window = start.settings, round(start.settings.crop_seconds * self.bundle.frame_rate)
        features = [example.tokens()["style"] for example in examples[:: 1 + len(examples) // MEASURED_CLIPS]]
        self.tertiles = tertiles(features)
        self.network = SoundStorm(self.settings, self.bundle, context.progress)
        self.network.style.set_feature_statistics(features)
        self.network.with_weights(start.weights.get("main"))

    def optimizers(self) -> dict[str, list[ParamGroup]]:
        style = self.network.style
        pretrained = list(style.reader.bert.parameters()) if isinstance(style.reader, BertTextEncoder) else []
        from_scratch = [each for name, each in style.named_parameters() if not name.startswith("reader.bert.")]
        return {
            "soundstorm": [
                ParamGroup([p for name, p in self.network.named_parameters() if not name.startswith("style.")])
            ],
            "style": [ParamGroup(from_scratch), ParamGroup(pretrained, BERT_LR_SCALE)],
        }

    def collate(self, examples: Sequence[Example], rngs: Sequence[np.random.Generator], step_info: StepInfo) -> Batch:
        rows = [self._row(example, rng) for example, rng in zip(examples, rngs, strict=True)]
        return {name: pad_batch([row[name] for row in rows]) for name in rows[0]}

    def forward(self, batch: Batch, step_info: StepInfo) -> Losses:
        module = self.network.style
        styles = module.encode_style(
            batch["features"], sequence_mask(batch["windows"][:, 0], batch["features"].shape[1])
        )
        inputs = styles * batch["styled"][..., None]
        logits = self.network(batch["codes"], batch["semantic"], inputs, batch["levels"][:, 0])
        token_loss, metrics = loss_and_accuracy(logits, batch["targets"])
        # Weighted like the token loss, or the total would depend on the micro-batch size.
        counts = (batch["targets"] != PAD).sum(dim=1)
        style_loss = (
            module.losses(styles, batch["words"], batch["times"], batch["noise"]) * counts
        ).sum() / counts.sum()
        total = self.settings.token_loss_weight * token_loss + self.settings.style_loss_weight * style_loss
        return Losses(total, metrics | {"token_loss": token_loss, "style_loss": style_loss})

    def description_of(self, example: Example, features: np.ndarray, rng: np.random.Generator) -> str:
        """The data's own, or else some of the measured phrases in any order, as a user would type them."""
        phrases = rng.permutation(measured_phrases(features, self.tertiles))
        return example.clip.extras.get("description") or ", ".join(phrases[: rng.choice([1, 2, 3, 3])])

    def generate(self, example: Example, rng: np.random.Generator) -> GenerationEval:
        others, decode = self.prompt_clips(example, rng), self.bundle.codec.decode
        prompt = self.tokens_of(others[0]) if others else None
        decoder = ParallelDecoder(self.network, self.window, DEFAULT_OPTIONS.rounds, DEFAULT_OPTIONS.temperature, rng)
        codes = decoder.codes(self.tokens_of(example)["semantic"], decoder.style(prompt=prompt), prompt)
        return GenerationEval({"generated": decode(codes)} | ({"prompt": decode(prompt["codes"])} if prompt else {}))

    def _row(self, example: Example, rng: np.random.Generator) -> dict[str, np.ndarray]:
        tokens = self.tokens_of(example)
        start = rng.integers(max(0, len(tokens["codes"]) - self.window) + 1)
        codes, semantic = (tokens[name][start : start + self.window] for name in ("codes", "semantic"))
        return mask_codes(codes, self.network.table.special_token, self.settings.prompt_share, rng) | {
            "semantic": semantic,
            "features": tokens["style"],
            "windows": np.array([len(tokens["style"])]),
            "styled": np.array([rng.random() >= self.settings.style_dropout]),
            "words": self.network.style.words(self.description_of(example, tokens["style"], rng)),
            "times": rng.random(NOISE_SAMPLES),
            "noise": rng.standard_normal((NOISE_SAMPLES, QUERIES, CHANNELS)),
        }
