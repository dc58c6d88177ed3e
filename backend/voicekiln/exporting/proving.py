"""Making an export speak before it is called done."""

import logging

import numpy as np

from voicekiln.audio.levels import rms
from voicekiln.errors import InputError, Stopped
from voicekiln.exporting.records import Proof
from voicekiln.progress import Progress
from voicekiln.recipes.recipe import Audio, Delivery, Voice
from voicekiln.runs.records import Run
from voicekiln.scoring.assessing import as_heard
from voicekiln.scoring.sentences import unseen_sentences

POOR_TRANSCRIPT = 0.4  # of the words; one sentence is too few for a finer judgement
SILENT_RMS = 1e-4

log = logging.getLogger("voicekiln")


def make_it_speak(run: Run, voice: Voice) -> tuple[str, Audio]:
    """The first test sentence that the voice can read, and its sound."""
    refusal = InputError("The run has no transcript to try it on.")
    trained = [clip.text for clip in run.snapshot()["train"][:3] if clip.text]
    for text in [sentence.text for sentence in unseen_sentences(run)] + trained:
        try:
            audio = voice.speak(text, Delivery(seed=0))
        except InputError as error:
            refusal = error
            continue
        if not len(audio.samples) or not np.isfinite(audio.samples).all():
            raise InputError("Its sound is invalid, so its weights are damaged.")
        return text, audio
    raise refusal


def judge_speech(run: Run, text: str, audio: Audio, progress: Progress, device: str, *, transcribe: bool) -> Proof:
    """Whatever goes wrong here is only a warning: the files have loaded and spoken."""
    seconds = len(audio.samples) / audio.rate
    if rms(audio.samples) < SILENT_RMS:
        return Proof(text, seconds, warning="The exported voice is silent. Export another checkpoint, or train again.")
    if not transcribe:
        return Proof(text, seconds)
    try:
        from voicekiln.scoring.intelligibility import Listener

        progress.update("Checking the export: transcribing what it said")
        listener = Listener(run.language, progress, device)
        heard = listener.hear([as_heard(*audio)])[0]
        poor = listener.error_rate(text, heard) > POOR_TRANSCRIPT
    except Stopped:
        raise
    except Exception as error:
        log.warning("Transcribing the export failed: %s", error)
        return Proof(text, seconds, warning="The export loads and speaks, but Whisper was not available to check it.")
    warning = f'The export loads, but is hard to understand: "{text}" was heard as "{heard}". Listen before you use it.'
    return Proof(text, seconds, heard, warning if poor else None)
