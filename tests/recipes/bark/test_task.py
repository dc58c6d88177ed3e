from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, linear, scaled_dot_product_attention

from tests.recipes.bark.making import BARK, START, changed, examples_of, needs_gpu, task_and_batch, trained
from voicekiln.recipes.bark import peft_setup
from voicekiln.recipes.bark.base import Base
from voicekiln.recipes.bark.settings import STAGES

each_stage = pytest.mark.parametrize("stage", STAGES)
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


def gradients(task, batch):
    task.zero_grad()
    task.train()(batch, START).objective.backward()
    return {name: tensor.grad.clone() for name, tensor in task.learned_tensors().items()}


@each_stage
def test_padding_changes_no_loss(context, stage):
    task, batch = task_and_batch(context, stage)
    total = 0
    for index, example in enumerate(examples_of(context)):
        alone = task.collate([example], [np.random.default_rng(index)], START)
        total += task(alone, START).objective.item() * task.loss_denominator(alone)
    assert task(batch, START).objective.item() == pytest.approx(total / task.loss_denominator(batch), rel=1e-6)


@pytest.mark.parametrize("stage", ["coarse", "fine"])
def test_the_loss_is_that_of_transformers_own_logits(context, stage, tmp_path):
    context = changed(context, method="full")
    task, _ = trained(context, stage, tmp_path)
    plain = Base(context.settings).stage(stage)
    plain.load_state_dict(task.model.state_dict())
    batch = task.collate(examples_of(context)[:1], [np.random.default_rng(3)], START)
    if stage == "fine":
        logits = plain(int(batch["codebook"]), batch["inputs"]).logits[0, batch["scored"], :1024]
    else:
        logits = plain(batch["inputs"]).logits[0, batch["scored"], 10_000:]
        logits[0::2, 1024:] = logits[1::2, :1024] = -torch.inf
    expected = cross_entropy(logits, batch["targets"])
    assert task(batch, START).objective.item() == pytest.approx(expected.item(), rel=1e-5)


@each_stage
def test_gradient_checkpointing_changes_no_gradient(context, stage):
    found = []
    for checkpointing in (False, True):
        task, batch = task_and_batch(changed(context, gradient_checkpointing=checkpointing, lora_dropout=0.3), stage)
        found.append(gradients(task, batch))
    torch.testing.assert_close(*found)


def test_fused_attention_and_adapters_give_the_libraries_own_gradients(context, monkeypatch):
    def found():
        task, batch = task_and_batch(changed(context, lora_dropout=0.3, lora_scale=3), "semantic")
        for tensor in task.learned_tensors().values():
            torch.nn.init.normal_(tensor, std=0.1)
        return gradients(task, batch)

    monkeypatch.setattr(peft_setup, "scaled_dot_product_attention", kernel := Mock(wraps=scaled_dot_product_attention))
    monkeypatch.setattr(peft_setup, "linear", product := Mock(wraps=linear))
    fused = found()
    assert kernel.called and product.called, "transformers or peft no longer calls the method that is overridden"
    for name in ("fuse_adapters", "fuse_attention"):
        monkeypatch.setattr(f"voicekiln.recipes.bark.peft_setup.{name}", lambda model: model)
    torch.testing.assert_close(fused, found(), atol=1e-6, rtol=1e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("stage", "settings"),
    [
        ("semantic", {"method": "qlora"}),
        ("coarse", {"method": "qlora", "quantization": "fp4", "double_quantization": False, "precision": "bf16"}),
        ("fine", {"method": "qlora", "train_embeddings": True, "gradient_checkpointing": True}),
        ("coarse", {"method": "qlora", "quantization": "int8"}),
        ("semantic", {"method": "lora", "precision": "bf16"}),
    ],
)
def test_every_adapter_gets_a_gradient_also_after_validation_and_a_sample(context, wider_base, device, stage, settings):
    context = replace(changed(context, base=wider_base, **settings), device=device)
    context = replace(context, clips=context.clips[:1])
    task, batch = task_and_batch(context, stage)
    layer = type(task.model.layers[0].mlp.in_proj.base_layer).__name__
    expected = "Linear8bitLt" if settings.get("quantization") == "int8" else "Linear4bit"
    assert layer == (expected if settings["method"] == "qlora" else "Linear")
    if layer == "Linear4bit":  # only some CPUs repack the weights, so the gradients below do not always show this
        assert task.model.layers[0].mlp.in_proj.base_layer.support_avx512bf16_for_cpu is False
    for name, tensor in task.learned_tensors().items():
        if "lora_B" in name:  # they start at zero, which leaves lora_A none
            torch.nn.init.normal_(tensor, std=0.02)

    with torch.no_grad():
        task.eval()(batch, START)
        assert np.isfinite(task.sample(examples_of(context)[0], None)["speech"].samples).all()
    adapters = [gradient for name, gradient in gradients(task, batch).items() if "lora_" in name]
    assert len(adapters) == 2 * 4 * 2
    assert all(gradient.isfinite().all() and gradient.any() for gradient in adapters)


def test_only_what_the_settings_name_is_trained(context):
    def learned(**settings):
        return set(task_and_batch(changed(context, **settings), "coarse")[0].learned_tensors())

    adapters = {f"layers.0.attn.out_proj.lora_{half}.default.weight" for half in "AB"}
    assert learned(lora_targets="attn.out_proj") == adapters
    whole = {"input_embeds_layer.weight", "lm_head.weight"}
    assert learned(lora_targets="attn.out_proj", train_embeddings=True) == adapters | whole
    assert learned(method="full") == dict(Base(context.settings).stage("coarse").named_parameters()).keys()


def test_a_sample_is_spoken_with_the_stages_trained_before(context, tmp_path):
    def sample(context):
        task, _ = task_and_batch(context, "fine")
        return task.eval().sample(examples_of(context)[0], "Something new.")["speech"].samples

    context = changed(context, method="full")
    _, coarse = trained(context, "coarse", tmp_path)
    assert np.array_equal(sample(context), sample(context))
    assert not np.array_equal(sample(context), sample(replace(context, earlier={"coarse": coarse})))


def test_the_presets_are_valid_and_make_equal_updates():
    presets = [BARK.settings(**values) for values in BARK.presets.values()]
    assert len(presets) == 3
    assert len({settings.batch_size * settings.accumulation for settings in presets}) == 1
