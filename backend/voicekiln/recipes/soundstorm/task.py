"""Training SoundStorm and its style module together."""

from collections.abc import Sequence

import numpy as np

from voicekiln.contract.recipe import Context
from voicekiln.contract.task import Batch, GenerationEval, Losses, ParamGroup, StepInfo
from voicekiln.recipes.codec_models.export import ModelFiles
from voicekiln.recipes.codec_models.network import ABSENT, padded, scored
from voicekiln.recipes.codec_models.task import CodecTask
from voicekiln.recipes.layers import real_positions
from voicekiln.recipes.soundstorm.descriptions import measured_phrases, thirds
from voicekiln.recipes.soundstorm.generation import Decoder
from voicekiln.recipes.soundstorm.network import SoundStorm
from voicekiln.recipes.soundstorm.settings import SoundStormSettings, SoundStormSpeech
from voicekiln.recipes.soundstorm.style import CHANNELS, QUERIES, Bert
from voicekiln.tokenizers.cache import Example

USUAL = SoundStormSpeech()
MEASURED_CLIPS = 1000
NOISE_DRAWS = 4  # for each clip: the style module costs little beside the Conformer
BERT_RATE_SCALE = 0.03  # a rate for learning from scratch would wipe out what it knows


def masked(codes: np.ndarray, mask: int, prompt_share: float, draw: np.random.Generator) -> dict[str, np.ndarray]:
    """As decoding might find them: past a prompt, one level partly masked and the finer ones wholly.

    Coarse levels are drawn more often, since they decide what is heard and the fine ones are close to noise.
    """
    frames, chances = len(codes), 1 / np.arange(1, codes.shape[1] + 1)
    level = draw.choice(len(chances), p=chances / chances.sum())
    begins = draw.integers(frames) if draw.random() < prompt_share else 0
    hidden = (draw.random(frames) < np.cos(draw.uniform(0, np.pi / 2))) & (np.arange(frames) >= begins)
    hidden[draw.integers(begins, frames)] = True
    shown = codes.copy()
    shown[hidden, level] = shown[begins:, level + 1 :] = mask
    return {"codes": shown, "targets": np.where(hidden, codes[:, level], ABSENT), "levels": np.array([level])}


class SoundStormTask(CodecTask):
    network: SoundStorm

    def __init__(
        self, start: ModelFiles[SoundStormSettings], context: Context[SoundStormSettings], examples: Sequence[Example]
    ) -> None:
        super().__init__(start, context, examples)
        self.settings, self.window = start.settings, round(start.settings.crop_seconds * self.bundle.frame_rate)
        features = [example.tokens()["style"] for example in examples[:: 1 + len(examples) // MEASURED_CLIPS]]
        self.thirds = thirds(features)
        self.network = SoundStorm(self.settings, self.bundle, context.progress)
        self.network.style.standardise_by(features)
        self.network.loaded(start.weights.get("main"))

    def optimizers(self) -> dict[str, list[ParamGroup]]:
        style = self.network.style
        pretrained = list(style.reader.bert.parameters()) if isinstance(style.reader, Bert) else []
        fresh = [each for name, each in style.named_parameters() if not name.startswith("reader.bert.")]
        return {
            "soundstorm": [
                ParamGroup([p for name, p in self.network.named_parameters() if not name.startswith("style.")])
            ],
            "style": [ParamGroup(fresh), ParamGroup(pretrained, BERT_RATE_SCALE)],
        }

    def collate(self, examples: Sequence[Example], rngs: Sequence[np.random.Generator], step_info: StepInfo) -> Batch:
        rows = [self._row(example, draw) for example, draw in zip(examples, rngs, strict=True)]
        return {name: padded([row[name] for row in rows]) for name in rows[0]}

    def forward(self, batch: Batch, step_info: StepInfo) -> Losses:
        module = self.network.style
        styles = module.of_clips(batch["features"], real_positions(batch["windows"][:, 0], batch["features"].shape[1]))
        shown = styles * batch["styled"][..., None]
        logits = self.network(batch["codes"], batch["semantic"], shown, batch["levels"][:, 0])
        token_loss, metrics = scored(logits, batch["targets"])
        # Weighted like the codes' loss, or the total would depend on how an update is divided into passes.
        counts = (batch["targets"] != ABSENT).sum(dim=1)
        style_loss = (
            module.losses(styles, batch["words"], batch["times"], batch["noise"]) * counts
        ).sum() / counts.sum()
        total = self.settings.token_loss_weight * token_loss + self.settings.style_loss_weight * style_loss
        return Losses(total, metrics | {"token_loss": token_loss, "style_loss": style_loss})

    def description_of(self, example: Example, features: np.ndarray, draw: np.random.Generator) -> str:
        """The data's own, or else some of the measured phrases in any order, as a user would type them."""
        phrases = draw.permutation(measured_phrases(features, self.thirds))
        return example.clip.extras.get("description") or ", ".join(phrases[: draw.choice([1, 2, 3, 3])])

    def generate(self, example: Example, draw: np.random.Generator) -> GenerationEval:
        others, decode = self.other_clips(example, draw), self.bundle.codec.decode
        prompt = self.tokens_of(others[0]) if others else None
        decoder = Decoder(self.network, self.window, USUAL.rounds, USUAL.temperature, draw)
        codes = decoder.codes(self.tokens_of(example)["semantic"], decoder.style(prompt=prompt), prompt)
        return GenerationEval({"generated": decode(codes)} | ({"prompt": decode(prompt["codes"])} if prompt else {}))

    def _row(self, example: Example, draw: np.random.Generator) -> dict[str, np.ndarray]:
        tokens = self.tokens_of(example)
        start = draw.integers(max(0, len(tokens["codes"]) - self.window) + 1)
        codes, semantic = (tokens[name][start : start + self.window] for name in ("codes", "semantic"))
        return masked(codes, self.network.table.special, self.settings.prompt_share, draw) | {
            "semantic": semantic,
            "features": tokens["style"],
            "windows": np.array([len(tokens["style"])]),
            "styled": np.array([draw.random() >= self.settings.style_dropout]),
            "words": self.network.style.words(self.description_of(example, tokens["style"], draw)),
            "times": draw.random(NOISE_DRAWS),
            "noise": draw.standard_normal((NOISE_DRAWS, QUERIES, CHANNELS)),
        }
