"""The one training loop. It knows a task and a run's records, and no recipe."""

import logging
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from torch import Tensor

from voicekiln import wording
from voicekiln.contract.task import StepInfo
from voicekiln.devices import device_label, memory_in_use
from voicekiln.errors import InputError, Stopped
from voicekiln.progress import Progress
from voicekiln.runs.checkpoints import Checkpoint, TrainerState, checkpoint_at, prune
from voicekiln.runs.history import forget_after, take_requests
from voicekiln.runs.records import Run, get_run
from voicekiln.training import distributed
from voicekiln.training.batching import Batching
from voicekiln.training.cadence import Due, due, forecast, saving_seconds
from voicekiln.training.checkpoint_io import restore, save_checkpoint
from voicekiln.training.clock import worked_seconds
from voicekiln.training.deepspeed_engine import engine_for
from voicekiln.training.dry_run import check_disk, dry_run
from voicekiln.training.engine import Outcome
from voicekiln.training.monitor import Monitor
from voicekiln.training.schedules import learning_rate, most_steps, peak_rate, stage_budget
from voicekiln.training.stage import Stage

MOST_BAD_STEPS = 20
MOST_SAMPLING_SHARE = 0.1
READ_REQUESTS_EVERY_S = 0.5
DIVERGED = (
    "Training has diverged: the loss is no longer a finite number. The checkpoints saved before that are sound. "
    'Start again, or continue from one of them, with a lower learning_rate, or with precision "fp32".'
)
NEVER_FINITE = (
    "Training has diverged from its first step, before the learning rate could matter. The base's file may be "
    'damaged: fetch it again or choose another. Or the precision is too low: set it to "fp32".'
)

log = logging.getLogger("voicekiln")


@dataclass(frozen=True)
class StageOffset:
    """The steps and time that the run's earlier stages took."""

    index: int
    stages: int
    earlier_steps: int
    earlier_seconds: float


