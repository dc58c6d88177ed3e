import numpy as np
import pytest
import torch
from transformers import HubertModel

from tests.recipes.bark.tiny import quantizer_layers, save_hubert, save_quantizer
from voicekiln.errors import InputError
from voicekiln.tokenizers.semantic import SemanticEncoder, load_quantizer


@pytest.fixture(scope="module")
def hubert(tmp_path_factory):
    return str(save_hubert(tmp_path_factory.mktemp("hubert")))


@pytest.mark.parametrize("version", [0, 1])
def test_tokens_are_the_quantizers_reading_of_layer_nine_of_unscaled_audio(hubert, tmp_path, version):
    torch.manual_seed(0)
    layers = quantizer_layers(version)
    renamed = save_quantizer(tmp_path / "as saved.pth", version, layers).rename(tmp_path / "polish.pth")
    samples = 0.2 + 0.05 * torch.randn(16_000)

    states = HubertModel.from_pretrained(hubert)(samples[None], output_hidden_states=True).hidden_states
    expected = {}
    for layer in (8, 9, 10):
        hidden = layers["lstm"](states[layer][0])[0]
        expected[layer] = layers["fc"](layers["intermediate"](hidden) if version else hidden).argmax(1).numpy()
    tokens = SemanticEncoder(hubert, str(renamed)).encode(samples.numpy())
    assert len(tokens) == 49
    assert [np.array_equal(tokens, expected[layer]) for layer in expected] == [False, True, False]


def test_a_quantizer_on_the_hub_is_named_by_repository_and_file(tmp_path, monkeypatch):
    files = {("owner/repo", "models/q.pth"): save_quantizer(tmp_path / "q.pth", 1)}
    monkeypatch.setattr("voicekiln.tokenizers.semantic.fetch_file", lambda repo, file, _: files[repo, file])
    assert load_quantizer("owner/repo/models/q.pth").intermediate.out_features == 20


def test_models_that_do_not_belong_together_are_refused(hubert, tmp_path):
    torch.save({"weight": torch.zeros(1)}, tmp_path / "other.pth")
    with pytest.raises(InputError, match="not a HuBERT quantizer"):
        SemanticEncoder(hubert, str(tmp_path / "other.pth"))
    with pytest.raises(InputError, match="not made for"):
        SemanticEncoder(hubert, str(save_quantizer(tmp_path / "wide.pth", 0, quantizer_layers(0, features=32))))
    with pytest.raises(InputError, match="not made for"):
        SemanticEncoder(str(save_hubert(tmp_path / "shallow", layers=8)), str(save_quantizer(tmp_path / "q.pth")))
