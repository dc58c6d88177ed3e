import numpy as np
import pytest
import soundfile

from tests.dataset.making import RATE, bring, flags, rows, spoken, talk, write
from voicekiln.audio.levels import frame_levels_db, rms, speech_level_db
from voicekiln.dataset import history
from voicekiln.dataset.clip_audio import load_sound
from voicekiln.dataset.clips import has_clips, included_clips
from voicekiln.dataset.editor import edits
from voicekiln.dataset.editor.ljspeech import export_contents, export_dataset
from voicekiln.dataset.editor.microphone import keep_take, take_warnings
from voicekiln.dataset.editor.prompts import own_prompts, unread_prompts, use_prompts
from voicekiln.dataset.editor.table import page_of_clips
from voicekiln.errors import InputError
from voicekiln.progress import SILENT
from voicekiln.tokenizers.cache import Tokenizer, tokenize
from voicekiln.workflows.clean import clean_clips, try_cleaning
from voicekiln.workflows.dataset_jobs import add_recordings


@pytest.fixture
def ids(tmp_path, project):
    files = {"a.wav": talk([2, 3], 0.6)[0], "b.wav": 1, "c.wav": talk([9])[0]}
    manifest = "a|First of all, we had a long talk.\nb|Über 100% <b>sure</b>.\nc|The last one."
    bring(project, write(tmp_path / "data", files | {"metadata.csv": manifest}))
    return [row["id"] for row in rows(project)]


def sound(project, index):
    return load_sound(project, rows(project)[index]["audio"])[0]


def test_every_edit_is_undone_and_redone_in_turn(tmp_path, project, ids):
    changes = [
        lambda: edits.set_text(project, ids[1], "  New\ntext. "),
        lambda: edits.split_clip(project, ids[0]),
        lambda: edits.merge_with_next(project, rows(project)[1]["id"]),
        lambda: clean_clips(project, SILENT, ["trim", "loudness"]),
        lambda: edits.set_included(project, [ids[2]], False),
        lambda: edits.delete_clips(project, [rows(project)[0]["id"]]),
        lambda: add_recordings(project, SILENT, str(write(tmp_path / "more", {"d.wav": 7, "d.txt": "More."}))),
    ]
    states = []
    for edit in changes:
        states.append(included_clips(project))
        edit()
        assert included_clips(project) != states[-1]
    states.append(included_clips(project))
    assert [clip.text for clip in states[-3]] == ["First of all,", "we had a long talk. New text."]
    assert history.last_edit(project) == "adding 1 clip"
    for _ in range(2):
        for state in reversed(states[:-1]):
            assert history.undo(project) == history.last_undone(project)
            assert included_clips(project) == state
        with pytest.raises(InputError, match="nothing to undo"):
            history.undo(project)
        for state in states[1:]:
            assert history.redo(project) == history.last_edit(project)
            assert included_clips(project) == state
    history.undo(project)
    edits.set_included(project, [ids[2]], True)
    with pytest.raises(InputError, match="nothing to redo"):
        history.redo(project)


def test_a_deleted_clip_returns_when_added_again_but_not_because_it_is_still_listed(tmp_path, project, ids):
    edits.delete_clips(project, [ids[1]])
    edits.merge_with_next(project, edits.split_clip(project, ids[0])[0])
    bring(project, tmp_path / "data")
    assert [row["name"] for row in rows(project)] == ["aa+", "c"]
    assert add_recordings(project, SILENT, str(tmp_path / "data"))["added"] == 1
    assert [row["name"] for row in rows(project)] == ["aa+", "c", "b"]


def test_an_import_of_many_batches_is_one_step_and_can_be_read_anew(tmp_path, project, monkeypatch):
    monkeypatch.setattr("voicekiln.dataset.ingest.store._FILES_PER_COMMIT", 2)
    files = {f"{seed}.wav": seed for seed in range(3)}
    data = write(tmp_path / "data", files | {"list.csv": "".join(f"{name}|One thing.|Another.\n" for name in files)})
    for columns, text in [(["audio", "text", "skip"], "One thing."), (["audio", "skip", "text"], "Another.")]:
        add_recordings(project, SILENT, str(data), choices={"columns": columns})
        assert [row["text"] for row in rows(project)] == [text] * 3
        assert (history.undo(project), rows(project)) == ("adding 3 clips", [])


