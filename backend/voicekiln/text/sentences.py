"""Sentence boundaries. Where a full stop may end an abbreviation, the sentence goes on."""

import re

import regex

from voicekiln.text.abbreviations import abbreviations_of
from voicekiln.text.tables import Table, table_for

LONGEST_PASSAGE = 400  # characters; a model's memory grows with the square of what it says at once
# Words that begin English sentences and are not names: after an abbreviation, they show that a sentence has ended.
OPENERS = (
    "A About After All Also Although An And Another Any Are As At Because Before Both But By Can Did Do Does Each "
    "Even Every For From He Her Here His How However I If In Is It Its Just Let Many Meanwhile Most My No Not Now Of "
    "On Once One Or Our Please She Since So Some Still Such That The Their Then There These They This Those Thus To "
    "Today Was We Were What When Where Which While Who Why With Yes Yet You Your"
).replace(" ", "|")
OPENER = rf"[\"'“‘(]?(?:{OPENERS})\b(?![.-])"

# German closes a quotation with “ or «, and French puts a space before », with which German opens one.
CLOSERS = r"(?:[\"'”’“‘«‹»›)]| [»›](?![\w¿¡…]))*+"
_END = re.compile(rf"(?<![.!?…])[.!?…؟]++{CLOSERS}[」』]*+(?: |$)|[。！？।॥]++[\"'”’»)」』]*+ ?")
_ABBREVIATIONS = (
    "mr mrs ms dr prof st mt capt lt sgt col gen rev gov sen rep hon fr jr sr ave rd blvd inc ltd co corp bros dept "
    "vol fig ch pp ca cf al vs etc approx jan feb mar apr jun jul aug sep sept oct nov dec nr hr bzw ggf usw mme mlle "
    "sra sig"
)
_BREAKS_BY_PREFERENCE = (r"[.!?…।؟][\"'”’)]? |[。！？]", r"[,;:—،] |[，、；]", " ")


def sentences(line: str, language: str = "en") -> list[str]:
    cuts, table = [0], table_for(language)
    for end in _END.finditer(table.with_own_stops(line) if table else line):
        head, rest = line[max(cuts[-1], end.start() - 60) : end.start()], line[end.end() : end.end() + 40]
        if _ends_by_table(table, head, end[0], rest) if table else ends_sentence(head[-12:] + end[0], rest):
            cuts.append(end.end())
    return [found for a, b in zip(cuts, [*cuts[1:], len(line)], strict=True) if (found := line[a:b].strip())]


def ends_sentence(before: str, after: str) -> bool:
    tail = before.rstrip()[-16:]
    if not any(end.end() == len(tail) for end in _END.finditer(tail)) or after[:1].islower():
        return False
    if not after or not (word := re.search(r"(\w+)\.$", tail)):
        return True
    if word[0] == tail and word[1].isdigit():  # an item's number
        return False
    is_short = (
        word[1].lower() in _ABBREVIATIONS.split()
        or len(word[1]) == 1
        or (word[1].lower() == "no" and after[0].isdigit())
    )
    is_ordinal = word[1].isdigit() and len(word[1]) <= 2  # as in German's "am 12. Mai"
    return not (is_short or is_ordinal) or bool(re.match(OPENER, after))


def _ends_by_table(table: Table, head: str, mark: str, rest: str) -> bool:
    if regex.match(r"[—–-]? ?\p{Ll}", rest) and mark[0] not in "।॥":
        return False
    if mark not in (". ", ".) "):
        return True
    opens = regex.match(rf"\P{{L}}{{0,2}}(?=\p{{Lu}}){table.function_word}(?![.-])|[¿¡]", rest)
    for found, abbreviation in abbreviations_of(table).find(head + mark + rest):
        if found.start() < len(head) < found.end():
            if not abbreviation.can_end or len(head) + 1 < found.end():
                return False
            return bool(opens or (not table.capitalizes_nouns and regex.match(r"\W*\p{Lu}\p{L}", rest)))
    return not head.isdigit() and bool(opens or not table.goes_on(head, rest))  # digits alone number an item


def divide(text: str) -> list[str]:
    """Pieces of at most `LONGEST_PASSAGE`, cut after a sentence, or else a clause, or else a word."""
    pieces, start = [], 0
    while len(text) - start > LONGEST_PASSAGE:
        head = text[start : start + LONGEST_PASSAGE]
        ends = ([match.end() for match in re.finditer(pattern, head)] for pattern in _BREAKS_BY_PREFERENCE)
        cut = next((found[-1] for found in ends if found), LONGEST_PASSAGE)
        pieces.append(head[:cut].strip())
        start += cut
    return [*pieces, text[start:].strip()]
