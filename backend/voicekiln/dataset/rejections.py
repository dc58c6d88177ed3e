"""What an import leaves out, and why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto

from voicekiln import wording

_KINDS_SHOWN = 4


class Kind(StrEnum):
    """The values are stored in projects and given in JSON."""

    BAD_FILE = auto()
    BAD_ROW = auto()
    DUPLICATE = auto()
    EXCLUDED = auto()
    MISSING_AUDIO = auto()
    NO_SPEECH = auto()
    OTHER = auto()  # stored before rejections had kinds
    OTHER_SPEAKER = auto()
    SILENT = auto()
    TOO_LONG = auto()
    TOO_SHORT = auto()
    UNLISTED = auto()
    UNREADABLE_AUDIO = auto()
    UNSAFE = auto()
    UNUSED = auto()


@dataclass(frozen=True)
class Rejection:
    source: str  # a file, or a file and line such as "metadata.csv:7"
    reason: str
    kind: Kind

    def as_json(self) -> dict[str, str]:
        return {"source": self.source, "reason": self.reason, "kind": str(self.kind)}


def examples(rejected: Sequence[Mapping[str, str]]) -> str:
    """A sentence for each of the commonest kinds, from rejections as JSON."""
    by_kind: dict[str, list[Mapping[str, str]]] = {}
    for rejection in rejected:
        by_kind.setdefault(rejection["kind"], []).append(rejection)
    sentences = []
    for first, *others in sorted(by_kind.values(), key=len, reverse=True)[:_KINDS_SHOWN]:
        alike = f" ({wording.count(len(others), 'other')} like it)" if others else ""
        source = "" if first["reason"].startswith(first["source"]) else f"{first['source']}: "
        sentences.append(f"{source}{first['reason']}{alike}.")
    return " ".join(sentences)
