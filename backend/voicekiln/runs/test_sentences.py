"""The sentences that voices are tested on. None of them was trained on."""

from dataclasses import dataclass

from voicekiln.contract.registry import get_recipe
from voicekiln.dataset.clips import Clip
from voicekiln.dataset.text import plain_words
from voicekiln.runs.records import Run
from voicekiln.text.samples import sample_sentences

MOST_SENTENCES = 9
MOST_SECONDS = 30.0  # for each voice; scoring time is in proportion
USUAL_SECONDS = 3.0


@dataclass(frozen=True)
class Sentence:
    text: str  # empty for a recording without a transcript
    recording: str | None = None  # the real speaker saying it, as a path within the project


def unseen_sentences(run: Run) -> list[Sentence]:
    """Held-out clips first, the nearest to an ordinary sentence's length, then spare ones if text will do."""
    snapshot = run.snapshot()
    takes_text = get_recipe(run.recipe).kind.takes_text
    used = {_key(clip.text) for clip in snapshot["train"]} | {""}
    held_out = [(Sentence(clip.text or "", clip.audio), clip.seconds) for clip in _typical(snapshot["validation"])]
    spare = [(Sentence(text), USUAL_SECONDS) for text in sample_sentences(run.language)]
    chosen: list[Sentence] = []
    total_s = 0.0
    for sentence, seconds in held_out + spare * takes_text:
        unseen = _key(sentence.text) not in used or not takes_text  # then it is the recording that must be new
        if unseen and (not chosen or total_s + seconds <= MOST_SECONDS):
            chosen.append(sentence)
            used.add(_key(sentence.text))
            total_s += seconds
    return chosen[:MOST_SENTENCES]


def anchor_clips(run: Run) -> list[Clip]:
    """Training clips that stand for the speaker, taken from all through the dataset."""
    clips = run.snapshot()["train"]
    return _typical(clips[:: max(1, len(clips) // (2 * MOST_SENTENCES))])[:MOST_SENTENCES]


def real_recording(run: Run, text: str) -> Clip | None:
    """The speaker saying this text if they did, or else any clip of theirs, held out if possible."""
    snapshot, wanted = run.snapshot(), _key(text[:1000])
    clips = _typical(snapshot["validation"]) + snapshot["train"]
    return next((clip for clip in clips if wanted and _key(clip.text) == wanted), clips[0] if clips else None)


def same_words(one: str | None, other: str | None) -> bool:
    return _key(one) == _key(other)


def _typical(clips: list[Clip]) -> list[Clip]:
    return sorted(clips, key=lambda clip: (abs(clip.seconds - USUAL_SECONDS), clip.audio))


def _key(text: str | None) -> str:
    return "".join(plain_words(text or ""))
