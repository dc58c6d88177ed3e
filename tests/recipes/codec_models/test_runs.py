"""What VALL-E and SoundStorm have in common, through whole runs."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from transformers import EncodecConfig, EncodecModel

from tests.recipes.bark.tiny import fill_codebooks
from tests.recipes.codec_models.making import BRIEF, SOUND, batch_of, heard, task_of
from tests.support.recordings import RATE, hum
from tests.support.training import NoteCollector, assert_same_weights, train_here
from voicekiln.audio.types import Audio
from voicekiln.contract.registry import get_recipe
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import prepare
from voicekiln.errors import InputError
from voicekiln.progress import SILENT
from voicekiln.recipes.codec_models import initialization
from voicekiln.recipes.codec_models.export import BUNDLE, read_export
from voicekiln.recipes.soundstorm.network import SoundStorm
from voicekiln.recipes.soundstorm.settings import SoundStormSettings
from voicekiln.recipes.soundstorm.style import CHANNELS, QUERIES
from voicekiln.recipes.valle.network import Valle, collate_rows, row
from voicekiln.recipes.valle.settings import ValleSettings
from voicekiln.runs.contexts import context_of
from voicekiln.runs.exports import get_export
from voicekiln.runs.history import curve, samples
from voicekiln.runs.plan import Request, plan_run
from voicekiln.runs.storage import delete_run
from voicekiln.speaking.voices import NamedVoice, find_voice

both = pytest.mark.parametrize("recipe", ["valle", "soundstorm"])


def save_encodec(folder, seed):
    torch.manual_seed(seed)
    model = EncodecModel(EncodecConfig(hidden_size=8, num_filters=2, num_lstm_layers=1, target_bandwidths=[1.5, 6.0]))
    fill_codebooks(model.encoder, [layer.codebook for layer in model.quantizer.layers])
    model.save_pretrained(folder)
    return str(folder)


def other_project(library, recordings):
    """With other clips, which would give another fitted codec."""
    (recordings / "wavs" / "clip03.wav").unlink()
    prepare(project := library.create("bea"), [(recordings, ImportChoices())], SILENT)
    return project


@both
def test_a_run_is_heard_measured_exported_and_built_on(library, stocked_project, recordings, tiny_settings, recipe):
    settings = tiny_settings(recipe) | BRIEF
    run = train_here(stocked_project, recipe, settings | {"sample_every": 2, "training_subset": 1})
    for stage in run.stages():
        labels = {sample.label for sample in samples(run) if (sample.stage, sample.step) == (stage, 2)}
        kinds = ("generated", "prompt", "reference")
        assert labels >= {f"{part} clip, {kind}" for part in ("held-out", "training") for kind in kinds}
        for part in ("validation", "subset"):
            steps, distances = curve(run, stage, f"{part}/mel_distance")
            assert steps == [0, 2] and min(distances) > 1

    voice = NamedVoice(run, "export").load()
    exported = heard(recipe, voice)
    assert np.array_equal(exported, heard(recipe, find_voice(stocked_project, get_export(run).voice).load()))
    assert not np.array_equal(exported, heard(recipe, NamedVoice(run, "base").load()))
    assert not np.array_equal(exported, heard(recipe, voice, prompt=Audio(hum(2, 120), RATE)))
    with pytest.raises(InputError, match="silent or too short"):
        heard(recipe, voice, prompt=Audio(0 * SOUND.samples, RATE))

    base = shutil.copytree(stocked_project.path(run.exports[0]).parent, library.folder.parent / "base")
    values = BRIEF | {"score": False, "base": str(base), "learning_rate": 0, "batch_size": 2}
    later = train_here(other_project(library, recordings), recipe, values)
    assert_same_weights(run, later)
    assert later.settings.codec_codes == 16


def test_a_run_from_an_earlier_one_keeps_its_tokenizer_and_other_stage(stocked_project, tiny_settings):
    notes, values = NoteCollector(), BRIEF | {"score": False, "batch_size": 2}
    first = train_here(stocked_project, "valle", tiny_settings("valle") | BRIEF | {"stages": "nar"}, notes)
    assert notes.heard("no AR model") and notes.heard("expect babble")
    for against in ({"codec": "encodec"}, {"codec_codes": 32}, {"size": "small"}, {"text_units": "characters"}):
        with pytest.raises(InputError, match="fit no other tokenizer or size"):
            get_recipe("valle").resolve_settings(
                plan_run(stocked_project, Request("valle", {"start_from": first.id} | against)).context()
            )

    notes, before = (
        NoteCollector(),
        stocked_project.path(first.exports[0]).with_name("model-nar.safetensors").read_bytes(),
    )
    second = train_here(stocked_project, "valle", values | {"start_from": first.id, "stages": ["ar"], "seed": 3}, notes)
    assert notes.heard("As in run-001: codec fitted") and not notes.heard("There is no")
    assert stocked_project.path(second.exports[0]).with_name("model-nar.safetensors").read_bytes() == before
    delete_run(first)
    shutil.rmtree(stocked_project.path("tokens"))
    assert len(heard("valle", NamedVoice(second, "ar/step-2").load()))

    longer = train_here(stocked_project, "valle", {"continue_from": second.id, "steps": 3})
    assert (longer.resumed_from, longer.steps) == (2, 3)
    assert stocked_project.path(longer.exports[0]).with_name("model-nar.safetensors").read_bytes() == before


def test_tokens_or_weights_of_another_tokenizer_are_refused(stocked_project, tiny_settings):
    settings = tiny_settings("valle") | BRIEF | {"stages": "ar"}
    task, _ = task_of(stocked_project, "valle", settings, "ar")
    other, examples = task_of(stocked_project, "valle", settings | {"max_clip_seconds": 1.5}, "ar")
    with pytest.raises(InputError, match="another tokenizer"):
        batch_of(task, examples[:1])
    run = train_here(stocked_project, "valle", settings)
    shutil.copyfile(other.bundle.path, stocked_project.path(run.exports[0]).with_name(BUNDLE))
    with pytest.raises(InputError, match="is damaged"):
        NamedVoice(run, "export").load()
    with pytest.raises(InputError, match="another tokenizer"):  # as a base elsewhere, it has no recorded digests
        get_recipe("valle").load_export(context_of(run), [stocked_project.path(run.exports[0])])


@both
def test_encodec_trains_travels_with_the_export_and_cannot_be_swapped(stocked_project, tiny_settings, recipe, tmp_path):
    codec = {"codec": None, "encodec_model": save_encodec(tmp_path / "codec", seed=0), "max_clip_seconds": 1.25}
    run = train_here(stocked_project, recipe, tiny_settings(recipe) | BRIEF | codec)
    assert run.settings.codec == "encodec"
    save_encodec(tmp_path / "codec", seed=1)
    voice = NamedVoice(run, "export").load()
    assert voice.bundle.frame_rate == 75 and voice.bundle.codebooks.shape[:2] == (8, 1024)
    assert len(heard(recipe, voice)) % 320 == 0
    with pytest.raises(InputError, match="not the model that made this voice's tokens"):
        heard(recipe, NamedVoice(run, f"{run.stages()[-1]}/step-2").load())


def test_without_encodec_the_fitted_codec_is_announced_or_advised(stocked_project, monkeypatch):
    def offline(name, progress):
        raise InputError("no network")

    def chosen(**values):
        return (
            get_recipe("valle")
            .resolve_settings(plan_run(stocked_project, Request("valle", values)).context(notes))
            .codec
        )

    notes = NoteCollector()
    monkeypatch.setattr(initialization, "fetch_model", lambda name, progress: None)
    assert chosen() == "encodec" and not notes.heard("fidelity")
    monkeypatch.setattr(initialization, "fetch_model", offline)
    assert chosen() == "fitted" and notes.heard("lower fidelity")
    with pytest.raises(InputError, match='Set codec to "fitted"'):
        chosen(codec="encodec")


def test_a_damaged_or_foreign_export_gets_a_message(stocked_project, tiny_settings):
    run = train_here(stocked_project, "valle", tiny_settings("valle") | BRIEF | {"stages": "ar"})
    path = stocked_project.path(run.exports[0])
    config = json.loads(path.read_text())
    changes = [{key: value} for key in ("recipe", "format", "settings", "particulars") for value in (None, "x", [1])]
    changes += [{"format": 2}, {"settings": config["settings"] | {"encodec_model": "../../elsewhere"}}]
    changes += [{"particulars": {"prompts": prompts}} for prompts in (3, {"": ["1 2", "x"]}, {"": ["99"] * 3})]
    for change in changes:
        path.write_text(json.dumps(config | change))
        with pytest.raises(InputError):
            heard("valle", NamedVoice(run, "export").load())
    path.write_text(json.dumps(config), encoding="utf-16")
    assert read_export("valle", ValleSettings, path.parent).settings.codec_codes == 16
    for name in ("model-ar.safetensors", BUNDLE):
        path.with_name(name).write_bytes(path.with_name(name).read_bytes()[:500])
        with pytest.raises(InputError, match="damaged"):
            NamedVoice(run, "export").load()


@both
def test_gradient_checkpointing_and_bf16_give_the_same_gradient(stocked_project, tiny_settings, recipe):
    gradients = []
    for recomputes, half in [(False, False), (True, False), (False, True)]:
        settings = tiny_settings(recipe) | {"gradient_checkpointing": recomputes, "dropout": 0}
        task, examples = task_of(stocked_project, recipe, settings, "nar")
        with torch.autocast("cpu", torch.bfloat16, enabled=half):
            loss = task.train()(batch_of(task, examples[:2]), None).objective
        loss.backward()
        gradients.append(torch.cat([each.grad.flatten() for each in task.parameters()]))
    torch.testing.assert_close(gradients[1], gradients[0])
    assert torch.cosine_similarity(gradients[2], gradients[0], dim=0) > 0.95


@pytest.mark.parametrize(("model", "millions"), [("ar", 150), ("nar", 150), ("soundstorm", 350)])
def test_each_published_size_takes_a_step(model, millions):
    units = [SimpleNamespace(centres=np.zeros((1024, 768), np.float32))]
    bundle = SimpleNamespace(
        codebooks=np.zeros((8, 1024, 128), np.float32), digest_bytes=np.zeros(32, np.uint8), units=units
    )
    codes = np.zeros((300, 8), int)
    batch = collate_rows([row(np.arange(50), codes[:225], codes, level=3 * (model == "nar"))])
    batch = {name: tensor.to("meta") for name, tensor in batch.items()}
    with torch.device("meta"):
        if model == "soundstorm":
            network = SoundStorm(SoundStormSettings(size="published"), bundle, SILENT)
            styles = network.style.encode_style(torch.zeros(1, 5, len(network.style.centre)), torch.ones(1, 5).bool())
            loss = network(batch["codes"], batch["codes"][..., :1], styles, batch["levels"]).sum()
            noise = torch.zeros(1, 2, QUERIES, CHANNELS)
            loss = loss + network.style.losses(styles, batch["symbols"], torch.zeros(1, 2), noise).sum()
        else:
            loss = (network := Valle(ValleSettings(size="published"), bundle, model))(batch).sum()
    optimizer = torch.optim.AdamW(network.parameters())
    loss.backward()
    optimizer.step()
    assert len(optimizer.state) == len(list(network.parameters()))
    counted = sum(each.numel() for name, each in network.named_parameters() if not name.startswith("style."))
    assert counted / 1e6 == pytest.approx(millions, rel=0.15)
