"""The editor's changes. Each is saved at once and can be undone, since no audio file is ever changed."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from voicekiln import wording
from voicekiln.audio.activity import runs
from voicekiln.audio.levels import FRAME_S, frame_length, frame_levels_db
from voicekiln.dataset.checks.voices import CONFIRMED, main_voice
from voicekiln.dataset.clip_audio import Sound, load_sound, record_sounds, store_sound
from voicekiln.dataset.clips import Exclusion, lasting_extras
from voicekiln.dataset.history import DELETED, Edit, Row, current_row, editing
from voicekiln.dataset.ingest.store import insert_clip
from voicekiln.dataset.limits import MAX_CLIP_S, MAX_LINE_CHARACTERS, MIN_CLIP_S
from voicekiln.dataset.slicing import quiet_frames, quietest
from voicekiln.dataset.text import written_words
from voicekiln.errors import InputError
from voicekiln.project.project import Project
from voicekiln.text.characters import tidy_text

_SPLIT_REACH_S = 0.15
_INHERITED = ("take", "speaker", "split", "state", "reason", "voice")


def get_row(project: Project, clip_id: int) -> Row:
    with project.connect() as db:
        return current_row(db, clip_id)


def set_text(project: Project, clip_id: int, text: str) -> None:
    """An emptied text is left for Whisper to write."""
    if len(text) > MAX_LINE_CHARACTERS:
        raise InputError(f"A clip's text can have {MAX_LINE_CHARACTERS:,} characters at most.")
    with editing(project, f"the text of {get_row(project, clip_id)['name']}") as edit:
        change_text(edit, clip_id, tidy_text(text))


def restore_text(project: Project, clip_id: int, text: str, *, audio: str, was: str) -> str | None:
    """Save a text that was typed earlier, unless the clip has changed since. Returns its name if it was saved."""
    sql = "SELECT name FROM current_clips WHERE id = ? AND audio = ? AND coalesce(text, '') = ?"
    if not (rows := project.query(sql, clip_id, audio, was)):
        return None
    set_text(project, clip_id, text)
    return rows[0]["name"]


def change_text(edit: Edit, clip_id: int, text: str | None) -> None:
    edit.change(clip_id, text=text, text_by="user" if text else None)
    if text and current_row(edit.db, clip_id)["reason"] in (Exclusion.NO_WORDS, Exclusion.WRONG_TEXT):
        edit.change(clip_id, state="included", reason=None)


def set_included(project: Project, clip_ids: Sequence[int], included: bool, reason: str | None = None) -> None:
    with editing(project, f"{'including' if included else 'excluding'} {_named(project, clip_ids)}") as edit:
        for clip_id in clip_ids:
            edit.change(clip_id, state="included" if included else "excluded", reason=None if included else reason)


def use_clip(project: Project, clip_id: int) -> None:
    """Include one clip that the user has judged, which settles that it is in the right voice."""
    row = get_row(project, clip_id)
    doubted = row["voice"] not in (None, main_voice(project))
    with editing(project, f"using {row['name']}") as edit:
        edit.change(clip_id, state="included", reason=None, voice=CONFIRMED if doubted else row["voice"])


def delete_clips(project: Project, clip_ids: Sequence[int]) -> None:
    """Undo brings them back, until `workflows/erase.py` has erased them."""
    with editing(project, f"deleting {_named(project, clip_ids)}") as edit:
        for clip_id in clip_ids:
            edit.change(clip_id, **DELETED)


def split_clip(project: Project, clip_id: int, at_s: float | None = None) -> tuple[int, int]:
    """Cut at the quietest point near `at_s`, or else in the longest pause. A | in the text marks where it divides."""
    row = get_row(project, clip_id)
    samples, rate = load_sound(project, row["audio"])
    levels_db = frame_levels_db(samples, rate)
    text = row["text"] or ""
    marked = text.count("|") == 1
    frame = _split_frame(levels_db, at_s, text.index("|") / len(text) if marked else None)
    cut = frame * frame_length(rate)
    if min(cut, len(samples) - cut) < MIN_CLIP_S * rate:
        raise InputError(f"Each part needs {MIN_CLIP_S:g} s or more, and {row['name']} lasts {row['seconds']:.1f} s.")
    spoken = ~quiet_frames(levels_db)
    texts = text.split("|") if marked else _divide(text, spoken[:frame].sum() / max(spoken.sum(), 1))
    sounds = [store_sound(project, part, rate) for part in (samples[:cut], samples[cut:])]
    with editing(project, f"splitting {row['name']}") as edit:
        _replace(edit, row)
        after = edit.db.execute("SELECT min(position) FROM clips WHERE position > ?", [row["position"]]).fetchone()[0]
        positions = row["position"], (row["position"] + (after or row["position"] + 1)) / 2
        first, second = (
            _add(
                edit,
                row,
                sound,
                name=f"{row['name']}{letter}",
                position=position,
                text=tidy_text(part),
                text_by=tidy_text(part) and ("user" if marked else "guess"),
            )
            for sound, letter, position, part in zip(sounds, "ab", positions, texts, strict=True)
        )
    return first, second


def merge_clips(project: Project, clip_ids: Sequence[int]) -> int:
    """Join clips in the order of the list."""
    rows = sorted((get_row(project, clip_id) for clip_id in set(clip_ids)), key=lambda row: row["position"])
    if len(rows) < 2:
        raise InputError("Merging needs two clips or more.")
    if (seconds := sum(row["seconds"] for row in rows)) > MAX_CLIP_S:
        raise InputError(f"Together they last {seconds:.1f} s, and a clip can last {MAX_CLIP_S:g} s at most.")
    if len({row["speaker"] for row in rows} - {None}) > 1:
        raise InputError("These clips are by different speakers, so they cannot be one clip.")
    if len({row["state"] for row in rows}) > 1:
        raise InputError("One of these clips is excluded. Include it first, or leave them apart.")
    if len({bool(row["text"]) for row in rows}) > 1:
        raise InputError("One of these clips has no text. Type or transcribe it first.")
    voice = _common_voice(project, rows)
    first, rate = load_sound(project, rows[0]["audio"])
    samples = np.concatenate([first, *(load_sound(project, row["audio"], rate)[0] for row in rows[1:])])
    sound = store_sound(project, samples, rate)
    text = tidy_text(" ".join(row["text"] or "" for row in rows))
    with editing(project, f"merging {' and '.join(row['name'] for row in rows)}") as edit:
        for row in rows:
            _replace(edit, row)
        name, position = f"{rows[0]['name']}+", rows[0]["position"]
        return _add(edit, rows[0], sound, name=name, position=position, text=text, text_by=text and "user", voice=voice)


def merge_with_next(project: Project, clip_id: int, listed: Collection[int] | None = None) -> int:
    """`listed` has the ids of the clips that the user can see."""
    row = get_row(project, clip_id)
    sql = "SELECT id, name FROM current_clips WHERE position > ? ORDER BY position LIMIT 1"
    if not (following := next(iter(project.query(sql, row["position"])), None)):
        raise InputError("This is the last clip, so there is none to merge it with.")
    if listed is not None and following["id"] not in listed:
        raise InputError(
            f"The clip after {row['name']} is {following['name']}, which is not listed. "
            'Clear Search and show "All, in order" to merge them.'
        )
    return merge_clips(project, [clip_id, following["id"]])


def _named(project: Project, clip_ids: Sequence[int]) -> str:
    return get_row(project, clip_ids[0])["name"] if len(clip_ids) == 1 else wording.count(len(clip_ids), "clip")


def _common_voice(project: Project, rows: list[Row]) -> int | None:
    """A check hears only a clip's beginning, so it would not find a stranger who has been merged in."""
    voices = {row["voice"] for row in rows}
    if len(voices) == 1:
        return voices.pop()
    if None in voices:
        raise InputError('One of these clips came after the voice check. Press "Check voices and text" first.')
    if voices != {CONFIRMED, main_voice(project)}:
        raise InputError('These clips seem to be in different voices. If they are not, press "It is the same voice".')
    return CONFIRMED


