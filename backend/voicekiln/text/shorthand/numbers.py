"""Telephone numbers, fractions and ranges, and then every number that is left."""

from functools import partial

import regex

from voicekiln.text.rules import Match, Rule, after, before, rule
from voicekiln.text.tables.table import NUMBER, Table, any_word, entries

_MOST_DIGITS = 12  # of a number in groups; a longer one is said digit by digit
_MOST_UNGROUPED = 8


def rules(table: Table) -> list[Rule]:
    return [
        rule(
            r"(?<![\w.,+])(?:\+|\((?=\d{1,5}\)))?\d(?:\)?(?:[ ./-]|(?<=\)))?(?:(?<= )\()?\d){3,19}(?!,?\d)",
            partial(_code, table),
        ),
        rule(r"(?<![\w/.,])(?:([1-9]\d?) )?([1-9])/([2-9])(?![\w/]|[.,]\d)", partial(_fraction, table)),
        rule(r"(?<!\d)(\d+)/(?=(\d+))", partial(_slash, table)),
        rule(rf"(?<![\w.,–-])({NUMBER})( ?[-–] ?)({NUMBER})(?![–-]\d)", partial(_range, table)),
        rule(r"(?<=\d):(?=\d)", f" {table.versus} "),
        rule(r"(?<=\d|\d \w+ ) ?[x×] ?(?=\d)", f" {table.times} "),
        rule(" & ", f" {table.and_} "),
        rule(r"(?<![\d.,])\d+(?:([.,])\d+(?:\1\d+)+)(?:[.,]\d+)?", partial(_series, table)),
        rule(r"^(\d{1,3})[.)](?= )", lambda m: f"{table.spell(int(m[1]))},"),
        rule(rf"({NUMBER})( ?)", partial(_number, table)),
    ]


def _code(table: Table, match: Match) -> str:
    """A telephone number, a postcode or the like."""
    written, groups = match[0], regex.findall(r"\d+", match[0])
    digits, counts = "".join(groups), bool(table.noun_after(match))
    is_named = before(match, rf"{any_word(table.codes)}[.:]*(?: {table.function_word}:?){{0,3}} ")
    is_named = is_named and not counts and not regex.fullmatch(r"(?:1[5-9]|20)\d\d", written)
    if regex.fullmatch(rf"\(?{NUMBER}(?:-{NUMBER})?", written) and written[:2] not in [f"0{n}" for n in range(10)]:
        is_spaced = regex.fullmatch(r"\d{3} \d{3} (?!000)\d{3}", written) and not counts
        is_shaped = is_spaced or regex.fullmatch(r"(?:[3-9]\d{3}|\d{5})-(?!\d\d00)\d{4}", written)
    else:
        is_shaped = written[0] in "+(0" or (len(groups) > 2 and min(map(len, groups)) > 1) or len(digits) > 9
    if not (is_named or (is_shaped and len(digits) > 6)):
        return written
    said = (table.spell(int(group)) if regex.fullmatch(r"[1-9]\d", group) else table.singly(group) for group in groups)
    return f"{'+ ' * written.startswith('+')}{', '.join(said)}{' ' * bool(after(match, '[A-Za-z]'))}"


def _fraction(table: Table, match: Match) -> str:
    whole, numerator, denominator = int(match[1] or 0), int(match[2]), match[3]
    if numerator == 1 and denominator == "2":
        return table.half(whole, match)
    if numerator >= int(denominator) or not (forms := entries(table.parts).get(denominator)):
        return match[0]
    if denominator == "5" and not after(match, r" \w"):  # a rating
        return match[0]
    share = f"{numerator} {forms.split('|')[numerator > 1]}"
    if whole:
        return f"{table.spell(whole)} {table.and_} {share}"
    return f"{share} {table.of}" if table.of and table.noun_after(match) else share


def _slash(table: Table, match: Match) -> str:
    """Years and laws are numbered 39/2015, with no word between."""
    is_ratio = max(map(len, match.groups())) < 4 and match.groups() != ("24", "7")
    return f"{match[1]} {table.over} " if is_ratio else f"{match[1]}, "


def _range(table: Table, match: Match) -> str:
    low, high = (float(".".join(table.parse(number)[::2])) for number in (match[1], match[3]))
    are_years = len(match[1]) == 4 and len(match[3]) == 2 and high > low % 100
    if len(match[1]) == 4 and high in (low + 1, low % 100 + 1):  # a season
        joint = ""
    elif low < high or are_years:
        joint = table.and_ if before(match, f"{any_word(table.between)} ") else table.to
    elif len(match[2]) == 1 and len(match[1]) < 4:
        joint = table.versus if low < 20 else table.to  # a score, or years before Christ
    else:
        return match[0]
    return f"{match[1]} {joint} {match[3]}"


def _series(table: Table, match: Match) -> str:
    """A version such as 1.2.3, or a list without spaces."""
    if regex.fullmatch(NUMBER, match[0]):
        return match[0]
    parts = regex.sub(r"(?<!\d)[1-9]\d?(?=\.)", lambda part: table.spell(int(part[0])), match[0])  # it counts no points
    return parts.replace(",", ", ").replace(".", f" {table.point} ")


def _number(table: Table, match: Match) -> str:
    """The space after it is part of the match, as an elided word has none."""
    place = regex.compile(NUMBER).match(match.string, match.start())
    whole, mark, fraction = table.parse(place[0])
    noun, touches = table.noun_after(place), (before(place, r"[^\s\p{P}]|\d[.,]"), after(place, r"[\w+=]"))
    is_padded = whole[0] == "0" and len(whole) > 1 and not (len(whole) == 2 and noun)
    if is_padded or len(whole) > (_MOST_UNGROUPED if place[0].isdigit() else _MOST_DIGITS):
        words = table.singly(whole)
    elif mark or any(touches):
        words = table.spell(int(whole))
    else:
        words = table.counted(int(whole), place)
        if int(whole) and not int(whole) % 10**6 and noun and table.of:
            return f"{words} {table.linked(table.of, noun)}"
    if mark:
        words += f" {table.comma if mark == ',' else table.point} {_decimals(table, fraction)}"
    words = table.linked(words, noun) if match[2] or touches[1] else words
    return f"{' ' * bool(touches[0])}{words}"


def _decimals(table: Table, digits: str) -> str:
    if table.says_decimals_singly or len(digits) > 3 or not int(digits):
        return table.singly(digits)
    zeros = digits.removesuffix(digits.lstrip("0"))
    return f"{table.singly(zeros)} {table.spell(int(digits))}".strip()
