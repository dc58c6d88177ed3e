"""What the user sees of a stage: its curves, validations and samples. None of this may end a run."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import torch

from voicekiln.audio.encode import write_audio
from voicekiln.contract.task import GenerationEval, StepInfo
from voicekiln.errors import Stopped, is_disk_full
from voicekiln.files import fingerprint
from voicekiln.memory import release_memory
from voicekiln.progress import Progress
from voicekiln.runs.history import Sample, add_metrics, add_sample, overfitting_since
from voicekiln.runs.records import Run
from voicekiln.tokenizers.cache import Example
from voicekiln.training.clock import worked_seconds
from voicekiln.training.engine import Engine
from voicekiln.training.trackers import Trackers

WRITE_EVERY_S = 2.0
PART_LABELS = {"validation": "held-out clip", "subset": "training clip"}

log = logging.getLogger("voicekiln")


def measured_parts(engine: Engine) -> dict[str, Sequence[Example]]:
    """The held-out clips, and a few that are trained on."""
    training = engine.stage.training
    count = min(engine.settings.training_subset, len(training))
    subset = [training[index * len(training) // count] for index in range(count)]
    return {part: clips for part, clips in (("validation", engine.stage.validation), ("subset", subset)) if clips}


def measure(engine: Engine, step_info: StepInfo, micro_batch_size: int) -> dict[str, float]:
    return {
        f"{part}/{name}": value
        for part, examples in measured_parts(engine).items()
        for name, value in engine.evaluate(examples, step_info, micro_batch_size).items()
    }


@torch.no_grad()
def speak(engine: Engine) -> GenerationEval:
    """The same sentence with the same noise every time, so that only the weights differ."""
    examples = engine.stage.validation or engine.stage.training
    engine.task.eval()
    engine.seed("sample")
    sounds = engine.task.sample(min(examples, key=lambda each: abs(each.clip.seconds - 4)), engine.settings.sample_text)
    metrics: dict[str, float] = {}
    for part, clips in measured_parts(engine).items():
        trial = engine.task.evaluate_generation(clips)
        sounds |= {f"{PART_LABELS[part]}, {label}": audio for label, audio in trial.sounds.items()}
        metrics |= {f"{part}/{name}": value for name, value in trial.metrics.items()}
    return GenerationEval(sounds, metrics)


class Monitor:
    def __init__(self, run: Run, engine: Engine, progress: Progress) -> None:
        self._run = run
        self._engine = engine
        self._stage = engine.stage.name
        self._progress = progress
        self._rows: list[tuple[str, str, int, float]] = []
        self._written_at = 0.0
        self.sampling_seconds = 0.0
        self._trackers: Trackers | None = None
        with self._surviving("Starting the trackers"):
            self._trackers = Trackers(run, self._stage, engine.settings, progress)

    @property
    def write_due(self) -> bool:
        return time.monotonic() - self._written_at >= WRITE_EVERY_S

    def record(self, step: int, values: Mapping[str, float]) -> None:
        self._rows += [(self._stage, name, step, value) for name, value in values.items()]
        if self._trackers:
            with self._surviving("Writing to the trackers"):
                self._trackers.log(step, values)

    def write(self, **run_columns: object) -> None:
        add_metrics(self._run, self._rows, **run_columns)
        self._rows, self._written_at = [], time.monotonic()

    def validate(self, step_info: StepInfo, micro_batch_size: int) -> float | None:
        """The held-out loss, if there are such clips and it could be measured."""
        values: dict[str, float] = {}
        with self._surviving("Validation"):
            values = measure(self._engine, step_info, micro_batch_size)
            for concern in self._engine.task.concerns(values):
                self._progress.note(concern, warning=True)
        self.record(step_info.step, values)
        self.write()
        if self._trackers and self._engine.settings.histograms:
            with self._surviving("Writing to the trackers"):
                self._trackers.log_histograms(step_info.step, self._engine.task)
        if "validation/loss" in values:
            log.info("%s step %d: validation loss %.4g", self._stage, step_info.step, values["validation/loss"])
        return values.get("validation/loss")

    def fit_for_export(self, step_info: StepInfo) -> dict[str, torch.Tensor]:
        with self._surviving("Fitting the export to the recordings"):
            return self._engine.fit_for_export(step_info)
        return {}

    def sample(self, step: int) -> None:
        began = worked_seconds()
        with self._surviving("Making a sample"):
            made = speak(self._engine)
            if made.metrics:
                self.record(step, made.metrics)
                self.write()
            for label, audio in made.sounds.items():
                path = self._run.folder / "samples" / f"{self._stage}-{step}-{fingerprint(label)[:6]}.wav"
                write_audio(path, *audio)
                add_sample(self._run, Sample(self._stage, step, label, self._run.project.relative(path)))
        self.sampling_seconds += worked_seconds() - began

    def close(self) -> None:
        if self._trackers:
            with self._surviving("Closing the trackers"):
                self._trackers.close()

    def report_overfitting(self, *, final: bool) -> None:
        """Only the last validation can warrant a warning: before that, the loss may yet fall again."""
        if (lowest := overfitting_since(self._run, self._stage)) is None:
            return
        where = f"step {lowest}" + (f" of the {self._stage} stage" if len(self._run.stages()) > 1 else "")
        if final:
            self._progress.note(
                f"The loss on held-out clips was lowest at {where} and has risen since: the model is overfitting, or "
                "the learning rate is too high. That checkpoint is kept. More recordings would help more than "
                "more training.",
                warning=True,
            )
        else:
            self._progress.note(f"The loss on held-out clips rose after {where}. If it stays up, that is overfitting.")

    @contextmanager
    def _surviving(self, what: str) -> Iterator[None]:
        try:
            yield
        except Stopped:
            raise
        except Exception as error:
            if is_disk_full(error):
                raise
            log.warning("%s failed", what, exc_info=error)
            cause = f"{type(error).__name__}: {str(error)[:200]}"
            self._progress.note(f"{what} failed ({cause}). Training goes on.", warning=True)
            release_memory()
