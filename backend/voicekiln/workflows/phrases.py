"""Deleting a saved phrase for good, with its recording and every copy."""

from voicekiln.errors import InputError
from voicekiln.files import remove
from voicekiln.library.projects import Library
from voicekiln.project.backup import renew_copies
from voicekiln.project.project import DATABASE, Project
from voicekiln.speaking.phrases import forget_phrases, get_phrase
from voicekiln.workflows.deletion import clear_page_cache


def delete_phrase(library: Library, project: Project, phrase_id: int | None) -> None:
    """A clip that it came from stays."""
    phrase = get_phrase(project, phrase_id)
    with project.transaction() as db:
        if not all(map(remove, forget_phrases(db, project, [phrase.id]))):
            raise InputError("The phrase's sound cannot be deleted. Close any program that has it open, and try again.")
    renew_copies(project.folder / DATABASE)
    clear_page_cache(library)
