"""One stage of training, described so that it can be sent to the other processes of a team."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from voicekiln.progress import Progress
from voicekiln.tokenizers.cache import Example
from voicekiln.training.settings import TrainingSettings
from voicekiln.training.task import Task


@dataclass(frozen=True)
class Stage:
    name: str
    settings: TrainingSettings
    device: str
    training: Sequence[Example]
    validation: Sequence[Example]
    make_task: Callable[[Progress], Task]
