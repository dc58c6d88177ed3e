import re

import numpy as np
import pytest

from tests.support.recordings import hum
from voicekiln.audio.types import SCORING_RATE
from voicekiln.scoring.advice import concerns, pitch_concerns
from voicekiln.scoring.measures import Scorecard, interval, verdict
from voicekiln.scoring.select_checkpoint import recommend

HARDNESS = np.linspace(-0.1, 0.1, 10)  # sentences differ far more than checkpoints do


def card(likeness=None, wer=None, quality=None, wobble=0.0):
    values = {
        "likeness": likeness and list(likeness + HARDNESS + wobble * (-1) ** np.arange(10)),
        "wer": None if wer is None else [wer] * 10,
        "quality": quality and [quality] * 3,
    }
    return Scorecard({key: value for key, value in values.items() if value}, [9] * 10)


def choice(*cards, latest=False):
    return recommend({f"run-001/main/step-{step}": entry for step, entry in enumerate(cards, 1)}, latest=latest)


@pytest.mark.parametrize(
    ("cards", "step"),
    [
        ([card(0.6, 0), card(0.8, 0), card(0.7, 0)], 2),
        ([card(0.8, 0), card(0.795, 0)], 2),  # too small a gap to matter
        ([card(0.8, 0), card(0.78, 0, wobble=0.06)], 2),  # too unsteady to trust
        ([card(0.8, 0), card(0.5, 0, wobble=0.6)], 1),  # but a wreck cannot hide in its own spread
        ([card(0.7, 0), card(0.9, 0.4)], 1),
        ([card(0.7, 0), card(0.8, 0.06)], 2),
        ([card(0.8, 0), card(0.8, 0.06)], 1),
        ([card(0.8, 0, quality=4), card(0.8, 0, quality=2)], 2),
        ([card(0.8, 0), Scorecard(problem="It makes no sound.")], 1),
        ([card(wer=0.3), card(wer=0.0), card(wer=0.2)], 2),
        ([card(0.8), card(0.7)], 1),
    ],
)
def test_the_choice(cards, step):
    assert choice(*cards).voice == f"run-001/main/step-{step}"


@pytest.mark.parametrize(("wer", "step"), [(0, 2), (0.06, 2), (0.4, 1)])
def test_where_the_latest_is_closest_only_words_count_against_it(wer, step):
    assert choice(card(0.84, 0), card(0.8, wer), latest=True).voice == f"run-001/main/step-{step}"


def test_the_reason_names_ties_and_what_was_set_aside():
    made = choice(card(0.8, 0), card(0.8, 0), card(0.8, 0), card(0.9, 0.5))
    assert "ties with step 1 and step 2" in made.reason
    assert made.reason.endswith("harder to understand: step 4.")


def test_quality_alone_recommends_nothing():
    assert choice(card(quality=3), card(quality=4)) is None


def test_pairing_sees_a_gap_that_separate_intervals_would_hide():
    assert verdict("likeness", card(0.83), card(0.8)) == 1
    assert verdict("likeness", card(0.83), card(0.8), paired=False) == 0


def test_the_interval_covers_the_truth_19_times_in_20():
    rngs = np.random.default_rng(0).normal(size=(2000, 5))
    covered = [abs(mean) < margin for mean, margin in (interval(list(row), [1] * 5) for row in rngs)]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.015)
    assert interval([0.5], [1]) == (0.5, None)


def test_word_errors_are_pooled_and_never_certain():
    assert Scorecard({"wer": [1.0, 0.0]}, [1, 9]).mean("wer") == pytest.approx(0.1)
    assert card(wer=0.0).estimate("wer") == (0, pytest.approx(3 / 90))


@pytest.mark.parametrize(
    ("voice", "expected"),
    [
        (card(0.8, 0.04, 2.9), []),
        (card(0.5, 0.02, 3.3), ["less like the speaker"]),
        (card(0.6, 0.02, 3.3), ["not measurably"]),
        (card(0.8, 0.2, 2.0), ["more words are misheard", "rougher"]),
    ],
)
def test_warnings_against_the_base(voice, expected):
    found = concerns(voice, base=card(0.6, 0.02, 3.3), real=card(0.85, 0.02, 3.2))
    assert len(found) == len(expected)
    assert all(words in warning for words, warning in zip(expected, found, strict=True))


def test_a_voice_that_kept_another_pitch_is_pointed_out():
    def voice(hz, clips=3):
        return [(hum(1, hz, seed, SCORING_RATE), SCORING_RATE) for seed in range(clips)]

    [higher] = pitch_concerns(voice(200), voice(140))
    assert "higher than the recordings" in higher
    assert [int(hz) for hz in re.findall(r"(\d+) Hz", higher)] == pytest.approx([200, 140], abs=3)
    assert "lower" in pitch_concerns(voice(115), voice(140))[0]
    assert pitch_concerns(voice(150), voice(140)) == pitch_concerns(voice(200), voice(140, clips=2)) == []
