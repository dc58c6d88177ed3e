"""The project's list of names and how to say them, kept as lines of `written = spoken`."""

import re

from voicekiln.dataset.text import tidy_text
from voicekiln.errors import InputError
from voicekiln.project.project import Project

MOST_ENTRIES = 1000
LONGEST_LINE = 200
_EXAMPLE = "Siobhan = shiv-awn"
# Chinese, Japanese and Thai put no space around a name, so their letters do not continue a word.
_LETTER = r"[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"


def parse(lines: str) -> dict[str, str]:
    entries: dict[str, tuple[str, str]] = {}
    for number, line in enumerate(lines.splitlines(), 1):
        if len(line) > LONGEST_LINE:
            raise InputError(f"Line {number} of the pronunciations is over {LONGEST_LINE} characters. Shorten it.")
        if not tidy_text(line):
            continue
        left, _, right = line.partition("=" if "=" in line else "\t")  # a tab, if pasted from a spreadsheet
        written, spoken = tidy_text(left), tidy_text(right)
        if not written or not spoken:
            raise InputError(f'Line {number} of the pronunciations needs a word on each side of "=", as in {_EXAMPLE}')
        if entries.setdefault(written.lower(), (written, spoken))[1] != spoken:
            raise InputError(f'Line {number} gives "{written}" a second pronunciation. Keep one of the two.')
        if len(entries) > MOST_ENTRIES:
            raise InputError(f"A project can have {MOST_ENTRIES:,} pronunciations at most. Remove some.")
    return dict(entries.values())


def as_lines(entries: dict[str, str]) -> str:
    return "\n".join(f"{written} = {spoken}" for written, spoken in entries.items())


def save_pronunciations(project: Project, lines: str) -> dict[str, str]:
    entries = parse(lines)
    project.set_value("pronunciations", entries)
    return entries


def saved_pronunciations(project: Project) -> dict[str, str]:
    return project.get_value("pronunciations", {})


def respell(text: str, entries: dict[str, str]) -> str:
    """Whole words in any case, the longest entry first, in one pass so that no respelling is respelt."""
    if not entries:
        return text
    spoken = {written.lower(): respelling for written, respelling in entries.items()}
    words = "|".join(re.escape(written) for written in sorted(entries, key=len, reverse=True))
    pattern = rf"(?i)(?<!{_LETTER})(?:{words})(?!{_LETTER})"
    return re.sub(pattern, lambda match: spoken.get(match[0].lower(), match[0]), text)
