"""Dates, times and years."""

from voicekiln.text.english.rules import FUNCTION_WORDS, MONTHS, rule, spelled
from voicekiln.text.rules import Match, after, before, either

_MONTH = either(MONTHS)
_DAY = r"(?:[12]\d|3[01]|0?[1-9])"
_YEAR = r"(?:1[0-9]|20)\d\d"
_CLOCK = r"([01]?\d|2[0-3]):([0-5]\d)"
_SURELY_A_YEAR = rf"(?i:\b(?:in|since|year|circa|during))[ -]|\b{_MONTH},? (?:\d\w{{0,3}},? )?"
_PERHAPS_A_YEAR = r"(?i:\b(?:by|from|until|till|of|before|after|around|between|early|late|mid))[ -]|\("
_A_LABEL = r"(?i:\b(?:room|number|code|pin|page|flight|extension|suite|box|route|port|model|error))(?: is|:)? "
_COUNTED = (
    rf"%| (?:(?:to|and|or) \d+ )?(?!{either(FUNCTION_WORDS)}\b)"
    r"(?:[a-z]+s|people|men|women|children|feet|percent|yen|more|million|dollar|pound|euro|square)\b"
)
_UNITS = r" (?:dollar|pound|euro|yen|\w*meter|mile|feet|foot|year|day|hour|case|\w*gram)s?\b"


def _ordinal(day: int) -> str:
    return f"{day}{'th' if 10 < day < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"


def _day_first(match: Match) -> str:
    is_date = before(match, r"^|\(|(?i:\b(?:on|by|from|to|until|since|of|born|dated|before|after|\w+day,?)) ")
    return f"the {_ordinal(int(match[1]))} of {match[2]}" if is_date else match[0]


def _time(match: Match) -> str:
    hour, minute, half = int(match[1]), int(match[2]), match[3] or ""
    if minute:
        return f"{hour} {'oh ' if minute < 10 else ''}{minute}{half}"
    on_the_hour = "" if after(match, r" o['’]clock") else " hundred" if hour > 12 else " o’clock"
    return f"{hour}{half or on_the_hour}"


def _year(match: Match) -> str:
    number = int(match[0])
    if before(match, _SURELY_A_YEAR):
        is_year = not after(match, _UNITS)
    else:
        is_likely = 1700 < number < 2060 or before(match, rf"{_PERHAPS_A_YEAR}|(?:teen|twenty) [a-z-]+ (?:to|and) ")
        is_year = bool(is_likely) and not before(match, _A_LABEL) and not after(match, _COUNTED)
    return spelled(number, "YEAR") if is_year else match[0]


def _years(match: Match) -> str:
    last = int(match[2])
    return f"{match[1]} to {spelled(last)}" if last > int(match[1]) % 100 and last > 12 else match[0]


def _decade(match: Match) -> str:
    if (
        match[0].isalnum()
        and len(match[1]) == 2
        and not before(match, r"(?i:\b(?:the|his|her|my|your|our|their|early|late|mid|high|low|and))[ -]")
    ):
        return match[0]  # "30s" may be seconds
    words = spelled(int(match[1]), "YEAR")
    return f"{words[:-1]}ies" if words.endswith("y") else f"{words}s"


RULES = [
    rule(
        r"\b(\d{4})-(0[1-9]|1[0-2])-([0-2]\d|3[01])\b",
        lambda m: f"{MONTHS[int(m[2]) - 1]} {_ordinal(int(m[3]))}, {m[1]}",
    ),
    rule(rf"\b({_MONTH}) ({_DAY})(?![\w/–-]|[.,:]\d|{_COUNTED})", lambda m: f"{m[1]} {_ordinal(int(m[2]))}"),
    rule(rf"(?<![\w.,:/–-])(?<![Tt]he )({_DAY}) ({_MONTH})\b(?! \d\d?(?!\d))", _day_first),
    rule(r"(:\d\d|\d ?[ap]\.?m\.?) ?[-–] ?(?=\d\d?(?::\d\d| ?[ap]\.?m))", r"\1 to "),
    rule(rf"(?<![\d:]){_CLOCK}(?!:?\d)((?i: ?[ap]\.?m\b))?", _time),
    rule(r"(?:\b|['’])((?:1\d|20)\d0|[2-9]0)['’]?s\b", _decade),
    rule(rf"(?<![\w.,/-])({_YEAR})[-–](\d\d)(?![\w/]|[.,–-]\d)", _years),
    rule(rf"(?<![\w.,:/+])(?<![\dA-Z]-){_YEAR}(?![\w/]|[.,:-]\d)", _year),
]
