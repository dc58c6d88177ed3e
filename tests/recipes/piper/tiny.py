"""A very small Piper voice, saved the ways that Piper's own exporter and trainer save one."""

import json
import warnings

import torch
from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP
from piper.train.vits.models import SynthesizerTrn

from tests.recipes.finetune.tiny import make_whisper
from voicekiln.recipes.piper.network import write_onnx

DECODERS = {
    "medium": ("2", (3, 5), ((1, 2), (2, 6)), (8, 8, 4), 16, (16, 16, 8)),
    "x_low": ("2", (3,), ((1, 2),), (8, 8, 4), 16, (16, 16, 8)),
    "high": ("1", (3, 7), ((1, 3, 5), (1, 3, 5)), (8, 8, 2, 2), 32, (16, 16, 4, 4)),
}


@torch.no_grad()
def make_model(quality="medium", speakers=1, symbols=256):
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        shape = (symbols, 513, 32, 8, 8, 16, 2, 1, 3, 0.1, *DECODERS[quality])
        model = SynthesizerTrn(*shape, n_speakers=speakers, gin_channels=4 * (speakers > 1)).eval()
    for parameter in model.parameters():  # many start at zero, which would hide a tensor read wrongly
        parameter.add_(torch.randn_like(parameter) * 0.05)
    model.dec.conv_post.weight.mul_(40)  # about as loud as a real voice
    model.dp.flows[0].m.fill_(-0.7)  # about three frames an id
    return model


def make_config(quality="medium", rate=22050, speakers=1, symbols=256):
    return {
        "audio": {"sample_rate": rate, "quality": quality},
        "espeak": {"voice": "en-us"},
        "language": {"code": "en_US", "family": "en", "region": "US"},
        "inference": {"noise_scale": 0.667, "length_scale": 1, "noise_w": 0.8},
        "phoneme_type": "espeak",
        "phoneme_id_map": {symbol: ids for symbol, ids in DEFAULT_PHONEME_ID_MAP.items() if ids[0] < symbols},
        "num_symbols": symbols,
        "num_speakers": speakers,
        "speaker_id_map": {f"reader {number}": number for number in range(speakers) if speakers > 1},
    }


def make_voice(folder, quality="medium", rate=22050, speakers=1, symbols=256):
    model, path = make_model(quality, speakers, symbols), folder / f"en_US-tiny-{quality}.onnx"
    for module in model.dec.modules():
        if hasattr(module, "weight_g"):
            torch.nn.utils.remove_weight_norm(module)
    write_onnx(model, path, speakers)
    path.with_name(f"{path.name}.json").write_text(json.dumps(make_config(quality, rate, speakers, symbols)))
    return path


def make_settings(folder):
    small = {"batch_size": 2, "segments": 1, "segment_frames": 12, "preparation_steps": 3, "training_subset": 1}
    small |= {"feature_model": str(make_whisper(folder / "whisper"))}
    return small | {"base": str(make_voice(folder)), "discriminators": "small", "device": "cpu", "score": False}
