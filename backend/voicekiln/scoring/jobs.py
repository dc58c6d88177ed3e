"""The jobs behind the Listen tab."""

KINDS: dict[str, str] = {}
