from tests.dataset.making import tiny_whisper  # noqa: F401 (a fixture)
