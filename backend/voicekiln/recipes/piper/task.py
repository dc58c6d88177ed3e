"""Fine-tuning a Piper voice: VITS's objective, with the text encoder frozen."""

import copy
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from voicekiln.audio.levels import amplify
from voicekiln.recipes.piper.alignment import align
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.discriminators import Discriminators
from voicekiln.recipes.piper.export import VOICE_PREFIX
from voicekiln.recipes.piper.layers import HOP
from voicekiln.recipes.piper.network import Network
from voicekiln.recipes.piper.posterior import Posterior
from voicekiln.recipes.piper.settings import PiperSettings
from voicekiln.recipes.piper.spectral import distances, magnitudes
from voicekiln.recipes.piper.tokens import STORED_RMS, stored_audio
from voicekiln.recipes.piper.voice import at_listening_level
from voicekiln.recipes.recipe import Audio
from voicekiln.tokenizers.cache import Example
from voicekiln.training.task import Batch, Group, Losses, Moment, Task

WINDOW_FRAMES = 320  # of a longer clip only this much gets gradients, so that long clips do not slow the steps
DURATION_NOISE = 0.2
LOSS_WEIGHTS = {"mel": 30.0, "other_mels": 15.0, "spectrum": 20.0, "kl": 1.0, "duration": 1.0}


