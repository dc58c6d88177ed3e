"""Turn a few minutes of recordings into a text-to-speech voice."""
