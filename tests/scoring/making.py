"""Runs made by hand, tiny scorers in their real formats, and the fixtures that the Listen tests share."""

import os
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.scoring.humming import RATE, SPEAKER_HZ, hum
from voicekiln.audio.encode import write_audio
from voicekiln.contract.registry import all_recipes, get_recipe
from voicekiln.dataset.clips import Clip
from voicekiln.files import write_json
from voicekiln.progress import Progress
from voicekiln.runs.checkpoints import STATE, WEIGHTS, checkpoint_at, checksum
from voicekiln.runs.history import Sample, add_metrics, add_sample
from voicekiln.runs.records import add_run
from voicekiln.speaking.client import SynthesisClient

TEXTS = [f"The {animal} went over to see what was there." for animal in "ox cat mule horse rabbit giraffe elk".split()]  # noqa: SIM905
LEARNING = [{"pitch_hz": 330}, {"pitch_hz": SPEAKER_HZ}]


class Notes(Progress):
    def __init__(self):
        self.warnings, self.remarks = [], []

    def note(self, text, *, warning=False):
        (self.warnings if warning else self.remarks).append(text)


def make_run(project, checkpoints=LEARNING, language="en", held_out=3, recipe="humming", **settings):
    """A trained humming run. A checkpoint is its weights, and perhaps a "stage" and a "validation" loss."""
    clips = []
    for number, text in enumerate(TEXTS):
        samples, audio = hum(text, SPEAKER_HZ), f"clips/{number}.wav"
        write_audio(project.path(audio), samples, RATE, durable=False)
        clips.append(Clip(number, audio, text, len(samples) / RATE))
    values = get_recipe(recipe).settings(**{"score": False} | settings).model_dump(mode="json")
    snapshot = {"train": clips[held_out:], "validation": clips[:held_out]}
    run = add_run(project, snapshot, recipe=recipe, language=language, data="", requested=values, settings=values)
    for number, described in enumerate(checkpoints, 1):
        weights, step = dict(described), 10 * number
        stage, loss = weights.pop("stage", "main"), weights.pop("validation", 1 / number)
        folder = checkpoint_at(run, stage, step).folder
        folder.mkdir(parents=True)
        save_file({name: np.float32([value]) for name, value in weights.items()}, folder / WEIGHTS)
        write_json(
            folder / STATE, {"position": {}, "validation": loss, "checksums": {WEIGHTS: checksum(folder / WEIGHTS)}}
        )
        add_metrics(run, [(stage, f"{part}/loss", step, loss) for part in ("train", "validation")])
        sample = f"runs/{run.id}/samples/{step}.wav"
        write_audio(project.path(sample), hum(TEXTS[0], weights.get("pitch_hz", 200)), RATE, durable=False)
        add_sample(run, Sample(stage, step, "speech", sample))
    return run.update(trained=True, steps=10 * len(checkpoints))


def save_speech_model(folder, kind):
    """As the hub has them: WavLM with its x-vector head in a .bin of the old key names, or wav2vec2 with a CTC head."""
    import torch
    import transformers

    torch.manual_seed(0)
    shape = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
    shape |= {"conv_dim": [32] * 3, "conv_stride": [5, 8, 8], "conv_kernel": [200, 8, 8], "num_conv_pos_embeddings": 8}
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    if kind == "wav2vec2":
        transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(**shape)).save_pretrained(folder)
        return folder
    config = transformers.WavLMConfig(**shape, tdnn_dim=[16] * 5, xvector_output_dim=12, use_weighted_layer_sum=True)
    config.save_pretrained(folder)
    old_names = {"parametrizations.weight.original0": "weight_g", "parametrizations.weight.original1": "weight_v"}
    state = transformers.WavLMForXVector(config).state_dict()
    for new, old in old_names.items():
        state = {key.replace(new, old): value for key, value in state.items()}
    torch.save(state, folder / "pytorch_model.bin")
    return folder


@pytest.fixture(autouse=True)
def humming(tmp_path_factory, monkeypatch):
    """Installs the recipe, and points every scorer at a folder that is not there, so that no test asks the hub."""
    site = tmp_path_factory.mktemp("site")
    (record := site / "humming-1.dist-info").mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: humming\nVersion: 1\n")
    points = "".join(f"{name} = tests.scoring.humming:{name.title()}Recipe\n" for name in ("humming", "echoing"))
    (record / "entry_points.txt").write_text(f"[voicekiln.recipes]\n{points}")
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(site), str(Path(__file__).parents[2])]), prepend=os.pathsep)
    for name in ("SPEAKER_MODEL", "FALLBACK_SPEAKER_MODEL", "SCORING_WHISPER"):
        monkeypatch.setenv(f"VOICEKILN_{name}", str(site / "absent"))
    all_recipes.cache_clear()
    yield
    all_recipes.cache_clear()


@pytest.fixture(scope="session")
def tiny_wav2vec2(tmp_path_factory):
    return save_speech_model(tmp_path_factory.mktemp("wav2vec2"), "wav2vec2")


@pytest.fixture
def with_likeness(tiny_wav2vec2, monkeypatch):
    monkeypatch.setenv("VOICEKILN_FALLBACK_SPEAKER_MODEL", str(tiny_wav2vec2))


@pytest.fixture
def speaker():
    yield (speaker := SynthesisClient())
    speaker.close()
