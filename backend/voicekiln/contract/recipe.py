"""What a recipe is. Importing one must not import torch, since the page reads its description and settings."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Protocol, TypeVar

from voicekiln.audio.types import Audio
from voicekiln.contract.settings import TrainingSettings, overridden
from voicekiln.dataset.clips import Clip
from voicekiln.progress import SILENT, Progress
from voicekiln.project.project import Project

if TYPE_CHECKING:
    from voicekiln.contract.task import Task
    from voicekiln.tokenizers.cache import Example, Tokenizer

Settings = TypeVar("Settings", bound=TrainingSettings)

Weights = Mapping[str, Path]  # stage -> a safetensors file of its learned tensors; a stage left out is the base's
COMPACT_SUFFIX = "-compact.onnx"  # of an exported file that can stand in for the main one
FITTED_PREFIX = "fitted."  # in such a file, of the tensors from `Task.fit_for_export`


@dataclass(frozen=True)
class ModelKind:
    """What a trained model takes and gives. Listening, scoring and exporting go by this, never by a recipe's name."""

    noun: str  # what a run makes
    verb: str  # on the button that tries it
    hub_task: str  # the Hugging Face Hub's pipeline tag
    measures: tuple[str, ...]  # keys of scoring's MEASURES; the first ranks the checkpoints
    longest_input_s: float | None = None  # of the recording that it takes; None if it takes text
    gives_sound: bool = True
    restores: bool = False  # its trial recordings are damaged first, and are scored as the mark to beat

    @property
    def takes_text(self) -> bool:
        return self.longest_input_s is None


_OF_A_VOICE = ("likeness", "wer", "quality", "mel_distance")

SPEAKS = ModelKind("voice", "Speak", "text-to-speech", _OF_A_VOICE)
RESPEAKS = ModelKind("voice", "Re-speak", "audio-to-audio", _OF_A_VOICE, longest_input_s=120)
CLEANS = ModelKind("enhancer", "Clean up", "audio-to-audio", ("si_sdr", "wer", "quality"), 30 * 60, restores=True)
ENCODES = ModelKind("encoder", "Analyse", "feature-extraction", (), longest_input_s=30, gives_sound=False)


@dataclass(frozen=True)
class SynthesisOptions:
    """How to say a text or a recording. A recipe ignores what it has no means for."""

    speed: float = 1.0
    variation: float = 1.0  # times the model's usual randomness
    seed: int | None = None
    options: Mapping[str, Any] = field(default_factory=dict)  # the recipe's own, checked by its `speech_options`
    prompt: Audio | None = None  # a voice to imitate, at any rate; without it, the run's own speaker
    progress: Progress = SILENT  # for a long recording


@dataclass(frozen=True)
class Analysis:
    """What a model that makes no sound finds in a recording."""

    facts: dict[str, str]
    picture: list[list[float]]  # rows by frames, from 0 to 1
    frame_s: float
    rows: str  # what the picture's rows are
    explanation: str  # how to read both
    warning: str | None = None


class InferenceModel:
    """A loaded model. It has the one method that its recipe's `kind` calls for. Recordings come at any rate."""

    has_speed = True  # if not, its speech is stretched to the speed

    def speak(self, text: str, synthesis: SynthesisOptions) -> Audio:
        """SPEAKS: any length of text. Raises InputError if there is nothing in it that this voice can say."""
        raise NotImplementedError

    def convert(self, recording: Audio, synthesis: SynthesisOptions) -> Audio:
        """RESPEAKS or CLEANS. The second keeps the recording's timing to the sample."""
        raise NotImplementedError

    def analyse(self, recording: Audio) -> Analysis:
        """ENCODES."""
        raise NotImplementedError


@dataclass(frozen=True)
class Parent:
    """The run that `start_from` or `continue_from` names."""

    id: str
    settings: Any  # of the same recipe
    language: str
    folder: Path
    weights: Weights


class RunLookup(Protocol):
    """What a recipe may ask about the project's runs. Each call reads the disk, and may raise InputError."""

    def parent(self, name: str) -> Parent: ...

    def export_folder(self, run_id: str) -> Path | None: ...

    def lowest_loss_weights(self, run_id: str) -> Weights: ...


@dataclass(frozen=True)
class Context(Generic[Settings]):
    """The run, or the run-to-be, that a recipe is working for."""

    project: Project
    settings: Settings
    language: str
    clips: Sequence[Clip]
    folder: Path  # for small things that the run needs again; it travels with the project
    progress: Progress = SILENT
    device: str = "cpu"
    earlier: Weights = field(default_factory=dict)  # while a stage trains: those before it, at their lowest loss
    run_id: str | None = None  # None while tokenizing or estimating ahead of a run
    runs: RunLookup | None = None

    @property
    def parent(self) -> Parent | None:
        """Looked up only when asked for, since a finished run outlives its parent."""
        name = self.settings.continue_from or self.settings.start_from
        return self.runs.parent(name) if name and self.runs else None


@dataclass(frozen=True)
class Action:
    """Something a recipe can do with one clip and no training, offered as a button in the Tokenize tab."""

    label: str
    description: str
    run: Callable[[Context[Any], Clip], list[Path]]  # returns files under the project's exports/


