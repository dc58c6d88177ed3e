import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch

from tests.recipes.kokoro.tiny import make_base
from tests.support.training import NoteCollector, go_on, last_weights, new_run, stop_after, train_here
from voicekiln import devices
from voicekiln.audio.distance import mel_distance_db, normalize_for_scoring
from voicekiln.audio.room import NO_ECHO_DB, Room
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.contract.registry import get_recipe
from voicekiln.contract.task import StepInfo
from voicekiln.dataset.checks import acoustics
from voicekiln.errors import InputError, Stopped
from voicekiln.progress import SILENT
from voicekiln.recipes.finetune import post_filter_fit
from voicekiln.recipes.kokoro import compact
from voicekiln.recipes.kokoro.base import Base
from voicekiln.recipes.kokoro.fusion import fuse_snakes
from voicekiln.recipes.kokoro.graph import GRAPH_GAIN, RATE, Graph
from voicekiln.recipes.kokoro.loading import load_network
from voicekiln.recipes.kokoro.phonemes import LANGUAGES, Phonemizer
from voicekiln.recipes.kokoro.snake import norm_snake
from voicekiln.recipes.kokoro.styles import neutral_voice
from voicekiln.recipes.kokoro.tokens import KokoroTokenizer
from voicekiln.recipes.kokoro.tuning import exported_share
from voicekiln.recipes.kokoro.voice import KokoroVoice, in_onnxruntime
from voicekiln.runs.checkpoints import list_checkpoints, weights_of
from voicekiln.runs.contexts import context_of
from voicekiln.runs.exports import get_export
from voicekiln.runs.history import curve
from voicekiln.runs.plan import Request, plan_run
from voicekiln.speaking.voices import sizes_of, voice_in_use
from voicekiln.tokenizers.cache import TextMismatch, Unusable, tokenize
from voicekiln.training import cadence, stage_data
from voicekiln.training.engine import Engine
from voicekiln.training.optimizers import build_optimizer, set_lr
from voicekiln.training.stage_data import TokenizedSplits
from voicekiln.workflows.tokenize import last_summary, stored_preview, tokenize_clips

RECIPE = get_recipe("kokoro")
QUICK = {"steps": 3, "sample_every": 0, "validate_every": 100, "save_every": 100, "learning_rate": 0.01}
IDS = np.array([0, 20, 31, 9, 40, 14, 4, 0])


def exported(run):
    return [run.project.path(path) for path in run.exports]


@pytest.mark.parametrize("result", ["tuned model", "voice file"])
def test_the_export_speaks_as_the_trained_network_does(stocked_project, tiny_settings, result, monkeypatch):
    monkeypatch.setattr(post_filter_fit, "FEWEST_FRAMES", 10)
    monkeypatch.setattr(post_filter_fit, "ROUGHER_BY", 9)
    run = train_here(stocked_project, "kokoro", tiny_settings("kokoro") | QUICK | {"result": result})
    context, paths = context_of(run), exported(run)
    assert (paths[0].suffix, paths[1].name) == (".onnx", "voices.bin")
    models = {size: voice.exported_files()[0] for size, voice in sizes_of(run).items()}
    assert models == {"Full": paths[0], "Compact": paths[0].with_stem(paths[0].stem + "-compact")}
    engine = Engine(TokenizedSplits.tokenized(RECIPE, context, run.snapshot()).stage("main", {}), SILENT)
    engine.load_weights(weights_of(run, "last")["main"])
    ids = engine.stage.validation[0].tokens()["ids"]
    refitted = engine.fit_for_export(StepInfo(run.steps, 1))
    assert [bool(each.any()) for each in refitted.values()] == [True] * (result == "tuned model")
    trained = engine.task.sample(engine.stage.validation[0], None)["speech"].samples * GRAPH_GAIN
    np.testing.assert_allclose(RECIPE.load_export(context, paths).synthesize(ids), trained, atol=0.01 * trained.max())
    for has_bf16 in (False, True):
        monkeypatch.setattr(devices, "cpu_has_bf16", lambda has=has_bf16: has)
        quick, exact = (load(context, paths).synthesize(ids) for load in (RECIPE.load_accelerated, RECIPE.load_export))
        assert np.array_equal(quick, exact) != has_bf16
        assert np.std(quick - exact) < 0.1 * np.std(exact)
    untrained = RECIPE.voice(context, {}).synthesize(ids)
    assert untrained.shape != trained.shape or np.abs(untrained - trained).max() > 0.1 * trained.max()

    unchanged = onnx.load(paths[0]).graph == onnx.load(Base(run.settings.base).model).graph
    assert unchanged == (result == "voice file")
    if unchanged:
        assert set(last_weights(run)) == {"main/style", "main/ema.style"}
        folder, voice = paths[0].parent, np.load(paths[1])["ax_ada"]
        assert voice.shape == (510, 1, 256)
        np.testing.assert_array_equal(np.load(folder / "ax_ada.npz")["ax_ada"], voice)
        np.testing.assert_array_equal(np.fromfile(folder / "ax_ada.bin", "<f4"), voice.ravel())
        np.testing.assert_array_equal(torch.load(folder / "ax_ada.pt", weights_only=True), voice)


