"""The decoder method: the base says each clip with the recording's timing and pitch, and its decoder learns the timbre.

A latent from the base's own prior is what the decoder gets when the voice speaks, and it holds nothing of the room.
"""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from scipy.signal import butter, sosfiltfilt
from torch import Tensor, nn
from torch.nn import functional

from voicekiln.contract.task import Batch, Losses, ParamGroup, StepInfo
from voicekiln.dataset.clip_audio import typical
from voicekiln.recipes.finetune.crops import crop_frames, usable_top_hz, window_starts
from voicekiln.recipes.finetune.ema import update_ema
from voicekiln.recipes.finetune.post_filter import PostFilter
from voicekiln.recipes.finetune.post_filter_fit import CHECK_SECONDS, Resynthesis, fit_post_filter, fit_seconds
from voicekiln.recipes.finetune.room_model import RoomModel, convolved
from voicekiln.recipes.finetune.whisper_features import WhisperFeatures
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.decoder_losses import (
    Crops,
    SpectrogramDiscriminators,
    dynamics_loss,
    sound_losses,
    spectra_of,
)
from voicekiln.recipes.piper.export import EMA_PREFIX
from voicekiln.recipes.piper.layers import HOP
from voicekiln.recipes.piper.network import Network
from voicekiln.recipes.piper.pitch import (
    MISREAD_LOG_PITCH,
    PitchHead,
    far_frames,
    intonation_losses,
    least_pitch_outliers,
    merged_head,
    usual_pitch_hz,
    within_reach,
)
from voicekiln.recipes.piper.settings import BATCH_SIZE, PiperSettings
from voicekiln.recipes.piper.task import (
    SEGMENT_TRIES,
    PiperTask,
    early_layers,
    late_layers,
    length_mask,
    take,
)
from voicekiln.recipes.piper.tokens import STORED_RMS, recorded_audio
from voicekiln.tokenizers.cache import Example, Tokens

LOSS_WEIGHTS = {"envelope": 30.0, "peaks": 100.0, "texture": 60.0, "contrast": 200.0, "harmonics": 50.0}
LOSS_WEIGHTS |= {"tones": 0.05, "dynamics": 4.0, "offset": 3.0, "pitch": 1.0, "melody": 4.0, "features": 120.0}
REGULARIZERS = ("harmonics", "dynamics")  # distances from the base: they rise from 0, which would look like overfitting
ADVERSARIAL_WEIGHT, ADVERSARIAL_WARMUP_STEPS = 60.0, 100
# Times the learning rate, and for the decoder times each layer's own deviation too, as those differ tenfold.
RATES = {"early decoder": 22.0, "late decoder": 14.0, "pace": 20.0, "pitch": 6.0, "discriminators": 10 / 3}
# Of the early decoder's change, which the voice takes. It brings roughness too: and more as it drifts.
EARLY_SHARE, FULL_DRIFT_STEPS = 0.8, 1000
DURATION_EVERY_STEPS, DURATION_IDS = 4, 96  # the predictor is slow to run, and the pace is learned in few steps
PAUSE_FRAMES = 16  # beyond its predicted length, from which a phoneme is taken to hold a pause that the text lacks
RUMBLE_HZ = 50
FILTERED_FROM_HZ = 1000  # lower bands resolve the harmonics, and filtering them makes the voice rougher and less alike
PRIOR_WEIGHT = "enc_p.proj.weight"


