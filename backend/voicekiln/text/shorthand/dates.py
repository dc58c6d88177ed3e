"""Dates and times."""

from datetime import date
from functools import partial

from babel.dates import format_date, format_skeleton

from voicekiln.text.rules import Match, Rule, after, before, either, rule
from voicekiln.text.tables.table import Table, any_word

_START, _END = r"(?<![\w/]|\d[.,:-])", r"(?![\w/]|[.,:-]\d)"
_ALSO_WORDS = ("ago", "dez", "mar", "out", "sept", "set")  # of the months' abbreviations


def rules(table: Table) -> list[Rule]:
    month, day = either(table.short_months), either(table.short_days)
    of, word = f"(?: {table.of})?", any_word(table.clock_words)
    hour = r"([01]?\d|2[0-4])"
    return [
        rule(rf"\b(?i:({day})\.?(?: ?[-–] ?| {table.to} )({day}))\b\.?", partial(_weekdays, table)),
        rule(rf"\b(?i:({day}))\.(?=,? (?:den )?\d)", partial(_weekdays, table)),
        rule(rf"{_START}(\d{{4}})-(\d\d)-(\d\d){_END}", lambda m: _date(table, m[3], m[2], m[1]) or m[0]),
        rule(
            rf"{_START}(\d\d?)([/.-])(\d\d?)\2(\d{{4}}|\d\d)(?![\w/]|[.,:]\d|-\d\d\b(?![/.]))",
            lambda m: _date(table, m[1], m[3], m[4]) or (m[2] == "/" and _date(table, m[3], m[1], m[4])) or m[0],
        ),
        rule(rf"{_START}(\d\d?)(?:/(\d\d?){_END}|\.(\d\d?)\.(?!\d))", partial(_day_and_month, table)),
        rule(
            rf"{_START}(\d\d?)(\.|{of})[ /-](?i:({month}))\b(\.?)(?:,?{of}[ /-](\d{{4}})\b)?",
            partial(_short_month, table),
        ),
        rule(rf"\b(?i:({month}))\.(?={of} \d{{4}}\b)", lambda m: table.months[_named(table.short_months, m[1])]),
        rule(rf"{_START}(\d\d?)(?=(?: {any_word(table.date_leads)} \d\d?)?{of} {table.month})", partial(_day, table)),
        rule(r"(?<=\b[012]?\d ?)H(?=\b|\d\d\b)", "h"),
        rule(r"(?<=:\d\d|\d ?h(?: ?\d\d)?) ?[-–] ?(?=\d\d?(?::\d\d| ?h))", f" {table.to} "),
        rule(rf"(?<=\d\.\d\d) ?[-–] ?(?=\d\d?\.\d\d ?{word})", f" {table.to} "),
        rule(rf"{_START}(\d\d?):([0-5]\d):([0-5]\d){_END}(?: ?{word})?", partial(_duration, table)),
        rule(r"(?<=\d ?h) ?(?=\d\d? ?min\b)", f" {table.and_} "),
        rule(
            rf"{_START}{hour}(:| ?[hH] ?|[{table.time_marks}])([0-5]\d)(?![.,:]?\d)( ?{word}(?:\.(?= \p{{Ll}}))?)?",
            partial(_time, table),
        ),
    ]


def _named(numbers: dict[str, int], written: str) -> int:
    return next((number for name, number in numbers.items() if name.casefold() == written.casefold()), 1)


def _weekdays(table: Table, match: Match) -> str:
    return f" {table.to} ".join(table.days[_named(table.short_days, short)] for short in match.groups())


def _date(table: Table, day: str, month: str | int, year: str | None) -> str:
    """With the month's name; empty if there is no such day."""
    try:
        leap = date(2000, int(month), int(day))
    except ValueError:
        return ""
    if year:
        return format_date(leap, "long", table.locale).replace("2000", year)
    return format_skeleton("MMMMd", leap, locale=table.locale)


def _day_and_month(table: Table, match: Match) -> str:
    """1/2 may be a fraction, and only a language with a full stop in its dates writes "3.10."."""
    day, month = match[1], match[2] or match[3]
    is_led = before(match, rf"(?:{any_word(table.date_leads)}|{any_word(' '.join(table.days.values()))},?)[ '’]")
    is_share = int(day) < int(month) < 6 and after(match, r" d(?:[eiuo]|es|el\w*|'|’)\b")
    is_padded = "0" in (day[0], month[0]) or (len(day + month) == 4 and int(day) > 12)
    is_date = (is_led and not is_share) or (is_padded and not before(match, f"{any_word(table.time_leads)} "))
    words = _date(table, day, month, None) if is_date else ""
    return words if words and (match[2] or "." in words) else match[0]


def _short_month(table: Table, match: Match) -> str:
    day, joint, month, stop, year = match.groups()
    if month.lower() in _ALSO_WORDS and not (year or (stop and after(match, ".")) or joint):
        return match[0]
    return _date(table, day, _named(table.short_months, month), year) or match[0]


def _day(table: Table, match: Match) -> str:
    is_ordinal = int(match[0]) == 1 and table.first_day_is_ordinal and not before(match, "['’]")
    return table.spell(int(match[0]), "ordinal-masculine" if is_ordinal else "numbering")


def _duration(table: Table, match: Match) -> str:
    parts = [f"{int(part)} {unit}" for part, unit in zip(match.groups(), ("h", "min", "s"), strict=True) if int(part)]
    return ", ".join(parts) or "0"


def _time(table: Table, match: Match) -> str:
    hour, mark, minute, word = match.groups()
    if mark in table.time_marks and not word:
        is_led = before(match, rf"{any_word(table.time_leads)}[ '’]")
        is_amount = after(match, rf" ?{either([*table.unit_names, *table.signs, *table.money_names])}(?!\w)")
        if not (is_led and not is_amount) and not after(match, rf" \w+ \d\d?\.\d\d ?{any_word(table.clock_words)}"):
            return match[0]
    words = table.time(int(hour), int(minute), bool(word) or mark.strip().lower() == "h", match)
    return words + " " * bool(after(match, r"\w"))
