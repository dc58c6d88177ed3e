"""Language codes as Piper's voices use them, and the phonemizers that some languages have in place of espeak."""

import sys
from importlib.util import find_spec
from typing import NamedTuple

from voicekiln.errors import InputError
from voicekiln.text.languages import family_of

_FAMILIES = {"nb": "no", "nn": "no", "cmn": "zh", "iw": "he"}


class OwnPhonemizer(NamedTuple):
    language: str
    sample: str  # for hearing a base: these phonemizers do not all read digits
    extra: str = ""  # of piper-tts
    modules: tuple[str, ...] = ()


# By a config's `phoneme_type`.
OWN_PHONEMIZERS = {
    "hebrew": OwnPhonemizer("Hebrew", "בוקר טוב, היום השמש זורחת והילדים משחקים בגן ליד הבית."),
    "japanese": OwnPhonemizer(
        "Japanese", "おはようございます。今日は天気が良いので、公園を散歩しましょう。", "ja", ("pyopenjtalk",)
    ),
    "thai": OwnPhonemizer("Thai", "สวัสดีตอนเช้า วันนี้อากาศดีมาก เราไปเดินเล่นที่สวนกัน", "th", ("tltk", "unicode_rbnf")),
    "pinyin": OwnPhonemizer(
        "Chinese", "早上好，今天天气很好，我们一起去公园散步吧。", "zh", ("g2pw", "sentence_stream", "unicode_rbnf")
    ),
}
# espeak names each kanji, garbles Thai and guesses Hebrew's vowels. These write its phonemes, so any base will do.
PHONEME_TYPES = {"he": "hebrew", "ja": "japanese", "th": "thai"}


def piper_family(language: str) -> str:
    family = family_of(language)
    return _FAMILIES.get(family, family)


def require_phonemizer(phoneme_type: str | None) -> None:
    if (own := OWN_PHONEMIZERS.get(phoneme_type or "")) and not all(map(find_spec, own.modules)):
        raise InputError(
            f"Piper's phonemizer for {own.language} is not installed. Install it and try again: "
            f'"{sys.executable}" -m pip install "piper-tts[{own.extra}]"'
        )
