import math
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from tests.recipes.piper.test_piper import QUICK, RECIPE, VITS, context_for, engine_for
from tests.support.training import last_weights, train_here
from voicekiln.contract.task import StepInfo
from voicekiln.errors import InputError
from voicekiln.recipes.finetune.room_model import RoomModel
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.decoder_losses import (
    Crops,
    SpectrogramDiscriminators,
    dynamics_loss,
    sound_losses,
    spectra_of,
)
from voicekiln.recipes.piper.decoder_task import EARLY_SHARE, LOSS_WEIGHTS
from voicekiln.recipes.piper.pitch import LatentPitchProbe, PitchHead, intonation_losses, merged_head
from voicekiln.recipes.piper.task import PRIOR_BIAS
from voicekiln.recipes.piper.vits import task as vits_task
from voicekiln.runs.history import curve

RATE = 22050


def buzz(hz, tilt=1.0, top_hz=10500):
    """One clip of one crop. Its harmonics fall as 1 / n ** tilt."""
    harmonics = torch.arange(1, top_hz // hz)[:, None]
    tones = (torch.cos(2 * torch.pi * hz * harmonics * torch.arange(8192) / RATE) / harmonics**tilt).sum(dim=0)
    return (0.05 * tones / tones.std())[None, None]


def hiss(level, seed):
    return level * torch.randn(1, 1, 8192, generator=torch.Generator().manual_seed(seed))


def losses(generated, real, *, of_base=None, noise=None, top_hz=RATE / 2):
    crops = Crops(
        generated,
        generated if of_base is None else of_base,
        real,
        None if noise is None else (generated, noise),
    )
    return sound_losses(spectra_of(crops, torch.tensor([top_hz]), RATE), RATE)


@pytest.mark.parametrize(
    ("changes", "resolved"),
    [
        ({}, ("decoder", "small", None)),
        ({"zero_stage": 1}, ("decoder", "none", None)),
        (VITS, ("vits", "none", 0.48)),
        ({"flow_share": 0.3}, ("vits", "none", 0.3)),
        ({"text_encoder": "trained"}, ("vits", "none", 0.48)),
        ({"discriminators": "piper"}, ("vits", "piper", 0.48)),
        ({"discriminators": "none"}, ("decoder", "none", None)),
    ],
)
def test_the_method_follows_the_other_settings(stocked_project, tiny_settings, changes, resolved):
    context = context_for(stocked_project, tiny_settings() | {"discriminators": "auto"} | changes)
    context = RECIPE.with_resolved_settings(context)
    assert (context.settings.method, context.settings.discriminators, context.settings.flow_share) == resolved
    assert RECIPE.resolve_settings(context) == context.settings


def test_a_setting_that_the_method_would_ignore_is_refused(stocked_project, tiny_settings):
    with pytest.raises(InputError, match="cannot use flow_share"):
        RECIPE.resolve_settings(context_for(stocked_project, tiny_settings() | {"method": "decoder", "flow_share": 1}))


def test_a_run_started_from_another_takes_its_method(stocked_project, tiny_settings):
    first = train_here(stocked_project, "piper", tiny_settings() | QUICK | VITS)
    second = train_here(stocked_project, "piper", tiny_settings() | QUICK | {"start_from": first.id})
    assert second.finished and second.settings.method == "vits"


@pytest.mark.parametrize("match_pitch", [True, False])
def test_the_export_has_the_tuned_decoder_pace_and_pitch(stocked_project, tiny_settings, monkeypatch, match_pitch):
    monkeypatch.setattr(
        "voicekiln.recipes.piper.pitch.LatentPitchProbe.log_pitch", lambda _, latent: 5 + latent[:, 0] / 100
    )
    monkeypatch.setattr(
        "voicekiln.recipes.piper.pitch.LatentPitchProbe.find_direction", lambda probe, *_: probe.direction.fill_(1)
    )
    changes = {"learning_rate": 0.01, "match_pitch": match_pitch, "preparation_steps": 13}  # a probe of its own
    run = train_here(stocked_project, "piper", tiny_settings() | QUICK | changes)
    exported = str(run.project.path(run.exports[0]))
    tuned, base = (Base.open(model).network().state_dict() for model in (exported, run.settings.base))
    changed = {name for name in base if not torch.equal(tuned[name], base[name])}
    assert {name.split(".")[0] for name in changed} == {"dec", "dp"} | ({"enc_p"} if match_pitch else set())
    assert [name for name in changed if name.startswith("dp.")] == ["dp.flows.0.m"]
    assert all(torch.equal(tuned[name], last_weights(run)[f"main/voice.{name}"]) for name in changed)


def test_the_voice_takes_a_share_of_the_early_decoders_change(stocked_project, tiny_settings):
    changes = {"learning_rate": 0.01, "averaging": 0}
    run = train_here(stocked_project, "piper", tiny_settings() | QUICK | changes)
    base, weights = Base.open(run.settings.base).network().state_dict(), last_weights(run)
    for name, share in (("dec.conv_pre.weight", EARLY_SHARE), ("dec.conv_post.weight", 1)):
        live = weights[f"main/network.{name}"]
        assert not torch.allclose(live, base[name])
        torch.testing.assert_close(weights[f"main/voice.{name}"], base[name].lerp(live, share))


def test_the_losses_are_the_same_in_any_batch(stocked_project, tiny_settings, monkeypatch):
    monkeypatch.setattr("voicekiln.recipes.piper.decoder_task.DURATION_IDS", 20)
    engine = engine_for(stocked_project, tiny_settings() | {"segments": 2})
    together, apart = (engine.evaluate(engine.stage.training, StepInfo(0, 0), size) for size in (11, 1))
    assert together == pytest.approx(apart, rel=1e-4, abs=1e-6)


def test_leaving_the_base_is_penalised_but_not_reported_as_a_higher_loss(stocked_project, tiny_settings, monkeypatch):
    engine = engine_for(stocked_project, tiny_settings())
    batch = engine.task.collate([engine.stage.training[0]], [np.random.default_rng(0)], StepInfo(0, 0))
    near = engine.task.eval()(batch, StepInfo(0, 0))
    monkeypatch.setitem(LOSS_WEIGHTS, "harmonics", 1e9)
    far = engine.task(batch, StepInfo(0, 0))
    assert far.objective > near.objective and far.metrics["loss"] == near.metrics["loss"]


@pytest.mark.parametrize("in_a_room", [False, True])
def test_octave_errors_in_noise_are_kept_out_of_the_melody(stocked_project, tiny_settings, in_a_room):
    engine = engine_for(stocked_project, tiny_settings() | {"remove_room": in_a_room})
    tokens = engine.stage.training[0].tokens()
    tokens["pitch"] = np.resize(np.float32([1, 0.5, 2, 1.5, 0.7]), len(tokens["pitch"])) * engine.task._usual_hz
    tokens["wanted_pitch"] = np.log(tokens["pitch"])
    batch = engine.task.collate([Mock(tokens=lambda: tokens)], [np.random.default_rng(0)], StepInfo(0, 0))
    assert batch["voiced"][0, :5].tolist() == ([1, 0, 0, 1, 1] if in_a_room else [1] * 5)


def test_every_phoneme_gets_a_frame_and_every_frame_a_latent(stocked_project, tiny_settings):
    context = context_for(stocked_project, tiny_settings())
    tokens = RECIPE.tokenizer(context).encode(context.clips[0])
    assert tokens["durations"].min() >= 1 and len(tokens["durations"]) == len(tokens["ids"])
    assert tokens["durations"].sum() == len(tokens["latent"]) == len(tokens["base_audio"]) // 256
    assert tokens["base_audio"].shape == tokens["audio"].shape
    assert np.array_equal(RECIPE.tokenizer(context).encode(context.clips[0])["latent"], tokens["latent"])


def test_another_pitch_costs_less_than_another_timbre():
    detuned, duller = (losses(generated, buzz(138)) for generated in (buzz(128), buzz(138, tilt=1.4)))
    assert all(detuned[name] < duller[name] / 10 for name in ("envelope", "peaks"))


def test_the_bases_harmonics_are_kept_whatever_the_timbre():
    base = buzz(138)
    brighter, hoarse = (losses(each, base, of_base=base) for each in (buzz(138, tilt=0.9), base + hiss(0.01, 0)))
    assert brighter["harmonics"] < hoarse["harmonics"] / 5


def test_above_a_recordings_bandwidth_the_target_is_the_base():
    full, narrow = buzz(138), buzz(138, top_hz=4000)
    kept, cut = (losses(each, narrow, of_base=full, top_hz=3700)["envelope"] for each in (full, narrow))
    assert kept < 0.02 and cut > 0.3
    assert losses(full, narrow, of_base=full)["envelope"] > 0.3  # without the bandwidth, it would learn to be muffled


def test_the_voice_gains_nothing_by_making_the_recordings_noise():
    speech = buzz(138, top_hz=3000) * (torch.arange(8192) < 4096)
    recorded = speech + hiss(0.01, 0)
    noise = RoomModel(RATE, None).background(recorded.numpy().ravel(), np.random.default_rng(0))
    noise = torch.from_numpy(noise)[None, None]
    voices = (speech, speech + hiss(0.01, 1))
    clean, noisy = (losses(each, recorded, noise=noise)["envelope"] for each in voices)
    assert clean < 0.7 * noisy  # the modelled noise is another draw than the recording's
    clean, noisy = (losses(each, recorded)["envelope"] for each in voices)
    assert noisy < clean / 2


def test_dropping_faint_sounds_costs_more_than_another_level_or_timbre():
    def fading(sound, to):
        return sound * torch.where(torch.arange(8192) < 4096, 1, to)

    def cost(generated):
        crops = Crops(generated, fading(buzz(138), 0.3), generated, None)
        return dynamics_loss(spectra_of(crops, torch.tensor([RATE / 2]), RATE), RATE)

    assert cost(fading(2 * buzz(138, tilt=0.9), 0.3)) < cost(fading(buzz(138), 0.01)) / 5


def test_a_whistle_is_penalised():
    speech = hiss(0.05, 0)
    whistling = speech + 0.03 * torch.sin(2 * torch.pi * 5512 * torch.arange(8192) / RATE)
    assert losses(whistling, speech)["tones"] > losses(speech, speech)["tones"] + 1


def test_neither_side_of_the_contest_trains_the_other():
    discriminators, generated = SpectrogramDiscriminators("small", RATE), buzz(138).requires_grad_()
    crops = Crops(generated, buzz(138), buzz(120), None)
    decoder_loss, discriminator_loss = discriminators.losses(spectra_of(crops, torch.tensor([9000]), RATE))
    discriminator_loss.backward()
    assert generated.grad is None
    discriminators.zero_grad()
    decoder_loss.backward()
    assert generated.grad.any() and all(parameter.grad is None for parameter in discriminators.parameters())


def test_the_pitch_head_merges_into_the_priors_mean_alone():
    head, projection, text = PitchHead(6, 0.3), torch.nn.Conv1d(6, 8, 1), torch.randn(1, 6, 5)
    torch.nn.init.normal_(head.weight)
    direction = torch.randn(4)
    merged = torch.nn.functional.conv1d(text, *head.merged_into(projection, direction))
    moved, deviation = (merged - projection(text)).chunk(2, dim=1)
    torch.testing.assert_close(moved, direction[:, None] * head(text))
    exported = torch.nn.Conv1d(6, 8, 1)
    exported.weight.data, exported.bias.data = head.merged_into(projection, direction)
    torch.testing.assert_close(merged_head(exported, projection, direction), (head.weight, head.bias))
    assert not deviation.any()


def test_melody_is_the_width_of_the_voiced_pitch_wherever_its_peaks_fall(monkeypatch):
    monkeypatch.setattr("voicekiln.recipes.piper.pitch.PROBE_WIDENING", 1)
    wanted = torch.tensor([[[5.0, 5.2, 0, 4.8, 5.4, 4.6]]])
    voiced = (wanted > 0).float()
    elsewhere = intonation_losses(torch.tensor([[[5.4, 4.6, 9, 5.0, 4.8, 5.2]]]) + math.log(2), wanted, voiced)
    flat = intonation_losses(torch.full_like(wanted, 5.0), wanted, voiced)
    assert elsewhere["melody"] == pytest.approx(0, abs=1e-6) and flat["melody"] == pytest.approx(0.24, abs=1e-5)
    assert intonation_losses(wanted, wanted + 1, 0 * voiced) == {"pitch": 0, "melody": 0}


@pytest.mark.parametrize("method", ["decoder", "vits"])
def test_match_pitch_can_be_changed_for_a_continued_run(stocked_project, tiny_settings, method, monkeypatch):
    monkeypatch.setattr(vits_task, "PITCH_MEASUREMENT_STEPS", 1)
    monkeypatch.setattr(vits_task, "revised_gap", lambda *_: 0.3)  # a tiny base has no pitch to measure or to move
    monkeypatch.setattr(LatentPitchProbe, "find_direction", lambda self, *_: self.direction.fill_(0.1))
    monkeypatch.setattr(vits_task, "usual_pitch_hz", lambda _: 150)
    monkeypatch.setattr(PitchHead, "merged_into", lambda _, layer, way: (layer.weight, layer.bias + way.sum()))
    settings = tiny_settings() | QUICK | {"method": method, "averaging": 0, "preparation_steps": 13}
    runs = [train_here(stocked_project, "piper", settings | {"steps": 1, "match_pitch": False})]
    for steps, match_pitch in ((2, True), (3, False)):
        changes = {"steps": steps, "match_pitch": match_pitch, "continue_from": runs[-1].id}
        runs.append(train_here(stocked_project, "piper", changes))
    off, on, off_again = (last_weights(run)[f"main/voice.{PRIOR_BIAS}"] for run in runs)
    assert not torch.equal(on, off) and torch.equal(off_again, off)


def test_no_preset_changes_the_method(stocked_project, tiny_settings):
    for preset in RECIPE.presets.values():
        assert RECIPE.resolve_settings(context_for(stocked_project, tiny_settings() | preset)).method == "decoder"


def test_the_default_method_learns(stocked_project, tiny_settings):
    def falls_by(learning_rate):
        settings = tiny_settings() | QUICK | {"steps": 8, "discriminators": "none", "learning_rate": learning_rate}
        settings["match_pitch"] = False  # whose first shift is measured, and needs no learning
        before, after = curve(train_here(stocked_project, "piper", settings), "main", "validation/loss")[1]
        return 1 - after / before

    assert falls_by(0.002) > 0.05 and falls_by(0) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("method", ["decoder", "vits"])
def test_validation_measures_the_weights_that_are_exported(stocked_project, tiny_settings, method):
    engine = engine_for(stocked_project, tiny_settings() | {"method": method})
    task = engine.task

    def loss_after_moving(*modules):
        for parameter in torch.nn.ModuleList(modules).parameters():
            parameter.data.add_(0.02)
        return engine.evaluate(engine.stage.training[:2], StepInfo(0, 0), 2)

    before = loss_after_moving()
    live = [task.network.dec, task.network.dp, task.pitch_head if method == "decoder" else task.network.flow]
    assert loss_after_moving(*live) == before
    assert loss_after_moving(task.ema_network.dec)["texture"] != before["texture"]


def test_the_default_method_imports_nothing_of_vits_training(stocked_project, tiny_settings, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("voicekiln.recipes.piper.")]:
        source = Path(sys.modules[name].__file__).read_text("utf-8")
        assert ".vits" in name or "\nfrom voicekiln.recipes.piper.vits" not in source
        if ".vits" in name:
            monkeypatch.setitem(sys.modules, name, None)  # so that importing it fails
    assert train_here(stocked_project, "piper", tiny_settings() | QUICK).finished
    with pytest.raises(ImportError):
        RECIPE.task(context_for(stocked_project, tiny_settings() | VITS), "main", [])
