"""Whose voice each clip is in. `clips.voice` is its group's number, CONFIRMED, or NULL while it is unchecked."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from voicekiln.audio.levels import trim_silence
from voicekiln.dataset.checks.speaker_clusters import cluster
from voicekiln.dataset.clip_audio import load_sound
from voicekiln.dataset.history import editing
from voicekiln.errors import InputError
from voicekiln.progress import Progress
from voicekiln.project.project import Project

RATE = 16000
EMBEDDED_S = 4  # of each clip
FEWEST_CLIPS = 6  # fewer do not show how much one voice varies
CONFIRMED = 0  # the user says that it is the main voice, whatever a check finds
ANOTHER_VOICE = "it is in another voice than the one that was kept"
_SAVE_EVERY = 20


@dataclass(frozen=True)
class VoiceGroup:
    number: int  # 1 has the most speech
    clips: int
    seconds: float
    included_s: float
    example: str  # an audio file


def voice_groups(project: Project) -> list[VoiceGroup]:
    # With one min(), SQLite takes the other plain columns from that row: a clip of a good length.
    rows = project.query(
        "SELECT voice, count(*) AS clips, total(seconds) AS seconds, total(seconds * (state = 'included')) AS used, "
        "audio, min(abs(seconds - 6)) FROM current_clips WHERE voice > 0 GROUP BY voice ORDER BY voice"
    )
    return [VoiceGroup(row["voice"], row["clips"], row["seconds"], row["used"], row["audio"]) for row in rows]


def main_voice(project: Project) -> int | None:
    """The one with the most speech in use."""
    groups = voice_groups(project)
    return max(groups, key=lambda group: group.included_s).number if groups else None


def unchecked_clips(project: Project) -> int:
    sql = "SELECT count(*) AS clips FROM current_clips WHERE voice IS NULL AND state = 'included'"
    return project.query(sql)[0]["clips"]


def group_voices(project: Project, progress: Progress) -> int:
    """Give each clip the number of its voice, 1 for the one with the most speech. Returns how many there are."""
    rows = project.query("SELECT id, audio FROM current_clips WHERE voice IS NOT ? ORDER BY position", CONFIRMED)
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
    labels = cluster(_embeddings(project, files, progress), np.minimum(seconds, EMBEDDED_S)).tolist()
    speech: Counter[int] = Counter()
    for label, length in zip(labels, seconds, strict=True):
        speech[label] += length
    numbers = {label: number for number, (label, _) in enumerate(speech.most_common(), 1)}
    with project.transaction() as db:
        updates = [(numbers[label], row["id"], CONFIRMED) for label, row in zip(labels, rows, strict=True)]
        db.conn.executemany("UPDATE clips SET voice = ? WHERE id = ? AND voice IS NOT ?", updates)
    return len(numbers)


def keep_voice(project: Project, voice: int) -> int:
    """Use this voice's clips and no other's. Returns how many were excluded."""
    rows = project.query("SELECT id, voice, state, reason FROM current_clips WHERE voice IS NOT NULL")
    if not any(row["voice"] == voice for row in rows):
        raise InputError(f'No clip is in voice {voice}. Press "Check voices and text" again.')
    kept = {voice, CONFIRMED} if voice == main_voice(project) else {voice}
    others = [row["id"] for row in rows if row["voice"] not in kept and row["state"] == "included"]
    with editing(project, f"keeping only voice {voice}") as edit:
        for clip_id in others:
            edit.change(clip_id, state="excluded", reason=ANOTHER_VOICE)
        for row in rows:
            if row["voice"] == voice and row["reason"] == ANOTHER_VOICE:
                edit.change(row["id"], state="included", reason=None)
    return len(others)


def embedded_part(samples: np.ndarray) -> np.ndarray:
    return trim_silence(samples, RATE, keep_s=0.05)[: EMBEDDED_S * RATE]


def _embeddings(project: Project, audio_files: list[str], progress: Progress) -> np.ndarray:
    from voicekiln.devices import choose_device
    from voicekiln.pretrained.speaker_encoder import load_speaker_encoder

    progress.update("Loading the speaker model")
    encoder = load_speaker_encoder(progress, choose_device("auto"))
    stored = project.query("SELECT audio, features FROM sound_voices WHERE model = ?", encoder.description)
    known = {row["audio"]: row["features"] for row in stored}
    missing = [audio for audio in dict.fromkeys(audio_files) if audio not in known]
    for start in range(0, len(missing), _SAVE_EVERY):
        progress.update("Listening for voices", start, len(missing))
        rows = []
        for audio in missing[start : start + _SAVE_EVERY]:
            samples = embedded_part(load_sound(project, audio, RATE)[0])
            known[audio] = encoder.embed(samples).astype(np.float32).tobytes()
            rows.append((audio, known[audio], encoder.description))
        with project.transaction() as db:
            db.conn.executemany("INSERT OR REPLACE INTO sound_voices VALUES (?, ?, ?)", rows)
    return np.array([np.frombuffer(known[audio], np.float32) for audio in audio_files])
