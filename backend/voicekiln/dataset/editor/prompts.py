"""Sentences to read aloud: ours, or the user's own list."""

from collections import Counter
from functools import cache
from pathlib import Path

from voicekiln.dataset.checks.phoneme_coverage import lacking_first, phoneme_counts
from voicekiln.dataset.files import File
from voicekiln.dataset.layouts.entries import BadFile
from voicekiln.dataset.layouts.text_files import read_text
from voicekiln.dataset.text import letters
from voicekiln.errors import InputError
from voicekiln.project.project import Project
from voicekiln.text.characters import tidy_text
from voicekiln.text.languages import family_of

LONGEST_PROMPT = 200  # characters; about what fits into a clip
MOST_PROMPTS = 20_000


def is_own_prompt(text: str) -> bool:
    """In any language."""
    return any(text in sentences for sentences in _prompts_by_family().values())


def first_prompts(language: str) -> list[str]:
    """`unread_prompts` before there is a project."""
    return lacking_first(own_prompts(language), language, Counter())


def prompts(project: Project) -> list[str]:
    return project.get_value("prompts") or own_prompts(project.language)


def use_prompts(project: Project, path: Path) -> int:
    project.set_value("prompts", sentences := read_prompts(path))
    return len(sentences)


def read_prompts(path: Path) -> list[str]:
    """From a text file with a sentence on each line. A leading id, as in `0001|Hello`, is dropped."""
    try:
        lines = read_text(File(path.name, path), None).lines
    except BadFile as problem:
        raise InputError(f"{path.name} cannot be used: {problem}.") from None
    sentences = []
    for number, line in enumerate(lines, 1):
        name, _, rest = line.replace("\t", "|", 1).partition("|")
        sentence = tidy_text(rest if rest.strip() and name and " " not in name else line)
        if sentence and len(sentence) > LONGEST_PROMPT:
            raise InputError(f"Line {number} has over {LONGEST_PROMPT} characters. Put one sentence on each line.")
        sentences += [sentence] if sentence and letters(sentence) else []
    sentences = list(dict.fromkeys(sentences))
    if not 0 < len(sentences) <= MOST_PROMPTS:
        raise InputError(
            f"{path.name} holds {len(sentences):,} sentences. Give from 1 to {MOST_PROMPTS:,}, one a line."
        )
    return sentences


def unread_prompts(project: Project) -> list[str]:
    """Those that no included clip has as its text, beginning with the sounds that the dataset lacks."""
    read = {row["text"] for row in project.query("SELECT text FROM current_clips WHERE state = 'included'")}
    unread = [prompt for prompt in prompts(project) if prompt not in read]
    return lacking_first(unread, project.language, phoneme_counts(project))


def own_prompts(language: str) -> list[str]:
    return list(_prompts_by_family().get(family_of(language), []))


@cache
def _prompts_by_family() -> dict[str, list[str]]:
    files = Path(__file__).parent.glob("prompts_*.txt")
    return {file.stem.removeprefix("prompts_"): file.read_text(encoding="utf-8").splitlines() for file in files}
