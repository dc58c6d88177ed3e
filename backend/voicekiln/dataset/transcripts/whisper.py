"""Whisper through transformers. torch is imported only once a Transcriber is made."""

import inspect
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from voicekiln import hub
from voicekiln.audio.decode import resample
from voicekiln.audio.levels import amplify, frame_levels_db
from voicekiln.dataset.import_options import DEFAULT_WHISPER, MULTILINGUAL_WHISPER, WHISPER_SIZES
from voicekiln.dataset.slicing import quietest
from voicekiln.errors import InputError, Stopped, suggestion
from voicekiln.progress import SILENT, Progress
from voicekiln.text.characters import tidy_text

RATE = 16000
WINDOW_S = 30
BATCH_SIZE = 8
CUT_SHORT = 0.0  # the confidence of a text that reached the limit on its length
_TOKENS_PER_SECOND = 14  # well above real speech in Latin letters, so only a model caught in a loop gets there
_OTHER_SCRIPT_WEIGHT = 0.3  # Telugu or Georgian takes a token for each byte, up to about 35 a second
_SHORTEST_HALVED_S = 8  # less speech than this always fits the model's own limit
# The odds against the language asked for. In a noisy memo, base gives over 30 for Spanish against English, though as
# little as 0.6 as its probability, and under 20 for Chinese against accented English.
_ODDS_OF_ANOTHER_LANGUAGE = 20
_WHISPER_CODES = {"nb": "no", "jv": "jw", "cmn": "zh", "fil": "tl"}


@dataclass(frozen=True)
class Heard:
    text: str
    confidence: float  # the geometric mean of its tokens' probabilities, or CUT_SHORT
    language: str  # what the speech sounds like, which may not be the language asked for


def model_name(size: str) -> str:
    if size in WHISPER_SIZES or size.removesuffix(".en") in WHISPER_SIZES:
        return f"openai/whisper-{size}"
    if "/" not in size and "\\" not in size:
        raise InputError(f'Whisper has no size "{size}". {suggestion(size, WHISPER_SIZES)}')
    return size


def default_model(language: str) -> str:
    return model_name(DEFAULT_WHISPER if whisper_language(language) == "en" else MULTILINGUAL_WHISPER)


def checking_model(size: str) -> str:
    """The one that the checks use in place of this size."""
    return os.environ.get("VOICEKILN_CHECK_WHISPER") or model_name(size)


def whisper_language(language: str) -> str:
    family = language.replace("-", "_").split("_")[0].lower()
    return _WHISPER_CODES.get(family, family)


