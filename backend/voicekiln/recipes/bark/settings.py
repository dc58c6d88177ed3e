"""Bark's settings for training and for speaking."""

from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from voicekiln.contract.settings import TrainingSettings, setting

Stage = Literal["semantic", "coarse", "fine"]
Target = Literal["attn.att_proj", "attn.out_proj", "mlp.in_proj", "mlp.out_proj"]
Format = Literal["merged", "adapters", "suno", "serp", "dataset"]
STAGES: tuple[Stage, ...] = get_args(Stage)

SMALL, LARGE = "suno/bark-small", "suno/bark"
NO_PROMPT = "none"


class BarkSettings(TrainingSettings):
    stages: list[Stage] = setting(
        list(STAGES),
        "Bark",
        "The models to train, in turn: semantic sets pacing and accent, coarse the timbre, fine the detail.",
        min_length=1,
    )
    method: Literal["lora", "qlora", "full"] = setting(
        "lora",
        "Bark",
        "lora trains low-rank adapters; qlora does so on a quantized base, in less memory; "
        "full trains every weight, and wants hours of speech and a learning rate near 2e-5.",
    )
    prompt: str | None = setting(
        None, "Bark", "A voice prompt (.npz) to speak with. If empty, one is made from a training clip.", path=True
    )
    prompt_share: float = setting(
        0.5, "Bark", "The probability of conditioning on another clip of the speaker as the prompt.", ge=0, le=1
    )
    fill_from: str = setting(SMALL, "Bark", "The Bark that supplies any stage which base lacks.", path=True)
    gradient_checkpointing: bool = setting(
        False, "Bark", "Recompute activations: less memory, about a third more time."
    )

    lora_rank: int = setting(16, "LoRA", "The adapters' rank. Higher ones fit, and overfit, more.", ge=1, le=1024)
    lora_scale: float = setting(2.0, "LoRA", "Multiplies the adapters' output: peft's alpha over the rank.", gt=0)
    lora_dropout: float = setting(0.05, "LoRA", "Dropout on the adapters' input.", ge=0, lt=1)
    lora_targets: list[Target] = setting(
        list(get_args(Target)), "LoRA", "The target modules in each block.", min_length=1
    )
    train_embeddings: bool = setting(False, "LoRA", "Also train the token embeddings and output heads in full.")
    quantization: Literal["nf4", "fp4", "int8"] = setting("nf4", "LoRA", "How qlora stores the base: 4 or 8 bits.")
    double_quantization: bool = setting(True, "LoRA", "Quantize the 4-bit base's scales too.")

    codec: str | None = setting(
        None,
        "Tokens",
        "EnCodec: a hub name, a folder, Meta's .th file, or \"encodec\" for Meta's package. Chosen for you if empty.",
        path=True,
    )
    hubert: str | None = setting(None, "Tokens", "HuBERT base: a hub name or a folder. Usually empty.", path=True)
    quantizer: str | None = setting(
        None, "Tokens", "HuBERT's quantizer: a .pth file or owner/repo/file. If empty, the language's.", path=True
    )
    text_tokenizer: str | None = setting(
        None, "Tokens", "Multilingual BERT's vocabulary: a hub name or a folder. Usually empty.", path=True
    )

    export_formats: list[Format] = setting(
        ["merged"],
        "Export",
        "merged: a transformers folder. adapters: peft's, alone. suno: .pt files. serp: its three folders. "
        "dataset: the clips and tokens in serp's layout. The voice prompt is always written.",
        min_length=1,
    )

    @field_validator("stages", "lora_targets", "export_formats", mode="before")
    @classmethod
    def _one_as_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("stages", "lora_targets", "export_formats")
    @classmethod
    def _in_declared_order(cls, chosen: list[str]) -> list[str]:
        return sorted(set(chosen), key=(STAGES + get_args(Target) + get_args(Format)).index)

    @model_validator(mode="after")
    def _exportable(self) -> Self:
        if self.method == "full" and "adapters" in self.export_formats:
            raise ValueError('The method "full" trains no adapters. Remove "adapters" from export_formats')
        if self.export_formats == ["dataset"]:
            raise ValueError('export_formats names no voice. Add "merged" or another format beside "dataset"')
        return self


class BarkOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    semantic_temperature: float = Field(0.7, ge=0, le=2, description="Varies pacing and wording; 0 is greedy.")
    coarse_temperature: float = Field(0.7, ge=0, le=2, description="Varies the timbre.")
    fine_temperature: float = Field(0.5, ge=0, le=2, description="Varies the detail.")
    end_probability: float = Field(
        0.2, gt=0, le=1, description="The EOS probability that ends a sentence. Lower it if the voice rambles on."
    )
    prompt: str = Field(
        "",
        max_length=100,
        description=f"Empty for the voice's own prompt, \"{NO_PROMPT}\", or an instant clone's name, such as clip-12.",
    )


PRESETS: dict[str, dict[str, Any]] = {
    label: {
        "base": LARGE,
        "method": method,
        "batch_size": batch_size,
        "accumulation": 8 // batch_size,  # the same update on every card
        "gradient_checkpointing": checkpointing,
        "optimizer": optimizer,
    }
    for label, method, batch_size, checkpointing, optimizer in [
        ("8 GB GPU", "qlora", 4, True, "adamw_8bit"),
        ("12 GB GPU", "lora", 4, False, "adamw"),
        ("24 GB GPU", "lora", 8, False, "adamw"),
    ]
}
