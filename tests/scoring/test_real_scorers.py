"""With published weights, which the first run downloads."""

import numpy as np
import pytest

from tests.scoring.making import Notes, make_run
from tests.support.hub import skip_unless_reachable
from voicekiln.audio.distance import normalize_for_scoring
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.exporting.verify import judge_speech
from voicekiln.pretrained.speaker_encoder import FALLBACK_MODEL, centre, load_speaker_encoder
from voicekiln.progress import SILENT, Phase
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.catalog import ENGLISH_BASES
from voicekiln.recipes.piper.voice import OnnxVoice
from voicekiln.scoring.intelligibility import WerScorer
from voicekiln.text.samples import SAMPLE_SENTENCES

pytestmark = pytest.mark.slow
TEXTS = SAMPLE_SENTENCES["en"][:3]


@pytest.fixture
def speech(monkeypatch):
    """Three sentences in each of two published voices."""
    for name in ("FALLBACK_SPEAKER_MODEL", "SCORING_WHISPER"):
        monkeypatch.delenv(f"VOICEKILN_{name}")
    skip_unless_reachable(FALLBACK_MODEL)
    bases = [Base.open(name, SILENT) for name in ENGLISH_BASES]
    voices = [OnnxVoice.of(base.path, base.config) for base in bases]
    return [
        [normalize_for_scoring(*voice.speak(text, SynthesisOptions(variation=0))) for text in TEXTS] for voice in voices
    ]


def test_likeness_tells_the_speaker_from_another_saying_the_same(speech):
    encoder = load_speaker_encoder()
    one, other = ([encoder.embed(clip) for clip in clips] for clips in speech)
    assert one[2] @ centre(one[:2]) > other[2] @ centre(one[:2]) + 0.1


def test_whisper_finds_the_garbled_sentence_and_a_poor_export_only_warns(speech, project):
    clips = speech[0]
    backwards = np.flip(clips[1]).copy()
    rates, words = WerScorer("en", SILENT, "cpu").error_rates([clips[0], backwards, clips[2]], TEXTS)
    assert words == [11, 7, 7] and rates[1] > 0.7 and max(rates[0], rates[2]) < 0.3
    run = make_run(project)
    good, poor = (
        judge_speech(run, TEXTS[1], Audio(clip, 16000), Phase(Notes(), "Exporting"), "cpu", transcribe=True)
        for clip in (clips[1], backwards)
    )
    assert "midnight" in good.heard and not good.warning
    assert "hard to understand" in poor.warning
