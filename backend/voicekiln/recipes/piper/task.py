"""What Piper's two training methods share: the exported EMA and its samples."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.signal import fftconvolve
from torch import Tensor, nn

from voicekiln.audio.types import Audio
from voicekiln.contract.task import Batch, StepInfo, Task
from voicekiln.recipes.finetune.crops import padded_batch
from voicekiln.recipes.finetune.ema import restart_from_ema, update_ema
from voicekiln.recipes.finetune.notch import fit_notch
from voicekiln.recipes.finetune.post_filter import PostFilter
from voicekiln.recipes.layers import sequence_mask
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.export import EMA_PREFIX, FILTER_GAIN, NOTCH, POST_FILTER
from voicekiln.recipes.piper.layers import HOP
from voicekiln.recipes.piper.network import Network
from voicekiln.recipes.piper.settings import PiperSettings
from voicekiln.recipes.piper.tokens import STORED_RMS
from voicekiln.recipes.piper.voice import at_listening_level
from voicekiln.text.normalize import spoken_text
from voicekiln.tokenizers.cache import Example, Tokens

SEGMENT_TRIES = 6  # random crops; the one with the fewest pitch outliers is trained on
PRIOR_BIAS = "enc_p.proj.bias"
NOTCH_CLIPS, NOTCH_IDS = 6, 200  # about 20 s of speech, in which to find a whistle


class PiperTask(Task):
    """`network` is trained and `ema_network` is exported. They share the `frozen` modules."""

    level: Tensor  # the RMS of the base's own speech

    def __init__(
        self,
        base: Base,
        network: Network,
        frozen: list[nn.Module],
        examples: Sequence[Example],
        settings: PiperSettings,
    ) -> None:
        super().__init__()
        self.base, self.settings, self.network = base, settings, network
        self.ema_network = copy.deepcopy(network, {id(module): module for module in frozen}).requires_grad_(False)
        self._examples = examples
        self._post_filter: PostFilter | None = None
        self._notch: np.ndarray | None = None

    @property
    def measured_network(self) -> Network:
        """Validation measures the weights that would be exported."""
        return self.network if self.training else self.ema_network

    def learned_tensors(self) -> dict[str, Tensor]:
        ema = {EMA_PREFIX + name: tensor for name, tensor, _ in self._ema_pairs()}
        return super().learned_tensors() | ema | {EMA_PREFIX + PRIOR_BIAS: self.ema_network.get_parameter(PRIOR_BIAS)}

    @torch.no_grad()
    def after_update(self, step_info: StepInfo) -> None:
        for name, ema, live in self._ema_pairs():
            partly = self._share(name, step_info.step)
            update_ema(
                ema, partly[0].lerp(live, partly[1]) if partly else live, self.settings.averaging, step_info.step
            )

    def restart_from_exported(self) -> None:
        for name, ema, live in self._ema_pairs():
            if name != PRIOR_BIAS:  # whose EMA holds the pitch shift too
                restart_from_ema(live, ema, *self._share(name, 0) or ())

    def collate(self, examples: Sequence[Example], rngs: Sequence[np.random.Generator], step_info: StepInfo) -> Batch:
        return padded_batch([self._row(example, rng) for example, rng in zip(examples, rngs, strict=True)])

    def loss_denominator(self, batch: Batch) -> float:
        return len(batch["audio"])

    def sample(self, example: Example, text: str | None) -> dict[str, Audio]:
        phonemizer = self.base.phonemizer
        phrases = [
            phonemizer.ids(phrase) for phrase in phonemizer.phrases(spoken_text(text or "", phonemizer.language))
        ]
        pieces = [self._speak(ids) for ids in phrases or [example.tokens()["ids"].tolist()]]
        return {"speech": at_listening_level(np.concatenate(pieces), self.base.rate)}

    def fit_for_export(self, held_out: Sequence[Example], step_info: StepInfo) -> dict[str, Tensor]:
        if not self.settings.post_filter:
            return {}
        self._post_filter = self._notch = None
        with torch.random.fork_rng(devices=[]), torch.autocast(self.level.device.type, enabled=False):
            torch.manual_seed(0)
            spoken = [self._speak(each.tokens()["ids"][:NOTCH_IDS].tolist()) for each in self._examples[:NOTCH_CLIPS]]
            self._notch = fit_notch(np.concatenate(spoken), self.base.rate, HOP)
            neutral = PostFilter.neutral(self.base.rate, HOP, self.network.latent_width)
            self._post_filter = self._fitted_filter(neutral, held_out, step_info)
        fitted = {POST_FILTER: torch.from_numpy(self._post_filter.weights), FILTER_GAIN: self.level / STORED_RMS}
        return fitted if self._notch is None else fitted | {NOTCH: torch.from_numpy(self._notch)}

    def _fitted_filter(self, neutral: PostFilter, held_out: Sequence[Example], step_info: StepInfo) -> PostFilter:
        return neutral

    def _speak(self, ids: list[int]) -> np.ndarray:
        on_device = torch.as_tensor(ids, device=next(self.parameters()).device)
        latent = self.ema_network.sample_latent(on_device, *self.base.scales)
        sound, gain = self.ema_network.decode(latent)[0].cpu().numpy(), self.level.item() / STORED_RMS
        if self._notch is not None:
            sound = fftconvolve(sound, self._notch, "same")
        return self._post_filter(sound / gain, latent[0].T.cpu().numpy()) * gain if self._post_filter else sound

    def _ema_pairs(self) -> list[tuple[str, Tensor, Tensor]]:
        pairs = zip(self.ema_network.named_parameters(), self.network.parameters(), strict=True)
        return [(name, ema, live) for (name, ema), live in pairs if live.requires_grad]

    def _row(self, example: Example, rng: np.random.Generator) -> Tokens:
        raise NotImplementedError

    def _share(self, name: str, step: int) -> tuple[Tensor, float] | None:
        """If the voice takes only a share of this weight's change: the base's weight, and that share."""
        raise NotImplementedError


def early_layers(decoder: Any) -> list[nn.Module]:
    """They make the pitch pulses, and soon lose what took the base days. The later ones only shape their tone."""
    return [decoder.conv_pre, decoder.ups[0], *decoder.resblocks[: decoder.num_kernels]]


def late_layers(decoder: Any) -> list[nn.Module]:
    return [*decoder.ups[1:], *decoder.resblocks[decoder.num_kernels :], decoder.conv_post]


def length_mask(lengths: Tensor, longest: int) -> Tensor:
    return sequence_mask(lengths, longest)[:, None].float()


def take(values: Tensor, places: Tensor) -> Tensor:
    """(batch, width, time) at (batch, places)."""
    return values.gather(2, places[:, None].expand(-1, values.shape[1], -1))
