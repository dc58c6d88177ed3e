"""Text files in whatever encoding they were saved."""

import re
from contextlib import suppress
from dataclasses import dataclass

from voicekiln import wording
from voicekiln.dataset.files import File
from voicekiln.dataset.layouts.entries import BadFile
from voicekiln.dataset.limits import MAX_TEXT_FILE_BYTES


@dataclass(frozen=True)
class Text:
    content: str
    guessed: str | None = None  # the encoding, if the file is not Unicode and none was given

    @property
    def lines(self) -> list[str]:
        """Only real line ends count: `splitlines` would also break a transcript at U+2028 and its like."""
        return re.split(r"\r*\n|\r", self.content)


def read_text(file: File, encoding: str | None) -> Text:
    try:
        if file.path.stat().st_size > MAX_TEXT_FILE_BYTES:
            raise BadFile(f"it is over the limit of {wording.size(MAX_TEXT_FILE_BYTES)} for text: divide it")
        data = file.path.read_bytes()
    except OSError as error:
        raise BadFile(f"it cannot be opened ({error.strerror}): check that you may read it") from error
    with suppress(UnicodeDecodeError, BadFile):  # valid UTF-8 needs no guess, and a corpus can have 100,000 such files
        return Text(_plain(data.decode()))
    import chardet

    eras = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_MAC
    detected = chardet.detect(data, encoding_era=eras, prefer_superset=True, compat_names=False)["encoding"] or "utf-8"
    is_unicode = detected.startswith("utf") and b"\0" in data  # `encoding` is for the files that are not
    name = detected if is_unicode else encoding or detected
    try:
        return Text(_plain(data.decode(name)), None if is_unicode or encoding else name)
    except UnicodeError:
        raise BadFile(f'it is not {name} text: save it as UTF-8, or give its "encoding"') from None


def _plain(content: str) -> str:
    content = content.replace("\ufeff", "").rstrip("\x00\x1a")  # joined files have a byte-order mark in the middle
    if content.count("\x00") > 1 + len(content) / 100:
        raise BadFile("it is not plain text: save it as UTF-8 text or CSV")
    return re.sub("\x00|\x1b\\[[0-9;]*m", "", content)  # colour codes come with text that was copied from a terminal
