from collections import Counter
from unittest.mock import Mock

from piper import espeakbridge

from tests.recipes.piper.tiny import make_config
from voicekiln.dataset.checks.phoneme_coverage import lacking_first
from voicekiln.progress import SILENT
from voicekiln.recipes import sherpa
from voicekiln.recipes.kokoro.phonemes import Phonemizer as KokoroPhonemizer
from voicekiln.recipes.piper.phonemes import Phonemizer as PiperPhonemizer


def test_all_that_phonemize_share_one_initialisation(monkeypatch):
    assert PiperPhonemizer(make_config()).sentences("Hello.")
    monkeypatch.setattr(espeakbridge, "initialize", initialize := Mock())
    assert KokoroPhonemizer({"m": 1, "i": 2}, "en").sentences("Me") == ["mi"]
    assert lacking_first(["Ah.", "Measure the thin judge."], "en", Counter())[0] == "Measure the thin judge."
    assert next(sherpa._entries("en-us", SILENT)) == "a || ɐ\n"
    initialize.assert_not_called()
