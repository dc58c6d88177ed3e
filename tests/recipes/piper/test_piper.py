import json
import shutil
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from piper import PiperVoice, SynthesisConfig

from tests.recipes.piper.tiny import make_model, make_voice
from tests.support.training import NoteCollector, last_weights, train_here
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.contract.task import StepInfo
from voicekiln.dataset.clips import included_clips
from voicekiln.errors import InputError
from voicekiln.progress import SILENT
from voicekiln.recipes.piper import catalog
from voicekiln.recipes.piper.alignment import maximum_path
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.decoding import decode
from voicekiln.recipes.piper.recipe import PiperRecipe
from voicekiln.recipes.piper.task import PRIOR_BIAS
from voicekiln.recipes.piper.vits.discriminators import Discriminators
from voicekiln.recipes.piper.vits.losses import distances, duration_loss
from voicekiln.recipes.piper.wavenet import flow_forward, flow_reverse
from voicekiln.runs.plan import Request, plan_run
from voicekiln.tokenizers.cache import tokenize
from voicekiln.training.engine import Engine
from voicekiln.training.stage_data import TokenizedSplits

RECIPE = PiperRecipe()
VITS = {"method": "vits"}
QUICK = {"steps": 2, "sample_every": 0, "save_every": 9, "validate_every": 9}


def spoken_by_stock_piper(path, text="A sleepy fox, and 2 geese."):
    scales = SynthesisConfig(noise_scale=0, noise_w_scale=0, normalize_audio=False)
    return next(iter(PiperVoice.load(path).synthesize(text, scales))).audio_float_array


def engine_for(project, settings):
    plan = plan_run(project, Request("piper", settings))
    return Engine(TokenizedSplits.tokenized(RECIPE, plan.context(), plan.snapshot).stage("main", {}), SILENT)


def context_for(project, settings):
    return plan_run(project, Request("piper", settings)).context(NoteCollector())


@pytest.mark.parametrize(
    "base",
    [
        "tiny medium",
        "tiny high",
        *(pytest.param(name, marks=pytest.mark.slow) for name in (*catalog.ENGLISH_BASES, "en_GB-cori-high")),
    ],
)
def test_a_base_loaded_and_exported_untrained_speaks_the_same_samples(stocked_project, tiny_settings, tmp_path, base):
    from safetensors.torch import save_file

    if base == "tiny medium":
        base = tiny_settings()["base"]
    elif base == "tiny high":
        base = str(make_voice(tmp_path, "high", rate=16000))
    context = context_for(stocked_project, {"base": base, "preparation_steps": 1})
    task = RECIPE.task(context, "main", [])
    save_file({name: tensor.detach().clone() for name, tensor in task.learned_tensors().items()}, tmp_path / "weights")
    model, *_ = RECIPE.export(context, {"main": tmp_path / "weights"}, tmp_path)

    original = spoken_by_stock_piper(catalog.find_voice(base))
    assert np.abs(original).max() > 0.01
    np.testing.assert_array_equal(spoken_by_stock_piper(model), original)


@pytest.mark.parametrize("text_encoder", ["auto", "trained"])
def test_the_export_speaks_as_the_tuned_network_does(stocked_project, tiny_settings, text_encoder):
    changes = VITS | {"learning_rate": 0.01, "text_encoder": text_encoder}
    run = train_here(stocked_project, "piper", tiny_settings() | QUICK | changes)
    model = run.project.path(run.exports[0])
    config = json.loads(catalog.config_path(model).read_text())
    assert (model.name, config["dataset"], config["language"]["code"]) == ("en_US-ada-medium.onnx", "ada", "en_US")

    tuned, base = Base.open(str(model)).network().state_dict(), Base.open(run.settings.base).network()
    saved = {name.removeprefix("main/voice."): t for name, t in last_weights(run).items() if "/voice." in name}
    assert {name.split(".")[0] for name in saved} == {"dec", "dp", "flow", "enc_p"}
    assert any(".encoder." in name for name in saved) == (text_encoder == "trained")
    for name, tensor in base.state_dict().items():
        assert torch.equal(tuned[name], saved.get(name, tensor)), name
        assert name not in saved or name == PRIOR_BIAS or not torch.equal(saved[name], tensor), name


@pytest.mark.parametrize("text_encoder", ["frozen", "trained"])
def test_long_clips_train_on_a_window_the_same_in_any_batch(stocked_project, tiny_settings, monkeypatch, text_encoder):
    monkeypatch.setattr("voicekiln.recipes.piper.vits.task.WHOLE_FRAMES", 110)  # the clips have 94 to 142
    monkeypatch.setattr("voicekiln.recipes.piper.vits.task.WINDOW_FRAMES", 60)
    engine = engine_for(stocked_project, tiny_settings() | VITS | {"text_encoder": text_encoder})
    together, apart = (engine.evaluate(engine.stage.training, StepInfo(0, 0), size) for size in (11, 1))
    assert together == pytest.approx(apart, rel=1e-4)


