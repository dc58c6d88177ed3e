"""Money, measures, fractions and ranges."""

from voicekiln.text.english.rules import FUNCTION_WORDS, rule, spelled
from voicekiln.text.rules import FRACTION_GLYPHS, Match, after, before, either, powers

MONEY = {
    "$": ("dollar", "dollars", "cent", "cents"), "£": ("pound", "pounds", "penny", "pence"),
    "€": ("euro", "euros", "cent", "cents"), "¥": ("yen", "yen", "", ""), "₹": ("rupee", "rupees", "paisa", "paise"),
}  # fmt: skip
UNITS = {
    "km": "kilometer", "cm": "centimeter", "mm": "millimeter", "nm": "nanometer", "mi": "mile", "ft": "foot",
    "yd": "yard", "kg": "kilogram", "mg": "milligram", "lb": "pound", "lbs": "pound", "oz": "ounce",
    "fl oz": "fluid ounce", "ml": "milliliter", "mL": "milliliter", "tsp": "teaspoon", "tbsp": "tablespoon",
    "Tbsp": "tablespoon", "mph": "mile per hour", "km/h": "kilometer per hour", "kph": "kilometer per hour",
    "m/s": "meter per second",
    "sq ft": "square foot", "sq mi": "square mile", "km²": "square kilometer", "m²": "square meter",
    "kW": "kilowatt", "MW": "megawatt", "kWh": "kilowatt-hour", "°C": "degree Celsius", "°F": "degree Fahrenheit",
    "KB": "kilobyte", "kB": "kilobyte", "MB": "megabyte", "GB": "gigabyte", "TB": "terabyte", "dB": "decibel",
    "Hz": "hertz", "kHz": "kilohertz", "MHz": "megahertz", "GHz": "gigahertz", "ms": "millisecond", "sec": "second",
    "min": "minute", "mins": "minute", "hr": "hour", "hrs": "hour", "¢": "cent",
}  # fmt: skip
SPACED_UNITS = {"m": "meter", "g": "gram"}  # "5m" may be five million
SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion", "tn": "trillion"}

_AMOUNT = r"(?:\d{1,12}(?:,\d{3}){0,4}(?:\.\d{1,9})?|\.\d{1,9})"
_SCALE = r"(?i:[ -](?:thousand|million|billion|trillion)|[kmb]| ?[bt]n)"
_SIGN = f"[{''.join(MONEY)}]"
_NOUN = rf" (?!{either(FUNCTION_WORDS)}\b|\w\w+ed\b)[A-Za-z]+\b"
_DETERMINER = r"(?i:\b(?:an?|the|this|his|my|your|our|their|its|each|every))(?: (?:new|small|large|big|single|long))? "


def _describes_noun(match: Match) -> bool:
    """As in "a $5 bill", where the unit stays singular."""
    return bool(before(match, _DETERMINER) and after(match, _NOUN))


def _scale(written: str | None) -> str:
    word = (written or "").strip(" -").lower()
    return word and f" {SCALES.get(word, word)}"


def _money(match: Match) -> str:
    one, many, minor, minors = MONEY[match["sign"]]
    amount = match["amount"] + _scale(match["scale"])
    if match["upto"]:
        amount += f" to {match['upto']}{_scale(match['upto_scale'])}"
    if after(match, rf" (?:{one}|{many})\b"):
        return amount
    whole, _, hundredths = amount.partition(".")
    describes = _describes_noun(match)
    if len(hundredths) != 2 or not hundredths.isdigit() or not minor:
        return f"{amount} {one if amount == '1' or describes else many}"
    major = f"{whole or 0} {one if whole == '1' or describes else many}"
    change = f"{int(hundredths)} {minor if int(hundredths) == 1 or describes else minors}"
    return major if not int(hundredths) else change if whole in ("", "0") else f"{major} and {change}"


