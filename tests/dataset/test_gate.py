"""The checks before training. A clip's name tells the stand-in models who speaks, and a text whether it is right."""

import numpy as np
import pytest

from tests.dataset.making import RATE, Notes, bring, flags, rows, spoken, write
from tests.dataset.test_voices import embedding
from tests.support.recordings import hum
from voicekiln.dataset import history
from voicekiln.dataset.checks import gate, text_check, voices
from voicekiln.dataset.checks.health import verdict
from voicekiln.dataset.editor import edits
from voicekiln.dataset.import_options import CheckChoices
from voicekiln.dataset.transcripts import transcribe
from voicekiln.dataset.transcripts.whisper import Heard
from voicekiln.errors import ClipsError, InputError

FITS = {"Right": 6.0, "Accented": 2.2, "Mumbled": 0.8, "Wrong": 0.2}


@pytest.fixture
def whisper(monkeypatch):
    class Whisper:
        asked = []  # (size, text)

        def __init__(self, size, *_):
            self.size = size

        def knows(self, _):
            return True

        def fits(self, sounds, texts, language):
            self.asked += [(self.size, text) for text in texts]
            return [FITS[text.split()[0]] for text in texts]

        def transcribe(self, sounds, language):
            return [Heard("Heard anew.", 0.9, "en")] * len(sounds)

    def embeddings(project, files, _progress):
        names = {row["audio"]: row["name"] for row in rows(project)}
        return np.array([embedding(names[audio][3:], seed) for seed, audio in enumerate(files)])

    monkeypatch.setattr(text_check, "Transcriber", Whisper)
    monkeypatch.setattr(text_check, "checking_model", str)
    monkeypatch.setattr(transcribe, "Transcriber", Whisper)
    monkeypatch.setattr(voices, "_embeddings", embeddings)
    return Whisper


@pytest.fixture
def give(tmp_path, project):
    def giving(speakers=("host",) * 10, texts=("Right",) * 20, *, named=False):
        names = [f"{number:02d}-{speaker}" for number, speaker in enumerate(speakers)]
        lines = [
            f"{name}|{f'{name[3:]}|' * named}{text} words of clip {number}.\n"
            for number, (name, text) in enumerate(zip(names, texts, strict=False))
        ]
        files = {f"{name}.wav": spoken(2.5, seed) for seed, name in enumerate(names)}
        bring(project, write(tmp_path / "data", files | {"metadata.csv": "".join(lines)}))

    return giving


def check(project, speakers="one", needs_text=True, **choices):
    notes, chosen = Notes(), CheckChoices(**choices)
    gate.check_clips(project, notes, speakers=speakers, needs_text=needs_text, choices=chosen)
    return " ".join(notes.notes)


def left_out(project):
    return [row["name"] for row in rows(project) if row["state"] == "excluded"]


def test_good_clips_are_all_kept_and_only_then_called_clean(project, give, whisper, monkeypatch):
    monkeypatch.setattr("voicekiln.dataset.checks.health.faults", lambda room: [])
    give()
    assert "clean" not in verdict(project).text
    assert (check(project), left_out(project)) == ("", [])
    assert "clean" in verdict(project).text
    assert not gate.needs_check(project, speakers="one", needs_text=True)
    edits.set_text(project, rows(project)[0]["id"], "Right again.")
    check(project)
    assert [size for size, _ in whisper.asked] == ["tiny"] * 11


def test_stray_clips_are_left_out_and_named_and_the_user_has_the_last_word(project, give, whisper):
    give(["host"] * 9 + ["guest"], ["Wrong"] + ["Right"] * 9)
    notes = check(project)
    assert "another voice or room: 09-guest." in notes and "not what is said: 00-host." in notes
    assert left_out(project) == ["00-host", "09-guest"]
    assert [size for size, _ in whisper.asked].count("base") == 1
    history.undo(project), history.undo(project)
    assert (check(project), left_out(project)) == ("", [])


def test_a_clip_returns_when_its_text_is_corrected(project, give, whisper):
    for first, excluded in [("Wrong", ["00-host"]), ("Right", []), ("Wrong", ["00-host"])]:
        give(texts=[first] + ["Right"] * 9)
        check(project)
        assert left_out(project) == excluded


@pytest.mark.parametrize(("usual", "excluded"), [("Accented", ["01-host"]), ("Right", ["00-host", "01-host"])])
def test_speech_that_is_hard_to_follow_is_held_to_its_own_measure(project, give, whisper, usual, excluded):
    give(texts=["Mumbled", "Wrong"] + [usual] * 8)
    check(project)
    assert left_out(project) == excluded


def test_two_large_speakers_stop_training_until_one_or_all_are_chosen(project, give, whisper):
    give(["host"] * 9 + ["guest"] * 6)
    with pytest.raises(InputError, match=r'2 voices.*voice 2 \(6 clips, such as \d+-guest\).*"voice": 1.*"all"'):
        check(project)
    assert left_out(project) == [] and verdict(project).text.startswith("Not ready")
    with pytest.raises(InputError, match='no voice "3"'):
        check(project, voice=3)
    for choice, excluded in [(2, 9), (1, 6), ("all", 0)]:
        check(project, voice=choice)
        assert len(left_out(project)) == excluded
    assert not gate.open_questions(project)


