import numpy as np
import pytest
import torch

from tests.dataset.making import bring, write
from tests.dataset.test_room import dry, with_noise
from voicekiln.audio.levels import rms
from voicekiln.progress import SILENT
from voicekiln.recipes.piper.recipe import PiperRecipe
from voicekiln.recipes.piper.vits.losses import distances
from voicekiln.runs.plan import Request, plan_run

RECIPE = PiperRecipe()


def contexts(folder, project, settings, clips):
    """With `remove_room`, and without."""
    files = {f"{number}.wav": clip for number, clip in enumerate(clips)}
    bring(
        project, write(folder / "memo", files | {"metadata.csv": "".join(f"{name}|Mind the gap.\n" for name in files)})
    )
    return [
        plan_run(project, Request("piper", settings | changes)).context(SILENT)
        for changes in ({}, {"remove_room": False})
    ]


def test_clean_recordings_are_left_alone(tmp_path, project, tiny_settings):
    on, off = contexts(tmp_path, project, tiny_settings(), [dry(seed) for seed in range(3)])
    assert RECIPE.tokenizer(on).identity == RECIPE.tokenizer(off).identity


def test_a_noisy_clip_is_previewed_cleaned_and_keeps_its_recording(tmp_path, project, tiny_settings):
    on, off = contexts(tmp_path, project, tiny_settings(), [with_noise(dry(seed)) for seed in range(3)])
    tokenizers, clip = [RECIPE.tokenizer(context) for context in (on, off)], on.clips[0]
    cleaned, plain = (each.preview(clip, each.encode(clip)).decoded.samples for each in tokenizers)
    assert rms(cleaned[:2000]) < rms(plain[:2000]) / 5 and rms(cleaned) > 0.9 * rms(plain)
    assert np.array_equal(tokenizers[0].encode(clip)["recorded"], tokenizers[1].encode(clip)["audio"])


def test_the_loss_wants_no_noise_and_forgives_what_lay_under_it():
    speech = torch.from_numpy(dry(0))[None, :32768]
    noise, faint = (torch.randn(speech.shape, generator=torch.Generator().manual_seed(seed)) for seed in (0, 1))
    recorded = speech + 0.01 * noise

    def texture(generated, recorded=None):
        return distances(generated, speech, 16000, torch.tensor(0.05), recorded)["texture"].item()

    assert texture(speech, recorded) == pytest.approx(0)
    assert texture(speech + 0.002 * faint, recorded) < texture(speech + 0.002 * faint) / 10
    assert texture(speech + 0.01 * faint, recorded) > 5 * texture(speech + 0.002 * faint, recorded)
