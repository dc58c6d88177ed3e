"""Text files in whatever encoding they were saved."""

import codecs
import re
from dataclasses import dataclass

from voicekiln import wording
from voicekiln.dataset.files import File
from voicekiln.dataset.layouts.entries import BadFile
from voicekiln.dataset.limits import MAX_TEXT_FILE_BYTES

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_LANGUAGES_BY_CODE_PAGE = {
    "cp1250": "cs hr hu pl ro sk sl sq",
    "cp1251": "be bg kk mk ru sr uk",
    "cp1253": "el",
    "cp1254": "tr",
    "cp1255": "he",
    "cp1256": "ar fa ur",
    "cp1257": "et lt lv",
    "cp1258": "vi",
    "cp874": "th",
    "cp932": "ja",
    "cp949": "ko",
    "gb18030": "zh",
}
_WESTERN = ("cp1252", "mac_roman", "cp850")
_WESTERN_LETTERS = "àáâãäåæçèéêëìíîïñòóôõöøùúûüßœ"


@dataclass(frozen=True)
class Text:
    content: str
    guessed: str | None = None  # the encoding, if the file is not Unicode and none was given

    @property
    def lines(self) -> list[str]:
        """Only real line ends count: `splitlines` would also break a transcript at U+2028 and its like."""
        return re.split(r"\r*\n|\r", self.content)


def read_text(file: File, encoding: str | None, language: str | None) -> Text:
    try:
        if file.path.stat().st_size > MAX_TEXT_FILE_BYTES:
            raise BadFile(f"it is over the limit of {wording.size(MAX_TEXT_FILE_BYTES)} for text: divide it")
        data = file.path.read_bytes()
    except OSError as error:
        raise BadFile(f"it cannot be opened ({error.strerror}): check that you may read it") from error
    text = decode(data, encoding, language)
    content = text.content.replace("\ufeff", "").rstrip("\x00\x1a")  # joined files have a mark in the middle
    if content.count("\x00") > 1 + len(content) / 100:
        raise BadFile("it is not plain text: save it as UTF-8 text or CSV")
    return Text(content.replace("\x00", ""), text.guessed)


def decode(data: bytes, encoding: str | None = None, language: str | None = None) -> Text:
    marked = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
    if not marked and data[:2000].count(0) > len(data[:2000]) / 8:
        marked = "utf-16-le" if data[1::2].count(0) > data[::2].count(0) else "utf-16-be"
    try:
        return Text(data.decode(marked or "utf-8"))
    except UnicodeDecodeError:
        if marked:
            raise BadFile("its text is damaged: save it again as UTF-8") from None
    if encoding:
        try:
            return Text(data.decode(encoding))
        except UnicodeError:
            raise BadFile(f'it is not {encoding} text: choose another "encoding", or save it as UTF-8') from None
    return _decode_legacy(data.removeprefix(codecs.BOM_UTF8), language)


def _decode_legacy(data: bytes, language: str | None) -> Text:
    """Line by line, since rows added to a UTF-8 file by an older program leave it in two encodings."""
    lines = data.splitlines(keepends=True)
    foreign = [line for line in lines if _try(line, "utf-8") is None]
    mixed = sum(not line.isascii() for line in lines) > len(foreign) * 1.2
    encoding = _guess(b"".join(foreign)[:200_000], (language or "")[:2])
    decoded = [(mixed and _try(line, "utf-8")) or _try(line, encoding) for line in lines]
    if None in decoded:
        raise BadFile('its encoding cannot be told: save it as UTF-8, or give its "encoding"')
    return Text("".join(filter(None, decoded)), encoding)


def _guess(data: bytes, language: str) -> str:
    expected = next((page for page, codes in _LANGUAGES_BY_CODE_PAGE.items() if language in codes.split()), None)
    if expected and _try(data, expected):
        return expected
    # Western text has its accents one or two at a time. Statistics on a few accents often name the wrong page.
    in_runs = sum(map(len, re.findall(rb"[\x80-\xff]{3,}", data)))
    if in_runs > sum(byte > 127 for byte in data) / 3:
        from charset_normalizer import from_bytes

        if best := from_bytes(data, cp_isolation=[*_LANGUAGES_BY_CODE_PAGE, "cp1252", "big5", "koi8_r"]).best():
            return best.encoding
    return max(_WESTERN, key=lambda encoding: _western_score(_try(data, encoding)))


def _western_score(text: str | None) -> float:
    if text is None:
        return -1
    plausible = (
        rf"[{_WESTERN_LETTERS}]|(?<!\w)[{_WESTERN_LETTERS[:-2].upper()}]|’|(?<!\w)[‘“„«¿¡£€]|[”“»…€°](?!\w)|[–—](?=\W)"
    )
    return len(re.findall(plausible, text)) + 0.9 * len(re.findall(r"\w[–—]\w", text))


def _try(data: bytes, encoding: str) -> str | None:
    try:
        return data.decode(encoding)
    except UnicodeError:
        return None
