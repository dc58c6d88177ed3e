"""Which clips make up each update. It follows from the seed and the step alone, so a resume needs no more."""

import math
import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from voicekiln.contract.settings import TrainingSettings, clips_per_update
from voicekiln.dataset.clips import Clip

Item = TypeVar("Item")

UPDATES_PER_BUCKET = 16  # sorted together by length; more would pair the same clips in every epoch


def generator(seed: int, *purpose: int | str) -> np.random.Generator:
    return np.random.default_rng([seed, *(zlib.crc32(p.encode()) if isinstance(p, str) else p for p in purpose)])


def in_groups(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


class Batching:
    def __init__(self, clips: Sequence[Clip], settings: TrainingSettings, processes: int) -> None:
        self._clips = clips
        self._settings = settings
        self._update_size = clips_per_update(settings, processes)
        self.steps_per_epoch = math.ceil(len(clips) / self._update_size)
        self._epoch = -1
        self._updates: list[list[int]] = []

    def at(self, step: int) -> list[int]:
        """The indexes of the clips of the update that follows `step` earlier ones."""
        epoch, place = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            self._epoch, self._updates = epoch, self._plan(epoch)
        return self._updates[place]

    def _plan(self, epoch: int) -> list[list[int]]:
        draw = generator(self._settings.seed, "order", epoch)
        order = self._balanced(draw) if self._settings.balance_speakers else draw.permutation(len(self._clips)).tolist()
        if self._settings.bucket_by_length:
            buckets = in_groups(order, self._update_size * UPDATES_PER_BUCKET)
            order = [index for bucket in buckets for index in sorted(bucket, key=lambda at: self._clips[at].seconds)]
        updates = in_groups(order, self._update_size)
        return [list(updates[index]) for index in draw.permutation(len(updates))]

    def _balanced(self, draw: np.random.Generator) -> list[int]:
        """An epoch of the usual length, in which the speakers take turns."""
        by_speaker = defaultdict(list)
        for index in draw.permutation(len(self._clips)).tolist():
            by_speaker[self._clips[index].speaker].append(index)
        speakers = list(by_speaker.values())
        turns = (divmod(turn, len(speakers)) for turn in range(len(self._clips)))
        return [speakers[speaker][lap % len(speakers[speaker])] for lap, speaker in turns]
