"""The voices that a book keeps: its narrator, and those of the user's other projects that it names."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from voicekiln.errors import InputError, suggestion
from voicekiln.files import fingerprint
from voicekiln.library.projects import Library
from voicekiln.project.project import Project
from voicekiln.speaking.pronunciations import saved_pronunciations
from voicekiln.speaking.voices import NamedVoice, voice_of_version
from voicekiln.text.directions import NARRATOR, voice_key
from voicekiln.text.passages import Reader


@dataclass(frozen=True)
class Delivery:
    voice: str  # a version, and never "/export", which is other weights after the next export
    speed: float = 1.0
    variation: float = 1.0
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Role:
    delivery: Delivery
    sound: str  # changes whenever the same sentence could sound different

    @classmethod
    def of(cls, voice: NamedVoice, delivery: Delivery) -> "Role":
        """Unlike the voice's stamp, its sound does not go by files, so the takes outlast another export or a move."""
        steps = voice.run.steps if voice.source.endswith("/last") else None
        return cls(delivery, fingerprint(voice.run.created_at, steps, asdict(delivery)))


Cast = Mapping[str, Role]  # by `voice_key`


def cast_as_json(cast: Cast) -> dict[str, Any]:
    return {name: asdict(role) for name, role in cast.items()}


def cast_from_json(stored: Mapping[str, Any]) -> Cast:
    return {name: Role(Delivery(**role["delivery"]), role["sound"]) for name, role in stored.items()}


def project_named(project: Project, name: str) -> Project:
    if name == NARRATOR:
        return project
    library = Library(project.folder.parent)
    if found := next((each for each in library.names() if voice_key(each) == name), None):
        return library.open(found)
    raise InputError(
        f'The book asks for the voice "{name}", and you have none of that name. {suggestion(name, library.names())}'
    )


def voice_for(project: Project, name: str, role: Role) -> NamedVoice | None:
    """None if that version has been deleted, even though another may now have its name."""
    try:
        voice = voice_of_version(project_named(project, name), role.delivery.voice)
    except InputError:
        return None
    return voice if Role.of(voice, role.delivery) == role else None


def voices_of(project: Project, cast: Cast) -> dict[str, NamedVoice]:
    """Those that are still there."""
    return {name: voice for name, role in cast.items() if (voice := voice_for(project, name, role))}


def reader_of(voice: NamedVoice, project: Project) -> Reader:
    """Every voice follows the pronunciations of the book's project."""
    return Reader(voice.run.language, saved_pronunciations(project), voice.recipe.reads_any_script)


def voice_gone(book: str, names: Iterable[str]) -> InputError:
    named = " and ".join(f'"{name}"' if name else "the voice" for name in sorted(names))
    return InputError(
        f"The version of {named} that read {book} is no longer in the project, so it can say nothing new. The book's "
        "files stay. To have it read by the voice in use, press Change its voice, or add --revoice."
    )
