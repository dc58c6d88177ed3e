"""The fields of a language's table, its names from CLDR, and the grammar that the Romance languages share."""

from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property

import regex
from babel import Locale, localedata
from babel.numbers import get_currency_name, get_decimal_symbol, get_territory_currencies
from babel.units import format_unit
from unicode_rbnf import FormatOptions, RbnfEngine

from voicekiln.text.languages import family_of, region_of
from voicekiln.text.rules import Match, Rule, after, before, either

WORD = r"[\p{L}\p{M}]+"
_GROUPED = (
    r"[1-9]\d{0,2}(?:(?:\.\d{3}){1,4}(?:,\d+)?|(?:,\d\d){0,4}(?:,\d{3}){1,4}(?:\.\d+)?|(?:[ '’]\d{3}){1,4}(?:[.,]\d+)?)"
)
NUMBER = rf"(?>(?:{_GROUPED}|\d+(?:[.,]\d+)?)(?!\d))"
_UNITS = """
    km=kilometer, m=meter, cm=centimeter, mm=millimeter, nm=nanometer, km²=square-kilometer, m²=square-meter,
    cm²=square-centimeter, m³=cubic-meter, cm³=cubic-centimeter, ha=hectare, t=tonne, kg=kilogram, g=gram, mg=milligram,
    µg=microgram, μg=microgram, mcg=microgram, l=liter, L=liter, dl=deciliter, cl=centiliter, ml=milliliter,
    mL=milliliter, dL=deciliter, h=hour, min=minute, s=second, ms=millisecond, km/h=kilometer-per-hour, °C=celsius,
    °F=fahrenheit, °=degree, %=percent, ‰=permille, W=watt, kW=kilowatt, MW=megawatt, kWh=kilowatt-hour, V=volt,
    kcal=kilocalorie, Hz=hertz, kHz=kilohertz, MHz=megahertz, GHz=gigahertz, kB=kilobyte, MB=megabyte, GB=gigabyte,
    TB=terabyte, mmHg=millimeter-ofhg
"""
_SIGNS = """
    €=EUR, $=USD, US$=USD, U$S=USD, R$=BRL, £=GBP, ¥=JPY, ₹=INR, EUR=EUR, USD=USD, BRL=BRL, GBP=GBP, JPY=JPY, INR=INR,
    CHF=CHF, CAD=CAD, MXN=MXN, ARS=ARS, COP=COP, CLP=CLP
"""
_PESOS = {"MXN", "ARS", "COP", "CLP", "UYU", "DOP", "CUP"}  # written with $


def entries(text: str) -> dict[str, str]:
    """From "Sr.=señor, Sra.=señora"."""
    pairs = (" ".join(entry.split()).partition("=") for entry in text.split(","))
    return {written: said for written, _, said in pairs if written}


def any_word(patterns: str) -> str:
    """A whole word in any case, from patterns with spaces between them."""
    return rf"(?i:(?<![\p{{L}}\p{{M}}])(?:{'|'.join(patterns.split()) or '(?!)'})(?![\p{{L}}\p{{M}}]))"


