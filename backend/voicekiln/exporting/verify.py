"""Making an export do its work before it is called done."""

import logging
from contextlib import suppress
from dataclasses import replace

from voicekiln.audio.distance import normalize_for_scoring
from voicekiln.audio.levels import rms
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import InferenceModel
from voicekiln.contract.registry import get_recipe
from voicekiln.errors import InputError, Stopped
from voicekiln.progress import Phase
from voicekiln.runs.exports import ExportCheck
from voicekiln.runs.records import Run
from voicekiln.runs.test_sentences import Sentence, unseen_sentences
from voicekiln.scoring.evaluate import si_sdr_to_reference, synthesize
from voicekiln.scoring.select_checkpoint import LEAST_GAIN_DB
from voicekiln.speaking.recordings import NO_CLIPS, trial_input
from voicekiln.text.samples import sample_sentences

POOR_TRANSCRIPT = 0.4  # of the words; one sentence is too few for a finer judgement
SILENT_RMS = 1e-4
ANY_LANGUAGE = "1, 2, 3."
UNHEARD = "The export loads and speaks, but Whisper was not available to check it."
HARD_TO_UNDERSTAND = "The export loads, but is hard to understand. Listen before you use it."

log = logging.getLogger("voicekiln")


def verify_export(run: Run, voice: InferenceModel, progress: Phase, device: str, *, transcribe: bool) -> ExportCheck:
    """Raises InputError if the export cannot do its work at all. Doing it badly is a warning."""
    kind = get_recipe(run.recipe).kind
    trained = [Sentence(clip.text or "", clip.audio) for clip in run.snapshot()["train"][:3]]
    sentences = unseen_sentences(run) + trained
    if kind.takes_text:
        sentences = [*map(Sentence, sample_sentences(run.language)[:1]), *sentences, Sentence(ANY_LANGUAGE)]
    if not sentences:
        raise InputError(NO_CLIPS)
    if not kind.gives_sound:
        given = trial_input(run, sentences[0], 0)
        found = voice.analyse(given)
        facts = " ".join(f"{name}: {value}." for name, value in found.facts.items())
        return ExportCheck("", len(given.samples) / given.rate, warning=found.warning, outcome=facts)
    sentence, audio = _first_success(run, voice, sentences)
    if kind.restores:
        return _judge_cleaning(run, sentence, audio)
    transcribe = transcribe and sentence.text not in ("", ANY_LANGUAGE)
    check = judge_speech(run, sentence.text, audio, progress, device, transcribe=transcribe)
    if sentence.recording:
        warning = HARD_TO_UNDERSTAND if check.heard is not None and check.warning else check.warning
        check = replace(check, text="", heard=check.heard and "", warning=warning)
    outcome = f"They re-spoke it in {check.seconds:.1f} s{', which was not transcribed' * (check.heard is None)}."
    return check if kind.takes_text else replace(check, outcome=outcome)


def _first_success(run: Run, voice: InferenceModel, sentences: list[Sentence]) -> tuple[Sentence, Audio]:
    for sentence in sentences[:-1]:
        with suppress(InputError):
            return sentence, synthesize(run, voice, sentence, 0)
    return sentences[-1], synthesize(run, voice, sentences[-1], 0)


def _judge_cleaning(run: Run, sentence: Sentence, audio: Audio) -> ExportCheck:
    before, after = (si_sdr_to_reference(run, sentence, sound) for sound in (trial_input(run, sentence, 0), audio))
    outcome = f"With synthetic noise added, its SI-SDR was {before:.1f} dB, and {after:.1f} dB after cleaning."
    warning = f"The export loads, but removes next to no noise ({before:.1f} dB to {after:.1f} dB). Train for longer."
    seconds = len(audio.samples) / audio.rate
    return ExportCheck("", seconds, warning=warning if after - before < LEAST_GAIN_DB else None, outcome=outcome)


def judge_speech(run: Run, text: str, audio: Audio, progress: Phase, device: str, *, transcribe: bool) -> ExportCheck:
    """Whatever goes wrong here is only a warning: the files have loaded and spoken."""
    seconds = len(audio.samples) / audio.rate
    if rms(audio.samples) < SILENT_RMS:
        return ExportCheck(
            text, seconds, warning="The exported voice is silent. Export another checkpoint, or train again."
        )
    if not transcribe:
        return ExportCheck(text, seconds)
    try:
        from voicekiln.scoring.intelligibility import WerScorer

        progress.reach("transcribing what it said", 0.6)
        wer_scorer = WerScorer(run.language, progress, device)
        heard = wer_scorer.hear([normalize_for_scoring(*audio)])[0]
        poor = wer_scorer.error_rate(text, heard) > POOR_TRANSCRIPT
    except Stopped:
        raise
    except Exception as error:
        log.warning("Transcribing the export failed: %s", error)
        return ExportCheck(text, seconds, warning=UNHEARD, unheard=True)
    warning = f'The export loads, but is hard to understand: "{text}" was heard as "{heard}". Listen before you use it.'
    return ExportCheck(text, seconds, heard, warning if poor else None)
