"""The settings that the codec models have in common."""

from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

from voicekiln.contract.settings import setting, with_default
from voicekiln.recipes.sizes import ScratchSettings, Size

ENCODEC = "facebook/encodec_24khz"
LEARNING_RATES: dict[Size, float] = {"tiny": 2e-3, "small": 1e-3, "medium": 5e-4, "published": 3e-4}


class CodecSettings(ScratchSettings):
    # A model's weights fit only the values of these that it was trained with.
    ARCHITECTURE: ClassVar[tuple[str, ...]] = ("size", "codec", "codec_levels", "codec_codes")
    # These say where a pretrained model lies, which may change.
    PRETRAINED: ClassVar[tuple[str, ...]] = ("encodec_model",)
    # Those of them that add a part to the network when they are set.
    OPTIONAL_MODULES: ClassVar[tuple[str, ...]] = ()

    learning_rate: float = with_default("learning_rate", LEARNING_RATES["tiny"])
    warmup_steps: int = with_default("warmup_steps", 50)

    codec: Literal["encodec", "fitted"] | None = setting(
        None,
        "Tokens",
        "The audio codec. encodec is Meta's, a 90 MB download. fitted is residual k-means on your recordings' "
        "log-mels, with no download and lower fidelity. If empty, encodec where it can be downloaded, or else fitted.",
    )
    encodec_model: str | None = setting(
        None, "Tokens", "EnCodec at 24 kHz: a hub name, a folder or Meta's .th file. Usually empty.", path=True
    )
    codec_levels: int = setting(8, "Tokens", "The fitted codec's RVQ levels. More sound better.", ge=2, le=16)
    codec_codes: int = setting(256, "Tokens", "The fitted codec's codebook size.", ge=8, le=1024)

    dropout: float = setting(0.1, "Model", "Dropout on each sublayer's output.", ge=0, lt=1)
    gradient_checkpointing: bool = setting(
        False, "Model", "Recompute activations in the backward pass, to save memory."
    )
    generated_clips: int = setting(
        2, "Model", "Held-out clips, and training clips, to generate and measure with each sample.", ge=1, le=64
    )

    def streams(self) -> list[tuple[str, int | None]]:
        """The encoder and layer of each stream of semantic tokens."""
        return []

    def stream_clusters(self) -> int:
        return 0

    @model_validator(mode="after")
    def _one_codec(self) -> Self:
        if self.codec == "fitted" and self.encodec_model:
            raise ValueError('encodec_model is set, but codec is "fitted". Remove one of them')
        return self


def gpu_presets() -> dict[str, dict[str, Any]]:
    hours: dict[Size, str] = {"small": "5 hours", "medium": "50 hours", "published": "1,000 hours"}
    presets: dict[str, dict[str, Any]] = {"tiny, to try on a CPU": {"size": "tiny"}}
    for size, amount in hours.items():
        lr = LEARNING_RATES[size]
        presets[f"{size}, for {amount} of audio"] = {
            "size": size,
            "learning_rate": lr,
            "warmup_steps": 1000,
            "accumulation": 4,
        }
    return presets
