"""Kokoro's settings."""

from typing import Any, Literal

from voicekiln.contract.settings import Schedule, TrainingSettings, setting, with_default
from voicekiln.recipes.finetune.feature_model import FEATURE_MODEL


class KokoroSettings(TrainingSettings):
    batch_size: int = with_default("batch_size", 1)
    learning_rate: float = with_default("learning_rate", 1e-3)
    schedule: Schedule = with_default("schedule", "hold_then_linear")
    warmup_steps: int = with_default("warmup_steps", 10)
    beta1: float = with_default("beta1", 0.8)
    clip_norm: float = with_default("clip_norm", 0.0)
    keep_last: int = with_default("keep_last", 2)
    training_subset: int = with_default("training_subset", 2)

    steps_for_one_minute: int | None = setting(
        250,
        "Budget",
        "End a budget in minutes once the voice no longer improves: after this many steps of one clip for one minute "
        "of speech, and twice as many for eight times as much. If empty, or with continue_from, all of it is used.",
        ge=1,
    )
    result: Literal["tuned model", "voice file"] = setting(
        "tuned model",
        "Starting point",
        "A tuned model is most like the speaker, and replaces Kokoro's own 326 MB file. A voice file is less alike, "
        "but is 0.5 MB and works in the unchanged Kokoro that other programs already have.",
    )
    start_voice: str | None = setting(
        None,
        "Starting point",
        "The voice to start from: neutral_female, neutral_male, or stock voices such as af_bella+af_sky, which are "
        "averaged. If empty, the nearest to the recordings.",
    )
    max_alignment_distance: float = setting(
        0.5,
        "Tokens",
        "Leave out clips whose DTW distance from Kokoro's own reading is above this. The right text gives about 0.25, "
        "or up to 0.48 in halting speech, and another sentence about 0.52.",
        gt=0,
        le=2,
    )
    remove_room: bool = setting(
        True,
        "Tokens",
        "Keep background noise and echo out of the voice, by modelling them in the loss. No file is changed.",
    )
    feature_model: str | None = setting(
        FEATURE_MODEL,
        "Tokens",
        "The Whisper whose encoder aligns the clips and gives the feature loss: a size, a hub name or a folder. "
        "If empty, there is no feature loss, and cepstra alone align them.",
        path=True,
    )
    post_filter: bool = setting(
        True,
        "Kokoro",
        "Fit a spectral post-filter to the recordings for each checkpoint, and export it inside a tuned model's graph.",
    )
    crops: int = setting(
        3, "Kokoro", "Random crops of each clip that the generator is trained on in a step.", ge=1, le=16
    )
    crop_frames: int = setting(32, "Kokoro", "Their length; 80 frames are a second.", ge=8, le=160)
    lora_rank: int = setting(
        16, "Kokoro", "The rank of the LoRA updates to a tuned model's convolutions.", ge=1, le=128
    )
    ema_decay: float = setting(
        0.98, "Kokoro", "The decay of the weights' EMA, which is what is exported; 0 for none.", ge=0, lt=1
    )


PRESETS: dict[str, dict[str, Any]] = {
    "quick": {"minutes": 3},
    "standard": {"minutes": 10},
    "voice file alone": {"minutes": 5, "result": "voice file"},
    "long": {"minutes": 60, "accumulation": 2, "steps_for_one_minute": 1000},
}
