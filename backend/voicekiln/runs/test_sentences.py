"""The sentences that voices are tested on. None of them was trained on."""

from dataclasses import dataclass

from voicekiln.contract.registry import get_recipe
from voicekiln.dataset.clips import Clip
from voicekiln.dataset.text import plain_words
from voicekiln.runs.records import Run
from voicekiln.text.languages import family_of

MOST_SENTENCES = 9
MOST_SECONDS = 30.0  # for each voice; scoring time is in proportion
USUAL_SECONDS = 3.0

# For a dataset too small to hold out enough of its own.
SPARE_SENTENCES = {
    "en": [
        "She kept the old letters in a box under the stairs.",
        "The last train leaves shortly before midnight.",
        "Would you mind closing the kitchen window?",
        "Fresh bread tastes best with a little butter.",
        "They painted the garden fence a bright shade of green.",
        "Nobody expected so much rain in the middle of June.",
        "His voice was easy to hear from the back of the hall.",
        "We should choose a quieter place for our next meeting.",
        "The children laughed when the puppy chased its tail.",
        "A thick fog usually covers the valley until noon.",
    ],
    "de": [
        "Der letzte Zug fährt kurz vor Mitternacht.",
        "Würdest du bitte das Fenster in der Küche schließen?",
        "Frisches Brot schmeckt am besten mit etwas Butter.",
        "Niemand hatte im Juni mit so viel Regen gerechnet.",
        "Die Kinder spielen heute den ganzen Tag im Garten.",
    ],
    "es": [
        "El último tren sale poco antes de la medianoche.",
        "¿Puedes cerrar la ventana de la cocina?",
        "El pan recién hecho sabe mejor con mantequilla.",
        "Nadie esperaba tanta lluvia a mediados de junio.",
        "Los niños juegan todo el día en el jardín.",
    ],
    "fr": [
        "Le dernier train part un peu avant minuit.",
        "Pouvez-vous fermer la fenêtre de la cuisine ?",
        "Le pain frais est meilleur avec un peu de beurre.",
        "Personne ne pensait voir autant de pluie en juin.",
        "Les enfants sont restés toute la journée dans le jardin.",
    ],
}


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
    spare = [(Sentence(text), USUAL_SECONDS) for text in SPARE_SENTENCES.get(family_of(run.language), [])]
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
