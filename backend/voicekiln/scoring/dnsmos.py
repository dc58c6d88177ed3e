"""DNSMOS P.835's overall rating, from the model in Microsoft's `speechmos` package.

The package's own wrapper needs librosa for a second model that is not used here, so only its ONNX file is read.
"""

from collections.abc import Sequence
from importlib.resources import files

import numpy as np

from voicekiln.audio.types import SCORING_RATE
from voicekiln.onnx_session import cpu_session

WINDOW = round(9.01 * SCORING_RATE)  # the only length that the model takes
SENTENCES_A_WINDOW = 3
CALIBRATION = (-0.06766283, 1.11546468, 0.04602535)  # Microsoft's, from the raw output to the scale of 1 to 5


class Dnsmos:
    description = "DNSMOS P.835 (overall)"

    def __init__(self) -> None:
        model = (files("speechmos") / "dnsmos_models" / "sig_bak_ovr.onnx").read_bytes()
        self.session = cpu_session(model)

    def rate(self, clips: Sequence[np.ndarray]) -> list[float]:
        """One rating for every three sentences, which are repeated or cut to fill the window."""
        ratings = []
        for start in range(0, max(1, len(clips) - SENTENCES_A_WINDOW + 1), SENTENCES_A_WINDOW):
            window = np.resize(np.concatenate(clips[start : start + SENTENCES_A_WINDOW]), WINDOW)
            _, _, overall = self.session.run(None, {"input_1": window[None].astype(np.float32)})[0][0]
            ratings.append(float(np.clip(np.polyval(CALIBRATION, overall), 1, 5)))
        return ratings
