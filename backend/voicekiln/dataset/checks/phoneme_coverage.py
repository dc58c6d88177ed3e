"""Phoneme coverage of the transcripts. A model learns rare phonemes badly."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from voicekiln.errors import InputError
from voicekiln.project.project import Project
from voicekiln.text.languages import family_of
from voicekiln.text.normalize import spoken_text

WELL_COVERED_FROM = 3  # occurrences
_MOST_TEXTS = 1500  # hours of speech: more would tell nothing new
_MOST_RANKED = 500  # sentences
_ENGLISH_PHONEMES = (
    "p:pen b:bad t:tea d:did k:cat ɡ:get tʃ:chin dʒ:judge f:fall v:van θ:thin ð:this s:so z:zoo ʃ:she ʒ:measure h:hat "
    "m:man n:no ŋ:sing l:leg ɹ:red w:wet j:yes i:see ɪ:sit ɛ:bed æ:cat ɑ:father ɔ:saw ʊ:put u:too ʌ:cup ə:about "
    "ɜ:bird eɪ:day aɪ:my ɔɪ:boy oʊ:go aʊ:now"
)
_ENGLISH = dict(sound.split(":") for sound in _ENGLISH_PHONEMES.split())
_PHONEME = re.compile(r"tʃ|dʒ|eɪ|aɪ|ɔɪ|oʊ|aʊ|[^\W\dˈˌːˑ_]")
_ESPEAK_NAMES = {"en": "en-us", "zh": "cmn", "no": "nb"}


@dataclass(frozen=True)
class Coverage:
    covered: int
    total: int  # all of English's sounds; in other languages, those that occur at all
    rare: list[str]


def phoneme_coverage(project: Project) -> Coverage | None:
    """None if there is no text, or espeak cannot read the language."""
    family, counts = family_of(project.language), phoneme_counts(project)
    names = {sound: f'{sound} as in "{word}"' for sound, word in _ENGLISH.items()} if family == "en" else None
    names = names or {sound: sound for sound in sorted(counts)}
    rare = [name for sound, name in names.items() if counts[sound] < WELL_COVERED_FROM]
    return Coverage(len(names) - len(rare), len(names), rare) if counts else None


def lacking_first(sentences: Sequence[str], language: str, counts: Counter[str]) -> list[str]:
    """The sentences that would fill the gaps in `counts` soonest, and then the others in their own order."""
    family = family_of(language)
    try:
        left = {sentence: Counter(_phonemes(family, sentence)) for sentence in sentences[:_MOST_RANKED]}
    except (RuntimeError, InputError):
        return list(sentences)
    sounds = _ENGLISH if family == "en" else {sound for found in left.values() for sound in found}
    wanted = +Counter({sound: WELL_COVERED_FROM - counts[sound] for sound in sounds})
    first = []
    while left and wanted & left[best := max(left, key=lambda sentence: (wanted & left[sentence]).total())]:
        first.append(best)
        wanted -= left.pop(best)
    return list(dict.fromkeys([*first, *sentences]))


def phoneme_counts(project: Project) -> Counter[str]:
    """Empty if espeak cannot read the language."""
    rows = project.query(
        "SELECT text FROM current_clips WHERE state = 'included' AND text IS NOT NULL ORDER BY position"
    )
    family, texts = family_of(project.language), rows[:: len(rows) // _MOST_TEXTS + 1]
    try:
        return Counter(sound for row in texts for sound in _phonemes(family, row["text"][:1000]))
    except (RuntimeError, InputError):
        return Counter()


@lru_cache(maxsize=4 * _MOST_TEXTS)
def _phonemes(family: str, text: str) -> list[str]:
    from voicekiln.text.espeak import phonemize  # it imports onnxruntime

    sentences = phonemize(_ESPEAK_NAMES.get(family, family), spoken_text(text, family))
    return _PHONEME.findall(" ".join(map("".join, sentences)))
