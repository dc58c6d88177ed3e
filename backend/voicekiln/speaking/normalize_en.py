"""English shorthand that voices misread, written out. Plain digits are left alone: voices read those well."""

import re
from collections.abc import Callable

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
# Left as they are, their full stop ends the sentence in the middle of a name.
TITLES = {
    "Mr": "Mister", "Mrs": "Missus", "Ms": "Miz", "Dr": "Doctor", "Prof": "Professor", "St": "Saint", "Mt": "Mount",
    "Capt": "Captain", "Lt": "Lieutenant", "Sgt": "Sergeant", "Col": "Colonel", "Gen": "General", "Rev": "Reverend",
}  # fmt: skip
AFTER_A_NAME = {"St": "Street", "Dr": "Drive", "Ave": "Avenue", "Rd": "Road", "Blvd": "Boulevard", "Jr": "Junior"}
PHRASES = {"e.g.": "for example", "i.e.": "that is", "vs.": "versus", "approx.": "approximately"}
MONEY = {"$": ("dollar", "cent", "cents"), "£": ("pound", "penny", "pence"), "€": ("euro", "cent", "cents")}
UNITS = {
    "km": "kilometer", "cm": "centimeter", "mm": "millimeter", "kg": "kilogram", "mg": "milligram",
    "ml": "milliliter", "lb": "pound", "lbs": "pound", "oz": "ounce", "mph": "mile per hour",
    "km/h": "kilometer per hour", "kWh": "kilowatt-hour", "°C": "degree Celsius", "°F": "degree Fahrenheit",
}  # fmt: skip
SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}

_AMOUNT = r"\d{1,12}(?:,\d{3}){0,4}(?:\.\d{1,9})?"
_MONTH = "|".join(month[:3] for month in MONTHS if len(month) > 3) + "|Sept"


def _either(words: dict[str, str]) -> str:
    return "|".join(re.escape(word) for word in sorted(words, key=len, reverse=True))


def _counted(amount: str, noun: str) -> str:
    first, space, rest = noun.partition(" ")
    return f"{amount} {first}{'' if amount == '1' else 's'}{space}{rest}"


def _money(match: re.Match[str]) -> str:
    major, minor, minors = MONEY[match[1]]
    whole, _, hundredths = match[2].partition(".")
    if scale := (match[3] or "").strip().lower():
        return f"{match[2]} {SCALES.get(scale, scale)} {major}s"
    if len(hundredths) != 2:
        return _counted(match[2], major)
    change = f"{int(hundredths)} {minor if int(hundredths) == 1 else minors}"
    if not int(hundredths):
        return _counted(whole, major)
    return change if whole == "0" else f"{_counted(whole, major)} and {change}"


def _time(match: re.Match[str]) -> str:
    hour, minute, half = int(match[1]), int(match[2]), match[3] or ""
    if minute:
        return f"{hour} {'oh ' if minute < 10 else ''}{minute}{half}"
    return f"{hour}{half or (' hundred' if hour > 12 else ' o’clock')}"


def _month(short: str) -> str:
    return next(month for month in MONTHS if month.startswith(short))


def _ordinal(day: int) -> str:
    return f"{day}{'th' if 10 < day < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"


RULES: list[tuple[str, Callable[[re.Match[str]], str]]] = [
    (rf"([$£€]) ?({_AMOUNT})( (?:thousand|million|billion|trillion)|[kKmMB]|bn)?\b", _money),
    (
        r"\b(\d{4})-(0[1-9]|1[0-2])-([0-2]\d|3[01])\b",
        lambda match: f"{MONTHS[int(match[2]) - 1]} {_ordinal(int(match[3]))}, {match[1]}",
    ),
    (r"(?<![\d:])([01]?\d|2[0-3]):([0-5]\d)(?!:?\d)((?i: ?[ap]\.?m\b))?", _time),
    (rf"\b({_AMOUNT}) ?({_either(UNITS)})\b", lambda match: _counted(match[1], UNITS[match[2]])),
    (r"\b19([2-9])0s\b", lambda match: f"nineteen {_DECADES[int(match[1]) - 2]}"),
    # "42 Baker St. Then" ends a sentence where "to St. Louis" and "Ask Dr. Lee" do not.
    (r"(\b\d\w{0,5} (?:[A-Z]\w{1,30} ){1,2})(St|Dr)\b", lambda match: match[1] + AFTER_A_NAME[match[2]]),
    (rf"\b({_either(TITLES)})\.? (?=[A-Z])", lambda match: f"{TITLES[match[1]]} "),
    (
        rf"(\b[A-Z\d]\w{{1,30}},? )({_either(AFTER_A_NAME)})\b(?:\.(?=,| [a-z]))?",
        lambda match: match[1] + AFTER_A_NAME[match[2]],
    ),
    (rf"\b({_MONTH})\.? (?=\d)", lambda match: f"{_month(match[1])} "),
    (r"\b[Nn]o\. ?(?=\d)", lambda _: "number "),
    (rf"(?i)\b({_either(PHRASES)})", lambda match: PHRASES[match[1].casefold()]),
]
_DECADES: list[str] = ["twenties", "thirties", "forties", "fifties", "sixties", "seventies", "eighties", "nineties"]


def write_out(text: str) -> str:
    for pattern, replacement in RULES:
        text = re.sub(pattern, replacement, text, flags=re.ASCII)
    return text
