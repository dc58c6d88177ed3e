"""The tags that are markup. In a text to speak, anything else in brackets is words, as in "Press <Enter>"."""

import html
import re

import regex

SOUNDS = (
    r"(?:laugh|chuckl|giggl|sigh|cough|gasp|groan|sniff|sob|breath|inhal|exhal|paus)(?:e|s|es|ing|bing|ter)?"
    r"|clears throat|music|applause|noise|silence|inaudible|unintelligible|crosstalk"
)
# Piper's notation. Phonemes have no capitals, unlike most links of a wiki.
PHONEMES = r"\[\[[^\[\]A-Z]{1,400}\]\]"
# A sound, Bark's hint of a speaker, or a language as some transcripts mark it.
_CUE = re.compile(
    rf"(?<!\[)\[(?:(?i:{SOUNDS})|MAN|WOMAN|EN|DE|ES|FR|JA|KO|ZH)\]|(?i:\((?:{SOUNDS})\)|\*(?:{SOUNDS})\*)"
)
# After a short word a raised number is a power, as in km².
_NOTE_NUMBER = regex.compile(r"(?<=[.,;:!?\"”’)])(?:\[\d{1,3}\])+|(?<=[.,;:!?\"”’]|\p{L}{4})[⁰¹²³⁴-⁹]+")
_KEPT = re.compile(f"({PHONEMES}|{_CUE.pattern})")
_PART_OF_WORD = regex.compile(r"\[(\p{L})\](?=\p{Ll})|(?<=\p{L})\[(s|es|d|ed|ing)\]")  # an editor's "[T]he"
_BRACKET = re.compile(r"[\[\]]|<++(?![ \d=])|(?<![ =-])>+(?![\d=])")

# Names that nobody writes in angle brackets to mean a word, so that they are markup even without their pair.
_PLAIN_ELEMENTS = re.compile(
    "b|blockquote|br|dd|div|dl|dt|em|h[1-6]|hr|i|img|li|ol|p|pre|span|speak|strong|sub|sup|tbody|td|tfoot|th|thead|"
    "think|tr|u|ul|wbr"
)
_OTHER_ELEMENTS = re.compile(
    "a|abbr|address|area|article|aside|audio|base|body|break|button|caption|center|cite|code|col|del|details|embed|"
    "emphasis|figure|font|footer|form|head|header|html|iframe|input|ins|label|lang|link|main|mark|meta|nav|option|"
    "path|phoneme|prosody|q|s|say-as|section|select|small|source|svg|table|time|track|video|voice"
)
_ATTRIBUTE = r"""\s+[\w:.-]+(?:\s*=\s*(?:"[^"]{0,2000}"|'[^']{0,2000}'|[^\s"'<>=]+))?"""
_ANGLE = re.compile(
    rf"<(?:(?P<closing>/?)(?P<name>[A-Za-z][\w:-]*+)(?P<attributes>(?:{_ATTRIBUTE})*+)\s*(?P<empty>/?)>"
    rf"|(?P<other>!--(?s:(?!<!--).)*?-->|(?i:!doctype|\?xml)\s[^<>]*>|(?:https?://|mailto:)[^\s<>]*>))?"
)


def mark_literal_angles(text: str, mark: str) -> str:
    """With `mark` for each "<" that does not begin HTML, SSML or a pair of tags."""
    tags = [found for found in _ANGLE.finditer(text) if found["name"]]
    opened, closed = ({tag["name"].lower() for tag in tags if tag["closing"] == sign} for sign in ("", "/"))

    def is_markup(tag: re.Match[str]) -> bool:
        name, has_values = tag["name"].lower(), "=" in tag["attributes"]
        if tag["attributes"] and not has_values:  # "<I am here>"
            return tag["attributes"].strip() in ("open", "controls", "disabled", "hidden") and name in closed
        if name in opened and name in closed:
            return True
        if _PLAIN_ELEMENTS.fullmatch(name):
            return tag["name"].islower() or name in ("br", "hr", "p") or bool(has_values or tag["closing"])
        if _OTHER_ELEMENTS.fullmatch(name):
            return bool(has_values or tag["empty"] or tag["closing"])
        return bool(re.fullmatch(SOUNDS, name))

    def marked(found: re.Match[str]) -> str:
        return found[0] if found["other"] or (found["name"] and is_markup(found)) else found[0].replace("<", mark)

    return _ANGLE.sub(marked, text)


def unbracketed(sentence: str) -> str:
    """With brackets only around cues and phonemes, since a voice skips whatever they hold."""
    parts = _KEPT.split(html.unescape(sentence) if ";" in sentence else sentence)
    parts[::2] = [_BRACKET.sub(" ", _PART_OF_WORD.sub(r"\1\2", part)) for part in parts[::2]]
    return "".join(parts)


def without_cues(sentence: str) -> str:
    return _CUE.sub(" ", sentence)


def without_note_numbers(line: str) -> str:
    return _NOTE_NUMBER.sub(lambda mark: " " * line[mark.end() : mark.end() + 1].isalnum(), line)