@pytest.mark.parametrize(
    ("snr_db", "remove_room", "of_decoder"), [(50, True, 1), (15, True, 0.25), (15, False, 1)], ids=str
)
def test_the_export_takes_a_share_of_some_deltas(
    stocked_project, tiny_settings, monkeypatch, snr_db, remove_room, of_decoder
):
    monkeypatch.setattr(acoustics, "room_of_clips", lambda *_: Room(snr_db, NO_ECHO_DB, 8000))
    settings = tiny_settings("kokoro") | QUICK | {"ema_decay": 0, "remove_room": remove_room}
    weights = last_weights(train_here(stocked_project, "kokoro", settings))
    for ending, share in [
        ("decode.0/norm1/fc/Gemm:bias", of_decoder),
        ("decode.0/conv1/Conv:up", min(of_decoder, 0.6)),
        ("resblocks.0/adain1.0/fc/Gemm:bias", 0.6),
        ("F0.0/conv1/Conv:up", 0.7),
        ("F0.0/conv1/Conv:down", 1),
        ("conv_post/Conv:weight", 1),
    ]:
        live, ema = (weights[name] for name in sorted(weights) if name.endswith(ending))
        assert abs(live).max() > 0
        np.testing.assert_allclose(ema, share * live, rtol=0.01, atol=1e-6)


@pytest.mark.parametrize("snr_db", [50, 15])
def test_only_a_room_that_can_be_heard_is_added_to_the_voice(stocked_project, tiny_settings, monkeypatch, snr_db):
    monkeypatch.setattr(acoustics, "room_of_clips", lambda *_: Room(snr_db, NO_ECHO_DB, 8000))
    run = train_here(stocked_project, "kokoro", tiny_settings("kokoro") | QUICK | {"steps": 1, "post_filter": False})
    examples = TokenizedSplits.tokenized(RECIPE, context_of(run), run.snapshot()).training
    task = RECIPE.task(context_of(run), "main", examples)
    batch = task.collate(examples[:1], [np.random.default_rng(0)], StepInfo(0, 0))
    assert ("noise" in batch and batch["noise"].any()) == (snr_db == 15)


