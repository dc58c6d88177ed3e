from tests.scoring.making import humming, speaker  # noqa: F401
