"""The early layers of Whisper's encoder, frozen, as features for a loss and for aligning speech."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from voicekiln import hub
from voicekiln.audio.spectra import mel_filters
from voicekiln.dataset.transcripts.whisper import RATE, model_name
from voicekiln.progress import Progress

WINDOW, HOP = 400, 160  # at Whisper's own rate
FRAME_S = HOP / RATE
FLOOR = 3e-7  # of the mel power: about where Whisper's own clamp lies, which would vary from crop to crop
LOSS_LAYERS, ALIGNMENT_LAYERS = 3, 4
MEAN_WEIGHT = 2.0


class WhisperFeatures(nn.Module):
    """It reads sound of any length, where Whisper itself pads all to 30 s."""

    filters: Tensor
    positions: Tensor

    def __init__(self, name: str, rate: int, dtype: torch.dtype, progress: Progress) -> None:
        super().__init__()
        folder = hub.fetch_model(model_name(name), progress)
        from transformers import WhisperModel

        from voicekiln.pretrained.loading import load_whole

        with torch.random.fork_rng(devices=[]):
            encoder = load_whole(WhisperModel, folder, f"the feature_model {name}", dtype=dtype).encoder
        self.convolutions, self.layers = (
            nn.ModuleList([encoder.conv1, encoder.conv2]),
            encoder.layers[:ALIGNMENT_LAYERS],
        )
        self.register_buffer("positions", encoder.embed_positions.weight.detach())
        self.register_buffer("filters", torch.from_numpy(mel_filters(RATE, WINDOW, encoder.conv1.in_channels)))
        self._scale = rate / RATE
        self.requires_grad_(False)

    def train(self, mode: bool = True) -> "WhisperFeatures":
        return super().train(False)

    def log_mel(self, *sounds: Tensor) -> Tensor:
        """(frames, bands), of the summed power of these sounds.

        A window of the same duration as Whisper's has the same bins, so nothing is resampled.
        """
        size = round(WINDOW * self._scale)
        window = torch.hann_window(size, device=sounds[0].device) / self._scale
        spectra = torch.stft(torch.stack(sounds), size, round(HOP * self._scale), window=window, return_complex=True)
        power = torch.view_as_real(spectra[:, : WINDOW // 2 + 1, :-1]).square().sum(dim=(0, 3))
        return ((self.filters @ power + FLOOR).log10().T + 4) / 4

    def forward(self, log_mel: Tensor, layers: int) -> list[Tensor]:
        """The convolutions' output, then each layer's, as (frames / 2, width)."""
        hidden = log_mel.T.to(self.positions.dtype)
        for convolution in self.convolutions:
            hidden = functional.gelu(convolution(hidden))
        outputs = [hidden.T]
        pieces = [(piece + self.positions[: len(piece)])[None] for piece in hidden.T.split(len(self.positions))]
        for layer in self.layers[:layers]:
            pieces = [layer(piece, None) for piece in pieces]
            outputs.append(torch.cat(pieces, dim=1)[0])
        return [each.float() for each in outputs]

    def distance(self, real: Tensor, *generated: Tensor) -> Tensor:
        """Frame by frame, and between the means over time, which hold most of who is speaking.

        `generated` is the voice, and any background to hear it with.
        """
        distances, mels = [], (self.log_mel(*map(Tensor.ravel, generated)), self.log_mel(real.ravel()))
        for ours, theirs in zip(*(self(mel, LOSS_LAYERS) for mel in mels), strict=True):
            deviation = theirs.std(dim=0)
            difference = (ours - theirs) / (deviation + 0.1 * deviation.mean() + 1e-4)
            distances.append(difference.abs().mean() + MEAN_WEIGHT * difference.mean(dim=0).abs().mean())
        return torch.stack(distances).mean()

    @torch.no_grad()
    def phonetic_vectors(self, log_mel: Tensor, frames: int) -> Tensor:
        """Unit vectors that tell what is said rather than by whom: later layers, normalised over the clip."""
        last = self(log_mel.maximum(log_mel.max() - 1.6), ALIGNMENT_LAYERS)[-2:]
        normalised = (stretched((each - each.mean(dim=0)) / (each.std(dim=0) + 1e-3), frames) for each in last)
        return torch.cat([functional.normalize(each, dim=1) for each in normalised], dim=1) / 2**0.5


def stretched(rows: Tensor, length: int) -> Tensor:
    return functional.interpolate(rows.T[None], length, mode="linear")[0].T
