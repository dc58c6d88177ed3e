"""Scoring a run: every voice says the same unseen sentences, and each scorer then hears them all.

One model is in memory at a time, and one that fails leaves a gap in the scores and a warning, nothing worse.
"""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from scipy.signal import lfilter

from voicekiln.audio.decode import read_audio
from voicekiln.audio.distance import mel_distance_db, normalize_for_scoring, si_sdr_db
from voicekiln.audio.levels import rms, scale_to_rms
from voicekiln.audio.room import Room, room_of
from voicekiln.audio.suppression import without_room
from voicekiln.audio.types import SCORING_RATE, Audio
from voicekiln.contract.recipe import InferenceModel, ModelKind, SynthesisOptions
from voicekiln.contract.registry import get_recipe
from voicekiln.dataset.checks.acoustics import room_of_clips
from voicekiln.dataset.clip_audio import typical_recordings
from voicekiln.errors import InputError, Stopped
from voicekiln.files import fingerprint
from voicekiln.memory import release_memory
from voicekiln.progress import Phase, Progress
from voicekiln.project.project import Project
from voicekiln.runs.records import Run, get_run
from voicekiln.runs.storage import check_idle
from voicekiln.runs.test_sentences import Sentence, anchor_clips, unseen_sentences
from voicekiln.scoring.advice import (
    Advice,
    Advised,
    Figures,
    advise,
    advise_enhancer,
    cleaning_concerns,
    concerns,
    pitch_concerns,
    room_concerns,
    shortfall,
)
from voicekiln.scoring.measures import INPUT, MEASURES, REAL, Scorecard, save_scores
from voicekiln.scoring.select_checkpoint import recommend
from voicekiln.speaking.device import free_device
from voicekiln.speaking.recordings import trial_input
from voicekiln.speaking.voices import NamedVoice, part_label, trained_voices

SPEAKING_BUDGET_S = 300  # a recipe that would need longer is scored on fewer sentences and checkpoints
FEWEST_SENTENCES = 3
SPEAKING_SHARE = 0.4  # of the time, roughly; the scorers have the rest
MASK_DB = -20
SPANS = {"likeness": (0.4, 0.55), "wer": (0.55, 0.85), "quality": (0.85, 0.97), "mel_distance": (0.97, 1)}

log = logging.getLogger("voicekiln")


@dataclass
class Evaluation:
    """What has been said and measured so far."""

    run: Run
    progress: Phase
    device: str
    sentences: list[Sentence]
    room: Room | None  # of the recordings
    speech: dict[str, list[np.ndarray]] = field(default_factory=dict)  # by voice, a clip for each sentence
    cards: dict[str, Scorecard] = field(default_factory=dict)
    methods: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def kind(self) -> ModelKind:
        return get_recipe(self.run.recipe).kind

    @property
    def untranscribed(self) -> bool:
        return not all(sentence.text for sentence in self.sentences)


def score_job(project: Project, progress: Progress, run_id: str) -> dict[str, Any]:
    run = get_run(project, run_id)
    check_idle(run)
    return score_run(run, progress, free_device(run), budget_s=math.inf).scores


def score_run(run: Run, progress: Progress, device: str, budget_s: float = SPEAKING_BUDGET_S) -> Run:
    """On a budget, and where the latest checkpoint is the closest, the others are scored only if it has a fault."""
    voices = trained_voices(run)
    if budget_s < math.inf and run.latest_is_closest() and len(voices) > 1:
        evaluation = _evaluated(run, voices[-1:], progress, device, budget_s)
        card, base, real = (evaluation.cards[name] for name in (voices[-1].name, f"{run.id}/base", REAL))
        if not card.problem and not shortfall(card, base, real):
            return _saved(evaluation)
    return _saved(_evaluated(run, voices, progress, device, budget_s))


