"""The jobs behind the Tokenize tab."""

KINDS: dict[str, str] = {}
