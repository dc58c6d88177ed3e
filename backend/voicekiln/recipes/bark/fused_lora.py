"""Fused kernels for transformers' Bark attention and peft's LoRA layers, on the same parameters."""

from typing import Any

import torch
from peft.tuners import lora
from torch.nn.functional import linear, scaled_dot_product_attention
from transformers.models.bark.modeling_bark import BarkSelfAttention

ADAPTER = "default"  # peft's name for the only one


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
