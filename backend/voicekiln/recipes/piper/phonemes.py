"""Text as the phoneme ids that a voice reads, by Piper's own phonemizer."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import Any, cast

from piper import PiperConfig, PiperVoice

from voicekiln.errors import InputError
from voicekiln.locations import cache_folder
from voicekiln.recipes import espeak
from voicekiln.recipes.piper.languages import OWN_PHONEMIZERS, family_of, require_phonemizer

LONGEST_PHRASE = 300  # phonemes; attention's memory grows with the square, and speech falls apart well before that
_ESPEAK_NAMES = {"zh": "cmn", "no": "nb"}
# By the first word of their letters' Unicode names. Every language may use Latin letters too.
_LANGUAGES_BY_SCRIPT = {
    "ARABIC": "ar fa ku ps sd ug ur",
    "ARMENIAN": "hy hyw",
    "BENGALI": "as bn bpy",
    "CJK": "hak ja ko yue zh",
    "CYRILLIC": "ba be bg cv kk ky mk mn nog ru sr tt uk",
    "DEVANAGARI": "hi kok mr ne",
    "ETHIOPIC": "am ti",
    "GEORGIAN": "ka",
    "GREEK": "el grc",
    "GUJARATI": "gu",
    "GURMUKHI": "pa",
    "HANGUL": "ko",
    "HEBREW": "he",
    "HIRAGANA": "ja",
    "KANNADA": "kn",
    "KATAKANA": "ja",
    "MALAYALAM": "ml",
    "MYANMAR": "my shn",
    "ORIYA": "or",
    "SINHALA": "si",
    "TAMIL": "ta",
    "TELUGU": "te",
    "THAI": "th",
}


class Phonemizer:
    def __init__(self, config: dict[str, Any]) -> None:
        self._piper = PiperVoice(
            session=cast(Any, None),
            config=PiperConfig.from_dict(config),
            espeak_data_dir=espeak.data_folder(),
            download_dir=cache_folder() / "piper",
        )
        self._type = config.get("phoneme_type", "espeak")
        self._symbols = config["phoneme_id_map"]
        self.language = language_family(config)

    def sentences(self, text: str) -> list[list[str]]:
        """The phonemes of each sentence that has something to say."""
        require_phonemizer(self._type)
        sentences = self._piper.phonemize(re.sub(r"[\x00-\x08\x0e-\x1f\ud800-\udfff]", " ", text))
        known = [[phoneme for phoneme in sentence if phoneme in self._symbols] for sentence in sentences]
        return [sentence for sentence in known if any(character.isalnum() for character in "".join(sentence))]

    def phrases(self, text: str) -> Iterator[list[str]]:
        """`sentences`, with the long ones cut at a comma or else between words."""
        for sentence in self.sentences(text):
            while len(sentence) > LONGEST_PHRASE:
                places = range(LONGEST_PHRASE // 3, LONGEST_PHRASE)
                cut = max(places, key=lambda at: (sentence[at - 1] in ",;:", sentence[at] == " ", at))
                yield sentence[:cut]
                sentence = sentence[cut:]
            yield sentence

    def sample_text(self, usual: str) -> str:
        """Something that the voice can read: `usual`, if it reads with espeak."""
        if self._type == "text":
            return " ".join(re.findall(".{1,4}", "".join(filter(str.islower, self._symbols))[:40]))
        return OWN_PHONEMIZERS[self._type].sample if self._type in OWN_PHONEMIZERS else usual

    def ids(self, phonemes: list[str]) -> list[int]:
        return self._piper.phonemes_to_ids(phonemes)

    def foreign_script(self, text: str) -> str | None:
        """The script that most of the text is in, if the language has no use for it. espeak would name each letter."""
        scripts = Counter(unicodedata.name(letter, "?").split()[0] for letter in text if letter.isalpha())
        foreign = Counter(
            {
                script: letters
                for script, letters in scripts.items()
                if script in _LANGUAGES_BY_SCRIPT and self.language not in _LANGUAGES_BY_SCRIPT[script].split()
            }
        )
        if foreign.total() * 2 <= scripts.total():
            return None
        return foreign.most_common(1)[0][0].title().replace("Cjk", "Chinese")


def language_family(config: dict[str, Any]) -> str:
    return family_of(config.get("language", {}).get("family") or config["espeak"]["voice"].split("-")[0])


def espeak_voice(language: str, config: dict[str, Any]) -> str:
    """espeak's name for a language code. `config` is any espeak voice's."""
    family = family_of(language)
    for name in (language.lower().replace("_", "-"), _ESPEAK_NAMES.get(family, family)):
        try:
            Phonemizer(config | {"espeak": {"voice": name}}).sentences("1")
        except RuntimeError:
            continue
        return name
    raise InputError(f'Piper cannot pronounce the language "{language}". Check the code, such as "en" or "de".')