class Loop:
    def __init__(self, run: Run, stage: Stage, offset: StageOffset, progress: Progress) -> None:
        self.run, self.stage, self.offset, self.progress = run, stage, offset, progress
        self.settings = stage.settings
        self.engine = engine_for(stage, progress)  # first here, so that the others find the base ready
        distributed.broadcast_command("build", stage)
        self.batching = Batching([example.clip for example in stage.training], self.settings, distributed.world_size())
        budget = stage_budget(
            self.settings, self.batching.steps_per_epoch, offset.earlier_seconds, offset.stages - offset.index
        )
        cap = most_steps(self.settings, self.engine.task.useful_clips(), distributed.world_size())
        self.budget = replace(budget, most_steps=cap)
        self.state = TrainerState()
        self._expected_seconds = 0.0
        self._requests_read_at = 0.0

    def train(self, checkpoint: Checkpoint | None, start: Path | None, *, until_saved: bool = False) -> TrainerState:
        """To the end of the budget, from the checkpoint or else from the weights of `start` or the base."""
        forget_after(self.run, self.stage.name, checkpoint.step if checkpoint else -1)
        self.monitor = Monitor(self.run, self.engine, self.progress)
        try:
            if checkpoint:
                restore(self.engine, checkpoint, None, self.progress)
                self.state = checkpoint.trainer_state()
                if (rate := self.state.peak_rate) is not None:
                    self.progress.note(f"The peak learning rate is still {rate:g}, as it was changed while training.")
                self._start_clock()
            else:
                self._open(start)
            while not self.state.done and not (until_saved and self._saved_at):
                self._advance()
        finally:
            self.monitor.close()
        return self.state

    @property
    def _step_info(self) -> StepInfo:
        return StepInfo(self.state.step, self.budget.fraction(self.state))

    def _open(self, start: Path | None) -> None:
        """Choose a batch that fits, say what the stage will take, and measure the voice as it is before."""
        settings, state = self.settings, self.state
        measured = dry_run(self.engine, self.batching, self.progress)
        stages_left = self.offset.stages - self.offset.index
        check_disk(self.run.project, forecast(settings, self.budget, measured).disk_bytes * stages_left)
        restore(self.engine, None, start, self.progress)
        self._use_micro_batch_size(measured.micro_batch_size)

        self._start_clock()
        self.progress.update("Measuring where training starts from")
        self.monitor.validate(self._step_info, state.micro_batch_size)
        validation_s = self._elapsed()
        if settings.sample_every != 0:
            self.monitor.sample(0)
        state.seconds = self._elapsed()
        state.closing_seconds = state.seconds + saving_seconds(measured)

        expected = forecast(settings, self.budget, measured, validation_s, state.seconds - validation_s)
        self._expected_seconds = expected.seconds
        plan = get_run(self.run.project, self.run.id).plan | {self.stage.name: expected.to_json()}
        self.monitor.write(plan=plan, **self._run_columns())
        self.progress.note(
            f"{self._title} will take about {wording.duration(expected.seconds)} for "
            f"{wording.count(expected.steps, 'step')} on the {device_label(self.stage.device)}, "
            f"with {wording.size(expected.memory_bytes)} of memory and {wording.size(expected.disk_bytes)} of disk."
        )

    def _advance(self) -> None:
        state, before = self.state, self._step_info.fraction
        self._update()
        state.seconds = self._elapsed()
        step_info = self._step_info
        planned = due(self.settings, state.step, before, step_info.fraction, state.seconds, self._saved_at)
        asked = self._read_requests()
        state.done = step_info.fraction >= 1
        if state.step == self.budget.most_steps:
            self.progress.note(f"{self._title} ends early: more steps on these recordings would gain little.")
        stopping = self.progress.stop_requested()
        if stopping and self.settings.patience is None:  # a system that is shutting down allows only seconds
            planned = Due(validation=False, sample=False, save=False)

        loss = None
        doubtful = stopping and state.bad_steps > 0
        if planned.validation or planned.save or asked.validation or asked.save or state.done or doubtful:
            loss = self.monitor.validate(step_info, state.micro_batch_size)
        improved = planned.validation and self._stop_early_unless_improved(loss)
        if loss is not None:
            self.monitor.report_overfitting(final=state.done)
        step_info = replace(step_info, fraction=1.0) if state.done else step_info
        if planned.save or asked.save or improved or state.done or stopping:
            if stopping:
                self._save(loss, {})  # at once, as the fit takes longer than a system that is shutting down allows
            if (fitted := self.monitor.fit_for_export(step_info)) or not stopping:
                self._save(loss, fitted)
        last_sample = state.done and self.settings.sample_every != 0
        if asked.sample or (not stopping and (last_sample or (planned.sample and self._can_afford_a_sample()))):
            self.monitor.fit_for_export(step_info)
            self.monitor.sample(state.step)
        if stopping:
            raise Stopped
        if self.monitor.write_due:
            self.monitor.write(**self._run_columns())
            left = self._seconds_left()
            suffix = "" if left is None else f", about {wording.duration(left)} left"
            self.progress.show(f"{self._title}: step {state.step:,}{suffix}", self._run_fraction(), 1)

    def _update(self) -> None:
        state, step_info = self.state, self._step_info
        peak = peak_rate(self.settings, distributed.world_size()) if state.peak_rate is None else state.peak_rate
        lr = learning_rate(self.settings, peak, step_info.step, step_info.fraction)
        indexes = self.batching.at(step_info.step)
        began = worked_seconds()
        outcome: Outcome = self.engine.call_on_all_ranks("update", indexes, step_info, lr, state.micro_batch_size)
        seconds = worked_seconds() - began
        state.step += 1
        self._use_micro_batch_size(outcome.micro_batch_size)

        single = len(outcome.gradient_norms) == 1
        system = {
            "gradient_norm" if single else f"gradient_norm_{n}": norm for n, norm in outcome.gradient_norms.items()
        }
        system |= {
            "learning_rate": lr,
            "seconds_per_step": seconds,
            "audio_per_second": sum(self.stage.training[index].clip.seconds for index in indexes) / seconds,
            "memory_mb": memory_in_use(self.engine.device) / 1e6,
        }
        values = {f"train/{name}": value for name, value in outcome.metrics.items()}
        self.monitor.record(state.step, values | {f"system/{name}": value for name, value in system.items()})

        state.bad_steps = 0 if outcome.applied else state.bad_steps + 1
        if not outcome.applied:
            state.skipped_steps += 1
            log.warning("Step %d was skipped", state.step)
            self.progress.note("A step whose loss or gradient was not finite was skipped.", warning=True)
        if state.bad_steps >= MOST_BAD_STEPS:
            self.monitor.write(**self._run_columns())
            raise self._divergence()

    def _divergence(self) -> InputError:
        return InputError(NEVER_FINITE if self.state.skipped_steps == self.state.step else DIVERGED)

    def _can_afford_a_sample(self) -> bool:
        """A large model speaks slowly, and its samples must not eat a budget in minutes."""
        if self.budget.seconds is None or self.settings.sample_every is not None:
            return True
        return self.monitor.sampling_seconds <= MOST_SAMPLING_SHARE * self.state.seconds

    def _use_micro_batch_size(self, size: int) -> None:
        if size < (self.state.micro_batch_size or self.settings.batch_size):
            self.progress.note(
                f"Memory is short, so clips now go {size} at a time, and more passes make up each update. "
                "It learns the same, more slowly."
            )
        self.state.micro_batch_size = size

    def _read_requests(self) -> Due:
        if time.monotonic() - self._requests_read_at < READ_REQUESTS_EVERY_S:
            return Due(validation=False, sample=False, save=False)
        self._requests_read_at = time.monotonic()
        requests = take_requests(self.run)
        if "learning_rate" in requests:
            self.state.peak_rate = requests["learning_rate"]
            self.progress.note(f"The peak learning rate is {self.state.peak_rate:g} from step {self.state.step}.")
            requests["save"] = None  # or an interruption would quietly undo the change
        return Due(validation="evaluate" in requests, sample="sample" in requests, save="save" in requests)

    def _stop_early_unless_improved(self, loss: float | None) -> bool:
        state, patience = self.state, self.settings.patience
        if patience is None or loss is None:
            return False
        if math.isfinite(loss) and (state.best_loss is None or loss < state.best_loss):
            state.best_loss, state.stale_validations = loss, 0
            return True
        state.stale_validations += 1
        if state.stale_validations >= patience and not state.done:
            state.done = True
            validations = wording.count(patience, "validation")
            self.progress.note(f"{self._title} ended early at step {state.step}: no improvement in {validations}.")
        return False

    def _save(self, loss: float | None, fitted: Mapping[str, Tensor]) -> None:
        state = self.state
        state.seconds = self._elapsed()
        self.monitor.write(**self._run_columns())  # first, so that a checkpoint never lacks the curve up to it
        if not self._is_sound(loss):
            if state.done:
                raise self._divergence()
            self.progress.note("A checkpoint was not saved, as the loss was not finite at the time.", warning=True)
            return
        checkpoint = checkpoint_at(self.run, self.stage.name, state.step)
        save_checkpoint(self.engine, checkpoint, replace(state), loss, fitted)
        prune(self.run, self.stage.name, self.settings.keep_last, self.settings.keep_milestones)
        self._saved_at = state.seconds
        log.info("Saved %s", checkpoint.name)

    def _is_sound(self, loss: float | None) -> bool:
        state = self.state
        if state.skipped_steps == state.step:
            return False
        working = state.bad_steps == 0 if loss is None else math.isfinite(loss)
        return working and all(tensor.isfinite().all() for tensor in self.engine.task.learned_tensors().values())

    def _start_clock(self) -> None:
        self._saved_at = self.state.seconds
        self._clock_zero = worked_seconds() - self.state.seconds
        self._pace_from = replace(self.state)

    def _elapsed(self) -> float:
        return worked_seconds() - self._clock_zero

    @property
    def _title(self) -> str:
        return "Training" if self.offset.stages == 1 else f"Training the {self.stage.name} stage"

    def _run_fraction(self) -> float:
        return (self.offset.index + (self.state.done or self._step_info.fraction)) / self.offset.stages

    def _seconds_left(self) -> float | None:
        """Of the whole run, taking the later stages to be as slow as this one."""
        state, since = self.state, self._pace_from
        later = self.offset.stages - self.offset.index - 1
        if self.budget.seconds is not None:
            return self.budget.seconds_left(state) + later * self.budget.seconds
        assert self.budget.steps is not None
        steps_left = self.budget.steps * (1 + later) - state.step
        if state.step - since.step < 10 and self._expected_seconds:
            return steps_left * self._expected_seconds / self.budget.steps
        if state.step == since.step:
            return None
        return steps_left * (state.seconds - since.seconds) / (state.step - since.step)

    def _run_columns(self) -> dict[str, object]:
        return {
            "stage": self.stage.name,
            "steps": self.offset.earlier_steps + self.state.step,
            "fraction": self._run_fraction(),
            "seconds_used": self.offset.earlier_seconds + self.state.seconds,
            "seconds_left": self._seconds_left(),
        }
