"""What the rules share."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Literal

from unicode_rbnf import FormatPurpose, RbnfEngine

Match = re.Match[str]
Rule = tuple[re.Pattern[str], Callable[[Match], str] | str]

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
# Words that cannot be the noun which an amount describes or counts.
FUNCTION_WORDS = (
    "a about after again ago all already also always an and apart are as at away back be because been before between "
    "but by can could did do does down each every for from had has have he her his i if in into is it its just last "
    "less more my next not of off on once only or our out over per perhaps plus she since so than that the their then "
    "there they this thus to today too towards up us versus was we were when where whereas which while who will with "
    "would you"
)


def rule(pattern: str, replacement: Callable[[Match], str] | str) -> Rule:
    return re.compile(pattern, re.ASCII), replacement


def either(words: Iterable[str] | str) -> str:
    """A group of alternatives, the longest first. A string holds them with spaces between."""
    listed = words.split() if isinstance(words, str) else words
    return f"(?:{'|'.join(re.escape(word) for word in sorted(listed, key=len, reverse=True))})"


def before(match: Match, pattern: str) -> bool:
    return bool(re.search(f"(?:{pattern})$", match.string[max(0, match.start() - 60) : match.start()]))


def after(match: Match, pattern: str) -> bool:
    return bool(re.compile(pattern).match(match.string, match.end()))


def spelled(number: int, form: Literal["CARDINAL", "ORDINAL", "YEAR"] = "CARDINAL") -> str:
    return _engine().format_number(number, FormatPurpose[form]).text


@cache
def _engine() -> RbnfEngine:
    return RbnfEngine.for_language("en")
