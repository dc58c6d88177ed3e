import numpy as np
from scipy.signal import fftconvolve, welch

from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.recipes.finetune.notch import fit_notch
from voicekiln.recipes.finetune.post_filter import PostFilter
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.graph import Graph
from voicekiln.recipes.piper.layers import HOP
from voicekiln.recipes.piper.voice import OnnxVoice

RATE, WHISTLE_HZ = 22050, 9647


def bursts(whistle):
    time = np.arange(10 * RATE) / RATE
    noise = np.random.default_rng(0).standard_normal(len(time))
    return (noise + whistle * np.sin(2 * np.pi * WHISTLE_HZ * time)) * (time % 0.5 < 0.1)


def test_a_whistle_in_the_fricatives_goes_and_the_rest_stays():
    assert fit_notch(bursts(0), RATE, HOP) is None
    whistling = bursts(0.4)
    notched = fftconvolve(whistling, fit_notch(whistling, RATE, HOP), "same")
    (hz, before), (_, after) = (welch(each, RATE, nperseg=2048) for each in (whistling, notched))
    near = np.abs(hz - WHISTLE_HZ) < 60
    assert after[near].max() < before[near].max() / 8
    np.testing.assert_allclose(after[~near].mean(), before[~near].mean(), rtol=0.03)


def test_pipers_graph_applies_it_and_an_export_can_be_a_base_again(tiny_settings, tmp_path):
    base, taps = Base.open(tiny_settings()["base"]), fit_notch(bursts(0.4), RATE, HOP)
    neutral, graph = PostFilter.neutral(base.rate, HOP, base.network().latent_width), Graph(base.path)
    graph.append(neutral.model(), taps)
    (path := tmp_path / "filtered.onnx").write_bytes(graph.serialized())
    plain, filtered, stripped = (
        OnnxVoice.of(model, base.config).synthesize([1, 0, 20, 0, 30, 0, 2], SynthesisOptions(variation=0))
        for model in (base.path, path, Graph(path).serialized())
    )
    hidden = np.zeros((len(plain) // HOP, base.network().latent_width), np.float32)
    np.testing.assert_allclose(filtered, neutral(fftconvolve(plain, taps, "same"), hidden), atol=1e-4)
    np.testing.assert_allclose(stripped, plain, atol=1e-6)
