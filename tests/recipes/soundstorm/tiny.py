import torch

from tests.recipes.bark.tiny import save_hubert
from tests.recipes.valle.tiny import TINY_CODEC


def make_settings(folder):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        encoder = save_hubert(folder / "hubert", layers=2)
    return TINY_CODEC | {"semantic_encoder": str(encoder), "semantic_clusters": 8, "crop_seconds": 1.3}