class PiperTask(Task):
    def __init__(self, base: Base, network: Network, posterior: Posterior, settings: PiperSettings) -> None:
        super().__init__()
        self.base = base
        self.settings = settings
        self.network = network
        network.enc_p.requires_grad_(False)  # tuning it on minutes of speech costs clarity
        self.voice = copy.deepcopy(network, {id(network.enc_p): network.enc_p}).requires_grad_(False)
        self.posterior = posterior
        self.discriminators = Discriminators()
        self._encoded_text = lru_cache(maxsize=2000)(self._encode_text)

    def optimizers(self) -> dict[str, list[Group]]:
        network = self.network
        voice = [
            Group(list(self.posterior.parameters())),
            # Any faster, and the decoder loses the clean sound that the base took days to learn.
            Group(list(network.dec.parameters()), rate_scale=0.2),
            Group([*network.flow.parameters(), *network.dp.parameters()], rate_scale=0.5),
        ]
        return {"voice": voice, "discriminators": [Group(list(self.discriminators.parameters()), rate_scale=10 / 3)]}

    def learned_tensors(self) -> dict[str, Tensor]:
        average = {VOICE_PREFIX + name: tensor for name, tensor, _ in self._averaged()}
        return super().learned_tensors() | average | dict(self.posterior.named_buffers("posterior"))

    @torch.no_grad()
    def after_update(self, moment: Moment) -> None:
        memory = min(self.settings.averaging, moment.step / (moment.step + 9))  # short at first, to forget the base
        for _, average, live in self._averaged():
            average.lerp_(live, 1 - memory)

    def collate(self, examples: Sequence[Example], draws: Sequence[np.random.Generator], moment: Moment) -> Batch:
        rows = [self._row(example, draw) for example, draw in zip(examples, draws, strict=True)]
        batch = {name: pad_sequence([row[name] for row in rows], batch_first=True) for name in rows[0]}
        return batch | {name: batch[name].mT for name in ("text", "noise", "duration_noise")}

    def weight(self, batch: Batch) -> float:
        return len(batch["audio"])

    def forward(self, batch: Batch, moment: Moment) -> Losses:
        network = self.network if self.training else self.voice
        frames, ids, start = batch["sizes"].unbind(dim=1)
        spectra = magnitudes(batch["audio"])
        mask, text_mask = _mask(frames, spectra.shape[2]), _mask(ids, batch["text"].shape[2])
        mean, log_deviation = network.prior(batch["text"])

        window = start[:, None] + torch.arange(min(WINDOW_FRAMES, spectra.shape[2]), device=start.device)
        window_mask = _take(mask, window)
        latent, latent_log_deviation, flowed = self._hear(
            network, _take(spectra, window), _take(batch["noise"], window), window_mask
        )
        with torch.no_grad():
            whole = (
                flowed if spectra.shape[2] <= WINDOW_FRAMES else self._hear(network, spectra, batch["noise"], mask)[2]
            )
            phoneme_of_frame = align(whole, mean, log_deviation, frames, ids)
        mean, log_deviation = (_take(part, phoneme_of_frame.gather(1, window)) for part in (mean, log_deviation))
        divergence = log_deviation - latent_log_deviation - 0.5 + ((flowed - mean) / log_deviation.exp()).square() / 2

        made, real = self._segments(network, latent, batch, start)
        parts = distances(made, real, self.base.rate)
        parts["kl"] = _mean_per_clip(divergence.sum(dim=1, keepdim=True), window_mask)
        heard_frames = torch.zeros_like(text_mask).scatter_add(2, phoneme_of_frame[:, None], mask)
        parts["duration"] = _duration_loss(network, batch, heard_frames, text_mask)

        objective = loss = torch.stack([LOSS_WEIGHTS[name] * part for name, part in parts.items()]).sum()
        metrics = {"loss": loss, "mel": parts["mel"], "kl": parts["kl"], "duration": parts["duration"]}
        if self.training and self.settings.adversarial_weight:
            # Left out of "loss": the critics keep changing, so their verdicts cannot be compared over time.
            metrics["adversarial"], metrics["discriminators"] = self.discriminators.losses(made, real)
            objective = loss + self.settings.adversarial_weight * metrics["adversarial"] + metrics["discriminators"]
        return Losses(objective, metrics)

    def sample(self, example: Example, text: str | None) -> dict[str, Audio]:
        phonemizer, scales = self.base.phonemizer, self.base.config.get("inference", {})
        phrases = [phonemizer.ids(phrase) for phrase in phonemizer.phrases(text or "")]
        pieces = []
        for ids in phrases or [example.tokens()["ids"].tolist()]:
            latent = self.voice.imagine(
                torch.as_tensor(ids, device=self.posterior.level.device),
                scales.get("noise_scale", 0.667),
                scales.get("noise_w", 0.8),
                scales.get("length_scale", 1),
            )
            pieces.append(self.voice.decode(latent)[0].cpu().numpy())
        return {"speech": at_listening_level(np.concatenate(pieces), self.base.rate)}

    def _averaged(self) -> list[tuple[str, Tensor, Tensor]]:
        pairs = zip(self.voice.named_parameters(), self.network.parameters(), strict=True)
        return [(name, average, live) for (name, average), live in pairs if live.requires_grad]

    @torch.no_grad()
    def _encode_text(self, ids: tuple[int, ...]) -> Tensor:
        return self.network.encode_text(torch.tensor(ids, device=self.posterior.level.device)).T.cpu()

    def _row(self, example: Example, draw: np.random.Generator) -> Batch:
        """Time comes first in each tensor, for padding."""
        tokens, segment = example.tokens(), self.settings.segment_frames
        audio = amplify(stored_audio(tokens), self.posterior.level.item() / STORED_RMS)
        audio = np.pad(audio, (0, max(0, segment * HOP - len(audio))))
        frames, ids = len(audio) // HOP, len(tokens["ids"])
        window = min(frames, WINDOW_FRAMES)
        # Drawn beyond both ends, or a long clip's first and last words would hardly be seen.
        start = np.clip(draw.integers(-window // 2, frames - window // 2), 0, frames - window)
        arrays = {
            "audio": audio,
            "sizes": np.array([frames, ids, start], np.int64),
            "segments": draw.integers(window - segment + 1, size=self.settings.segments),
            "noise": draw.standard_normal((frames, self.network.latent_width), np.float32),
            "duration_noise": draw.standard_normal((ids, 2), np.float32) * np.float32(DURATION_NOISE),
        }
        text = self._encoded_text(tuple(tokens["ids"].tolist()))
        return {name: torch.from_numpy(array) for name, array in arrays.items()} | {"text": text}

    def _hear(self, network: Network, spectra: Tensor, noise: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A draw of the latent, its log deviation, and the draw carried through the flow to the phonemes' side."""
        mean, log_deviation = self.posterior(spectra, mask)
        latent = (mean + noise * log_deviation.exp()) * mask
        return latent, log_deviation, network.flow(latent, mask).float()

    def _segments(self, network: Network, latent: Tensor, batch: Batch, start: Tensor) -> tuple[Tensor, Tensor]:
        """The decoder's sound and the recording's for the same short pieces, (batch * segments, samples) each."""
        length = self.settings.segment_frames
        frames = (batch["segments"][:, :, None] + torch.arange(length, device=start.device)).flatten(1)
        pieces = _take(latent, frames).unflatten(2, (-1, length)).transpose(1, 2).flatten(0, 1)
        real = _take(batch["audio"].unflatten(1, (-1, HOP)).mT, frames + start[:, None]).mT
        return network.decode(pieces), real.reshape(len(pieces), -1)


def _duration_loss(network: Network, batch: Batch, heard_frames: Tensor, mask: Tensor) -> Tensor:
    """The predictor's training half is not in the file, so its predictions are regressed on the alignment."""
    # Speaking rounds each duration up, which adds half a frame on average.
    predicted = network.log_durations(batch["text"], mask, batch["duration_noise"]).exp() + 0.5
    each = functional.smooth_l1_loss(predicted.log(), heard_frames.clamp(min=1).log(), reduction="none")
    total = ((predicted * mask).sum(dim=2) / heard_frames.sum(dim=2)).log().abs()
    return _mean_per_clip(each, mask) + total.mean()


def _mask(lengths: Tensor, longest: int) -> Tensor:
    return (torch.arange(longest, device=lengths.device) < lengths[:, None, None]).float()


def _take(values: Tensor, places: Tensor) -> Tensor:
    """(batch, width, time) at (batch, places)."""
    return values.gather(2, places[:, None].expand(-1, values.shape[1], -1))


def _mean_per_clip(values: Tensor, mask: Tensor) -> Tensor:
    return ((values * mask).sum(dim=2) / mask.sum(dim=2)).mean()
