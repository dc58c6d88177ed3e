"""Finding the recording that a row names."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from voicekiln.audio.decode import AUDIO_SUFFIXES
from voicekiln.dataset.files import File, Tree, printable
from voicekiln.dataset.layouts.entries import BadRow, MissingAudio

_USUAL_FOLDERS = ("", "wavs", "wav", "clips", "audio")
_BEST_FORMATS = (".wav", ".flac")


def comparable(name: str) -> str:
    """Windows ignores case, and macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name).casefold()


def has_audio_suffix(name: str) -> bool:
    return posixpath.splitext(name.strip())[1].lower() in AUDIO_SUFFIXES


class AudioLookup:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._by_stem: dict[str, list[File]] = defaultdict(list)
        self._by_number: dict[str, list[File]] = defaultdict(list)  # a spreadsheet turns 007 into 7
        self._by_path = {file.path: file for file in tree.files}
        self._folders_below: dict[str, set[str]] = defaultdict(set)  # the names of those that hold audio
        for file in tree.files:
            if file.is_audio:
                self._by_stem[comparable(file.stem)].append(file)
                if file.has_sound and file.suffix:  # a row's unusual suffix is not taken off
                    self._by_stem[comparable(file.base)].append(file)
                if file.stem.isdigit():
                    self._by_number[file.stem.lstrip("0")].append(file)
                parts = file.name.split("/")[:-1]
                for depth in range(len(parts) + 1):
                    self._folders_below["/".join(parts[:depth])].add(comparable(parts[-1]) if parts else "")

    def knows(self, name: str) -> bool:
        """Whether some recording has this name, in any folder."""
        return bool(self._same_name(re.split(r"[/\\]", name.strip())[-1]))

    def find(self, name: str, manifest: File) -> File:
        name = name.strip()
        if not name:
            raise BadRow("the row names no recording")
        written = name.replace("\\", "/")
        if found := self._as_written(written, manifest):
            return found
        *folders, base = written.split("/")
        candidates = self._same_name(base)
        if manifest.folder in self._folders_below:  # a neighbouring dataset may use the same names
            inside = f"{manifest.folder}/".lstrip("/")
            exact = posixpath.dirname(posixpath.normpath(inside + written))
            candidates = [file for file in candidates if file.name.startswith(inside) or file.folder == exact]
        # Where the folder is here but the file is not, a namesake in another folder is another recording.
        if folders and comparable(folders[-1]) in self._folders_below.get(manifest.folder, self._folders_below[""]):
            candidates = [file for file in candidates if _shared_folders(file, folders)]
        if not candidates:
            raise MissingAudio(f"{name[:200]} is missing")
        ranked = sorted(((_fit(file, written, manifest), file) for file in candidates), key=lambda pair: pair[0])
        (fit, best), runner_up = ranked[-1], ranked[-2:-1]
        if runner_up and runner_up[0][0][:3] == fit[:3] and runner_up[0][1].folder != best.folder:
            raise BadRow(f"{name} could be {runner_up[0][1].name} or {best.name}: write its folder too")
        return best

    def _same_name(self, base: str) -> list[File]:
        stem = posixpath.splitext(base)[0] if has_audio_suffix(base) else base
        found = self._by_stem.get(comparable(base)) or self._by_stem.get(comparable(stem))
        if not found and (number := re.fullmatch(r"([1-9]\d*)(\.0)?", base)):
            found = self._by_number.get(number[1])
        return found or []

    def _as_written(self, written: str, manifest: File) -> File | None:
        """The file at that very path, which only a list that lies on this computer may have outside its folder."""
        if manifest.container or written.startswith("//"):  # looking at a network path would log in to its host
            return None
        path = Path(os.path.normpath(manifest.path.parent / written))
        for candidate in [path] if has_audio_suffix(written) else [Path(f"{path}{end}") for end in _BEST_FORMATS]:
            if candidate in self._by_path:
                return self._by_path[candidate]
            if not self._tree.confined and "/" in written and os.path.isfile(candidate):  # noqa: PTH113 (never raises)
                return File(printable(candidate.as_posix()), candidate)
        return None


def _shared_folders(file: File, folders: list[str]) -> int:
    own = [part.removesuffix(".zip") for part in comparable(file.folder).split("/")]
    pairs = zip(reversed(own), map(comparable, reversed(folders)), strict=False)
    return next((place for place, (a, b) in enumerate(pairs) if a != b), min(len(own), len(folders)))


def _fit(file: File, written: str, manifest: File) -> tuple[int, ...]:
    """Higher is better. The first three tell folders apart; the rest choose among formats in one folder."""
    *folders, base = written.split("/")
    below = file.folder.removeprefix(manifest.folder).strip("/").lower()
    return (
        _shared_folders(file, folders),
        comparable(file.base) == comparable(base),
        -(*_USUAL_FOLDERS, below).index(below),
        base in (file.base, file.stem),
        -(*_BEST_FORMATS, file.suffix).index(file.suffix),
    )