class DecoderTask(PiperTask):
    pitch_direction: Tensor

    def __init__(
        self,
        base: Base,
        network: Network,
        pitch_direction: Tensor,
        level: Tensor,
        examples: Sequence[Example],
        settings: PiperSettings,
        room: RoomModel | None,
        whisper: WhisperFeatures | None,
    ) -> None:
        network.enc_p.requires_grad_(False)
        network.flow.requires_grad_(False)
        # Only the mean log duration is tuned. The aligned durations are too uneven, and a voice that learns them slurs.
        network.dp.requires_grad_(False).flows[0].m.requires_grad_()
        super().__init__(base, network, [network.enc_p.encoder, network.flow], examples, settings)
        self.register_buffer("pitch_direction", pitch_direction.clone())
        self.register_buffer("level", level.clone())
        self.whisper, self._room = whisper, room
        self._high_pass = butter(2, RUMBLE_HZ, "highpass", fs=base.rate, output="sos")
        clips = [example.tokens() for example in typical(examples)]
        self._top_hz = float(np.median([usable_top_hz(tokens["bandwidth_hz"]) for tokens in clips]))
        self._usual_hz = usual_pitch_hz(tokens["pitch"] for tokens in clips)
        gaps = np.concatenate([np.zeros(1), *(tokens["wanted_pitch"] - tokens["base_pitch"] for tokens in clips)])
        self.pitch_head = PitchHead(network.enc_p.proj.in_channels, within_reach(float(np.nanmedian(gaps))))
        self._decoder_groups = [
            ParamGroup(list(layer.parameters()), RATES[name] * layer.weight.std().item())
            for name, layers in (("early decoder", early_layers), ("late decoder", late_layers))
            for layer in nn.ModuleList(layers(network.dec)).modules()
            if isinstance(layer, nn.Conv1d | nn.ConvTranspose1d)
        ]
        self.base_decoder = copy.deepcopy(self.ema_network.dec)
        early = set(nn.ModuleList(early_layers(network.dec)).parameters())
        self._early = {name for name, each in network.named_parameters() if each in early}
        kind = settings.discriminators
        self.discriminators = None if kind == "none" else SpectrogramDiscriminators(kind, base.rate)

    def useful_clips(self) -> float | None:
        steps = self.settings.steps_with_teacher
        return steps * BATCH_SIZE if steps and self.settings.teacher else None

    def optimizers(self) -> dict[str, list[ParamGroup]]:
        voice = [
            ParamGroup([self.network.dp.flows[0].m], RATES["pace"]),
            ParamGroup(list(self.pitch_head.parameters()), RATES["pitch"]),
        ]
        groups = {"voice": voice + self._decoder_groups}
        if self.discriminators:
            groups["discriminators"] = [ParamGroup(list(self.discriminators.parameters()), RATES["discriminators"])]
        return groups

    def learned_tensors(self) -> dict[str, Tensor]:
        prepared = {"pitch_direction": self.pitch_direction, "level": self.level}
        return super().learned_tensors() | prepared | {EMA_PREFIX + PRIOR_WEIGHT: self.ema_network.enc_p.proj.weight}

    @torch.no_grad()
    def after_update(self, step_info: StepInfo) -> None:
        super().after_update(step_info)
        shifted = self.pitch_head.merged_into(self.network.enc_p.proj, self.pitch_direction * self.settings.match_pitch)
        for ema, goal in zip(self.ema_network.enc_p.proj.parameters(), shifted, strict=True):
            update_ema(ema, goal, self.settings.averaging, step_info.step)

    def restart_from_exported(self) -> None:
        super().restart_from_exported()
        weight, bias = self._exported_head()
        if bias.any():
            self.pitch_head.load_state_dict({"weight": weight, "bias": bias})

    def _exported_head(self) -> tuple[Tensor, Tensor]:
        return merged_head(self.ema_network.enc_p.proj, self.network.enc_p.proj, self.pitch_direction)

    def _share(self, name: str, step: int) -> tuple[Tensor, float] | None:
        if name not in self._early:
            return None
        share = EARLY_SHARE * min(1.0, FULL_DRIFT_STEPS / (step + 1)) ** 0.5
        return self.base_decoder.get_parameter(name.removeprefix("dec.")), share

    def _fitted_filter(self, neutral: PostFilter, held_out: Sequence[Example], step_info: StepInfo) -> PostFilter:
        training = self._resynthesized(self._examples, fit_seconds(step_info))
        checks = self._resynthesized(held_out, CHECK_SECONDS)
        masked = bool(self._room and self._room.masks)
        return fit_post_filter(neutral, training, checks, self._top_hz, masked=masked, lowest_hz=FILTERED_FROM_HZ)

    def _resynthesized(self, examples: Sequence[Example], seconds: float) -> list[Resynthesis]:
        rng, done = np.random.default_rng(0), []
        for index in rng.permutation(len(examples)):
            tokens = examples[index].tokens()
            latent, real = tokens["latent"].astype(np.float32), recorded_audio(tokens)
            decoded = self.ema_network.decode(torch.from_numpy(latent).to(self.level.device).T[None])[0].float()
            sound = (decoded * STORED_RMS / self.level).cpu().numpy()
            noise = self._room.background(real, rng) if self._room else 0
            done.append(Resynthesis(sound, latent, real, noise, np.ones(len(latent), bool)))
            if (seconds := seconds - len(sound) / self.base.rate) <= 0:
                break
        return done

    def forward(self, batch: Batch, step_info: StepInfo) -> Losses:
        text = batch["text"].float().mT
        crops = self._crops(batch)
        with torch.autocast(text.device.type, enabled=False):
            spectra = spectra_of(crops, batch["top_hz"][:, 0], self.base.rate)
            metrics = sound_losses(spectra, self.base.rate)
            if crops.room:
                metrics["dynamics"] = dynamics_loss(spectra, self.base.rate)
            if self.whisper:
                metrics["features"] = self.whisper.distance(crops.real, crops.generated)
            metrics["offset"] = crops.generated.mean(dim=2).abs().mean() / STORED_RMS
            shifts = self.pitch_head(text) if self.training else functional.conv1d(text, *self._exported_head())
            spoken = batch["base_pitch"][:, None] + take(shifts, batch["phoneme_of_frame"])
            metrics |= intonation_losses(spoken, batch["wanted_pitch"][:, None], batch["voiced"][:, None])
        terms = {name: LOSS_WEIGHTS[name] * metrics[name] for name in metrics}
        objective = torch.stack(list(terms.values())).sum()
        # Without regularizers, nor the terms that only some steps have or that change as the discriminators do.
        metrics["loss"] = torch.stack([terms[name] for name in terms if name not in REGULARIZERS]).sum()
        if not self.training or step_info.step % DURATION_EVERY_STEPS == 0:
            metrics["duration"] = self._pace_loss(text, batch)
            objective = objective + metrics["duration"]
        if self.training and self.discriminators:
            metrics["adversarial"], metrics["discriminators"] = self.discriminators.losses(spectra)
            weight = ADVERSARIAL_WEIGHT * min(1.0, step_info.step / ADVERSARIAL_WARMUP_STEPS)
            objective = objective + weight * self.settings.adversarial_weight * metrics["adversarial"]
            objective = objective + metrics["discriminators"]
        return Losses(objective, metrics)

    def _crops(self, batch: Batch) -> Crops:
        generated = self.measured_network.decode(batch["latent"].flatten(0, 1).float().mT)
        generated = generated.view_as(batch["audio"]) * STORED_RMS / self.level
        room = (convolved(generated, batch["response"][:, None]), batch["background"]) if "response" in batch else None
        return Crops(generated, batch["base_audio"], batch["audio"], room)

    def _pace_loss(self, text: Tensor, batch: Batch) -> Tensor:
        window = batch["duration_window"]
        aligned_frames = take(batch["durations"][:, None].float(), window)
        mask = length_mask((batch["durations"] > 0).sum(dim=1), window.shape[1])
        noise = batch["duration_noise"].mT * self.base.scales.duration_noise
        # Speaking rounds each duration up, which adds half a frame on average.
        predicted = (self.measured_network.log_durations(take(text, window), mask, noise).exp() + 0.5) * mask
        spoken = aligned_frames.minimum(predicted.detach() + PAUSE_FRAMES) * mask
        return (predicted.sum(dim=2) / spoken.sum(dim=2)).log().abs().mean()

    def _row(self, example: Example, rng: np.random.Generator) -> Tokens:
        tokens, length = example.tokens(), self.settings.segment_frames
        durations, frames = tokens["durations"], len(tokens["pitch"])
        tries = rng.integers(max(frames - length, 0) + 1, size=(self.settings.segments, SEGMENT_TRIES))
        starts = np.array([least_pitch_outliers(each, length, tokens["pitch"], self._usual_hz) for each in tries])
        places = crop_frames(starts, length, frames)
        ids = min(len(durations), DURATION_IDS)
        voiced = np.isfinite(tokens["wanted_pitch"])
        if self._room and self._usual_hz:  # or the melody would widen to match misread frames
            voiced &= ~far_frames(tokens["pitch"], self._usual_hz, MISREAD_LOG_PITCH)

        def cropped(samples: np.ndarray) -> np.ndarray:
            return samples.reshape(-1, HOP)[places].reshape(len(starts), -1)

        arrays = {
            "text": tokens["text"],
            "durations": durations,
            "duration_window": window_starts(len(durations), ids, rng) + np.arange(ids),
            "duration_noise": rng.standard_normal((ids, 2), np.float32),
            "phoneme_of_frame": np.repeat(np.arange(len(durations)), durations),
            "voiced": voiced.astype(np.float32),
            "base_pitch": np.nan_to_num(tokens["base_pitch"]),
            "wanted_pitch": np.nan_to_num(tokens["wanted_pitch"]),
            "latent": tokens["latent"][places],
            "base_audio": cropped(tokens["base_audio"]).astype(np.float32),
            "top_hz": usable_top_hz(tokens["bandwidth_hz"]),
        }
        sounds = {"audio": recorded_audio(tokens)}
        if self._room:
            sounds["background"] = self._room.background(sounds["audio"], rng)
            arrays["response"] = self._room.early_response(rng)
        return arrays | {
            name: sosfiltfilt(self._high_pass, cropped(sounds[name])).astype(np.float32) for name in sounds
        }
