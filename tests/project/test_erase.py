"""Deleted clips are looked for in every byte of the project, of the page's cache and of the project's zip."""

import shutil
import time
import zipfile
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from types import SimpleNamespace

import pytest
import soundfile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.dataset.making import bring, rows, talk, write
from tests.scoring.humming import HummingRecipe
from tests.scoring.making import make_run
from tests.support.jobs import at_work
from tests.support.training import go_on, new_run, stop_after, train_here
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.contract.registry import all_recipes
from voicekiln.dataset import history
from voicekiln.dataset.clips import included_clips
from voicekiln.dataset.editor import edits
from voicekiln.dataset.editor.ljspeech import export_dataset
from voicekiln.errors import InputError
from voicekiln.exporting.export import finish_run
from voicekiln.files import write_json
from voicekiln.jobs.launch import submit, wait
from voicekiln.library.archive import unpack
from voicekiln.library.projects import Library
from voicekiln.progress import SILENT
from voicekiln.recipes.bark import prompts
from voicekiln.runs.contexts import context_of
from voicekiln.runs.history import samples
from voicekiln.runs.records import get_run
from voicekiln.scoring.blind import QUESTIONS, blind_tests, cast_vote, start_test
from voicekiln.speaking.voices import NamedVoice, voice_in_use
from voicekiln.tokenizers.cache import clip_key
from voicekiln.workflows.clean import clean_clips, try_cleaning
from voicekiln.workflows.dataset_jobs import add_recordings
from voicekiln.workflows.deletion import UNDO_DAYS, erase_deleted, erase_due, erasure_times
from voicekiln.workflows.pack import pack
from voicekiln.workflows.tokenize import tokenize_clips
from voicekiln_ui.access import offer

SECRET = "My pin is zebra quartz."


def sound_of(project, audio):
    """Some bytes from the middle of a stored clip."""
    pcm, _ = soundfile.read(project.path(audio), dtype="int16")
    return pcm[len(pcm) // 2 :][:200].tobytes()


def holding(place, *traces):
    """The files below a folder or in a zip that have any of these in their name or content."""
    if place.is_dir():
        contents = {str(path.relative_to(place)): path.read_bytes() for path in place.rglob("*") if path.is_file()}
    else:
        with zipfile.ZipFile(place) as archive:
            contents = {name: archive.read(name) for name in archive.namelist()}
    wanted = [trace if isinstance(trace, bytes) else str(trace).encode() for trace in traces]
    return [name for name, content in contents.items() if any(each in name.encode() + content for each in wanted)]


def named(project, name):
    return next(row for row in rows(project) if row["name"] == name)


def days_later(monkeypatch, days):
    then = time.time() + days * 24 * 3600
    monkeypatch.setattr("voicekiln.workflows.deletion.time", SimpleNamespace(time=lambda: then))


@pytest.fixture
def data(tmp_path):
    files = {"first.wav": talk([1.5, 1.5], 0.5)[0], "diary.wav": 1, "last.wav": 2}
    manifest = f"first|Hello there, my walrus.\ndiary|{SECRET}\nlast|Good night."
    return write(tmp_path / "private folder", files | {"metadata.csv": manifest})


def test_a_clip_that_was_trained_tested_and_exported_leaves_no_trace(
    library, project, recordings, tiny_settings, tmp_path, monkeypatch
):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(library.page_cache))
    assert wait(project, submit(project, "import", path=str(recordings), needs_text=False)).status == "finished"
    values = tiny_settings() | {"steps": 2}
    tokenize_clips(project, SILENT, "piper", values)
    run = train_here(project, "piper", values)
    clip = run.snapshot()["validation"][0]
    name = edits.get_row(project, clip.id)["name"]
    test = start_test(NamedVoice(run, "base"), NamedVoice(run, "export"), QUESTIONS[0])
    quoting = next(entry for entry in test.rounds if entry.text == clip.text)
    cast_vote(project, test.id, quoting.number, "A")
    export_dataset(project)
    try_cleaning(project, SILENT, ["trim"], clip.id)
    offer(project, clip.audio)
    shutil.copy(project.path("project.db"), project.path("project.db.damaged-1"))
    traces = [clip.text, name, clip.audio, sound_of(project, clip.audio), clip_key(clip)]
    assert all(holding(project.folder, trace) for trace in traces) and holding(library.page_cache, *traces)
    assert samples(run)

    edits.delete_clips(project, [clip.id])
    packed = pack(project, tmp_path / "ada.zip")
    assert holding(packed, *traces, recordings) == []
    history.undo(project)
    assert clip in included_clips(project) and project.path(clip.audio).exists()
    history.redo(project)

    assert erase_deleted(library, project) == 1
    assert holding(project.folder, *traces) == holding(library.page_cache, *traces) == []
    for each in (project, unpack(library, packed)):
        kept = get_run(each, run.id)
        assert (len(included_clips(each)), kept.status(), samples(kept)) == (11, "finished", [])
        assert not list(kept.folder.glob("samples/*"))
        assert all(each.path(clip.audio).exists() for clips in kept.snapshot().values() for clip in clips)
        assert [entry.vote for entry in blind_tests(each)[0].rounds if entry.vote] == ["A"]
    assert tokenize_clips(project, SILENT, "piper", values)["newly_encoded"] == 0

    edits.delete_clips(project, [row["id"] for row in rows(project)])
    erase_deleted(library, project)
    assert not list(project.folder.glob("clips/*/*")) and not list(project.folder.glob("tokens/*/*"))
    assert len(NamedVoice(get_run(project, run.id), "export").load(SILENT).speak("Hello.", SynthesisOptions()).samples)


