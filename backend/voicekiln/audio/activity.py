"""Where a recording of any length has sound and where it has speech, found in one streaming pass."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from voicekiln.audio.decode import resample_blocks
from voicekiln.audio.levels import FRAME_S, frame_levels_db
from voicekiln.onnx_session import cpu_session

RATE = 16000
_WINDOW = 512  # Silero judges 32 ms at a time
_CONTEXT = 64  # and sees this much of what came before
_STEP = _WINDOW * 5 * 100  # 16 s: a whole number of windows and of 10 ms frames


@dataclass(frozen=True)
class Activity:
    """Both arrays have a value for each `FRAME_S`: under 3 MB an hour."""

    levels_db: np.ndarray
    speech: np.ndarray | None  # Silero VAD's probability, if it was asked for

    @property
    def seconds(self) -> float:
        return len(self.levels_db) * FRAME_S


def scan(
    blocks: Iterable[tuple[np.ndarray, int]], *, find_speech: bool, report: Callable[[float], None] = lambda _: None
) -> Activity:
    """`report` is told the seconds done."""
    detector = _Detector() if find_speech else None
    levels, speech = [np.zeros(0, np.float32)], [np.zeros(0, np.float32)]
    for done, samples in enumerate(_steps(resample_blocks(blocks, RATE))):
        report(done * _STEP / RATE)
        levels.append(frame_levels_db(samples, RATE).astype(np.float32))
        if detector:
            windows = ((np.arange(len(levels[-1])) + 0.5) * FRAME_S * RATE / _WINDOW).astype(int)
            speech.append(detector.hear(samples)[windows])
    return Activity(np.concatenate(levels), np.concatenate(speech) if detector else None)


def runs(mask: np.ndarray) -> np.ndarray:
    """The start and end of each run of true values, shaped (runs, 2)."""
    return np.flatnonzero(np.diff(mask.astype(np.int8), prepend=0, append=0)).reshape(-1, 2)


def _steps(pieces: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    pending = np.zeros(0, np.float32)
    for piece in pieces:
        pending = np.concatenate([pending, piece])
        while len(pending) >= _STEP:
            yield pending[:_STEP]
            pending = pending[_STEP:]
    if len(pending):
        yield pending


class _Detector:
    def __init__(self) -> None:
        self._hidden = self._cell = np.zeros((1, 1, 128), np.float32)
        self._before = np.zeros(_CONTEXT, np.float32)

    def hear(self, samples: np.ndarray) -> np.ndarray:
        padded = np.concatenate([self._before, samples, np.zeros(-len(samples) % _WINDOW, np.float32)])
        self._before = padded[-_CONTEXT:]
        windows = np.lib.stride_tricks.sliding_window_view(padded, _CONTEXT + _WINDOW)[::_WINDOW]
        inputs = {"input": np.ascontiguousarray(windows), "h": self._hidden, "c": self._cell}
        probabilities, self._hidden, self._cell = _silero().run(["speech_probs", "hn", "cn"], inputs)
        return probabilities


@cache
def _silero() -> Any:
    package = find_spec("silero_vad")  # importing it would import torch
    assert package and package.origin
    model = Path(package.origin).parent / "data" / "silero_vad_16k_sequence.onnx"
    return cpu_session(model, threads=1)  # files are read side by side instead
