"""A language's abbreviations, found in a text. Both the end of a sentence and the words said depend on them."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import regex

from voicekiln.text.rules import Match, either
from voicekiln.text.tables.table import Table, entries

_START = r"(?<![\p{L}\p{M}.@])"
_OFTEN_WITHOUT_STOP = ("Av.", "Avda.", "Dr.", "Dra.", "Me.", "Mr.", "Pr.", "Prof.", "Sr.", "Sra.", "Srta.")


class Abbreviation(NamedTuple):
    written: str
    pattern: str
    words: str  # "masculine|feminine" if the next word decides; empty if another rule says it
    can_end: bool  # a sentence


class Abbreviations:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._listed = sorted(_listed(table), key=lambda each: len(each.written), reverse=True)
        whole = "|".join(f"({each.pattern})" for each in self._listed)
        self.pattern = regex.compile(rf"(?:{_START}|(?={either(entries(table.word_endings))}))(?:{whole})")

    def find(self, text: str) -> Iterator[tuple[Match, Abbreviation]]:
        return ((match, self._listed[match.lastindex - 1]) for match in self.pattern.finditer(text))

    def expand(self, match: Match) -> str:
        if not (forms := self._listed[match.lastindex - 1].words):
            return match[0]
        words = forms.split("|")[-1 if self._table.is_feminine(self._table.noun_after(match)) else 0]
        previous, following = match.string[match.start() - 1 : match.start()], match.string[match.end() :][:1]
        return f"{' ' * previous.isdigit()}{words}{' ' * following.isalnum()}"


abbreviations_of = cache(Abbreviations)


def _listed(table: Table) -> Iterator[Abbreviation]:
    for written, words in entries(table.before_numbers).items():
        yield Abbreviation(written, rf"{_cased(written, written.upper())}(?= ?(?:\d|[IVX]+\b))", words, False)
    units = {unit.lower().rstrip(".") for unit in table.unit_names}
    for written, words in entries(table.leading).items():
        if len(written) == 2 and written.endswith("."):  # or else an initial
            # Monsieur is far more common than the initial, also in "Bonjour M. Le Gall".
            start, word = (
                (r"\w ", "(?!)") if written == "M." else (rf"\b(?!{table.function_word})", table.function_word)
            )
            not_initial = rf"(?<!{start}\p{{Lu}}\p{{Ll}}+ |\b\p{{Lu}}\.[ -]|{table.lettered})"
            pattern = rf"{not_initial}{regex.escape(written)}(?= (?!{word})\p{{Lu}}[\p{{Ll}}'’])"
        else:
            pattern = rf"{_cased(written, written.lower(), written.upper())}\.?"
            pattern += rf"|{_cased(written[:-1])}(?= \p{{Lu}})" if written.capitalize() in _OFTEN_WITHOUT_STOP else ""
        not_unit = r"(?<!\d ?)" if written.lower().rstrip(".") in units else ""
        yield Abbreviation(written, f"{not_unit}(?:{pattern})", words, False)
    for written, words in entries(f"{table.abbreviations}, {table.word_endings}").items():
        without_stop = [written.rstrip(".")] * (written.count(".") > 1)
        yield Abbreviation(written, _cased(written, *without_stop), words, True)
    for written in [*table.unit_names, *table.signs, *entries(table.scales)]:
        if written.endswith("."):
            yield Abbreviation(written, _cased(written), "", True)
    yield Abbreviation("", _cased(*(f"{short}." for short in [*table.short_months, *table.short_days])), "", True)


def _cased(*forms: str) -> str:
    """Also with a capital, and with or without a space after an inner full stop."""
    patterns = []
    for form in dict.fromkeys([*forms, *(form[0].upper() + form[1:] for form in forms)]):
        end = r"(?![\p{L}\p{M}])" if regex.search(r"[\p{L}\p{M}]$", form) and form[-1] not in "ºª" else r"(?!\p{Ll})"
        patterns.append(regex.escape(form, literal_spaces=True).replace(r"\. ", r"\. ?") + end)
    return f"(?:{'|'.join(patterns)})"
