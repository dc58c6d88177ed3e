"""Conditional flow matching from degraded to clean mel. The damage is made on the fly, and only previewed as tokens."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch

from voicekiln.audio.levels import amplify
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Context, SynthesisOptions
from voicekiln.contract.task import Batch, Losses, StepInfo, Task
from voicekiln.dataset.clips import Clip
from voicekiln.files import fingerprint
from voicekiln.recipes.enhancer.augment import Augmentation
from voicekiln.recipes.enhancer.features import BANDS, HOP, denormalise, normalised_log_mel, window_length
from voicekiln.recipes.enhancer.network import SIGMA_MIN, Condition, Network
from voicekiln.recipes.enhancer.noise_bank import FOLDERS, cached_sounds, read_sounds, stamp
from voicekiln.recipes.enhancer.noises import RATE, Rng, db_to_amplitude, looped_crop, with_test_noise
from voicekiln.recipes.enhancer.settings import EnhancerSettings
from voicekiln.recipes.enhancer.voice import LEVEL_DB, Enhancer
from voicekiln.recipes.waveforms import Waveforms, measured
from voicekiln.tokenizers.cache import Example, Preview, Tokenizer, Tokens

LEVEL_SPREAD_DB = (-8, 4)
PAUSE_CHANCE = 0.1  # clips are trimmed, but the recordings to be cleaned have long pauses
ROOM_TONE = RATE // 10
VALIDATION_CROPS = 6  # of each clip, since one sample of augmentation and time has a high variance
TIME_SKEW = 3  # towards the start of the path: later on, the state nearly equals the target
REFERENCE_MAGNITUDE = 0.02  # of a mel band at `LEVEL_DB`
BABBLE_CLIPS = 24


class EnhancerTask(Task):
    def __init__(self, context: Context[EnhancerSettings], network: Network, examples: Sequence[Example]) -> None:
        super().__init__()
        self.settings, self.network = context.settings, network
        self.length = window_length(self.settings.crop_seconds)
        self.waveforms = Waveforms(context.project, RATE)
        sources = babble_sources(self.waveforms, [example.clip for example in examples])
        self.augment = Augmentation(self.settings, sources, *(cached_sounds(context, name) for name in FOLDERS))

    def collate(self, examples: Sequence[Example], rngs: Sequence[Rng], step_info: StepInfo) -> Batch:
        crops = range(1 if self.training else VALIDATION_CROPS)
        rows = [self._training_pair(example, rng) for example, rng in zip(examples, rngs, strict=True) for _ in crops]
        return {name: torch.from_numpy(np.array([row[name] for row in rows], np.float32)) for name in rows[0]}

    def loss_denominator(self, batch: Batch) -> float:
        return len(batch["time"])

    def forward(self, batch: Batch, step_info: StepInfo) -> Losses:
        clean, noise, time = normalised_log_mel(batch["clean"]), batch["noise"], batch["time"][:, None, None]
        condition = Condition.from_mel(normalised_log_mel(batch["degraded"])).masked(batch["kept"])
        state = (1 - (1 - SIGMA_MIN) * time) * noise + time * clean
        velocity, mean, _ = self.network(state, condition, batch["time"])
        target = clean - (1 - SIGMA_MIN) * noise
        flow = (velocity - target).square().mean()

        # A log-domain loss weighs silence as much as speech. Square-root magnitudes are closer to loudness.
        roots = [(denormalise(mel).clamp(max=3) / 2).exp() for mel in (mean, clean)]
        loudness = ((roots[0] - roots[1]).square().mean((1, 2)) * batch["kept"]).mean() / REFERENCE_MAGNITUDE
        metrics = {"flow_loss": flow, "loudness_loss": loudness}
        for name, values in (("prediction", velocity.detach().flatten(1)), ("target", target.flatten(1))):
            extremes = {"mean": values, "minimum": values.amin(1), "maximum": values.amax(1)}
            metrics |= {f"{name}_{kind}": each.mean() for kind, each in extremes.items()}
        return Losses(flow + self.settings.loudness_weight * loudness, metrics)

    def sample(self, example: Example, text: str | None) -> dict[str, Audio]:
        noisy = with_test_noise(Audio(self.waveforms(example.clip), RATE), 0)
        cleaned = Enhancer(self.network, self.settings.crop_seconds).convert(noisy, SynthesisOptions())
        return {"cleaned": cleaned, "noisy": noisy}

    def _training_pair(self, example: Example, rng: Rng) -> dict[str, np.ndarray | float]:
        """A short clip is repeated to fill its crop, so that nothing is padding."""
        tokens, whole = example.tokens(), self.waveforms(example.clip)
        clean = looped_crop(whole, self.length, rng)
        if rng.random() < PAUSE_CHANCE:
            stretches = whole[: len(whole) // ROOM_TONE * ROOM_TONE].reshape(-1, ROOM_TONE)
            start, end = np.sort(rng.integers(-self.length, 2 * self.length, 2)).clip(0, self.length)
            clean[start:end] = np.resize(stretches[stretches.var(axis=1).argmin()], end - start)
        level_db = LEVEL_DB + rng.uniform(*LEVEL_SPREAD_DB)
        degraded = clean = clean * db_to_amplitude(level_db - tokens["level_db"].item())
        if rng.random() >= self.settings.clean_share:
            degraded, _ = self.augment(clean, level_db, tokens["rate"].item(), rng)
        return {
            "clean": clean,
            "degraded": degraded,
            "noise": rng.standard_normal((self.length // HOP, BANDS), np.float32),
            "time": rng.random() ** TIME_SKEW,
            "kept": not self.training or rng.random() >= self.settings.condition_dropout,
        }


def babble_sources(waveforms: Waveforms, clips: Sequence[Clip]) -> list[np.ndarray]:
    return [waveforms(clip) for clip in clips[:: -(-len(clips) // BABBLE_CLIPS)]]


class AugmentationPreviewer(Tokenizer):
    def __init__(self, context: Context[EnhancerSettings]) -> None:
        self.context, self.waveforms = context, Waveforms(context.project, RATE)
        extras = {name: field.json_schema_extra for name, field in EnhancerSettings.model_fields.items()}
        names = {name for name, extra in extras.items() if isinstance(extra, dict) and extra["group"] == "Augmentation"}
        # The previews depend on all of these, and are kept under the same name.
        augmentation = context.settings.model_dump(include=names | {"seed"})
        self.identity = fingerprint("enhancer", augmentation, stamp(context.settings))

    def encode(self, clip: Clip) -> Tokens:
        return measured(self.context.project, clip)

    def preview(self, clip: Clip, tokens: Tokens) -> Preview:
        rng = np.random.default_rng([self.context.settings.seed, clip.id])
        degraded, applied = self._augment(self.waveforms(clip), tokens["level_db"].item(), tokens["rate"].item(), rng)
        text = {"Augmentation": f"{'; '.join(applied) or 'none'}. Training draws new damage every time."}
        return Preview(text, Audio(amplify(degraded, 1), RATE), caption="Damaged, as in training")

    @cached_property
    def _augment(self) -> Augmentation:
        context = self.context
        user_sounds = [read_sounds(context.settings, name, context.progress) for name in FOLDERS]
        return Augmentation(context.settings, babble_sources(self.waveforms, context.clips), *user_sounds)
