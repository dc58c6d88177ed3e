import math

import numpy as np
import pytest
import torch

from tests.recipes.piper.test_piper import QUICK, RECIPE, VITS, spoken_by_stock_piper
from tests.support.recordings import RATE, hum
from tests.support.training import train_here
from voicekiln.audio.pitch import median_pitch_hz, pitch_track_hz
from voicekiln.contract.task import StepInfo
from voicekiln.dataset.clip_audio import typical_recordings
from voicekiln.progress import SILENT
from voicekiln.recipes.piper.pitch import (
    HIGHEST_SHIFT,
    LatentPitchProbe,
    least_pitch_outliers,
)
from voicekiln.recipes.piper.task import PRIOR_BIAS
from voicekiln.recipes.piper.vits.task import SEMITONE, revised_gap, shift_for
from voicekiln.runs.plan import Request, plan_run
from voicekiln.training.stage_data import TokenizedSplits

CLIPS_HZ = 175  # about where the stocked project's clips hum


@pytest.mark.parametrize("hz", [85, 130, 240])
def test_pitch_is_measured(hz):
    assert median_pitch_hz([(hum(2, hz), RATE)]) == pytest.approx(hz, rel=0.04)


def test_the_track_follows_the_pitch_and_is_zero_in_silence_and_hiss():
    hiss = np.random.default_rng(0).normal(0, 0.1, RATE).astype(np.float32)
    sound = np.concatenate([hum(1, 100), np.zeros(RATE, np.float32), hiss, hum(1, 220)])
    low, silent, hissed, high = pitch_track_hz(sound, RATE, RATE // 50).reshape(4, 50)[:, 2:-2]
    assert (np.median(low[low > 0]), np.median(high[high > 0])) == pytest.approx((100, 220), rel=0.04)
    assert not silent.any() and not hissed.any()


@pytest.mark.parametrize("samples", [0, 255, 256, 1000])
def test_the_track_has_a_value_for_each_whole_frame(samples):
    assert pitch_track_hz(np.zeros(samples, np.float32), RATE, 256).tolist() == [0] * (samples // 256)


def test_a_squeal_is_passed_over_but_not_a_pause_or_a_misread_frame():
    pitch_hz = np.repeat([300.0, 0, 130, 130], 32)
    pitch_hz[70] = 260
    choices = [
        least_pitch_outliers(np.array(starts), 32, pitch_hz, 130) for starts in ([0, 96], [32, 96], [64, 96], [0, 16])
    ]
    assert choices == [96, 32, 64, 16]
    assert least_pitch_outliers(np.array([0, 96]), 32, pitch_hz, None) == 0


def test_the_direction_of_pitch_is_found_among_the_voiced_frames():
    draw, planted = torch.Generator().manual_seed(0), torch.tensor([2.0, 0, -1, 0])
    height = torch.randn(4000, generator=draw) * 0.12
    prior_sample = planted[:, None] * height + 0.2 * torch.randn(4, 4000, generator=draw) + 5
    pitch_hz = 120 * height.exp()
    pitch_hz[::3], prior_sample[:, ::3] = 0, 40
    pitch_probe = LatentPitchProbe(4)
    pitch_probe.find_direction(prior_sample, pitch_hz * 0)
    assert not pitch_probe.direction.any()
    pitch_probe.find_direction(prior_sample, pitch_hz)
    torch.testing.assert_close(pitch_probe.direction, planted, atol=0.12, rtol=0)


def test_a_voice_within_a_semitone_of_the_recordings_is_left_alone():
    gap, shifts = 0.0, []
    for num_measurements, measured_hz in enumerate([120, 116, 124, 119, 121] * 20, start=1):
        gap = revised_gap(gap, measured_hz, 124, num_measurements)
        shifts.append(shift_for(gap))
    assert gap == pytest.approx(math.log(124 / 120), abs=0.005)
    assert not any(shifts)
    assert [shift_for(each * SEMITONE) / SEMITONE for each in (-3, 3)] == pytest.approx([-2, 2])


@pytest.mark.parametrize(
    ("own_hz", "changes", "shift"),
    [
        (120, {}, math.log(CLIPS_HZ / 120) - SEMITONE),
        (230, {"text_encoder": "trained"}, math.log(CLIPS_HZ / 230) + SEMITONE),
        (70, {}, HIGHEST_SHIFT),
        (None, {}, 0),
        (120, {"match_pitch": False}, 0),
    ],
)
def test_only_the_voices_prior_is_moved_towards_the_recordings(stocked_project, tiny_settings, own_hz, changes, shift):
    plan = plan_run(stocked_project, Request("piper", tiny_settings() | VITS | changes))
    task = TokenizedSplits.tokenized(RECIPE, plan.context(), plan.snapshot).stage("main", {}).make_task(SILENT)
    task.pitch_probe.direction.fill_(1)
    before = task.network.get_parameter(PRIOR_BIAS).detach().clone()

    def moved():
        return (task.learned_tensors()[f"voice.{PRIOR_BIAS}"] - before).chunk(2)

    task._speak = lambda _: hum(1, own_hz * moved()[0].mean().exp().item()) if own_hz else np.zeros(RATE, np.float32)
    for step in range(100):
        task.after_update(StepInfo(step, 0))
    mean, log_deviation = moved()
    assert mean.tolist() == pytest.approx([shift] * len(mean), abs=0.06)  # the pitch of a hum is read to 4%
    assert not log_deviation.any() and torch.equal(task.network.get_parameter(PRIOR_BIAS), before)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["decoder", "vits"])
def test_a_real_base_is_exported_at_the_recordings_pitch(stocked_project, method):
    idle = {"base": "en_US-john-medium", "preparation_steps": 300, "learning_rate": 0, "batch_size": 1, "score": False}
    idle["method"] = method
    run = train_here(stocked_project, "piper", QUICK | idle | {"steps": 60, "save_every": 60, "validate_every": 60})
    text = "When the wind had died away, we rowed the long way round the island, and were home again by nine."
    spoken = median_pitch_hz([(spoken_by_stock_piper(run.project.path(run.exports[0]), text), 22050)])
    wanted = median_pitch_hz(typical_recordings(stocked_project, run.snapshot()["train"]))
    assert abs(12 * math.log2(spoken / wanted)) < 2  # the base is 7 semitones lower
