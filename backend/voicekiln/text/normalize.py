"""Text normalisation: the words that are said for a written text, in training and in speaking alike."""

import html
import re

import regex

from voicekiln.text.characters import has_words, plain_characters, tidy_text
from voicekiln.text.languages import family_of
from voicekiln.text.sentences import OPENER, OPENERS, sentences
from voicekiln.text.shorthand import write_out
from voicekiln.text.tables import table_for
from voicekiln.text.tags import SOUNDS

RULES_VERSION = 2  # part of a tokenizer's identity: raise it when a rule changes what is said

_RAW_PHONEMES = re.compile(r"(\[\[[^\[\]]{1,400}\]\])")  # Piper's notation, which a pronunciation may use
# Brackets that begin with a pronoun or an article hold an editor's words, as in "[The mayor] agreed".
_TAG = re.compile(
    rf"(?<!\[)\[(?!(?i:{OPENERS}) |(?i:he|she|it|they|we|the)\])(?:[^\[\] ]{{1,30}} ?){{1,4}}+\](?![a-z\]])"
    rf"|(?i:\((?:{SOUNDS})\)|\*(?:{SOUNDS})\*)|\[[A-Za-z]{{2,30}}\](?=[a-z])|</?[^\W\d][^<>@]{{0,60}}>"
)
_ELLIPSIS = re.compile(r" ?(?:…|\.(?: ?\.){2,}+)[.…]*+([\"'”’»)]*+)([,;:!?]?) ?([\"'“‘«(]?)(\w?)")
_ADDRESS = re.compile(r"\b(?:https?://(?:www\.)?|www\.)([\w-]+(?:\.[\w-]+)*)(?:[/:?#]\S*(?<![.,;:!?)\"'”’]))?")
_UNSPOKEN_SYMBOLS = regex.compile(r"[*_`^|\\•◦▪‣⁃●■\p{Box_Drawing}\p{Arrows}]+|[=~#]{2,}|(?<!\S)#(?!\w)")
_INITIALS = regex.compile(
    r"(?<![\w'’&/°.-]|(?i:\b(?:plan|vitamin|gen|grade|option|type|appendix)) )(?!(?<=\p{Ll} )I\. \w\w)"
    rf"(?:\p{{Lu}}\. ?){{0,5}}\p{{Lu}}\. (?!{OPENER})(?=\p{{Lu}}(?!\.))"
)
_INNER_STOP = regex.compile(r"(?<=\w)\.(?= \P{L}*+\P{Ll})")  # espeak would end the sentence there
_CAPITALS = regex.compile(r"(?<![\w.'’])\p{Lu}[\p{Lu}\p{M}'’]*+(?!\w|\.\p{Lu})")
_CAPITALS_RUN = regex.compile(r"\b\p{Lu}[\p{Lu}'’]*+(?: \p{Lu}[\p{Lu}'’]*+\b){2,}+")
_NO_VOWEL = re.compile(r"[B-DF-HJ-NP-TV-XZ]+|I(?:['’].*)?")


def spoken_text(text: str, language: str) -> str:
    """For a model that reads phonemes or letters. Empty if there is nothing to say."""
    untagged = _TAG.sub(" ", html.unescape(text) if ";" in text else text)
    words = written_out(_ELLIPSIS.sub(_full_stop, tidy_text(untagged) or ""), language)
    words = re.sub(r" (?=[,.;:!?](?: |$))", "", words).lstrip(",.;: ")
    return words if has_words(words) else ""


def written_out(text: str, language: str) -> str:
    """`spoken_text`, but with the tags and ellipses that a model such as Bark performs."""
    parts = _RAW_PHONEMES.split(tidy_text(plain_characters(text)) or "")
    parts[::2] = [" ".join(_sentence(each, language) for each in sentences(part, language)) for part in parts[::2]]
    return " ".join(" ".join(parts).split())


def has_speech(text: str) -> bool:
    return has_words(_TAG.sub("", text))


def _sentence(text: str, language: str) -> str:
    table = table_for(language)
    text = table.with_own_stops(text) if table else text
    text = _UNSPOKEN_SYMBOLS.sub(" ", re.sub(r"(?<=\d) ?\* ?(?=\d)", " × ", _ADDRESS.sub(r"\1", text)))
    text = re.sub(r" +(?=[ ,.;!?](?!\w))", "", text).strip()
    bare = _TAG.sub("", text)
    is_shouted = bare.isupper() and len(regex.findall(r"\p{L}[\p{L}\p{M}'’.]*", bare)) > 1
    family = family_of(language)
    text = _INITIALS.sub(_undotted, write_out(text, language))
    text = _INNER_STOP.sub("", text) if table else text
    if not is_shouted:
        return _CAPITALS_RUN.sub(lambda run: _lowered(run[0], family) if _has_opener(run[0]) else run[0], text)
    return regex.sub(r"^(\P{L}*)(\p{Ll})", lambda first: first[1] + first[2].upper(), _lowered(text, family))


def _undotted(initials: regex.Match[str]) -> str:
    """A full stop would end the sentence. The hyphen keeps espeak from reading "A" as the article."""
    return "".join("A-" if letter == "A" else f"{letter} " for letter in initials[0] if letter.isalpha())


def _has_opener(capitals: str) -> bool:
    """Tells "DO NOT DROP IT" from a row of acronyms."""
    return bool(re.search(rf"\b(?!It\b)(?:{OPENERS})\b", capitals.title()))


def _lowered(text: str, family: str) -> str:
    """espeak spells out "IT" and "US" in capitals. A word with no vowel, such as "BBC", is meant to be."""

    def lower(word: regex.Match[str]) -> str:
        if family in ("tr", "az"):
            return word[0].replace("I", "ı").replace("İ", "i").lower()
        in_tag = word.string[word.start() - 1 : word.start()] == "["
        return word[0] if in_tag or _NO_VOWEL.fullmatch(word[0]) else word[0].lower()

    return _CAPITALS.sub(lower, text)


def _full_stop(ellipsis: re.Match[str]) -> str:
    """espeak drops an ellipsis with the space after it, and takes a full stop for one only before a capital."""
    closing, mark, opening, letter = ellipsis.groups()
    if letter and not opening and closing in ('"', "'") and " " not in ellipsis[0]:
        closing, opening = "", closing
    return f"{mark or '.'}{closing} {opening}{letter if mark in (',', ';', ':') else letter.upper()}"