def _add(edit: Edit, parent: Row, sound: Sound, **columns: Any) -> int:
    record_sounds(edit.db, [sound])
    inherited = {name: parent[name] for name in _INHERITED} | {"extras": lasting_extras(parent["extras"])}
    clip_id = insert_clip(edit.db, inherited | {"audio": sound.audio, "seconds": sound.seconds} | columns)
    edit.before[clip_id] = {"state": "replaced"}
    return clip_id


def _replace(edit: Edit, row: Row) -> None:
    now = current_row(edit.db, row["id"])
    if (now["audio"], now["text"]) != (row["audio"], row["text"]):
        raise InputError(f"{row['name']} changed meanwhile. Try again.")
    edit.change(row["id"], state="replaced")


def _split_frame(levels_db: np.ndarray, at_s: float | None, share: float | None) -> int:
    least = round(MIN_CLIP_S / FRAME_S) + 1
    if at_s:
        return quietest(levels_db, *(round((at_s + side * _SPLIT_REACH_S) / FRAME_S) for side in (-1, 1)))
    quiet = quiet_frames(levels_db)
    pauses = [(max(a, least), min(b, len(quiet) - least), b - a) for a, b in runs(quiet) if a > 0 and b < len(quiet)]
    pauses = [pause for pause in pauses if pause[0] < pause[1] and pause[2] >= 8]
    if not pauses:
        raise InputError(
            f"There is no pause at least {MIN_CLIP_S:g} s from both ends. Play the clip, pause where it should be cut, "
            "and split it again."
        )
    before = np.cumsum(~quiet) / max((~quiet).sum(), 1)
    start, end, _ = max(
        pauses, key=lambda p: p[2] if share is None else min(p[2], 30) - 200 * abs(before[p[0]] - share)
    )
    return quietest(levels_db, start + (end - start) // 4, end - (end - start) // 4)


def _divide(text: str, share: float) -> list[str]:
    """Where about this share of the text has been said, at punctuation if any is near."""
    words = written_words(text)

    def distance(count: int) -> float:
        marked = re.search(r"[,;:.!?…。，]\W*$", words[count - 1])
        return abs(len("".join(words[:count])) / len(text) - share) - 0.12 * bool(marked)

    count = min(range(1, len(words)), key=distance, default=len(words))
    return ["".join(words[:count]), "".join(words[count:])]