@pytest.mark.parametrize(("snr_db", "is_held"), [(50, False), (15, True)])
def test_in_a_room_the_output_layers_cannot_drift_far(stocked_project, tiny_settings, monkeypatch, snr_db, is_held):
    monkeypatch.setattr(acoustics, "room_of_clips", lambda *_: Room(snr_db, NO_ECHO_DB, 8000))
    plan = plan_run(stocked_project, Request("kokoro", tiny_settings("kokoro")))
    task = TokenizedSplits.tokenized(RECIPE, plan.context(), plan.snapshot).stage("main", {}).make_task(SILENT)
    optimizer = build_optimizer(task.optimizers()["model"], task.settings, torch.device("cpu"))
    set_lr(optimizer, 0.1)
    deltas = list(task.network.generator.post.deltas.values())
    for _ in range(20):  # a gradient that never changes is the worst case for Adam
        for delta in deltas:
            delta.grad = torch.ones_like(delta)
        optimizer.step()
    assert [bool(delta.abs().max() < 0.011) for delta in deltas] == [is_held, is_held]


def test_more_speech_earns_the_decoders_whole_lora():
    name = "/decoder/decoder/decode.0/conv1/Conv:up"
    assert [exported_share(name, minutes, masked=False) for minutes in (1, 3, 9)] == pytest.approx([0.6, 0.8, 1])


def test_little_speech_ends_a_budget_in_minutes_early_with_its_schedule_complete(stocked_project, tiny_settings):
    settings = tiny_settings("kokoro") | {
        "minutes": 60,
        "steps_for_one_minute": 6,
        "sample_every": 0,
        "post_filter": False,
    }
    run = train_here(stocked_project, "kokoro", settings, notes := NoteCollector())
    assert run.finished and run.steps == run.plan["main"]["steps"] == 6 and notes.heard("ends early")
    rates = curve(run, "main", "system/learning_rate")[1]
    assert rates[-1] < max(rates) / 2
    assert train_here(stocked_project, "kokoro", settings | {"minutes": None, "steps": 7}).steps == 7


def test_eight_times_the_speech_earns_twice_the_steps(stocked_project, tiny_settings, monkeypatch):
    monkeypatch.setattr("voicekiln.recipes.kokoro.task._trimmed_minutes", lambda _: 8)
    plan = plan_run(stocked_project, Request("kokoro", tiny_settings("kokoro")))
    assert RECIPE.task(plan.context(), "main", []).useful_clips() == pytest.approx(500)


def test_a_first_version_comes_before_most_clips_are_tokenized(stocked_project, tiny_settings, monkeypatch):
    settings = tiny_settings("kokoro") | {"minutes": 60, "steps_for_one_minute": 12, "sample_every": 0}
    run = new_run(stocked_project, "kokoro", settings | {"post_filter": False})
    clips = run.snapshot()
    monkeypatch.setattr(stage_data, "FIRST_SECONDS", sum(clip.seconds for clip in clips["train"]) / 4.5)
    monkeypatch.setattr(cadence, "FIRST_SAVE_S", 0)
    total, first = sum(map(len, clips.values())), len(clips["train"][::4] + clips["validation"])

    def tokenized():
        return len(list(stocked_project.path("tokens").glob("*/*.safetensors")))

    with pytest.raises(Stopped):
        go_on(run, NoteCollector(stop_when=lambda: tokenized() > first))
    assert tokenized() < total and get_export(run).voice == "run-001/main/step-1"
    assert (go_on(run).steps, tokenized()) == (12, total)

    shutil.rmtree(stocked_project.path("tokens"))
    whole = train_here(stocked_project, "kokoro", settings, notes := NoteCollector())
    assert (whole.clips, whole.resumed_from, notes.heard("Going on")) == (total, 0, False)
    assert curve(whole, "main", "train/loss")[0] == list(range(1, 13))


def test_wrong_texts_are_still_refused_after_a_first_version(stocked_project, tiny_settings, monkeypatch):
    settings = tiny_settings("kokoro") | {"minutes": 60, "sample_every": 0, "post_filter": False}
    run = new_run(stocked_project, "kokoro", settings | {"steps_for_one_minute": 3})
    clips, encode = run.snapshot(), KokoroTokenizer.encode
    monkeypatch.setattr(stage_data, "FIRST_SECONDS", sum(clip.seconds for clip in clips["train"]) / 4.5)
    monkeypatch.setattr(cadence, "FIRST_SAVE_S", 0)

    def only_the_sample_fits(tokenizer, clip):
        if clip not in clips["train"][::4] + clips["validation"]:
            raise TextMismatch("Wrong.")
        return encode(tokenizer, clip)

    monkeypatch.setattr(KokoroTokenizer, "encode", only_the_sample_fits)
    for _ in range(2):
        with pytest.raises(InputError, match="do not fit their sound"):
            go_on(run)
        assert len(list_checkpoints(run)) == 1


