"""Piper's settings."""

from typing import Any, Literal

from voicekiln.contract.settings import Precision, Schedule, TrainingSettings, setting, with_default
from voicekiln.recipes.finetune.feature_model import FEATURE_MODEL

BATCH_SIZE = 4
FLOW_SHARE, FOREIGN_FLOW_SHARE = 0.48, 0.8


class PiperSettings(TrainingSettings):
    batch_size: int = with_default("batch_size", BATCH_SIZE)
    learning_rate: float = with_default("learning_rate", 3e-4)
    schedule: Schedule = with_default("schedule", "hold_then_linear")
    warmup_steps: int = with_default("warmup_steps", 15)
    beta1: float = with_default("beta1", 0.8)
    clip_norm: float = with_default("clip_norm", 0.0)
    precision: Precision = with_default("precision", "fp32")  # in bf16 it learns less, and is too small to gain speed
    keep_milestones: bool = with_default("keep_milestones", True)

    steps_with_teacher: int | None = setting(
        600,
        "Budget",
        f"End a small copy's budget in minutes once it stops improving: after this many steps of {BATCH_SIZE} clips. "
        "If empty, or with continue_from, all of it is used.",
        ge=1,
    )
    base_speaker: int | None = setting(
        None, "Starting point", "Which speaker of a multi-speaker base, from 0. If empty, the nearest to yours.", ge=0
    )
    teacher: str | None = setting(
        None,
        "Starting point",
        "A Kokoro run of this project, such as run-001, to make a small copy of. Piper learns from its speech, and "
        "from the recordings too if they are clean.",
    )
    remove_room: bool = setting(
        True,
        "Tokens",
        "Keep background noise and echo out of the voice. Clean recordings are left alone, and no file is changed.",
    )
    feature_model: str | None = setting(
        FEATURE_MODEL,
        "Piper",
        "For the decoder method: the Whisper whose encoder gives the feature loss, as a size, a hub name or a folder. "
        "If empty, or with noise or echo, there is no feature loss.",
        path=True,
    )
    method: Literal["auto", "decoder", "vits"] = setting(
        "auto",
        "Piper",
        "decoder tunes the timbre, pitch and pace, and sounds best. vits also tunes the pronunciation, more roughly. "
        "auto is vits only for a base of another language, a .ckpt, or a setting that needs it.",
    )
    segments: int = setting(
        1, "Piper", "Random segments of each clip that the decoder is trained on in a step.", ge=1, le=16
    )
    segment_frames: int = setting(32, "Piper", "Their length; 86 frames are about a second.", ge=12, le=64)
    flow_share: float | None = setting(
        None,
        "Piper",
        "For vits: the flow's weights, from the base's (0) to the tuned ones (1). More is more alike but rougher. "
        f"If empty, {FLOW_SHARE}, or {FOREIGN_FLOW_SHARE} with a base of another language.",
        ge=0,
        le=1,
    )
    match_pitch: bool = setting(True, "Piper", "Shift the prior's mean so that the pitch follows the recordings'.")
    post_filter: bool = setting(
        True,
        "Piper",
        "Export a spectral post-filter inside the graph. It takes out steady whistles, and by the decoder method is "
        "fitted to the recordings for each checkpoint.",
    )
    text_encoder: Literal["auto", "frozen", "trained"] = setting(
        "auto",
        "Piper",
        "For vits. Training it costs clarity, so auto freezes it. "
        "A base of another language is refused unless it is trained.",
    )
    discriminators: Literal["auto", "none", "small", "large", "piper"] = setting(
        "auto",
        "Piper",
        "GAN discriminators. auto is small for the decoder method, and for vits a .ckpt base's own or else none.",
    )
    adversarial_weight: float = setting(
        1.0, "Piper", "The weight of the adversarial and feature-matching losses.", ge=0
    )
    averaging: float = setting(
        0.99, "Piper", "The decay of the weights' EMA, which is what is exported; 0 for none.", ge=0, lt=1
    )
    preparation_steps: int = setting(
        900,
        "Piper",
        "Steps spent, once for each base, fitting the posterior encoder and the pitch probe. The decoder method, "
        "which only aligns with them, takes a third.",
        ge=1,
    )


_LONG = {"minutes": 180, "segments": 2, "discriminators": "large"}
PRESETS: dict[str, dict[str, Any]] = {
    "quick": {"minutes": 3},
    "standard": {"minutes": 10},
    "long": _LONG,
    "long on a GPU": _LONG | {"minutes": 60, "batch_size": 16},
}
