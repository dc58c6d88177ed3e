"""An MP3's tags, cover and chapters as ID3v2.3. FFmpeg miscounts over 255 chapters, and hides the comment."""

import struct
from collections.abc import Iterator, Sequence

from voicekiln.audio.encoder import Chapter, Tags

MOST_LISTED = 255  # a table of contents counts its entries in one byte
_TEXT_FRAMES = {
    "title": b"TIT2",
    "album": b"TALB",
    "artist": b"TPE1",
    "album_artist": b"TPE2",
    "composer": b"TCOM",
    "genre": b"TCON",
    "track": b"TRCK",
}
_UTF16, _FRONT_COVER = b"\x01", b"\x03"
_ORDERED, _TOP_LEVEL = 1, 2
_NO_OFFSET = 0xFFFFFFFF


def id3_tag(tags: Tags, chapters: Sequence[Chapter] = ()) -> bytes:
    frames = [_text(kind, tags.texts[name]) for name, kind in _TEXT_FRAMES.items() if name in tags.texts]
    if comment := tags.texts.get("comment"):
        frames.append(_frame(b"COMM", _UTF16 + b"eng" + "\0".encode("utf-16") + comment.encode("utf-16")))
    if cover := tags.cover:
        frames.append(_frame(b"APIC", b"\0" + cover.media_type.encode() + b"\0" + _FRONT_COVER + b"\0" + cover.data))
    names = [f"ch{place}\0".encode() for place in range(len(chapters))]
    frames += _contents(names)
    for name, chapter in zip(names, chapters, strict=True):
        times = struct.pack(">4I", round(chapter.start_s * 1000), round(chapter.end_s * 1000), _NO_OFFSET, _NO_OFFSET)
        frames.append(_frame(b"CHAP", name + times + _text(b"TIT2", chapter.title)))
    body = b"".join(frames)
    return b"ID3\x03\0\0" + bytes(len(body) >> shift & 0x7F for shift in (21, 14, 7, 0)) + body


def _contents(names: list[bytes]) -> Iterator[bytes]:
    """A full table ends with the next one, so a player that reads only the first still shows all that fit."""
    number = 0
    while names:
        cut = MOST_LISTED - (len(names) > MOST_LISTED)
        listed, names = names[:cut], names[cut:]
        listed += [f"toc{number + 1}\0".encode()] * bool(names)
        flags = _ORDERED | _TOP_LEVEL * (not number)
        yield _frame(b"CTOC", f"toc{number}\0".encode() + bytes([flags, len(listed)]) + b"".join(listed))
        number += 1


def _text(kind: bytes, text: str) -> bytes:
    return _frame(kind, _UTF16 + text.encode("utf-16"))


def _frame(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">4sIH", kind, len(body), 0) + body
