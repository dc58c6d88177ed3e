"""Small critics that tell the decoder's sound from a recording's. They start from scratch in every run."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import weight_norm

from voicekiln.recipes.piper.spectral import magnitudes

PERIODS = (2, 3, 5)
FFT_SIZES = (256, 1024)


class _Critic(nn.Module):
    def __init__(self, widths: tuple[int, ...], kernel: tuple[int, int], stride: tuple[int, int]) -> None:
        super().__init__()
        padding = (kernel[0] // 2, kernel[1] // 2)
        layers = [nn.Conv2d(before, after, kernel, stride, padding) for before, after in pairwise((1, *widths))]
        layers.append(nn.Conv2d(widths[-1], 1, kernel, padding=padding))
        self.layers = nn.ModuleList(weight_norm(layer) for layer in layers)

    def forward(self, picture: Tensor) -> list[Tensor]:
        """Every layer's output, the verdict last."""
        outputs = []
        picture = picture[:, None].contiguous(memory_format=torch.channels_last)
        for layer in self.layers[:-1]:
            picture = functional.leaky_relu(layer(picture), 0.1)
            outputs.append(picture)
        return [*outputs, self.layers[-1](picture)]


class Discriminators(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.periodic = nn.ModuleList(_Critic((16, 32, 64, 128), (5, 1), (3, 1)) for _ in PERIODS)
        self.spectral = nn.ModuleList(_Critic((16, 16, 16), (5, 3), (2, 1)) for _ in FFT_SIZES)

    def forward(self, audio: Tensor) -> list[list[Tensor]]:
        folded = [audio[:, : audio.shape[1] // period * period].unflatten(1, (-1, period)) for period in PERIODS]
        spectra = [(magnitudes(audio, size) + 0.01).log() for size in FFT_SIZES]
        critics = [*self.periodic, *self.spectral]
        return [critic(picture) for critic, picture in zip(critics, folded + spectra, strict=True)]

    def losses(self, made: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        """The decoder's loss and the critics' own. Neither sends a gradient to the other side."""
        frozen = {name: parameter.detach() for name, parameter in self.named_parameters()}
        on_made = torch.func.functional_call(self, frozen, (made,))
        on_both = self(torch.cat([real, made.detach()]))
        decoder, critics = [], []
        for made_outputs, both_outputs in zip(on_made, on_both, strict=True):
            real_verdict, made_verdict = both_outputs[-1].float().chunk(2)
            critics.append((1 - real_verdict).square().mean() + made_verdict.square().mean())
            decoder.append((1 - made_outputs[-1].float()).square().mean())
            for output, both in zip(made_outputs, both_outputs, strict=True):
                decoder.append(2 * functional.l1_loss(output.float(), both[: len(real)].detach().float()))
        return torch.stack(decoder).sum(), torch.stack(critics).sum()
