"""What an import refuses. docs/formats.md states the same figures."""

MIN_CLIP_S = 1.0  # a shorter clip of a word or two is padded to this
MIN_WORD_S = 0.2
MIN_UNTRANSCRIBED_S = 0.5  # Whisper makes up words for less
MAX_WORDS_IN_SHORT_CLIP = 3
MAX_CLIP_S = 15.2  # longer recordings are sliced; datasets made for Bark go up to 15.12 s
MAX_RATE_HZ = 48000  # higher rates are brought down to this

MAX_UPLOAD_BYTES = 4_000_000_000
MAX_UNPACKED_BYTES = 10_000_000_000
MAX_ZIP_ENTRIES = 100_000
MAX_FOLDER_FILES = 500_000
MAX_TEXT_FILE_BYTES = 200_000_000
MAX_LINE_CHARACTERS = 10_000
MAX_WORKBOOK_COLUMNS = 100