def test_tokens_are_the_same_on_several_threads(stocked_project, tiny_settings):
    plan, threads, made = (
        plan_run(stocked_project, Request("kokoro", tiny_settings("kokoro"))),
        torch.get_num_threads(),
        [],
    )
    tokenizer = RECIPE.tokenizer(RECIPE.with_resolved_settings(plan.context()))
    try:
        for cores in (1, 3):
            torch.set_num_threads(cores)
            tokens = tokenize(stocked_project, tokenizer, plan.snapshot["train"], SILENT)
            made.append([example.tokens() for example in tokens.examples])
            assert (tokens.newly_encoded, torch.get_num_threads()) == (len(plan.snapshot["train"]), cores)
            shutil.rmtree(stocked_project.path("tokens"))
    finally:
        torch.set_num_threads(threads)
    np.testing.assert_equal(*made)


def test_fusing_the_snakes_changes_no_sound(tiny_settings):
    base = Base(tiny_settings("kokoro")["base"])
    fuse_snakes(graph := Graph(base.model))
    fused = graph.serialized()
    onnx.checker.check_model(fused)
    before, after = (
        KokoroVoice(in_onnxruntime(model), neutral_voice("neutral_male"), base.vocabulary, "en").synthesize(IDS)
        for model in (base.model, fused)
    )
    np.testing.assert_allclose(after, before, atol=1e-3 * before.max())
    assert len(onnx.load_from_string(fused).graph.node) < len(onnx.load(base.model).graph.node)


def test_a_stopped_run_has_its_post_filter_and_a_run_without_one_can_be_built_on(
    stocked_project, tiny_settings, monkeypatch
):
    plain = tiny_settings("kokoro") | QUICK | {"steps": 1, "post_filter": False, "feature_model": None}
    parent = train_here(stocked_project, "kokoro", plain)
    assert "main/fitted.post_filter" not in last_weights(parent) and not curve(parent, "main", "train/features")[1]
    settings = tiny_settings("kokoro") | QUICK | {"start_from": parent.id, "post_filter": True}
    child = stop_after(new_run(stocked_project, "kokoro", settings), 1, monkeypatch)
    assert "main/fitted.post_filter" in last_weights(child) and curve(child, "main", "train/features")[1][0] > 0


def test_stop_leaves_an_export_which_the_finished_run_replaces(stocked_project, tiny_settings, monkeypatch):
    stopped = stop_after(new_run(stocked_project, "kokoro", tiny_settings("kokoro") | QUICK), 1, monkeypatch)
    assert not stopped.finished and voice_in_use(stocked_project).name == "run-001/export"
    assert RECIPE.load_export(context_of(stopped), exported(stopped)).synthesize(IDS).any()
    assert get_export(stopped).voice == "run-001/main/step-1"
    go_on(stopped, NoteCollector())
    assert voice_in_use(stocked_project).source == "run-001/main/step-3"


@pytest.mark.parametrize("in_16_bits", ["", "no node"])
def test_the_compact_copy_is_smaller_and_speaks_alike(tiny_settings, monkeypatch, in_16_bits):
    monkeypatch.setattr(compact, "SMALLEST", 64)
    base = Base(tiny_settings("kokoro")["base"])
    full = base.model.read_bytes()
    copy = compact.compacted(full, in_16_bits)
    onnx.checker.check_model(onnx.load_from_string(copy))
    sizes = [sum(each.ByteSize() for each in onnx.load_from_string(model).graph.initializer) for model in (full, copy)]
    assert sizes[1] < (0.5 if in_16_bits else 0.7) * sizes[0]
    wanted, heard = (
        KokoroVoice(in_onnxruntime(model), neutral_voice("neutral_male"), base.vocabulary, "en").synthesize(IDS)
        for model in (full, copy)
    )
    assert mel_distance_db(*(normalize_for_scoring(each, RATE) for each in (heard, wanted))) < 2


