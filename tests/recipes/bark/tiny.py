"""A Bark, a HuBERT and a quantizer that are very small, untrained, and saved in the real files' formats."""

import json
import string
import zipfile

import torch
from transformers import BarkConfig, BarkModel, GenerationConfig, HubertConfig, HubertModel

from voicekiln.pretrained.loading import quietly

VOCABULARIES = {"semantic": (129_600, 10_048), "coarse_acoustics": (12_096, 12_096), "fine_acoustics": (1056, 1056)}


def make_settings(folder):
    """Settings that train all three stages in a few seconds."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        models = {
            "base": save_bark(folder / "bark"),
            "hubert": save_hubert(folder / "hubert"),
            "quantizer": save_quantizer(folder / "quantizer.pth"),
        }
    training = {"score": False, "batch_size": 2, "learning_rate": 0.01, "lora_rank": 2, "lora_dropout": 0.0}
    return {name: str(path) for name, path in models.items()} | training


def bark_config(width, layers, heads):
    shape = {"hidden_size": width, "num_layers": layers, "num_heads": heads, "bias": False}
    stages = {
        f"{name}_config": shape | {"input_vocab_size": inputs, "output_vocab_size": outputs}
        for name, (inputs, outputs) in VOCABULARIES.items()
    }
    codec = {"hidden_size": 8, "num_filters": 2, "num_lstm_layers": 1, "target_bandwidths": [1.5, 3.0, 6.0]}
    return BarkConfig(codec_config=codec | {"model_type": "encodec"}, **stages)


def save_bark(folder, width=8, layers=1, heads=1, longest_sentence=12):
    """`longest_sentence`, in semantic tokens, keeps an untrained model from speaking for 15 s every time."""
    bark = BarkModel(bark_config(width, layers, heads))
    for model in (bark.semantic, bark.coarse_acoustics):  # or their choices would hardly depend on their input
        torch.nn.init.normal_(model.lm_head.weight, std=0.3)
        torch.nn.init.normal_(model.layers[0].attn.att_proj.weight, std=0.5)
    fill_codebooks(bark.codec_model.encoder, [layer.codebook for layer in bark.codec_model.quantizer.layers])
    bark.generation_config = GenerationConfig(
        sample_rate=24_000,
        codebook_size=1024,
        semantic_config={"max_new_tokens": longest_sentence},
        coarse_acoustics_config={},
        fine_acoustics_config={},
    )
    with quietly():
        bark.save_pretrained(folder)
    letters = string.ascii_letters + string.digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *string.punctuation]
    (folder / "vocab.txt").write_text("\n".join(pieces + [f"##{letter}" for letter in letters]) + "\n")
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "BertTokenizer", "do_lower_case": false}')
    return folder


@torch.no_grad()
def fill_codebooks(encoder, codebooks):
    """New codebooks are all zero, which would give every frame the same code."""
    for name, parameter in encoder.named_parameters():
        if "bias" in name:  # they would drown the sound
            parameter.zero_()
    latents = encoder(0.1 * torch.randn(1, 1, 24_000))[0].T
    for index, codebook in enumerate(codebooks):
        centre = latents.mean(0) if index == 0 else 0
        codebook.embed.copy_(centre + torch.randn_like(codebook.embed) * latents.std(0) * 0.7**index)


def save_hubert(folder, layers=10):
    config = HubertConfig(
        hidden_size=16,
        num_hidden_layers=layers,
        num_attention_heads=1,
        intermediate_size=16,
        conv_dim=(8,) * 7,
        num_conv_pos_embeddings=8,
        num_conv_pos_embedding_groups=2,
        initializer_range=0.1,
    )
    with quietly():
        HubertModel(config).save_pretrained(folder)
    return folder


def quantizer_layers(version, features=16):
    layers = {"lstm": torch.nn.LSTM(features, 12, 2, batch_first=True)}
    if version == 1:
        layers["intermediate"] = torch.nn.Linear(12, 20)
    layers["fc"] = torch.nn.Linear(20 if version == 1 else 12, 10_000)
    modules = torch.nn.ModuleDict(layers)
    for name, parameter in modules.named_parameters():
        torch.nn.init.normal_(parameter, std=0.01 if "bias" in name else 0.5)
    return modules


def save_quantizer(path, version=0, layers=None):
    """GitMylo's files have one more member in the zip that torch writes."""
    torch.save((layers or quantizer_layers(version)).state_dict(), path)
    info = {"input_size": 16, "hidden_size": 12, "output_size": 10_000, "version": version}
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(f"{path.stem}/.info", json.dumps(info))
    return path