def test_the_voice_keeps_its_share_of_each_parts_change(stocked_project, tiny_settings, monkeypatch):
    monkeypatch.setattr("voicekiln.recipes.piper.vits.task.FULL_DRIFT_STEPS", 0.5)  # a quarter of the 2 steps
    changes = {"learning_rate": 0.01, "averaging": 0, "flow_share": 0.25, "discriminators": "small"}
    run = train_here(stocked_project, "piper", tiny_settings() | QUICK | changes)
    base, saved = Base.open(run.settings.base).network().state_dict(), last_weights(run)
    for name, share in (("flow.flows.0.post.weight", 0.25), ("dec.conv_pre.weight", 0.5), ("dec.conv_post.weight", 1)):
        spoken, trained = (saved[f"main/{part}.{name}"] - base[name] for part in ("voice", "network"))
        assert trained.abs().max() > 1e-3
        torch.testing.assert_close(spoken, trained * share)


def test_a_pause_that_the_text_does_not_show_hardly_slows_the_words():
    def pull_towards_slower(pause_frames):
        slowing = torch.zeros((), requires_grad=True)
        network = SimpleNamespace(log_durations=lambda *_: torch.full((1, 1, 100), 2.7).log() + slowing)
        heard = torch.tensor([[[3.0] * 99 + [pause_frames]]])
        duration_loss(network, None, None, heard, torch.ones(1, 1, 100)).backward()
        return -slowing.grad.item()

    assert pull_towards_slower(100) == pytest.approx(pull_towards_slower(3), abs=0.02)
    assert pull_towards_slower(100) < 0  # the words are predicted a little too long