def test_the_pages_answers_close_the_questions(project, give, whisper):
    give(["host"] * 9 + ["guest"] * 6, ["Wrong"] * 15)
    with pytest.raises(InputError):
        check(project)
    assert [question.kind for question in gate.open_questions(project)] == ["voices", "texts"]
    gate.accept_voices(project)
    gate.answer_texts(project, "keep")
    assert not gate.open_questions(project)
    assert (check(project), left_out(project)) == ("", [])


@pytest.mark.parametrize(
    ("choice", "used"), [("keep", {"Right", "Wrong"}), ("matching", {"Right"}), ("transcribe", {"Right", "Heard"})]
)
def test_mostly_wrong_texts_stop_training_until_the_user_chooses(project, give, whisper, choice, used):
    give(texts=(texts := ["Right"] * 2 + ["Wrong"] * 8))
    with pytest.raises(InputError, match=r'not what is said in 8 of 10 clips: 02-host.*"texts": "transcribe"'):
        check(project)
    assert sum("text" in kinds for kinds in flags(project).values()) == 8
    for _ in range(2):
        give(texts=texts)
        check(project, texts=choice)
        assert {row["text"].split()[0] for row in rows(project) if row["state"] == "included"} == used


@pytest.mark.parametrize(("language", "shift", "stops"), [("en", 1, True), ("te", 1, True), ("te", 0, False)])
def test_lengths_show_a_shift_and_speak_for_texts_that_whisper_cannot_follow(
    tmp_path, library, whisper, language, shift, stops
):
    seconds = [1.5, 3, 3.5, 2, 1.5, 2.5, 4, 3.5, 1.5, 2]
    lines = [f"{n:02d}-host|Wrong{' word' * round(3 * s)}.\n" for n, s in enumerate(np.roll(seconds, shift))]
    files = {f"{seed:02d}-host.wav": spoken(length, seed) for seed, length in enumerate(seconds)}
    bring(
        project := library.create("ada", language), write(tmp_path / "data", files | {"metadata.csv": "".join(lines)})
    )
    if stops:
        with pytest.raises(InputError, match="shifted by a line"):
            check(project, "any")
    else:
        assert "too little Telugu" in check(project, "any") and left_out(project) == []


@pytest.mark.parametrize(("made_up", "stops"), [(2, False), (6, True)])
def test_texts_that_whisper_made_up_are_not_trained_on(tmp_path, project, whisper, monkeypatch, made_up, stops):
    said = iter(["Thanks for watching!", "and so " * 30] * (made_up // 2) + ["It was said with an accent."] * 10)
    monkeypatch.setattr(whisper, "transcribe", lambda _, sounds, __: [Heard(next(said), 0.3, "en") for _ in sounds])
    files = {f"{seed:02d}-host.wav": spoken(2.5, seed) for seed in range(10)}
    bring(project, write(tmp_path / "data", files), transcribe=True)
    if stops:
        with pytest.raises(ClipsError, match="in 6 of 10 clips"):
            check(project)
    assert "not what is said: 00-host, 01-host" in check(project, texts="matching" if stops else None)
    assert len(left_out(project)) == made_up
    edits.use_clip(project, rows(project)[0]["id"])
    edits.set_text(project, rows(project)[1]["id"], "Right after all, and typed.")
    assert (check(project), len(left_out(project))) == ("", made_up - 2)


def test_named_speakers_stop_only_a_recipe_for_one(project, give, whisper):
    give(["host", "guest", "host"], named=True)
    check(project, "named")
    with pytest.raises(InputError, match=r'names 2 speakers.*"voice": "host"'):
        check(project)
    check(project, voice="guest")
    assert left_out(project) == ["00-host", "02-host"]


def test_a_recipe_for_any_speech_goes_on(project, give, whisper):
    give(["host"] * 6 + ["guest"] * 4, ["Wrong"] * 10)
    assert check(project, "any", needs_text=False) == ""
    assert (whisper.asked, left_out(project)) == ([], [])


def test_what_cannot_be_checked_is_said(tmp_path, project, give):
    give()
    assert "were not all checked. The model folder" in check(project)
    bring(project, write(tmp_path / "tones", {"a.wav": hum(2, 150, rate=RATE), "a.txt": "Hm."}))
    assert "do not sound like speech" in check(project)
    assert not gate.has_passed(project)


def test_the_real_code_measures_every_clip_once(project, give, tiny_whisper, monkeypatch):
    monkeypatch.setenv("VOICEKILN_CHECK_WHISPER", tiny_whisper)
    give(["host"] * 6)
    for _ in range(2):
        assert voices.group_voices(project, Notes()) == 1
        text_check.measure_fits(project, Notes())
        monkeypatch.delattr(text_check.Transcriber, "_convolved", raising=False)
    assert len({row["fit"] for row in text_check.text_findings(project).clips}) == 6


@pytest.mark.slow
def test_real_whisper_finds_swapped_texts_among_the_practice_clips(project, monkeypatch):
    from voicekiln.workflows.practice import add_practice_clips

    monkeypatch.delenv("VOICEKILN_CHECK_WHISPER")
    add_practice_clips(project, Notes(), 12)
    first, second = rows(project)[:2]
    edits.set_text(project, first["id"], second["text"])
    edits.set_text(project, second["id"], first["text"])
    check(project)
    assert left_out(project) == [first["name"], second["name"]]
