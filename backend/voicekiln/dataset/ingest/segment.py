"""Segmenting entries into clips, or into rejections."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from voicekiln import wording
from voicekiln.audio.activity import Activity, runs, scan
from voicekiln.audio.decode import UnreadableAudio, read_blocks, stated_seconds
from voicekiln.audio.levels import FRAME_S, frame_levels_db, speech_level_db
from voicekiln.dataset.cleaning import without_offset
from voicekiln.dataset.files import File
from voicekiln.dataset.layouts.entries import Entry
from voicekiln.dataset.limits import MAX_CLIP_S, MAX_WORDS_IN_SHORT_CLIP, MIN_CLIP_S, MIN_UNTRANSCRIBED_S, MIN_WORD_S
from voicekiln.dataset.rejections import Kind, Rejection
from voicekiln.dataset.slicing import (
    ALWAYS,
    SpeechSegment,
    cuts_in_pause,
    group,
    quiet_frames,
    quietest,
    seconds,
    slice_at_pauses,
)
from voicekiln.dataset.text import plain_words
from voicekiln.progress import Progress

SILENT_BELOW_DB = -70
_NOTABLE_SOUND_S = 0.5  # dropping this much loud sound needs explaining; dropping a pause does not
_END_TOLERANCE_S = 0.5

Kept = TypeVar("Kept")
Blocks = Iterable[tuple[np.ndarray, int]]
Span = tuple[float, float]
_REACH = 50  # frames by which a cue's time may be wrong
_SHORTEST_PAUSE = 15
_SEPARATE = 70  # cues further apart may have unwritten sound between them
_SENTENCE_END = re.compile(r"[.!?…。！？][\"'”’»)]*$")


class Problem(NamedTuple):
    predicate: str  # the rest of a sentence about the sound
    kind: Kind


@dataclass(frozen=True)
class Piece(Generic[Kept]):
    seconds: float
    span: Span | None  # within the file, unless it is the whole of it
    kept: Kept | None = None


@dataclass
class Take(Generic[Kept]):
    """An entry and what came of it. One with no pieces has a rejection for each of its sources."""

    entry: Entry
    pieces: list[Piece[Kept]] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    sliced: bool = False

    def fail(self, reason: str, kind: Kind) -> "Take[Kept]":
        self.pieces = []
        self.rejections = [Rejection(source, reason, kind) for source in self.entry.sources]
        return self

    def reject_span(self, span: Span, reason: str, kind: Kind) -> None:
        source = f"{self.entry.audio.name} at {clock(span[0])} to {clock(span[1])}"
        self.rejections.append(Rejection(source, reason, kind))


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def by_file(entries: Iterable[Entry]) -> list[list[Entry]]:
    groups: dict[File, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(entry.audio, []).append(entry)
    return list(groups.values())


def segment_file(
    entries: Sequence[Entry], keep: Callable[[np.ndarray, int], Kept] | None, progress: Progress
) -> list[Take[Kept]]:
    """The takes of one file's entries. Without `keep` nothing is stored, and long takes are left unsliced."""
    file = entries[0].audio
    try:
        blocks = read_blocks(file.path)
        head = _head(blocks)
        rate = head[0][1]
        if len(entries) > 1 or entries[0].start is not None or _seconds(head) > MAX_CLIP_S:
            return _segment_long(entries, chain(head, blocks), keep, progress)
        take: Take[Kept] = Take(entries[0])
        samples = np.concatenate([block for block, _ in head])
        if problem := clip_problem(samples, rate, take.entry.text):
            return [take.fail(f"{file.base} {problem.predicate}", problem.kind)]
        take.pieces.append(Piece(len(samples) / rate, None, keep(samples, rate) if keep else None))
        return [take]
    except UnreadableAudio as error:
        return [Take[Kept](entry).fail(f"{file.base} {error.problem}", Kind.UNREADABLE_AUDIO) for entry in entries]


def clip_problem(samples: np.ndarray, rate: int, text: str | None = None) -> Problem | None:
    """What keeps this sound from being a clip. With this text: a word or two may last under a second."""
    if not text:
        least_s, what = MIN_UNTRANSCRIBED_S, "without a transcript"
    elif len(plain_words(text)) <= MAX_WORDS_IN_SHORT_CLIP:
        least_s, what = MIN_WORD_S, "of one word"
    else:
        least_s, what = MIN_CLIP_S, f"of over {MAX_WORDS_IN_SHORT_CLIP} words"
    if len(samples) < least_s * rate:
        advice = f"a clip {what} needs {least_s:g} s or more, so check that the recording is whole"
        return Problem(f"is too short ({len(samples) * 100 // rate / 100} s): {advice}", Kind.TOO_SHORT)
    return _silence(frame_levels_db(without_offset(samples), rate))


def _silence(levels_db: np.ndarray) -> Problem | None:
    silent = (levels_db > SILENT_BELOW_DB).sum() < 5
    return Problem("is silent: check the microphone, and record it again", Kind.SILENT) if silent else None


def _head(blocks: Iterator[tuple[np.ndarray, int]]) -> list[tuple[np.ndarray, int]]:
    head = []
    for block in blocks:
        head.append(block)
        if _seconds(head) > MAX_CLIP_S:
            break
    return head


