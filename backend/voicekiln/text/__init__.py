"""The text front end: from what people write to the words that a voice says."""
