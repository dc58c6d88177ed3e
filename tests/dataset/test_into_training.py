"""Datasets that break other tools only once training starts."""

import os
from pathlib import Path

import pytest

from tests.dataset.making import bring, write
from tests.support.training import NoteCollector, run_app, train_here, write_spec
from voicekiln.dataset.clips import included_clips
from voicekiln.dataset.editor.edits import set_text
from voicekiln.errors import InputError
from voicekiln.jobs.queue import log_tail
from voicekiln.library.projects import Library
from voicekiln_ui.access import offer


def three_clips(folder, texts):
    manifest = "".join(f"{seed}|{text}\n" for seed, text in enumerate(texts))
    return write(folder, {f"{seed}.wav": seed for seed in range(3)} | {"metadata.csv": manifest})


def test_three_clips_train_in_batches_of_sixteen_with_a_warning(tmp_path, project, tiny_settings):
    progress = NoteCollector()
    bring(
        project,
        three_clips(tmp_path / "data", ["One cat.", "Two dogs.", "No fish."]),
        transcribe=True,
        progress=progress,
    )
    assert progress.heard("Too little for a good likeness")
    assert train_here(project, "piper", tiny_settings() | {"steps": 2, "batch_size": 16}).steps == 2


def test_japanese_text_on_an_english_base_is_refused_by_name(tmp_path, project, tiny_settings):
    bring(project, three_clips(tmp_path / "data", ["こんにちは。", "ありがとう。", "さようなら。"]))
    with pytest.raises(InputError, match='Hiragana script, but the language is "en"'):
        train_here(project, "piper", tiny_settings() | {"steps": 2})


def test_a_legacy_code_page_and_a_project_outside_the_working_folder(tmp_path, tmp_path_factory):
    write(three_clips(tmp_path / "recordings", ["One.", "Two.", "Three."]), {"声.wav": b""})
    library = Library(tmp_path_factory.mktemp("elsewhere") / 'My Voice; "new"')
    legacy = os.environ | {"PYTHONIOENCODING": "cp1252", "PYTHONUTF8": "0"}
    spec = write_spec(tmp_path, {})
    status, result, _ = run_app(tmp_path, "--prepare", spec, "--projects", library.folder, env=legacy)
    assert (status, len(result["clips"]), result["rejected"][0]["source"]) == (0, 3, "声.wav")
    project = library.open("ada")
    assert "声.wav" in log_tail(project, project.query("SELECT id FROM jobs")[0]["id"])
    assert Path(offer(project, result["clips"][0]["stored"])).stat().st_size > 40_000


def test_a_run_does_not_begin_on_the_few_clips_whose_text_fits(stocked_project, tiny_settings):
    for clip in included_clips(stocked_project)[:7]:
        set_text(stocked_project, clip.id, f"Far too many words for clip {clip.id}. " * 9)
    with pytest.raises(InputError, match="7 of 12 clips do not fit"):
        train_here(stocked_project, "piper", tiny_settings() | {"steps": 1})
