"""What each language needs for its shorthand to be written out, beyond the data in Unicode's CLDR."""

from functools import cache
from importlib import import_module

from voicekiln.text.languages import family_of
from voicekiln.text.tables.table import Table

NAMES = {"de": "German", "es": "Spanish", "fr": "French", "hi": "Hindi", "it": "Italian", "pt": "Portuguese"}


@cache
def table_for(language: str) -> Table | None:
    name = NAMES.get(family_of(language))
    return getattr(import_module(f"{__name__}.{name.lower()}"), name)(language) if name else None
