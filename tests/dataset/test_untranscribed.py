"""Data for the recipes that need no text."""

import pytest

from tests.dataset.making import write
from voicekiln.dataset.clips import included_clips
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import inspect
from voicekiln.progress import Progress
from voicekiln.runs.plan import Request, plan_run
from voicekiln.workflows.dataset_jobs import add_recordings
from voicekiln.workflows.runs import prepare_from_spec

SOUNDS = {f"{name}.wav": seed for seed, name in enumerate("abc")}


@pytest.fixture(autouse=True)
def no_whisper(monkeypatch):
    monkeypatch.setattr("voicekiln.dataset.ingest.prepare.transcribe_clips", lambda *_: pytest.fail("It transcribed."))


@pytest.mark.parametrize(
    ("header", "separator", "choices"),
    [
        ("path,duration", ",", {}),
        ("ruta;segundos", ";", {}),
        ("my audio\tlength", "\t", {}),
        ("where#how_long", "#", {"separator": "#"}),
        ("src~len", "~", {"separator": "~", "columns": ["audio", "skip"]}),
    ],
)
def test_a_manifest_may_have_any_separator_and_column_names(tmp_path, header, separator, choices):
    rows = "".join(f"{name}{separator}1.5\n" for name in SOUNDS)
    found = inspect(write(tmp_path, SOUNDS | {"list.csv": f"{header}\n{rows}"}) / "list.csv", ImportChoices(**choices))
    assert ([clip["text"] for clip in found["clips"]], found["rejected"]) == ([None] * 3, [])


@pytest.mark.parametrize("recipe", ["enhancer", "wav2vec2"])
def test_several_manifests_keep_their_split_and_nothing_is_transcribed(project, tmp_path, recipe):
    lists = {"train.csv": "path|duration\na.wav|1\nb.wav|1\n", "dev.csv": "path|duration\nc.wav|1\n"}
    folder = write(tmp_path / "data", SOUNDS | lists)
    spec = {"name": "ada", "recipe": recipe, "data": [str(folder / name) for name in lists]}
    prepare_from_spec(project, Progress(), spec)
    assert [len(clips) for clips in plan_run(project, Request(recipe, {})).snapshot.values()] == [2, 1]


def test_the_page_can_add_recordings_without_whisper(project, tmp_path):
    add_recordings(project, Progress(), str(write(tmp_path / "data", SOUNDS)), needs_text=False)
    assert [clip.text for clip in included_clips(project)] == [None] * 3
