"""Comparing transcripts by their words, whatever their case and punctuation."""

import re
import unicodedata
from functools import lru_cache

from rapidfuzz import fuzz

# Chinese, Japanese and Thai are written without spaces, so each of their characters counts as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WRITTEN_WORD = re.compile(rf"[{_UNSPACED}][^\w\s]*\s*|[^\s{_UNSPACED}]+\s*")


def written_words(text: str) -> list[str]:
    """The words as written, each with the punctuation and space after it, so that joining them gives the text."""
    return _WRITTEN_WORD.findall(text)


def plain_word(word: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKC", word).casefold() if unicodedata.category(c)[0] in "LNM")


def plain_words(text: str) -> list[str]:
    return [plain for word in written_words(re.sub("[-–—]", " ", text)) if (plain := plain_word(word))]


@lru_cache(maxsize=50_000)
def letters(text: str) -> str:
    return plain_word(text)


def agreement(written: str, heard: str) -> float:
    """From 0 to 1, by letters, so that a name spelt another way costs little. Unrelated sentences reach about 0.4."""
    a, b = letters(written), letters(heard)
    if any(map(str.isdigit, a)) != any(map(str.isdigit, b)):  # one spells out what the other has in digits
        short, long = sorted((re.sub(r"\d", "", a), re.sub(r"\d", "", b)), key=len)
        spelt_out = min(len(long) - len(short), 6 * sum(map(str.isdigit, a + b)))
        return min(1, fuzz.ratio(short, long) / 100 * len(short + long) / max(len(short + long) - spelt_out, 1))
    return fuzz.ratio(a, b) / 100
