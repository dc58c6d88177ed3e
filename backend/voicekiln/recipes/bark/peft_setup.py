"""Setting a stage up for LoRA, QLoRA or full fine-tuning, with fused kernels, and merging its checkpoint."""

import importlib.util
import logging
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from peft.tuners import lora
from torch.nn.functional import linear, scaled_dot_product_attention
from transformers import BitsAndBytesConfig
from transformers.models.bark.modeling_bark import BarkSelfAttention

from voicekiln.errors import InputError
from voicekiln.recipes.bark.base import Base
from voicekiln.recipes.bark.sequences import CODEBOOKS
from voicekiln.recipes.bark.settings import BarkSettings
from voicekiln.recipes.weights import read_weights

FINE_HEADS = [f"lm_heads.{index}" for index in range(CODEBOOKS - 1)]
ADAPTER = "default"  # peft's name for the only one


def trainable_stage(base: Base, stage: str, device: str, dtype: torch.dtype) -> Any:
    """The stage with what the settings train unfrozen. `dtype` is the precision that it will compute in."""
    settings = base.settings
    model = base.stage(stage, **(_quantized(settings, device, dtype) if settings.method == "qlora" else {}))
    fuse_attention(model)
    if settings.method == "full":
        return model
    for module in model.layers.modules():
        if type(module) is torch.nn.Linear:
            module.to(dtype)  # autocast would make this copy at every step, and keep it for the backward pass
        elif hasattr(module, "support_avx512bf16_for_cpu"):
            # Or one pass in eval mode repacks the 4-bit weights, after which no gradient crosses them.
            module.support_avx512bf16_for_cpu = False
    _add_adapters(model, settings)
    return fuse_adapters(model)


def tuned_stage(base: Base, stage: str, weights: Path | None) -> Any:
    """A plain fp32 model with the learned weights merged in. QLoRA's go into the unquantized base."""
    model = base.stage(stage)
    if weights is None:
        return model
    with torch.random.fork_rng(devices=[]):  # new adapters draw random numbers
        adapted = None if base.settings.method == "full" else _add_adapters(model, base.settings)
    learned, saved = learned_tensors(model), read_weights(weights)
    if {name: t.shape for name, t in learned.items()} != {name: t.shape for name, t in saved.items()}:
        raise InputError(
            f"The run's {stage} weights do not fit {base.settings.base}. Put back the base that it was trained from."
        )
    with torch.no_grad():
        for name, tensor in learned.items():
            tensor.copy_(saved[name])
    return (adapted.merge_and_unload() if adapted else model).eval()


def learned_tensors(model: Any) -> dict[str, torch.Tensor]:
    return {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}


def lora_config(settings: BarkSettings, **options: Any) -> Any:
    return LoraConfig(
        r=settings.lora_rank,
        lora_alpha=settings.lora_scale * settings.lora_rank,
        lora_dropout=settings.lora_dropout,
        target_modules=list(settings.lora_targets),
        **options,
    )


def embeddings_and_heads(stage: str) -> list[str]:
    if stage == "fine":
        return [f"input_embeds_layers.{index}" for index in range(CODEBOOKS)] + FINE_HEADS
    return ["input_embeds_layer", "lm_head"]


def _add_adapters(model: Any, settings: BarkSettings) -> Any:
    """Changes `model` in place, and returns peft's wrapper around it."""
    adapted = get_peft_model(model, lora_config(settings))
    if settings.train_embeddings:  # peft's modules_to_save would double them, and untie the fine model's heads
        for name, parameter in model.named_parameters():
            if name.startswith(("input_embeds_layer", "lm_head")):
                parameter.requires_grad_(True)
    return adapted


def _quantized(settings: BarkSettings, device: str, dtype: torch.dtype) -> dict[str, Any]:
    if importlib.util.find_spec("bitsandbytes") is None:
        raise InputError('The method "qlora" needs bitsandbytes, which this computer lacks. Use "lora".')
    # Its 8-bit layers warn at every call that they compute in fp16, which would fill the run's log.
    logging.getLogger("bitsandbytes.autograd._functions").setLevel(logging.ERROR)
    four_bit = settings.quantization != "int8"
    config = BitsAndBytesConfig(
        load_in_4bit=four_bit,
        load_in_8bit=not four_bit,
        bnb_4bit_quant_type=settings.quantization if four_bit else "nf4",
        bnb_4bit_use_double_quant=settings.double_quantization,
        bnb_4bit_compute_dtype=dtype,
        llm_int8_skip_modules=["lm_head", *FINE_HEADS],
    )
    return {"quantization_config": config, "device_map": {"": device}}


def fuse_attention(model: Any) -> Any:
    """transformers' Bark has only eager attention, which materialises every head's score matrix."""
    for block in model.layers:
        block.attn.__class__ = _FusedAttention
    return model


class _FusedAttention(BarkSelfAttention):
    def _attn(self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, attention_mask: Any = None) -> Any:
        query_length, key_length = query.shape[-2], key.shape[-2]
        if attention_mask is not None or 1 < query_length < key_length:
            return super()._attn(query, key, value, attention_mask)
        dropout = self.dropout if self.training else 0.0
        causal = self.is_causal and query_length > 1
        return scaled_dot_product_attention(query, key, value, dropout_p=dropout, is_causal=causal), None


def fuse_adapters(model: Any) -> Any:
    """peft's layer makes two more passes over its output, and takes longer to dispatch than a fast GPU to run it."""
    for module in model.modules():
        if type(module) is lora.Linear:  # those on a quantized base keep peft's forward
            module.__class__ = _FusedAdapter
    return model


class _FusedAdapter(lora.Linear):
    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        base = self.base_layer
        rows = inputs.flatten(0, -2).to(base.weight.dtype)
        low_rank = linear(self.lora_dropout[ADAPTER](rows), self.lora_A[ADAPTER].weight)
        outputs = linear(rows, base.weight, base.bias)
        outputs.addmm_(low_rank, self.lora_B[ADAPTER].weight.to(outputs.dtype).T, alpha=self.scaling[ADAPTER])
        return outputs.unflatten(0, inputs.shape[:-1])