def _evaluated(run: Run, voices: list[NamedVoice], progress: Progress, device: str, budget_s: float) -> Evaluation:
    if not (clips := run.snapshot()["train"]):
        raise InputError(f"The recordings of {run.id} have been deleted, so there is nothing to score it against.")
    room = room_of_clips(run.project, clips)
    evaluation = Evaluation(run, Phase(progress, "Scoring"), device, unseen_sentences(run), room)
    if not evaluation.kind.measures:
        raise InputError(f"{run.id} makes no sound to score. The Train tab has its curves on held-out clips.")
    if not evaluation.sentences:
        raise InputError("Every sentence was trained on, so none is left to score with. Add clips and train again.")
    if not voices:
        raise InputError(f"{run.id} has no checkpoints to score. Train it first.")
    _gather_speech(evaluation, voices, budget_s)
    scorers = {"likeness": _likeness, "wer": _intelligibility, "quality": _quality, "mel_distance": _distance}
    for key in evaluation.kind.measures:
        if key in scorers and not (key == "wer" and evaluation.untranscribed):
            _measure(evaluation, key, scorers[key])
    return evaluation


def _saved(evaluation: Evaluation) -> Run:
    summary = _summary(evaluation)
    for warning in summary["warnings"]:
        evaluation.progress.note(warning, warning=True)
    evaluation.progress.note(summary["advice"])
    return save_scores(evaluation.run, summary, evaluation.cards)


def synthesize(run: Run, voice: InferenceModel, sentence: Sentence, number: int) -> Audio:
    """What the model makes of a test sentence: of its text, or of its recording."""
    if get_recipe(run.recipe).kind.takes_text:
        audio = voice.speak(sentence.text, SynthesisOptions(seed=number))
    else:
        audio = voice.convert(trial_input(run, sentence, number), SynthesisOptions(seed=number))
    if not len(audio.samples) or not np.isfinite(audio.samples).all():
        raise InputError("Its sound is invalid, so its weights are damaged.")
    return audio


def si_sdr_to_reference(run: Run, sentence: Sentence, audio: Audio) -> float:
    """The SI-SDR against the sentence's own recording."""
    assert sentence.recording
    return si_sdr_db(audio.samples, read_audio(run.project.path(sentence.recording), audio.rate)[0])


def _gather_speech(evaluation: Evaluation, voices: list[NamedVoice], budget_s: float) -> None:
    project = evaluation.run.project
    evaluation.cards = {name: Scorecard() for name in ([REAL, INPUT] if evaluation.kind.restores else [REAL])}
    sentence_s = _speak(
        evaluation, NamedVoice(evaluation.run, "base"), (0, len(voices) + 1), budget_s / (len(voices) + 1)
    )
    wanted = len(voices)
    if sentence_s * len(evaluation.sentences) * (len(voices) + 1) > budget_s * 1.5:
        voices = voices[-max(1, int(budget_s / sentence_s / len(evaluation.sentences)) - 1) :]
    if len(voices) < wanted:
        evaluation.warnings.append(
            f"This voice speaks slowly here, so only the last {len(voices)} of {wanted} checkpoints were scored. "
            "To score them all, press Score this run in the Listen tab, under Compare."
        )
    for done, voice in enumerate(voices, 1):
        _speak(evaluation, voice, (done, len(voices) + 1))
    recordings = [project.path(sentence.recording) for sentence in evaluation.sentences if sentence.recording]
    if recordings:
        evaluation.speech[REAL] = [normalize_for_scoring(*read_audio(path)) for path in recordings]
    if evaluation.kind.restores:
        given = [trial_input(evaluation.run, sentence, number) for number, sentence in enumerate(evaluation.sentences)]
        _keep(evaluation, INPUT, given)
        evaluation.methods["si_sdr"] = "comparison with the clean recording"


def _keep(evaluation: Evaluation, name: str, sounds: list[Audio]) -> None:
    evaluation.speech[name] = [normalize_for_scoring(*sound) for sound in sounds]
    if evaluation.kind.restores:  # now, since trimming shifts the samples
        pairs = zip(evaluation.sentences, sounds, strict=True)
        evaluation.cards[name].values["si_sdr"] = [si_sdr_to_reference(evaluation.run, *pair) for pair in pairs]


