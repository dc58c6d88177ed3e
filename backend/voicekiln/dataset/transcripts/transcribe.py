"""Giving a project's clips their text. What Whisper hears is saved batch by batch, so a stop loses nothing."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any

from voicekiln import wording
from voicekiln.dataset.clip_audio import load_sound
from voicekiln.dataset.clips import Exclusion
from voicekiln.dataset.import_options import DEFAULT_WHISPER
from voicekiln.dataset.transcripts.script_alignment import match_script
from voicekiln.dataset.transcripts.whisper import (
    BATCH_SIZE,
    Heard,
    Transcriber,
    default_model,
    model_name,
    whisper_language,
)
from voicekiln.progress import Progress
from voicekiln.project.project import Project

DETECT = "auto"
_UNTOUCHED = "(text_by IS NULL OR text_by IN ('whisper', 'script'))"


class ClipTranscriber:
    """Whisper for one project, loaded only if something is not yet heard."""

    def __init__(self, project: Project, progress: Progress, size: str | None, language: str | None) -> None:
        self.project, self.progress = project, progress
        self.language = whisper_language(language or project.language)
        self.model = model_name(size) if size else default_model(self.language)
        self._transcriber: Transcriber | None = None

    def load(self) -> Transcriber:
        from voicekiln.devices import choose_device

        self._transcriber = self._transcriber or Transcriber(self.model, self.progress, choose_device("auto"))
        return self._transcriber

    def unheard(self, audio_files: Sequence[str]) -> list[str]:
        sql = "SELECT audio FROM sound_words WHERE model = ? AND language = ?"
        heard = {row["audio"] for row in self.project.query(sql, self.model, self.language)}
        return [audio for audio in dict.fromkeys(audio_files) if audio not in heard]

    def listen(self, sounds: Sequence[Any]) -> list[Heard]:
        return self.load().transcribe(sounds, None if self.language == DETECT else self.language)

    def hear_each(self, audio_files: Sequence[str], activity: str) -> None:
        for start in range(0, len(audio_files), BATCH_SIZE):
            batch = audio_files[start : start + BATCH_SIZE]
            sounds = [load_sound(self.project, audio) for audio in batch]
            self.load()
            self.progress.update(activity, start, len(audio_files))
            self.save(dict(zip(batch, self.listen(sounds), strict=True)))

    def save(self, heard: dict[str, Heard]) -> None:
        rows = [(audio, h.text, h.confidence, self.model, self.language, h.language) for audio, h in heard.items()]
        with self.project.transaction() as db:
            db.conn.executemany("INSERT OR REPLACE INTO sound_words VALUES (?, ?, ?, ?, ?, ?)", rows)


def transcribe_clips(
    project: Project,
    progress: Progress,
    size: str | None = None,
    language: str | None = None,
    takes: Collection[str] | None = None,
) -> int:
    """Write the text of clips that have none, and return how many. Given text and the user's edits are never touched.

    Whisper's earlier work is redone only for a size or language that is named here, or if the project's has changed.
    """
    listener = ClipTranscriber(project, progress, size, language)
    rows = project.query(
        "SELECT c.id, c.audio, c.take, c.text, c.text_by, w.model, w.language FROM current_clips c "
        f"LEFT JOIN sound_words w USING (audio) WHERE {_UNTOUCHED} AND (state = 'included' OR reason = ?) "
        "ORDER BY position",
        Exclusion.NO_WORDS,
    )

    def is_outdated(row: dict[str, Any]) -> bool:
        if row["model"] is None or row["text_by"] is None:  # `hear_a_few` may have used a smaller model
            return row["text"] is None
        asked = (size and row["model"] != listener.model) or (language and row["language"] != listener.language)
        return bool(asked or (not language and row["language"] not in (listener.language, DETECT) and takes))

    rows = [row for row in rows if takes is None or row["take"] in takes]
    outdated = [row for row in rows if is_outdated(row)]
    wanted = [row["id"] for row in rows if row["text"] is None] + [row["id"] for row in outdated]
    try:
        listener.hear_each(listener.unheard([row["audio"] for row in outdated]), "Transcribing clips")
    finally:
        written = _write_texts(project, wanted)
    _note_other_language(project, listener, wanted)
    return written


def hear_a_few(project: Project, progress: Progress, size: str | None, takes: Collection[str]) -> None:
    """Enough of these takes' clips without text to tell their language, before all are written in the wrong one."""
    listener = ClipTranscriber(project, progress, size or DEFAULT_WHISPER, None)
    rows = project.query("SELECT audio, take FROM current_clips WHERE text IS NULL AND state = 'included'")
    unheard = listener.unheard([row["audio"] for row in rows if row["take"] in takes])
    listener.hear_each(unheard[:: len(unheard) // BATCH_SIZE + 1], "Listening for the language")


def _write_texts(project: Project, clip_ids: list[int]) -> int:
    if not clip_ids:
        return 0
    # All slices of a take are matched against its script together, as each one's place depends on its neighbours'.
    rows = project.query(
        "SELECT c.id, c.take, w.text FROM current_clips c JOIN sound_words w USING (audio) WHERE c.take IN "
        "(SELECT take FROM clips WHERE id IN (SELECT value FROM json_each(?))) ORDER BY c.take, c.position",
        json.dumps(clip_ids),
    )
    scripts = {row["key"]: row["text"] for row in project.query("SELECT key, text FROM takes WHERE sliced")}
    updates = []
    for take, grouped in groupby(rows, lambda row: row["take"]):
        clips = list(grouped)
        script = scripts.get(take)
        matches = match_script(script, [clip["text"] for clip in clips]) if script else [None] * len(clips)
        for clip, match in zip(clips, matches, strict=True):
            has_words = any(character.isalnum() for character in clip["text"])
            updates.append(
                (match or (clip["text"] if has_words else None), "script" if match else "whisper", clip["id"])
            )
    with project.transaction() as db:
        changed = db.conn.executemany(
            f"UPDATE clips SET text = ?1, text_by = ?2 WHERE id = ?3 AND {_UNTOUCHED} "
            "AND (text IS NOT ?1 OR text_by IS NOT ?2)",
            updates,
        ).rowcount
        wordless = "text_by = 'whisper' AND text IS NULL AND state = 'included'"
        db.execute(f"UPDATE clips SET state = 'excluded', reason = ? WHERE {wordless}", [Exclusion.NO_WORDS])
        regained = "state = 'excluded' AND reason = ? AND text IS NOT NULL"
        db.execute(f"UPDATE clips SET state = 'included', reason = NULL WHERE {regained}", [Exclusion.NO_WORDS])
    return changed


def _note_other_language(project: Project, listener: ClipTranscriber, clip_ids: list[int]) -> None:
    rows = project.query(
        "SELECT sounds_like FROM clips JOIN sound_words USING (audio) WHERE id IN (SELECT value FROM json_each(?))",
        json.dumps(clip_ids),
    )
    own = whisper_language(project.language)
    for language, clips in Counter(row["sounds_like"] for row in rows).most_common(1):
        if language != own:
            listener.progress.note(
                f'{wording.count(clips, "clip")} sound like the language "{language}", but the project\'s is "{own}". '
                'If they are, change Language in the Dataset tab, or "language" in project.json: '
                "a wrong language gives wrong text.",
                warning=True,
            )
