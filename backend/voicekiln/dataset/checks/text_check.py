"""Transcribing clips that came with a text, to check that text.

Whisper always works through 30 s, however short the clip. So clips are first packed several to a window, and only
those whose text disagrees are transcribed again by themselves.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from voicekiln.audio.levels import scale_to_rms, trim_silence
from voicekiln.dataset.clip_audio import load_sound
from voicekiln.dataset.text import agreement, plain_word, written_words
from voicekiln.dataset.transcripts.transcribe import ClipTranscriber
from voicekiln.dataset.transcripts.whisper import BATCH_SIZE, RATE, Heard
from voicekiln.progress import Progress
from voicekiln.project.project import Project

_PACKED_S = 26.4
_GAP_S = 0.4
_MIN_AGREEMENT = 0.85

Row = dict[str, Any]


def cross_check(project: Project, progress: Progress, size: str | None = None, language: str | None = None) -> int:
    """Store what is heard in each such clip, from which `refresh_flags` judges. Returns how many there are."""
    transcriber = ClipTranscriber(project, progress, size, language)
    rows = project.query(
        "SELECT audio, text, seconds FROM current_clips "
        "WHERE state = 'included' AND text IS NOT NULL AND text_by IS NOT 'whisper' ORDER BY position"
    )
    by_audio = {row["audio"]: row for row in rows}
    unheard = [by_audio[audio] for audio in transcriber.unheard(list(by_audio))]
    packs = [[unheard[i] for i in pack] for pack in packs_of([row["seconds"] for row in unheard], _GAP_S, _PACKED_S)]
    for start in range(0, len(packs), BATCH_SIZE):
        batch = packs[start : start + BATCH_SIZE]
        transcriber.load()
        progress.update("Comparing text and speech", sum(map(len, packs[:start])), sum(map(len, packs)))
        for pack, heard in zip(
            batch, transcriber.listen([(_joined(project, pack), RATE) for pack in batch]), strict=True
        ):
            shares = zip(pack, share_out(heard.text, [row["text"] for row in pack]), strict=True)
            transcriber.save(
                {
                    row["audio"]: Heard(share, heard.confidence, heard.language)
                    for row, share in shares
                    if len(pack) == 1 or agreement(row["text"], share) >= _MIN_AGREEMENT
                }
            )
    transcriber.hear_each(transcriber.unheard(list(by_audio)), "Listening again to doubtful clips")
    return len(rows)


def share_out(heard: str, texts: Sequence[str]) -> list[str]:
    """The part of what was heard that lines up with each text."""
    words = written_words(heard)
    expected = [(plain_word(word), owner) for owner, text in enumerate(texts) for word in written_words(text)]
    shares = [""] * len(texts)
    for step in Levenshtein.opcodes([word for word, _ in expected], [plain_word(word) for word in words]):
        for offset, word in enumerate(words[step.dest_start : step.dest_end]):
            if step.tag == "insert":  # it may be either neighbour's, so it counts against both
                owners = {
                    expected[index][1] for index in (step.src_start - 1, step.src_start) if 0 <= index < len(expected)
                }
            else:
                owners = {expected[step.src_start + offset][1]}
            for owner in owners:
                shares[owner] += word
    return [share.strip() for share in shares]


def packs_of(seconds: Sequence[float], gap_s: float, most_s: float) -> list[list[int]]:
    """The clips' indices, in groups that last up to `most_s` with a gap after each."""
    packs: list[list[int]] = []
    room_s = 0.0
    for index, length_s in enumerate(seconds):
        if length_s + gap_s > room_s:
            packs.append([])
            room_s = most_s
        packs[-1].append(index)
        room_s -= length_s + gap_s
    return packs


def _joined(project: Project, pack: Sequence[Row]) -> np.ndarray:
    sounds = (scale_to_rms(trim_silence(*load_sound(project, row["audio"], RATE)), 0.05) for row in pack)
    return np.concatenate([np.pad(sound, (0, round(_GAP_S * RATE))) for sound in sounds])
