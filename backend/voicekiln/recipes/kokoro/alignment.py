"""Durations for a recording, by dynamic time warping (DTW) against the base's own reading of its text.

That keeps Kokoro's convention, in which a phoneme's frames come well before its sound. The reading is not synthesized:
a linear probe gives its mel spectrogram from the decoder's output, at a twentieth of the generator's cost.
The frames are compared mostly by Whisper's features, since cepstra mistake one sound for another in accented speech.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor

from voicekiln.recipes.finetune.whisper_features import FRAME_S, WhisperFeatures, stretched
from voicekiln.recipes.kokoro.decoder import activated
from voicekiln.recipes.kokoro.features import ALIGNMENT_BANDS, alignment_mel
from voicekiln.recipes.kokoro.graph import HOP, RATE, STYLE_WIDTH
from voicekiln.recipes.kokoro.network import EncodedText, Network
from voicekiln.recipes.kokoro.prosody import whole_frames

CEPSTRA = 13
WHISPER_SHARE = 0.75  # of the cost; the cepstra are the finer in time
WARP_PENALTY = 0.12  # added to a cosine distance, for a step that only one of the two takes
RANGE = 6.0  # in natural logs below the loudest point; what is quieter tells nothing of the phoneme
RIDGE = 0.01
USUAL_DURATION = 4
LEAD_FRAMES, TAIL_FRAMES = 24, 32  # the silence around the base's own speech
SLOWEST_READING = 2.5
WHISPER_DISTANCE = 1.48  # against that of cepstra alone, where a right text and a wrong one meet


@dataclass(frozen=True)
class Alignment:
    durations: np.ndarray  # of each id, in frames of 25 ms
    distance: float  # the mean along the path
    base_pitch_hz: np.ndarray  # the base's own curves, warped to the recording
    base_energy: np.ndarray


class Frames(NamedTuple):
    """A recording as it is aligned. It has an even number of frames, and at least two for each id."""

    mel: np.ndarray  # its `alignment_mel`
    vectors: np.ndarray  # Whisper's, or none

    def only(self, kept: np.ndarray) -> "Frames":
        return Frames(self.mel[kept], self.vectors[kept])


@dataclass(frozen=True)
class Aligner:
    network: Network
    probe: Tensor  # from the decoder's output to an `alignment_mel`, followed by Whisper's log mel
    whisper: WhisperFeatures | None

    def frames_of(self, audio: np.ndarray) -> Frames:
        mel = alignment_mel(audio)
        if not self.whisper:
            return Frames(mel, mel[:, :0])
        log_mel = self.whisper.log_mel(torch.from_numpy(audio).to(self.probe.device))
        return Frames(mel, self.whisper.phonetic_vectors(log_mel, len(mel)).cpu().numpy())

    def predicted_mel(self, hidden: Tensor) -> np.ndarray:
        return (_probe_inputs(hidden) @ self.probe[:, :ALIGNMENT_BANDS]).cpu().numpy()

    def with_whisper(self, costs: np.ndarray, hidden: Tensor, vectors: np.ndarray) -> np.ndarray:
        if not self.whisper:
            return costs
        log_mel = _probe_inputs(hidden) @ self.probe[:, ALIGNMENT_BANDS:]
        own = self.whisper.phonetic_vectors(stretched(log_mel, round(len(hidden) * HOP / RATE / FRAME_S)), len(hidden))
        return (1 - WHISPER_SHARE) * costs + WHISPER_SHARE * (1 - own.cpu().numpy() @ vectors.T)


@torch.no_grad()
def fit_mel_probe(
    network: Network, whisper: WhisperFeatures | None, readings: Iterable[tuple[np.ndarray, Tensor]]
) -> Tensor:
    """Ridge regression on the base's speech of these ids and styles."""
    inputs, targets = [], []
    for ids, style in readings:
        sound, hidden = network.speak(ids, style)
        inputs.append(_probe_inputs(hidden).cpu().double())
        mels = [torch.from_numpy(_floored(alignment_mel(sound.cpu().numpy())))]
        mels += [stretched(whisper.log_mel(sound), len(hidden)).cpu()] if whisper else []
        targets.append(torch.cat(mels, dim=1).double())
    x, y = torch.cat(inputs), torch.cat(targets)
    gram = x.T @ x
    return torch.linalg.solve(gram + RIDGE * gram.diag().mean() * torch.eye(len(gram)), x.T @ y).float()


