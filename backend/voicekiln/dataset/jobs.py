"""The dataset's slow work, by job kind. The names are strings so that reading this list imports nothing."""

KINDS: dict[str, str] = {}
