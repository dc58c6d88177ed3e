"""Comparing transcripts by their words, whatever their case and punctuation."""

import re
import unicodedata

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


def tidy_text(text: str | None) -> str | None:
    """One line, in one Unicode form, without control characters; None if nothing is left."""
    if text is None:
        return None
    visible = re.sub("[\x00-\x08\x0e-\x1b\x7f\u00ad\u200b\ufeff\ud800-\udfff]", "", text)
    return " ".join(unicodedata.normalize("NFC", visible).split()) or None
