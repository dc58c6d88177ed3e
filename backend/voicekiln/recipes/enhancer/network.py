"""The velocity field from noise to clean mel, and its integration. Mels are (batch, frames, bands).

The transformer does not emit the velocity itself. It describes each clean value as a Gaussian, whose centre is the
damaged value less a reduction, and the velocity follows in closed form. So neither the noise nor the undamaged parts
of the sound have to pass through its layers, and a narrow model learns in minutes.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, gelu, logsigmoid, softplus

from voicekiln.recipes.enhancer.features import BANDS, DEVIATION
from voicekiln.recipes.layers import Block
from voicekiln.recipes.sizes import Shape

SIGMA = 1e-5  # the noise that is left at the end of the path
BACKGROUND_SHARE = 0.2  # of a window's frames, taken to hold nothing but its background
POSITION_KERNEL = 31
OUTPUTS = 6
GAPS = ((1, 1), (2, 2), (4, 1))  # frames and bands between the taps of each of the refiner's layers


@dataclass(frozen=True)
class Condition:
    mel: Tensor
    excess: Tensor  # over each band's background, which looks the same whatever the noise's colour
    relief: Tensor  # over the bands on either side, which marks the voice's harmonics

    @classmethod
    def of(cls, mel: Tensor) -> "Condition":
        smooth = avg_pool2d(mel[:, None], (3, 1), 1, (1, 0), count_include_pad=False)[:, 0]
        background = smooth.kthvalue(max(1, round(mel.shape[1] * BACKGROUND_SHARE)), dim=1, keepdim=True).values
        around = avg_pool2d(mel[:, None], (1, 5), 1, (0, 2), count_include_pad=False)[:, 0]
        return cls(mel, (mel + smooth) / 2 - background, mel - around)

    def shown(self, kept: Tensor) -> "Condition":
        """Zeroed for the examples that are not kept."""
        return Condition(*(each * kept[:, None, None] for each in (self.mel, self.excess, self.relief)))


class Refiner(nn.Module):
    """Corrects each value from those around it. All bands share its weights, so it carries over to unheard noises."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.input = nn.Conv2d(4, channels, 3, padding=1)
        self.bands = nn.Parameter(torch.zeros(channels, 1, BANDS))
        self.layers = nn.ModuleList(nn.Conv2d(channels, channels, 3, padding=gaps, dilation=gaps) for gaps in GAPS)
        self.output = nn.Linear(channels, 2)

    def forward(self, opening: Tensor, condition: Condition) -> tuple[Tensor, ...]:
        maps = torch.stack([opening, condition.mel, 2 * condition.excess, 4 * condition.relief], dim=-1)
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
        """The velocity, and the centre and variance of its belief about the clean mel."""
        outputs = self.output(self._hidden(state, condition, time)).float()
        opening, by_excess, by_level, by_relief, restored, spread = outputs.chunk(OUTPUTS, dim=-1)
        opening = opening + by_excess * condition.excess + by_level * condition.mel + 2 * by_relief * condition.relief
        wider, vaguer = self.refiner(opening, condition)
        centre = condition.mel + logsigmoid(DEVIATION * (opening + wider) + 2) / DEVIATION + 0.2 * restored
        variance = (0.4 * softplus(spread + vaguer) + 0.01).square()

        time = time[:, None, None]
        noise_left = 1 - (1 - SIGMA) * time
        surprise = (state - time * centre) / (time.square() * variance + noise_left.square())
        return centre + (time * variance - (1 - SIGMA) * noise_left) * surprise, centre, variance

    @torch.no_grad()
    def sample(self, start: Tensor, condition: Condition, steps: int, guidance: float = 0.0) -> Tensor:
        """From noise at time 0 to the clean mel at time 1, by the midpoint rule."""
        hidden = condition.shown(start.new_zeros(len(start)))

        def velocity(state: Tensor, time: float) -> Tensor:
            times = state.new_full((len(state),), time)
            found = self(state, condition, times)[0]
            return found + guidance * (found - self(state, hidden, times)[0]) if guidance else found

        state = start
        for step in range(steps):
            halfway = state + velocity(state, step / steps) / (2 * steps)
            state = state + velocity(halfway, (step + 0.5) / steps) / steps
        return state

    def _hidden(self, state: Tensor, condition: Condition, time: Tensor) -> Tensor:
        early = state * time[:, None, None]  # at first the state is only noise, which would drown the rest
        hidden = self.input(torch.cat([early, condition.mel, 2 * condition.excess], dim=-1))
        hidden = hidden + gelu(self.position(hidden.mT)).mT
        angles = time[:, None] * self.time_rates * 2 * torch.pi
        hidden = torch.cat([self.time(torch.cat([angles.sin(), angles.cos()], dim=-1))[:, None], hidden], dim=1)
        bias, earlier = self._distance_bias(hidden), []
        for place, block in enumerate(self.blocks):
            if place < len(self.skips):
                earlier.append(hidden)
            elif earlier:
                hidden = self.skips[len(earlier) - 1](torch.cat([hidden, earlier.pop()], dim=-1))
            hidden = block(hidden, bias=bias)
        return self.norm(hidden[:, 1:])

    def _distance_bias(self, hidden: Tensor) -> Tensor:
        """Symmetric ALiBi. The time's token is as near to every frame as a frame is to itself."""
        places = torch.arange(hidden.shape[1], device=hidden.device)
        distances = (places[:, None] - places).abs() * (places > 0)
        slopes = 2 ** (-8 * torch.arange(1, self.heads + 1, device=hidden.device) / self.heads)
        return -slopes[None, :, None, None] * distances
