import math

import numpy as np
import pytest
import torch
from transformers import AutoFeatureExtractor, AutoModel, Wav2Vec2Config, Wav2Vec2ForCTC, Wav2Vec2ForPreTraining

from tests.support.recordings import hum
from tests.support.training import NoteCollector, assert_same_weights, last_weights, train_here
from voicekiln.contract.registry import get_recipe
from voicekiln.errors import InputError
from voicekiln.progress import SILENT
from voicekiln.recipes.wav2vec2 import network, objective
from voicekiln.recipes.wav2vec2.settings import SHAPES, Wav2Vec2Settings
from voicekiln.runs.exports import CARD, export_folder, get_export
from voicekiln.runs.history import curve, metric_names
from voicekiln.runs.plan import Request, plan_run
from voicekiln.scoring.evaluate import score_run
from voicekiln.workflows.tokenize import tokenize_clips

SOUNDS = [hum(seconds, 120 * seconds, rate=network.RATE) for seconds in (1.0, 1.7)]
QUICK = {"steps": 2, "validate_every": 9, "save_every": 9}


def save_base(folder, kind):
    """With group norm, as the released Base models have. A recogniser's file lacks the mask vector too."""
    torch.manual_seed(0)
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    shape |= {"conv_dim": [16] * 3, "conv_stride": [20, 4, 4], "conv_kernel": [100, 4, 4], "num_conv_pos_embeddings": 8}
    kind(Wav2Vec2Config(**shape, mask_time_prob=0.05 * (kind is Wav2Vec2ForPreTraining))).save_pretrained(folder)
    return str(folder)


def batch_of(model, sounds, first_seed=0, multiple=1):
    rngs = [np.random.default_rng(first_seed + place) for place in range(len(sounds))]
    return objective.make_batch(model, sounds, rngs, multiple)


@pytest.fixture(params=["layer norm", "group norm"])
def model(request, tmp_path):
    torch.manual_seed(0)
    if request.param == "layer norm":
        return network.from_scratch(Wav2Vec2Settings(negatives=10)).eval()
    return network.load_folder(save_base(tmp_path, Wav2Vec2ForPreTraining), "it", mask_time_prob=0.65)[0]


def test_the_loss_is_that_of_transformers(model):
    batch = batch_of(model, SOUNDS[1:])
    ours = objective.losses_and_metrics(model.config, batch, objective.forward(model, batch))
    theirs = model(batch["samples"], None, batch["masked"], batch["distractors"])
    for name in ("contrastive_loss", "diversity_loss"):
        torch.testing.assert_close(ours[name], theirs[name] / batch["masked"].sum(), rtol=1e-4, atol=1e-5)


def test_padding_changes_nothing(model):
    alone, padded = (objective.forward(model, batch_of(model, sounds, 0, 16)) for sounds in (SOUNDS[:1], SOUNDS))
    assert (alone.contexts.shape[1], padded.contexts.shape[1]) == (64, 96)
    torch.testing.assert_close(alone.contexts[0, :49], padded.contexts[0, :49], rtol=0, atol=1e-4)
    assert torch.equal(alone.codes[0, :49], padded.codes[0, :49])


def test_masks_hide_half_and_distractors_are_other_masked_frames():
    draw = np.random.default_rng(0)
    assert np.mean([objective.sample_mask(500, 0.65, 10, draw).mean() for _ in range(50)]) == pytest.approx(
        0.49, abs=0.02
    )
    for frames, rate, span in [(24, 0.01, 25), (49, 0.01, 1), (49, 1, 1), (200, 0.65, 10)]:
        masked = objective.sample_mask(frames, rate, span, draw)
        chosen = objective.sample_distractors(masked, 20, draw)[masked]
        assert masked[chosen].all() and (chosen != np.flatnonzero(masked)[:, None]).all()


def test_no_gradient_is_computed_for_the_waveform(stocked_project, tiny_settings):
    """It rests on the feature encoder's private `_requires_grad`."""
    context = plan_run(stocked_project, Request("wav2vec2", tiny_settings("wav2vec2"))).context()
    task = get_recipe("wav2vec2").task(context, "main", [])
    encoder, needs_gradient = task.model.wav2vec2.feature_extractor.train(), []
    encoder.conv_layers[0].register_forward_pre_hook(lambda _, inputs: needs_gradient.append(inputs[0].requires_grad))
    assert encoder(torch.zeros(1, 4000)).requires_grad and needs_gradient == [False]


def test_a_collapsed_codebook_is_no_better_than_guessing_and_is_warned_of(stocked_project, tiny_settings, monkeypatch):
    def collapsed(settings, usual=network.from_scratch):
        made = usual(settings)
        torch.nn.init.zeros_(made.quantizer.weight_proj.weight)
        return made

    monkeypatch.setattr(network, "from_scratch", collapsed)
    settings = tiny_settings("wav2vec2") | QUICK | {"learning_rate": 0}
    run = train_here(stocked_project, "wav2vec2", settings, notes := NoteCollector())
    last = {name: curve(run, "main", f"validation/{name}")[1][-1] for name in ("contrastive_loss", "loss", "accuracy")}
    assert last["contrastive_loss"] == 0 and last["loss"] > math.log(11) and last["accuracy"] == pytest.approx(1 / 11)
    assert notes.notes.count(objective.COLLAPSED) >= 2 and get_export(run).check.warning == objective.COLLAPSED


