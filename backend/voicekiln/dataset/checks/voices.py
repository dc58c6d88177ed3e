"""Whose voice each clip is in. `clips.voice` is its group's number, CONFIRMED, or NULL while it is unchecked."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from voicekiln import wording
from voicekiln.audio.cepstra import SPEECH_WITHIN_DB, speech_cepstra
from voicekiln.audio.levels import amplify, frame_levels_db, trim_silence
from voicekiln.dataset.checks.speaker_clusters import cluster
from voicekiln.dataset.clip_audio import is_intact, load_sound
from voicekiln.dataset.clips import Exclusion
from voicekiln.dataset.history import editing
from voicekiln.dataset.transcripts.whisper import RATE, Transcriber, checking_model
from voicekiln.errors import InputError
from voicekiln.progress import Progress
from voicekiln.project.project import Project

FEWEST_CLIPS = 6  # fewer do not show how much one voice varies
CONFIRMED = 0  # the user says that it is the main voice, whatever a check finds
_SAVE_EVERY = 50

Name = TypeVar("Name", int, str)


@dataclass(frozen=True)
class VoiceGroup(Generic[Name]):
    name: Name  # a speaker's, or a voice's number: 1 has the most speech
    clips: int
    seconds: float
    included_s: float
    example: str  # an audio file
    example_name: str

    @property
    def label(self) -> str:
        name = f"Voice {self.name}" if isinstance(self.name, int) else self.name
        return f"{name}: {wording.count(self.clips, 'clip')}, {wording.duration(self.seconds)}"

    @property
    def described(self) -> str:
        name = f"voice {self.name}" if isinstance(self.name, int) else self.name
        return f"{name} ({wording.count(self.clips, 'clip')}, such as {self.example_name})"


def voice_groups(project: Project) -> list[VoiceGroup[int]]:
    return groups_by(project, "voice")


def speaker_groups(project: Project) -> list[VoiceGroup[str]]:
    """By the names that the data gives."""
    return groups_by(project, "speaker")


def groups_by(project: Project, column: str) -> list[VoiceGroup[Any]]:
    condition, order = ("voice > 0", "voice") if column == "voice" else ("speaker IS NOT NULL", "total(seconds) DESC")
    # With one min(), SQLite takes the other plain columns from that row: a clip of a good length.
    rows = project.query(
        f"SELECT {column} AS who, count(*), total(seconds), total(seconds * (state = 'included')), audio, name, "
        f"min(abs(seconds - 6)) FROM current_clips WHERE {condition} GROUP BY {column} ORDER BY {order}"
    )
    return [VoiceGroup(*list(row.values())[:-1]) for row in rows]


def main_voice(project: Project) -> int | None:
    """The one with the most speech in use."""
    groups = voice_groups(project)
    return max(groups, key=lambda group: group.included_s).name if groups else None


def unchecked_clips(project: Project) -> int:
    sql = "SELECT count(*) AS clips FROM current_clips WHERE voice IS NULL AND state = 'included'"
    return project.query(sql)[0]["clips"]


def group_voices(project: Project, progress: Progress) -> int:
    """Give each clip the number of its voice, 1 for the one with the most speech. Returns how many there are."""
    rows = project.query("SELECT id, audio FROM current_clips WHERE voice IS NOT ? ORDER BY position", CONFIRMED)
    rows = [row for row in rows if is_intact(project, row["audio"])]  # tokenizing reports the others
    if len(rows) < FEWEST_CLIPS:
        progress.note(f"Voices are told apart from {FEWEST_CLIPS} clips on.")
        return 0
    files = [row["audio"] for row in rows]
    lengths = project.query(
        "SELECT audio, json_extract(measures, '$.sounding_s') AS seconds FROM sound_measures "
        "WHERE audio IN (SELECT audio FROM clips)"
    )
    sounding_s = {row["audio"]: row["seconds"] for row in lengths}
    seconds = np.array([sounding_s[audio] for audio in files])
    labels = cluster(_embeddings(project, files, progress), seconds).tolist()
    speech: Counter[int] = Counter()
    for label, length in zip(labels, seconds, strict=True):
        speech[label] += length
    numbers = {label: number for number, (label, _) in enumerate(speech.most_common(), 1)}
    with project.transaction() as db:
        updates = [(numbers[label], row["id"], CONFIRMED) for label, row in zip(labels, rows, strict=True)]
        db.conn.executemany("UPDATE clips SET voice = ? WHERE id = ? AND voice IS NOT ?", updates)
    return len(numbers)


def keep_voice(project: Project, name: int | str) -> int:
    """Use the clips of this voice, or of this named speaker, and no other's. Returns how many were excluded."""
    is_voice = isinstance(name, int)
    column, reason = ("voice", Exclusion.ANOTHER_VOICE) if is_voice else ("speaker", Exclusion.ANOTHER_SPEAKER)
    rows = project.query(f"SELECT id, {column} AS who, state, reason FROM current_clips WHERE who IS NOT NULL")
    if not any(row["who"] == name for row in rows):
        raise InputError(f'No clip is in voice {name}. Press "Check voices and text" again.')
    kept = {name, CONFIRMED} if name == main_voice(project) else {name}
    others = [row["id"] for row in rows if row["who"] not in kept and row["state"] == "included"]
    with editing(project, f"keeping only {'voice ' * is_voice}{name}") as edit:
        for clip_id in others:
            edit.change(clip_id, state="excluded", reason=reason)
        for row in rows:
            if row["who"] == name and row["reason"] == reason:
                edit.change(row["id"], state="included", reason=None)
    return len(others)


def voice_features(whisper: Transcriber, samples: np.ndarray) -> np.ndarray:
    """The means and spreads, over the speech, of the cepstrum and of Whisper's first features.

    The speaker encoder that scores likeness takes far too long to run before every training.
    """
    samples = amplify(trim_silence(samples, RATE, keep_s=0.1), 100)
    levels_db = frame_levels_db(samples, RATE)
    levels_db = levels_db[: len(levels_db) // 2 * 2].reshape(-1, 2).max(axis=1)
    speech = np.flatnonzero(levels_db > np.percentile(levels_db, 95) - SPEECH_WITHIN_DB)
    parts = whisper.front_end(samples)[speech], speech_cepstra(samples, RATE)
    return np.concatenate([np.r_[frames.mean(axis=0), np.log(frames.std(axis=0) + 1e-6)] for frames in parts])


def _embeddings(project: Project, audio_files: list[str], progress: Progress) -> np.ndarray:
    model = checking_model("tiny")
    stored = project.query("SELECT audio, features FROM sound_voices WHERE model = ?", model)
    known = {row["audio"]: row["features"] for row in stored}
    missing = [audio for audio in dict.fromkeys(audio_files) if audio not in known]
    whisper = None
    for start in range(0, len(missing), _SAVE_EVERY):
        whisper = whisper or Transcriber(model, progress)
        progress.update("Listening for voices", start, len(missing))
        rows = []
        for audio in missing[start : start + _SAVE_EVERY]:
            known[audio] = voice_features(whisper, load_sound(project, audio, RATE)[0]).astype(np.float32).tobytes()
            rows.append((audio, known[audio], model))
        with project.transaction() as db:
            db.conn.executemany("INSERT OR REPLACE INTO sound_voices VALUES (?, ?, ?)", rows)
    return np.array([np.frombuffer(known[audio], np.float32) for audio in audio_files])
