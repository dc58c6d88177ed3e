import runpy
import shutil

import numpy as np
import pytest
import torch
from peft import PeftModel
from transformers import BarkModel, BarkProcessor

from tests.recipes.bark.making import BARK, changed, logits_of, trained
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.errors import InputError
from voicekiln.recipes.bark.base import MODELS, Base
from voicekiln.recipes.bark.settings import STAGES


def exported(context, tmp_path, stages=STAGES):
    tasks = {stage: trained(context, stage, tmp_path) for stage in stages}
    weights = {stage: path for stage, (_, path) in tasks.items()}
    (tmp_path / "export").mkdir()
    models = {stage: task.model for stage, (task, _) in tasks.items()}
    return BARK.export(context, weights, tmp_path / "export"), weights, models


@pytest.mark.parametrize("settings", [{}, {"train_embeddings": True}, {"method": "full"}], ids=str)
def test_every_export_gives_the_trained_models_logits_and_speech(context, tmp_path, settings):
    formats = ["merged", "suno", "serp"] + ["adapters"] * ("method" not in settings)
    context = changed(context, export_formats=formats, **settings)
    paths, weights, models = exported(context, tmp_path)
    folders = {path.name: path for path in paths}
    merged = BarkModel.from_pretrained(paths[0])

    for stage, model in models.items():
        base = Base(context.settings).stage(stage)
        assert (logits_of(base, stage) - logits_of(model, stage)).abs().max() > 0.01
        loaded = [getattr(merged, MODELS[stage].base_model_prefix)]
        loaded += [Base(changed(context, base=str(folders[name])).settings).stage(stage) for name in ("suno", "serp")]
        if "adapters" in folders:
            loaded.append(PeftModel.from_pretrained(base, str(folders["adapters"] / stage)))
        for other in loaded:
            torch.testing.assert_close(logits_of(other, stage), logits_of(model, stage), atol=1e-5, rtol=1e-4)

    expected = BARK.voice(context, weights).speak("Hello.", SynthesisOptions(seed=1)).samples
    for path in paths[:-1]:
        assert np.array_equal(
            BARK.load_export(context, [path]).speak("Hello.", SynthesisOptions(seed=1)).samples, expected
        )


def test_the_usage_example_speaks_from_a_moved_export(context, tmp_path, monkeypatch):
    paths, _, _ = exported(context, tmp_path, ["coarse"])
    assert [path.name for path in paths] == ["bark", "voice.npz"]
    moved = shutil.move(paths[0], tmp_path / "elsewhere")
    inputs = BarkProcessor.from_pretrained(str(moved))("Hello", voice_preset="voice")
    with np.load(paths[1]) as prompt:
        assert all(np.array_equal(inputs["history_prompt"][name], prompt[name]) for name in prompt)
        assert round(prompt["coarse_prompt"].shape[1] / len(prompt["semantic_prompt"]), 1) == 1.5  # suno asserts it

    monkeypatch.chdir(tmp_path)
    example = tmp_path / "example.py"
    example.write_text(BARK.usage.format(file="elsewhere").split("```python")[1].split("```")[0])
    runpy.run_path(str(example))
    assert (tmp_path / "hello.wav").stat().st_size > 1000


def test_qlora_is_merged_into_the_uncompressed_base(context, tmp_path):
    context = changed(context, method="qlora", export_formats=["merged", "adapters"])
    (merged, adapters, _), _, _ = exported(context, tmp_path, ["coarse"])
    adapted = PeftModel.from_pretrained(Base(context.settings).stage("coarse"), str(adapters / "coarse"))
    coarse = BarkModel.from_pretrained(merged).coarse_acoustics
    torch.testing.assert_close(logits_of(coarse, "coarse"), logits_of(adapted, "coarse"), atol=1e-5, rtol=1e-4)
    assert [path.name for path in adapters.iterdir()] == ["coarse"]


def test_sunos_files_have_the_names_that_its_loader_insists_on(context, tmp_path):
    (folder, _), _, _ = exported(changed(context, export_formats="suno"), tmp_path, [])
    block = ["attn.c_attn", "attn.c_proj", "mlp.c_fc", "mlp.c_proj", "ln_1", "ln_2"]
    shared = {f"transformer.{name}.weight" for name in ["wpe", "ln_f", *(f"h.0.{part}" for part in block)]}
    text, fine = (torch.load(folder / name, weights_only=True) for name in ("text.pt", "fine.pt"))

    assert set(text["model"]) == shared | {"transformer.wte.weight", "lm_head.weight"}
    tables = {f"transformer.wtes.{index}.weight" for index in range(8)}
    heads = {f"lm_heads.{index}.weight" for index in range(7)}
    biases = {f"transformer.{name}.bias" for name in ("ln_f", "h.0.ln_1", "h.0.ln_2")}
    assert set(fine["model"]) == shared | tables | heads | biases
    sizes = {"block_size": 1024, "n_layer": 1, "n_head": 1, "n_embd": 8, "dropout": 0.0, "bias": False}
    assert text["model_args"] == sizes | {"input_vocab_size": 129_600, "output_vocab_size": 10_048}
    assert (fine["model_args"]["n_codes_total"], fine["model_args"]["n_codes_given"]) == (8, 1)
    assert text["best_val_loss"].ndim == 0


def test_weights_of_another_shape_are_refused(context, tmp_path):
    _, path = trained(context, "coarse", tmp_path)
    with pytest.raises(InputError, match="do not fit"):
        BARK.voice(changed(context, lora_rank=3), {"coarse": path})
