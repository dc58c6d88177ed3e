"""The project's list of names and how to say them, kept as lines of `written = spoken`."""

from voicekiln.errors import InputError
from voicekiln.project.project import Project
from voicekiln.text.characters import tidy_text
from voicekiln.text.respelling import entry_key

MOST_ENTRIES = 1000
LONGEST_LINE = 200
_EXAMPLE = "Siobhan = shiv-awn"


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
        if entries.setdefault(entry_key(written), (written, spoken))[1] != spoken:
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
