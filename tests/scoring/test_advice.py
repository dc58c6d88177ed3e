from dataclasses import replace

import pytest

from tests.scoring.making import make_run
from voicekiln.audio.room import Room
from voicekiln.progress import SILENT
from voicekiln.scoring import advice, evaluate
from voicekiln.scoring.advice import Advice, room_concerns
from voicekiln.scoring.assessment import assess
from voicekiln.scoring.dnsmos import Dnsmos
from voicekiln.scoring.intelligibility import normaliser
from voicekiln.scoring.measures import Scorecard
from voicekiln.scoring.tables import score_rows

STUDIO, CAFE, BATHROOM = Room(42, -30, 8000), Room(18, -30, 8000), Room(40, -13, 8000)


def card(likeness, wer=0.0, quality=3.2):
    return Scorecard({"likeness": [likeness] * 5, "wer": [wer] * 5, "quality": [quality] * 5}, [10] * 5)


FINE = advice.Figures(card(0.88), [card(0.88)], card(0.6), card(0.9), 900, STUDIO)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, Advice.GOOD),
        ({"earlier": [card(0.7)]}, Advice.GOOD),
        ({"seconds": 60}, Advice.RECORD_MORE),
        ({"room": CAFE}, Advice.QUIETER_ROOM),
        ({"room": BATHROOM}, Advice.QUIETER_ROOM),
        ({"voice": card(0.7), "seconds": 240}, Advice.RECORD_MORE),
        ({"voice": card(0.88, wer=0.2), "seconds": 240}, Advice.RECORD_MORE),
        ({"voice": card(0.7), "earlier": [card(0.65)], "seconds": 240}, Advice.TRAIN_LONGER),
        ({"voice": card(0.7), "earlier": [card(0.65)], "room": CAFE, "learned_room": True}, Advice.QUIETER_ROOM),
        ({"voice": card(0.88, quality=2)}, Advice.TRAIN_LONGER),
        ({"real": Scorecard({"likeness": [0.5], "wer": [0.0], "quality": [3.2]}, [10])}, Advice.UNMEASURED),
        ({"learned_room": True}, Advice.TRAIN_LONGER),
        ({"voice": Scorecard({"wer": [0.0] * 5}, [10] * 5)}, Advice.UNMEASURED),
    ],
)
def test_the_advice_follows_from_the_figures(changes, expected):
    assert advice.advise(replace(FINE, **changes))[0] == expected


def test_a_room_is_blamed_on_training_only_if_the_base_had_none():
    assert "learned noise" in room_concerns(CAFE, STUDIO, card(0.9))[0]
    assert "3.20 may flatter it" in room_concerns(BATHROOM, STUDIO, card(0.9))[0]
    assert room_concerns(BATHROOM, BATHROOM, card(0.9)) == room_concerns(STUDIO, CAFE, card(0.9)) == []


def test_a_scored_run_carries_its_advice_and_its_room(project, with_likeness, monkeypatch):
    monkeypatch.setattr(Dnsmos, "__init__", lambda _: None)
    monkeypatch.setattr(Dnsmos, "rate", lambda *_: [3.0, 3.1])
    monkeypatch.setattr(evaluate, "room_of_clips", lambda *_: CAFE)
    run = evaluate.score_run(make_run(project, [{"pitch_hz": 200}]), SILENT, "cpu", budget_s=1e-9)
    assert advice.advice_of(run) == Advice.QUIETER_ROOM and run.scores["advice"].startswith("Find a quieter room")
    assert "evened out" in run.scores["methods"]["likeness"]
    assert assess(run).detail == run.scores["advice"]
    assert "noise or echo" in score_rows(run)[0][-1]


def test_tags_and_shorthand_are_not_misheard_words():
    words = normaliser("en")
    assert words("[laughs] It costs $5-10.") == words("it costs five to ten dollars")
