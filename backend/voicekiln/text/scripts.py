"""Text in a script that a language has no use for, whose letters espeak would name one by one."""

import unicodedata
from collections import Counter

import regex

from voicekiln.errors import InputError
from voicekiln.text.characters import has_words
from voicekiln.text.tags import PHONEMES

MOST_SKIPPED_WORDS = 3  # of a text that is mostly in another script
# A lone Greek letter is a symbol, which espeak reads well.
_LETTERS = r"(?:[^\P{L}\p{Latin}\p{Common}][\p{M}ー\u200c\u200d]*+)++"
_NOT_LATIN = regex.compile(rf"{PHONEMES}|(?!\p{{Greek}}(?!\p{{Greek}}))({_LETTERS})")
# By the first word of their letters' Unicode names. Every language may use Latin letters too.
_LANGUAGES_BY_SCRIPT = {
    "ARABIC": "ar fa ku ps sd ug ur",
    "ARMENIAN": "hy hyw",
    "BENGALI": "as bn bpy",
    "CANADIAN": "cr iu",
    "CHEROKEE": "chr",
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
    "KHMER": "km",
    "LAO": "lo",
    "MALAYALAM": "ml",
    "MYANMAR": "my shn",
    "ORIYA": "or",
    "SINHALA": "si",
    "TAMIL": "ta",
    "TELUGU": "te",
    "THAANA": "dv",
    "THAI": "th",
    "TIBETAN": "bo dz",
}


def foreign_script(text: str, family: str) -> str | None:
    """The script that most of the text is in, if the language, such as "en", does not use it."""
    scripts = Counter(unicodedata.name(letter, "?").split()[0] for letter in text if letter.isalpha())
    foreign = Counter(
        {
            script: letters
            for script, letters in scripts.items()
            if script in _LANGUAGES_BY_SCRIPT and family not in _LANGUAGES_BY_SCRIPT[script].split()
        }
    )
    if foreign.total() * 2 <= scripts.total():
        return None
    return foreign.most_common(1)[0][0].title().replace("Cjk", "Chinese")


def set_aside_foreign(text: str, family: str) -> tuple[str, list[str]]:
    """The text without its words in a script that the language does not use, and those words."""
    foreign: list[str] = []

    def own(word: regex.Match[str]) -> str:
        if not word[1] or (_is_listed(word[1]) and not foreign_script(word[1], family)):
            return word[0]
        foreign.append(word[1])
        return " "

    return text if text.isascii() else _NOT_LATIN.sub(own, text), foreign


def _is_listed(word: str) -> bool:
    """No voice reads the other scripts."""
    return any(unicodedata.name(letter, "?").split()[0] in _LANGUAGES_BY_SCRIPT for letter in word)


def in_own_script(text: str, family: str) -> str:
    """Without the odd word in another script. A text that is mostly in one is refused."""
    own, foreign = set_aside_foreign(text, family)
    if foreign and foreign_script(text, family) and (len(foreign) > MOST_SKIPPED_WORDS or not has_words(own)):
        raise unreadable(text, family)
    return own


def unreadable(text: str, family: str) -> InputError:
    return InputError(
        f"The text is in {foreign_script(text, family) or 'another'} script, and this voice reads the language "
        f'"{family}". Write it in that language, or train a voice for the other.'
    )
