"""Shorthand written out. One list of rules serves every language that has a table, and English has its own."""

import unicodedata
from functools import cache

import regex

from voicekiln.text.abbreviations import abbreviations_of
from voicekiln.text.languages import family_of
from voicekiln.text.rules import FRACTION_GLYPHS, Rule, powers, rule
from voicekiln.text.sentences import CLOSERS
from voicekiln.text.shorthand import dates, numbers, ordinals, quantities
from voicekiln.text.tables import table_for


def write_out(sentence: str, language: str) -> str:
    text = sentence
    for pattern, replacement in _rules(language):
        text = pattern.sub(replacement, text)
    return _ended_and_begun_like(sentence, " ".join(text.split())) if table_for(language) else text


@cache
def _rules(language: str) -> list[Rule]:
    if family_of(language) == "en":
        from voicekiln.text.english import RULES

        return RULES
    if not (table := table_for(language)):
        return []
    abbreviations = abbreviations_of(table)
    # Each step leaves plain numbers in digits, so that the last can make them agree with the words that follow.
    return [
        rule(r"[^\D0-9]|[₀-₉]", lambda m: str(unicodedata.digit(m[0], 0))),
        rule(r"[ᵃᵈᵉᵐⁿᵒʳˢ℃℉Ⅰ-Ⅻ]", lambda m: unicodedata.normalize("NFKC", m[0])),
        FRACTION_GLYPHS,
        powers(table.power),
        *table.first_rules(),
        (abbreviations.pattern, abbreviations.expand),
        *dates.rules(table),
        *ordinals.rules(table),
        *quantities.rules(table),
        *numbers.rules(table),
    ]


def _ended_and_begun_like(sentence: str, words: str) -> str:
    """A last abbreviation takes the full stop with it, and espeak begins a sentence only at a capital."""
    if (end := regex.search(rf"\.({CLOSERS})$", sentence)) and not words.endswith(end[0]):
        words = words.removesuffix(end[1]) + end[0]
    if regex.match(r"[^\p{L}\p{N}]*+\p{Ll}", sentence):
        return words
    return regex.sub(r"^(\P{L}*+)(\p{Ll})", lambda first: first[1] + first[2].upper(), words)
