"""Multi-period and spectrogram discriminators, with least-squares GAN losses."""

import warnings
from itertools import pairwise

import torch
from piper.train.vits.models import MultiPeriodDiscriminator
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import weight_norm

from voicekiln.recipes.piper.checkpoint import TrainingCheckpoint
from voicekiln.recipes.piper.layers import not_a_voice
from voicekiln.recipes.piper.posterior import magnitudes

FFT_SIZES = (256, 1024)
JUDGED_TOP_HZ = 7400
SHAPES = {"small": ((2, 3, 5), 16), "large": ((2, 3, 5, 7, 11), 32)}  # periods, and the first layer's width


class _SubDiscriminator(nn.Module):
    def __init__(self, widths: tuple[int, ...], kernel: tuple[int, int], stride: tuple[int, int]) -> None:
        super().__init__()
        padding = (kernel[0] // 2, kernel[1] // 2)
        layers = [nn.Conv2d(before, after, kernel, stride, padding) for before, after in pairwise((1, *widths))]
        layers.append(nn.Conv2d(widths[-1], 1, kernel, padding=padding))
        self.layers = nn.ModuleList(weight_norm(layer) for layer in layers)

    def forward(self, features: Tensor) -> list[Tensor]:
        outputs = []
        features = features[:, None].contiguous(memory_format=torch.channels_last)
        for layer in self.layers[:-1]:
            features = functional.leaky_relu(layer(features), 0.1)
            outputs.append(features)
        return [*outputs, self.layers[-1](features)]


class _PeriodAndSpectrogramDiscriminator(nn.Module):
    def __init__(self, periods: tuple[int, ...], width: int) -> None:
        super().__init__()
        self.periods = periods
        self.periodic = nn.ModuleList(
            _SubDiscriminator((width, 2 * width, 4 * width, 8 * width), (5, 1), (3, 1)) for _ in periods
        )
        self.spectral = nn.ModuleList(_SubDiscriminator((width,) * 3, (5, 3), (2, 1)) for _ in FFT_SIZES)

    def forward(self, audio: Tensor) -> list[list[Tensor]]:
        folded = [audio.unfold(1, period, period) for period in self.periods]
        spectra = [(magnitudes(audio, size) + 0.01).log() for size in FFT_SIZES]
        discriminators = [*self.periodic, *self.spectral]
        return [
            discriminator(features) for discriminator, features in zip(discriminators, folded + spectra, strict=True)
        ]


class Discriminators(nn.Module):
    critics: nn.Module  # checkpoints store the tensors under this name

    def __init__(self, kind: str, checkpoint: TrainingCheckpoint | None = None) -> None:
        """Of the kind "piper", they are the checkpoint's if it has them. All others start from scratch."""
        super().__init__()
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # Piper uses the older weight norm
            self.critics = (
                _PeriodAndSpectrogramDiscriminator(*SHAPES[kind]) if kind in SHAPES else MultiPeriodDiscriminator()
            )
        self.lr_scale = 10 / 3 if kind in SHAPES else 1 / 3
        self.inherited = False
        if kind not in SHAPES and checkpoint and (state := checkpoint.state_of("model_d.")):
            try:
                self.critics.load_state_dict(state)
            except RuntimeError as error:
                raise not_a_voice(checkpoint.path, "its discriminators are not those that Piper trains") from error
            self.inherited = True

    def forward(self, audio: Tensor) -> list[list[Tensor]]:
        """For each sub-discriminator, its feature maps with the logits last."""
        if isinstance(self.critics, MultiPeriodDiscriminator):
            return [discriminator(audio[:, None])[1] for discriminator in self.critics.discriminators]
        return self.critics(audio)

    def losses(self, generated: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        """Least-squares GAN losses: the decoder's, with feature matching, and the discriminators'.

        Neither sends a gradient to the other side."""
        frozen = {name: parameter.detach() for name, parameter in self.named_parameters()}
        on_generated = torch.func.functional_call(self, frozen, (generated,))
        on_both = self(torch.cat([real, generated.detach()]))
        decoder, discriminators = [], []
        for generated_outputs, both_outputs in zip(on_generated, on_both, strict=True):
            real_logits, generated_logits = both_outputs[-1].float().chunk(2)
            discriminators.append((1 - real_logits).square().mean() + generated_logits.square().mean())
            decoder.append((1 - generated_outputs[-1].float()).square().mean())
            for output, both in zip(generated_outputs, both_outputs, strict=True):
                decoder.append(2 * functional.l1_loss(output.float(), both[: len(real)].detach().float()))
        return torch.stack(decoder).sum(), torch.stack(discriminators).sum()
