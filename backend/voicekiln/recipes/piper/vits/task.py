"""The vits method: VITS's objective on the posterior encoder's latents, with spectral losses that do not blur."""

import copy
import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from voicekiln.audio.levels import amplify
from voicekiln.audio.pitch import pitch_track_hz
from voicekiln.contract.task import Batch, Losses, ParamGroup, StepInfo
from voicekiln.dataset.clip_audio import typical
from voicekiln.recipes.finetune.crops import window_starts
from voicekiln.recipes.finetune.losses import mean_per_clip
from voicekiln.recipes.piper.alignment import MonotonicAlignmentSearch
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.layers import HOP
from voicekiln.recipes.piper.network import Network
from voicekiln.recipes.piper.pitch import (
    OUTLIER_LOG_PITCH,
    LatentPitchProbe,
    least_pitch_outliers,
    usual_pitch_hz,
    within_reach,
)
from voicekiln.recipes.piper.posterior import Posterior, magnitudes
from voicekiln.recipes.piper.settings import PiperSettings
from voicekiln.recipes.piper.task import (
    PRIOR_BIAS,
    SEGMENT_TRIES,
    PiperTask,
    early_layers,
    late_layers,
    length_mask,
    take,
)
from voicekiln.recipes.piper.tokens import STORED_RMS, stored_audio
from voicekiln.recipes.piper.vits.discriminators import Discriminators
from voicekiln.recipes.piper.vits.losses import distances, duration_loss
from voicekiln.recipes.piper.wavenet import flow_forward
from voicekiln.tokenizers.cache import Example, Tokens

WHOLE_FRAMES = 430  # of a longer clip only a window gets gradients, so that long clips do not slow the steps
WINDOW_FRAMES = 200
LOSS_WEIGHTS = {"texture": 60.0, "peaks": 110.0, "kl": 1.0, "duration": 1.0, "pitch": 30.0, "voicing": 5.0}
RATES = {"posterior": 4.0, "flow": 0.5, "durations": 0.5, "early decoder": 0.2, "late decoder": 2.0}
TEXT_RATES = {"symbols": 10.0, "layers": 0.5}  # a symbol that the base never read starts as noise
# The early decoder drifts as a random walk does, and roughens the voice. The voice takes only this many steps' worth.
FULL_DRIFT_STEPS = 200
ADVERSARIAL_WARMUP_STEPS = 1000  # linear warm-up of the adversarial weight, for discriminators from scratch
WINDOW_TRIES = 4
SOUNDS = ("audio", "recorded")  # only clips whose room was removed have the second
PITCH_MEASUREMENT_STEPS = 10  # between the sentences by which the voice's pitch is corrected
LEAST_GAIN = 0.1  # of a correction: one sentence's pitch is a semitone or so from the voice's
SEMITONE = math.log(2) / 12
DURATION_NOISE = 0.2


