"""A very small Piper voice, saved the way that Piper's own exporter saves one."""

import json
import warnings

import torch
from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP
from piper.train.vits.models import SynthesizerTrn

DECODERS = {
    "medium": ("2", (3, 5), ((1, 2), (2, 6)), (8, 8, 4), 16, (16, 16, 8)),
    "high": ("1", (3, 7), ((1, 3, 5), (1, 3, 5)), (8, 8, 2, 2), 32, (16, 16, 4, 4)),
}


class Speaking(torch.nn.Module):
    infer = SynthesizerTrn.infer

    def forward(self, text, lengths, scales):
        return self.infer(text, lengths, None, scales[0], scales[1], scales[2])[0].unsqueeze(1)


def make_voice(folder, quality="medium", rate=22050):
    torch.manual_seed(0)
    whole = SynthesizerTrn(256, 513, 32, 8, 8, 16, 2, 1, 3, 0.1, *DECODERS[quality])
    model = Speaking().eval()
    model.n_speakers, model.use_sdp = 1, True
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        model.enc_p, model.flow, model.dec = whole.enc_p, whole.flow, whole.dec
        model.dp = type(whole.dp)(8, 8, 3, 0.5)
        for parameter in model.parameters():  # many start at zero, which would hide a tensor read wrongly
            parameter.add_(torch.randn_like(parameter) * 0.05)
        model.dec.conv_post.weight.mul_(40)  # about as loud as a real voice
        model.dp.flows[0].m.fill_(-0.7)  # about three frames an id
        for module in model.dec.modules():
            if hasattr(module, "weight_g"):
                torch.nn.utils.remove_weight_norm(module)
        path = folder / f"en_US-tiny-{quality}.onnx"
        torch.onnx.export(
            model.eval(),
            (torch.randint(256, (1, 30)), torch.tensor([30]), torch.tensor([0.667, 1.0, 0.8])),
            path,
            input_names=["input", "input_lengths", "scales"],
            output_names=["output"],
            dynamic_axes={"input": {0: "batch", 1: "ids"}, "input_lengths": {0: "batch"}, "output": {3: "time"}},
            opset_version=15,
            dynamo=False,
        )
    config = {
        "audio": {"sample_rate": rate, "quality": quality},
        "espeak": {"voice": "en-us"},
        "language": {"code": "en_US", "family": "en", "region": "US"},
        "inference": {"noise_scale": 0.667, "length_scale": 1, "noise_w": 0.8},
        "phoneme_type": "espeak",
        "phoneme_id_map": DEFAULT_PHONEME_ID_MAP,
        "num_symbols": 256,
        "num_speakers": 1,
    }
    path.with_name(f"{path.name}.json").write_text(json.dumps(config))
    return path


def make_settings(folder):
    small = {"batch_size": 2, "segments": 1, "segment_frames": 12, "preparation_steps": 3, "training_subset": 1}
    return small | {"base": str(make_voice(folder)), "device": "cpu", "score": False}
