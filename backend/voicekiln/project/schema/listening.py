"""Tables for scores, votes and pronunciations."""

TABLES = ""