def _speak(evaluation: Evaluation, named: NamedVoice, place: tuple[int, int], budget_s: float | None = None) -> float:
    """Returns the seconds that a sentence took. The first voice, given a budget, settles which sentences are used."""
    card = evaluation.cards[named.name] = Scorecard()
    step = f"trying the test sentences ({part_label(named.name)})"
    start, end = (SPEAKING_SHARE * voices_done / place[1] for voices_done in (place[0], place[0] + 1))
    clips: list[Audio] = []
    said, refusal = [], InputError("It makes no sound.")
    try:
        evaluation.progress.reach(step, start)
        voice = named.load(evaluation.progress, evaluation.device)
        started = time.monotonic()
        for sentence in evaluation.progress.over(step, evaluation.sentences, (start, end)):
            if budget_s is not None and len(clips) >= FEWEST_SENTENCES and time.monotonic() - started > budget_s:
                break
            try:
                clips.append(synthesize(evaluation.run, voice, sentence, len(clips)))
            except InputError as error:
                if budget_s is None:
                    raise
                refusal = error
                continue  # a transcript that the base cannot read is no test of the checkpoints
            said.append(sentence)
        if not any(rms(clip.samples) for clip in clips):
            raise refusal
    except Stopped:
        raise
    except Exception as error:
        card.problem = cause_of(error)
        evaluation.warnings.append(
            f"Left out of the scores, as it cannot speak: {part_label(named.name)}. {card.problem}"
        )
        return 0.0
    evaluation.sentences = said
    _keep(evaluation, named.name, clips)
    return (time.monotonic() - started) / len(clips)


def _measure(evaluation: Evaluation, key: str, scorer: Callable[[Evaluation], str]) -> None:
    release_memory()  # the previous model
    try:
        evaluation.progress.reach(f"getting ready ({MEASURES[key].title})", SPANS[key][0])
        evaluation.methods[key] = scorer(evaluation)
        if not all(np.isfinite(card.values.get(key, [])).all() for card in evaluation.cards.values()):
            raise InputError("Its model gave invalid figures.")
    except Stopped:
        raise
    except Exception as error:
        evaluation.methods.pop(key, None)
        for card in evaluation.cards.values():
            card.values.pop(key, None)
        evaluation.warnings.append(f"{MEASURES[key].title} could not be measured. {cause_of(error)}")


def _likeness(evaluation: Evaluation) -> str:
    from voicekiln.pretrained.speaker_encoder import centre, load_speaker_encoder

    encoder = load_speaker_encoder(evaluation.progress, evaluation.device)
    room = evaluation.room if encoder.hears_room and evaluation.room and evaluation.room.audible else None

    def embed(clip: np.ndarray) -> np.ndarray:
        return encoder.embed(in_a_common_room(clip, room) if room else clip)

    anchors = [
        normalize_for_scoring(*read_audio(evaluation.run.project.path(clip.audio)))
        for clip in anchor_clips(evaluation.run)
    ]
    speaker = centre([embed(clip) for clip in anchors])
    for name, clips in evaluation.progress.over("likeness", evaluation.speech.items(), SPANS["likeness"]):
        evaluation.cards[name].values["likeness"] = [float(embed(clip) @ speaker) for clip in clips]
    return encoder.description + (", with noise and echo evened out" if room else "")


def in_a_common_room(clip: np.ndarray, room: Room) -> np.ndarray:
    """Cleaned of `room`, and with one noise over what that leaves, so that sharing it no longer counts as likeness."""
    cleaned = without_room(clip, SCORING_RATE, room.audible_echo_db)
    mask = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=len(clip)))  # tilted, as speech is
    return cleaned + scale_to_rms(mask, rms(cleaned) * 10 ** (MASK_DB / 20))


def _intelligibility(evaluation: Evaluation) -> str:
    from voicekiln.scoring.intelligibility import WerScorer

    wer_scorer = WerScorer(evaluation.run.language, evaluation.progress, evaluation.device)
    texts = [sentence.text for sentence in evaluation.sentences]
    for name, clips in evaluation.progress.over("words misheard", evaluation.speech.items(), SPANS["wer"]):
        card = evaluation.cards[name]
        card.values["wer"], card.words = wer_scorer.error_rates(clips, texts[: len(clips)])
    return wer_scorer.description


