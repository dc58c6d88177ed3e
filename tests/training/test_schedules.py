from collections import Counter

import pytest

from voicekiln.contract.settings import TrainingSettings
from voicekiln.dataset.clips import Clip
from voicekiln.runs.checkpoints import TrainerState
from voicekiln.training.batching import Batching
from voicekiln.training.cadence import Due, due
from voicekiln.training.schedules import learning_rate, peak_rate, stage_budget


def rates(steps=110, **values):
    settings = TrainingSettings(**{"steps": steps, "warmup_steps": 10, "final_rate_share": 0} | values)
    return [learning_rate(settings, 1.0, step, step / steps) for step in range(steps)]


@pytest.mark.parametrize(
    ("schedule", "quarter", "three_quarters"),
    [
        ("linear", 0.75, 0.25),
        ("cosine", 0.8536, 0.1464),
        ("cosine_with_restarts", 0.5, 0.5),
        ("polynomial", 0.5625, 0.0625),
        ("constant", 1, 1),
        ("constant_with_warmup", 1, 1),
        ("hold_then_linear", 1, 0.5),
    ],
)
def test_schedules_fall_from_the_peak_after_warm_up(schedule, quarter, three_quarters):
    curve = rates(schedule=schedule)
    assert [curve[10], curve[35], curve[85]] == pytest.approx([1, quarter, three_quarters], abs=1e-4)
    assert curve[0] == pytest.approx(1 if schedule == "constant" else 0.1)


def test_warm_up_rises_from_its_start_and_is_cut_to_a_fifth_of_the_budget():
    assert rates(warmup_start=0.5)[4] == pytest.approx(0.75)
    assert rates(steps=10, warmup_steps=1000)[2] == pytest.approx(1)


def test_the_rate_ends_at_its_final_share():
    assert rates(schedule="linear", final_rate_share=0.1)[-1] == pytest.approx(0.109)


@pytest.mark.parametrize(("scaling", "expected"), [("no", 0.1), ("processes", 0.2), ("batch", 2.4)])
def test_the_rate_scales(scaling, expected):
    settings = TrainingSettings(learning_rate=0.1, batch_size=4, accumulation=3, scale_learning_rate=scaling)
    assert peak_rate(settings, processes=2) == pytest.approx(expected)


def test_minutes_are_shared_among_the_stages_that_are_left():
    budget = stage_budget(TrainingSettings(minutes=10), 50, seconds_used=180, stages_left=2)
    assert budget.fraction(TrainerState(seconds=100, closing_seconds=10)) == pytest.approx(0.5)
    assert stage_budget(TrainingSettings(epochs=3), 50, 0, 2).steps == 150


def test_a_long_run_saves_before_five_minutes_of_work_are_at_risk():
    settings = TrainingSettings(minutes=600)
    assert not due(settings, 100, 0.010, 0.011, seconds=220, saved_at=20).save
    assert due(settings, 100, 0.010, 0.011, seconds=300, saved_at=20).save


def test_a_first_version_is_saved_and_sampled_early_unless_one_is_near_anyway():
    ten, one = TrainingSettings(minutes=10), TrainingSettings(minutes=1)
    assert not due(ten, 20, 0.03, 0.032, seconds=19, saved_at=0).save
    assert due(ten, 21, 0.033, 0.035, seconds=21, saved_at=0) == Due(validation=False, sample=True, save=True)
    assert not due(one, 21, 0.34, 0.35, seconds=21, saved_at=0).save
    assert not due(TrainingSettings(steps=900), 21, 0.033, 0.035, seconds=21, saved_at=0).save


@pytest.mark.parametrize(("minutes", "saves"), [(0.5, 1), (1, 1), (3, 3), (10, 5)])
def test_saves_and_validations_do_not_use_up_a_short_budget(minutes, saves):
    settings = TrainingSettings(minutes=minutes)
    found = [due(settings, step, (step - 1) / 60, step / 60, seconds=1, saved_at=1) for step in range(1, 61)]
    assert (sum(each.save for each in found), sum(each.validation for each in found)) == (saves, 2 * saves)


CLIPS = [Clip(i, f"{i}.flac", "a", 1 + i * 37 % 100 / 10, speaker="rare" if i < 10 else "usual") for i in range(100)]


def epoch(number=0, **values):
    batching = Batching(CLIPS, TrainingSettings(batch_size=3, accumulation=2, **values), processes=1)
    return [batching.at(number * batching.steps_per_epoch + step) for step in range(batching.steps_per_epoch)]


def test_an_epoch_takes_each_clip_once_in_an_order_of_its_own():
    assert sorted(sum(epoch(), [])) == sorted(sum(epoch(1), [])) == list(range(100))
    assert epoch() == epoch() != epoch(1) != epoch(1, seed=1)


def test_buckets_save_padding():
    def padding(updates):
        return sum(
            max(CLIPS[i].seconds for i in update) - CLIPS[index].seconds for update in updates for index in update
        )

    assert padding(epoch()) < padding(epoch(bucket_by_length=False)) / 4


def test_speakers_can_be_drawn_equally():
    assert Counter(CLIPS[i].speaker for i in sum(epoch(balance_speakers=True), [])) == {"rare": 50, "usual": 50}
