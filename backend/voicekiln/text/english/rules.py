"""What the English rules share."""

from functools import cache, partial
from typing import Literal

import regex
from unicode_rbnf import FormatPurpose, RbnfEngine

from voicekiln.text import rules

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
# Words that cannot be the noun which an amount describes or counts.
FUNCTION_WORDS = (
    "a about after again ago all already also always an and apart are as at away back be because been before between "
    "but by can could did do does down each every for from had has have he her his i if in into is it its just last "
    "less more my next not of off on once only or our out over per perhaps plus she since so than that the their then "
    "there they this thus to today too towards up us versus was we were when where whereas which while who will with "
    "would you"
)

rule = partial(rules.rule, flags=regex.ASCII)


def spelled(number: int, form: Literal["CARDINAL", "ORDINAL", "YEAR"] = "CARDINAL") -> str:
    return _engine().format_number(number, FormatPurpose[form]).text


@cache
def _engine() -> RbnfEngine:
    return RbnfEngine.for_language("en")
