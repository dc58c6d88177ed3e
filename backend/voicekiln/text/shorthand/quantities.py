"""Money and measures, with their names written out and their amounts still in digits."""

from functools import partial

import regex

from voicekiln.text.rules import Match, Rule, after, before, either, rule
from voicekiln.text.tables.table import NUMBER, WORD, Table, any_word, entries

_AMOUNT = rf"(?<!\d[.,]?)({NUMBER})"
_END = r"(?![\w'’])"


def rules(table: Table) -> list[Rule]:
    signs, scales, units = (
        _with_and_without_stop(table.signs),
        _with_and_without_stop(entries(table.scales)),
        _units(table),
    )
    sign, name, of = either(signs), either(table.money_names), f"(?:{table.of} |d['’])?"
    large = f"(?:{any_word(table.large)}|{table.thousand})"
    scale = rf"(?: ?(?:{large}|{either(scales)}){_END}){{0,2}}"
    prefix = rf"(?<![\p{{L}}\d]|\d (?={sign} \d))({sign}) ?"
    return [
        rule(rf"(?<![^ (])(?<!\d .?)(?:[-−](?={sign}?\d)|–(?=[\d.,]+ ?°))", f"{table.minus} "),
        rule(rf"(?<=\d ?[%€°]) ?[-–] ?(?=\d)|(?<={sign} ?[\d.,]+) ?[-–] ?(?={sign})", f" {table.to} "),
        rule(r"(?<=\d)€(\d\d)\b", r",\1 €"),
        rule(rf"{prefix}((?:{NUMBER}[-–])?{NUMBER})({scale})( {of}(?:{name}|{sign})(?!\w| ?\d))?", _sign_after_amount),
        rule(
            rf"(?<!\p{{L}}){_AMOUNT} ?({either(scales)})(?:(?<=\w\w\.?){_END}|(?= ?{sign}| {table.of} ))",
            lambda m: f"{m[1]} {scales[m[2]].split('|')[table.is_many(m[1])]} ",
        ),
        rule(rf"(?<=\d ?(?:{large} )?)({large}) *{of}({sign})(?!\w)", partial(_large_sum, table, signs)),
        rule(rf"{_AMOUNT} ?({sign}|{name})(?!\w)", partial(_money, table, signs)),
        rule(rf"{_AMOUNT} ?({either(units)}){_END}(?:\.(?= \p{{Ll}}))?", partial(_measure, table, units)),
        rule(
            rf"(?<=\d (?:{WORD} )?[\p{{L}}\p{{M}}-]+) ?/ ?"
            rf"(?:({either(units)}){_END}|(?=\d|(?!{table.function_word})\w{{3}}))",
            partial(_per, table, units),
        ),
        rule(rf"(?<![\w/.,])(\d\d?) 1/2 (?!{table.function_word})({WORD})", partial(_half_after_noun, table)),
    ]


def _with_and_without_stop(named: dict[str, str]) -> dict[str, str]:
    return {written.rstrip("."): name for written, name in named.items()} | named


def _units(table: Table) -> dict[str, str]:
    """Each way to write one, such as "Kg" and "m2", with the table's way. A lone letter keeps its case."""
    own = _with_and_without_stop({written: written for written in table.unit_names})
    own |= {written.replace("²", "2").replace("³", "3"): unit for written, unit in own.items()}
    cases = (str.lower, str.capitalize, str.upper)
    return {case(written): unit for case in cases for written, unit in own.items() if len(written) > 1} | own


def _sign_after_amount(match: Match) -> str:
    sign, amount, scale, named = match.groups()
    if sign in ("$", "US$") and not scale:  # wherever it is written, $1,500 has no decimals
        amount = regex.sub(r"^([1-9]\d{0,2})[.,](\d{3})$", r"\1 \2", amount)
    return f"{amount}{scale}{named or f' {sign}'}{' ' * bool(after(match, '[^ ]') and after(match, WORD))}"


def _large_sum(table: Table, signs: dict[str, str], match: Match) -> str:
    name = table.currency(signs[match[2]], True)
    return f"{match[1]} {'' if match[1] == table.thousand else table.linked(table.of, name)}{name}"


def _money(table: Table, signs: dict[str, str], match: Match) -> str:
    amount, written = match.groups()
    code, (whole, mark, hundredths) = signs.get(written) or table.money_names[written], table.parse(amount)
    if len(hundredths) != 2 or code == "JPY" or (code == "GBP" and written not in signs):  # pounds may be a weight
        return f"{amount} {table.currency(code, table.is_many(amount)) if written in signs else written}"
    major, cents = f"{amount.rpartition(mark)[0]} {table.currency(code, whole != '1')}", int(hundredths)
    minors = entries(table.cents)
    minor = minors.get(code, minors["*"]).split("|")[cents != 1]
    if not cents or whole == "0":
        return f"{cents} {minor}" if cents else major
    return table.price.format(major=major, and_=table.and_, cents=cents, minor=minor, bare=table.spell(cents))


def _measure(table: Table, units: dict[str, str], match: Match) -> str:
    amount, written = match.groups()
    is_word = len(written) > 1 and regex.fullmatch(table.function_word, written)  # such as "ha"
    if (is_word and after(match, rf" (?!{table.of} )\w")) or (written == "x" and after(match, r" ?\d")):
        return match[0]
    if regex.fullmatch(r"\d*[1-9]0s", match[0]) and before(match, r"\b(?:los|años|anos) "):  # a decade
        return amount
    is_share = amount in list("23458") and before(match, r"(?<!\d )\b\d/" + r"|\b1 1/" * bool(table.of))
    return f"{amount} {table.unit(units[written], table.is_many(amount) and not is_share)}"


def _per(table: Table, units: dict[str, str], match: Match) -> str:
    if after(match, r"\d") and not table.noun_after(match, NUMBER):  # 24 h/24
        return f" {table.over} "
    unit = table.unit(units[match[1]], False) if match[1] else ""
    return f" {table.linked(table.per, unit or match.string[match.end() :])}{unit}"


def _half_after_noun(table: Table, match: Match) -> str:
    """The languages that count with "of" say "two cups and a half"."""
    noun = regex.sub(r"(?<=her)es$|s$", "", match[2]) if match[1] == "1" else match[2]  # "colheres" loses two
    return f"{match[1]} {noun} {table.and_} 1/2" if table.of else match[0]
