"""Tokens for clips with noise or echo: the posterior encoder hears them cleaned, and the loss knows what was taken."""

from dataclasses import replace

from voicekiln.audio.encode import to_pcm16
from voicekiln.audio.room import Room
from voicekiln.audio.suppression import without_room
from voicekiln.dataset.clips import Clip
from voicekiln.files import fingerprint
from voicekiln.recipes.piper.tokens import PiperTokenizer, stored_audio
from voicekiln.tokenizers.cache import Preview, Tokenizer, Tokens


class RoomTokenizer(Tokenizer):
    """ "audio" becomes the cleaned sound, and "recorded" what it was. The pitch is better read from the latter."""

    def __init__(self, plain: PiperTokenizer, rate: int, room: Room) -> None:
        self._plain, self._rate = plain, rate
        # In steps of 2 dB, so that adding a clip seldom changes the others' tokens.
        self._echo_db = 2 * round(room.echo_db / 2) if room.has_echo else None
        self.identity = fingerprint("room", 1, plain.identity, self._echo_db)

    def encode(self, clip: Clip) -> Tokens:
        tokens = self._plain.encode(clip)
        cleaned = without_room(stored_audio(tokens), self._rate, self._echo_db)
        return tokens | {"audio": to_pcm16(cleaned), "recorded": tokens["audio"]}

    def preview(self, clip: Clip, tokens: Tokens) -> Preview:
        caption = "Without the room, as training hears it (the setting remove_room)"
        return replace(self._plain.preview(clip, tokens), caption=caption)
