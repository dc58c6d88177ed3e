from typing import TypeVar

Rows = TypeVar("Rows")


def style_for(voice, num_ids):
    return voice[min(max(num_ids - 3, 0), len(voice) - 1)]
