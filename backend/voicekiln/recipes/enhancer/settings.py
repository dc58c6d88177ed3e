"""The enhancer's settings for training and for cleaning."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from voicekiln.contract.settings import Schedule, setting, with_default
from voicekiln.recipes.sizes import ScratchSettings, Shape, Size

SHAPES: dict[Size, Shape] = {
    "tiny": Shape(2, 128, 4),
    "small": Shape(6, 256, 4),
    "medium": Shape(12, 512, 8),
    "published": Shape(24, 1024, 16),
}
LEARNING_RATES: dict[Size, float] = {"tiny": 3e-3, "small": 1e-3, "medium": 3e-4, "published": 1e-4}


def _probability(default: float, description: str) -> float:
    return setting(default, "Augmentation", f"The share of examples {description}.", ge=0, le=1)


def _detail(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, json_schema_extra={"fold": "More ways of cleaning"}, **limits)


class EnhancerSettings(ScratchSettings):
    learning_rate: float | None = with_default("learning_rate", None)  # type: ignore[assignment]
    schedule: Schedule = with_default("schedule", "hold_then_linear")
    warmup_steps: int = with_default("warmup_steps", 40)
    bucket_by_length: bool = with_default("bucket_by_length", False)  # every crop has one length

    crop_seconds: float = setting(
        1.5, "Enhancer", "The length of an example, and of the windows that a recording is cleaned in.", ge=0.5, le=15
    )
    dropout: float = setting(
        0.0, "Enhancer", "In the transformer. On-the-fly augmentation usually suffices.", ge=0, lt=1
    )
    condition_dropout: float = setting(
        0.1, "Enhancer", "The probability of dropping the condition. Classifier-free guidance needs some.", ge=0, lt=1
    )
    loudness_weight: float = setting(
        30.0, "Enhancer", "The weight of an MSE on square-root mel magnitudes; 0 for plain flow matching.", ge=0
    )

    noise_folder: str | None = setting(
        None, "Augmentation", "A folder or zip of background noises, used beside the synthetic ones.", path=True
    )
    room_folder: str | None = setting(
        None, "Augmentation", "A folder or zip of room impulse responses, used beside the synthetic ones.", path=True
    )
    clean_share: float = _probability(0.1, "left clean, so that the model preserves clean speech")
    noise_chance: float = _probability(0.95, "with additive noise")
    lowest_snr_db: float = setting(-3.0, "Augmentation", "The lowest signal-to-noise ratio.", ge=-20, le=60)
    highest_snr_db: float = setting(20.0, "Augmentation", "The highest signal-to-noise ratio.", ge=-20, le=60)
    room_chance: float = _probability(0.15, "with reverberation")
    band_limit_chance: float = _probability(0.05, "with a low-pass or band-pass filter")
    equaliser_chance: float = _probability(0.05, "with a peaking EQ")
    codec_chance: float = _probability(0.05, "sent through mu-law, G.722, MP3 or Opus")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.lowest_snr_db > self.highest_snr_db:
            raise ValueError("lowest_snr_db is above highest_snr_db. Swap them")
        return self


class EnhancerOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    reduction_db: float = Field(
        10, ge=0, le=60, title="Most reduction (dB)", description="More is quieter, but blurs more words."
    )
    waveform: Literal["mask", "rebuild", "griffin_lim"] = _detail(
        "mask", "mask only attenuates. The others can also restore lost bands, and sound less natural."
    )
    steps: int = _detail(2, "Midpoint ODE steps. Each calls the model twice.", ge=1, le=32)
    guidance: float = _detail(0, "Classifier-free guidance: closer to the input, in twice the time.", ge=0, le=2)
    randomness: float = _detail(0, "The initial noise's scale: 0 is deterministic, 1 invents most detail.", ge=0, le=1)
    takes: int = _detail(1, "With randomness, how many samples are averaged.", ge=1, le=16)