def test_a_run_draws_its_curves_and_exports_a_transformers_folder(stocked_project, tiny_settings):
    settings = tiny_settings("wav2vec2") | QUICK | {"score": True}
    run = train_here(stocked_project, "wav2vec2", settings, notes := NoteCollector())
    wanted = ["contrastive_loss", "diversity_loss", "perplexity", "cosine_similarity", "temperature", "masked_share"]
    assert {"system/gradient_norm", *(f"train/{name}" for name in wanted)} <= set(metric_names(run, "main"))
    assert curve(run, "main", "train/temperature")[1] == pytest.approx([2, 1])
    assert run.scores == {} and not notes.heard("collapsed") and not notes.heard("could not be scored")
    with pytest.raises(InputError, match="no sound to score"):
        score_run(run, SILENT, "cpu")

    folder = export_folder(run)
    encoder, extractor = AutoModel.from_pretrained(folder), AutoFeatureExtractor.from_pretrained(folder)
    heard = extractor(SOUNDS[0], sampling_rate=16_000, return_tensors="pt")
    torch.testing.assert_close(heard.input_values[0], objective.standardised(SOUNDS[0]))
    assert encoder(**heard).last_hidden_state.shape == (1, 49, 128)
    assert torch.equal(encoder.masked_spec_embed, last_weights(run)["main/model.wav2vec2.masked_spec_embed"])
    card = (folder / CARD).read_text(encoding="utf-8")
    assert all(words in card for words in ["feature-extraction", "no sound to score", "Hidden moments recognised"])

    decoding = tiny_settings("soundstorm") | {"semantic_encoder": run.id, "semantic_layer": 2}
    assert tokenize_clips(stocked_project, SILENT, "soundstorm", decoding)["tokenized"] == 12

    checkpointed = train_here(stocked_project, "wav2vec2", settings | {"gradient_checkpointing": True})
    assert_same_weights(run, checkpointed, 1e-5)


def test_a_recogniser_as_base_says_what_starts_random_and_trains_that_first(stocked_project, tmp_path):
    settings = QUICK | {"base": save_base(tmp_path / "ctc", Wav2Vec2ForCTC), "batch_size": 2, "weight_decay": 0}
    before = Wav2Vec2ForCTC.from_pretrained(settings["base"]).state_dict()
    for share, moves in [(1, False), (0.1, True)]:
        run = train_here(stocked_project, "wav2vec2", settings | {"new_parts_first": share}, notes := NoteCollector())
        assert notes.heard("start random: the quantizer, the context's projection, the codes' projection, the mask")
        after = Wav2Vec2ForPreTraining.from_pretrained(export_folder(run)).state_dict()
        changed = [name for name in before if name in after and not torch.equal(before[name], after[name])]
        assert bool(changed) == moves and not any("feature_extractor" in name for name in changed)
    whole = settings | {"base": save_base(tmp_path / "whole", Wav2Vec2ForPreTraining)}
    run = train_here(stocked_project, "wav2vec2", whole, notes := NoteCollector())
    assert notes.heard("nothing starts random") and run.settings.learning_rate == 5e-5
    assert min(curve(run, "main", "train/masked_share")[1]) > 0.3  # the base's own rate would give a twentieth


def test_what_is_chosen_and_what_is_refused(stocked_project, tmp_path, monkeypatch):
    def refuse(*_):
        raise InputError("Could not download it.")

    recipe, plan = get_recipe("wav2vec2"), plan_run(stocked_project, Request("wav2vec2"))
    chosen = recipe.resolve_settings(plan.context(notes := NoteCollector()))
    assert (chosen.size, chosen.base, chosen.negatives) == ("tiny", None, 20) and notes.heard("Without a GPU")
    for fetch, base in [(lambda *_: None, "facebook/wav2vec2-base"), (refuse, "facebook/wav2vec2-base-960h")]:
        monkeypatch.setattr("voicekiln.recipes.wav2vec2.recipe.fetch_model", fetch)
        assert recipe.resolve_settings(plan.context(device="cuda")).base == base
    with pytest.raises(InputError, match="base and size"):
        plan_run(stocked_project, Request("wav2vec2", {"base": "x/y", "size": "tiny"}))
    with pytest.raises(InputError, match="not a wav2vec 2.0 model"):
        train_here(stocked_project, "wav2vec2", QUICK | {"base": str(tmp_path)})
    assert tokenize_clips(stocked_project, SILENT, "wav2vec2", {"min_clip_seconds": 1.32})["skipped"] == 5


@pytest.mark.parametrize(("size", "millions"), [*zip(SHAPES, [0.7, 13, 95, 317], strict=True)])
def test_every_size_has_its_weights_and_50_frames_a_second(size, millions):
    with torch.device("meta"):
        made = network.from_scratch(Wav2Vec2Settings(size=size))
        frames = made.wav2vec2.feature_extractor(torch.zeros(1, 32_000)).shape[-1]
    assert (frames, made.num_parameters() / 1e6) == (99, pytest.approx(millions, rel=0.1))
