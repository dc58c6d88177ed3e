"""The rows that Bark's three models are trained on: each is one that generation would build for the same speech."""

import math
from dataclasses import dataclass

import numpy as np

SEMANTIC_HZ = 49.9
FRAMES_HZ = 75
CODEBOOKS, COARSE_CODEBOOKS, CODEBOOK_SIZE = 8, 2, 1024
COARSE_PER_SEMANTIC = FRAMES_HZ / SEMANTIC_HZ * COARSE_CODEBOOKS
POSITIONS = 1024
PREFIX = 256  # positions before the infer token, in the semantic and the coarse model

SEMANTIC_VOCABULARY = SEMANTIC_END = SEMANTIC_PAD = 10_000
TEXT_OFFSET, TEXT_PAD, SEMANTIC_INFER = 10_048, 129_595, 129_599
MAX_SEMANTIC = POSITIONS - PREFIX - 1
MAX_CLIP_SECONDS = 15.12

COARSE_OFFSET, COARSE_PAD, COARSE_INFER = 10_000, 12_048, 12_050
COARSE_HISTORY, COARSE_STRIDE = 630, 60
SEMANTIC_HISTORY = math.floor(COARSE_HISTORY / COARSE_PER_SEMANTIC)

FINE_MASK = CODEBOOK_SIZE  # marks a code yet to be predicted, and padding
FINE_HISTORY = 512

IGNORE_INDEX = -1


@dataclass(frozen=True)
class SpeechTokens:
    """An utterance as Bark's tokens."""

    semantic: np.ndarray  # (tokens,)
    codes: np.ndarray  # (8, frames)

    def aligned(self) -> "SpeechTokens":
        """Without the last frame or two, for which the semantic tokens would generate nothing."""
        return SpeechTokens(self.semantic, self.codes[:, : frames_for(len(self.semantic))])

    def coarse(self) -> np.ndarray:
        """The first two codebooks, frame by frame, in the coarse model's vocabulary."""
        offsets = COARSE_OFFSET + CODEBOOK_SIZE * np.arange(COARSE_CODEBOOKS)
        return (self.codes[:COARSE_CODEBOOKS].T + offsets).ravel()


@dataclass(frozen=True)
class Row:
    inputs: np.ndarray  # (positions,), or (positions, 8) for the fine model
    targets: np.ndarray  # (positions,): what each position predicts, or UNSCORED


EMPTY_PROMPT = SpeechTokens(np.zeros(0, np.int64), np.zeros((CODEBOOKS, 0), np.int64))


def frames_for(semantic_tokens: int) -> int:
    return math.floor(semantic_tokens * COARSE_PER_SEMANTIC / COARSE_CODEBOOKS)


def padded(tokens: np.ndarray, length: int, value: int) -> np.ndarray:
    widths = [(0, length - len(tokens))] + [(0, 0)] * (tokens.ndim - 1)
    return np.pad(tokens.astype(np.int64), widths, constant_values=value)


def semantic_row(text: np.ndarray, speech: SpeechTokens) -> Row:
    inputs = np.concatenate([padded(text + TEXT_OFFSET, PREFIX, TEXT_PAD), [SEMANTIC_INFER], speech.semantic])
    return Row(inputs, np.concatenate([np.full(PREFIX, IGNORE_INDEX), speech.semantic, [SEMANTIC_END]]))


def semantic_history(prompt: SpeechTokens) -> np.ndarray:
    """Its embeddings are added to the text's, on the same positions."""
    return padded(prompt.semantic[-PREFIX:], PREFIX, SEMANTIC_PAD)


def coarse_windows(speech: SpeechTokens) -> range:
    """Generation builds its input anew after each of these counts of tokens."""
    return range(0, COARSE_CODEBOOKS * speech.codes.shape[1], COARSE_STRIDE)


def coarse_row(speech: SpeechTokens, prompt: SpeechTokens, done: int) -> Row:
    """The window that generation builds after `done` tokens. All the clip's own tokens in it are targets."""
    usable = math.floor(len(prompt.coarse()) / COARSE_PER_SEMANTIC)
    prompt_length = min(SEMANTIC_HISTORY, len(prompt.semantic) // 2 * 2, usable)
    # Bark drops the prompt's last frame.
    coarse_prompt = _last(prompt.coarse(), round(prompt_length * COARSE_PER_SEMANTIC))[:-COARSE_CODEBOOKS]
    semantic = np.concatenate([_last(prompt.semantic, prompt_length), speech.semantic])
    coarse = np.concatenate([coarse_prompt, speech.coarse()])

    def starts(tokens: int) -> tuple[int, int]:
        now = prompt_length + round(tokens / COARSE_PER_SEMANTIC)
        return max(0, now - SEMANTIC_HISTORY), max(0, len(coarse_prompt) + tokens - COARSE_HISTORY)

    semantic_start, coarse_start = starts(done)
    while starts(done + COARSE_STRIDE) == (semantic_start, coarse_start):  # the first windows only grow
        done += COARSE_STRIDE
    tokens = coarse[coarse_start : len(coarse_prompt) + done + COARSE_STRIDE]
    window = padded(semantic[semantic_start : semantic_start + PREFIX], PREFIX, COARSE_PAD)
    targets = np.concatenate([np.full(PREFIX, IGNORE_INDEX), tokens])
    targets[: PREFIX + max(0, len(coarse_prompt) - coarse_start)] = IGNORE_INDEX
    return Row(np.concatenate([window, [COARSE_INFER], tokens[:-1]]), targets)


def fine_windows(speech: SpeechTokens, prompt: SpeechTokens) -> range:
    frames = min(FINE_HISTORY, prompt.codes.shape[1]) + speech.codes.shape[1]
    return range(1 + max(0, math.ceil((frames - POSITIONS) / FINE_HISTORY)))


def fine_row(speech: SpeechTokens, prompt: SpeechTokens, window: int, codebook: int, padding_codes: np.ndarray) -> Row:
    """Always 1,024 positions, since this model attends to its padding.

    Generation fills the padding's earlier codebooks too, with the model's own predictions. `padding_codes`,
    shaped (1024, 8), simulates those.
    """
    history = _last(prompt.codes.T, FINE_HISTORY)
    frames = np.concatenate([history, speech.codes.T])
    length = max(POSITIONS, len(frames))
    start = min(window * FINE_HISTORY, length - POSITIONS)
    known = min(len(history) + window * FINE_HISTORY, length - FINE_HISTORY) - start
    real = frames[start : start + POSITIONS]
    inputs = padded(real, POSITIONS, FINE_MASK)
    inputs[len(real) :, COARSE_CODEBOOKS:] = padding_codes[len(real) :, COARSE_CODEBOOKS:]
    inputs[known:, codebook:] = FINE_MASK
    targets = padded(real[:, codebook], POSITIONS, IGNORE_INDEX)
    targets[:known] = IGNORE_INDEX
    return Row(inputs, targets)


def _last(tokens: np.ndarray, count: int) -> np.ndarray:
    return tokens[max(0, len(tokens) - count) :]
