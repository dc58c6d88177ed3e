"""Roman numerals, which espeak reads as "roman eight"."""

from voicekiln.text.english.rules import rule, spelled
from voicekiln.text.rules import ROMAN, Match, after, before, either, roman_value
from voicekiln.text.sentences import OPENERS

_NUMBERED = either(
    "chapter part book volume act scene section article canto psalm war phase stage type class title episode bowl "
    "grade level table figure plate schedule division mark group"
)
_RULERS = either(
    "Alexander Alfonso Benedict Catherine Charles Christian Clement Constantine Edward Elizabeth Ferdinand Francis "
    "Frederick George Gregory Gustav Henry Innocent Ivan James John Leo Louis Mary Napoleon Nicholas Otto Paul Peter "
    "Philip Pius Ramses Ramesses Richard Urban Wilhelm William"
)
_CROWNED = r"\b(?:King|Queen|Pope|Emperor|Empress|Tsar|Czar|Kaiser|Pharaoh|Sultan|Prince) (?:[A-Z][a-z]+ ){1,2}"
_PHRASE_ENDS = r"$|[,;:!?)]|\.(?! [A-Z]\w)|['’]s\b| (?:of|and|to|in|[-–—]) "


def _numeral(match: Match) -> str:
    """One letter is more often the pronoun or an initial, so it needs more evidence."""
    value, is_letter = roman_value(match[0]), len(match[0]) == 1
    ends = after(match, _PHRASE_ENDS)
    if before(match, rf"(?i:\b{_NUMBERED}s?) (?:[IVXLC]+ (?:and|or|to) )?"):
        is_name = before(match, r"\b[A-Z]\w+ ")
        is_clear = before(match, r"(?i:world war) ") or ends or (is_name and (value > 1 or after(match, r"\.| [A-Z]")))
        return spelled(value) if not is_letter or (is_clear and value <= 10) else match[0]
    is_crowned = before(match, _CROWNED)
    if (is_crowned or before(match, rf"(?i:\b{_RULERS}) ")) and value < 40 and (not is_letter or ends or is_crowned):
        return f"the {spelled(value, 'ORDINAL').title()}"
    is_sequel = before(match, rf"^|\b(?!(?:{OPENERS}) )[A-Z][a-z]+ ") and (ends or match[0] != "IV")
    return spelled(value) if is_sequel and not is_letter and value < 30 else match[0]


RULES = [rule(rf"(?<![\w-]){ROMAN}(?![\w&-]|['’](?!s\b))", _numeral)]
