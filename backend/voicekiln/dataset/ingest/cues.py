"""Subtitles as clips. Cues break where a line is full and their times are rough, so cuts are moved to pauses."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from voicekiln.audio.activity import runs
from voicekiln.audio.levels import FRAME_S
from voicekiln.dataset.layouts.entries import Entry
from voicekiln.dataset.slicing import ALWAYS, SpeechSegment, cuts_in_pause, group, quiet_frames, quietest, seconds

_REACH = 50  # frames by which a cue's time may be wrong
_SHORTEST_PAUSE = 15
_SEPARATE = 70  # cues further apart may have unwritten sound between them
_SENTENCE_END = re.compile(r"[.!?…。！？][\"'”’»)]*$")


def merge_cues(cues: Sequence[Entry], levels_db: np.ndarray) -> list[Entry]:
    cues = sorted(cues, key=lambda cue: cue.start or 0)
    pauses = runs(quiet_frames(levels_db))
    pauses = pauses[(np.diff(pauses)[:, 0] >= _SHORTEST_PAUSE) | (pauses[:, 0] == 0) | (pauses[:, 1] == len(levels_db))]
    times = [(round((cue.start or 0) / FRAME_S), round((cue.end or 0) / FRAME_S)) for cue in cues]

    def edge(frame: int, side: int, least: int, most: int) -> int:
        """`side` is 0 for the end of a clip and 1 for a start."""
        pause = _pause_near(pauses, frame, frame, least, most)
        return cuts_in_pause(levels_db, *pause)[side] if pause else quietest(levels_db, frame - 20, frame + 20)

    segments: list[SpeechSegment] = []
    members: list[list[Entry]] = [[]]
    start = edge(times[0][0], 1, -1, sum(times[0]) // 2) if cues else 0
    for index, cue in enumerate(cues):
        members[-1].append(cue)
        middle, ends = max(start, sum(times[index]) // 2), times[index][1]
        if index + 1 == len(cues):
            segments.append(SpeechSegment(start, edge(ends, 0, middle, len(levels_db) + 1), ALWAYS))
            break
        begins, next_middle = times[index + 1][0], sum(times[index + 1]) // 2
        forced = cue.speaker != cues[index + 1].speaker
        ends = min(ends, begins)  # automatic captions stay up well into the next
        if begins - ends > _SEPARATE:
            cut, cost = (edge(ends, 0, middle, begins), edge(begins, 1, ends, next_middle)), ALWAYS
        elif pause := _pause_near(pauses, ends, begins, min(middle, ends - 20), next_middle):
            cut = cuts_in_pause(levels_db, *pause)
            cost = ALWAYS if forced else -1 if _SENTENCE_END.search(cue.text or "") else 30 / (pause[1] - pause[0])
        elif forced:
            cut, cost = (quietest(levels_db, ends - 20, begins + 20),) * 2, ALWAYS
        else:
            continue
        segments.append(SpeechSegment(start, cut[0], cost))
        members.append([])
        start = cut[1]
    return [
        _merged([cue for part in members[a:b] for cue in part], segments[a].start, segments[b - 1].end)
        for a, b in group(segments)
    ]


def _pause_near(pauses: np.ndarray, start: int, end: int, least: int, most: int) -> tuple[int, int] | None:
    """The likeliest pause within reach of these frames that reaches past `least` and starts before `most`."""
    first = np.searchsorted(pauses[:, 1], max(start - _REACH, least + 1))
    near = pauses[first : np.searchsorted(pauses[:, 0], min(end + _REACH, most))]
    if not len(near):
        return None
    distance = np.maximum(0, np.maximum(near[:, 0] - end, start - near[:, 1]))
    best = near[(np.minimum(near[:, 1] - near[:, 0], 60) - distance).argmax()]
    return int(best[0]), int(best[1])


def _merged(cues: list[Entry], start: int, end: int) -> Entry:
    sources = tuple(source for cue in cues for source in cue.sources)
    text = " ".join(cue.text or "" for cue in cues)
    return replace(
        cues[0], sources=sources, text=text, start=seconds(start), end=seconds(max(start, end)), is_cue=False
    )
