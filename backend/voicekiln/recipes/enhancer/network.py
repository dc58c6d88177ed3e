"""The velocity field from noise to clean mel, and its integration. Mels are (batch, frames, bands).

The transformer does not emit the velocity itself. It predicts a Gaussian for each clean value, whose mean is the
degraded value plus a log mask, and the velocity follows in closed form. So neither the noise nor the clean parts
of the input have to pass through its layers, and a narrow model learns in minutes.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, gelu, logsigmoid, softplus

from voicekiln.recipes.enhancer.features import BANDS, DEVIATION
from voicekiln.recipes.layers import Block
from voicekiln.recipes.sizes import Shape

SIGMA_MIN = 1e-5  # the noise that is left at the end of the path
NOISE_FLOOR_QUANTILE = 0.2  # of each band, over a window's frames
POSITION_KERNEL = 31
OUTPUTS = 6
DILATIONS = ((1, 1), (2, 2), (4, 1))  # (frames, bands) for each of the refiner's layers


@dataclass(frozen=True)
class Condition:
    mel: Tensor
    band_snr: Tensor  # the level above each band's noise floor, which is independent of the noise's spectrum
    contrast: Tensor  # the level above the neighbouring bands, which marks the voice's harmonics

    @classmethod
    def from_mel(cls, mel: Tensor) -> "Condition":
        smooth = avg_pool2d(mel[:, None], (3, 1), 1, (1, 0), count_include_pad=False)[:, 0]
        noise_floor = smooth.kthvalue(max(1, round(mel.shape[1] * NOISE_FLOOR_QUANTILE)), dim=1, keepdim=True).values
        around = avg_pool2d(mel[:, None], (1, 5), 1, (0, 2), count_include_pad=False)[:, 0]
        return cls(mel, (mel + smooth) / 2 - noise_floor, mel - around)

    def masked(self, kept: Tensor) -> "Condition":
        """Condition dropout: zeroed for the examples that are not kept."""
        return Condition(*(each * kept[:, None, None] for each in (self.mel, self.band_snr, self.contrast)))


class Refiner(nn.Module):
    """A dilated CNN that corrects the mask. All bands share its weights, so it generalises to unseen noises."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.input = nn.Conv2d(4, channels, 3, padding=1)
        self.bands = nn.Parameter(torch.zeros(channels, 1, BANDS))
        self.layers = nn.ModuleList(
            nn.Conv2d(channels, channels, 3, padding=dilation, dilation=dilation) for dilation in DILATIONS
        )
        self.output = nn.Linear(channels, 2)

    def forward(self, mask_logits: Tensor, condition: Condition) -> tuple[Tensor, ...]:
        maps = torch.stack([mask_logits, condition.mel, 2 * condition.band_snr, 4 * condition.contrast], dim=-1)
        hidden = self.input(maps.permute(0, 3, 1, 2)) + self.bands  # the channels lie last in memory, which is faster
        for layer in self.layers:
            hidden = hidden + layer(hidden.relu())
        return self.output(hidden.relu().permute(0, 2, 3, 1)).float().unbind(-1)


class Network(nn.Module):
    def __init__(self, shape: Shape, dropout: float = 0.0) -> None:
        super().__init__()
        width, self.heads = shape.width, shape.heads
        self.input = nn.Linear(3 * BANDS, width)
        self.position = nn.Conv1d(width, width, POSITION_KERNEL, padding="same", groups=width)
        self.time_rates = nn.Parameter(torch.randn(width // 2))
        self.time = nn.Sequential(nn.Linear(width, width), nn.SiLU())
        self.blocks = nn.ModuleList(Block(width, shape.heads, dropout, norm=nn.RMSNorm) for _ in range(shape.layers))
        self.skips = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(shape.layers // 2))
        self.norm = nn.RMSNorm(width)
        self.output = nn.Linear(width, OUTPUTS * BANDS)
        self.refiner = Refiner(min(32, width // 16))
        for parameter in (*self.output.parameters(), *self.refiner.output.parameters()):
            nn.init.zeros_(parameter)  # so that an untrained model changes nothing but the level

    def forward(self, state: Tensor, condition: Condition, time: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The velocity, and the predicted mean and variance of the clean mel."""
        outputs = self.output(self._hidden(state, condition, time)).float()
        mask_logits, by_snr, by_level, by_contrast, offset, scale = outputs.chunk(OUTPUTS, dim=-1)
        mask_logits = (
            mask_logits + by_snr * condition.band_snr + by_level * condition.mel + 2 * by_contrast * condition.contrast
        )
        mask_residual, scale_residual = self.refiner(mask_logits, condition)
        mean = condition.mel + logsigmoid(DEVIATION * (mask_logits + mask_residual) + 2) / DEVIATION + 0.2 * offset
        variance = (0.4 * softplus(scale + scale_residual) + 0.01).square()

        time = time[:, None, None]
        sigma_t = 1 - (1 - SIGMA_MIN) * time
        scaled_error = (state - time * mean) / (time.square() * variance + sigma_t.square())
        return mean + (time * variance - (1 - SIGMA_MIN) * sigma_t) * scaled_error, mean, variance

    @torch.no_grad()
    def sample(self, start: Tensor, condition: Condition, steps: int, guidance: float = 0.0) -> Tensor:
        """From noise at time 0 to the clean mel at time 1, by the midpoint rule."""
        unconditional = condition.masked(start.new_zeros(len(start)))

        def velocity(state: Tensor, time: float) -> Tensor:
            times = state.new_full((len(state),), time)
            found = self(state, condition, times)[0]
            return found + guidance * (found - self(state, unconditional, times)[0]) if guidance else found

        state = start
        for step in range(steps):
            halfway = state + velocity(state, step / steps) / (2 * steps)
            state = state + velocity(halfway, (step + 0.5) / steps) / steps
        return state

    def _hidden(self, state: Tensor, condition: Condition, time: Tensor) -> Tensor:
        scaled_state = state * time[:, None, None]  # at first the state is only noise, which would dominate the input
        hidden = self.input(torch.cat([scaled_state, condition.mel, 2 * condition.band_snr], dim=-1))
        hidden = hidden + gelu(self.position(hidden.mT)).mT
        angles = time[:, None] * self.time_rates * 2 * torch.pi
        hidden = torch.cat([self.time(torch.cat([angles.sin(), angles.cos()], dim=-1))[:, None], hidden], dim=1)
        bias, skip_inputs = self._alibi_bias(hidden), []
        for index, block in enumerate(self.blocks):
            if index < len(self.skips):
                skip_inputs.append(hidden)
            elif skip_inputs:
                hidden = self.skips[len(skip_inputs) - 1](torch.cat([hidden, skip_inputs.pop()], dim=-1))
            hidden = block(hidden, bias=bias)
        return self.norm(hidden[:, 1:])

    def _alibi_bias(self, hidden: Tensor) -> Tensor:
        """Symmetric ALiBi. The time token is at distance 0 from every frame."""
        positions = torch.arange(hidden.shape[1], device=hidden.device)
        distances = (positions[:, None] - positions).abs() * (positions > 0)
        slopes = 2 ** (-8 * torch.arange(1, self.heads + 1, device=hidden.device) / self.heads)
        return -slopes[None, :, None, None] * distances
