"""A Kokoro voice: one style vector for each number of phonemes."""

from pathlib import Path
from typing import Any

import numpy as np

from voicekiln.errors import InputError
from voicekiln.recipes.kokoro.phonemes import language_of

SHAPE = (510, 256)
# Means of hexgrad's stock voices (Apache-2.0), at these rows only: styles change ever more slowly with the length.
NEUTRAL_FILE = Path(__file__).with_name("neutral_styles.npz")
KNOTS = np.unique(np.geomspace(1, SHAPE[0], 32).round().astype(int) - 1)
NEUTRAL = ("neutral_female", "neutral_male")
# By the letter of their language. af_nicole whispers and the santas act, so they are left out.
STOCK_VOICES = {
    "a": "af_alloy af_aoede af_bella af_heart af_jessica af_kore af_nova af_river af_sarah af_sky "
    "am_adam am_echo am_eric am_fenrir am_liam am_michael am_onyx am_puck",
    "b": "bf_alice bf_emma bf_isabella bf_lily bm_daniel bm_fable bm_george bm_lewis",
    "e": "ef_dora em_alex",
    "f": "ff_siwis",
    "h": "hf_alpha hf_beta hm_omega hm_psi",
    "i": "if_sara im_nicola",
    "p": "pf_dora pm_alex",
}


def stock_voices(language: str) -> list[str]:
    return STOCK_VOICES[language_of(language)[1]].split()


def style_for(voice: Any, num_ids: int) -> Any:
    """The row that kokoro-onnx takes. The ids include the two pads."""
    return voice[min(max(num_ids - 3, 0), len(voice) - 1)]


def neutral_voice(name: str) -> np.ndarray:
    with np.load(NEUTRAL_FILE) as stored:
        columns = [np.interp(np.arange(SHAPE[0]), KNOTS, column) for column in stored[name].T]
    return np.stack(columns, axis=1).astype(np.float32)


def read_voice(path: Path) -> np.ndarray:
    """Raw float32, as on the hub."""
    if not path.is_file() or path.stat().st_size not in range(
        4 * SHAPE[0] * SHAPE[1], 4 * 513 * SHAPE[1], 4 * SHAPE[1]
    ):
        raise InputError(f"{path} is missing or is not a Kokoro voice. Put it back, or choose another start_voice.")
    return np.fromfile(path, "<f4").reshape(-1, SHAPE[1])[: SHAPE[0]]
