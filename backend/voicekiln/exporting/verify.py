"""Making an export do its work before it is called done."""

import logging
from dataclasses import replace

from voicekiln.audio.levels import rms
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Voice
from voicekiln.contract.registry import get_recipe
from voicekiln.errors import InputError, Stopped
from voicekiln.progress import Progress
from voicekiln.runs.exports import Proof
from voicekiln.runs.records import Run
from voicekiln.runs.test_sentences import Sentence, unseen_sentences
from voicekiln.scoring.evaluate import as_heard, attempt, nearness_db
from voicekiln.scoring.select_checkpoint import LEAST_GAIN_DB
from voicekiln.speaking.recordings import trial_input

POOR_TRANSCRIPT = 0.4  # of the words; one sentence is too few for a finer judgement
SILENT_RMS = 1e-4

log = logging.getLogger("voicekiln")


def prove(run: Run, voice: Voice, progress: Progress, device: str) -> Proof:
    """Raises InputError if the export cannot do its work at all. Doing it badly is a warning."""
    use = get_recipe(run.recipe).use
    trained = [Sentence(clip.text or "", clip.audio) for clip in run.snapshot()["train"][:3]]
    sentences = unseen_sentences(run) + trained
    if not use.gives_sound:
        given = trial_input(run, sentences[0], 0)
        found = voice.analyse(given)
        facts = " ".join(f"{name}: {value}." for name, value in found.facts.items())
        return Proof("", len(given.samples) / given.rate, warning=found.warning, outcome=facts)
    sentence, audio = _first_success(run, voice, sentences)
    if use.restores:
        return _judge_cleaning(run, sentence, audio)
    transcribe = bool(sentence.text and (run.settings["score"] or run.scores))
    proof = judge_speech(run, sentence.text, audio, progress, device, transcribe=transcribe)
    outcome = f"They re-spoke it in {proof.seconds:.1f} s{', which was not transcribed' * (proof.heard is None)}."
    return proof if use.takes_text else replace(proof, outcome=outcome)


def _first_success(run: Run, voice: Voice, sentences: list[Sentence]) -> tuple[Sentence, Audio]:
    refusal = InputError("The run has no clip to try it on.")
    for sentence in sentences:
        try:
            return sentence, attempt(run, voice, sentence, 0)
        except InputError as error:
            refusal = error
    raise refusal


def _judge_cleaning(run: Run, sentence: Sentence, audio: Audio) -> Proof:
    before, after = (nearness_db(run, sentence, sound) for sound in (trial_input(run, sentence, 0), audio))
    outcome = f"With synthetic noise added, its SI-SDR was {before:.1f} dB, and {after:.1f} dB after cleaning."
    warning = f"The export loads, but removes next to no noise ({before:.1f} dB to {after:.1f} dB). Train for longer."
    seconds = len(audio.samples) / audio.rate
    return Proof("", seconds, warning=warning if after - before < LEAST_GAIN_DB else None, outcome=outcome)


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
