import io
import json
import zipfile

import numpy as np
import pytest
import soundfile
from pathvalidate import is_valid_filepath

import voicekiln
from tests.scoring.humming import RATE, hum, pitch_of
from tests.serving.running import export_humming
from voicekiln.audio.decode import read_audio
from voicekiln.audio.encode import write_audio
from voicekiln.dataset.clips import included_clips
from voicekiln.dataset.editor.edits import delete_clips, merge_clips
from voicekiln.dataset.history import forget_all, undo
from voicekiln.errors import InputError
from voicekiln.exporting.phrases import export_board, export_wavs
from voicekiln.speaking.conversation import phrase_sound, phrase_warning, typed_part
from voicekiln.speaking.in_use import use_voice
from voicekiln.speaking.phrases import add_phrase, change_phrase, list_phrases
from voicekiln.speaking.voices import voice_in_use
from voicekiln.workflows.deletion import erase_deleted
from voicekiln.workflows.phrases import delete_phrase


@pytest.fixture
def take(tmp_path):
    write_audio(path := tmp_path / "take.mp3", hum("I love you all", 300), RATE)
    return path


def near(hz):
    return pytest.approx(hz, rel=0.05)


def holds(project, words):
    return any(words.encode() in file.read_bytes() for file in project.folder.rglob("*") if file.is_file())


def test_phrases_keep_their_groups_and_bad_ones_are_refused(project, take, tmp_path):
    for text, group in [(" Yes\tplease ", ""), ("Water", "Needs"), ("No", "everyday"), ("Yes please", "Everyday")]:
        add_phrase(project, text, group)
    assert [(each.group_name, each.text) for each in list_phrases(project)] == [
        ("Everyday", "Yes please"),
        ("Everyday", "No"),
        ("Needs", "Water"),
    ]
    change_phrase(project, list_phrases(project)[1].id, "Tea", "needs")
    assert [each.text for each in list_phrases(project) if each.group_name == "Needs"] == ["Water", "Tea"]
    write_audio(tmp_path / "silent.wav", np.zeros(RATE), RATE)
    (tmp_path / "text.wav").write_text("not sound")
    for text, more, message in [
        (" … ", {}, "words first"),
        ("word " * 300, {}, "1,000"),
        ("Hi", {"group_name": "x" * 61}, "60"),
        ("Hi", {"recording": tmp_path / "silent.wav"}, "silent"),
        ("Hi", {"recording": tmp_path / "text.wav"}, "text.wav"),
        ("Hi", {"clip_id": 7}, "no longer"),
        ("Hi", {"clip_id": 7, "recording": take}, "one sound"),
    ]:
        with pytest.raises(InputError, match=message):
            add_phrase(project, text, **more)
    assert len(list_phrases(project)) == 3 and not project.path("phrases").exists()


def test_a_phrase_is_made_once_for_each_voice_and_a_recording_needs_none(project, speaker, take):
    banked, spoken = add_phrase(project, "I love you", recording=take), add_phrase(project, "Say привет now")
    assert pitch_of(read_audio(phrase_sound(speaker, project, banked)).samples) == near(300)
    with pytest.raises(InputError, match="no voice yet"):
        phrase_sound(speaker, project, spoken)
    export_humming(project, 120)
    first = phrase_sound(speaker, project, spoken)
    assert pitch_of(read_audio(first).samples) == near(120) and "привет" in phrase_warning(project, spoken)
    export_humming(project, 200)
    assert phrase_sound(None, project, spoken) == first
    use_voice(project, "run-002")
    assert pitch_of(read_audio(phrase_sound(speaker, project, spoken)).samples) == near(200) and not first.exists()


