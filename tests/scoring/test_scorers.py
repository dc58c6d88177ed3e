import numpy as np
import pytest
import torch
import transformers

from tests.scoring.humming import RATE, hum
from tests.scoring.making import TEXTS, Notes, save_speech_model
from voicekiln.audio.distance import mel_distance_db, normalize_for_scoring
from voicekiln.errors import InputError
from voicekiln.pretrained.speaker_encoder import load_speaker_encoder
from voicekiln.scoring.dnsmos import Dnsmos
from voicekiln.scoring.intelligibility import WerScorer, normaliser, sentence_error_rates


def test_the_verification_model_comes_first_and_gives_its_x_vector(tmp_path, monkeypatch, with_likeness):
    folder = save_speech_model(tmp_path / "wavlm-sv", "wavlm")
    monkeypatch.setenv("VOICEKILN_SPEAKER_MODEL", str(folder))
    encoder, clip = load_speaker_encoder(), hum(TEXTS[0], 120)[:RATE]
    assert encoder.description == "the speaker-verification model wavlm-sv"
    model = transformers.WavLMForXVector.from_pretrained(folder)
    expected = model(torch.from_numpy((clip - clip.mean()) / clip.std())[None]).embeddings[0].detach().numpy()
    assert encoder.embed(clip) == pytest.approx(expected / np.linalg.norm(expected), abs=1e-4)
    assert np.isfinite(encoder.embed(clip[:100])).all()


def test_a_model_without_the_head_is_not_taken_for_a_verifier(tiny_wav2vec2, monkeypatch, with_likeness):
    monkeypatch.setenv("VOICEKILN_SPEAKER_MODEL", str(tiny_wav2vec2))
    encoder = load_speaker_encoder(notes := Notes())
    assert "early layers" in encoder.description
    assert encoder.description in notes.remarks[0]


def test_without_either_model_there_is_a_message():
    with pytest.raises(InputError, match="does not exist"):
        load_speaker_encoder()


def test_loudness_and_silence_do_not_reach_the_scorers():
    clip = np.pad(hum(TEXTS[0], 120), RATE)
    assert normalize_for_scoring(np.pad(clip, RATE) / 10, RATE) == pytest.approx(
        normalize_for_scoring(clip, RATE), abs=1e-5
    )


def test_mel_distance_forgives_timing_but_not_pitch():
    real, slow, high = (
        normalize_for_scoring(hum(TEXTS[0], hz, speed=speed), RATE) for hz, speed in [(120, 1), (120, 0.4), (200, 1)]
    )
    assert mel_distance_db(real, real) == 0
    assert mel_distance_db(slow, real) < mel_distance_db(high, real) / 3


def test_noise_lowers_quality():
    clean, noisy = (Dnsmos().rate([normalize_for_scoring(hum(TEXTS[0], 120, hiss), RATE)])[0] for hiss in (0, 0.3))
    assert 1 <= noisy < clean <= 5


def test_spelling_is_not_an_error():
    words = normaliser("en_GB")
    assert words("Dr. Lee didn’t pay twenty-five dollars!") == words("doctor Lee did not pay $25")
    assert normaliser("hi")("नमस्ते, दुनिया।") == ["नमस्ते", "दुनिया"]


@pytest.mark.parametrize(
    ("heard", "rates"),
    [
        ("a b c d e f", [0, 0]),
        ("a x c d e", [0.5, 0.25]),
        ("c d e f", [1, 0]),
        ("", [1, 1]),
        ("a b c d e" + " f" * 50, [0, 1]),
    ],
)
def test_errors_are_charged_to_their_own_sentence(heard, rates):
    assert sentence_error_rates([["a", "b"], ["c", "d", "e", "f"]], heard.split()) == rates


def test_a_sentence_that_whisper_skips_among_others_is_heard_again_alone():
    listener = WerScorer.__new__(WerScorer)
    answers = iter([["red green cyan pink"], ["black grey"]])
    listener.words_of, listener.hear = str.split, lambda _: next(answers)
    texts = ["red green", "black white", "cyan pink"]
    assert listener.error_rates([np.ones(RATE)] * 3, texts) == ([0, 0.5, 0], [2, 2, 2])
