"""Figures and marks of a text to speak that espeak would pass over, or misread."""

import re
import unicodedata

import regex

from voicekiln.text.rules import ROMAN, roman_value

CHAPTER_WORDS = "chapter|chap\\.|kapitel|chapitre|cap[ií]tulo|capitolo|hoofdstuk|rozdział|глава"

_PLAIN = str.maketrans({"\u2060": None, "\u2010": "-", "\u2011": "-", "⸺": "—", "⸻": "—"})  # a word joiner first
_NUMBER_ENDS = r"(?=$|[.:]| ?[-–—])"
_CHAPTER_NUMBER = re.compile(rf"(?i)(^(?:{CHAPTER_WORDS}) )({ROMAN}){_NUMBER_ENDS}")
_HEADING_NUMBER = re.compile(rf"(^)(?!C\b)({ROMAN})(?=$|[.:](?! ?[A-Z]\.)| [-–—]|[–—])")
_DIVISIONS = f"{CHAPTER_WORDS}|part|book|volume|vol\\.|canto|act|scene|stave|letter|teil|buch|partie|livre|parte|libro"
_DIVISION_NUMBER = re.compile(rf"(^(?i:{_DIVISIONS}) )({ROMAN})(?![\w'’])")  # in a heading, whatever follows
_DASH = regex.compile(r"(?<=[^\s\d-])(?: ?(?:—+|―|-{2,3}) ?| - )(?=[\p{L}\"'“‘])")


def with_plain_marks(text: str, is_heading: bool) -> str:
    """Digits of any script in ASCII, a chapter's number in digits, and the one dash at which espeak pauses."""
    if not text.isascii():
        text = text.translate(_PLAIN)
        text = regex.sub(r"\p{Nd}", lambda digit: str(unicodedata.decimal(digit[0], digit[0])), text)
        text = re.sub("[Ⅰ-ⅿ]", lambda numeral: unicodedata.normalize("NFKC", numeral[0]), text)
    for pattern in [_CHAPTER_NUMBER, *[_HEADING_NUMBER, _DIVISION_NUMBER] * is_heading]:
        text = pattern.sub(lambda found: f"{found[1]}{roman_value(found[2])}", text)
    return _DASH.sub(" – ", text)


def with_plain_figures(text: str) -> str:
    """For those that no language's rule has written out, such as ⅖, ₅ and ⓰."""

    def plain(figures: regex.Match[str]) -> str:
        if max(figures[0]) <= "ÿ":  # espeak knows ² and ½
            return figures[0]
        digits = unicodedata.normalize("NFKC", figures[0]).replace("⁄", "/")
        return f" {digits if digits.isascii() else ' '.join(f'{unicodedata.numeric(c, 0):g}' for c in figures[0])} "

    plainer = text if text.isascii() else regex.sub(r"(?:(?!\p{Han})[\p{No}\p{Nl}])+", plain, text)
    return text if plainer == text else re.sub(r" (?=[,.;:!?](?: |$))", "", " ".join(plainer.split()))
