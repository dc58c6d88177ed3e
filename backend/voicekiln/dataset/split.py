"""The split into training and validation clips."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

from voicekiln.dataset.clips import Clip
from voicekiln.dataset.text import plain_words

VALIDATION_SHARE = 0.05
MAX_VALIDATION_CLIPS = 64


def hold_out(clips: Sequence[Clip], seed: int) -> tuple[list[Clip], list[Clip]]:
    """(train, validation), whatever the clips' order and ids. All takes of a sentence fall on one side.

    A split that the data brought is kept, as long as it leaves something on both sides.
    """
    sentences: dict[str, list[Clip]] = defaultdict(list)
    for clip in sorted(clips, key=lambda clip: (clip.audio, clip.text or "")):
        sentences["".join(plain_words(clip.text or "")) or clip.audio].append(clip)

    train: list[Clip] = []
    validation: list[Clip] = []
    for takes in sentences.values():
        held = any(clip.split == "validation" for clip in takes)
        for clip in takes:
            (validation if held and clip.split != "train" else train).append(clip)
    if train and validation:
        return train, validation

    wanted = min(MAX_VALIDATION_CLIPS, max(1, round(len(clips) * VALIDATION_SHARE)))
    order = sorted(sentences, key=lambda sentence: hashlib.sha256(f"{seed}:{sentence}".encode()).digest())
    chosen: set[str] = set()
    size = 0
    for sentence in order:
        if size + len(sentences[sentence]) <= wanted:
            chosen.add(sentence)
            size += len(sentences[sentence])
    if not chosen and len(order) > 1:  # every sentence has more takes than are wanted
        chosen.add(min(order, key=lambda sentence: len(sentences[sentence])))
    train = [clip for sentence, takes in sentences.items() if sentence not in chosen for clip in takes]
    validation = [clip for sentence, takes in sentences.items() if sentence in chosen for clip in takes]
    return train, validation[:MAX_VALIDATION_CLIPS]
