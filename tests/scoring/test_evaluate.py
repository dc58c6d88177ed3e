import json
import math

import pytest

from tests.scoring.humming import BASE_HZ, SPEAKER_HZ, HummingRecipe
from tests.scoring.making import LEARNING, TEXTS, Notes, make_run
from voicekiln.errors import Stopped
from voicekiln.exporting.export import finish_run
from voicekiln.exporting.promotion import why_not_in_use
from voicekiln.progress import SILENT, Progress
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.exports import get_export
from voicekiln.runs.records import get_run
from voicekiln.runs.test_sentences import MOST_SENTENCES, real_recording, unseen_sentences
from voicekiln.scoring.dnsmos import Dnsmos
from voicekiln.scoring.evaluate import score_run
from voicekiln.scoring.measures import MEASURES
from voicekiln.scoring.tables import caveats, compare_scores, differing_settings, score_rows
from voicekiln.speaking.voices import find_voice


@pytest.fixture(autouse=True)
def quick_quality(monkeypatch):
    """The real model has its own test, and would take most of the time here."""
    monkeypatch.setattr(Dnsmos, "__init__", lambda _: None)
    monkeypatch.setattr(Dnsmos, "rate", lambda *_: [3.0, 3.1])


@pytest.fixture(autouse=True)
def no_room(monkeypatch):
    """A hum that never pauses would be taken for noise."""
    monkeypatch.setattr("voicekiln.scoring.evaluate.room_of_clips", lambda *_: None)


def finished(run):
    finish_run(run, notes := Notes(), "cpu")
    return get_run(run.project, run.id), notes


def test_sentences_are_unseen_and_the_real_ones_come_first(project):
    sentences = unseen_sentences(run := make_run(project))
    assert len(sentences) == MOST_SENTENCES
    assert {sentence.text for sentence in sentences[:3]} == set(TEXTS[:3])
    assert not any(sentence.recording or sentence.text in TEXTS for sentence in sentences[3:])
    assert real_recording(run, TEXTS[5].upper()).text == TEXTS[5]
    assert len(unseen_sentences(make_run(project, language="fi"))) == 3


def test_damaged_checkpoints_are_never_recommended(project, with_likeness):
    good = {"pitch_hz": SPEAKER_HZ}
    run = make_run(project, [*LEARNING, good | {"hiss": 0.5}, good | {"hiss": math.nan}, good], score=True)
    list_checkpoints(run)[-1].weights.write_bytes(b"torn")
    run, notes = finished(run)
    scores = json.loads(json.dumps(run.scores, allow_nan=False))
    assert scores["recommended"]["checkpoint"] == get_export(run).voice == "run-001/main/step-20"
    assert scores["recommended"]["likeness"] > scores["base"]["likeness"]
    assert scores["recommended"]["mel_distance"] < scores["base"]["mel_distance"]
    assert [row[-1] for row in score_rows(run)][3:] == ["Recommended", "", "Cannot speak", "Cannot speak"]
    assert "early layers" in scores["methods"]["likeness"]
    assert scores["base"]["wer"] is None
    assert any("Words misheard could not be measured" in warning for warning in notes.warnings)


def test_a_run_that_got_worse_says_so_and_last_still_means_last(project, with_likeness, monkeypatch):
    monkeypatch.setattr("tests.scoring.making.SPEAKER_HZ", BASE_HZ)
    run, notes = finished(make_run(project, [{"hiss": 0.1}, {"hiss": 0.9}], score=True, export="last"))
    assert get_export(run).voice == "run-001/main/step-20"
    assert any("got worse than its base" in warning for warning in notes.warnings)


def test_with_no_scorer_at_all_there_is_still_a_voice_that_speaks(project):
    run, notes = finished(make_run(project, [*LEARNING, {"hiss": math.nan}], score=True))
    assert run.finished and get_export(run).voice == "run-001/main/step-20"
    assert "recommended" not in run.scores
    assert any("Likeness could not be measured" in warning for warning in notes.warnings)


def test_where_the_latest_is_closest_the_others_are_scored_only_for_a_reason(project, with_likeness, monkeypatch):
    monkeypatch.setattr(HummingRecipe, "latest_is_closest", lambda *_: True)
    run = make_run(project)
    assert list(score_run(run, SILENT, "cpu").scores["checkpoints"]) == ["run-001/main/step-20"]
    assert len(score_run(run, SILENT, "cpu", budget_s=math.inf).scores["checkpoints"]) == 2
    for last, chosen in (({"hiss": math.nan}, 20), ({"pitch_hz": BASE_HZ}, 30)):
        scores = score_run(run := make_run(project, [*LEARNING, last]), SILENT, "cpu").scores
        assert f"{run.id}/main/step-10" in scores["checkpoints"]
        assert scores["recommended"]["checkpoint"] == f"{run.id}/main/step-{chosen}"


def test_a_slow_voice_is_scored_on_less_and_says_so(project, with_likeness):
    scores = score_run(make_run(project), SILENT, "cpu", budget_s=1e-9).scores
    assert (scores["sentences"], list(scores["checkpoints"])) == (3, ["run-001/main/step-20"])
    assert any("only the last 1 of 2" in warning for warning in scores["warnings"])


def test_stopping_is_not_taken_for_a_failed_scorer(project, with_likeness):
    class StopsAtLikeness(Progress):
        def show(self, activity, *_):
            if activity == "Scoring: likeness":
                raise Stopped

    run = make_run(project, score=True)
    with pytest.raises(Stopped):
        finish_run(run, StopsAtLikeness(), "cpu")
    assert not get_run(project, run.id).finished


def test_comparing_across_runs(project, with_likeness):
    one, _ = finished(make_run(project, score=True))
    other, _ = finished(make_run(project, score=True, seed=7, held_out=2))

    def better(*names):
        return compare_scores(*(find_voice(project, name) for name in names))[0][-1]

    assert better("run-001/base", "run-002/export") == "run-002, exported voice"
    assert better("run-001/export", "run-001/main/step-20") == "A tie"
    assert why_not_in_use(finished(make_run(project, [{"pitch_hz": 330}], score=True))[0]).count("scores worse") == 1
    assert differing_settings(one, other) == [["seed", "0", "7"]]
    assert "different sentences" in caveats(one, other)[0]
    other.update(scores=other.scores | {"methods": other.scores["methods"] | {"likeness": "another model"}})
    assert better("run-001/base", "run-002/export").startswith("Measured differently")


@pytest.mark.parametrize(
    ("key", "value", "margin", "shown"),
    [
        ("wer", 0.1, 1.27, "10% (0% to 100%)"),
        ("wer", 0.0, 0.04, "0% (0% to 4%)"),
        ("wer", 0.1, 0.05, "10% ± 5%"),
        ("quality", 3.0, 2.5, "3.00 (1.00 to 5.00)"),
        ("si_sdr", 1.0, 4.0, "1.0 ± 4.0"),
    ],
)
def test_a_margin_stays_within_what_its_measure_can_be(key, value, margin, shown):
    assert MEASURES[key].shown(value, margin) == shown
