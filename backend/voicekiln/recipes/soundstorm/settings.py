"""SoundStorm's settings for training and for re-speaking."""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict, Field

from voicekiln.contract.settings import setting, with_default
from voicekiln.recipes.codec_models.settings import CodecSettings
from voicekiln.recipes.sizes import Shape, Size

WAV2VEC2 = "facebook/wav2vec2-base-960h"

SHAPES: dict[Size, Shape] = {
    "tiny": Shape(layers=3, width=128, heads=4),
    "small": Shape(layers=8, width=256, heads=4),
    "medium": Shape(layers=12, width=512, heads=8),
    "published": Shape(layers=12, width=1024, heads=16),
}
STYLE_SHAPES: dict[Size, Shape] = {
    "tiny": Shape(layers=2, width=64, heads=2),
    "small": Shape(layers=3, width=128, heads=4),
    "medium": Shape(layers=4, width=512, heads=8),
    "published": Shape(layers=6, width=1024, heads=8),
}


class SoundStormSettings(CodecSettings):
    ARCHITECTURE: ClassVar[tuple[str, ...]] = (
        *CodecSettings.ARCHITECTURE,
        "semantic_layer",
        "second_layer",
        "semantic_clusters",
        "crop_seconds",
    )
    OPTIONAL_MODULES: ClassVar[tuple[str, ...]] = ("second_encoder", "description_encoder")
    PRETRAINED: ClassVar[tuple[str, ...]] = (*CodecSettings.PRETRAINED, "semantic_encoder", *OPTIONAL_MODULES)

    batch_size: int = with_default("batch_size", 16)
    clip_norm: float = with_default("clip_norm", 0.5)

    semantic_encoder: str | None = setting(
        None,
        "Tokens",
        "The wav2vec 2.0 or HuBERT for semantic tokens: a hub name, a transformers folder, or a wav2vec2 run of "
        f"this project, such as run-001. If empty, {WAV2VEC2}.",
        path=True,
    )
    semantic_layer: int | None = setting(None, "Tokens", "The encoder's layer. If empty, the middle one.", ge=1)
    semantic_clusters: int = setting(
        200, "Tokens", "The number of k-means clusters for semantic tokens.", ge=8, le=1024
    )
    second_encoder: str | None = setting(
        None, "Tokens", "Adds a second stream of semantic tokens, from this encoder.", path=True
    )
    second_layer: int | None = setting(
        None, "Tokens", "Adds a second stream, from this layer of second_encoder or else of the first.", ge=1
    )

    crop_seconds: float = setting(4.0, "Model", "The length of a training crop and of a decoding window.", ge=1, le=30)
    prompt_share: float = setting(
        0.5, "Model", "The probability that a crop's prefix stays unmasked as a prompt.", ge=0, le=1
    )

    description_encoder: str | None = setting(
        None,
        "Style",
        "A BERT to fine-tune on the descriptions, such as google-bert/bert-base-multilingual-cased. "
        "If empty, word embeddings are trained from scratch.",
        path=True,
    )
    style_dropout: float = setting(0.1, "Style", "The probability of dropping the style conditioning.", ge=0, le=1)
    token_loss_weight: float = setting(1.0, "Style", "The weight of the masked-token cross-entropy.", ge=0)
    style_loss_weight: float = setting(1.0, "Style", "The weight of the style diffusion loss.", ge=0)

    def streams(self) -> list[tuple[str, int | None]]:
        first = self.semantic_encoder or WAV2VEC2
        second = [(self.second_encoder or first, self.second_layer)] if self.second_encoder or self.second_layer else []
        return [(first, self.semantic_layer), *second]

    def stream_clusters(self) -> int:
        return self.semantic_clusters


class SoundStormOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    description: str = Field(
        "",
        max_length=300,
        title="Style description",
        description='Such as "high pitch, quiet voice", or words from the descriptions in your data. May be empty.',
    )
    rounds: int = Field(16, ge=1, le=64, description="MaskGIT iterations on the first RVQ level. Fewer are faster.")
    temperature: float = Field(1.0, ge=0, le=2, description="Sampling temperature of those iterations; 0 is greedy.")