def test_an_export_is_outdated_by_any_change_to_what_it_holds(project, ids):
    exported = export_dataset(project)["contents"]
    edits.set_text(project, ids[1], "Other words.")
    assert export_contents(project) != exported
    history.undo(project)
    assert export_contents(project) == exported


def test_a_split_falls_in_the_pause_and_loses_no_sample(project, ids):
    whole = sound(project, 0)
    edits.split_clip(project, ids[0])
    assert 2.6 < rows(project)[0]["seconds"] < 3.2
    assert np.array_equal(np.concatenate([sound(project, 0), sound(project, 1)]), whole)
    assert "text" in flags(project)["aa"]  # the text was divided by a guess, and says so


def test_a_bar_in_the_text_says_where_it_divides(project, ids):
    edits.set_text(project, ids[0], "First of all, we | had a long talk.")
    edits.split_clip(project, ids[0], 2.9)
    assert [row["text"] for row in rows(project)[:2]] == ["First of all, we", "had a long talk."]


def test_impossible_edits_are_refused_and_change_nothing(project, ids):
    before = rows(project)
    for edit, message in [
        (lambda: edits.split_clip(project, ids[0], 0.3), "Each part needs"),
        (lambda: edits.split_clip(project, ids[2]), "no pause"),
        (lambda: edits.merge_clips(project, [ids[0], ids[2]]), "at most"),
        (lambda: edits.merge_with_next(project, ids[2]), "last clip"),
        (lambda: edits.merge_with_next(project, ids[0], listed=[ids[0], ids[2]]), "is b, which is not listed"),
        (lambda: edits.set_included(project, [ids[0], 999], False), "no longer"),
    ]:
        with pytest.raises(InputError, match=message):
            edit()
    assert (rows(project), history.last_edit(project)) == (before, None)


def test_a_changed_clip_is_tokenized_again_and_no_other(project, ids):
    class Lengths(Tokenizer):
        identity, preview = "lengths", None

        def encode(self, clip):
            return {"letters": np.array([len(clip.text)])}

    def encoded():
        return tokenize(project, Lengths(), included_clips(project), SILENT).newly_encoded

    assert encoded() == 3
    edits.set_text(project, ids[1], "Other words.")
    assert encoded() == 1
    clean_clips(project, SILENT, ["trim"], [ids[2]])
    assert encoded() == 1
    history.undo(project)
    assert encoded() == 0


def test_the_table_is_searched_literally_and_paged(project, ids, monkeypatch):
    for search, found in [("üBER", ["b"]), ("%", ["b"]), ("_", []), ("' OR 1 --", []), ("", ["a", "b", "c"])]:
        assert [clip.name for clip in page_of_clips(project, "all", search).clips] == found
    monkeypatch.setattr("voicekiln.dataset.editor.table.PAGE_SIZE", 2)
    last = page_of_clips(project, number=9)
    assert ([clip.name for clip in last.clips], last.number, last.pages, last.total) == (["c"], 2, 2, 3)


def test_trimming_and_loudness_matching_do_what_they_say_and_only_once(tmp_path, project):
    bring(project, write(tmp_path / "data", {"a.wav": talk([2], 2.5)[0], "b.wav": spoken(2) / 20}))
    assert clean_clips(project, SILENT, ["trim", "loudness"]) == {"changed": 2}
    assert rows(project)[0]["seconds"] == pytest.approx(2.4, abs=0.08)
    for index in (0, 1):
        assert speech_level_db(frame_levels_db(sound(project, index), RATE)) == pytest.approx(-23, abs=0.3)
    assert clean_clips(project, SILENT, ["trim", "loudness"]) == {"changed": 0}


