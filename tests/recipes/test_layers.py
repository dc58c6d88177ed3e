import pytest
import torch

from voicekiln.recipes.layers import Attention, Block, KVCache, sequence_mask


@pytest.fixture
def hidden():
    torch.manual_seed(0)
    return torch.randn(2, 9, 16)


@pytest.mark.parametrize("cuts", [[4], [1, 2, 3, 8]])
def test_a_causal_block_gives_the_same_in_cached_pieces(hidden, cuts):
    block, cache = Block(16, 2, causal=True, rotary=True), KVCache()
    pieces = [block(piece, cache=cache) for piece in hidden.tensor_split(cuts, dim=1)]
    torch.testing.assert_close(torch.cat(pieces, dim=1), block(hidden))


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("biased", [False, True])
def test_padding_changes_nothing(hidden, causal, biased):
    block, bias = Block(16, 2, causal=causal, rotary=True), torch.randn(2, 9, 9) if biased else None
    together = block(hidden, sequence_mask(torch.tensor([9, 5]), 9), bias=bias)
    torch.testing.assert_close(together[1:, :5], block(hidden[1:, :5], bias=bias[:, :5, :5] if biased else None))


def test_rotary_attention_knows_order_and_distance_but_not_place(hidden):
    attention = Attention(16, 2, rotary=True)
    alone, real = attention(hidden[:, 3:]), (torch.arange(9) >= 3).expand(2, 9)
    torch.testing.assert_close(attention(hidden, real)[:, 3:], alone)
    assert not torch.allclose(attention(hidden[:, 3:].flip(1)).flip(1), alone, atol=1e-3)


def test_a_bias_steers_attention(hidden):
    attention, only_itself = Attention(16, 2), torch.eye(9).log()
    torch.testing.assert_close(attention(hidden, bias=only_itself)[:, 4:5], attention(hidden[:, 4:5]))
