import re

import pytest

from tests.scoring.making import make_run
from tests.scoring.test_advice import card
from voicekiln.runs.exports import Export, ExportCheck, save_export
from voicekiln.scoring.assessment import assess
from voicekiln.scoring.measures import Scorecard, save_scores
from voicekiln_ui.results import result_html

FIRST, BEST = "run-001/main/step-10", "run-001/main/step-20"
QUIET, NOISY = ({"snr_db": snr_db, "echo_db": -40, "bandwidth_hz": 8000} for snr_db in (50, 18))


def scored(project, best, real=None, base="a base", **summary):
    cards = {"real": real or card(0.9), "run-001/base": card(0.6), FIRST: card(0.7), BEST: best}
    summary = {"recommended": {"checkpoint": BEST}, "advice": "Advice.", "steps": 20} | summary
    return save_scores(make_run(project, base=base), summary, cards)


@pytest.mark.parametrize(
    ("best", "others", "headline", "tone"),
    [
        (card(0.88), {}, "It sounds like your recordings", "good"),
        (card(0.7), {}, "It sounds partly like your recordings", "warning"),
        (card(0.6), {}, "Training brought it no nearer to your recordings", "warning"),
        (card(0.5), {}, "Training made it less like your recordings", "error"),
        (card(0.88, wer=0.8), {}, "It is hard to understand", "error"),
        (card(0.88, wer=0.2), {}, "It sounds like your recordings, but it is less clear than before", "warning"),
        (card(0.88, wer=0.2), {"real": card(0.9, wer=0.3)}, "It sounds like your recordings", "good"),
        (card(0.88), {"real": card(0.9, wer=0.4)}, "It sounds partly like your recordings", "warning"),
        (card(0.88), {"room": QUIET}, "It sounds like your recordings", "good"),
        (card(0.88), {"room": NOISY}, "It comes near your recordings, but their noise hides how near", "warning"),
        (card(0.88, quality=2), {}, "It sounds like your recordings, but it is rough", "warning"),
        (card(0.88), {"faults": ["pitch"]}, "It sounds like your recordings, but its pitch differs", "warning"),
        (card(0.88), {"real": Scorecard()}, "Training brought it nearer to your recordings", ""),
        (Scorecard({"wer": [0.0] * 5}, [10] * 5), {}, "Judge it by ear", ""),
        (Scorecard({"likeness": [0.9] * 5}), {"base": None}, "Judge it by ear", ""),
        (Scorecard(problem="It is damaged."), {}, "This version does not work", "error"),
    ],
)
def test_the_headline_claims_no_more_than_the_figures(project, best, others, headline, tone):
    found = assess(scored(project, best, **others))
    assert (found.headline, found.tone) == (headline, tone)


def test_one_noisy_recording_is_no_yardstick(project):
    found = assess(scored(project, card(0.88), real=Scorecard({"likeness": [0.8], "quality": [2.0]})))
    assert (found.headline, found.scale.real) == ("Training brought it nearer to your recordings", None)
    assert found.grades[-1].word == "Cleaner than recorded"


def test_each_checkpoint_is_judged_by_its_own_scores(project):
    run = scored(project, card(0.88))
    assert assess(run).detail == "Advice."
    first = assess(run, FIRST)
    assert first.scale.value == pytest.approx(0.7) and first.detail == "The recommended version is step 20."
    assert assess(run, "run-001/main/step-30").headline == "This version was not scored"
    tied = run.update(scores=run.scores | {"recommended": {"checkpoint": BEST, "ties": [FIRST]}})
    assert assess(tied, FIRST).detail == "Advice."
    assert "trained further" in assess(run.update(steps=30)).detail


def test_a_fault_of_the_export_outweighs_good_scores(project):
    run = scored(project, card(0.88))
    for warning, tone in [("Whisper was not available.", "good"), ("The exported voice is silent.", "warning")]:
        save_export(run, Export(BEST, [], ExportCheck("Hello.", 1, warning=warning, unheard=tone == "good"), 0))
        assert assess(run).tone == tone
    assert assess(run).detail == "The exported voice is silent."


def test_the_picture_puts_all_three_on_one_scale(project):
    html = result_html(scored(project, card(0.8)))
    at = {role: float(left) for role, left in re.findall(r'<b class="(\w+)" style="left: ([\d.]+)%', html)}
    assert (at["own"] - at["before"]) / (at["real"] - at["before"]) == pytest.approx(2 / 3, abs=0.01)
    assert "<figure" not in result_html(make_run(project))
