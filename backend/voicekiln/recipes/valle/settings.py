"""VALL-E's settings for training and for speaking."""

from typing import Any, ClassVar, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, field_validator

from voicekiln.contract.settings import setting
from voicekiln.recipes.codec_models.settings import CodecSettings
from voicekiln.recipes.sizes import Shape, Size

Stage = Literal["ar", "nar"]
STAGES: tuple[Stage, ...] = get_args(Stage)

SHAPES: dict[Size, Shape] = {
    "tiny": Shape(layers=3, width=128, heads=4),
    "small": Shape(layers=12, width=256, heads=4),
    "medium": Shape(layers=12, width=512, heads=8),
    "published": Shape(layers=12, width=1024, heads=16),
}
MAX_CLIP_S = 30


class ValleSettings(CodecSettings):
    ARCHITECTURE: ClassVar[tuple[str, ...]] = (*CodecSettings.ARCHITECTURE, "text_units", "prompt_seconds")

    text_units: Literal["phonemes", "characters"] = setting(
        "phonemes", "Tokens", "The text tokens. characters suit a language that espeak cannot pronounce."
    )
    stages: list[Stage] = setting(
        list(STAGES),
        "Model",
        "The models to train: ar (autoregressive) predicts the first RVQ level from text, and nar the others.",
        min_length=1,
    )
    prompt_seconds: float = setting(3.0, "Model", "The length of the acoustic prompt.", ge=0.25, le=10)

    @field_validator("stages", mode="before")
    @classmethod
    def _one_stage(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


class ValleOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    speaker: str = Field(
        "", max_length=200, description="Without a voice prompt: one of the data's speakers. Empty for the main one."
    )
    ar_temperature: float = Field(
        1.0, ge=0, le=2, title="AR temperature", description="Varies pacing and intonation; 0 is greedy."
    )
    nar_temperature: float = Field(0.2, ge=0, le=2, title="NAR temperature", description="Varies the detail.")
    longest_seconds: float = Field(
        20, ge=1, le=MAX_CLIP_S, description="Cut a sentence off here if the model has not ended it."
    )
