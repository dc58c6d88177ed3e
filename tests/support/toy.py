"""The smallest recipe that takes the loop's whole path, with faults that can be switched on."""

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import InferenceModel, Recipe
from voicekiln.contract.settings import TrainingSettings
from voicekiln.contract.task import Losses, Task
from voicekiln.tokenizers.cache import Preview, Tokenizer

HOOKS = {}  # "update": called with the task and the moment after each update, in this process


class ToySettings(TrainingSettings):
    batch_size: int = 4
    learning_rate: float = 0.01
    device: str = "cpu"
    score: bool = False
    stages: list[str] = ["main"]
    width: int = 16
    dropout: float = 0.0
    fits: int = 1000  # a larger batch asks the allocator for more than any machine has
    nan_steps: list[int] = []
    broken: list[str] = []


class Letters(Tokenizer):
    identity = "letters"

    def encode(self, clip):
        return {"letters": np.frombuffer(clip.text.encode(), np.uint8).astype(np.int64)}

    def preview(self, clip, tokens):
        return Preview()


class NextLetter(Task):
    def __init__(self, settings):
        super().__init__()
        self.settings = settings
        width = settings.width
        layers = [torch.nn.Embedding(256, width), torch.nn.Dropout(settings.dropout), torch.nn.Linear(width, 256)]
        self.model = torch.nn.Sequential(*layers)

    def collate(self, examples, rngs, step_info):
        rows = [torch.from_numpy(e.tokens()["letters"][d.integers(3) :]) for e, d in zip(examples, rngs, strict=True)]
        return {"letters": pad_sequence(rows, batch_first=True)}

    def loss_denominator(self, batch):
        return int(batch["letters"][:, 1:].count_nonzero())

    def forward(self, batch, step_info):
        letters = batch["letters"]
        if self.training and len(letters) > self.settings.fits:
            torch.empty(2**55, device=letters.device)
        if not self.training and "validation" in self.settings.broken:
            raise IndexError("no such letter")
        loss = torch.nn.functional.cross_entropy(self.model(letters[:, :-1]).mT, letters[:, 1:], ignore_index=0)
        return Losses(loss / 0 if self.training and step_info.step in self.settings.nan_steps else loss)

    def after_update(self, step_info):
        HOOKS.get("update", lambda *_: None)(self, step_info)

    def sample(self, example, text):
        if "sample" in self.settings.broken:
            raise IndexError("no such sound")
        return {"beep": Beep().speak(text, None)}


class Beep(InferenceModel):
    def speak(self, text, synthesis):
        return Audio(0.3 * np.sin(np.arange(16000, dtype=np.float32) / 8), 16000)


class ToyRecipe(Recipe):
    name = title = purpose = needs = "toy"
    settings = ToySettings

    def stages(self, settings):
        return settings.stages

    def resolve_settings(self, context):
        return context.settings

    def tokenizer(self, context):
        return Letters()

    def task(self, context, stage, examples):
        return NextLetter(context.settings)

    def voice(self, context, weights):
        return Beep()

    def export(self, context, weights, folder):
        (folder / "chosen.txt").write_text(" ".join(path.parent.name for path in weights.values()))
        return [folder / "chosen.txt"]

    def load_export(self, context, paths):
        return Beep()

    def base_licence(self, context):
        return "None"
