"""Computes Kokoro's neutral styles: `python scripts/neutral_styles.py FOLDER`, a folder of its stock voices as .bin.

Each is the mean of the American voices of one sex, by hexgrad (github.com/hexgrad/kokoro, Apache-2.0).
"""

import sys
from pathlib import Path

import numpy as np

from voicekiln.recipes.kokoro.styles import KNOTS, NEUTRAL_FILE, read_voice

if __name__ == "__main__":
    means = {
        name: np.mean([read_voice(file) for file in Path(sys.argv[1]).glob(f"{prefix}_*.bin")], axis=0)
        for name, prefix in (("neutral_female", "af"), ("neutral_male", "am"))
    }
    np.savez(NEUTRAL_FILE, **{name: voice[KNOTS].astype(np.float16) for name, voice in means.items()})
