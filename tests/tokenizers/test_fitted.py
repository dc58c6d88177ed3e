import numpy as np
import pytest
import torch
from transformers import Wav2Vec2Config, Wav2Vec2FeatureExtractor, Wav2Vec2ForPreTraining

from tests.support.recordings import RATE, hum
from voicekiln.audio.levels import rms
from voicekiln.audio.pitch import median_pitch_hz
from voicekiln.audio.types import Audio
from voicekiln.errors import InputError
from voicekiln.progress import SILENT
from voicekiln.tokenizers.fitted import FittedCodec, log_mel_frames
from voicekiln.tokenizers.units import KMeansUnits, LayerEncoder

HUMS = [Audio(hum(1, pitch, pitch), RATE) for pitch in range(120, 240, 10)]


@pytest.fixture(scope="module")
def codec():
    return FittedCodec.fit(HUMS, 4, 32, SILENT)


@pytest.mark.parametrize("pitch", [135, 205])
def test_an_unseen_sound_keeps_its_length_pitch_and_level(codec, pitch):
    sound = Audio(hum(1, pitch), RATE)
    codes = codec.encode(sound)
    decoded = codec.decode(codes)
    assert codes.shape == (50, 4) and len(decoded.samples) == decoded.rate
    assert median_pitch_hz([decoded]) == pytest.approx(pitch, rel=0.05)
    assert rms(decoded.samples) == pytest.approx(rms(sound.samples), rel=0.3)
    errors = [np.abs(codec.log_mel(codes[:, :levels]) - log_mel_frames(sound)).mean() for levels in (1, 4)]
    assert errors[1] < errors[0]


def test_the_same_recordings_give_the_same_codec(codec):
    again = FittedCodec.fit(HUMS, 4, 32, SILENT)
    assert np.array_equal(again.codebooks, codec.codebooks) and np.array_equal(again.decoder, codec.decoder)


@pytest.mark.parametrize("samples", [np.zeros(8000, np.float32), hum(0.01, 200), hum(0.3, 200)])
def test_silence_or_fewer_frames_than_codes_still_give_a_codec(samples):
    codec = FittedCodec.fit([Audio(samples, RATE)], 3, 64, SILENT)
    for sound in (Audio(samples, RATE), HUMS[0]):
        assert np.isfinite(codec.decode(codec.encode(sound)).samples).all()


@pytest.mark.parametrize("normalises", [True, False])
def test_features_are_transformers_hidden_states_of_that_layer(tmp_path, normalises):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 1, "intermediate_size": 16}
    config = Wav2Vec2Config(**sizes, conv_dim=(8,) * 7, conv_bias=True, feat_extract_norm="layer")
    model, extractor = Wav2Vec2ForPreTraining(config).eval(), Wav2Vec2FeatureExtractor(do_normalize=normalises)
    model.save_pretrained(tmp_path)
    extractor.save_pretrained(tmp_path)
    sound = Audio(hum(1, 150, rate=16_000), 16_000)
    inputs = extractor(sound.samples, sampling_rate=16_000, return_tensors="pt").input_values
    states = model.wav2vec2(inputs, output_hidden_states=True).hidden_states
    for layer, expected in [(1, states[1]), (None, states[2])]:
        features = LayerEncoder(str(tmp_path), layer, "cpu", SILENT).features(sound)
        np.testing.assert_allclose(features, expected[0].detach(), atol=1e-4)
    with pytest.raises(InputError, match="from 1 to 3"):
        LayerEncoder(str(tmp_path), 4, "cpu", SILENT)


def test_semantic_tokens_are_repeated_to_a_faster_codecs_frames():
    units = KMeansUnits(np.zeros(1), np.ones(1), np.arange(4.0)[:, None])
    assert units.tokens(np.arange(4.0)[:, None], 8).tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
