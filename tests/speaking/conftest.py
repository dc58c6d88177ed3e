from tests.scoring.making import humming, speaker, tiny_wav2vec2, with_likeness  # noqa: F401
