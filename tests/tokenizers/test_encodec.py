import sys

import numpy as np
import pytest
import torch
from transformers import BarkModel

from tests.recipes.bark.tiny import fill_codebooks, save_bark
from voicekiln.errors import InputError
from voicekiln.tokenizers.encodec import Codec, load_codec

SAMPLES = np.random.default_rng(0).normal(0, 0.1, 24_001).astype(np.float32)


def test_a_barks_codec_and_a_folder_of_its_own_give_transformers_codes_and_sound(tmp_path):
    model = BarkModel.from_pretrained(save_bark(tmp_path / "bark")).codec_model
    model.save_pretrained(tmp_path / "codec")
    expected = model.encode(torch.from_numpy(SAMPLES)[None, None], bandwidth=6.0).audio_codes
    sound = model.decode(expected, [None]).audio_values[0, 0].detach().numpy()
    for name in ("bark", "codec"):
        codec = load_codec(str(tmp_path / name))
        codes = codec.encode(SAMPLES)
        assert codes.shape == (8, 76) and np.array_equal(codes, expected[0, 0])
        assert np.allclose(codec.decode(codes), sound, atol=1e-6)
        assert len(codec.decode(codes[:, :1])) == 320


def test_another_kind_of_model_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "whisper"}')
    with pytest.raises(InputError, match="not an EnCodec"):
        load_codec(str(tmp_path))


def test_without_metas_package_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "encodec", None)
    with pytest.raises(InputError, match=r"voicekiln\[encodec\]"):
        load_codec("encodec")


def test_metas_package_and_transformers_give_equal_codes(tmp_path, monkeypatch):
    try:
        import encodec
    except (ImportError, OSError, RuntimeError):
        pytest.skip("needs the encodec extra, with a torchaudio that matches torch")
    torch.manual_seed(0)
    model = encodec.EncodecModel.encodec_model_24khz(pretrained=False)
    codebooks = [layer._codebook for layer in model.quantizer.vq.layers]
    fill_codebooks(model.encoder, codebooks)
    for codebook in codebooks:
        codebook.inited.fill_(1)
    weights = tmp_path / "hub" / "checkpoints" / "encodec_24khz-d7cc33bc.th"  # where the package keeps its download
    weights.parent.mkdir(parents=True)
    torch.save(model.state_dict(), weights)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))

    package = load_codec("encodec")
    codes = package.encode(SAMPLES)
    assert codes.shape == (8, 76) and all(len(set(row)) > 20 for row in codes)
    for other in (load_codec(str(weights)), Codec(package.for_transformers())):
        assert np.array_equal(other.encode(SAMPLES), codes)
        assert np.allclose(other.decode(codes), package.decode(codes), atol=1e-5)