@torch.no_grad()
def align(
    aligner: Aligner, encoded: EncodedText, style: Tensor, frames: Frames, pauses: Mapping[int, int]
) -> Alignment:
    """`pauses` give, by an id's place, how many frames of silence follow it."""
    network = aligner.network
    hidden = network.prosody.encode(encoded.bert, style[STYLE_WIDTH:])
    durations = network.prosody.durations(hidden)
    # A slow speaker is better matched by a slow reading than by warping alone. The ends hold the silence around it.
    spoken = (len(frames.mel) - LEAD_FRAMES - TAIL_FRAMES - sum(pauses.values())) / 2
    durations[1:-2] *= (spoken / durations[1:-2].sum().clamp(min=1)).clamp(1, SLOWEST_READING)
    durations = whole_frames(durations)
    for place, length in pauses.items():  # the base may not pause there, and DTW would then stretch a phoneme
        durations[place] = durations[place].clamp(max=USUAL_DURATION) + length // 2
    pitch_hz, energy = network.prosody.curves(hidden, durations, style[STYLE_WIDTH:])
    decoded = network.decode(encoded.text, durations, pitch_hz, energy, style)
    reading = aligner.predicted_mel(decoded)
    # The recording's background is laid under both, so that noise and digital silence look alike.
    mel = _floored(frames.mel)
    floor = np.percentile(mel[mel.max(axis=1) > mel.min() + 0.1], 5, axis=0)
    mel = np.maximum(mel, floor)
    reading = np.maximum(reading - np.percentile(reading, 75, axis=0) + np.percentile(mel, 75, axis=0), floor)
    costs = aligner.with_whisper(1 - _cepstra(reading) @ _cepstra(mel).T, decoded, frames.vectors)
    silent = [(each - floor).mean(axis=1) < 0.3 for each in (reading, mel)]
    path = _warping_path(costs, *(np.where(each, 0, WARP_PENALTY) for each in silent))
    centres = np.bincount(path[:, 0], path[:, 1]) / np.bincount(path[:, 0])
    boundaries = 2 * durations.cumsum(0).cpu().numpy()[:-1]
    ends = (centres[boundaries - 1] + centres[boundaries] + 1) / 4
    speech = ~silent[1][path[:, 1]]
    distance = float(costs[path[speech, 0], path[speech, 1]].mean()) if speech.any() else 1.0
    distance /= WHISPER_DISTANCE if aligner.whisper else 1
    source = np.zeros(len(mel), int)
    source[path[:, 1]] = path[:, 0]
    return Alignment(
        _whole_durations(ends, len(mel) // 2), distance, *(curve.cpu().numpy()[source] for curve in (pitch_hz, energy))
    )


def _probe_inputs(hidden: Tensor) -> Tensor:
    return torch.nn.functional.pad(activated(hidden), (0, 1), value=1)


def _floored(mel: np.ndarray) -> np.ndarray:
    return np.maximum(mel, mel.max() - RANGE - 1)


def _cepstra(mel: np.ndarray) -> np.ndarray:
    """With their deltas, normalised over the clip, as unit vectors."""
    cepstra = dct(mel, norm="ortho")[:, :CEPSTRA]
    both = np.concatenate([cepstra, np.gradient(cepstra, axis=0)], axis=1)
    both -= both.mean(axis=0)
    both /= np.sqrt(both.std(axis=0) + 1e-6)  # halfway to equal variances: the first few cepstra are the surest
    return (both / (np.linalg.norm(both, axis=1, keepdims=True) + 1e-6)).astype(np.float32)


def _whole_durations(ends: np.ndarray, total: int) -> np.ndarray:
    """The nearest to these ends that are at least one frame each, and sum to the total."""
    slack = np.rint(ends).astype(np.int64) - np.arange(1, len(ends) + 1)
    rising = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) // 2
    return np.diff(rising.clip(0, total - len(ends) - 1), prepend=0, append=total - len(ends) - 1) + 1


@numba.njit(cache=True, nogil=True)
def _warping_path(costs: np.ndarray, row_penalties: np.ndarray, column_penalties: np.ndarray) -> np.ndarray:
    """Pairs of a row and a column, from corner to corner."""
    rows, columns = costs.shape
    total = np.full((rows + 1, columns + 1), np.inf, np.float32)
    total[0, 0] = 0
    moves = np.zeros((rows, columns), np.int8)
    for row in range(rows):
        for column in range(columns):
            cost = costs[row, column]
            both = total[row, column] + 2 * cost
            down = total[row, column + 1] + cost + row_penalties[row]
            right = total[row + 1, column] + cost + column_penalties[column]
            total[row + 1, column + 1] = best = min(both, down, right)
            moves[row, column] = 0 if best == both else 1 if best == down else 2
    path = np.zeros((rows + columns, 2), np.int64)
    row, column, length = rows - 1, columns - 1, 0
    while row >= 0 and column >= 0:
        path[length] = row, column
        move = moves[row, column]
        row, column, length = row - (move != 2), column - (move != 1), length + 1
    return path[:length][::-1]
