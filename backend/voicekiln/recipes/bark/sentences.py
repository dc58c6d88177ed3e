"""Cutting a text into pieces that Bark, which speaks for at most 15 seconds, can each say in one go."""

import re
import unicodedata

MAX_LENGTH = 180  # in Latin letters: about 13 s
MIN_LENGTH = 20  # Bark makes up speech around very short texts

_SENTENCE_END = re.compile(r"""[.!?…।؟]+["'”’)»]*\s+|[。！？]+[」』”]*\s*|\n\s*\n\s*""")
_CLAUSE_END = re.compile(r"[,;:–—]\s+|[，、；：]")
_ABBREVIATION = re.compile(r"\b(?:[A-Z]|Mr|Mrs|Ms|Dr|Prof|St|Mt|Jr|Sr|vs|e\.g|i\.e)\.\s+$")


def sentences(text: str) -> list[str]:
    pieces: list[str] = []
    for sentence in _sentences(text):
        for part in _within_limit(" ".join(sentence.split())):
            short = pieces and min(spoken_length(pieces[-1]), spoken_length(part)) < MIN_LENGTH
            if short and spoken_length(f"{pieces[-1]} {part}") <= MAX_LENGTH:
                pieces[-1] += f" {part}"
            else:
                pieces.append(part)
    return [piece for piece in pieces if any(character.isalnum() for character in piece)]


def spoken_length(text: str) -> int:
    """A digit, or a Chinese, Japanese or Korean character, takes about as long as three letters."""
    return sum(3 if c.isdigit() or unicodedata.east_asian_width(c) == "W" else 1 for c in text)


def _sentences(text: str) -> list[str]:
    cuts = [0]
    for end in _SENTENCE_END.finditer(text):
        goes_on = text[end.end() : end.end() + 1].islower() and "\n" not in end[0]
        if not goes_on and not _ABBREVIATION.search(text[max(0, end.start() - 5) : end.end()]):
            cuts.append(end.end())
    return [text[start:stop] for start, stop in zip(cuts, [*cuts[1:], len(text)], strict=True)]


def _within_limit(sentence: str) -> list[str]:
    parts = []
    while spoken_length(head := sentence[: MAX_LENGTH + 1]) > MAX_LENGTH:
        while spoken_length(head) > MAX_LENGTH:
            head = head[:-1]
        clauses = [end.end() for end in _CLAUSE_END.finditer(head, len(head) // 3)]
        cut = clauses[-1] if clauses else head.rfind(" ") + 1 or len(head)
        parts.append(sentence[:cut].strip())
        sentence = sentence[cut:].lstrip()
    return [*parts, sentence] if sentence else parts
