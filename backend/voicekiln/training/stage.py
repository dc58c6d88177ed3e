"""One stage of training, described so that it can be sent to the other ranks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from voicekiln.contract.settings import TrainingSettings
from voicekiln.contract.task import Task
from voicekiln.progress import Progress
from voicekiln.tokenizers.cache import Example


@dataclass(frozen=True)
class Stage:
    name: str
    settings: TrainingSettings
    device: str
    training: Sequence[Example]
    validation: Sequence[Example]
    make_task: Callable[[Progress], Task]