class VitsTask(PiperTask):
    """The exported EMA is interpolated towards the base, and has a pitch shift on the prior's mean."""

    pitch_gap: Tensor

    def __init__(
        self,
        base: Base,
        network: Network,
        posterior: Posterior,
        pitch_probe: LatentPitchProbe,
        examples: Sequence[Example],
        settings: PiperSettings,
    ) -> None:
        tunes_text = settings.text_encoder == "trained"
        network.enc_p.requires_grad_(tunes_text)
        super().__init__(base, network, [] if tunes_text else [network.enc_p.encoder], examples, settings)
        self.tunes_text = tunes_text
        self.base_network = copy.deepcopy(self.ema_network, {id(self.ema_network.enc_p): self.ema_network.enc_p})
        parts = dict.fromkeys(network.flow.parameters(), "flow")
        parts |= dict.fromkeys(nn.ModuleList(early_layers(network.dec)).parameters(), "early decoder")
        self._interpolated = {name: parts[each] for name, each in network.named_parameters() if each in parts}
        self.posterior = posterior
        self.pitch_probe = pitch_probe
        self._typical = typical(examples)
        self._usual_hz = usual_pitch_hz(example.tokens()["pitch"] for example in self._typical)
        self.register_buffer("pitch_gap", torch.zeros(()))
        kind = settings.discriminators
        self.discriminators = None if kind == "none" else Discriminators(kind, base.checkpoint)
        self._encoded_text = lru_cache(maxsize=2000)(self._encode_text)

    @property
    def level(self) -> Tensor:  # type: ignore[override]
        return self.posterior.level

    def optimizers(self) -> dict[str, list[ParamGroup]]:
        network, decoder = self.network, self.network.dec
        parts = {"posterior": [self.posterior], "flow": [network.flow], "durations": [network.dp]}
        parts |= {"early decoder": early_layers(decoder), "late decoder": late_layers(decoder)}
        groups = {"voice": [ParamGroup(list(nn.ModuleList(parts[name]).parameters()), RATES[name]) for name in RATES]}
        if self.tunes_text:
            groups["voice"] += [
                ParamGroup(list(network.enc_p.emb.parameters()), TEXT_RATES["symbols"]),
                ParamGroup(
                    [*network.enc_p.encoder.parameters(), *network.enc_p.proj.parameters()], TEXT_RATES["layers"]
                ),
            ]
        if discriminators := self.discriminators:
            groups["discriminators"] = [ParamGroup(list(discriminators.parameters()), discriminators.lr_scale)]
        return groups

    def learned_tensors(self) -> dict[str, Tensor]:
        prepared = dict(self.posterior.named_buffers("posterior")) | self.pitch_probe.state_dict(prefix="sense.")
        return super().learned_tensors() | prepared | {"pitch_gap": self.pitch_gap}

    @torch.no_grad()
    def after_update(self, step_info: StepInfo) -> None:
        super().after_update(step_info)
        if self.settings.match_pitch and (step_info.step + 1) % PITCH_MEASUREMENT_STEPS == 0:
            self._correct_pitch((step_info.step + 1) // PITCH_MEASUREMENT_STEPS)
        shift = self.settings.match_pitch * shift_for(self.pitch_gap.item()) * self.pitch_probe.direction
        shift = functional.pad(shift, (0, self.network.latent_width))  # the prior's deviation stays
        self.ema_network.get_parameter(PRIOR_BIAS).copy_(self.network.get_parameter(PRIOR_BIAS) + shift)

    def collate(self, examples: Sequence[Example], rngs: Sequence[np.random.Generator], step_info: StepInfo) -> Batch:
        batch = super().collate(examples, rngs, step_info)
        return batch | {name: batch[name].mT for name in ("text", "noise", "duration_noise") if name in batch}

    def forward(self, batch: Batch, step_info: StepInfo) -> Losses:
        network = self.measured_network
        frames, ids, in_window = batch["sizes"].unbind(dim=1)
        spectra, window = magnitudes(batch["audio"]), batch["window"]
        mask, text_mask = length_mask(frames, spectra.shape[2]), length_mask(ids, batch["ids"].shape[1])
        window_mask = length_mask(in_window, window.shape[1])
        latent, latent_log_deviation, flowed = self._encode_posterior(
            take(spectra, window), take(batch["noise"], window), window_mask
        )
        text = network.enc_p(batch["ids"], ids)[0] if self.tunes_text else batch["text"]
        mean, log_deviation = network.prior(text)
        with torch.no_grad():
            whole = (
                flowed if spectra.shape[2] <= WHOLE_FRAMES else self._encode_posterior(spectra, batch["noise"], mask)[2]
            )
        alignment = MonotonicAlignmentSearch(whole, mean, log_deviation, batch["sizes"][:, :2])

        generated, real, recorded = self._segments(latent, batch)
        metrics = distances(generated, real, self.base.rate, self.level, recorded)
        metrics |= self.pitch_probe(latent, batch["pitch"], window_mask)
        adversarial = self._adversarial_loss(generated, real, step_info, metrics)

        phoneme_of_frame = alignment.paths()
        mean, log_deviation = (take(part, phoneme_of_frame.gather(1, window)) for part in (mean, log_deviation))
        divergence = log_deviation - latent_log_deviation - 0.5 + ((flowed - mean) / log_deviation.exp()).square() / 2
        metrics["kl"] = mean_per_clip(divergence.sum(dim=1, keepdim=True), window_mask)
        aligned_frames = torch.zeros_like(text_mask).scatter_add(2, phoneme_of_frame[:, None], mask)
        metrics["duration"] = duration_loss(network, text, batch["duration_noise"], aligned_frames, text_mask)

        # Without the adversarial terms: the discriminators keep changing, so those cannot be compared over time.
        metrics["loss"] = torch.stack([weight * metrics[name] for name, weight in LOSS_WEIGHTS.items()]).sum()
        return Losses(metrics["loss"] + adversarial, metrics)

    def _share(self, name: str, step: int) -> tuple[Tensor, float] | None:
        shares = {"flow": self.settings.flow_share, "early decoder": min(1.0, FULL_DRIFT_STEPS / (step + 1)) ** 0.5}
        share = shares.get(self._interpolated.get(name, ""))
        return None if share is None else (self.base_network.get_parameter(name), share)

    def _correct_pitch(self, num_measurements: int) -> None:
        if self._usual_hz is None:
            return
        torch.manual_seed(num_measurements)  # or it would depend on how the update was divided
        speech = self._speak(self._typical[num_measurements % len(self._typical)].tokens()["ids"].tolist())
        if measured_hz := usual_pitch_hz([pitch_track_hz(speech, self.base.rate, HOP)]):
            self.pitch_gap.fill_(revised_gap(self.pitch_gap.item(), measured_hz, self._usual_hz, num_measurements))

    @torch.no_grad()
    def _encode_text(self, ids: tuple[int, ...]) -> np.ndarray:
        return self.network.encode_text(torch.tensor(ids, device=self.level.device)).T.cpu().numpy()

    def _row(self, example: Example, rng: np.random.Generator) -> Tokens:
        tokens, segment = example.tokens(), self.settings.segment_frames
        kinds = [kind for kind in SOUNDS if kind in tokens]
        sounds = np.stack([stored_audio({"audio": tokens[kind]}) for kind in kinds])
        sounds = amplify(sounds, self.level.item() / STORED_RMS)
        # Shifted by part of a frame, a clip gives new frames each time, so a few clips are not learned by heart.
        shift = int(rng.integers(HOP))
        sounds = np.pad(sounds[:, shift:], [(0, 0), (0, shift + max(0, segment * HOP - sounds.shape[1]))])
        frames, ids = sounds.shape[1] // HOP, len(tokens["ids"])
        pitch_hz = np.pad(tokens["pitch"], (0, frames - len(tokens["pitch"])))
        window = frames if frames <= WHOLE_FRAMES else WINDOW_FRAMES
        starts = window_starts(frames, window, rng, WINDOW_TRIES)
        start = least_pitch_outliers(starts, window, pitch_hz, self._usual_hz)
        pitch_hz = pitch_hz[start : start + window]
        tries = rng.integers(window - segment + 1, size=(self.settings.segments, SEGMENT_TRIES))
        arrays = dict(zip(kinds, sounds, strict=True)) | {
            "ids": tokens["ids"],
            "sizes": np.array([frames, ids, window], np.int64),
            "window": np.arange(start, start + window),
            "pitch": pitch_hz,
            "segments": np.array(
                [least_pitch_outliers(each, segment, pitch_hz, self._usual_hz) for each in tries], np.int64
            ),
            "noise": rng.standard_normal((frames, self.network.latent_width), np.float32),
            "duration_noise": rng.standard_normal((ids, 2), np.float32) * np.float32(DURATION_NOISE),
        }
        return arrays if self.tunes_text else arrays | {"text": self._encoded_text(tuple(tokens["ids"].tolist()))}

    def _encode_posterior(self, spectra: Tensor, noise: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A posterior sample z, its log deviation, and z after the flow, in the prior's space."""
        mean, log_deviation = self.posterior(spectra, mask)
        latent = (mean + noise * log_deviation.exp()) * mask
        return latent, log_deviation, flow_forward(self.measured_network.flow, latent, mask).float()

    def _segments(self, latent: Tensor, batch: Batch) -> tuple[Tensor, Tensor, Tensor | None]:
        """The decoder's sound and the `SOUNDS` for the same short pieces, (batch * segments, samples) each."""
        length = self.settings.segment_frames
        frames = (batch["segments"][:, :, None] + torch.arange(length, device=latent.device)).flatten(1)
        pieces = take(latent, frames).unflatten(2, (-1, length)).transpose(1, 2).flatten(0, 1)
        places = batch["window"].gather(1, frames)
        sounds = {
            kind: take(batch[kind].unflatten(1, (-1, HOP)).mT, places).mT.reshape(len(pieces), -1)
            for kind in SOUNDS
            if kind in batch
        }
        return self.measured_network.decode(pieces), sounds["audio"], sounds.get("recorded")

    def _adversarial_loss(
        self, generated: Tensor, real: Tensor, step_info: StepInfo, metrics: dict[str, Tensor]
    ) -> Tensor | float:
        """The discriminators' part of the objective. Its two sides are added to `metrics`."""
        if not (self.training and self.discriminators):
            return 0.0
        metrics["adversarial"], metrics["discriminators"] = self.discriminators.losses(generated, real)
        warmup_weight = 1.0 if self.discriminators.inherited else min(1.0, step_info.step / ADVERSARIAL_WARMUP_STEPS)
        return warmup_weight * self.settings.adversarial_weight * metrics["adversarial"] + metrics["discriminators"]


def shift_for(gap: float) -> float:
    """The last semitone is left. Other sentences alone move a voice's pitch that far, so closing it can overshoot."""
    return within_reach(math.copysign(max(abs(gap) - SEMITONE, 0), gap))


def revised_gap(gap: float, measured_hz: float, wanted_hz: float, num_measurements: int) -> float:
    """How far the unshifted voice is below the recordings, when measured at `shift_for(gap)`.

    At first it is the mean of all measurements, and later their EMA, since training moves the pitch too.
    """
    measured_gap = shift_for(gap) + float(
        np.clip(math.log(wanted_hz / measured_hz), -OUTLIER_LOG_PITCH, OUTLIER_LOG_PITCH)
    )
    return gap + max(1 / num_measurements, LEAST_GAIN) * (measured_gap - gap)