def test_a_stopped_run_goes_on_without_an_erased_clip(library, stocked_project, tiny_settings, monkeypatch):
    run = stop_after(new_run(stocked_project, "piper", tiny_settings() | {"steps": 2}), 1, monkeypatch)
    clip = run.snapshot()["train"][0]
    monkeypatch.setattr(prompts, "write_prompt", lambda path, _: path.write_text(clip.text))
    monkeypatch.setattr(prompts, "read_prompt", lambda _: None)
    monkeypatch.setattr(prompts, "_from_clips", lambda _: None)
    prompts.run_prompt(replace(context_of(run), settings=SimpleNamespace(prompt=None)))  # as a Bark run keeps one
    edits.delete_clips(stocked_project, [clip.id])
    erase_deleted(library, stocked_project)
    finished = go_on(run)
    assert (finished.status(), finished.resumed_from, finished.clips) == ("finished", 1, 11)
    assert holding(stocked_project.folder, clip.text) == []


def test_an_export_that_holds_clips_goes_with_one_and_its_version_still_speaks(library, project, tmp_path, monkeypatch):
    monkeypatch.setitem(all_recipes(), "humming", HummingRecipe())
    monkeypatch.setattr(HummingRecipe, "exports_clips", True)
    bring(project, write(tmp_path / "data", {"a.wav": 0, "b.wav": 1, "c.wav": 2}))
    finish_run(run := make_run(project), SILENT, "cpu")
    write_json(run.folder / "clips.json", {"train": list(map(asdict, included_clips(project))), "validation": []})
    edits.delete_clips(project, [rows(project)[0]["id"]])
    assert not any("exports/" in name for name in zipfile.ZipFile(pack(project, tmp_path / "a.zip")).namelist())
    erase_deleted(library, project)
    assert not list(project.folder.glob("exports/*")) and not get_run(project, run.id).exports
    assert len(voice_in_use(project).load().speak("Hello.", SynthesisOptions()).samples)


def test_an_import_that_is_at_work_is_not_undone_but_an_edit_is(project, data):
    add_recordings(project, SILENT, str(data), needs_text=False)
    edits.delete_clips(project, [named(project, "diary")["id"]])
    with at_work(project, "import"):
        assert history.undo(project) == "deleting diary"
        with pytest.raises(InputError, match="still being added"):
            history.undo(project)
    assert history.undo(project) == "adding 3 clips"


def test_earlier_versions_go_too_and_other_edits_can_still_be_undone(library, project, data):
    add_recordings(project, SILENT, str(data), needs_text=False)
    diary, last = named(project, "diary"), named(project, "last")
    traces = [SECRET, "diary", "second try", sound_of(project, diary["audio"])]
    edits.set_text(project, diary["id"], "A second try.")
    clean_clips(project, SILENT, ["loudness"])
    traces.append(sound_of(project, named(project, "diary")["audio"]))
    edits.set_text(project, last["id"], "Sleep well.")
    edits.delete_clips(project, [diary["id"]])
    erase_deleted(library, project)
    assert holding(project.folder, *traces) == []
    assert [history.undo(project) for _ in range(2)] == ["the text of last", "cleaning (match loudness)"]
    assert named(project, "last") == last and project.path(last["audio"]).exists()
    assert history.undo(project) == "adding 2 clips"


def test_the_clip_that_a_deleted_half_was_split_from_goes_too(library, project, data):
    bring(project, data)
    _, half = edits.split_clip(project, named(project, "first")["id"])
    traces = ["walrus", sound_of(project, named(project, "firstb")["audio"])]
    edits.delete_clips(project, [half])
    erase_deleted(library, project)
    for _ in range(2):
        assert holding(project.folder, *traces) == []
        assert [row["name"] for row in rows(project)] == ["firsta", "diary", "last"]
        bring(project, data)


@pytest.mark.parametrize("cues", [False, True])
def test_project_json_does_not_bring_back_what_was_erased_but_adding_it_does(library, project, data, tmp_path, cues):
    if cues:
        lines = f"1\n00:00:00,300 --> 00:00:03,300\nHello there.\n\n2\n00:00:04,000 --> 00:00:07,500\n{SECRET}\n"
        data = write(tmp_path / "talk", {"talk.wav": talk([3, 3], 0.6)[0], "talk.srt": lines})
    bring(project, data)
    row = next(row for row in rows(project) if row["text"] == SECRET)
    traces = [SECRET, sound_of(project, row["audio"])]
    edits.delete_clips(project, [row["id"]])
    erase_deleted(library, project)
    bring(project, data)
    assert holding(project.folder, *traces) == []
    assert add_recordings(project, SILENT, str(data), needs_text=False)["added"] == 1
    assert sound_of(project, rows(project)[-1]["audio"]) == traces[1] and rows(project)[-1]["text"] == SECRET


