"""Numbers and budgets as people type them."""

import math
import re
from contextlib import suppress

from voicekiln.errors import InputError

UNIT_WORDS = {  # a budget's unit, and how many of it the word stands for
    r"s|secs?|seconds?": ("minutes", 1 / 60),
    r"m|mins?|minutes?": ("minutes", 1),
    r"h|hrs?|hours?": ("minutes", 60),
    r"steps?": ("steps", 1),
    r"epochs?": ("epochs", 1),
}


def plain_number(typed: str) -> str:
    """Without separators between thousands, and with a point for a decimal comma. Anything else is left as it is."""
    text = typed.strip()
    if re.fullmatch(r"-?[1-9]\d{0,2}([,\s]\d{3})+(\.\d+)?", text):
        return re.sub(r"[,\s]", "", text)
    return text.replace(",", ".") if re.fullmatch(r"-?\d*,\d+([eE][-+]?\d+)?", text) else text


def read_budget(typed: str, unit: str, label: str) -> dict[str, float]:
    """The setting for "1,5" or "2 hours". A unit in the text counts, and otherwise `unit`. `label` is the field's."""
    number, factor = typed, 1.0
    for words, meaning in UNIT_WORDS.items():
        if match := re.fullmatch(rf"(.*\d)\s*(?:{words})\.?", typed.strip(), re.IGNORECASE):
            number, (unit, factor) = match[1], meaning
    amount = 0.0
    with suppress(ValueError):
        amount = float(plain_number(number)) * factor
    if not 0 < amount < math.inf:
        fault = f'cannot be "{typed.strip()[:80]}"' if typed.strip() else "is empty"
        raise InputError(f'"{label}" {fault}. Type an amount above 0, such as 10 minutes.')
    if unit != "minutes" and not amount.is_integer():
        raise InputError(f'"{label}" is counted in {unit}, so it takes a whole number.')
    return {unit: int(amount) if amount.is_integer() else amount}
