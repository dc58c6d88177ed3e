import pytest
import torch

from tests.recipes.piper.tiny import make_model
from voicekiln.recipes.piper.decoding import decode


@pytest.mark.parametrize("quality", ["medium", "high"])
@pytest.mark.parametrize("frames", [193, 320, 333])
def test_a_long_latent_is_decoded_in_windows_to_the_same_sound(quality, frames):
    with torch.no_grad():
        decoder, latent = make_model(quality).dec, torch.randn(2, 8, frames)
        expected = decoder(latent)[:, 0]  # first, since it also renews the normalised weights
        torch.testing.assert_close(decode(decoder, latent), expected, atol=1e-4, rtol=0)