class Table:
    """A field of entries is read by `entries`, and "one|many" there gives both forms. Others are read by `any_word`."""

    # Entries.
    leading = ""  # abbreviations that something follows, such as titles, so that they end no sentence
    before_numbers = ""  # abbreviations that count only before a number
    abbreviations = ""  # the others
    word_endings = ""  # those that may be the end of a compound
    units = ""  # a unit's name in CLDR, or "one|many"
    scales = ""
    currency_signs = ""
    currency_names = ""  # in place of a word of CLDR's name
    cents = ""  # by currency, with * for the rest
    ordinal_suffixes = ""  # the form in CLDR that each stands for
    parts = ""  # of a whole, by denominator
    elisions = ""  # before a vowel

    # Words.
    function_words = ""  # no noun that a number counts, and with a capital no name, so they open a sentence
    articles = ""  # in the singular, also where joined to a preposition
    feminine_determiners = ""
    feminine = ""  # nouns in the singular, unless the plural is irregular
    masculine = ""  # the exceptions to those
    adjectives = ""  # common before a noun, and the same in both genders
    labels = ""  # a number after one names it and counts nothing
    ranks = ""  # labels whose Roman numeral is an ordinal, up to `ordinals_up_to`
    letter_labels = ""  # a capital after one is no initial
    kings = queens = crowns = ""
    large = ""  # million and above
    codes = ""  # digits after one are said singly
    heat = ""  # in a sentence with one, º means degrees
    date_leads = time_leads = year_leads = ""  # before 3/4, 8.30 and 2000
    clock_words = ""  # after a time

    # What is said.
    and_ = or_ = to = between = of = per = over = times = versus = minus = comma = point = thousand = power = ""
    halves = ("", "", "")  # masculine, feminine and alone
    price = "{major} {and_} {cents} {minor}"
    clock = ("", "", "")  # on the hour, that with a clock word, and with minutes

    ordinals_up_to = 0
    first_day_is_ordinal = True
    says_decimals_singly = capitalizes_nouns = False
    plural_ending = "s"
    time_marks = "."  # besides the colon
    currency_word = 0  # the place of "dollar" in CLDR's name for the US dollar
    own_numbers = ""  # regions whose numbers or units CLDR spells differently
    breaks = "(?!)"  # espeak misreads a number that is one long word, so these of its soft hyphens become spaces

    def __init__(self, language: str) -> None:
        self.region, self._family = region_of(language), family_of(language)
        self.locale = Locale.parse(language if localedata.exists(language) else self._family)
        self.decimal = get_decimal_symbol(self.locale)
        self._dialect = language if self.region in self.own_numbers.split() else self._family
        self._engine = RbnfEngine.for_language(self._dialect)
        self.function_word = any_word(self.function_words)
        self.lettered = f"{any_word(self.letter_labels)} "
        self.unit_names = entries(f"{_UNITS}, {self.units}")
        self.signs = entries(f"{_SIGNS}, {self.currency_signs}")
        if self.region and _PESOS.intersection(get_territory_currencies(self.region)):
            self.signs["$"] = "MXN"
        common = Locale.parse(self._family)
        self.months = dict(self.locale.months["format"]["wide"])
        self.month = any_word(" ".join(self.months.values()))
        self.short_months = _shortened(common.months["format"]["abbreviated"].items(), self.months)
        self.days = dict(self.locale.days["format"]["wide"])
        self.short_days = _shortened(common.days["format"]["abbreviated"].items(), self.days)

    def first_rules(self) -> list[Rule]:
        """For what only this language writes."""
        return []

    def ordinal_rules(self) -> list[Rule]:
        """Likewise, once dates and times are read."""
        return []

    def with_own_stops(self, text: str) -> str:
        """The text with sentence ends that are typed another way as the usual mark, and of the same length."""
        return text

    def goes_on(self, head: str, rest: str) -> bool:
        """Whether a full stop between the two is that of an initial or an ordinal."""
        numbered = any_word(f"{self.ranks} {self.labels} {self.kings} {self.queens}")
        is_initial = regex.search(rf"(?<![\w°º/]|{self.lettered})(?!(?<={numbered} )[IVX])\p{{Lu}}$", head)
        return bool(is_initial and regex.match(r"\p{Lu}", rest))

    def unit(self, written: str, many: bool) -> str:
        name = self.unit_names[written]
        if "|" in name:
            return name.split("|")[many]
        return " ".join(format_unit(1 + many, name, "long", locale=self._dialect).split()[1:])

    def currency(self, code: str, many: bool) -> str:
        if own := entries(self.currency_names).get(code):
            return own.split("|")[many]
        words = regex.split("[ -]", get_currency_name(code, 1 + many, self._family))
        word = words[min(self.currency_word, len(words) - 1)]
        return word if self.capitalizes_nouns else word.lower()

    @cached_property
    def money_names(self) -> dict[str, str]:
        return {self.currency(code, many): code for code in reversed(self.signs.values()) for many in (False, True)}

    def parse(self, number: str) -> tuple[str, str, str]:
        """The digits of the whole, the decimal mark and the digits after it. Only 1,500 and 1.500 need the region."""
        head, mark, tail = regex.fullmatch(r"(.+?)(?:([.,])(\d+))?", number).groups("")
        is_ambiguous = regex.fullmatch(r"[1-9]\d{0,2}", head)
        if len(tail) == 3 and (mark in head or (is_ambiguous and (mark != self.decimal or tail == "000"))):
            head, mark, tail = head + tail, "", ""
        return regex.sub(r"\D", "", head), mark, tail

    def is_many(self, number: str) -> bool:
        whole, _, fraction = self.parse(number)
        return self.locale.plural_form(Decimal(f"{whole[:12]}.{fraction[:6]}")) != "one"

    def spell(self, number: int, form: str = "numbering") -> str:
        """`form` names one of CLDR's rule sets."""
        options = FormatOptions.PRESERVE_SOFT_HYPENS
        words = self._engine.format_number(number, ruleset_names=[f"spellout-{form}"], options=options).text
        return regex.sub(self.breaks, " ", words).replace("\xad", "")

    def singly(self, digits: str) -> str:
        return " ".join(self.spell(int(digit)) for digit in digits)

    def linked(self, word: str, following: str) -> str:
        """With the space after it, or elided."""
        elided = entries(self.elisions).get(word)
        return elided if elided and regex.match("(?i)[aeiouhéèê]", following) else f"{word} "

    def noun_after(self, match: Match, skipped: str = "") -> str:
        """The next word, if a number could count it."""
        skipped += rf"(?: {self.thousand}\b)?+(?: {any_word(self.adjectives)})?"
        found = after(match, rf"{skipped} (?!{self.function_word})(\p{{L}}{WORD})(?![\w'’])")
        return found[1] if found else ""

    def is_feminine(self, noun: str) -> bool:
        stems = {noun, noun.removesuffix("s"), noun.removesuffix("es")}
        feminine, masculine = any_word(self.feminine), any_word(self.masculine)
        return any(regex.fullmatch(feminine, stem) for stem in stems) and not any(
            regex.fullmatch(masculine, stem) for stem in stems
        )

    def gender_at(self, match: Match, noun: str) -> str:
        is_feminine = before(match, f"{any_word(self.feminine_determiners)} ") or self.is_feminine(noun)
        return "feminine" if is_feminine else "masculine"

    def shared_noun(self, match: Match) -> str:
        """That of "1 or 2 tablets"."""
        return self.noun_after(match, rf" {either([self.or_, self.to, self.and_])} {NUMBER}")

    def counted(self, number: int, match: Match) -> str:
        """The number as it is said where it stands."""
        is_label = before(match, f"{any_word(self.labels)} ")
        if self.is_year(number, match) or (is_label and number == 1):
            return self.spell(number)
        noun = self.noun_after(match)
        noun = noun if number == 1 or regex.search(f"(?i){self.plural_ending}$", noun) else ""
        if self.gender_at(match, noun or self.shared_noun(match)) == "feminine":
            return self.spell(number, "cardinal-feminine")
        is_name = is_label or before(match, f"{any_word(self.articles)} ")  # so that the next word may be a verb
        is_attribute = (noun and not is_name) or after(match, rf" {self.thousand}\b")
        return self.spell(number, "cardinal-masculine" if is_attribute else "numbering")

    def ordinal(self, number: int, match: Match, form: str = "") -> str:
        """Before a noun, or in the `form` that its suffix shows."""
        return self.spell(number, f"ordinal-{form or self.gender_at(match, self.noun_after(match))}")

    def regnal(self, number: int, match: Match, is_queen: bool) -> str:
        if number > max(1, self.ordinals_up_to):
            return self.spell(number)
        return self.spell(number, "ordinal-feminine" if is_queen else "ordinal-masculine")

    def half(self, whole: int, match: Match) -> str:
        if whole:
            return f"{self.spell(whole)} {self.and_} {self.halves[0].split()[-1]}"
        if counted := before(match, rf"\d ({WORD}) {self.and_} "):
            return self.halves[self.is_feminine(counted[1])].split()[-1]
        noun = self.noun_after(match)
        return self.halves[self.is_feminine(noun) if noun else 2]

    def time(self, hour: int, minute: int, has_word: bool, match: Match) -> str:
        return self.clock[2 if minute else has_word].format(
            hour=self.spell(hour, "cardinal-feminine"),
            hours=self.unit("h", self.is_many(str(hour))),
            minute=self.spell(minute),
        )

    def is_year(self, number: int, match: Match) -> bool:
        if not (1100 <= number < 2100 and match[0].isdigit()) or before(match, f"{any_word(self.labels)} "):
            return False
        noun = self.noun_after(match) or self.shared_noun(match)
        if noun in self.money_names or noun in self._plural_units:
            return False
        is_led = before(match, f"(?:{any_word(self.year_leads)}|{self.month}(?: {self.of})?),? ")
        return bool(not noun or is_led or (number > 1800 and number % 50))

    @cached_property
    def _plural_units(self) -> set[str]:
        return {self.unit(written, True).split()[0] for written in self.unit_names}


def _shortened(short: Iterable[tuple[int, str]], full: dict[int, str]) -> dict[str, int]:
    return {name.rstrip(".॰"): number for number, name in short if name != full[number]}
