"""wav2vec 2.0's pre-training as the loop sees it. It learns its own tokens, so its tokenizer only previews masks."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Context
from voicekiln.contract.task import Batch, Losses, ParamGroup, StepInfo, Task
from voicekiln.dataset.clips import Clip
from voicekiln.files import fingerprint
from voicekiln.recipes.wav2vec2 import objective
from voicekiln.recipes.wav2vec2.network import PRETRAINING_PARTS, RATE, build
from voicekiln.recipes.wav2vec2.objective import sample_mask
from voicekiln.recipes.wav2vec2.settings import Wav2Vec2Settings
from voicekiln.recipes.waveforms import Waveforms, crop, measured
from voicekiln.tokenizers.cache import Example, Preview, Tokenizer, Tokens

# Times the learning rate: a base's is far too low for random weights, and the quantizer's weights start large.
FAST_LR_SCALE = 10.0
HOP = 320


class PretrainingTask(Task):
    def __init__(self, context: Context[Wav2Vec2Settings]) -> None:
        super().__init__()
        self.settings = settings = context.settings
        self.model, self.randomly_initialised = build(context, {})
        self.waveforms = Waveforms(context.project, RATE)
        if settings.freeze_convolutions:
            self.model.freeze_feature_encoder()
        self.model.wav2vec2.feature_extractor._requires_grad = False  # or it computes the waveform's gradient too
        if settings.gradient_checkpointing:
            self.model.gradient_checkpointing_enable({"use_reentrant": False})
        if settings.base and not settings.start_from:
            context.progress.note(self._what_starts_random())

    def optimizers(self) -> dict[str, list[ParamGroup]]:
        by_scale: dict[float, list[torch.nn.Parameter]] = {}
        for name, parameter in self.model.named_parameters():
            fast = name in self.randomly_initialised if self.settings.base else name.startswith("quantizer.")
            if parameter.requires_grad:
                by_scale.setdefault(FAST_LR_SCALE if fast else 1.0, []).append(parameter)
        return {"model": [ParamGroup(parameters, lr_scale) for lr_scale, parameters in by_scale.items()]}

    def collate(self, examples: Sequence[Example], rngs: Sequence[np.random.Generator], step_info: StepInfo) -> Batch:
        length = round(self.settings.crop_seconds * RATE)
        sounds = [crop(self.waveforms(each.clip), length, rng) for each, rng in zip(examples, rngs, strict=True)]
        return objective.make_batch(self.model, sounds, rngs, self.settings.pad_to_multiple)

    def loss_denominator(self, batch: Batch) -> float:
        return int(batch["masked"].sum())

    def forward(self, batch: Batch, step_info: StepInfo) -> Losses:
        settings = self.settings
        decay = (settings.last_temperature / settings.first_temperature) ** min(1.0, step_info.fraction)
        temperature = settings.first_temperature * decay
        output = objective.forward(self.model, batch, temperature, freeze_encoder=self._freezes_encoder(step_info))
        metrics = objective.losses_and_metrics(self.model.config, batch, output, training=self.training)
        shares = batch["masked"].sum(1) / batch["frames"]
        metrics["masked_share"] = (shares * batch["masked"].sum(1)).sum() / batch["masked"].sum()
        if self.training:
            metrics["temperature"] = shares.new_tensor(temperature)
        return Losses(metrics["contrastive_loss"] + settings.diversity_weight * metrics["diversity_loss"], metrics)

    def concerns(self, measured: Mapping[str, float]) -> list[str]:
        perplexities = [value for name, value in measured.items() if name.endswith("/perplexity")]
        warning = perplexities and objective.collapse_warning(self.model.config, perplexities[0])
        return [warning] if warning else []

    def _freezes_encoder(self, step_info: StepInfo) -> bool:
        return (
            bool(self.randomly_initialised)
            and not self.settings.start_from
            and step_info.fraction < self.settings.new_parts_first
        )

    def _what_starts_random(self) -> str:
        parts = [
            title
            for start, title in PRETRAINING_PARTS.items()
            if any(n.startswith(start) for n in self.randomly_initialised)
        ]
        if not parts:
            return "The base has every part that pre-training needs, so nothing starts random."
        return (
            f"The base lacks parts that only pre-training needs, so these start random: {', '.join(parts)}. "
            f"The rest is held still for the first {self.settings.new_parts_first:.0%} of the budget."
        )


class MaskPreviewer(Tokenizer):
    def __init__(self, context: Context[Wav2Vec2Settings]) -> None:
        self.project, self.settings = context.project, context.settings
        self.identity = fingerprint(
            "wav2vec2", self.settings.model_dump(include={"crop_seconds", "mask_rate", "mask_frames"})
        )

    def encode(self, clip: Clip) -> Tokens:
        return measured(self.project, clip)

    def preview(self, clip: Clip, tokens: Tokens) -> Preview:
        settings, rng = self.settings, np.random.default_rng(clip.id)
        samples = crop(Waveforms(self.project, RATE)(clip), round(settings.crop_seconds * RATE), rng)
        masked = sample_mask(len(samples) // HOP, settings.mask_rate, settings.mask_frames, rng)
        text = {"Masked": f"{masked.sum()} of {len(masked)} frames, for the model to recognise from the others."}
        silenced = samples[: len(masked) * HOP] * np.repeat(~masked, HOP)
        return Preview(text, Audio(silenced, RATE), caption="A crop, with its masked spans silenced")