@pytest.mark.parametrize("frames", [1, 14, 17])
def test_the_quicker_flow_gives_pipers_own_values_and_gradients(frames):
    flow, latent = make_model().flow, torch.randn(2, 8, frames, requires_grad=True)
    mask = (torch.arange(frames) < torch.tensor([frames, frames // 2])[:, None, None]).float()
    results = [flow(latent * mask, mask), flow_forward(flow, latent * mask, mask)]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(each.square().sum(), [latent, *flow.parameters()]) for each in results]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("frames", [1, 14])
def test_the_quicker_flow_reverses_as_pipers_does(frames):
    flow, sample = make_model().flow, torch.randn(2, 8, frames)
    expected = flow(sample, torch.ones(2, 1, frames), reverse=True)
    torch.testing.assert_close(flow_reverse(flow, sample), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("quality", "frames"), [("medium", 1), ("medium", 9), ("high", 1), ("x_low", 4)])
def test_the_quicker_decoder_gives_pipers_own_values_and_gradients(quality, frames):
    decoder, latent = make_model(quality).dec.double(), torch.randn(2, 8, frames).double().requires_grad_()
    for module in decoder.modules():
        if hasattr(module, "weight_g"):
            torch.nn.utils.remove_weight_norm(module)
    results = [decoder(latent)[:, 0].float(), decode(decoder, latent)]
    torch.testing.assert_close(*results)
    gradients = [torch.autograd.grad(each.square().sum(), [latent, *decoder.parameters()]) for each in results]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)


def test_a_voice_slightly_out_of_tune_is_nearer_than_a_blur_of_the_right_one():
    time, draw = torch.arange(8192) / 22050, torch.Generator().manual_seed(0)

    def buzz(hz, breath):
        harmonics = torch.arange(1, 80)[:, None]
        tones = torch.cos(2 * torch.pi * hz * harmonics * time).sum(dim=0) / 79**0.5 * (1 - breath**2) ** 0.5
        return 0.05 * (tones + breath * torch.randn(8192, generator=draw) * 0.7)[None]

    detuned, blurred = (
        distances(generated, buzz(138, 0.1), 22050, torch.tensor(0.05)) for generated in (buzz(134, 0.1), buzz(138, 1))
    )
    assert detuned["texture"] < blurred["texture"] / 2


@pytest.mark.parametrize("kind", ["small", "large", pytest.param("piper", marks=pytest.mark.slow)])
def test_neither_side_of_the_contest_trains_the_other(kind):
    discriminators, generated = Discriminators(kind), torch.randn(2, 3072, requires_grad=True)
    decoder_loss, discriminator_loss = discriminators.losses(generated, torch.randn(2, 3072))
    discriminator_loss.backward()
    assert generated.grad is None
    discriminators.zero_grad()
    decoder_loss.backward()
    assert generated.grad.any() and all(parameter.grad is None for parameter in discriminators.parameters())


@pytest.mark.parametrize(("frames", "ids"), [(9, 4), (5, 5), (6, 1)])
def test_the_alignment_is_the_best_of_all(frames, ids):
    likelihood = np.random.default_rng(frames).normal(size=(frames, ids))
    paths = [np.searchsorted(cuts, range(frames), side="right") for cuts in combinations(range(1, frames), ids - 1)]
    assert maximum_path(likelihood).tolist() == max(paths, key=lambda p: likelihood[range(frames), p].sum()).tolist()


@pytest.mark.slow
def test_the_base_is_chosen_by_pitch_and_is_never_the_practice_voice(stocked_project):
    assert (
        RECIPE.resolve_settings(context_for(stocked_project, {})).base == "en_US-ljspeech-medium"
    )  # the clips hum at 175 Hz
    stocked_project.set_value("practice_voice", "en_US-ljspeech-medium")
    assert RECIPE.resolve_settings(context_for(stocked_project, {})).base == "en_US-john-medium"


def test_a_base_of_another_language_is_refused_unless_its_text_encoder_is_trained(
    stocked_project, tiny_settings, tmp_path, monkeypatch
):
    monkeypatch.setattr(catalog, "_published_if_reachable", lambda _: {})
    stocked_project.set_value("language", "de")
    with pytest.raises(InputError, match="does not speak German.*Leave base empty"):
        RECIPE.resolve_settings(context_for(stocked_project, tiny_settings()))
    monkeypatch.setattr(catalog, "published", lambda _: {})
    with pytest.raises(InputError, match="Piper has no voice in German"):
        RECIPE.resolve_settings(context_for(stocked_project, {}))
    context = context_for(stocked_project, tiny_settings() | {"text_encoder": "trained"})
    chosen = RECIPE.resolve_settings(context)
    assert (chosen.method, chosen.flow_share) == ("vits", 0.8)
    assert context.progress.heard('does not speak the language "de"')
    model, *_ = RECIPE.export(context, {}, tmp_path)
    assert model.name == "de_DE-ada-medium.onnx"
    assert PiperVoice.load(model).phonemize("ich")[0][-2:] == ["c", "\u0327"]  # ç, which English lacks
    stocked_project.set_value("language", "zz")
    with pytest.raises(InputError, match='cannot pronounce the language "zz"'):
        RECIPE.resolve_settings(context_for(stocked_project, tiny_settings()))


def test_clips_that_cannot_be_used_are_explained(stocked_project, tiny_settings):
    texts = {"...": "nothing to pronounce", "Привет, мир": "Cyrillic script", "many words " * 20: "too long to be said"}
    with stocked_project.connect() as db:
        for clip, text in zip(included_clips(stocked_project), texts, strict=False):
            db.execute("UPDATE clips SET text = ? WHERE id = ?", [text, clip.id])
    tokenizer = RECIPE.tokenizer(context_for(stocked_project, tiny_settings()))
    tokens = tokenize(stocked_project, tokenizer, included_clips(stocked_project), SILENT)
    assert len(tokens.examples) == 9
    assert [texts[clip.text] in reason for clip, reason in tokens.skipped] == [True] * 3


def test_any_length_of_text_is_spoken_in_phrases(stocked_project, tiny_settings):
    phrases = list(Base.open(tiny_settings()["base"]).phonemizer.phrases("on and on " * 300))
    assert max(map(len, phrases)) <= 300 and all(phrase[0] == " " for phrase in phrases[1:])
    voice = RECIPE.voice(context_for(stocked_project, tiny_settings()), {})
    slow, fast = (
        len(voice.speak("One. Two.", SynthesisOptions(speed=speed, variation=0)).samples) for speed in (0.5, 2)
    )
    assert slow > 2 * fast
    with pytest.raises(InputError, match="nothing in that text"):
        voice.speak(" ?! ", SynthesisOptions())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda model: model.write_bytes(model.read_bytes()[:5000]), "damaged or is not an ONNX file"),
        (lambda model: model.write_bytes(b""), "lacks the layers"),
        (lambda model: catalog.config_path(model).unlink(), "is missing. Put it beside"),
        (lambda model: catalog.config_path(model).write_text("[]"), "not a Piper voice's config"),
        (lambda model: model.unlink(), "does not exist"),
    ],
)
def test_a_bad_base_is_explained(tiny_settings, tmp_path, spoil, message):
    model = tmp_path / "voice.onnx"
    shutil.copy(tiny_settings()["base"], model)
    shutil.copy(tiny_settings()["base"] + ".json", catalog.config_path(model))
    spoil(model)
    with pytest.raises(InputError, match=message):
        Base.open(str(model)).network()
