"""Ordinals and Roman numerals."""

from functools import partial

import regex

from voicekiln.text.rules import ROMAN, Match, Rule, after, before, either, roman_value, rule
from voicekiln.text.tables.table import Table, any_word, entries


def rules(table: Table) -> list[Rule]:
    suffix = either(entries(table.ordinal_suffixes))
    stop = r"(\.)?" if table.capitalizes_nouns else "()"  # German's ordinals have one
    return [
        rule(r"(?<=\d) ?(?:º|° ?)(?=[CF]\b)", "°"),
        rule(rf"(?<![\w@/]|\w\.)({ROMAN})(?![\w&'’]|\.\w){stop}", partial(_roman, table)),
        *table.ordinal_rules(),
        rule(
            rf"(?<![\w.,])([1-9]\d{{0,2}})(\.?)({suffix})(?![\p{{Ll}}\p{{M}}\d]|(?<=°)[CF]\b)(?:\.(?= \p{{Ll}}))?",
            partial(_suffixed, table),
        ),
        rule(r"(?<=\d ?)º", "°"),
    ]


def _suffixed(table: Table, match: Match) -> str:
    number, stop, suffix = match.groups()
    if suffix in "º°" and not stop and _is_degrees(table, int(number), match):
        return match[0]
    words = table.ordinal(int(number), match, entries(table.ordinal_suffixes)[suffix])
    return words + " " * bool(after(match, r"\w"))


def _is_degrees(table: Table, number: int, match: Match) -> bool:
    """Keyboards have one of º and °, and people use it for both."""
    if before(match, rf"{any_word(table.articles)}[ '’]") or after(match, rf"(?: {table.of})? {table.month}"):
        return False
    is_hot = regex.search(any_word(table.heat), match.string) or before(match, r"(?<!\w)[-−]")
    return bool(is_hot or (number > 10 and not table.noun_after(match)))


def _roman(table: Table, match: Match) -> str:
    """One letter is more often an initial, and L and C make sizes and acronyms, so those need more evidence."""
    numeral, value = match[1], roman_value(match[1])
    is_letter, is_plain = len(numeral) == 1, not set(numeral) & set("LC")
    if is_letter and (not is_plain or after(match, r"-\p{Lu}?\p{Ll}")):
        return match[0]
    others = rf"(?:{ROMAN}(?:[-–/]|, | (?:\w\w?\w? ){{1,2}}))*"
    noun = table.noun_after(match, rf"(?:(?:[-–]| (?:\w\w?\w? ){{1,2}}){ROMAN})?")
    is_led = before(match, rf"{any_word(table.articles)}[ '’]{others}") or (not is_letter and before(match, r"^\W*"))
    is_clear = regex.fullmatch(any_word(table.ranks), noun) or noun[:1].isupper() or (is_plain and not is_letter)
    if noun and is_led and is_clear and value < 100 and (match[2] or not table.capitalizes_nouns):
        return table.ordinal(value, match)
    if before(match, f"{any_word(table.ranks)} {others}") and value <= table.ordinals_up_to:
        return table.spell(value, "ordinal-masculine")
    if before(match, f"{any_word(f'{table.labels} {table.ranks}')} {others}"):
        return table.spell(value)
    queen = before(match, f"{any_word(table.queens)}s? ")
    king = before(match, rf"{any_word(table.kings)} |{any_word(table.crowns)} (?:\p{{Lu}}\w+ ){{1,2}}")
    if (queen or king) and value < 40:
        return table.regnal(value, match, bool(queen))
    is_shouted = match.string.isupper() and not regex.match(rf"\W*{numeral}(?:$|\W(?!\w)|\W\W)", match.string)
    return table.spell(value) if is_plain and not is_letter and not is_shouted else match[0]
