import numpy as np
import pytest

from tests.scoring.humming import RATE, SPEAKER_HZ, hum, pitch_of
from tests.scoring.making import TEXTS, make_run
from voicekiln.audio.decode import read_audio, resample
from voicekiln.audio.levels import frame_levels_db, speech_level_db
from voicekiln.audio.types import Audio
from voicekiln.errors import InputError
from voicekiln.exporting.export import export_voice, finish_run
from voicekiln.files import remove
from voicekiln.progress import SILENT
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.storage import delete_checkpoints
from voicekiln.scoring import blind
from voicekiln.speaking.voices import find_voice


def start(project, one="run-001/main/step-20", other="run-001/base"):
    return blind.start_test(find_voice(project, one), find_voice(project, other), blind.QUESTIONS[0])


def test_votes_by_ear_are_credited_to_the_voice_that_was_heard(project, speaker):
    make_run(project)
    assert sum(entry.swapped for entry in start(project).rounds) == blind.ROUNDS / 2
    while test := blind.open_test(project):
        assert test.reveal() == []
        paths = blind.round_audio(project, speaker, test, test.current)
        assert not any("run" in path or "base" in path for path in paths)
        lower = "AB"[np.argmin([pitch_of(read_audio(project.path(path))[0]) for path in paths])]
        for vote in (lower, "same"):  # the second comes too late
            blind.cast_vote(project, test.id, test.current.number, vote)
    test = blind.blind_tests(project)[0]
    assert [row[-1] for row in test.reveal()] == ["run-001, step 20"] * blind.ROUNDS
    assert "clear preference for “run-001, step 20" in test.outcome()


def test_always_pressing_a_is_a_tie_and_orders_differ(project):
    make_run(project)
    tests = []
    for _ in range(6):
        blind.end_test(project)
        tests.append(start(project))
    assert len({tuple(entry.swapped for entry in test.rounds) for test in tests}) > 1
    for entry in tests[-1].rounds:
        blind.cast_vote(project, entry.test, entry.number, "A")
    assert "call it a tie" in blind.blind_tests(project)[0].outcome()


def test_a_revealed_test_takes_no_more_votes(project):
    make_run(project)
    test = start(project)
    blind.cast_vote(project, test.id, 1, "B")
    blind.end_test(project)
    blind.cast_vote(project, test.id, 2, "B")
    assert len(blind.blind_tests(project)[0].reveal()) == 1


def test_an_export_is_the_same_voice_as_its_checkpoint(project):
    finish_run(make_run(project), SILENT, "cpu")
    with pytest.raises(InputError, match="same voice"):
        start(project, other="run-001/export")


def test_votes_stay_with_the_checkpoint_that_was_exported(project, speaker):
    finish_run(make_run(project), SILENT, "cpu")
    test = start(project, one="run-001/export")
    blind.cast_vote(project, test.id, 1, "AB"[test.rounds[0].swapped])
    export_voice(find_voice(project, "run-001/main/step-10"), SILENT, "cpu")
    test = blind.open_test(project)
    exported = blind.round_audio(project, speaker, test, test.current)[test.current.swapped]
    assert pitch_of(read_audio(project.path(exported))[0]) == pytest.approx(SPEAKER_HZ, rel=0.05)
    blind.end_test(project)
    assert "You chose “run-001, step 20” 1 time" in blind.blind_tests(project)[0].outcome()


@pytest.mark.parametrize("side", ["one", "other"])
@pytest.mark.parametrize("moment", ["before the pair is spoken", "while it is spoken"])
def test_a_pair_outlasts_an_export_made_after_its_test_was_read(project, speaker, monkeypatch, side, moment):
    finish_run(make_run(project), SILENT, "cpu")
    test = start(project, **{"one": "run-001/base", side: "run-001/export"})
    say = speaker.say

    def export_another():
        export_voice(find_voice(project, "run-001/main/step-10"), SILENT, "cpu")

    def export_and_say(*arguments):
        monkeypatch.setattr(speaker, "say", say)
        export_another()
        return say(*arguments)

    if moment == "before the pair is spoken":
        export_another()
    else:
        monkeypatch.setattr(speaker, "say", export_and_say)
    heard = blind.round_audio(project, speaker, test, test.current)[test.current.swapped != (side == "other")]
    assert pitch_of(read_audio(project.path(heard))[0]) == pytest.approx(SPEAKER_HZ, rel=0.05)
    assert blind.open_test(project)


def test_an_open_test_is_neither_replaced_nor_robbed_and_ends_if_its_voice_is_lost(project, speaker):
    run = make_run(project)
    test = start(project, one="run-001/main/step-10")
    with pytest.raises(InputError, match="End the test"):
        start(project)
    with pytest.raises(InputError, match="blind test"):
        delete_checkpoints(run, [test.one])
    blind.cast_vote(project, test.id, 1, "A")
    remove(list_checkpoints(run)[0].folder)  # as training does with its old checkpoints
    with pytest.raises(InputError, match="has ended"):
        blind.round_audio(project, speaker, test, test.rounds[1])
    assert not blind.open_test(project) and len(blind.blind_tests(project)[0].reveal()) == 1


def test_loudness_and_rate_are_matched_without_clipping():
    spiky = hum(TEXTS[0], 120) / 100
    spiky[5000] = 0.1
    sounds = blind.matched([Audio(spiky, RATE), Audio(resample(hum(TEXTS[0], 300), RATE, 24000), 24000)])
    one, other = (speech_level_db(frame_levels_db(*sound)) for sound in sounds)
    assert one == pytest.approx(other, abs=0.1)
    assert sounds[0].rate == sounds[1].rate and np.abs(sounds[0].samples).max() < 1


def test_the_sign_test():
    assert [blind.sign_test(*split) for split in [(0, 0), (5, 0), (9, 1)]] == [1, 1 / 16, 22 / 1024]
