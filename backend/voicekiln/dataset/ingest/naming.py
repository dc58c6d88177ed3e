"""A name for a new project, from the names of the files that make it."""

import re
from collections.abc import Sequence
from itertools import islice, takewhile
from pathlib import Path, PurePosixPath

from voicekiln.audio.decode import AUDIO_SUFFIXES
from voicekiln.dataset.file_tree import require_exists

_SAYS_NOTHING = re.compile(
    r"(new|voice|audio|wav|clip|recording|memo|take|track|file|data|dataset|archive|untitled|metadata|rec|img)s?",
    re.IGNORECASE,
)


def has_recordings(names: Sequence[str]) -> bool:
    """Or archives, which may hold some."""
    return any(PurePosixPath(name).suffix.lower() in {*AUDIO_SUFFIXES, ".zip", ".parquet"} for name in names)


def names_at(path: Path) -> list[str]:
    """What stands for a path on this computer, as a drop's names do for it."""
    require_exists(path)
    if path.is_dir():
        return [f"{path.name}/{file.name}" for file in islice(path.rglob("*"), 100)]
    return [path.name if has_recordings([path.name]) else f"{path.parent.name}/{path.name}"]


def project_name(names: Sequence[str]) -> str:
    """The words that the dropped folders or files begin with. Empty if there are none, or they tell nothing."""
    paths = [PurePosixPath(name.replace("\\", "/")) for name in names]
    paths = [path for path in paths if has_recordings([path.name])] or paths
    for stems in ([path.parts[0] for path in paths if len(path.parts) > 1], [path.stem for path in paths]):
        words = [re.findall(r"[^\W\d_]{2,}", stem) for stem in stems]
        common = [same[0] for same in takewhile(lambda same: len(set(same)) == 1, zip(*words, strict=False))]
        if not all(map(_SAYS_NOTHING.fullmatch, common)):
            return " ".join(common)
    return ""
