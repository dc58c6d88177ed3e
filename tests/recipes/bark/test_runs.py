"""Whole runs on the shared loop."""

import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import BarkModel, BarkProcessor
from transformers.models.bark import generation_configuration_bark as configs

from tests.recipes.bark.making import BARK, examples_of, needs_gpu, random_speech
from tests.recipes.bark.tiny import save_bark
from tests.support.training import NoteCollector, run_app, train_here, write_spec
from voicekiln.audio.encode import write_audio
from voicekiln.contract.recipe import Context
from voicekiln.dataset.clips import included_clips
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import prepare
from voicekiln.progress import SILENT
from voicekiln.recipes.bark.settings import STAGES
from voicekiln.recipes.bark.token_files import arrays_of, read_prompt
from voicekiln.runs.history import curve

TEXTS = ["Hello.", "A second sentence follows it.", "Three of them, each of its own length, make a few.", "Held out."]


@pytest.mark.parametrize(
    "settings",
    [
        {"device": "cpu"},
        pytest.param({"device": "cuda", "precision": "bf16"}, marks=needs_gpu),
        pytest.param({"device": "cuda", "precision": "fp16"}, marks=needs_gpu),
        pytest.param({"device": "cuda", "precision": "fp16", "method": "full"}, marks=needs_gpu),
        pytest.param(BARK.presets["8 GB GPU"] | {"device": "cuda"}, marks=needs_gpu),
        pytest.param(
            {"device": "cuda", "method": "qlora", "quantization": "int8", "precision": "fp16"}, marks=needs_gpu
        ),
    ],
    ids=lambda settings: "-".join(map(str, settings.values())),
)
def test_one_start_trains_each_stage_with_its_own_curves_and_exports(
    stocked_project, tiny_settings, wider_base, settings
):
    values, listener = (
        tiny_settings("bark") | settings | {"steps": 3, "save_every": 3, "validate_every": 3},
        NoteCollector(),
    )
    if settings["device"] == "cuda":
        values |= {"base": wider_base, "steps": 12, "learning_rate": 0.003}
    run = train_here(stocked_project, "bark", values, listener)
    assert run.finished and [Path(path).name for path in run.exports[:2]] == ["bark", "voice.npz"]
    assert not listener.heard("failed") and not listener.heard("skipped")
    for stage in STAGES:
        losses = curve(run, stage, "validation/loss")[1]
        assert np.isfinite(losses).all() and losses[-1] != losses[0]
        assert list((run.folder / "samples").glob(f"{stage}-*.wav"))


def test_an_exported_dataset_imports_with_its_tokens_and_split(stocked_project, library, tiny_settings):
    def context_of(project, **changes):
        settings = BARK.settings(**tiny_settings("bark") | changes)
        return Context(project, settings, "en", included_clips(project), project.path("run"))

    ours = context_of(stocked_project)
    (archive,) = BARK.actions["dataset"].run(ours, ours.clips[0])
    with zipfile.ZipFile(archive) as files:
        audio, text = files.read("valid.txt").decode().strip().split("|")
        assert set(np.load(files.open(f"tokens/{Path(audio).stem}.npz"))) == {"semantic", "coarse", "fine"}

    other = library.create("other")
    prepare(other, [(archive, ImportChoices())], SILENT)
    theirs = context_of(other, codec="/nowhere", hubert="/nowhere", quantizer="/nowhere.pth")
    assert [clip.text for clip in theirs.clips if clip.split == "validation"] == [text]
    before, after = ({e.clip.text: e.tokens()["semantic"].tolist() for e in examples_of(c)} for c in (ours, theirs))
    assert before == after and len(after) == 12


def sequences():
    """Generated, or the shortest of the .npz voice prompts in the folder that BARK_PROMPTS names."""
    if folder := os.environ.get("BARK_PROMPTS"):
        return sorted(map(read_prompt, Path(folder).glob("*.npz")), key=lambda speech: len(speech.semantic))[:4]
    return [random_speech(tokens, seed=tokens) for tokens in (52, 60, 230, 55)]  # at 230 the coarse window slides


@pytest.mark.slow
def test_plain_transformers_recites_what_a_tiny_bark_was_trained_on(tmp_path):
    speeches, data = sequences(), tmp_path / "recordings"
    (data / "tokens").mkdir(parents=True)
    for index, speech in enumerate(speeches):
        noise = np.random.default_rng(index).normal(0, 0.1, 320 * speech.codes.shape[1])
        write_audio(data / "wavs" / f"{index}.wav", noise, 24_000)
        np.savez(data / "tokens" / f"{index}.npz", **arrays_of(speech))
        with (data / ("valid.txt" if index == 3 else "train.txt")).open("a") as lines:
            lines.write(f"wavs/{index}.wav|{TEXTS[index]}\n")
    torch.manual_seed(0)
    real = "BARK_PROMPTS" in os.environ  # longer, and full of repeated tokens, so harder to learn by heart
    base = save_bark(tmp_path / "base", *((128, 2, 2) if real else (32, 1, 1)))
    steps, rate = (1000, 0.003) if real else (350, 0.007)
    settings = {"base": str(base), "method": "full", "steps": steps, "batch_size": 3, "learning_rate": rate}
    settings |= {"prompt_share": 0, "export": "last", "save_every": steps, "validate_every": steps, "sample_every": 0}
    export = trained_export(tmp_path, settings)
    if real:  # the coarse model meets the same tokens at other positions in each window, so it has the most to learn
        longer = {"base": export, "stages": ["coarse"], "steps": 1500, "learning_rate": 0.002}
        export = trained_export(tmp_path, settings | longer)
    wrong = mistakes_in_reciting(export, speeches)
    assert set(wrong.values()) == {0}, str(wrong)


def trained_export(folder, settings):
    status, report, messages = run_app(folder, "--train", write_spec(folder, settings, recipe="bark"))
    assert status == 0 and report["clips"] == 4, messages
    return report["exports"][0]


def mistakes_in_reciting(export, speeches):
    bark, processor = BarkModel.from_pretrained(export), BarkProcessor.from_pretrained(export)
    greedy = (
        configs.BarkSemanticGenerationConfig(),
        configs.BarkCoarseGenerationConfig(),
        configs.BarkFineGenerationConfig(),
    )
    wrong = {}
    for text, speech in zip(TEXTS[:3], speeches, strict=False):
        semantic, coarse = torch.tensor(speech.semantic)[None], torch.tensor(speech.coarse())[None]
        recited = {
            "semantic": (
                bark.semantic.generate(**processor(text), semantic_generation_config=greedy[0]),
                [*speech.semantic, 10_000],
            ),
            "coarse": (bark.coarse_acoustics.generate(semantic, *greedy[:2]), speech.coarse()),
            "fine": (bark.fine_acoustics.generate(coarse, *greedy), speech.codes),
        }
        for stage, (said, expected) in recited.items():
            same_length = said[0].shape == np.shape(expected)
            wrong[text, stage] = int((said[0].numpy() != expected).sum()) if same_length else said.shape
    return wrong
