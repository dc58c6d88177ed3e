"""Finding what was heard in a script, so that clips get its spelling and punctuation."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from rapidfuzz import fuzz

from voicekiln.dataset.text import plain_word, written_words

MIN_MATCH_PERCENT = 80  # percent of letters; below it, the reader said something else
_SLACK_WORDS = 4
_MAX_BIGRAM_COUNT = 200

Span = tuple[int, int]


def match_script(script: str, heard: Sequence[str]) -> list[str | None]:
    """The script's wording for each clip, or None where it has none. Retakes and skipped passages do no harm."""
    text = _Script(script)
    said = [[plain for word in _words(clip) if (plain := plain_word(word))] for clip in heard]
    spans: list[Span | None] = []
    position = 0
    for words in said:
        spans.append(span := text.locate(words, position))
        position = span[1] if span else position
    for index in range(1, len(spans) - 1):  # a badly heard clip between two that match is what lies between them
        before, after = spans[index - 1], spans[index + 1]
        if before and after and not spans[index] and text.score(said[index], (before[1], after[0])) >= 60:
            spans[index] = (before[1], after[0])
    for index in range(1, len(spans)):
        if (left := spans[index - 1]) and (right := spans[index]):
            spans[index - 1], spans[index] = text.resolve_boundary(said[index - 1], left, said[index], right)
    return [text.wording(span) if span else None for span in spans]


def _words(text: str) -> list[str]:
    """Dashes part words, but stay with the word before."""
    return [part for word in written_words(text) for part in re.split(r"(?<=[—–-])(?=\w)", word)]


class _Script:
    def __init__(self, script: str) -> None:
        self._written: list[str] = []
        for word in _words(script):
            if plain_word(word) or not self._written:
                self._written.append(word)
            else:
                self._written[-1] += word
        self._plain = [plain_word(word) for word in self._written]
        self._bigrams: dict[tuple[str, str], list[int]] = defaultdict(list)
        for index, pair in enumerate(zip(self._plain, self._plain[1:], strict=False)):
            self._bigrams[pair].append(index)

    def wording(self, span: Span) -> str:
        return "".join(self._written[span[0] : span[1]]).strip()

    def score(self, words: list[str], span: Span) -> float:
        if not 0 < span[1] - span[0] <= 3 * len(words) + 10:
            return 0
        return fuzz.ratio("".join(words), "".join(self._plain[span[0] : span[1]]))

    def locate(self, words: list[str], expected: int) -> Span | None:
        votes: Counter[int] = Counter()
        for offset, pair in enumerate(zip(words, words[1:], strict=False)):
            if len(places := self._bigrams.get(pair, [])) <= _MAX_BIGRAM_COUNT:
                votes.update(place - offset for place in places)
        likeliest = sorted(votes, key=lambda start: (-votes[start], abs(start - expected)))[:3]
        spans = [self._refine(words, start) for start in dict.fromkeys([expected, *likeliest])]
        # Among near equals, the place where the last clip ended is the right one.
        best = max(spans, key=lambda span: self.score(words, span) + 5 * (abs(span[0] - expected) <= 2))
        return best if self.score(words, best) >= MIN_MATCH_PERCENT else None

    def resolve_boundary(
        self, said_left: list[str], left: Span, said_right: list[str], right: Span
    ) -> tuple[Span, Span]:
        """A word or two that fell between neighbours, or into both, was misheard at an edge and belongs to one."""
        low, high = sorted((left[1], right[0]))
        if not 0 < high - low <= 2 or not left[0] < low <= high < right[1]:
            return left, right
        if left[1] < right[0] and self._ends_sentence(low) and self._ends_sentence(high):
            return left, right  # a heading or a short sentence that was not read
        if left[1] > right[0] and said_left[-1] == self._plain[high - 1] and said_right[0] == self._plain[low]:
            return left, right  # really said twice

        def fit(cut: int) -> float:
            scores = self.score(said_left, (left[0], cut)) + self.score(said_right, (cut, right[1]))
            return scores + 4 * self._ends_sentence(cut, ",;:.!?")

        cut = max(range(low, high + 1), key=fit)
        return (left[0], cut), (cut, right[1])

    def _ends_sentence(self, index: int, marks: str = ".!?") -> bool:
        return any(mark in self._written[index - 1] for mark in marks)

    def _refine(self, words: list[str], start: int) -> Span:
        def near(index: int) -> range:
            index = max(0, min(index, len(self._plain)))
            return range(max(0, index - _SLACK_WORDS), min(len(self._plain), index + _SLACK_WORDS) + 1)

        end = start + len(words)
        for _ in range(2):
            end = max(near(end), key=lambda end: self.score(words, (max(0, start), end)))
            start = max(near(start), key=lambda start: self.score(words, (start, end)))
        return start, end
