"""Unicode clean-up."""

import re
import unicodedata

import regex

# Mathematical, circled, squared and full-width letters and digits, and ligatures. NFKC of all text would spoil x².
_STYLED = regex.compile(r"[\U0001d400-\U0001d7ff\U0001f130-\U0001f149Ⓐ-ⓩＡ-Ｚａ-ｚ０-９ﬀ-ﬆℂℊ-ℎℐ-ℒℕℙ-ℝℤℨℬℭℯ-ℱℳℴ]")
_EMOJI = regex.compile(
    r"(?:[\p{Extended_Pictographic}\p{Regional_Indicator}\p{Emoji_Modifier}\ufe0f\u20e3\U000e0020-\U000e007f]\u200d?)+"
)


def tidy_text(text: str | None) -> str | None:
    """One line, in one Unicode form, without colour codes or control characters; None if nothing is left."""
    if text is None:
        return None
    return " ".join(without_controls(text).split()) or None


def without_controls(text: str) -> str:
    visible = re.sub("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u00ad\u200b\ufeff\ud800-\udfff]", "", text)
    return unicodedata.normalize("NFC", visible)


def plain_characters(text: str) -> str:
    """Styled letters as plain ones, and no emoji. espeak would say the name or code point of each."""
    return _EMOJI.sub(" ", _STYLED.sub(lambda styled: unicodedata.normalize("NFKC", styled[0]), text))


def scripts_of(text: str) -> set[str]:
    """The writing systems of its letters, such as "Latin" and "Cyrillic"."""
    letters = set(unicodedata.normalize("NFKC", text))
    names = (unicodedata.name(letter, "").split(" ")[0] for letter in letters if unicodedata.category(letter)[0] == "L")
    scripts = {name.split("-")[0].title() for name in names if name and name not in ("MODIFIER", "IDEOGRAPHIC")}
    return {"Chinese" if script == "Cjk" else script for script in scripts}


def has_words(text: str) -> bool:
    return any(character.isalnum() for character in text)