class Transcriber:
    def __init__(self, size: str = DEFAULT_WHISPER, progress: Progress = SILENT, device: str = "cpu") -> None:
        """`size` is one of `WHISPER_SIZES`, a model's name on the hub, or a folder."""
        folder = hub.fetch_model(model_name(size), progress)
        progress.update("Loading Whisper")
        import torch
        from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration, WhisperTokenizer

        from voicekiln.devices import cpu_has_bf16
        from voicekiln.pretrained.loading import load_whole

        self._progress, self._device = progress, device
        self._dtype = torch.float16 if device.startswith("cuda") else torch.float32
        if device == "cpu" and cpu_has_bf16():
            self._dtype = torch.bfloat16
        try:
            self._features = WhisperFeatureExtractor.from_pretrained(folder)
            self._tokenizer = WhisperTokenizer.from_pretrained(folder, clean_up_tokenization_spaces=False)
            self._model = load_whole(WhisperForConditionalGeneration, folder, size, dtype=self._dtype).to(device)
            self._rules = self._model.generation_config
            self._plain_text = self._rules.no_timestamps_token_id
        except (OSError, ValueError, AttributeError) as error:
            raise InputError(f'"{size}" is not a whole Whisper model. Choose a size such as "base".') from error
        # transformers renamed this argument during version 5.
        self._cache_name = (
            "cache" if "cache" in inspect.signature(self._model.forward).parameters else "past_key_values"
        )
        self._languages = {token[2:-2]: id for token, id in (getattr(self._rules, "lang_to_id", None) or {}).items()}

    def transcribe(self, sounds: Sequence[tuple[np.ndarray, int]], language: str | None = None) -> list[Heard]:
        """What is said in each (samples, rate). Without a language, each sound's own is detected."""
        language = language and whisper_language(language)
        if language and not self.knows(language):
            raise InputError(
                f'This Whisper does not know the language "{language}". Give the clips their text in a metadata.csv, '
                "or choose a Whisper model that was tuned for the language."
            )
        parts = [_windows(resample(samples, rate, RATE)) for samples, rate in sounds]
        windows = [window for part in parts for window in part]
        batches = (windows[start : start + BATCH_SIZE] for start in range(0, len(windows), BATCH_SIZE))
        heard = iter([result for batch in batches for result in self._hear(batch, language)])
        return [_joined([next(heard) for _ in part]) for part in parts]

    def knows(self, language: str) -> bool:
        return whisper_language(language) in (self._languages or ["en"])

    def front_end(self, samples: np.ndarray) -> np.ndarray:
        """The output of the encoder's convolutions, shaped (frames of 20 ms, features). It holds the voice's timbre."""
        import torch

        with torch.inference_mode():
            return self._convolved([samples])[0].float().cpu().numpy()

    def fits(self, sounds: Sequence[np.ndarray], texts: Sequence[str], language: str) -> list[float]:
        """By how many nats a token each text is likelier after its sound than after silence. Sounds are at `RATE`.

        It is about 6 for clear speech, 2 or 3 where Whisper would mishear much, and under 1 for another's text.
        Nothing is decoded, so the sounds need no padding to 30 s, which makes this many times faster than `transcribe`.
        """
        import torch

        with torch.inference_mode():
            tokens = [self._tokenizer.encode(f" {text}", add_special_tokens=False) for text in texts]
            tokens = [each[: self._longest_text()] for each in tokens]
            heard = self._log_probabilities(self._encode_unpadded(sounds), tokens, language)
            silence = self._encode_unpadded([np.zeros(RATE - 1, np.float32)]).expand(len(sounds), -1, -1)
            unheard = self._log_probabilities(silence, tokens, language)
        fits = []
        for each, with_sound, without in zip(tokens, heard, unheard, strict=True):
            pieces = self._tokenizer.batch_decode([[token] for token in each])
            spoken = [any(c.isalnum() or c == "\ufffd" for c in piece) for piece in pieces]  # or part of a letter
            fits.append(float((with_sound - without)[spoken if any(spoken) else slice(None)].mean()))
        return fits

    def _convolved(self, sounds: Sequence[np.ndarray]) -> Any:
        from torch.nn.functional import gelu

        # Up to a whole half second, since torch holds on to memory for each length that it meets.
        length = min(math.ceil((max(map(len, sounds)) + 1) / RATE * 2) * RATE // 2, WINDOW_S * RATE)
        loud = [amplify(samples, 100) for samples in sounds]
        features = self._features(loud, sampling_rate=RATE, return_tensors="pt", max_length=length).input_features
        encoder = self._model.model.encoder
        return gelu(encoder.conv2(gelu(encoder.conv1(features.to(self._device, self._dtype))))).transpose(1, 2)

    def _encode_unpadded(self, sounds: Sequence[np.ndarray]) -> Any:
        """The encoder's own `forward` takes nothing but 30 s."""
        encoder, states = self._model.model.encoder, self._convolved(sounds)
        states = states + encoder.embed_positions.weight[: states.shape[1]]
        for layer in encoder.layers:
            states = layer(states, None)
        return encoder.layer_norm(states)

    def _log_probabilities(self, states: Any, tokens: list[list[int]], language: str) -> list[np.ndarray]:
        """Of each of these tokens, given those before it."""
        import torch

        prompt = [self._rules.decoder_start_token_id, *self._prompt(whisper_language(language))]
        rows = [torch.tensor(prompt + each, device=self._device) for each in tokens]
        inputs = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
        hidden = self._model.model.decoder(inputs, encoder_hidden_states=states, use_cache=False).last_hidden_state
        before = torch.cat([hidden[index, len(prompt) - 1 : len(row) - 1] for index, row in enumerate(rows)])
        wanted = torch.cat([row[len(prompt) :] for row in rows])
        losses = torch.nn.functional.cross_entropy(self._model.proj_out(before).float(), wanted, reduction="none")
        return [-part.cpu().numpy() for part in losses.split([len(each) for each in tokens])]

    def _prompt(self, language: str) -> list[int]:
        """The tokens that follow the first."""
        if not self._languages:
            return [self._plain_text]
        return [self._languages[language], self._rules.task_to_id["transcribe"], self._plain_text]

    def _hear(self, windows: list[np.ndarray], language: str | None) -> list[Heard]:
        import torch
        from transformers import DynamicCache, EncoderDecoderCache

        if self._progress.stop_requested():
            raise Stopped
        with torch.inference_mode():
            states = torch.cat([self._encode(window) for window in windows])  # singly: as fast, in far less memory
            start = torch.full((len(windows), 1), self._rules.decoder_start_token_id, device=self._device)
            cache = EncoderDecoderCache(DynamicCache(), DynamicCache())
            prompts, detected = self._prompts(self._next_logits(states, start, cache), language)
            limits = [12 + round(len(window) / RATE * _TOKENS_PER_SECOND) for window in windows]
            written = self._write(states, torch.tensor(prompts, device=self._device), cache, limits)
        heard = []
        for window, steps, sounds_like in zip(windows, written, detected, strict=True):
            tokens, log_probabilities = zip(*steps, strict=True)
            ended = tokens[-1] == self._tokenizer.eos_token_id
            if not ended and len(tokens) >= self._longest_text() and len(window) > _SHORTEST_HALVED_S * RATE:
                heard.append(_joined(self._hear(_cut(window, len(window), 1 / 3, 2 / 3), language)))
                continue
            text = tidy_text(self._tokenizer.decode(list(tokens), skip_special_tokens=True)) or ""
            heard.append(Heard(text, float(np.exp(np.mean(log_probabilities))) if ended else CUT_SHORT, sounds_like))
        return heard

    def _encode(self, window: np.ndarray) -> Any:
        features = self._features(amplify(window, 100), sampling_rate=RATE, return_tensors="pt").input_features
        return self._model.model.encoder(features.to(self._device, self._dtype)).last_hidden_state

    def _next_logits(self, states: Any, tokens: Any, cache: Any) -> Any:
        memory = {self._cache_name: cache, "use_cache": True}
        return self._model(encoder_outputs=(states,), decoder_input_ids=tokens, **memory).logits[:, -1].float()

    def _longest_text(self) -> int:
        return self._model.config.max_target_positions - 4

    def _prompts(self, logits: Any, language: str | None) -> tuple[list[list[int]], list[str]]:
        """The tokens that follow the first, and each sound's language."""
        if not self._languages:
            return [self._prompt("en")] * len(logits), ["en"] * len(logits)
        rows = logits[:, list(self._languages.values())].tolist()
        detected = [likeliest_language(dict(zip(self._languages, row, strict=True)), language) for row in rows]
        return [self._prompt(language or code) for code in detected], detected

    def _write(self, states: Any, tokens: Any, cache: Any, limits: list[int]) -> list[list[tuple[int, float]]]:
        """Greedy decoding, as (token, log probability). Unlike `generate`, it drops rows that have ended."""
        end = self._tokenizer.eos_token_id
        written: list[list[tuple[int, float]]] = [[] for _ in limits]
        rows, left = list(range(len(limits))), [float(limit) for limit in limits]
        while rows:
            logits = self._next_logits(states, tokens, cache)
            logits[:, end + 1 :] = logits[:, self._rules.suppress_tokens or []] = -np.inf  # markers and sound effects
            best, tokens = logits.log_softmax(-1).max(-1, keepdim=True)
            for row, token, log_probability in zip(rows, tokens[:, 0].tolist(), best[:, 0].tolist(), strict=True):
                written[row].append((token, log_probability))
                is_latin = (self._tokenizer.convert_ids_to_tokens(token) or "").lstrip("Ġ").isascii()  # Ġ is a space
                left[row] -= 1 if is_latin else _OTHER_SCRIPT_WEIGHT
                if token == end or len(written[row]) >= self._longest_text():
                    left[row] = 0
            going = [i for i, row in enumerate(rows) if left[row] > 0]
            if going and len(going) < len(rows):
                cache.batch_select_indices(tokens.new_tensor(going))
                tokens, states = tokens[going], states[going]
            rows = [rows[i] for i in going]
        return written


def likeliest_language(logits: dict[str, float], expected: str | None) -> str:
    best = max(logits, key=logits.__getitem__)
    return expected if expected and logits[best] - logits[expected] < math.log(_ODDS_OF_ANOTHER_LANGUAGE) else best


def _windows(samples: np.ndarray) -> list[np.ndarray]:
    windows = []
    while len(samples) > WINDOW_S * RATE:
        window, samples = _cut(samples, WINDOW_S * RATE, 2 / 3, 1)
        windows.append(window)
    return [*windows, samples]


def _cut(samples: np.ndarray, length: int, earliest: float, latest: float) -> list[np.ndarray]:
    """In two, at the quietest place between these fractions of the first `length` samples."""
    levels_db = frame_levels_db(samples[:length], RATE)
    frame = quietest(levels_db, int(len(levels_db) * earliest), int(len(levels_db) * latest) - 1)
    return np.split(samples, [frame * RATE // 100])


def _joined(parts: list[Heard]) -> Heard:
    text = " ".join(part.text for part in parts if part.text)
    return Heard(text, min(part.confidence for part in parts), parts[0].language)