def test_validation_is_of_the_weights_that_are_exported(stocked_project, tiny_settings):
    plan = plan_run(stocked_project, Request("kokoro", tiny_settings("kokoro")))
    engine = Engine(TokenizedSplits.tokenized(RECIPE, plan.context(), plan.snapshot).stage("main", {}), SILENT)
    losses = []
    for changed in ([], [each for each in engine.task.parameters() if each.requires_grad], engine.task.ema):
        for parameter in changed:
            parameter.data += 0.1
        losses.append(engine.evaluate(engine.stage.validation, StepInfo(0, 0), 1)["loss"])
    assert losses[0] == losses[1] != losses[2]


def test_untrained_the_export_speaks_as_the_original(stocked_project, tiny_settings, tmp_path):
    context = RECIPE.with_resolved_settings(
        plan_run(stocked_project, Request("kokoro", tiny_settings("kokoro"))).context()
    )
    (tmp_path / "export").mkdir()
    voice = RECIPE.load_export(context, RECIPE.export(context, {}, tmp_path / "export"))
    np.testing.assert_array_equal(voice.synthesize(IDS), RECIPE.voice(context, {}).synthesize(IDS))
    slow, usual = (len(voice.speak("Mind the gap.", SynthesisOptions(speed=speed)).samples) for speed in (0.5, 1))
    assert slow > 1.5 * usual
    with pytest.raises(InputError, match="nothing in that text"):
        voice.speak("...", SynthesisOptions())
    with pytest.raises(InputError, match="Cyrillic script"):
        voice.speak("Осторожно, двери закрываются, следующая станция.", SynthesisOptions())
    plain, mixed = (voice.speak(text, SynthesisOptions()).samples for text in ("Mind the gap.", "Mind the да gap."))
    np.testing.assert_array_equal(plain, mixed)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.02)])
def test_the_fused_kernels_match_autograd(dtype, tolerance):
    torch.manual_seed(0)
    inputs = [(torch.randn(200, 19) * 3 + 1).to(dtype), torch.randn(19) * 3, torch.randn(19)]
    inputs, alpha, weights = [each.requires_grad_() for each in inputs], torch.rand(19) + 0.2, torch.randn(200, 19)
    results = []
    for fused in (True, False):
        out = norm_snake(*inputs, alpha, fused=fused)
        results.append([out, *torch.autograd.grad((out * weights).sum(), inputs)])
    for ours, theirs in zip(*results, strict=True):
        assert (ours.float() - theirs.float()).norm() < tolerance * theirs.float().norm()


def test_a_graph_that_computes_otherwise_is_refused(tmp_path):
    base = Base(str(make_base(tmp_path)))
    model = onnx.load(base.model)
    [node for node in model.graph.node if node.op_type == "Exp"][0].op_type = "Sigmoid"
    onnx.save(model, base.model)
    with pytest.raises(InputError, match="cannot read exactly"):
        load_network(base)
    base.model.write_bytes(b"not a model")
    with pytest.raises(InputError, match="damaged"):
        load_network(base)


def test_a_changed_base_is_noticed(stocked_project, tiny_settings, tmp_path):
    folder = shutil.copytree(tiny_settings("kokoro")["base"], tmp_path / "base")
    run = train_here(stocked_project, "kokoro", tiny_settings("kokoro") | QUICK | {"base": str(folder), "steps": 1})
    with (folder / "onnx/model.onnx").open("ab") as file:
        file.write(b"\x32\x01x")
    with pytest.raises(InputError, match="has changed since this run began"):
        RECIPE.voice(context_of(run), {})
    assert len(RECIPE.load_export(context_of(run), exported(run)).synthesize(IDS))