def test_typed_text_comes_in_parts_from_a_loaded_voice_and_leaves_nothing(project, speaker, monkeypatch, tmp_path):
    monkeypatch.setenv("HUMMING_LOADS", str(loads := tmp_path / "loads"))
    export_humming(project)
    loads.write_text("")
    speaker.load(voice_in_use(project))
    assert loads.read_text().count("load") == 1
    parts = [typed_part(speaker, project, "This is the first one. Here comes the second.", n) for n in (0, 1)]
    assert [part.is_last for part in parts] == [False, True] and loads.read_text().count("load") == 1
    assert pitch_of(soundfile.read(io.BytesIO(parts[1].wav))[0]) == near(120)
    assert not list(project.path("speech").iterdir())


def test_a_deleted_phrase_leaves_no_words_and_no_sound(library, project, take):
    kept, gone = (add_phrase(project, text, recording=take) for text in ("Good night", "A private word"))
    project.back_up()
    delete_phrase(library, project, gone.id)
    assert not holds(project, gone.text) and list(project.path("phrases").iterdir()) == [project.path(kept.recording)]


def test_a_phrase_goes_with_its_deleted_clip_and_outlasts_other_edits(library, stocked_project, tmp_path):
    project = stocked_project
    clips = included_clips(project)[:3]
    gone, kept = (add_phrase(project, "", clip_id=clip.id) for clip in clips[:2])
    assert gone.text == clips[0].text
    merge_clips(project, [clip.id for clip in clips[1:]])
    with project.transaction() as db:
        forget_all(db)
    delete_clips(project, [clips[0].id])
    assert (list_phrases(project), list_phrases(project, deleted=True)) == ([kept], [gone])
    undo(project)
    assert list_phrases(project) == [gone, kept]
    delete_clips(project, [clips[0].id])

    zipped = voicekiln.pack("ada", tmp_path / "ada.zip", projects=library.folder)
    copy = library.open(voicekiln.unpack(zipped, projects=library.folder))
    assert project.path(gone.recording).exists()
    erase_deleted(library, project)
    for each in (project, copy):
        assert list_phrases(each) + list_phrases(each, deleted=True) == [kept] and not holds(each, gone.text)
        assert list(each.path("phrases").iterdir()) == [each.path(kept.recording)]


@pytest.fixture
def banked(project, take):
    texts = ["Yes", "YES.", "../What? <b>: now", "CON", "猫" * 200, *(f"Number {n}" for n in range(16))]
    return [add_phrase(project, text, "A/B" if n else "..", recording=take) for n, text in enumerate(["Hi", *texts])]


def test_wavs_are_named_after_their_words_on_any_system(project, banked):
    with zipfile.ZipFile(export_wavs(None, project)) as archive:
        names = archive.namelist()
        assert archive.read("AB/Yes.wav") == project.path(banked[1].recording).read_bytes()
    assert len({name.casefold() for name in names}) == len(banked) and "AB/YES (2).wav" in names
    assert all(is_valid_filepath(name, "universal") and name.count("/") == 1 and "../" not in name for name in names)


def test_every_phrase_can_be_reached_on_the_board(project, banked):
    with zipfile.ZipFile(export_board(None, project)) as archive:
        manifest, heard = json.loads(archive.read("manifest.json")), {}
        for link in json.loads(archive.read(manifest["root"]))["buttons"]:
            assert manifest["paths"]["boards"][link["load_board"]["id"]] == link["load_board"]["path"]
            board = json.loads(archive.read(link["load_board"]["path"]))
            grid, sounds = board["grid"], {sound["id"]: sound for sound in board["sounds"]}
            assert [len(row) for row in grid["order"]] == [grid["columns"]] * grid["rows"] and grid["rows"] < 5
            *buttons, home = board["buttons"]
            assert [cell for row in grid["order"] for cell in row if cell] == [each["id"] for each in board["buttons"]]
            assert home["load_board"]["path"] == manifest["root"]
            heard |= {each["label"]: archive.read(sounds[each["sound_id"]]["path"]) for each in buttons}
    assert heard == {phrase.text: project.path(phrase.recording).read_bytes() for phrase in banked}
