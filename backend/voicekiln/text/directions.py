"""What a text says about how it is to be read: `[pause 2s]`, SSML's `<break>`, `[voice:name]`, and quotation marks."""

import re
from collections.abc import Iterator

import regex

from voicekiln.errors import InputError

LONGEST_PAUSE_S = 600
NARRATOR = ""  # the name of the voice that the text begins with

_UNITS_S = {"ms": 0.001, "s": 1, "m": 60}
_STRENGTHS_S = {"none": 0, "x-weak": 0.1, "weak": 0.25, "medium": 0.5, "strong": 1, "x-strong": 1.5}
_LENGTH = r"(?P<amount>\d{1,9}(?:[.,]\d{1,9})?|\.\d{1,9}) ?(?:(?P<unit>ms|s|m)(?:ec|econd|in|inute)?s?)?"
_PAUSE = rf"\[ ?pause(?:[ :=]{{1,3}}{_LENGTH})? ?\]"
_VOICE = r"\[ ?voice ?[:=](?P<voice>[^\[\]]{0,80})\]"
_DIRECTION = re.compile(rf"(?i){_PAUSE}|{_VOICE}|(?P<quote>[\x02\x03])")
_BREAK = re.compile(r"(?i)<break(\s[^<>]{0,80}=[^<>]{0,80}|\s*/)>(?:</break>)?")
_QUOTE_BEGINS, _QUOTE_ENDS = "\x02", "\x03"  # a text has lost its own control characters by then

# A speech of several paragraphs closes only its last. A single mark may be an apostrophe, unless it follows a stop.
_QUOTATION = regex.compile(
    r"“[^“”]*+”?|(?<!\w)\"[^\"]*+\"?|„[^“”]*+[“”]?|«[^«»]*+»?|»(?=\w)[^«»]*+«?|「[^「」]*+」?"
    r"|(?<![\w.,!?])(?:‘|'(?=\p{Lu}))(?:[^‘]{1,2000}?[,.!?…—][’'](?!\w))"
)
_ENDS_AS_SPEECH = regex.compile(r"[,.!?…—。！？-][’']? ?[”\"“»«」’']?$")
_LEADS_TO_SPEECH = regex.compile(r"(?:^|[,.:!?—\n])\s*$")


def with_pause_tags(text: str) -> str:
    """SSML's `<break>` as `[pause]`."""

    def tag(found: re.Match[str]) -> str:
        if length := re.search(rf"(?i)time\s*=\W{{0,2}}?{_LENGTH}", found[1]):
            return f"[pause {length['amount']}{length['unit'] or 's'}]"
        strength = re.search(r"(?i)strength\s*=\W*([a-z-]+)", found[1])
        return f"[pause {_STRENGTHS_S.get(strength[1].lower() if strength else '', _STRENGTHS_S['medium'])}s]"

    return _BREAK.sub(tag, text)


def without_directions(text: str) -> str:
    return _DIRECTION.sub(" ", with_pause_tags(text))


def named_voices(text: str) -> set[str]:
    return {voice_key(found["voice"]) for found in _DIRECTION.finditer(text) if found["voice"] is not None}


def voice_key(name: str) -> str:
    key = name.strip(" \"'“”").casefold()
    return NARRATOR if key == "narrator" else key


def with_dialogue_marked(lines: list[str]) -> list[str]:
    """For the lines of one paragraph. Quotation marks around a name or a term, in mid-sentence, mark no speech."""

    def marked(quoted: regex.Match[str]) -> str:
        before = quoted.string[max(0, quoted.start() - 4) : quoted.start()]
        is_speech = _ENDS_AS_SPEECH.search(quoted[0][-4:]) or _LEADS_TO_SPEECH.search(before)
        return f"{_QUOTE_BEGINS}{quoted[0]}{_QUOTE_ENDS}" if is_speech else quoted[0]

    return _QUOTATION.sub(marked, "\n".join(map(with_pause_tags, lines))).split("\n")


class Directions:
    """Follows the directions of a text, line by line."""

    def __init__(self, dialogue: str | None = None, narrator: str = NARRATOR) -> None:
        self._narrator = narrator  # another name for the first voice
        self.dialogue = None if dialogue == narrator else dialogue  # says the marked speech in the narrator's place
        self._named, self._quoting = NARRATOR, False

    @property
    def voice(self) -> str:
        return self.dialogue if self._quoting and self.dialogue and self._named == NARRATOR else self._named

    def follow(self, line: str) -> Iterator[str | float]:
        """Its words, for which `voice` holds as they are yielded, and its pauses in seconds."""
        line, start = with_pause_tags(line), 0
        for found in _DIRECTION.finditer(line):
            yield line[start : found.start()]
            start = found.end()
            if found["quote"]:
                self._quoting = found["quote"] == _QUOTE_BEGINS
            elif found["voice"] is not None:
                self._named = NARRATOR if (name := voice_key(found["voice"])) == self._narrator else name
            else:
                yield float((found["amount"] or "1").replace(",", ".")) * _UNITS_S[(found["unit"] or "s").lower()]
        yield line[start:]


def checked_pause(seconds: float) -> float:
    if seconds > LONGEST_PAUSE_S:
        raise InputError(
            f"The text asks for a pause of {seconds:,.0f} s, and {LONGEST_PAUSE_S} s is the longest. "
            "Shorten it, or give its unit, as in [pause 500ms]."
        )
    return seconds
