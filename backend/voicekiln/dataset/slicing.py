"""Choosing where to cut a long recording. All positions here are 10 ms frames, apart from those named in seconds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voicekiln.audio.activity import Activity, runs
from voicekiln.audio.levels import FRAME_S, speech_level_db
from voicekiln.dataset.limits import MAX_CLIP_S, MIN_CLIP_S

SHORTEST_WANTED_S, LONGEST_WANTED_S = 2.0, 12.0
ALWAYS = -1000.0  # the cost of a cut that must be made
_SENTENCE_PAUSE_S = 0.6  # a longer pause invites a cut; a shorter one is cut only to keep clips short
_LONGEST_INNER_PAUSE_S = 1.2
_SHORTEST_SILENCE = 18  # the closure of a p, t or k is silent too, for up to about 150 ms
_SHORTEST_SPEECH = 12
_SHORTEST_WORD = 20  # Silero fires briefly at any sudden sound
_AFTER_SPEECH, _BEFORE_SPEECH = (12, 35), (8, 28)  # the least and most pause that a clip keeps


@dataclass(frozen=True)
class SpeechSegment:
    """Speech between two pauses, with some of each, and what a cut after it costs."""

    start: int
    end: int
    cut_cost: float


def slice_at_pauses(activity: Activity, start_s: float = 0, end_s: float | None = None) -> list[tuple[float, float]]:
    """The start and end in seconds of each clip. Speech with no pause in it stays whole, however long."""
    assert activity.speech is not None
    first, last = round(start_s / FRAME_S), round((end_s or activity.seconds) / FRAME_S)
    levels_db = activity.levels_db[first:last]
    segments = _speech_segments(levels_db, _speech_runs(levels_db, activity.speech[first:last]))
    spans = [(segments[a].start, segments[b - 1].end) for a, b in group(segments)]
    return [(seconds(first + a), seconds(first + b)) for a, b in _lengthened(spans, len(levels_db))]


def seconds(frame: int) -> float:
    return round(frame * FRAME_S, 2)


def group(segments: Sequence[SpeechSegment]) -> list[tuple[int, int]]:
    """The index ranges that make the best clips: the cheapest cuts that give lengths in the wanted range."""
    best: list[tuple[float, int]] = [(0.0, 0)]  # for the first n segments: their cost, and where their last clip starts
    for end, last in enumerate(segments, 1):
        options: list[tuple[float, int]] = []
        for start in range(end - 1, -1, -1):
            length_s = (last.end - segments[start].start) * FRAME_S
            if options and (length_s > MAX_CLIP_S - 0.2 or segments[start].cut_cost == ALWAYS):
                break
            options.append((best[start][0] + _length_cost(length_s) + last.cut_cost, start))
        best.append(min(options))
    groups, end = [], len(segments)
    while end:
        groups.append((best[end][1], end))
        end = best[end][1]
    return groups[::-1]


def pause_cost(pause_frames: int) -> float:
    length_s = max(pause_frames, 1) * FRAME_S
    return ALWAYS if length_s > _LONGEST_INNER_PAUSE_S else 1.5 * math.log(_SENTENCE_PAUSE_S / length_s)


def cuts_in_pause(levels_db: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """Where the clip before this pause ends, and where the one after it starts."""
    if start > 0 and end < len(levels_db) and end - start <= _AFTER_SPEECH[1] + _BEFORE_SPEECH[1]:
        margin = (end - start) // 5
        cut = quietest(levels_db, start + margin, end - margin)
        return cut, cut
    before = quietest(levels_db, min(start + _AFTER_SPEECH[0], end), min(start + _AFTER_SPEECH[1], end))
    after = quietest(levels_db, max(end - _BEFORE_SPEECH[1], start), max(end - _BEFORE_SPEECH[0], start))
    return before, after


def quietest(levels_db: np.ndarray, start: int, end: int) -> int:
    """The middle of the quietest 60 ms."""
    start, end = max(0, min(start, len(levels_db))), max(0, min(end, len(levels_db)))
    if end <= start:
        return start
    around = levels_db[np.clip(np.arange(start - 3, end + 3), 0, len(levels_db) - 1)]
    return start + int(np.convolve(10 ** (around / 10), np.ones(6), "valid").argmin())


def quiet_frames(levels_db: np.ndarray) -> np.ndarray:
    """Judged half a minute at a time, since a long recording's level and background drift."""
    quiet = np.zeros(len(levels_db), bool)
    step = 3000
    for start in range(0, len(levels_db), step):
        around = levels_db[max(0, start - step // 2) : start + step * 3 // 2]
        speech_db = speech_level_db(around)
        threshold = min(max(speech_db - 35, float(np.percentile(around, 5)) + 8), speech_db - 10)
        quiet[start : start + step] = levels_db[start : start + step] < max(threshold, -85)
    return quiet


def _speech_runs(levels_db: np.ndarray, speech: np.ndarray) -> list[tuple[int, int]]:
    """Silero's VAD tells speech from noise, while the level finds the short pauses that it misses."""
    quiet = quiet_frames(levels_db)
    spoken = np.zeros(len(speech), bool)
    for start, end in runs(speech > 0.25):
        spoken[start:end] = speech[start:end].max() > 0.5 and end - start >= _SHORTEST_WORD
    for start, end in runs(~spoken):  # a short VAD dropout within loud sound is no pause
        spoken[start:end] = end - start < 30 and quiet[max(0, start - 5) : end].sum() < 8
    silent = np.zeros(len(quiet), bool)
    for start, end in runs(quiet):
        silent[start:end] = end - start >= _SHORTEST_SILENCE
    for start, end in runs(~silent):
        # Silero drops out on drawn-out vowels and laughter. A phrase between two real silences is kept whole.
        if (end - start) * FRAME_S <= LONGEST_WANTED_S and spoken[start:end].mean() > 0.25:
            phrase_db = levels_db[start:end]
            loud = start + np.flatnonzero(phrase_db > speech_level_db(phrase_db[spoken[start:end]]) - 12)
            spoken[loud[0] : loud[-1] + 1] = True
    spoken &= ~silent
    found = runs(spoken)
    # What is left of Silero's run on the far side of a silence is its hangover, not speech.
    return [(int(a), int(b)) for a, b in found if b - a >= _SHORTEST_SPEECH or (~quiet[a:b]).sum() > 6]


def _speech_segments(levels_db: np.ndarray, speech: list[tuple[int, int]]) -> list[SpeechSegment]:
    edges = [0, *(edge for run in speech for edge in run), len(levels_db)]
    pauses = list(zip(edges[::2], edges[1::2], strict=True))
    cuts = [cuts_in_pause(levels_db, start, end) for start, end in pauses]
    return [
        SpeechSegment(cuts[index][1], cuts[index + 1][0], pause_cost(pauses[index + 1][1] - pauses[index + 1][0]))
        for index in range(len(speech))
    ]


def _length_cost(length_s: float) -> float:
    if length_s < SHORTEST_WANTED_S:
        return 1.5 + 4 * (SHORTEST_WANTED_S - length_s)
    return 4 + 2 * (length_s - LONGEST_WANTED_S) if length_s > LONGEST_WANTED_S else 0


def _lengthened(spans: list[tuple[int, int]], total: int) -> list[tuple[int, int]]:
    """A lone word takes more of the pause after it, rather than be lost as too short."""
    least = round(MIN_CLIP_S / FRAME_S) + 2
    limits = [start for start, _ in spans[1:]] + [total]
    return [(a, max(b, min(a + least, limit))) for (a, b), limit in zip(spans, limits, strict=False)]
