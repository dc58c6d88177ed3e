"""The speaking half of VITS, built from Piper's torch modules to the measurements of a file, and written as one."""

import math
import warnings
from pathlib import Path
from typing import Any

import torch
from piper.train.vits import models
from piper.train.vits.models import SynthesizerTrn
from torch import Tensor, nn

from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.files import replacing
from voicekiln.recipes.piper.decoding import decode
from voicekiln.recipes.piper.graph import Graph
from voicekiln.recipes.piper.layers import EMBEDDING, HOP, Layers, not_a_voice
from voicekiln.recipes.piper.voice import OnnxVoice
from voicekiln.recipes.piper.wavenet import flow_reverse

PARITY_TOLERANCE = 2e-3


class Network(nn.Module):
    """Its state dict has exactly the file's tensors. The attribute names are therefore Piper's."""

    def __init__(self, layers: Layers) -> None:
        super().__init__()
        symbols, width = layers.shape(EMBEDDING)
        self.latent_width = layers.shape("dec.conv_pre.weight")[1]
        filter_width, _, kernel = layers.shape("enc_p.encoder.ffn_layers.0.conv_1.weight")
        heads = width // layers.shape("enc_p.encoder.attn_layers.0.emb_rel_k")[2]
        depth = layers.count(r"enc_p\.encoder\.attn_layers\.\d+\.conv_q\.bias")
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # Piper uses the older weight norm
            self.enc_p = models.TextEncoder(symbols, self.latent_width, width, filter_width, heads, depth, kernel, 0)
            self.dp = models.StochasticDurationPredictor(width, width, 3, 0)
            self.flow = models.ResidualCouplingBlock(
                self.latent_width,
                width,
                layers.shape("flow.flows.0.enc.in_layers.0.weight")[2],
                dilation_rate=1,
                n_layers=layers.count(r"flow\.flows\.0\.enc\.in_layers\.\d+\.bias"),
                n_flows=layers.count(r"flow\.flows\.\d+\.pre\.bias"),
            )
            self.dec = _decoder(layers, self.latent_width)
        self.hop = math.prod(layer.stride[0] for layer in self.dec.ups)

        # Only Piper's own training used these, so the file does not have them.
        del self.dp.post_pre, self.dp.post_proj, self.dp.post_convs, self.dp.post_flows
        self.dp.flows[1] = nn.Identity()
        for module in self.modules():
            if hasattr(module, "weight_g"):
                nn.utils.remove_weight_norm(module)
        self.load_state_dict({name: torch.from_numpy(layers.tensor(name)) for name in self.state_dict()})

    def select_speaker(self, layers: Layers, speaker: int) -> None:
        biases = layers.speaker_biases(speaker)
        self.load_state_dict({name: torch.from_numpy(bias) for name, bias in biases.items()}, strict=False)

    def encode_text(self, ids: Tensor) -> Tensor:
        """(ids,) -> (width, ids)"""
        return self.enc_p(ids[None], torch.tensor([len(ids)], device=ids.device))[0][0]

    def prior(self, text: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and log deviation of each phoneme's latent: (batch, latent, ids) each."""
        return self.enc_p.proj(text).float().chunk(2, dim=1)

    def log_durations(self, text: Tensor, mask: Tensor, noise: Tensor) -> Tensor:
        """In log frames, (batch, 1, ids). Piper's own method draws `noise`, (batch, 2, ids), by itself."""
        with torch.autocast(text.device.type, enabled=False):  # the splines are not safe in half precision
            condition = self.dp.proj(self.dp.convs(self.dp.pre(text.detach().float()), mask)) * mask
            for flow in [*self.dp.flows[:1:-1], self.dp.flows[0]]:
                noise = flow(noise, mask, g=condition, reverse=True)
        return noise[:, :1]

    def decode(self, latent: Tensor) -> Tensor:
        return decode(self.dec, latent)

    def sample_latent(self, ids: Tensor, noise_scale: float, duration_noise: float, length_scale: float = 1) -> Tensor:
        """The latent of a sentence, (1, latent, frames), as the ONNX graph computes it."""
        return self.flow_reverse(self.sample_prior(ids, noise_scale, duration_noise, length_scale))

    @torch.no_grad()
    def sample_prior(self, ids: Tensor, noise_scale: float, duration_noise: float, length_scale: float = 1) -> Tensor:
        """A sample of the prior, before the reverse flow."""
        text = self.encode_text(ids)[None]
        mask = torch.ones(1, 1, len(ids), device=ids.device)
        noise = torch.randn(1, 2, len(ids), device=ids.device) * duration_noise
        frames = torch.ceil(self.log_durations(text, mask, noise).exp() * length_scale).long().flatten()
        mean, log_deviation = (part.repeat_interleave(frames, dim=2) for part in self.prior(text))
        return mean + torch.randn_like(mean) * log_deviation.exp() * noise_scale

    @torch.no_grad()
    def flow_reverse(self, prior_sample: Tensor) -> Tensor:
        return flow_reverse(self.flow, prior_sample)


def read_network(layers: Layers, path: Path) -> Network:
    try:
        with torch.random.fork_rng(devices=[]):  # its layers start random, and a run must not depend on a cache
            network = Network(layers)
    except (KeyError, RuntimeError, IndexError, TypeError, ValueError, ZeroDivisionError) as error:
        raise not_a_voice(path, "its layers are not those of a Piper voice") from error
    if network.hop != HOP:
        raise not_a_voice(path, f"its frames are {network.hop} samples long rather than {HOP}")
    return network


@torch.no_grad()
def check_parity(network: Network, graph: Graph, config: dict[str, Any], speaker: int | None = None) -> None:
    """Against the file's own speech, since another exporter may have arranged its tensors otherwise."""
    voice = OnnxVoice.of(graph.serialized() if graph.had_post_filter else graph.path, config)
    ids = voice.phonemizer.ids(list(config["phoneme_id_map"])[14:24])
    expected = torch.from_numpy(voice.synthesize(ids, SynthesisOptions(variation=0), speaker))
    length_scale = config.get("inference", {}).get("length_scale", 1)
    spoken = network.decode(network.sample_latent(torch.tensor(ids), 0, 0, length_scale))[0]
    if spoken.shape != expected.shape or not torch.allclose(spoken, expected, atol=PARITY_TOLERANCE):
        raise not_a_voice(graph.path, "it was exported in a way that Voicekiln cannot read exactly")


def _decoder(layers: Layers, latent_width: int) -> Any:
    ups = [f"dec.ups.{index}" for index in range(layers.count(r"dec\.ups\.\d+\.bias"))]
    kind, group = ("1", "convs1") if layers.count(r"dec\.resblocks\.0\.convs1\..*") else ("2", "convs")
    blocks = layers.count(rf"dec\.resblocks\.\d+\.{group}\.0\.bias") // len(ups)
    depth = layers.count(rf"dec\.resblocks\.0\.{group}\.\d+\.bias")
    names = [[f"dec.resblocks.{block}.{group}.{layer}" for layer in range(depth)] for block in range(blocks)]
    return models.Generator(
        latent_width,
        kind,
        resblock_kernel_sizes=[layers.shape(f"{block[0]}.weight")[2] for block in names],
        resblock_dilation_sizes=[[layers.attribute(name, "dilations") for name in block] for block in names],
        upsample_rates=[layers.attribute(name, "strides") for name in ups],
        upsample_initial_channel=layers.shape("dec.conv_pre.weight")[0],
        upsample_kernel_sizes=[layers.shape(f"{name}.weight")[2] for name in ups],
    )


class _InferenceGraph(nn.Module):
    """What Piper's exporter traces: its own `infer`, over the parts that speak."""

    use_sdp = True
    infer = SynthesizerTrn.infer

    def __init__(self, network: nn.Module, speakers: int) -> None:
        super().__init__()
        self.n_speakers = speakers
        for name, part in network.named_children():
            self.add_module(name, part)

    def forward(self, ids: Tensor, lengths: Tensor, scales: Tensor, speaker: Tensor | None = None) -> Tensor:
        return self.infer(ids, lengths, speaker, scales[0], scales[1], scales[2])[0].unsqueeze(1)


def write_onnx(network: nn.Module, path: Path, speakers: int = 1) -> None:
    """`network` has the parts of Piper's `SynthesizerTrn`, by their names there."""
    example = [torch.ones(1, 30, dtype=torch.long), torch.tensor([30]), torch.tensor([0.667, 1.0, 0.8])]
    example += [torch.tensor([0])] * (speakers > 1)
    with replacing(path) as partial, torch.random.fork_rng(devices=[]), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _InferenceGraph(network, speakers).eval(),
            tuple(example),
            partial,
            input_names=["input", "input_lengths", "scales", "sid"][: len(example)],
            output_names=["output"],
            dynamic_axes={
                "input": {0: "batch", 1: "ids"},
                "input_lengths": {0: "batch"},
                "output": {0: "batch", 3: "time"},
            },
            opset_version=15,
            dynamo=False,  # the newer exporter cannot follow a length that depends on the predicted durations
        )
