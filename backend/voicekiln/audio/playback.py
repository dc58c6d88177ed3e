"""Playing sound on this computer's speakers."""

import time
from collections import deque
from collections.abc import Generator, Iterable
from itertools import chain

import miniaudio
import numpy as np

from voicekiln.audio.encode import to_pcm16
from voicekiln.audio.types import Audio
from voicekiln.errors import InputError

PERIOD_MS = 50
TAIL_S = 0.3  # of silence, since closing the device drops what it has yet to play
# miniaudio would otherwise fall back on a device that plays nothing.
_BACKENDS = [backend for backend in miniaudio.Backend if backend != miniaudio.Backend.NULL]
_NO_SPEAKERS = "This computer has no sound output that works. Connect one, or write a file with --out result.wav."


def play(pieces: Iterable[Audio]) -> float:
    """Each piece is made while the one before it plays. Returns their seconds, once the last has been heard."""
    remaining = iter(pieces)
    first = next(remaining)
    waiting: deque[np.ndarray] = deque()
    feed = _feed(waiting)
    next(feed)
    length = 0
    try:
        with miniaudio.PlaybackDevice(
            nchannels=1, sample_rate=first.rate, buffersize_msec=PERIOD_MS, backends=_BACKENDS, app_name="Voicekiln"
        ) as device:
            device.start(feed)
            for samples, _ in chain([first], remaining):
                waiting.append(to_pcm16(samples))
                length += len(samples)
            waiting.append(np.zeros(round(TAIL_S * first.rate), np.int16))
            while waiting:
                if not device.running:
                    raise InputError(_NO_SPEAKERS)
                time.sleep(PERIOD_MS / 1000)
    except miniaudio.MiniaudioError as error:
        raise InputError(_NO_SPEAKERS) from error
    return length / first.rate


def _feed(waiting: deque[np.ndarray]) -> Generator[bytes, int, None]:
    """Runs on the device's thread, which fills what is missing with silence."""
    given = b""
    while True:
        wanted = yield given
        given = b""
        while waiting and wanted:
            part, waiting[0] = waiting[0][:wanted], waiting[0][wanted:]
            given, wanted = given + part.tobytes(), wanted - len(part)
            if not len(waiting[0]):
                waiting.popleft()
