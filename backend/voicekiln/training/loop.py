"""The one training loop. It knows a task and a run's records, and no recipe."""

import logging
import math
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from voicekiln import wording
from voicekiln.contract.task import Moment
from voicekiln.devices import device_label, memory_in_use
from voicekiln.errors import InputError, Stopped
from voicekiln.progress import Progress
from voicekiln.runs.checkpoints import Checkpoint, Position, checkpoint_at, prune
from voicekiln.runs.history import forget_after, take_requests
from voicekiln.runs.records import Run, get_run
from voicekiln.training import distributed
from voicekiln.training.batching import Batching
from voicekiln.training.cadence import Due, due, forecast, saving_seconds
from voicekiln.training.checkpoint_io import restore, save_checkpoint
from voicekiln.training.deepspeed_engine import engine_for
from voicekiln.training.dry_run import check_disk, rehearse
from voicekiln.training.engine import Outcome
from voicekiln.training.monitor import Monitor
from voicekiln.training.schedules import learning_rate, peak_rate, stage_budget
from voicekiln.training.stage import Stage

MOST_BAD_STEPS = 20
MOST_SAMPLING_SHARE = 0.1
READ_REQUESTS_EVERY_S = 0.5
DIVERGED = (
    "Training has diverged: the loss is no longer a finite number. The checkpoints saved before that are sound. "
    'Start again, or continue from one of them, with a lower learning_rate, or with precision "fp32".'
)

log = logging.getLogger("voicekiln")


@dataclass(frozen=True)
class Standing:
    """Where a stage lies among the run's."""

    index: int
    stages: int
    earlier_steps: int
    earlier_seconds: float


