"""Applying a list of pronunciations."""

import re
from collections.abc import Mapping
from functools import lru_cache

# Chinese, Japanese and Thai put no space around a name, so their letters do not continue a word.
_LETTER = r"[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"
_APOSTROPHES = "'’‘ʼ"


def entry_key(written: str) -> str:
    """Entries with one key are the same entry. One in capitals, such as "US", is not that of the word "us"."""
    straight = re.sub(f"[{_APOSTROPHES}]", "'", written)
    return straight if straight.isupper() else straight.lower()


def respell(text: str, entries: Mapping[str, str]) -> str:
    """Whole words, the longest entry first, in one pass so that no respelling is respelt."""
    if not entries:
        return text
    pattern, spoken = _compiled(tuple(entries.items()))
    return pattern.sub(
        lambda match: spoken.get(entry_key(match[0])) or spoken.get(entry_key(match[0].lower()), match[0]), text
    )


@lru_cache(maxsize=4)
def _compiled(entries: tuple[tuple[str, str], ...]) -> tuple[re.Pattern[str], dict[str, str]]:
    words = []
    for written in sorted(dict(entries), key=len, reverse=True):
        word = re.sub(f"[{_APOSTROPHES}]", f"[{_APOSTROPHES}]", re.escape(written))
        words.append(word if written.isupper() else f"(?i:{word})")
    pattern = re.compile(rf"(?<!{_LETTER})(?:{'|'.join(words)})(?!{_LETTER})")
    return pattern, {entry_key(written): spoken for written, spoken in entries}
