"""The sequence that both of VALL-E's models read: text, a separator, the prompt, a separator, the response."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from voicekiln.contract.task import Batch
from voicekiln.recipes.codec_models.network import PAD, pad_batch
from voicekiln.recipes.valle.text import SYMBOLS

# Symbols beyond the text's. The last two mark every frame of their part.
SEPARATOR, PROMPT, RESPONSE = range(SYMBOLS, SYMBOLS + 3)


class Row(NamedTuple):
    symbols: np.ndarray
    positions: np.ndarray  # counted within each part, so that the prompt's length moves nothing
    codes: np.ndarray  # (time, levels)
    targets: np.ndarray
    level: int  # the RVQ level to predict


def row(text: np.ndarray, prompt: np.ndarray, response: np.ndarray, level: int, stop: int = PAD) -> Row:
    """For predicting one level of `response`, which may lack that level and the finer ones.

    Level 0 is the AR model's: each position predicts the next, from the separator's first code to the last one's
    `stop`. Any other is the NAR model's: each frame predicts its own code from the levels below.
    """
    symbols = np.concatenate([text, [SEPARATOR], [PROMPT] * len(prompt), [SEPARATOR], [RESPONSE] * len(response)])
    positions = np.concatenate([np.arange(len(text)), np.arange(len(prompt) + 1), np.arange(len(response) + 1)])
    response_start, input_levels = len(symbols) - len(response), max(level, 1)
    codes = np.full((len(symbols), prompt.shape[1]), PAD)
    codes[len(text) + 1 : response_start - 1] = prompt
    codes[response_start:, :input_levels] = response[:, :input_levels]
    targets = np.full(len(symbols), PAD)
    if level == 0:
        targets[response_start - 1 :] = [*response[:, 0], stop]
    elif level < response.shape[1]:
        targets[response_start:] = response[:, level]
    return Row(symbols.astype(np.int64), positions, codes, targets, level)


def collate_rows(rows: Sequence[Row]) -> Batch:
    return {
        "symbols": pad_batch([each.symbols for each in rows], 0),
        "positions": pad_batch([each.positions for each in rows], 0),
        "codes": pad_batch([each.codes for each in rows]),
        "targets": pad_batch([each.targets for each in rows]),
        "levels": torch.tensor([each.level for each in rows]),
        "lengths": torch.tensor([len(each.symbols) for each in rows]),
    }
