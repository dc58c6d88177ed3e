"""Trimming, loudness matching, noise reduction and enhancing. Each makes new files, so one undo takes it back."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from voicekiln import wording
from voicekiln.audio.encode import write_audio
from voicekiln.audio.levels import amplify, frame_levels_db, sounding_span, speech_level_db
from voicekiln.audio.spectra import fft_size_for
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Delivery
from voicekiln.dataset.clips import lasting_extras
from voicekiln.dataset.editing import editing, get_row
from voicekiln.dataset.enhancers import find_enhancer
from voicekiln.dataset.limits import MIN_CLIP_S
from voicekiln.dataset.sounds import load_sound, record_sounds, store_sound
from voicekiln.errors import InputError, suggestion
from voicekiln.files import fingerprint, remove
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.speaking.saying import convert, load

Step = Callable[[np.ndarray, int], np.ndarray]

SPEECH_LEVEL_DB = -23  # leaves room for the peaks of nearly all speech
KEPT_SILENCE_S = 0.2
NOISE_REMOVED = 0.85  # taking all of it leaves a watery sound, which a voice would learn
LABELS = {"denoise": "Reduce noise", "trim": "Trim silence", "loudness": "Match loudness"}


def trim(samples: np.ndarray, rate: int) -> np.ndarray:
    start, end = sounding_span(samples, rate)
    keep, least = round(KEPT_SILENCE_S * rate), int(np.ceil(MIN_CLIP_S * rate))
    start, end = max(0, start - keep), min(len(samples), end + keep)
    end = min(len(samples), max(end, start + least))
    start = max(0, min(start, end - least))
    return samples[start:end] if len(samples) - (end - start) > 0.05 * rate else samples


def match_loudness(samples: np.ndarray, rate: int) -> np.ndarray:
    change_db = SPEECH_LEVEL_DB - speech_level_db(frame_levels_db(samples, rate))
    return amplify(samples, 10 ** (change_db / 20)) if abs(change_db) > 0.2 else samples


def reduce_noise(samples: np.ndarray, rate: int) -> np.ndarray:
    """Gates what sounds like the clip's own quietest moments, so it suits steady noise such as hiss, hum and fans."""
    import noisereduce  # it imports torch

    size = fft_size_for(rate)
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    power = frames.var(axis=1)
    order = np.argsort(np.where(power > 0, power, np.inf))
    noise = frames[np.sort(order[: max(3, len(frames) // 8)])].ravel()
    cleaned = noisereduce.reduce_noise(
        samples,
        rate,
        stationary=True,
        y_noise=noise,
        prop_decrease=NOISE_REMOVED,
        n_fft=size,
        freq_mask_smooth_hz=100,
        time_mask_smooth_ms=30,
    )
    return np.nan_to_num(cleaned).astype(np.float32)


_STEPS: dict[str, Step] = {
    "denoise": reduce_noise,
    "trim": trim,
    "loudness": match_loudness,
}


def check_steps(steps: Sequence[str]) -> None:
    if not steps:
        raise InputError("Tick at least one way of cleaning.")
    if unknown := next((step for step in steps if step not in _STEPS), None):
        raise InputError(f'Unknown step "{unknown}". {suggestion(unknown, _STEPS)}')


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
        work[label] = lambda samples, rate: convert(model, Audio(samples, rate), Delivery()).samples
    return work | {LABELS[name].lower(): step for name, step in _STEPS.items() if name in steps}


def _cleaned(project: Project, audio: str, work: dict[str, Step]) -> tuple[np.ndarray, int]:
    samples, rate = load_sound(project, audio)
    for step in work.values():
        samples = step(samples, rate)
    return samples, rate
