"""Bases that are not a plain voice: training checkpoints, and voices with several speakers."""

import argparse
import json
import os
import sys
import types
from pathlib import PureWindowsPath

import numpy as np
import pytest
import torch
from piper.train.vits.models import MultiPeriodDiscriminator

from tests.recipes.piper.test_piper import QUICK, RECIPE, context_for, spoken_by_stock_piper
from tests.recipes.piper.tiny import DECODERS, make_config, make_model, make_voice
from tests.support.training import train_here
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.errors import InputError
from voicekiln.progress import SILENT
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.speakers import SENTENCE, nearest_speaker
from voicekiln.recipes.piper.voice import OnnxVoice
from voicekiln.runs.contexts import context_of

IDS = [1, 0, 20, 0, 59, 0, 24, 0, 27, 0, 2]


def save_checkpoint(path, model, settings, discriminators=None):
    parts = {"model_g": model} | ({"model_d": discriminators} if discriminators else {})
    torch.save({"state_dict": torch.nn.ModuleDict(parts).state_dict(), "hyper_parameters": settings}, path)
    return str(path)


def old_settings(monkeypatch, folder):
    """As the first trainer left them: Lightning's own dictionary, with every argument of its command line."""
    module = types.ModuleType("pytorch_lightning.utilities.parsing")
    module.AttributeDict = type("AttributeDict", (dict,), {"__module__": module.__name__})
    for name in (module.__name__, "pytorch_lightning"):
        monkeypatch.setitem(sys.modules, name, module)
    paths = {"dataset": [folder / "dataset.jsonl"], "default_root_dir": PureWindowsPath("C:/training")}
    return module.AttributeDict(paths, sample_rate=16000, trainer=argparse.Namespace(gpus=1), seed=np.int64(1))


@pytest.mark.parametrize(("quality", "speaker", "age"), [("medium", None, "old"), ("high", 1, "new")])
def test_a_checkpoint_speaks_and_hears_as_its_own_model_does(
    stocked_project, tmp_path, monkeypatch, quality, speaker, age
):
    model = make_model(quality, speakers=1 if speaker is None else 3)
    as_text = {"resblock_dilation_sizes": str(DECODERS[quality][2]), "upsample_rates": str(DECODERS[quality][3])}
    with monkeypatch.context() as patch:
        settings = old_settings(patch, tmp_path) if age == "old" else as_text
        base = save_checkpoint(tmp_path / "epoch=9-step=90.ckpt", model, settings)
    if age == "new":
        (tmp_path / "config.json").write_text(json.dumps(make_config(quality, speakers=3)))
    chosen = {"base": base, "base_speaker": speaker, "preparation_steps": 3}
    context = RECIPE.with_resolved_settings(context_for(stocked_project, chosen))
    assert bool(context.progress.heard("has no config.json beside it")) == (age == "old")

    sid = None if speaker is None else torch.tensor([speaker])
    spectra, frames = torch.rand(1, 513, 21), torch.tensor([21])
    with torch.no_grad():
        speech = model.infer(torch.tensor([IDS]), torch.tensor([len(IDS)]), sid, 0, 1, 0)[0].flatten()
        heard = model.enc_q(spectra, frames, None if speaker is None else model.emb_g(sid)[..., None])[1:3]
    voice = RECIPE.voice(context, {})
    np.testing.assert_allclose(voice.synthesize(IDS, SynthesisOptions(variation=0)), speech, atol=1e-4)
    assert voice.speak("Hi.", SynthesisOptions()).rate == (16000 if age == "old" else 22050)
    ours = RECIPE.task(context, "main", []).posterior(spectra, torch.ones(1, 1, 21))
    torch.testing.assert_close(ours, heard, atol=1e-4, rtol=1e-4)


@pytest.mark.slow
def test_a_checkpoint_trains_against_its_own_discriminators(stocked_project, tiny_settings, tmp_path):
    discriminators = MultiPeriodDiscriminator()
    settings = (
        tiny_settings() | QUICK | {"base": save_checkpoint(tmp_path / "last.ckpt", make_model(), {}, discriminators)}
    )
    run = train_here(stocked_project, "piper", settings | {"discriminators": "auto"})
    assert run.settings.discriminators == "piper"
    ours = RECIPE.task(context_of(run), "main", []).discriminators.critics.state_dict()
    torch.testing.assert_close(ours, discriminators.state_dict())
    assert np.abs(spoken_by_stock_piper(run.project.path(run.exports[0]))).max() > 0.01


class Planted:
    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.mkdir, (str(self.folder),)


def test_a_bad_checkpoint_is_explained_and_never_run(tmp_path):
    path = tmp_path / "voice.ckpt"
    for content, message in [
        ({"state_dict": {}, "hyper_parameters": Planted(tmp_path / "ran")}, "holds code that loading would run"),
        ({"state_dict": {"unet.weight": torch.ones(1)}}, "not a checkpoint of Piper's trainer"),
    ]:
        torch.save(content, path)
        with pytest.raises(InputError, match=message):
            Base.open(str(path))
    assert not (tmp_path / "ran").exists()
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(InputError, match="damaged"):
        Base.open(str(path))


def test_a_base_with_several_speakers_starts_from_the_nearest(stocked_project, tiny_settings, tmp_path):
    path = make_voice(tmp_path, speakers=3)
    base = Base.open(str(path))
    voice, ids = OnnxVoice.of(path, base.config), base.phonemizer.ids(next(base.phonemizer.phrases(SENTENCE)))
    for speaker in range(3):
        assert (
            nearest_speaker(base, [Audio(voice.synthesize(ids, SynthesisOptions(), speaker), base.rate)], SILENT)
            == speaker
        )

    unchanged = {"base": str(path), "learning_rate": 0, "post_filter": False}
    run = train_here(stocked_project, "piper", tiny_settings() | QUICK | unchanged)
    chosen = run.settings.base_speaker
    exported = RECIPE.load_export(context_of(run), [run.project.path(run.exports[0])])  # which asks for no speaker
    expected = voice.synthesize(IDS, SynthesisOptions(variation=0), chosen)
    np.testing.assert_allclose(exported.synthesize(IDS, SynthesisOptions(variation=0)), expected, atol=1e-4)
    with pytest.raises(InputError, match="has the speakers 0 to 2"):
        RECIPE.resolve_settings(context_for(stocked_project, {"base": str(path), "base_speaker": 3}))
