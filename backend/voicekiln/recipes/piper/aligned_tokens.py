"""Tokens for the decoder method: what the base needs in order to say a clip with the recording's timing and pitch."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from voicekiln.dataset.clips import Clip
from voicekiln.files import fingerprint
from voicekiln.memory import release_memory
from voicekiln.tokenizers.cache import Preview, Tokenizer, Tokens

if TYPE_CHECKING:  # torch is slow to import, and clips that are in the cache do not need it
    from voicekiln.recipes.piper.aligner import Aligner


class AlignedTokenizer(Tokenizer):
    def __init__(self, plain: Tokenizer, load_aligner: Callable[[], "Aligner"], aligner_identity: object) -> None:
        self._plain, self._load_aligner = plain, load_aligner
        self.identity = fingerprint("aligned", 1, plain.identity, aligner_identity)

    def encode(self, clip: Clip) -> Tokens:
        tokens = self._plain.encode(clip)
        return tokens | self._aligner.analyse(tokens)

    def preview(self, clip: Clip, tokens: Tokens) -> Preview:
        return self._plain.preview(clip, tokens)

    def release(self) -> None:
        if vars(self).pop("_aligner", None):
            release_memory()

    @cached_property
    def _aligner(self) -> "Aligner":
        return self._load_aligner()