def _seconds(blocks: Blocks) -> float:
    return sum(len(samples) / rate for samples, rate in blocks)


def _segment_long(
    entries: Sequence[Entry], blocks: Blocks, keep: Callable[[np.ndarray, int], Kept] | None, progress: Progress
) -> list[Take[Kept]]:
    file = entries[0].audio
    total_min = (stated_seconds(file.path) or 0) // 60

    def reporter(activity: str) -> Callable[[float], None]:
        return lambda done_s: (
            progress.update(f"{activity} {file.base}, minute by minute", done_s // 60, total_min) if total_min else None
        )

    may_slice = any(e.is_cue or e.end is None or e.end - (e.start or 0) > MAX_CLIP_S for e in entries)
    centred = ((without_offset(samples), rate) for samples, rate in blocks)
    activity = scan(centred, find_speech=may_slice and keep is not None, report=reporter("Finding the pauses in"))
    cues = [entry for entry in entries if entry.is_cue and (entry.start or 0) < activity.seconds]
    exact = [entry for entry in entries if not entry.is_cue or (entry.start or 0) >= activity.seconds]
    takes: list[Take[Kept]] = [Take(entry) for entry in exact + merge_cues(cues, activity.levels_db)]
    planned = sorted(((span, take) for take in takes for span in _plan(take, activity)), key=lambda pair: pair[0])
    report = reporter("Cutting")
    for (span, take), (samples, rate) in zip(planned, _cut(file, [span for span, _ in planned]), strict=True):
        report(span[0])
        if not (problem := clip_problem(samples, rate, None if take.sliced else take.entry.text)):
            take.pieces.append(Piece(len(samples) / rate, span, keep(samples, rate) if keep else None))
        elif take.sliced:
            take.reject_span(span, f"this stretch {problem.predicate}", problem.kind)
        else:
            take.fail(f"{file.base} from {clock(span[0])} {problem.predicate}", problem.kind)
    for take in takes:
        if take.sliced and not take.pieces:
            take.fail(
                f"{file.base} is over {MAX_CLIP_S:.0f} s long, and no speech with pauses to cut at was found in it",
                Kind.NO_SPEECH,
            )
        elif take.sliced and keep and len(take.pieces) == 1 and not take.rejections and _text_fits_clip(take):
            take.sliced = False  # only silence made it long, so its text is still its transcript
    return takes


def _text_fits_clip(take: Take[Kept]) -> bool:
    return len(take.entry.text or "") < take.pieces[0].seconds * 30


def _plan(take: Take[Kept], activity: Activity) -> list[Span]:
    """The spans to cut for this take. What needs no cutting is settled here."""
    entry = take.entry
    start, end = entry.start or 0, activity.seconds if entry.end is None else entry.end
    if start >= activity.seconds or end > activity.seconds + _END_TOLERANCE_S:
        take.fail(
            f"it lies beyond the end of {entry.audio.base}, at {clock(activity.seconds)}: correct its times",
            Kind.BAD_ROW,
        )
        return []
    end = min(end, activity.seconds)
    if end - start <= MAX_CLIP_S:
        return [(start, end)]
    if problem := _silence(_levels_db(activity, (start, end))):
        take.fail(f"{entry.audio.base} {problem.predicate}", problem.kind)
        return []
    take.sliced = True
    if activity.speech is None:
        take.pieces.append(Piece(end - start, None if entry.start is None else (start, end)))
        return []
    spans = slice_at_pauses(activity, start, end)
    edges = [start, *(edge for span in spans for edge in span), end]
    loud_db = speech_level_db(_levels_db(activity, (start, end))) - 15
    for gap in zip(edges[::2], edges[1::2], strict=True):
        if (_levels_db(activity, gap) > loud_db).sum() * FRAME_S >= _NOTABLE_SOUND_S:
            take.reject_span(gap, "no speech was found here", Kind.NO_SPEECH)
    for span in spans:
        if span[1] - span[0] > MAX_CLIP_S:
            take.reject_span(
                span, f"{wording.duration(span[1] - span[0])} go by with no pause to cut at", Kind.TOO_LONG
            )
    return [span for span in spans if span[1] - span[0] <= MAX_CLIP_S]


def _levels_db(activity: Activity, span: Span) -> np.ndarray:
    return activity.levels_db[round(span[0] / FRAME_S) : round(span[1] / FRAME_S)]


def _cut(file: File, spans: Sequence[Span]) -> Iterator[tuple[np.ndarray, int]]:
    """The sound of each span, in a second pass. The spans are in order of their starts, and may overlap."""
    blocks = read_blocks(file.path)
    held, offset, rate = np.zeros(0, np.float32), 0, 0  # `offset` samples came before those held
    for start, end in spans:
        while not rate or offset + len(held) < round(end * rate):
            if (block := next(blocks, None)) is None:
                break
            rate = block[1]
            done = min(len(held), max(0, round(start * rate) - offset))
            held, offset = np.concatenate([held[done:], block[0]]), offset + done
        yield held[round(start * rate) - offset : round(end * rate) - offset], rate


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
