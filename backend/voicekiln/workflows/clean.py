"""The jobs that clean clips. Each makes new files, so one undo takes it back."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from voicekiln import wording
from voicekiln.audio.encode import write_audio
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import CLEANS, SynthesisOptions
from voicekiln.contract.registry import all_recipes
from voicekiln.dataset.cleaning import LABELS, STEPS, Step, check_steps
from voicekiln.dataset.clip_audio import load_sound, record_sounds, store_sound
from voicekiln.dataset.clips import lasting_extras
from voicekiln.dataset.editor.edits import get_row
from voicekiln.dataset.history import editing
from voicekiln.errors import InputError
from voicekiln.files import fingerprint, remove
from voicekiln.library.projects import Library
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.runs.records import list_runs
from voicekiln.speaking.synthesize import convert, load
from voicekiln.speaking.voices import NamedVoice, voices_of


def clean_clips(
    project: Project,
    progress: Progress,
    steps: Sequence[str],
    clip_ids: Sequence[int] | None = None,
    enhancer: str | None = None,
) -> dict[str, Any]:
    """Without `clip_ids`, all included clips. Nothing changes until all are done."""
    work = _work(project, progress, steps, enhancer)
    chosen = None if clip_ids is None else set(clip_ids)
    rows = project.query("SELECT id, audio, state FROM current_clips ORDER BY position")
    rows = [row for row in rows if (row["state"] == "included" if chosen is None else row["id"] in chosen)]
    cleaned = {
        row["id"]: (row["audio"], store_sound(project, *_cleaned(project, row["audio"], work)))
        for row in progress.each("Cleaning clips", rows)
    }
    with editing(project, f"cleaning ({', '.join(work)})") as edit:
        now = {row["id"]: row for row in edit.db.query("SELECT id, audio, extras FROM current_clips")}
        for clip_id, (audio, sound) in cleaned.items():
            if clip_id in now and now[clip_id]["audio"] == audio != sound.audio:  # and not edited meanwhile
                record_sounds(edit.db, [sound])
                edit.db.execute(
                    "INSERT OR IGNORE INTO sound_words SELECT ?, text, confidence, model, language, sounds_like "
                    "FROM sound_words WHERE audio = ?",
                    [sound.audio, audio],
                )
                extras = lasting_extras(now[clip_id]["extras"])
                edit.change(clip_id, audio=sound.audio, seconds=sound.seconds, extras=extras)
    progress.note(f"Changed {len(edit.before):,} of {wording.count(len(rows), 'clip')}. Undo takes it back.")
    return {"changed": len(edit.before)}


def try_cleaning(
    project: Project, progress: Progress, steps: Sequence[str], clip_id: int, enhancer: str | None = None
) -> dict[str, Any]:
    """One clip before and after, to listen to. The clip stays as it is."""
    work = _work(project, progress, steps, enhancer)
    row = get_row(project, clip_id)
    progress.update(f"Cleaning {row['name']}")
    samples, rate = _cleaned(project, row["audio"], work)
    remove(project.path("clips/trial"))
    after = f"clips/trial/{fingerprint(row['audio'], list(work))}.wav"
    write_audio(project.path(after), samples, rate)
    return {"name": row["name"], "before": row["audio"], "after": after}


def _work(project: Project, progress: Progress, steps: Sequence[str], enhancer: str | None) -> dict[str, Step]:
    """In order, by what the user knows each as."""
    work: dict[str, Step] = {}
    if enhancer is None or steps:
        check_steps(steps)
    if enhancer is not None:
        named = find_enhancer(project, enhancer)
        model = load(named, progress)
        label = f"the enhancer {named.run.id} of {named.run.project.name}"
        work[label] = lambda samples, rate: convert(model, Audio(samples, rate), SynthesisOptions()).samples
    return work | {LABELS[name].lower(): step for name, step in STEPS.items() if name in steps}


def _cleaned(project: Project, audio: str, work: dict[str, Step]) -> tuple[np.ndarray, int]:
    samples, rate = load_sound(project, audio)
    for step in work.values():
        samples = step(samples, rate)
    return samples, rate


def enhancers_in(project: Project) -> dict[str, NamedVoice]:
    """By "project/run": each run's export, or else its latest checkpoint. The newest first."""
    able = {name for name, recipe in all_recipes().items() if recipe.kind == CLEANS}
    offered = {run.id: voices_of(run) for run in list_runs(project) if run.recipe in able}
    return {f"{project.name}/{run_id}": voices[0] for run_id, voices in offered.items() if voices}


def enhancers_for(project: Project) -> dict[str, NamedVoice]:
    library, found = Library(project.folder.parent), enhancers_in(project)
    for name in library.names():
        with suppress(InputError):  # a damaged or newer project must not hide the others
            found |= enhancers_in(library.open(name))
    return found


def find_enhancer(project: Project, name: str) -> NamedVoice:
    """An empty name stands for the first on offer."""
    offered = enhancers_for(project)
    if not offered:
        raise InputError(
            'There is no enhancer yet. Train one on clean speech, in any project, with the recipe "Enhancer".'
        )
    if name and name not in offered:
        raise InputError(f'The enhancer "{name}" has been deleted or renamed. Choose another one.')
    return offered[name or next(iter(offered))]
