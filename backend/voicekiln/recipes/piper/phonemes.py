"""Text as the phoneme ids that a voice reads, by Piper's own phonemizer."""

import re
from collections.abc import Iterator
from typing import Any, cast

from piper import PiperConfig, PiperVoice

from voicekiln.errors import InputError
from voicekiln.locations import cache_folder
from voicekiln.recipes.phrases import split_into_phrases
from voicekiln.recipes.piper.languages import OWN_PHONEMIZERS, piper_family, require_phonemizer
from voicekiln.text import espeak
from voicekiln.text.languages import is_american_spanish

_ESPEAK_NAMES = {"zh": "cmn", "no": "nb"}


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
        for sentence in self.sentences(text):
            yield from split_into_phrases(sentence)

    def sample_text(self, usual: str) -> str:
        """Something that the voice can read: `usual`, if it reads with espeak."""
        if self._type == "text":
            return " ".join(re.findall(".{1,4}", "".join(filter(str.islower, self._symbols))[:40]))
        return OWN_PHONEMIZERS[self._type].sample if self._type in OWN_PHONEMIZERS else usual

    def ids(self, phonemes: list[str]) -> list[int]:
        return self._piper.phonemes_to_ids(phonemes)


def language_family(config: dict[str, Any]) -> str:
    return piper_family(config.get("language", {}).get("family") or config["espeak"]["voice"].split("-")[0])


def espeak_voice(language: str, config: dict[str, Any]) -> str:
    """espeak's name for a language code. `config` is any espeak voice's."""
    if is_american_spanish(language):
        return "es-419"
    family = piper_family(language)
    for name in (language.lower().replace("_", "-"), _ESPEAK_NAMES.get(family, family)):
        try:
            Phonemizer(config | {"espeak": {"voice": name}}).sentences("1")
        except RuntimeError:
            continue
        return name
    raise InputError(f'Piper cannot pronounce the language "{language}". Check the code, such as "en" or "de".')