class Recipe(ABC, Generic[Settings]):
    name: ClassVar[str]
    title: ClassVar[str]
    purpose: ClassVar[str]
    needs: ClassVar[str]  # data and hardware, in plain words
    priority: ClassVar[int] = 0  # Make my voice takes the highest that suits the language and fits in memory; never 0
    memory_gb: ClassVar[float] = 0  # the least that a computer should have for it
    gpu_gb: ClassVar[float] = 0  # of the GPU that a useful result takes; 0 if a CPU will do
    settings: type[Settings]
    speech_options: ClassVar[Any] = (
        None  # a pydantic type for `SynthesisOptions.options`, from which Listen makes its form
    )
    kind: ClassVar[ModelKind] = SPEAKS
    takes_prompt: ClassVar[bool] = False  # whether `SynthesisOptions.prompt` is offered
    needs_text: ClassVar[bool] = True  # if not, nothing is transcribed for it
    # Whose speech it learns from: one person's, several people's if the data names them, or anyone's.
    speakers: ClassVar[Literal["one", "named", "any"]] = "any"
    reads_any_script: ClassVar[bool] = False  # if not, words in a script that its language does not use are left out
    uses_espeak: ClassVar[bool] = False  # for --doctor
    exports_on_stop: ClassVar[bool] = False  # for an export that takes seconds, so that Stop leaves a voice
    starts_early: ClassVar[bool] = False  # its one stage makes a voice worth hearing from a few clips, in seconds
    teaches: ClassVar[bool] = False  # its voices are natural and clean enough for a small model to learn from
    exports_clips: ClassVar[bool] = False  # as a voice prompt or a dataset, so erasing a clip removes the export
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}  # a label -> settings that the Train tab can fill in
    preset_gpu_gb: ClassVar[Mapping[str, float]] = {}  # the presets that are offered only with a GPU this large
    has_online_suggestions: ClassVar[bool] = False
    actions: ClassVar[Mapping[str, Action]] = {}
    models: ClassVar[Sequence[str]] = ()  # default downloads, as "owner/repo" or "owner/repo/file"
    usage: ClassVar[str] = ""  # Markdown: how to use an export elsewhere; {file} stands for its name

    def stages(self, settings: Settings) -> list[str]:
        return ["main"]

    def teacher(self, settings: Settings) -> str | None:
        """The run whose speech it learns from, if it is a small copy of one."""
        return None

    def latest_is_closest(self, settings: Settings) -> bool:
        """More surely than the likeness score or the validation loss can rank its checkpoints."""
        return False

    def refuses(self, language: str) -> str | None:
        """Why it cannot be trained in this language, if it cannot."""
        return None

    def suits(self, language: str) -> bool:
        """Whether it may be chosen for a user who has named no recipe."""
        return not self.refuses(language)

    def suggestions(self, language: str) -> Mapping[str, Sequence[str]]:
        """By setting, such as `base`: values to choose from, though others may be typed. Quick, and offline."""
        return {}

    def fetch_suggestions(self) -> None:
        """Download whatever would add to `suggestions`, where `has_online_suggestions`."""
        raise NotImplementedError

    def with_preset(self, values: Mapping[str, Any], label: str) -> dict[str, Any]:
        """The values with this preset in place of whatever another one had set."""
        of_presets = {name for preset in self.presets.values() for name in preset}
        return overridden({name: values[name] for name in values if name not in of_presets}, self.presets[label])

    def trial_input(self, recording: Audio, number: int) -> Audio:
        """What a model that takes recordings is tried on, from a held-out one. Without torch, and repeatable."""
        return recording

    @abstractmethod
    def resolve_settings(self, context: Context[Settings]) -> Settings:
        """Resolve the automatic settings, such as the base. Idempotent."""

    def with_resolved_settings(self, context: Context[Settings]) -> Context[Settings]:
        return replace(context, settings=self.resolve_settings(context))

    @abstractmethod
    def tokenizer(self, context: Context[Settings]) -> "Tokenizer":
        """It should load its models only once a clip is not in the cache."""

    @abstractmethod
    def task(self, context: Context[Settings], stage: str, examples: Sequence["Example"]) -> "Task":
        """The untrained task. `examples` are the training ones, for prompts and statistics."""

    @abstractmethod
    def voice(self, context: Context[Settings], weights: Weights) -> InferenceModel:
        """The base with these weights, ready to speak."""

    @abstractmethod
    def export(self, context: Context[Settings], weights: Weights, folder: Path) -> list[Path]:
        """Write the voice into an empty folder and list what was written, the main file first."""

    @abstractmethod
    def load_export(self, context: Context[Settings], paths: Sequence[Path]) -> InferenceModel:
        """What `export` wrote, loaded the way that other programs would."""

    def load_accelerated(self, context: Context[Settings], paths: Sequence[Path]) -> InferenceModel:
        """The same for much speech: it may take seconds longer to load, and differ by rounding."""
        return self.load_export(context, paths)

    @abstractmethod
    def base_licence(self, context: Context[Settings]) -> str:
        """For the model card: the base's terms, or where to read them."""
