"""The settings of every recipe. The Train tab's form, project.json's checks and the docs derive from these types."""

from collections.abc import Mapping
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

BUDGET_UNITS = ("minutes", "steps", "epochs")
DEFAULT_MINUTES = 10.0
NO_PARENT = {"start_from": None, "continue_from": None}

Precision = Literal["auto", "fp32", "bf16", "fp16"]
Schedule = Literal[
    "linear", "cosine", "cosine_with_restarts", "polynomial", "constant", "constant_with_warmup", "hold_then_linear"
]


def setting(default: Any, group: str, description: str, *, path: bool = False, **limits: Any) -> Any:
    """A documented field. `path` marks one that may name a file, which project.json gives relative to itself."""
    return Field(default, description=description, json_schema_extra={"group": group, "path": path}, **limits)


def with_default(name: str, default: Any) -> Any:
    """A shared field with a recipe's own default: `batch_size: int = with_default("batch_size", 4)`."""
    shared = TrainingSettings.model_fields[name]
    field = Field(default, description=shared.description, json_schema_extra=shared.json_schema_extra)
    field.metadata = list(shared.metadata)
    return field


def overridden(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A budget among the changes replaces the old one, whatever its unit. An empty one changes nothing."""
    given = {name: value for name, value in changes.items() if value is not None or name not in BUDGET_UNITS}
    replaced = BUDGET_UNITS if any(unit in given for unit in BUDGET_UNITS) else ()
    return {name: value for name, value in values.items() if name not in replaced} | given


def path_settings(model: type[BaseModel]) -> list[str]:
    return _marked(model, "path", True)


def starting_point_settings(model: type[BaseModel]) -> list[str]:
    return _marked(model, "group", "Starting point")


def _marked(model: type[BaseModel], key: str, value: object) -> list[str]:
    extras = {name: field.json_schema_extra for name, field in model.model_fields.items()}
    return [name for name, extra in extras.items() if isinstance(extra, dict) and extra.get(key) == value]


class TrainingSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    minutes: float | None = setting(
        None, "Budget", "Wall time for all stages, with their validation and samples. 10 if no budget is given.", gt=0
    )
    steps: int | None = setting(None, "Budget", "Updates of the weights in each stage, instead of minutes.", ge=1)
    epochs: int | None = setting(None, "Budget", "Passes over the clips in each stage, instead of minutes.", ge=1)
    patience: int | None = setting(
        None, "Budget", "Early stopping: end a stage after this many validations with no improvement.", ge=1
    )

    base: str | None = setting(
        None, "Starting point", "The starting model: a hub name or a path. Chosen for you if empty.", path=True
    )
    start_from: str | None = setting(
        None,
        "Starting point",
        "Begin with the weights of this project's run (run-001, as it was exported) or checkpoint "
        "(run-001/main/step-200), on today's clips with a fresh optimizer.",
    )
    continue_from: str | None = setting(
        None,
        "Starting point",
        "Carry on from this run or checkpoint with its clips, settings and optimizer. "
        "The budget is the total, so a larger one trains it for longer.",
    )
    seed: int = setting(0, "Starting point", "Fixes the held-out clips, their order and all noise.", ge=0, lt=2**32)

    batch_size: int = setting(
        8, "Batches", "Clips in one micro-batch on each device. Lowered for you if memory is short.", ge=1
    )
    accumulation: int = setting(1, "Batches", "Gradient accumulation: micro-batches in one update.", ge=1)
    bucket_by_length: bool = setting(
        True, "Batches", "Length bucketing: batch clips of like length, which saves padding."
    )
    balance_speakers: bool = setting(False, "Batches", "Draw every speaker equally often.")
    min_clip_seconds: float = setting(0.0, "Batches", "Leave out clips shorter than this.", ge=0)
    max_clip_seconds: float | None = setting(None, "Batches", "Leave out clips longer than this.", gt=0)
    normalize_text: bool = setting(
        True,
        "Batches",
        "Text normalisation, for recipes that read phonemes: read transcripts as typed text is read when speaking.",
    )

    learning_rate: float = setting(1e-4, "Learning rate", "The peak learning rate.", ge=0)
    schedule: Schedule = setting("cosine", "Learning rate", "How the rate falls over the budget, after warm-up.")
    warmup_steps: int = setting(20, "Learning rate", "Steps of linear warm-up; at most a fifth of the budget.", ge=0)
    warmup_start: float = setting(0.0, "Learning rate", "The rate that warm-up starts from.", ge=0)
    final_rate_share: float = setting(0.05, "Learning rate", "The share of the peak left at the end.", ge=0, le=1)
    restarts: int = setting(2, "Learning rate", "Cycles of cosine_with_restarts.", ge=1)
    power: float = setting(2.0, "Learning rate", "The exponent of the polynomial schedule.", gt=0)
    scale_learning_rate: Literal["no", "processes", "batch"] = setting(
        "no", "Learning rate", "Multiply the rate by the number of processes, or by the clips in one update."
    )

    optimizer: Literal["adamw", "adamw_8bit"] = setting(
        "adamw", "Optimizer", "adamw_8bit keeps its state in a quarter of the memory."
    )
    beta1: float = setting(0.9, "Optimizer", "AdamW's first-moment decay.", ge=0, lt=1)
    beta2: float = setting(0.99, "Optimizer", "AdamW's second-moment decay.", ge=0, lt=1)
    epsilon: float = setting(1e-8, "Optimizer", "Added to AdamW's denominator.", gt=0)
    weight_decay: float = setting(0.01, "Optimizer", "AdamW's decoupled weight decay.", ge=0)
    decay_1d: bool = setting(False, "Optimizer", "Apply weight decay to biases and normalisation gains.")
    clip_norm: float = setting(
        1.0, "Optimizer", "Gradient clipping: the largest norm for each optimizer; 0 for none.", ge=0
    )

    device: Literal["auto", "cpu", "cuda", "mps"] = setting("auto", "Hardware", "auto takes a GPU if there is one.")
    processes: int = setting(1, "Hardware", "How many GPUs to train on, one process each.", ge=1, le=64)
    precision: Precision = setting("auto", "Hardware", "auto is bf16 on a GPU that has it, and otherwise fp32.")
    tf32: bool = setting(True, "Hardware", "Let NVIDIA GPUs multiply fp32 faster, with fewer digits.")
    zero_stage: Literal[0, 1, 2] = setting(
        0, "Hardware", "DeepSpeed ZeRO: 1 shards the optimizer's state across GPUs, 2 the gradients too."
    )

    save_every: int | None = setting(
        None,
        "Checkpoints",
        "Steps between checkpoints. If empty, every fifth of the budget, from 1 to 4½ minutes.",
        ge=1,
    )
    keep_last: int = setting(
        5, "Checkpoints", "Checkpoints to keep in each stage, besides that of the lowest validation loss.", ge=2
    )
    keep_milestones: bool = setting(
        False, "Checkpoints", "Also keep one at each doubling of the steps, in case a long run goes past its best."
    )
    export: Literal["best", "last"] = setting("best", "Checkpoints", "Which checkpoint becomes the voice.")
    score: bool = setting(
        True, "Checkpoints", "Score the checkpoints afterwards. If off, the best has the lowest loss."
    )

    validate_every: int | None = setting(
        None, "Monitoring", "Steps between validations. If empty, twice for each usual checkpoint.", ge=1
    )
    sample_every: int | None = setting(
        None, "Monitoring", "Steps between audio samples; 0 for none. If empty, with each checkpoint.", ge=0
    )
    sample_text: str | None = setting(
        None, "Monitoring", "What the samples say. If empty, a held-out sentence.", max_length=300
    )
    training_subset: int = setting(
        4, "Monitoring", "Training clips measured like the held-out ones, to show overfitting.", ge=0
    )
    trackers: list[Literal["tensorboard", "wandb"]] = setting([], "Monitoring", "Also send the curves here.")
    histograms: bool = setting(False, "Monitoring", "Send trackers the weights' and gradients' histograms too.")

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_no_number(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[info.field_name or ""].annotation
        if isinstance(value, bool) and {int, float} & {kind, *get_args(kind)}:
            raise ValueError("it should be a number")
        return value

    @model_validator(mode="before")
    @classmethod
    def _default_budget(cls, values: Any) -> Any:
        if isinstance(values, dict) and all(values.get(unit) is None for unit in BUDGET_UNITS):
            return values | {"minutes": DEFAULT_MINUTES}
        return values

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = [unit for unit in BUDGET_UNITS if getattr(self, unit) is not None]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} are both set. Give one budget and remove the other")
        if self.start_from and self.continue_from:
            raise ValueError("start_from and continue_from are both set. Remove one of them")
        return self


def budget_of(settings: TrainingSettings) -> tuple[str, float]:
    """Its unit and amount."""
    return next((unit, amount) for unit in BUDGET_UNITS if (amount := getattr(settings, unit)) is not None)


def clips_per_update(settings: TrainingSettings, processes: int) -> int:
    return settings.batch_size * settings.accumulation * processes