def test_noise_reduction_can_be_heard_before_it_is_applied(tmp_path, project):
    clean = talk([3], 0.7)[0]
    noisy = clean + np.random.default_rng(0).normal(0, 0.01, len(clean)).astype(np.float32)
    bring(project, write(tmp_path / "data", {"a.wav": noisy}))
    before = rows(project)
    trial = try_cleaning(project, SILENT, ["denoise"], before[0]["id"])
    assert rows(project) == before
    after = load_sound(project, trial["after"])[0]
    assert rms(after[: RATE // 2]) < rms(noisy[: RATE // 2]) / 3
    assert rms(after) > rms(clean) * 0.6
    clean_clips(project, SILENT, ["denoise"])
    assert np.array_equal(sound(project, 0), after)


def test_a_recorded_take_is_judged_and_kept(tmp_path, project):
    take = talk([2], 1.5)[0]
    write(tmp_path, {"good.wav": take, "loud.wav": np.clip(take * 12, -1, 1), "mute.wav": take * 0})
    soundfile.write(tmp_path / "faint.wav", take / 40, RATE, "PCM_24")
    assert take_warnings(tmp_path / "good.wav") == []
    assert "Clipped" in take_warnings(tmp_path / "loud.wav")[0]
    assert "faint" in take_warnings(tmp_path / "faint.wav")[0]
    with pytest.raises(InputError, match="silent"):
        take_warnings(tmp_path / "mute.wav")
    first = unread_prompts(project)[0]
    keep_take(project, tmp_path / "good.wav", first)
    assert [(clip.text, round(clip.seconds, 1)) for clip in included_clips(project)] == [(first, 2.4)]
    assert sorted([first, *unread_prompts(project)]) == sorted(own_prompts("en"))


def test_prompts_begin_with_the_sounds_that_the_clips_lack(tmp_path, project, ids):
    edits.set_text(project, ids[0], "The cat sat on the mat. " * 3)
    use_prompts(project, write(tmp_path, {"mine.txt": "The cat sat.\nThe mat.\nA boy.\nBeige toys."}) / "mine.txt")
    assert unread_prompts(project) == ["Beige toys.", "A boy.", "The cat sat.", "The mat."]


def test_prompts_are_in_the_projects_language(library):
    assert "¿Tienes hambre?" in unread_prompts(library.create("ana", "es_MX"))
    assert unread_prompts(library.create("aino", "fi")) == []


def test_the_users_own_prompts_replace_ours(tmp_path, project):
    assert len(set(own_prompts("en"))) >= 100
    write(tmp_path, {"mine.txt": "0001|Grüß dich.\r\n\r\nWie geht's?\r\n".encode("utf-16"), "empty.txt": "\n"})
    use_prompts(project, tmp_path / "mine.txt")
    with pytest.raises(InputError, match="0 sentences"):
        use_prompts(project, tmp_path / "empty.txt")
    assert sorted(unread_prompts(project)) == ["Grüß dich.", "Wie geht's?"]


def test_a_clip_that_was_merged_away_cannot_be_acted_on(project, ids):
    edits.merge_with_next(project, ids[0])
    merged = rows(project)
    for action in (
        lambda: edits.set_text(project, ids[1], "Too late."),
        lambda: edits.use_clip(project, ids[1]),
        lambda: edits.set_included(project, ids[1:], False),
        lambda: edits.delete_clips(project, ids[1:]),
        lambda: edits.split_clip(project, ids[0]),
        lambda: edits.merge_with_next(project, ids[1]),
    ):
        with pytest.raises(InputError, match="no longer in the list"):
            action()
    assert rows(project) == merged


def test_a_text_typed_earlier_never_replaces_a_later_change(project, ids):
    def restored(text, audio):
        return edits.restore_text(project, ids[2], text, audio=audio, was="The last one.")

    first, _, last = (row["audio"] for row in rows(project))
    assert [restored("Other sound.", first), restored("Typed.", last), restored("Stale.", last)] == [None, "c", None]
    assert rows(project)[2]["text"] == "Typed."


def test_which_kinds_of_clip_a_project_has(project, ids):
    def kinds():
        return [has_clips(project, kind) for kind in ("ever added", "listed", "included", "without text")]

    assert kinds() == [True, True, True, False]
    edits.set_text(project, ids[0], "")
    assert kinds() == [True, True, True, True]
    edits.set_included(project, ids, False)
    assert kinds() == [True, True, False, False]
    edits.delete_clips(project, ids)
    assert kinds() == [True, False, False, False]
