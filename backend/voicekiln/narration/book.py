"""The text to narrate, as its file divides it, and its cover."""

import base64
import io
from dataclasses import dataclass, field

from voicekiln.audio.encoder import Cover
from voicekiln.errors import InputError

MOST_TEXT_BYTES = 50_000_000  # ten Bibles
MOST_COVER_BYTES = 30_000_000
COVER_SIDE = 2400  # pixels, as shops ask
NOTES = "Notes"  # the title under which footnotes are gathered


@dataclass(frozen=True)
class Part:
    text: str  # plain text, Markdown or HTML
    title: str | None = None  # if a table of contents begins a chapter here
    matter: bool = False  # the file marks it as front or back matter, such as a cover or an index
    span_s: list[float] = field(default_factory=list)  # when it begins and ends, if it is a subtitle


@dataclass(frozen=True)
class Book:
    title: str
    parts: list[Part]
    author: str = ""
    warnings: list[str] = field(default_factory=list)
    cover: str = ""  # from `packed_cover`


def packed_cover(data: bytes, name: str, side: int = COVER_SIDE) -> str:
    """In base64, as a JPEG or PNG that players can show. One that is such already stays as it is."""
    from PIL import ExifTags, Image, ImageOps

    try:
        with Image.open(io.BytesIO(data)) as image:
            image.load()
            is_plain = image.mode in ("RGB", "L") and image.getexif().get(ExifTags.Base.Orientation, 1) == 1
            if not is_plain or image.format not in ("JPEG", "PNG") or max(image.size) > side:
                upright = ImageOps.exif_transpose(image).convert("RGBA")
                upright.thumbnail((side, side))
                on_white = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
                on_white.convert("RGB").save(converted := io.BytesIO(), "JPEG", quality=90)
                data = converted.getvalue()
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"The cover {name} is no picture that can be read. Give it as a JPEG or PNG.") from error
    return base64.b64encode(data).decode()


def unpacked_cover(packed: str) -> Cover:
    from PIL import Image

    with Image.open(io.BytesIO(data := base64.b64decode(packed))) as image:
        return Cover(data, "image/png" if image.format == "PNG" else "image/jpeg", *image.size)
