"""A clip as Bark's tokens: word pieces, semantic tokens and EnCodec's codes."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from transformers import BertTokenizer

from voicekiln.audio.decode import read_audio, resample
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Context
from voicekiln.dataset.clips import Clip
from voicekiln.errors import InputError
from voicekiln.files import fingerprint
from voicekiln.hub import fetch_file
from voicekiln.progress import SILENT, Progress
from voicekiln.recipes.bark.sequences import MAX_CLIP_SECONDS, MAX_SEMANTIC, PREFIX, SpeechTokens
from voicekiln.recipes.bark.settings import BarkSettings
from voicekiln.recipes.bark.sources import has_vocabulary, identity
from voicekiln.recipes.bark.token_files import read_speech
from voicekiln.tokenizers import encodec, semantic
from voicekiln.tokenizers.cache import Preview, Tokenizer, Tokens, Unusable, opening

MIN_CLIP_SECONDS = 0.25


def load_vocabulary(source: str, progress: Progress = SILENT) -> Any:
    folder = Path(source)
    if not folder.is_absolute() and not folder.exists():
        folder = fetch_file(source, "vocab.txt", progress).parent
    if not has_vocabulary(folder):
        raise InputError(f"{source} has no vocab.txt or tokenizer.json. Leave text_tokenizer empty for the usual one.")
    try:
        return BertTokenizer.from_pretrained(folder, do_lower_case=False)
    except Exception as error:  # the tokenizers library raises plain Exceptions
        raise InputError(f"The vocabulary in {source} is damaged. Download or copy it again.") from error


def word_pieces(vocabulary: Any, text: str) -> np.ndarray:
    return np.array(vocabulary.encode(" ".join(text.split()), add_special_tokens=False), dtype=np.int64)


def speech_tokens(tokens: Tokens) -> SpeechTokens:
    return SpeechTokens(tokens["semantic"].astype(np.int64), tokens["codes"].astype(np.int64)).aligned()


class BarkTokenizer(Tokenizer):
    models = ("codec", "encoder")

    def __init__(self, context: Context[BarkSettings]) -> None:
        self.context = context
        settings = context.settings
        models = [identity(source) for source in (settings.codec, settings.hubert, settings.quantizer)]
        self.identity = fingerprint("bark", 1, models, identity(settings.text_tokenizer, vocabulary=True))

    @cached_property
    def vocabulary(self) -> Any:
        return load_vocabulary(str(self.context.settings.text_tokenizer), self.context.progress)

    @cached_property
    def codec(self) -> encodec.Codec:
        return encodec.load_codec(str(self.context.settings.codec), self.context.device, self.context.progress)

    @cached_property
    def encoder(self) -> semantic.SemanticEncoder:
        settings = self.context.settings
        models = str(settings.hubert), str(settings.quantizer)
        return semantic.SemanticEncoder(*models, self.context.device, self.context.progress)

    def encode(self, clip: Clip) -> Tokens:
        text = word_pieces(self.vocabulary, clip.text or "")
        if not (text != self.vocabulary.unk_token_id).any():
            raise Unusable("It has no text that Bark can read. Write its transcript in the Dataset tab.")
        if len(text) > PREFIX:
            raise Unusable(f"Its text has {len(text)} word pieces, and Bark reads {PREFIX}. Split the clip.")
        speech = self.speech(clip)
        return {
            "text": text.astype(np.int32),
            "semantic": speech.semantic.astype(np.int16),
            "codes": speech.codes.astype(np.int16),
        }

    def speech(self, clip: Clip) -> SpeechTokens:
        if clip.seconds > MAX_CLIP_SECONDS:
            raise Unusable(
                f"It lasts {clip.seconds:.2f} s, and Bark holds {MAX_CLIP_SECONDS} s. Split it in the Dataset tab."
            )
        if clip.seconds < MIN_CLIP_SECONDS:
            raise Unusable("It is too short to hold a word. Merge it with its neighbour in the Dataset tab.")
        if "tokens" in clip.extras:
            return self._imported_tokens(clip)
        samples, rate = read_audio(self.context.project.path(clip.audio))
        codes = self.codec.encode(resample(samples, rate, encodec.SAMPLE_RATE))
        return SpeechTokens(self.encoder.encode(resample(samples, rate, semantic.SAMPLE_RATE)), codes)

    def preview(self, clip: Clip, tokens: Tokens) -> Preview:
        text = {
            "Word pieces": " ".join(self.vocabulary.convert_ids_to_tokens(tokens["text"].tolist())),
            "Semantic tokens": opening(tokens["semantic"].tolist()),
            "Codes (first of 8 codebooks)": opening(tokens["codes"][0].tolist()),
        }
        try:
            return Preview(text, Audio(self.codec.decode(tokens["codes"]), encodec.SAMPLE_RATE))
        except InputError as error:  # tokens that came with the dataset were made without the codec
            return Preview(text | {"Why there is nothing to hear": str(error)})

    def _imported_tokens(self, clip: Clip) -> SpeechTokens:
        try:
            speech = read_speech(self.context.project.path(clip.extras["tokens"]))
        except ValueError as problem:
            raise Unusable(f"The token file that it came with {problem}. Import it without tokens/.") from problem
        if len(speech.semantic) > MAX_SEMANTIC:
            raise Unusable(f"Its token file is longer than the {MAX_CLIP_SECONDS} s that Bark holds. Split the clip.")
        return speech
