"""Each format of base as its makers write it, and what is said about files that are none."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import ModelInfo
from safetensors.torch import load_file, save_file
from transformers import BarkModel

from tests.recipes.bark.making import BARK, changed, logits_of, task_and_batch
from tests.support.training import NoteCollector
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.errors import InputError
from voicekiln.pretrained.pickles import load_pickled
from voicekiln.recipes.bark.base import Base, suno_arguments, suno_state
from voicekiln.recipes.bark.settings import STAGES
from voicekiln.recipes.bark.sources import SUNO_NAMES
from voicekiln.validation import checked


def save_as_suno(model, path):
    state = {f"_orig_mod.{name}": tensor for name, tensor in suno_state(model.state_dict()).items()}
    state["_orig_mod.transformer.h.0.attn.bias"] = torch.ones(1, 1, 4, 4)
    arguments = suno_arguments(model.config)
    if arguments["input_vocab_size"] == arguments["output_vocab_size"]:
        del arguments["output_vocab_size"]
        arguments["vocab_size"] = arguments.pop("input_vocab_size")
    torch.save({"model": state, "model_args": arguments, "best_val_loss": np.float64(1.5), "optimizer": {}}, path)


def save_as_serp(model, folder):
    folder.mkdir(parents=True)
    state = {
        name.replace(".weight", ".0.weight") if name.startswith("lm_head") else name: tensor
        for name, tensor in suno_state(model.state_dict()).items()
    }
    state["transformer.h.0.attn.c_attn.lora_left_weight"] = torch.ones(2, 24)
    state["transformer.h.0.attn.c_attn.lora_right_weight"] = torch.ones(8, 2)
    torch.save(state, folder / "pytorch_model.bin")
    (folder / "config.json").write_text(json.dumps(suno_arguments(model.config)))


@pytest.mark.parametrize("form", ["suno folder", "suno file", "serp", "transformers .bin"])
def test_every_format_of_base_gives_the_same_models(context, tmp_path, form):
    original, folder = Base(context.settings), tmp_path / "base"
    folder.mkdir()
    for stage in STAGES:
        if form.startswith("suno"):
            save_as_suno(original.stage(stage), folder / f"{SUNO_NAMES[stage]}_2.pt")
        elif form == "serp":
            save_as_serp(original.stage(stage), folder / f"{stage}_output")
    if form == "transformers .bin":
        shutil.copy(original.folder / "config.json", folder)
        torch.save(BarkModel.from_pretrained(original.folder).state_dict(), folder / "pytorch_model.bin")

    base = Base(changed(context, base=str(folder / "coarse_2.pt" if form == "suno file" else folder)).settings)
    for stage in STAGES:
        assert torch.equal(logits_of(base.stage(stage), stage), logits_of(original.stage(stage), stage))
    fine = base.stage("fine")
    assert fine.lm_heads[3].weight is fine.input_embeds_layers[4].weight


def test_one_serp_stage_is_filled_out_trains_and_speaks(context, tmp_path):
    whole = context.settings.base
    save_as_serp(Base(context.settings).stage("coarse"), tmp_path / "coarse_output")
    listener = NoteCollector()
    context = changed(context, base=str(tmp_path / "coarse_output"), fill_from=whole, method="qlora")
    BARK.resolve_settings(replace(context, progress=listener))
    assert "no semantic or fine model" in listener.notes[0]
    assert task_and_batch(context, "coarse")[0].model.is_loaded_in_4bit
    assert BARK.voice(context, {}).speak("Hello.", SynthesisOptions()).samples.any()


def test_a_hub_name_is_fetched_without_sunos_other_files(context, monkeypatch, tmp_path):
    folder, asked = Path(context.settings.base), []
    offered = [file.name for file in folder.iterdir()] + ["text_2.pt", "speaker_embeddings/a.npy"]
    monkeypatch.setenv("VOICEKILN_CACHE", str(tmp_path / "cache"))
    listing = ModelInfo(id="suno/bark", siblings=[{"rfilename": name} for name in offered])
    monkeypatch.setattr("huggingface_hub.model_info", lambda name, timeout: listing)
    monkeypatch.setattr("voicekiln.hub.fetch_file", lambda repo, file, _: asked.append(file) or folder / file)
    assert Base(changed(context, base="suno/bark").settings).stage("coarse").config.output_vocab_size == 12_096
    assert sorted(asked) == sorted(file.name for file in folder.iterdir())


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    torch.save({"model": Trap()}, tmp_path / "text.pt")
    with pytest.raises(InputError, match="code that loading would run"):
        load_pickled(tmp_path / "text.pt")
    assert not (tmp_path / "sprung").exists()


def test_a_numpy_1_scalar_in_torchs_old_format_loads(tmp_path):
    torch.save({"loss": np.float32(2)}, tmp_path / "new.pt", _use_new_zipfile_serialization=False)
    (tmp_path / "old.pt").write_bytes((tmp_path / "new.pt").read_bytes().replace(b"numpy._core", b"numpy.core"))
    assert load_pickled(tmp_path / "old.pt") == {"loss": 2}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("nowhere", "does not exist"),
        ("empty", "is not a Bark"),
        ("cut short", "damaged"),
        ("web page", "damaged"),
        ("renamed", "does not hold a semantic model"),
        ("no config", "config.json"),
        ("a tensor short", "Weights are missing"),
    ],
)
def test_a_faulty_base_gets_a_message(context, tmp_path, fault, message):
    folder, original = tmp_path / "base", Base(context.settings)
    if fault != "nowhere":
        folder.mkdir()
    if fault in ("cut short", "renamed"):
        save_as_suno(original.stage("coarse"), folder / "text.pt")
    if fault == "cut short":
        os.truncate(folder / "text.pt", 5000)
    elif fault == "web page":
        (folder / "text.pt").write_text("<html>Please sign in</html>")
    elif fault == "no config":
        save_as_serp(original.stage("semantic"), folder / "semantic_output")
        (folder / "semantic_output" / "config.json").unlink()
    elif fault == "a tensor short":
        shutil.copy(original.folder / "config.json", folder)
        tensors = load_file(original.folder / "model.safetensors")
        del tensors["semantic.lm_head.weight"]
        save_file(tensors, folder / "model.safetensors")
    with pytest.raises(InputError, match=message):
        Base(changed(context, base=str(folder)).settings).stage("semantic")


def test_choosing_names_every_model_and_warns_about_the_cpu(context):
    listener = NoteCollector()
    context = replace(context, settings=BARK.settings(), language="de_AT", progress=listener)
    chosen = BARK.resolve_settings(context)
    assert chosen.base == "suno/bark-small" and "german" in chosen.quantizer
    assert BARK.resolve_settings(replace(context, settings=chosen, device="cuda")) == chosen
    assert len(listener.notes) == 1 and "Piper" in listener.notes[0]

    BARK.resolve_settings(replace(context, language="fi", device="cuda"))
    assert len(listener.notes) == 2 and "English one is used" in listener.notes[1]


def test_stages_run_in_barks_order_however_they_are_listed():
    assert BARK.stages(BARK.settings(stages=["fine", "semantic", "fine"])) == ["semantic", "fine"]
    for values in [{"stages": []}, {"stages": ["course"]}, {"method": "full", "export_formats": ["adapters"]}]:
        with pytest.raises(InputError):
            checked(BARK.settings, values, "setting")


def test_the_page_can_read_the_recipe_without_torch():
    code = "import sys, voicekiln.recipes.bark.recipe; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