def _measure(match: Match) -> str:
    amount, gap, unit = match.groups()
    if unit in SPACED_UNITS and not gap:
        return match[0] if unit == "m" or before(match, r"\w") else f"{amount} grams"
    name = (UNITS | SPACED_UNITS)[unit]
    is_one = (amount == "1" and not before(match, r"\d(?:[-–]| to )")) or before(match, r"(?<!\d )\b\d/")
    is_size = unit == "mm" and after(
        match, rf"{_NOUN}(?<! wide)(?<! long)(?<! thick)(?<! deep)(?<! high)"
    )  # of film, or a gun
    if is_one or gap == "-" or _describes_noun(match) or is_size or name.endswith("hertz"):
        return f"{amount} {name}"
    words = name.split()
    noun = -1 if words[0] in ("square", "fluid") else 0
    words[noun] = "feet" if words[noun] == "foot" else f"{words[noun]}s"
    return f"{amount} {' '.join(words)}"


def _fraction(match: Match) -> str:
    whole, numerator, denominator = match[1], int(match[2]), int(match[3])
    if numerator >= denominator or before(match, r"(?i:\b(?:on|due|dated|until|since|page|rated|scored?)) "):
        return match[0]
    if denominator == 2 and not whole and after(match, r" an? "):
        return "half"
    part = {2: "half", 4: "quarter"}.get(denominator) or spelled(denominator, "ORDINAL")
    if numerator > 1:
        return f"{f'{whole} and ' if whole else ''}{spelled(numerator)} {part}s"
    return f"{whole} and {'an' if denominator == 8 else 'a'} {part}" if whole else f"one {part}"


def _range(match: Match) -> str:
    low, high = match[1], match[2]
    is_phone_number = (len(low), len(high)) == (3, 4) and high.isdigit() and not high.endswith("00")
    rises = float(low.replace(",", "")) < float(high.replace(",", ""))
    joint = "and" if before(match, r"(?i:\bbetween) ") else "to"
    if rises and not is_phone_number and not high.startswith("00"):
        return f"{low} {joint} {high}"
    return f"{low} {high}" if len(low + high) <= 4 else match[0]  # a score, in which espeak would say "dash"


RULES = [
    FRACTION_GLYPHS,
    powers("to the power of"),
    rule(rf"(?<![^ (])[-−](?={_SIGN}?\d)(?<!\d .)", "minus "),
    rule(
        rf"(?:\bUS)?(?P<sign>{_SIGN}) ?(?P<amount>{_AMOUNT})(?P<scale>{_SCALE})?"
        rf"(?:(?:[-–]| ?[-–] ?(?={_SIGN})| to (?={_SIGN}{_AMOUNT}{_SCALE}\b))"
        rf"{_SIGN}?(?P<upto>{_AMOUNT})(?P<upto_scale>{_SCALE})?)?(?!\w|[.,]\d)",
        _money,
    ),
    rule(rf"(?<![\w.,])({_AMOUNT}) ?([€£])(?!\d)", lambda m: f"{m[1]} {MONEY[m[2]][m[1] != '1']}"),
    rule(r"\b([1-8])['’′] ?(\d\d?)(?:\"|”|″|'')", r"\1 foot \2"),
    rule(rf"(?<![\w.,])({_AMOUNT})([ -]?)({either(UNITS | SPACED_UNITS)})(?![\w/²³]|\.[a-z])", _measure),
    rule(r"(?<![\w/.,])(?:(\d{1,3})[ -])?([1-9])/([2348]|16)(?![\w/]|[.,]\d)", _fraction),
    rule(r"\b24/7\b(?!/)", "24 7"),
    rule(rf"(?<![\w.,:/–-])({_AMOUNT})[-–]({_AMOUNT})(?![\w:/]|[.,–-]\d)", _range),
    rule(r"(?<=\d) ?× ?(?=\d)", " times "),
    rule(r"(?<!\S)~ ?(?=\d)", "about "),
]
