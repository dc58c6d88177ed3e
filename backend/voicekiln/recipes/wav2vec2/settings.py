"""The settings of wav2vec 2.0 pre-training."""

from typing import Self

from pydantic import model_validator

from voicekiln.contract.settings import Schedule, TrainingSettings, setting, with_default
from voicekiln.recipes.sizes import Shape, Size

PRETRAINED_BASE = "facebook/wav2vec2-base"
CTC_BASE = "facebook/wav2vec2-base-960h"  # the same encoder, without the parts that only pre-training needs

SHAPES: dict[Size, Shape] = {
    "tiny": Shape(3, 128, 4),
    "small": Shape(6, 384, 6),
    "medium": Shape(12, 768, 12),  # the paper's Base
    "published": Shape(24, 1024, 16),  # and its Large
}
LEARNING_RATES: dict[Size | None, float] = {None: 5e-5, "tiny": 2e-3, "small": 5e-4, "medium": 5e-4, "published": 3e-4}


class Wav2Vec2Settings(TrainingSettings):
    size: Size | None = setting(
        None,
        "Starting point",
        "Train from scratch at this size, instead of from a base. medium is the paper's Base, and published its Large. "
        f"With neither, a GPU continues from {PRETRAINED_BASE} and a CPU trains tiny.",
    )
    learning_rate: float | None = with_default("learning_rate", None)  # type: ignore[assignment]
    schedule: Schedule = with_default("schedule", "linear")
    warmup_steps: int = with_default("warmup_steps", 100)
    beta2: float = with_default("beta2", 0.98)
    epsilon: float = with_default("epsilon", 1e-6)

    crop_seconds: float = setting(5.0, "wav2vec 2.0", "Longer clips are randomly cropped to this.", ge=1, le=15.6)
    pad_to_multiple: int = setting(1, "wav2vec 2.0", "Pad a batch's frames to a multiple; 8 suits GPUs.", ge=1, le=128)
    mask_rate: float = setting(
        0.65, "wav2vec 2.0", "The spans' summed length, as a share of the frames. 0.65 masks about half.", gt=0, le=1
    )
    mask_frames: int = setting(10, "wav2vec 2.0", "The length of a masked span, in frames of 20 ms.", ge=1, le=25)
    negatives: int | None = setting(
        None, "wav2vec 2.0", "Distractors for each masked frame. If empty, 100, or 20 for tiny.", ge=1, le=1000
    )
    diversity_weight: float = setting(0.1, "wav2vec 2.0", "The weight of the codebook diversity loss.", ge=0)
    first_temperature: float = setting(2.0, "wav2vec 2.0", "The Gumbel temperature at the start.", gt=0)
    last_temperature: float = setting(0.5, "wav2vec 2.0", "The Gumbel temperature at the end of the budget.", gt=0)
    dropout: float = setting(0.1, "wav2vec 2.0", "In the transformer.", ge=0, lt=1)
    freeze_convolutions: bool | None = setting(
        None, "wav2vec 2.0", "Freeze the convolutional feature encoder. If empty, only when there is a base."
    )
    new_parts_first: float = setting(
        0.1, "wav2vec 2.0", "The share of the budget in which only modules that the base lacks are trained.", ge=0, le=1
    )
    gradient_checkpointing: bool = setting(
        False, "wav2vec 2.0", "Recompute activations: less memory, about a third more time."
    )

    @model_validator(mode="after")
    def _one_start(self) -> Self:
        if self.base and self.size:
            raise ValueError("base and size are both set, but a base has its own size. Remove one of them")
        return self
