import pytest
import torch

from tests.support.training import last_weights, train_here
from voicekiln.recipes.finetune.ema import restart_from_ema

QUICK = {"steps": 3, "sample_every": 0, "save_every": 9, "validate_every": 9, "training_subset": 0}


@pytest.mark.parametrize(
    ("recipe", "changes", "prefix"),
    [("kokoro", {}, "main/ema."), ("piper", {}, "main/voice."), ("piper", {"method": "vits"}, "main/voice.")],
    ids=["kokoro", "piper", "vits"],
)
def test_start_from_begins_with_the_voice_that_was_exported(stocked_project, tiny_settings, recipe, changes, prefix):
    settings = tiny_settings(recipe) | QUICK | changes
    parent = train_here(stocked_project, recipe, settings | {"learning_rate": 0.01})
    child = train_here(stocked_project, recipe, settings | {"steps": 1, "learning_rate": 0, "start_from": parent.id})
    before, after = ({n: t for n, t in last_weights(run).items() if n.startswith(prefix)} for run in (parent, child))
    assert before
    torch.testing.assert_close(after, before, rtol=1e-4, atol=1e-5)


def test_an_ema_of_the_whole_change_is_not_magnified_by_a_smaller_share():
    trained, ema = torch.tensor([1.0, 2.0]), torch.tensor([0.9, 1.8])
    restart_from_ema(trained, ema, share=0.25)
    torch.testing.assert_close(trained, ema)
