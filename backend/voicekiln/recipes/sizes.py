"""The `size` setting of the recipes that start from scratch. Each gives a `Shape` for every size."""

from dataclasses import dataclass
from typing import Literal

from voicekiln.contract.settings import TrainingSettings, setting

Size = Literal["tiny", "small", "medium", "published"]


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    heads: int


class ScratchSettings(TrainingSettings):
    size: Size = setting(
        "tiny",
        "Starting point",
        "The model size. tiny learns on a CPU; the others want a GPU and hours of audio, and published is the paper's.",
    )