def _quality(evaluation: Evaluation) -> str:
    from voicekiln.scoring.dnsmos import Dnsmos

    dnsmos = Dnsmos()
    for name, clips in evaluation.progress.over("quality", evaluation.speech.items(), SPANS["quality"]):
        evaluation.cards[name].values["quality"] = dnsmos.rate(clips)
    return dnsmos.description


def _distance(evaluation: Evaluation) -> str:
    for name, clips in evaluation.speech.items():
        if name != REAL:
            pairs = zip(clips, evaluation.speech.get(REAL, []), strict=False)
            evaluation.cards[name].values["mel_distance"] = [mel_distance_db(clip, real) for clip, real in pairs]
    return "log-mel spectrograms, aligned in time"


def _summary(evaluation: Evaluation) -> dict[str, Any]:
    checkpoints = dict(evaluation.cards)
    real, base = checkpoints.pop(REAL), checkpoints.pop(f"{evaluation.run.id}/base")
    warnings, keys = evaluation.warnings, evaluation.kind.measures
    summary: dict[str, Any] = {"real": real.summary(keys), "base": base.summary(keys)}
    if noisy := checkpoints.pop(INPUT, None):
        summary[INPUT] = noisy.summary(keys)
    if evaluation.untranscribed:
        summary["untranscribed"] = True
    if evaluation.room:
        summary["room"] = {name: round(value, 1) for name, value in asdict(evaluation.room).items()}
    advice: Advised = Advice.UNMEASURED, "Judge it by ear: the checkpoints could not be compared."
    if choice := recommend(checkpoints, keys[0], latest=evaluation.run.latest_is_closest()):
        card = checkpoints[choice.voice]
        summary["recommended"] = {"checkpoint": choice.voice, "reason": choice.reason, "ties": choice.ties}
        summary["recommended"] |= card.summary(keys)
        if noisy:
            found = cleaning_concerns(card, noisy)
            advice = advise_enhancer(found)
        else:
            found, advice, summary["faults"] = _review(evaluation, choice.voice, checkpoints)
        warnings = found + warnings
    return summary | {
        "checkpoints": {name: card.summary(keys) for name, card in checkpoints.items() if not card.problem},
        "advice_code": advice[0],
        "advice": advice[1],
        "warnings": warnings,
        "methods": evaluation.methods,
        "sentences": len(evaluation.sentences),
        "real_sentences": len(evaluation.speech.get(REAL, [])),
        "test": fingerprint(
            [_asked(evaluation, sentence) for sentence in evaluation.sentences]
        ),  # equal if the sentences are
        "steps": evaluation.run.steps,
    }


def _review(
    evaluation: Evaluation, chosen: str, checkpoints: dict[str, Scorecard]
) -> tuple[list[str], Advised, list[str]]:
    """The warnings about a voice, the advice, and the faults that its scorecard does not show."""
    run, base_name = evaluation.run, f"{evaluation.run.id}/base"
    card, base, real = (evaluation.cards[name] for name in (chosen, base_name, REAL))
    found, learned, pitched = concerns(card, base, real, from_scratch=not run.settings.base), [], []
    if run.settings.base:  # babble has no pitch or pauses to speak of
        own, before = (
            [(clip, SCORING_RATE) for clip in evaluation.speech.get(name, [])] for name in (chosen, base_name)
        )
        learned = room_concerns(room_of(own), room_of(before), card)
        pitched = pitch_concerns(own, _typical(run))
    *earlier, last = checkpoints.values()
    seconds = sum(clip.seconds for clips in run.snapshot().values() for clip in clips)
    earlier = earlier if card is last else []
    figures = Figures(card, earlier, base, real, seconds, evaluation.room, bool(learned), bool(pitched))
    return found + learned + pitched, advise(figures), ["room"] * bool(learned) + ["pitch"] * bool(pitched)


def _typical(run: Run) -> list[Audio]:
    try:
        return typical_recordings(run.project, run.snapshot()["train"])
    except InputError:  # the audio is lost, which the scores have already said
        return []


def _asked(evaluation: Evaluation, sentence: Sentence) -> str | None:
    return sentence.text if evaluation.kind.takes_text else sentence.recording


def cause_of(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    log.warning("A part of the scoring failed", exc_info=error)
    return f"The log has the details ({type(error).__name__})."