class Loop:
    def __init__(self, run: Run, stage: Stage, standing: Standing, progress: Progress) -> None:
        self.run, self.stage, self.standing, self.progress = run, stage, standing, progress
        self.settings = stage.settings
        self.engine = engine_for(stage, progress)  # first here, so that the others find the base ready
        distributed.tell("build", stage)
        self.batching = Batching([example.clip for example in stage.training], self.settings, distributed.size())
        self.budget = stage_budget(
            self.settings, self.batching.steps_per_epoch, standing.earlier_seconds, standing.stages - standing.index
        )
        self.position = Position()
        self._expected_seconds = 0.0
        self._requests_read_at = 0.0

    def train(self, checkpoint: Checkpoint | None, start: Path | None) -> Position:
        """To the end of the budget, from the checkpoint or else from the weights of `start` or the base."""
        forget_after(self.run, self.stage.name, checkpoint.step if checkpoint else -1)
        self.monitor = Monitor(self.run, self.engine, self.progress)
        try:
            if checkpoint:
                restore(self.engine, checkpoint, None, self.progress)
                self.position = checkpoint.position()
                self._start_clock()
            else:
                self._open(start)
            while not self.position.done:
                self._advance()
        finally:
            self.monitor.close()
        return self.position

    @property
    def _moment(self) -> Moment:
        return Moment(self.position.step, self.budget.fraction(self.position))

    def _open(self, start: Path | None) -> None:
        """Choose a batch that fits, say what the stage will take, and measure the voice as it is before."""
        settings, position = self.settings, self.position
        rehearsal = rehearse(self.engine, self.batching, self.progress)
        stages_left = self.standing.stages - self.standing.index
        check_disk(self.run.project, forecast(settings, self.budget, rehearsal).disk_bytes * stages_left)
        restore(self.engine, None, start, self.progress)
        self._use_pass_size(rehearsal.pass_size)

        self._start_clock()
        self.progress.update("Measuring where training starts from")
        self.monitor.validate(self._moment, position.pass_size)
        validation_s = self._elapsed()
        if settings.sample_every != 0:
            self.monitor.sample(0)
        position.seconds = self._elapsed()
        position.closing_seconds = position.seconds + saving_seconds(rehearsal)

        expected = forecast(settings, self.budget, rehearsal, validation_s, position.seconds - validation_s)
        self._expected_seconds = expected.seconds
        plan = get_run(self.run.project, self.run.id).plan | {self.stage.name: asdict(expected)}
        self.monitor.write(plan=plan, **self._run_columns())
        self.progress.note(
            f"{self._title} will take about {wording.duration(expected.seconds)} for "
            f"{wording.count(expected.steps, 'step')} on the {device_label(self.stage.device)}, "
            f"with {wording.size(expected.memory_bytes)} of memory and {wording.size(expected.disk_bytes)} of disk."
        )

    def _advance(self) -> None:
        position, before = self.position, self._moment.fraction
        self._update()
        position.seconds = self._elapsed()
        moment = self._moment
        planned = due(self.settings, position.step, before, moment.fraction, position.seconds - self._saved_at)
        asked = self._read_requests()
        position.done = moment.fraction >= 1
        stopping = self.progress.stop_requested()
        if stopping and self.settings.patience is None:  # a system that is shutting down allows only seconds
            planned = Due(validation=False, sample=False, save=False)

        loss = None
        doubtful = stopping and position.bad_steps > 0
        if planned.validation or planned.save or asked.validation or asked.save or position.done or doubtful:
            loss = self.monitor.validate(moment, position.pass_size)
        improved = planned.validation and self._stop_early_unless_improved(loss)
        if loss is not None:
            self.monitor.report_overfitting(final=position.done)
        if planned.save or asked.save or improved or position.done or stopping:
            self._save(loss)
        last_sample = position.done and self.settings.sample_every != 0
        if asked.sample or (not stopping and (last_sample or (planned.sample and self._can_afford_a_sample()))):
            self.monitor.sample(position.step)
        if stopping:
            raise Stopped
        if self.monitor.write_due:
            self.monitor.write(**self._run_columns())
            left = self._seconds_left()
            suffix = "" if left is None else f", about {wording.duration(left)} left"
            self.progress.show(f"{self._title}: step {position.step:,}{suffix}", self._run_fraction(), 1)

    def _update(self) -> None:
        position, moment = self.position, self._moment
        peak = peak_rate(self.settings, distributed.size()) if position.peak_rate is None else position.peak_rate
        rate = learning_rate(self.settings, peak, moment.step, moment.fraction)
        indexes = self.batching.at(moment.step)
        began = time.perf_counter()
        outcome: Outcome = self.engine.together("update", indexes, moment, rate, position.pass_size)
        seconds = time.perf_counter() - began
        position.step += 1
        self._use_pass_size(outcome.pass_size)

        single = len(outcome.gradient_norms) == 1
        system = {
            "gradient_norm" if single else f"gradient_norm_{n}": norm for n, norm in outcome.gradient_norms.items()
        }
        system |= {
            "learning_rate": rate,
            "seconds_per_step": seconds,
            "audio_per_second": sum(self.stage.training[index].clip.seconds for index in indexes) / seconds,
            "memory_mb": memory_in_use(self.engine.device) / 1e6,
        }
        values = {f"train/{name}": value for name, value in outcome.metrics.items()}
        self.monitor.record(position.step, values | {f"system/{name}": value for name, value in system.items()})

        position.bad_steps = 0 if outcome.applied else position.bad_steps + 1
        if not outcome.applied:
            position.skipped_steps += 1
            log.warning("Step %d was skipped", position.step)
            self.progress.note("A step whose loss or gradient was not finite was skipped.", warning=True)
        if position.bad_steps >= MOST_BAD_STEPS:
            self.monitor.write(**self._run_columns())
            raise InputError(DIVERGED)

    def _can_afford_a_sample(self) -> bool:
        """A large model speaks slowly, and its samples must not eat a budget in minutes."""
        if self.budget.seconds is None or self.settings.sample_every is not None:
            return True
        return self.monitor.sampling_seconds <= MOST_SAMPLING_SHARE * self.position.seconds

    def _use_pass_size(self, size: int) -> None:
        if size < (self.position.pass_size or self.settings.batch_size):
            self.progress.note(
                f"Memory is short, so clips now go {size} at a time, and more passes make up each update. "
                "It learns the same, more slowly."
            )
        self.position.pass_size = size

    def _read_requests(self) -> Due:
        if time.monotonic() - self._requests_read_at < READ_REQUESTS_EVERY_S:
            return Due(validation=False, sample=False, save=False)
        self._requests_read_at = time.monotonic()
        requests = take_requests(self.run)
        if "learning_rate" in requests:
            self.position.peak_rate = requests["learning_rate"]
            self.progress.note(f"The peak learning rate is {self.position.peak_rate:g} from step {self.position.step}.")
            requests["save"] = None  # or an interruption would quietly undo the change
        return Due(validation="evaluate" in requests, sample="sample" in requests, save="save" in requests)

    def _stop_early_unless_improved(self, loss: float | None) -> bool:
        position, patience = self.position, self.settings.patience
        if patience is None or loss is None:
            return False
        if math.isfinite(loss) and (position.best_loss is None or loss < position.best_loss):
            position.best_loss, position.stale_validations = loss, 0
            return True
        position.stale_validations += 1
        if position.stale_validations >= patience and not position.done:
            position.done = True
            validations = wording.count(patience, "validation")
            self.progress.note(f"{self._title} ended early at step {position.step}: no improvement in {validations}.")
        return False

    def _save(self, loss: float | None) -> None:
        position = self.position
        position.seconds = self._elapsed()
        self.monitor.write(**self._run_columns())  # first, so that a checkpoint never lacks the curve up to it
        if not self._is_sound(loss):
            if position.done:
                raise InputError(DIVERGED)
            self.progress.note("A checkpoint was not saved, as the loss was not finite at the time.", warning=True)
            return
        checkpoint = checkpoint_at(self.run, self.stage.name, position.step)
        save_checkpoint(self.engine, checkpoint, replace(position), loss)
        prune(self.run, self.stage.name, self.settings.keep_last, self.settings.keep_milestones)
        self._saved_at = position.seconds
        log.info("Saved %s", checkpoint.name)

    def _is_sound(self, loss: float | None) -> bool:
        position = self.position
        if position.skipped_steps == position.step:
            return False
        working = position.bad_steps == 0 if loss is None else math.isfinite(loss)
        return working and all(tensor.isfinite().all() for tensor in self.engine.task.learned_tensors().values())

    def _start_clock(self) -> None:
        self._saved_at = self.position.seconds
        self._clock_zero = time.monotonic() - self.position.seconds
        self._pace_from = replace(self.position)

    def _elapsed(self) -> float:
        return time.monotonic() - self._clock_zero

    @property
    def _title(self) -> str:
        return "Training" if self.standing.stages == 1 else f"Training the {self.stage.name} stage"

    def _run_fraction(self) -> float:
        return (self.standing.index + (self.position.done or self._moment.fraction)) / self.standing.stages

    def _seconds_left(self) -> float | None:
        """Of the whole run, taking the later stages to be as slow as this one."""
        position, since = self.position, self._pace_from
        later = self.standing.stages - self.standing.index - 1
        if self.budget.seconds is not None:
            return max(0.0, self.budget.seconds * (1 + later) - position.seconds)
        assert self.budget.steps is not None
        steps_left = self.budget.steps * (1 + later) - position.step
        if position.step - since.step < 10 and self._expected_seconds:
            return steps_left * self._expected_seconds / self.budget.steps
        if position.step == since.step:
            return None
        return steps_left * (position.seconds - since.seconds) / (position.step - since.step)

    def _run_columns(self) -> dict[str, object]:
        return {
            "stage": self.stage.name,
            "steps": self.standing.earlier_steps + self.position.step,
            "fraction": self._run_fraction(),
            "seconds_used": self.standing.earlier_seconds + self.position.seconds,
            "seconds_left": self._seconds_left(),
        }
