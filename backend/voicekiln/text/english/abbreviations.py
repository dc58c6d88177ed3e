"""Titles, streets and other abbreviations, whose full stop would end the sentence."""

from voicekiln.text.english.rules import MONTHS, rule
from voicekiln.text.rules import Match, after, before, either
from voicekiln.text.sentences import OPENER, OPENERS

TITLES = {"Mr": "Mister", "Mrs": "Missus", "Ms": "Miz", "Prof": "Professor", "Mt": "Mount", "Sgt": "Sergeant"}
DOTTED_TITLES = {  # without the full stop, these are words: "Gen Z"
    "Capt": "Captain", "Lt": "Lieutenant", "Col": "Colonel", "Gen": "General", "Rev": "Reverend", "Gov": "Governor",
    "Sen": "Senator", "Rep": "Representative", "Maj": "Major", "Adm": "Admiral", "Hon": "Honorable",
    "Pres": "President", "Messrs": "Messers", "Ft": "Fort",
}  # fmt: skip
AFTER_A_NAME = {
    "Ave": "Avenue", "Rd": "Road", "Blvd": "Boulevard", "Ln": "Lane", "Jr": "Junior", "Sr": "Senior", "Ltd": "Limited",
    "Bros": "Brothers", "Corp": "Corporation", "Dept": "Department",
}  # fmt: skip
BEFORE_A_NUMBER = {
    "vol": "volume", "ch": "chapter", "fig": "figure", "pp": "pages", "p": "page", "apt": "apartment",
    "ext": "extension",
}  # fmt: skip
PHRASES = {"e.g.": "for example", "i.e.": "that is", "vs.": "versus", "approx.": "approximately", "w/o": "without"}
_SAINTS = either(
    "Andrew Andrews Anne Anthony Augustine Francis George Helena Helens Ives James John Johns Joseph Lawrence Louis "
    "Lucia Luke Mark Martin Mary Michael Nicholas Patrick Paul Peter Petersburg Stephen Thomas Valentine"
)
_NUMBERED = either("room flat item page track order case lot issue ticket invoice symphony rule platform world the")
_NAME_FOLLOWS = rf" ?(?!{OPENER})[A-Z]"
_SENTENCE_ENDS = rf"[\"'”’)]*(?:$| {OPENER})"
_MONTH = either([month[:3] for month in MONTHS if len(month) > 3] + ["Sept"])


def _with_stop(words: str, match: Match) -> str:
    """The abbreviation's full stop stays if it also ends the sentence."""
    return f"{words}." if match[0].endswith(".") and after(match, _SENTENCE_ENDS) else words


def _st_or_dr(match: Match) -> str:
    title, road = {"St": ("Saint", "Street"), "Dr": ("Doctor", "Drive")}[match[1].title()]
    named = before(match, rf"\b(?!(?:{OPENERS}) )(?:[A-Z][\w']+|\d+(?:st|nd|rd|th)) ")
    if not after(match, _NAME_FOLLOWS):
        return _with_stop(road, match) if named else match[0]
    if before(match, r"\b\d\w{0,5} (?:[A-Z]\w+ ){1,2}") and not after(match, rf" {_SAINTS}\b"):
        return match[0].replace(match[1], road)
    if road == "Drive" or not named or after(match, rf" ?{_SAINTS}\b"):
        return f"{title} "
    return match[0]


def _number_sign(match: Match) -> str:
    """The word "no" can end a sentence before a number, or answer a question."""
    is_label = bool(before(match, rf"(?i:\b{_NUMBERED}) ")) or not match[0].endswith(" ")
    if match[0][0] == "N" and before(match, r"\w,? "):
        is_label |= not before(match, r"\b(?:said|says?|answered|replied|answer (?:is|was)),? ")
    elif match[0][0] == "N":
        is_label |= not after(match, r"\d+(?:,\d+)* (?!(?:is|was|has|in|on|of|and|to)\b)[a-z]")
    return "number " if is_label else match[0]


def _month(match: Match) -> str:
    return _with_stop(next(month for month in MONTHS if month.startswith(match[1])), match)


RULES = [
    rule(rf"\b({either([*TITLES, 'MR', 'MRS'])})(?:\. ?| )(?=[A-Z]|(?:and|&) M)", lambda m: f"{TITLES[m[1].title()]} "),
    rule(rf"\b({either(DOTTED_TITLES)})\.(?={_NAME_FOLLOWS})", lambda m: f"{DOTTED_TITLES[m[1]]} "),
    rule(r"\b(St|Dr|(?:ST|DR)(?=\.))\b(?!['’])\.?", _st_or_dr),
    rule(
        rf"\b([A-Z\d][\w.]{{1,30}},? )({either(AFTER_A_NAME)})\b(?! Maria)\.?",
        lambda m: _with_stop(m[1] + AFTER_A_NAME[m[2]], m),
    ),
    rule(rf"\b({_MONTH})\.?(?= \d)", _month),
    rule(rf"(?<=[\dhdt] )({_MONTH})\.", lambda m: _month(m) if before(m, r"\d(?:st|nd|rd|th)? ") else m[0]),
    rule(r"\b[Nn]o\. ?(?=\d)", _number_sign),
    rule(r"(?<![\w&])#(?=\d+\b)", "number "),
    rule(
        rf"(?i)(?<![\w.])({either(BEFORE_A_NUMBER)})(?<!\bP)\. ?(?=\d)", lambda m: f"{BEFORE_A_NUMBER[m[1].lower()]} "
    ),
    rule(rf"(?i)\b({either(PHRASES)})(?!\w)", lambda m: PHRASES[m[1].lower()]),
    rule(r"\bPh\.D\b\.?", lambda m: _with_stop("PhD", m)),
    rule(rf"\b([ap]\.m(?=\. [A-Z]{{2}})|Inc|Co)\.(?={_NAME_FOLLOWS})", r"\1"),
]
