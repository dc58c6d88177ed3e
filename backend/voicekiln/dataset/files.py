"""The files that an import is offered."""

import re
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from voicekiln.audio.decode import AUDIO_SUFFIXES, sound_tracks
from voicekiln.dataset.rejections import Kind, Rejection

# A corpus can hold 100,000 of these, which are not worth asking FFmpeg about.
_READ_AS_DATA = (".txt", ".lab", ".csv", ".tsv", ".json", ".textgrid", ".srt", ".vtt", ".npz", ".zip", ".parquet")
_SYSTEM_NAMES = ("__MACOSX", "__pycache__", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class File:
    name: str  # below the root, with forward slashes; a zip counts as a folder
    path: Path  # where its bytes can be read now
    container: Path | None = None  # the zip or Parquet file that it came out of
    member: str | None = None
    has_sound: bool = False  # though its suffix does not say so

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def base(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.base).suffix.lower()

    @property
    def stem(self) -> str:
        return self.base[: len(self.base) - len(self.suffix)]

    @property
    def is_audio(self) -> bool:
        return self.has_sound or self.suffix in AUDIO_SUFFIXES


def probed(file: File) -> File:
    """With `has_sound` set from its content."""
    unknown = not file.is_audio and file.suffix not in _READ_AS_DATA and file.path.is_file()
    return replace(file, has_sound=True) if unknown and sound_tracks(file.path) else file


@dataclass
class Tree:
    root: Path
    scratch: Path  # for what is unpacked; the caller removes it
    confined: bool  # nothing outside `root` may be read
    chosen: str | None = None  # the one list to read, if the user named it rather than its folder
    files: list[File] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)

    def scratch_file(self, name: str) -> Path:
        """Only the suffix of the name is used, so no name in an archive can steer a write."""
        return self.scratch / (uuid.uuid4().hex + re.sub(r"[^.a-z0-9]", "", PurePosixPath(name).suffix.lower())[:10])


def project_rejection(name: str) -> Rejection:
    reason = "it is a Voicekiln project, not recordings: drop its zip on the page, by itself, to open it"
    return Rejection(name, reason, Kind.BAD_FILE)


def is_system_file(name: str) -> bool:
    return name.startswith((".", "~$")) or name in _SYSTEM_NAMES