def test_it_starts_from_stock_voices_where_there_are_any_and_else_from_a_neutral_one(
    stocked_project, tiny_settings, tmp_path
):
    folder = shutil.copytree(tiny_settings("kokoro")["base"], tmp_path / "base")
    context = plan_run(
        stocked_project, Request("kokoro", tiny_settings("kokoro") | {"base": str(folder), "start_voice": None})
    ).context()
    assert RECIPE.resolve_settings(context).start_voice == "neutral_female"  # the clips are at 150 to 205 Hz
    (folder / "voices").mkdir()
    for number, name in enumerate(["af_alloy", "af_aoede", "af_bella", "af_heart"]):
        (neutral_voice("neutral_female") * (1 + number / 10)).tofile(folder / f"voices/{name}.bin")
    blend = RECIPE.resolve_settings(context).start_voice
    assert len(set(blend.split("+"))) == 3 and blend.startswith("af_")
    np.testing.assert_allclose(
        Base(str(folder)).voice("af_alloy+af_bella"), neutral_voice("neutral_female") * 1.1, 1e-5
    )
    with pytest.raises(InputError, match="start_voice cannot be"):
        Base(str(folder)).voice("../secret")


@pytest.mark.parametrize("language", [*LANGUAGES, "en_US", "pt_BR"])
def test_each_language_is_read(tiny_settings, language):
    assert len(Phonemizer(Base(tiny_settings("kokoro")["base"]).vocabulary, language).sentences("12? 45.")) == 2


@pytest.mark.parametrize(("language", "sound"), [("es", "θ"), ("es_MX", "s"), ("es_AR", "s")])
def test_spanish_has_its_regions_sounds(language, sound):
    assert Phonemizer({"θ": 1, "s": 2}, language).sentences("cielo") == [sound]


def test_another_language_is_sent_to_piper(stocked_project):
    stocked_project.set_value("language", "de")
    with pytest.raises(InputError, match="Choose the Piper recipe"):
        RECIPE.resolve_settings(plan_run(stocked_project, Request("kokoro")).context())


def test_a_transcript_in_another_script_points_to_the_projects_language(stocked_project, tiny_settings):
    plan = plan_run(stocked_project, Request("kokoro", tiny_settings("kokoro")))
    tokenizer = RECIPE.tokenizer(RECIPE.with_resolved_settings(plan.context()))
    with pytest.raises(Unusable, match="Cyrillic script.*project's language"):
        tokenizer.encode(replace(plan.snapshot["train"][0], text="Двери закрываются."))


def test_the_preview_has_durations_pitch_and_energy(stocked_project, tiny_settings):
    tokenize_clips(stocked_project, SILENT, "kokoro", tiny_settings("kokoro"))
    clip = plan_run(stocked_project, Request("kokoro")).snapshot["train"][0]
    preview = stored_preview(stocked_project, last_summary(stocked_project, "kokoro"), clip)
    overlay = preview["overlay"]
    assert "".join(phoneme for _, phoneme in overlay["marks"]) == preview["text"]["Phonemes"]
    assert np.all(np.diff([start for start, _ in overlay["marks"]]) > 0)
    pitch = np.array(overlay["curves"]["Pitch (Hz)"])
    assert np.median(pitch[pitch > 0]) == pytest.approx(150 + 5 * (clip.id - 1), rel=0.05)


def test_badly_aligned_clips_are_left_out_and_explained(stocked_project, tiny_settings):
    settings = tiny_settings("kokoro") | QUICK | {"max_alignment_distance": 0.01}
    with pytest.raises(InputError, match="could not be lined up with its text"):
        train_here(stocked_project, "kokoro", settings, NoteCollector())