def test_a_long_recordings_script_loses_the_erased_sentence(library, project, tmp_path):
    data = write(tmp_path / "data", {"long.wav": talk([8, 8, 8])[0], "long.txt": f"One. {SECRET} Three."})
    bring(project, data)
    with project.connect() as db:  # as Whisper would have matched them
        for row, text in zip(rows(project), ["One.", SECRET, "Three."], strict=True):
            db.execute("UPDATE clips SET text = ?, text_by = 'script' WHERE id = ?", [text, row["id"]])
    edits.delete_clips(project, [rows(project)[1]["id"]])
    erase_deleted(library, project)
    bring(project, data)
    assert holding(project.folder, SECRET) == [] and [row["text"] for row in rows(project)] == ["One.", "Three."]


def test_a_recording_that_was_added_again_is_not_erased_with_its_first_copy(library, project, data, tiny_settings):
    add_recordings(project, SILENT, str(data), needs_text=False)
    run = new_run(project, "piper", tiny_settings())
    snapshot = run.snapshot()
    history.undo(project)
    add_recordings(project, SILENT, str(data), needs_text=False)
    assert erase_deleted(library, project) == 3
    assert run.snapshot() == snapshot and all(project.path(row["audio"]).exists() for row in rows(project))
    write(data, {"metadata.csv": "last|Corrected.\nfirst|Hello.\ndiary|Nothing."})
    assert add_recordings(project, SILENT, str(data), needs_text=False)["corrected"] == 3


def test_it_is_erased_unasked_after_a_week_but_not_during_work(library, project, data, monkeypatch):
    bring(project, data)
    edits.delete_clips(project, [named(project, "diary")["id"]])
    days_later(monkeypatch, UNDO_DAYS - 1)
    erase_due(library, project)
    assert history.last_edit(project) == "deleting diary"
    days_later(monkeypatch, UNDO_DAYS + 1)
    with at_work(project, "train"):
        erase_due(library, project)
        with pytest.raises(InputError, match="still at work"):
            erase_deleted(library, project)
    assert holding(project.folder, SECRET)
    erase_due(library, project)
    assert holding(project.folder, SECRET) == [] and erasure_times(project) == {}


def test_what_left_project_jsons_data_goes_once_no_run_waits_for_it(library, project, data, tiny_settings, tmp_path):
    bring(project, data)
    run, manifest = new_run(project, "piper", tiny_settings()), (data / "metadata.csv").read_text()
    write(data, {"metadata.csv": manifest.replace(f"diary|{SECRET}\n", "")})
    (data / "diary.wav").rename(tmp_path / "diary.wav")
    bring(project, data)
    assert erase_deleted(library, project) == 0
    run.update(finished=True)
    assert holding(pack(project, tmp_path / "ada.zip"), SECRET) == []
    assert erase_deleted(library, project) == 1 and holding(project.folder, SECRET) == []
    (tmp_path / "diary.wav").rename(data / "diary.wav")
    bring(project, write(data, {"metadata.csv": manifest}))
    assert named(project, "diary")["text"] == SECRET


ACTIONS = st.tuples(st.sampled_from(["split", "merge", "delete", "undo", "redo", "erase"]), st.integers(0, 5))


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(actions=st.lists(ACTIONS, min_size=4, max_size=10))
def test_after_any_edits_only_the_listed_words_are_left_and_every_step_still_works(tmp_path_factory, actions):
    folder, words = tmp_path_factory.mktemp("edits"), [f"qq{letter * 3}" for letter in "abcdef"]
    files = {f"{number}.wav": talk([0.9, 0.9], 0.3, number)[0] for number in range(3)}
    files |= {f"{number}.txt": " ".join(words[2 * number :][:2]) for number in range(3)}
    project = (library := Library(folder / "projects")).create("ada")
    bring(project, write(folder / "data", files))
    for action, place in [*actions, ("erase", 0)]:
        clip_id = (ids := [row["id"] for row in rows(project)] or [0])[place % len(ids)]
        with suppress(InputError):
            {
                "split": partial(edits.split_clip, project, clip_id),
                "merge": partial(edits.merge_with_next, project, clip_id),
                "delete": partial(edits.delete_clips, project, [clip_id]),
                "undo": partial(history.undo, project),
                "redo": partial(history.redo, project),
                "erase": partial(erase_deleted, library, project),
            }[action]()

    def listed():
        assert all(project.path(row["audio"]).exists() for row in rows(project))
        return " ".join(row["text"] or "" for row in rows(project)).split()

    left = listed()
    assert [word for word in words if holding(project.folder, word)] == left
    while history.last_edit(project):
        history.undo(project)
        assert listed() == left
