import numpy as np
import pytest

from tests.dataset.making import RATE, bring, flags, rows, spoken, talk, write
from voicekiln.audio.decode import resample
from voicekiln.dataset.checks import health
from voicekiln.dataset.checks.phoneme_coverage import phoneme_coverage
from voicekiln.dataset.editor import edits
from voicekiln.dataset.editor.prompts import own_prompts
from voicekiln.dataset.editor.table import page_of_clips
from voicekiln.dataset.text import agreement

TEXT = "A sentence of ordinary length."


def stock(folder, project, sounds, texts=None):
    files = {f"clean{seed}.wav": spoken(2.5, seed) for seed in range(9)} | sounds
    manifest = "".join(f"{name}|{(texts or {}).get(name, TEXT)}\n" for name in files)
    bring(project, write(folder / "data", files | {"metadata.csv": manifest}))


def test_each_fault_gets_its_own_flag_and_clean_clips_get_none(tmp_path, project):
    noise = np.random.default_rng(0).normal(0, 0.02, len(spoken(2.5)))
    clipped = np.clip(spoken(2.5, 12) * 8, -1, 1)
    sounds = {
        "clipped.wav": np.clip(spoken(2.5, 11) * 5, -1, 1),
        "clipped_long_ago.wav": resample(resample(clipped, RATE, 22050), 22050, RATE) / 3,
        "noisy.wav": spoken(2.5, 13) + noise,
        "pause.wav": talk([1, 1], 1.8, 14)[0],
        "faint.wav": spoken(2.5, 15) / 12,
        "copy.mp3": spoken(2.5, 3) / 2,
        "wordy.wav": spoken(2.5, 17),
    }
    stock(tmp_path, project, sounds, {"wordy.wav": TEXT * 3})
    assert flags(project) == {
        "clipped": {"clipping"},
        "clipped_long_ago": {"clipping"},
        "noisy": {"noise"},
        "pause": {"silence"},
        "faint": {"faint"},
        "copy": {"duplicate"},
        "wordy": {"text"},
    }
    worst_first = [clip.name for clip in page_of_clips(project, "flagged").clips]
    assert worst_first.index("wordy") < worst_first.index("copy") < worst_first.index("faint")
    assert health.health(project).lengths[2] == 15

    edits.set_included(project, [rows(project)[3]["id"]], False)
    assert "copy" not in flags(project)  # or the user would throw out both


def test_pace_goes_by_the_words_said(tmp_path, project):
    texts = {"price.wav": "$12.50 at 7:00", "tagged.wav": f"[laughs] [clears throat] [background noise] [sighs] {TEXT}"}
    stock(tmp_path, project, {"price.wav": spoken(2.5, 11), "tagged.wav": spoken(2.5, 12)}, texts)
    assert flags(project) == {}


def test_a_clip_that_ends_in_mid_sound_is_flagged(tmp_path, project):
    whole = talk([3], 0.4, 20)[0]
    loudest = 2 * RATE + np.abs(whole[2 * RATE :]).argmax()
    stock(tmp_path, project, {"cut.wav": whole[: loudest + 100]})
    assert flags(project) == {"cut": {"cut"}}


def test_the_verdict_follows_the_amount_of_clean_speech(tmp_path, project, monkeypatch):
    assert not health.verdict(project).enough
    stock(tmp_path, project, {})
    assert health.verdict(project).text.startswith("Too little for a good likeness: 22 s")
    monkeypatch.setattr(health, "LEAST_MINUTES", 0.35)
    assert health.verdict(project).enough
    edits.set_text(project, rows(project)[0]["id"], TEXT * 4)
    assert not health.verdict(project).enough


def test_coverage_names_the_missing_sounds_and_our_prompts_hold_them_all(tmp_path, project):
    stock(tmp_path, project, {})
    assert 'ɔɪ as in "boy"' in phoneme_coverage(project).rare
    for index, row in enumerate(rows(project)):
        edits.set_text(project, row["id"], " ".join(own_prompts("en")[index::9]))
    assert (phoneme_coverage(project).covered, phoneme_coverage(project).rare) == (40, [])


@pytest.mark.parametrize(
    ("written", "heard", "agrees"),
    [
        ("Lord Fitzhugh, was her answer.", "lord fits you was her answer", True),
        ("In nineteen eighty-four it cost twenty-five dollars.", "In 1984 it cost $25.", True),
        ("He turned and faced the table.", "She never came back to the house.", False),
        (
            "He turned and faced the table.",
            "He turned and faced the table, but nobody was sitting there any more.",
            False,
        ),
        ("It is 12.", "Nobody knows where the dog went.", False),
    ],
)
def test_agreement_forgives_spelling_but_not_other_words(written, heard, agrees):
    assert (agreement(written, heard) >= 0.7) == agrees
