"""What the rules of every language share."""

import unicodedata
from collections.abc import Callable, Iterable
from typing import TypeAlias

import regex

Match: TypeAlias = regex.Match[str]
Rule: TypeAlias = tuple[regex.Pattern[str], Callable[[Match], str] | str]

ROMAN = r"(?=[IVXLC])C{0,3}(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3})(?<=[IVXLC])"
_ROMAN_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100}
_GLYPHS = {"½": "1/2", "⅓": "1/3", "⅔": "2/3", "¼": "1/4", "¾": "3/4", "⅛": "1/8"}


def rule(pattern: str, replacement: Callable[[Match], str] | str, flags: int = 0) -> Rule:
    return regex.compile(pattern, flags), replacement


def either(words: Iterable[str] | str) -> str:
    """A group of alternatives, the longest first, that fails if there are none. A string has spaces between them."""
    listed = sorted(words.split() if isinstance(words, str) else words, key=len, reverse=True)
    return f"(?:{'|'.join(map(regex.escape, listed)) or '(?!)'})"


def before(match: Match, pattern: str) -> Match | None:
    return regex.search(f"(?:{pattern})$", match.string[max(0, match.start() - 60) : match.start()])


def after(match: Match, pattern: str) -> Match | None:
    return regex.match(pattern, match.string, pos=match.end())


def roman_value(numeral: str) -> int:
    values = [_ROMAN_VALUES[letter] for letter in numeral.upper()]
    return sum(
        -value if value < following else value for value, following in zip(values, [*values[1:], 0], strict=True)
    )


def powers(words: str) -> Rule:
    """As in 10⁻³. The exponent stays in digits."""
    return rule(r"(?<=\d)⁻?[⁰¹²³⁴-⁹]+", lambda m: f" {words} {unicodedata.normalize('NFKC', m[0])}")


FRACTION_GLYPHS = rule(rf"([0-9]?) ?([{''.join(_GLYPHS)}])", lambda m: f"{m[1]} {_GLYPHS[m[2]]}")
